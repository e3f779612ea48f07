"""Non-maximum suppression: keep the best boxes, and drop those that overlap a better one."""

from collections.abc import Callable

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op

# From a chosen box and the candidates that are left, to how much each of them overlaps it.
Overlap = Callable[[int, Array], Array]


def _intersection_over_union(boxes: Array) -> Overlap:
    corners = boxes.astype(np.float32).T
    low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    areas = (high - low).prod(0)

    def overlap(chosen: int, others: Array) -> Array:
        sides = np.minimum(high[:, others], high[:, chosen, None])
        sides -= np.maximum(low[:, others], low[:, chosen, None])
        shared = np.maximum(sides, 0).prod(0)
        return np.where(shared > 0, shared / (areas[others] + areas[chosen] - shared), 0)

    return overlap


def _select(
    overlap: Overlap, scores: Array, count: int, threshold: float, floor: float, sigma: float = 0
) -> tuple[Array, Array]:
    """The chosen indices and their scores, best first. The first of equal scores wins.

    With a `sigma`, an overlap lowers a box's score and does not remove it.
    """
    candidates = np.flatnonzero(scores > floor)
    scores = scores[candidates]
    chosen: list[int] = []
    chosen_scores = []
    while len(chosen) < count and candidates.size:
        best = scores.argmax()
        chosen.append(candidates[best])
        chosen_scores.append(scores[best])
        overlaps = overlap(candidates[best], candidates)
        if sigma > 0:
            scores = scores * np.exp(-0.5 / sigma * overlaps * overlaps).astype(scores.dtype)
            stays = scores > floor
        else:
            stays = ~(overlaps > threshold)
        stays[best] = False
        candidates, scores = candidates[stays], scores[stays]
    return np.array(chosen, np.int32), np.array(chosen_scores, scores.dtype)


def _fraction(threshold: Array | float) -> float:
    if not 0 <= threshold <= 1:
        raise OpError(f"iou_threshold must be from 0 to 1, but is {float(threshold):g}.")
    return float(threshold)


def _padded(x: Array, length: int) -> Array:
    return np.pad(x, [(0, length - len(x))] + [(0, 0)] * (x.ndim - 1))


def _check_scalars(*scalars: Fact) -> None:
    for scalar in scalars:
        shapes.with_rank(scalar.shape, 0, "Each size and threshold")


def _selection_type(
    boxes: Fact,
    scores: Fact,
    count: Fact,
    *thresholds: Fact,
    op: str,
    pad_to_max_output_size: bool = False,
) -> list[Shape]:
    rows, columns = shapes.with_rank(boxes.shape, 2, "The tensor of boxes")
    (scored,) = shapes.with_rank(scores.shape, 1, "The tensor of scores")
    rows = shapes.merge_dim(rows, scored, "The numbers of boxes and of scores")
    width = rows if op.endswith("WithOverlaps") else 4
    shapes.merge_dim(columns, width, "The columns given and those needed")
    _check_scalars(count, *thresholds)
    if (most := count.as_int()) is not None and most < 0:
        raise ShapeError(f"max_output_size cannot be negative, but is {most}.")
    selected = (count.as_dim() if pad_to_max_output_size else None,)
    if op.endswith("V5"):
        return [selected, selected, ()]
    return [selected, ()] if op.endswith("V4") else [selected]


@op("NonMaxSuppressionV5", Category.IMAGE, rule=_selection_type)
def soft_suppress(
    boxes: Array,
    scores: Array,
    count: Array,
    threshold: Array | float,
    floor: Array | float = -np.inf,
    sigma: Array | float = 0,
    *,
    pad_to_max_output_size: bool = False,
) -> tuple[Array, Array, Array]:
    if not sigma >= 0:
        raise OpError(f"soft_nms_sigma cannot be negative, but is {float(sigma):g}.")
    overlap = _intersection_over_union(boxes)
    chosen, scores = _select(
        overlap, scores, int(count), _fraction(threshold), float(floor), float(sigma)
    )
    length = int(count) if pad_to_max_output_size else len(chosen)
    return _padded(chosen, length), _padded(scores, length), np.array(len(chosen))


@op("NonMaxSuppressionV4", Category.IMAGE, rule=_selection_type)
def suppress_and_count(*inputs: Array, pad_to_max_output_size: bool) -> tuple[Array, Array]:
    chosen, _, valid = soft_suppress(*inputs, pad_to_max_output_size=pad_to_max_output_size)
    return chosen, valid


@op("NonMaxSuppressionV2 NonMaxSuppressionV3", Category.IMAGE, rule=_selection_type)
def suppress(*inputs: Array) -> Array:
    return soft_suppress(*inputs)[0]


@op("NonMaxSuppression", Category.IMAGE, rule=_selection_type)
def suppress_at(boxes: Array, scores: Array, count: Array, *, iou_threshold: float) -> Array:
    return soft_suppress(boxes, scores, count, iou_threshold)[0]


@op("NonMaxSuppressionWithOverlaps", Category.IMAGE, rule=_selection_type)
def suppress_by_table(
    table: Array, scores: Array, count: Array, threshold: Array, floor: Array
) -> Array:
    def overlap(chosen: int, others: Array) -> Array:
        return table[others, chosen]

    return _select(overlap, scores, int(count), float(threshold), float(floor))[0]


def _combined_type(
    boxes: Fact, scores: Fact, per_class: Fact, total: Fact, *thresholds: Fact, pad_per_class: bool
) -> list[Shape]:
    batch, anchors, variants, columns = shapes.with_rank(boxes.shape, 4, "The tensor of boxes")
    scored_batch, scored, classes = shapes.with_rank(scores.shape, 3, "The tensor of scores")
    batch = shapes.merge_dim(batch, scored_batch, "The batch sizes of the boxes and the scores")
    shapes.merge_dim(anchors, scored, "The numbers of boxes and of scores")
    shapes.merge_dim(columns, 4, "The columns given and those needed")
    if isinstance(variants, int) and variants != 1:
        classes = shapes.merge_dim(variants, classes, "The classes of the boxes and the scores")
    _check_scalars(per_class, total, *thresholds)
    most, most_each = total.as_int(), per_class.as_int()
    if any(size is not None and size <= 0 for size in (most, most_each)):
        raise ShapeError("max_output_size_per_class and max_total_size must be positive.")
    length: Dim = most
    if pad_per_class:
        bounds = shapes.known((most, shapes.product((most_each, classes))))
        length = None if bounds is None else min(bounds)
    return [(batch, length, 4), (batch, length), (batch, length), (batch,)]


@op("CombinedNonMaxSuppression", Category.IMAGE, rule=_combined_type)
def suppress_by_class(
    boxes: Array,
    scores: Array,
    per_class: Array,
    total: Array,
    threshold: Array,
    floor: Array,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> tuple[Array, Array, Array, Array]:
    batch, _, classes = scores.shape
    length = min(int(total), int(per_class) * classes) if pad_per_class else int(total)
    limits = min(int(per_class), length), _fraction(threshold), float(floor)
    boxes = np.broadcast_to(boxes, (*scores.shape, 4))
    found = np.zeros((batch, length, 6), np.float32)  # the corners, the score and the class
    counts = np.zeros(batch, np.int32)
    for image in range(batch):
        rows = [found[image, :0]]
        for label in range(classes):
            candidates = boxes[image, :, label]
            overlap = _intersection_over_union(candidates)
            chosen, best = _select(overlap, scores[image, :, label], *limits)
            rows.append(np.column_stack([candidates[chosen], best, np.full_like(best, label)]))
        merged = np.concatenate(rows)
        merged = merged[np.argsort(-merged[:, 4], kind="stable")[:length]]
        found[image, : len(merged)], counts[image] = merged, len(merged)
    corners = found[..., :4].clip(0, 1) if clip_boxes else found[..., :4]
    return corners, found[..., 4], found[..., 5], counts
