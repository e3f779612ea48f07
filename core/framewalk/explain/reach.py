"""Which elements of an op's inputs reach some chosen elements of its output."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from framewalk.debug.steps import Step
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Trait
from framewalk.ops.registry import attributes_for, declaration_of
from framewalk.ops.values import Value

# Flat indices, or a mask that broadcasts to the input. None is for an input that only steers.
Reach: TypeAlias = Array | None
Counter: TypeAlias = Callable[[int, int], Array]  # np.arange, perhaps with a cache
Labels: TypeAlias = list[Hashable]

EVERYWHERE = np.array(True)
_CHANGES = frozenset({Trait.KEEPS_PLACES, Trait.CHANGES_VARIABLE})


class Query(NamedTuple):
    """Some elements of one output of a step, and the values that the step took."""

    node: Node
    port: int
    shape: tuple[int, ...]
    places: Array  # flat indices
    inputs: Sequence[Value]
    numbers: Counter

    @property
    def mask(self) -> Array:
        return mask_of(self.places, self.shape)


def mask_of(places: Array, shape: tuple[int, ...]) -> Array:
    mask = np.zeros(math.prod(shape), bool)
    mask[places] = True
    return mask.reshape(shape)


def only_moves(step: Step) -> bool:
    """Whether each element of its output is one of its inputs', or padding."""
    return bool(_moving(step.site.node)) or Trait.GATHERS in step.traits


def reaches(query: Query) -> tuple[list[Reach], bool]:
    """One for each input, and whether they are exact. If not, they hold too much."""
    rule = _rule_for(query.node)
    if rule is not None:
        try:
            found = rule(query)
        except (FramewalkError, ValueError, IndexError):
            pass  # such as an output that a what-if has given another shape
        else:
            return found + [None] * (len(query.inputs) - len(found)), rule is not _by_sample
    return [EVERYWHERE] * len(query.inputs), False


def _rule_for(node: Node) -> Callable[[Query], list[Reach]] | None:
    if Trait.GATHERS in node.traits:
        return _gathered
    if node.traits & _CHANGES:
        return _by_place
    if _moving(node):
        return _moved
    return next((rule for trait, rule in _RULES.items() if trait in node.traits), None)


def _spread(query: Query, shape: tuple[int, ...]) -> Array:
    if shape == query.shape:
        return query.places
    numbers = query.numbers(0, math.prod(shape)).reshape(shape)
    return np.asarray(np.broadcast_to(numbers, query.shape).flat[query.places])


def _by_place(query: Query) -> list[Reach]:
    return [_spread(query, np.shape(x)) for x in query.inputs]


def _moving(node: Node) -> tuple[int, ...]:
    """The arguments whose elements an op only rearranges."""
    if Trait.REARRANGES in node.traits:
        return (0,)
    if Trait.OVERWRITES in node.traits:
        return (0, len(node.inputs) - 1)
    declared = declaration_of(node)
    return declared.moves if declared else ()


def _moved(query: Query) -> list[Reach]:
    """Run the kernel on the elements' numbers. They count from 1, since padding is 0."""
    node, declared = query.node, declaration_of(query.node)
    assert declared and declared.kernel and node.signature
    moving = [node.signature.inputs[index] for index in _moving(node)]
    inputs, spans, start = list(query.inputs), {}, 1
    for index, arg in enumerate(node.input_args()):
        if arg in moving:
            spans[index] = start, (start := start + inputs[index].size)
            inputs[index] = query.numbers(*spans[index]).reshape(inputs[index].shape)
    result = declared.kernel(*node.group_inputs(inputs), **attributes_for(declared.kernel, node))
    result = result[query.port] if isinstance(result, list) else result
    numbers = np.asarray(result).flat[query.places]
    found: list[Reach] = [None] * len(inputs)
    for index, (first, end) in spans.items():
        found[index] = numbers[(first <= numbers) & (numbers < end)] - first
    return found


def gathered_axis(node: Node, inputs: Sequence[Value]) -> tuple[int, int]:
    """The axis that a gather picks along, and how many axes are its batch's."""
    batch = node.attrs.get("batch_dims", 0)
    batch += inputs[1].ndim if batch < 0 else 0
    stated = node.attrs["axis"] % inputs[0].ndim if "axis" in node.attrs else batch
    return (inputs[2].item() % inputs[0].ndim if len(inputs) > 2 else stated), batch


def _gathered(query: Query) -> list[Reach]:
    """By arithmetic, since a table may be too large to number."""
    table, indices = query.inputs[:2]
    at = np.unravel_index(query.places, query.shape) if query.shape else ()
    if Trait.TAKES_COORDINATES in query.node.traits:
        depth = indices.ndim - 1
        found = (*indices[at[:depth]].T, *at[depth:])
    else:
        axis, batch = gathered_axis(query.node, query.inputs)
        end = axis + indices.ndim - batch
        found = (*at[:axis], indices[(*at[:batch], *at[axis:end])], *at[end:])
    return [np.ravel(np.ravel_multi_index(found, table.shape))]


def channel_axis(node: Node, rank: int) -> int:
    is_first = Trait.CHANNELS_FIRST in node.traits
    return 1 if is_first or node.attrs.get("data_format", "").startswith("NC") else rank - 1


def _along(mask: Array, axis: int) -> Array:
    others = tuple(it for it in range(mask.ndim) if it != axis)
    return np.asarray(mask.any(others, keepdims=True))


def _by_channel(query: Query) -> list[Reach]:
    x, *others = query.inputs
    if query.shape != x.shape:
        raise ValueError("one of its statistics")
    channels = _along(query.mask, channel_axis(query.node, x.ndim))
    own = (
        channels
        if any(map(query.node.attrs.get, ("is_training", "training_mode")))
        else query.places
    )
    return [own, *[channels.ravel() if it.size else None for it in others]]


def _by_sample(query: Query) -> list[Reach]:
    x, *others = query.inputs
    if query.shape[:1] != x.shape[:1]:
        raise ValueError("no batch")
    samples = _along(query.mask, 0).reshape(-1, *[1] * (x.ndim - 1))
    return [samples, *[EVERYWHERE] * len(others)]


def _by_row(query: Query) -> list[Reach]:
    return [np.asarray(query.mask.any(-1, keepdims=True))]


def _reduced(query: Query) -> list[Reach]:
    (x, *given), attrs = query.inputs, query.node.attrs
    axes = np.ravel(given[0] if given else attrs.get("axes", attrs.get("axis", ())))
    shape = np.array(x.shape, np.int64)
    # In ONNX, to list no axes is to reduce them all.
    shape[axes.astype(int) if axes.size or query.shape == x.shape else slice(None)] = 1
    return [query.mask.reshape(shape)]


def _scanned(query: Query) -> list[Reach]:
    axis, attrs = query.inputs[1].item(), query.node.attrs
    mask = query.mask if attrs["reverse"] else np.flip(query.mask, axis)
    reached = np.cumsum(mask, axis) - (mask if attrs["exclusive"] else 0) > 0
    return [reached if attrs["reverse"] else np.flip(reached, axis)]


def terms_of(node: Node) -> list[str]:
    """A product as the terms of an Einstein summation, with the output's last."""
    if Trait.CONTRACTS in node.traits:
        return str(node.attrs["equation"]).replace(" ", "").replace("->", ",").split(",")
    first = any(map(node.attrs.get, ("transpose_a", "adj_x", "transA")))
    second = any(map(node.attrs.get, ("transpose_b", "adj_y", "transB")))
    return ["...ji" if first else "...ij", "...kj" if second else "...jk", "...ik"]


def labels_of(term: str, rank: int) -> Labels:
    """One for each axis. Those of an ellipsis are numbers, which count from its end."""
    before, _, after = term.partition("...")
    return [*before, *range(len(before + after) - rank, 0), *after]


def _contracted(query: Query) -> list[Reach]:
    *terms, last = terms_of(query.node)
    output, mask = labels_of(last, len(query.shape)), query.mask
    found: list[Reach] = []
    for term, x in zip(terms, query.inputs[: len(terms)], strict=True):
        labels = labels_of(term, x.ndim)
        axes = {
            axis: output.index(label)
            for axis, label in enumerate(labels)
            if label in output and labels.index(label) == axis and x.shape[axis] > 1
        }
        rest = [axis for axis in range(mask.ndim) if axis not in axes.values()]
        kept = mask.transpose(*rest, *axes.values()).any(tuple(range(len(rest))))
        found.append(np.reshape(kept, [n if i in axes else 1 for i, n in enumerate(x.shape)]))
    return found + [_spread(query, bias.shape) for bias in query.inputs[len(terms) :]]


_RULES = {
    Trait.ADDS_BIAS: _by_channel,
    Trait.MIXES_CHANNELS: _by_channel,
    Trait.KEEPS_SAMPLES: _by_sample,
    Trait.MIXES_ROWS: _by_row,
    Trait.REDUCES: _reduced,
    Trait.SCANS: _scanned,
    Trait.MULTIPLIES_MATRICES: _contracted,
    Trait.CONTRACTS: _contracted,
}
