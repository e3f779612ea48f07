"""Connectionist temporal classification. Logits have shape [time, batch, classes]."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.nn.losses import log_softmax
from framewalk.ops.registry import Category, op

Labels = tuple[int, ...]


def _logit_dims(logits: Fact, lengths: Fact) -> tuple[Dim, Dim, Dim]:
    steps, batch, classes = shapes.with_rank(logits.shape, 3, "The tensor of logits")
    (count,) = shapes.with_rank(lengths.shape, 1, "The tensor of sequence lengths")
    if 0 in (steps, classes):
        raise ShapeError("The logits need at least one step and one class.")
    return steps, shapes.merge_dim(batch, count, "The batch and the number of lengths"), classes


def _sequences(logits: Array, lengths: Array) -> list[Array]:
    outside = lengths[(lengths < 0) | (lengths > len(logits))]
    if outside.size:
        raise OpError(f"A sequence has length {outside[0]}, but there are {len(logits)} steps.")
    return [logits[:length, item] for item, length in enumerate(lengths)]


def _without_repeats(labels: Array) -> Array:
    return labels[np.diff(labels, prepend=-1) != 0]


def _as_sparse(rows: Sequence[Array]) -> tuple[Array, Array, Array]:
    lengths = np.array([len(row) for row in rows], np.int64)
    longest = lengths.max(initial=0)
    indices = np.argwhere(np.arange(longest) < lengths[:, None])
    return indices, np.concatenate([lengths[:0], *rows]), np.array([len(rows), longest])


def _decoded_type(logits: Fact, lengths: Fact, *, top_paths: int = 1) -> list[Shape]:
    batch = _logit_dims(logits, lengths)[1]
    parts: list[Shape] = [(None, 2), (None,), (2,)]
    return [*[part for part in parts for _ in range(top_paths)], (batch, top_paths)]


@op("CTCGreedyDecoder", Category.NN, rule=_decoded_type)
def decode_greedily(
    logits: Array, lengths: Array, *, merge_repeated: bool, blank_index: int
) -> tuple[Array, ...]:
    classes = logits.shape[2]
    if not -classes <= blank_index < classes:
        raise OpError(f"blank_index is {blank_index}, but there are {classes} classes.")
    sequences = _sequences(logits, lengths)
    paths = [sequence.argmax(1) for sequence in sequences]
    if merge_repeated:
        paths = [_without_repeats(path) for path in paths]
    costs = np.array([-sequence.max(1).sum() for sequence in sequences]).reshape(-1, 1)
    return *_as_sparse([path[path != blank_index % classes] for path in paths]), costs


class _Beam(NamedTuple):
    """The log probability of some labels: in all, and by how the path ends."""

    total: float
    in_blank: float
    in_label: float

    def before(self, own: Labels, label: int) -> float:
        """The share that `label` can extend. A repeat needs a blank in between."""
        return self.in_blank if own[-1:] == (label,) else self.total


def _advance(beams: dict[Labels, _Beam], row: list[float], width: int) -> dict[Labels, _Beam]:
    kept = {}
    for labels, beam in beams.items():
        in_blank, in_label = beam.total + row[-1], beam.in_label
        if labels:
            if parent := beams.get(labels[:-1]):
                in_label = np.logaddexp(in_label, parent.before(labels[:-1], labels[-1]))
            in_label += row[labels[-1]]
        kept[labels] = _Beam(np.logaddexp(in_blank, in_label), in_blank, in_label)
    weakest = sorted((beam.total, labels) for labels, beam in kept.items())
    dropped = set()  # TensorFlow no longer extends a beam once its parent has failed to revive it
    for labels, beam in sorted(beams.items(), key=lambda item: -item[1].total):
        if labels in dropped or (len(kept) == width and beam.total <= weakest[0][0]):
            continue
        for label, likelihood in enumerate(row[:-1]):
            child, total = (*labels, label), likelihood + beam.before(labels, label)
            if child in kept:
                continue
            if total <= (weakest[0][0] if len(kept) == width else -np.inf):
                dropped.add(child)
                continue
            if len(kept) == width:
                del kept[heapq.heappop(weakest)[1]]
            heapq.heappush(weakest, (total, child))
            kept[child] = _Beam(total, -np.inf, total)
    return kept


@op("CTCBeamSearchDecoder", Category.NN, rule=_decoded_type)
def decode_by_beam(
    logits: Array, lengths: Array, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[Array]:
    if not 1 <= top_paths <= beam_width:
        raise OpError(f"top_paths is {top_paths}, but must be from 1 to beam_width, {beam_width}.")
    paths: list[list[Array]] = [[] for _ in range(top_paths)]
    totals = np.zeros((len(lengths), top_paths))
    for item, sequence in enumerate(_sequences(logits, lengths)):
        beams: dict[Labels, _Beam] = {(): _Beam(0, 0, -np.inf)}
        for row in log_softmax(sequence).tolist():
            check_cancelled()
            beams = _advance(beams, row, beam_width)
        if len(beams) < top_paths:
            raise OpError(f"Sequence {item} has only {len(beams)} paths. Lower top_paths.")
        for rank, labels in enumerate(heapq.nlargest(top_paths, beams, beams.__getitem__)):
            path = np.array(labels, np.int64)
            paths[rank].append(_without_repeats(path) if merge_repeated else path)
            totals[item, rank] = beams[labels].total
    return [
        *[part for parts in zip(*map(_as_sparse, paths), strict=True) for part in parts],
        totals,
    ]


def _loss_type(logits: Fact, indices: Fact, values: Fact, lengths: Fact) -> list[Shape]:
    dims = _logit_dims(logits, lengths)
    (count,) = shapes.with_rank(values.shape, 1, "The tensor of labels")
    shapes.merge(indices.shape, (count, 2), "The shapes of the indices given and those needed")
    return [dims[1:2], dims]


def _arrivals(emissions: Array, states: Array, merge_repeated: bool) -> Array:
    """The log probability of reaching each state at each step, before that step emits."""
    is_label = np.arange(len(states)) % 2 == 1
    stay = np.where(is_label & (not merge_repeated), -np.inf, 0)
    can_skip = is_label[2:] & ((states[2:] != states[:-2]) | (not merge_repeated))
    skip = np.where(can_skip, 0, -np.inf)
    arrivals = np.full(emissions.shape, -np.inf)
    arrivals[0, :2] = 0
    for step in range(1, len(emissions)):
        check_cancelled()
        last = arrivals[step - 1] + emissions[step - 1]
        arrivals[step] = last + stay
        arrivals[step, 1:] = np.logaddexp(arrivals[step, 1:], last[:-1])
        arrivals[step, 2:] = np.logaddexp(arrivals[step, 2:], last[:-2] + skip)
    return arrivals


def _sequence_loss(logits: Array, labels: Array, merge_repeated: bool) -> tuple[float, Array]:
    states = np.full(2 * len(labels) + 1, logits.shape[1] - 1)  # a blank on each side of each label
    states[1::2] = labels
    likelihoods = log_softmax(logits)
    emissions = likelihoods[:, states]
    backward = _arrivals(emissions[::-1, ::-1], states[::-1], merge_repeated)[::-1, ::-1]
    through = _arrivals(emissions, states, merge_repeated) + emissions + backward
    total = np.logaddexp.reduce(through[0])
    gradient = np.exp(likelihoods)
    if total > -np.inf:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


def _checked_labels(labels: Array, blank: int) -> Array:
    """The labels without the blanks that may pad their end."""
    used = labels[: np.count_nonzero(labels < blank)]
    if ((used < 0) | (used >= blank)).any():
        raise OpError(f"Labels must be from 0 to {blank - 1}, but are {labels.tolist()}.")
    return used


@op("CTCLoss", Category.NN, rule=_loss_type)
def loss(
    logits: Array,
    indices: Array,
    values: Array,
    lengths: Array,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[Array, Array]:
    owners = indices[:, 0]
    if ((owners < 0) | (owners >= len(lengths))).any() or (np.diff(owners) < 0).any():
        raise OpError(f"The labels' indices must be in order, within a batch of {len(lengths)}.")
    losses, gradient = np.zeros(len(lengths)), np.zeros_like(logits)
    for item, sequence in enumerate(_sequences(logits, lengths)):
        labels = _checked_labels(values[owners == item], logits.shape[2] - 1)
        if not len(labels):
            raise OpError(f"Sequence {item} has no labels. Leave it out of the batch.")
        if preprocess_collapse_repeated:
            labels = _without_repeats(labels)
        if len(labels) <= len(sequence):
            result = _sequence_loss(sequence, labels, ctc_merge_repeated)
            losses[item], gradient[: len(sequence), item] = result
        elif len(sequence) and not ignore_longer_outputs_than_inputs:
            raise OpError(f"Sequence {item} has {len(labels)} labels but {len(sequence)} steps.")
    return losses, gradient
