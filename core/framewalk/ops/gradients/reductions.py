"""Gradients of reductions, scans and segments."""

import math
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.gradients.backward import Backward, conj
from framewalk.ops.registry import gradient


def _axes(step: Backward) -> tuple[int, ...]:
    return tuple([axis % len(step.shape()) for axis in step[1].ravel().tolist()])


def _kept(step: Backward, reduced: Array) -> Array:
    """With an axis of size 1 for each that was reduced."""
    axes = _axes(step)
    return reduced.reshape([1 if axis in axes else dim for axis, dim in enumerate(step.shape())])


def _spread(step: Backward, dy: Array) -> Array:
    return np.broadcast_to(_kept(step, dy), step.shape())


def _mean(step: Backward) -> Array:
    return _spread(step, step.dy / math.prod([step.shape()[axis] for axis in _axes(step)]))


def _extreme(step: Backward) -> Array:
    """Ties share it."""
    wins = (step.x == _kept(step, step.y)).astype(step.dy.dtype)
    return wins / wins.sum(_axes(step), keepdims=True) * _kept(step, step.dy)


def _products_before(x: Array) -> Array:
    result = np.ones_like(x)
    np.cumprod(x[..., :-1], -1, out=result[..., 1:])
    return result


def _product(step: Backward) -> Array:
    """The product of the others, with no division, so that a zero does no harm."""
    axes = _axes(step)
    last = tuple(range(-len(axes), 0))
    moved = np.moveaxis(step.x, axes, last)
    kept = moved.ndim - len(axes)
    rows = moved.reshape(*moved.shape[:kept], math.prod(moved.shape[kept:]))
    others = _products_before(rows) * _products_before(rows[..., ::-1])[..., ::-1]
    return _kept(step, step.dy) * conj(np.moveaxis(others.reshape(moved.shape), last, axes))


gradient("Sum", lambda s: _spread(s, s.dy))
gradient("Mean", _mean)
gradient("Max Min", _extreme)
gradient("Prod", _product)
gradient("EuclideanNorm", lambda s: s.x / _kept(s, s.y / s.dy))


def _scanned_back(step: Backward, op: str, x: Array) -> Any:
    return step.run(op, x, step[1], reverse=not step.attrs["reverse"])


def _running_product(step: Backward) -> Array:
    """Only a row's first zero has a gradient that dividing by it would lose."""
    x, is_zero = step.x, step.x == 0
    zeros_so_far = step.run("Cumsum", is_zero.astype(np.int64), step[1], exclusive=False)
    is_first = is_zero & (zeros_so_far == 1)
    without_it = step.run("Cumprod", np.where(is_first, 1, x), step[1])
    at_zero = _scanned_back(step, "Cumsum", step.dy * conj(without_it))
    elsewhere = _scanned_back(step, "Cumsum", step.dy * conj(step.y)) / conj(x)
    return np.where(is_first, at_zero, np.where(is_zero, 0, elsewhere))


def _running_logsumexp(step: Backward) -> Array:
    def part(dy: Array) -> Array:
        logs = np.where(dy > 0, np.log(dy) - step.y, -np.inf)
        return np.exp(_scanned_back(step, "CumulativeLogsumexp", logs) + step.x)

    return part(step.dy) - part(-step.dy)


gradient("Cumsum", lambda s: _scanned_back(s, "Cumsum", s.dy))
gradient("Cumprod", _running_product)
gradient("CumulativeLogsumexp", _running_logsumexp)


def _of_segment(step: Backward, results: Array) -> Array:
    """For each item, its segment's row of `results`, or zeros if it was left out."""
    ids = step[1]
    padded = np.concatenate([results, np.zeros((1, *results.shape[1:]), results.dtype)])
    return padded[np.where((ids >= 0) & (ids < len(results)), ids, -1)]


def _shared_among(step: Backward, weights: Array) -> Array:
    totals = step.run("UnsortedSegmentSum", weights, step[1], np.array(len(step.dy)))
    return np.where(weights != 0, _of_segment(step, step.dy / totals), 0)


gradient("SegmentSum SegmentSumV2 UnsortedSegmentSum", lambda s: _of_segment(s, s.dy))
gradient("SegmentMean", lambda s: _shared_among(s, np.ones(s.shape(), s.dy.dtype)))
gradient(
    "SegmentMax SegmentMin SegmentMaxV2 SegmentMinV2 UnsortedSegmentMax UnsortedSegmentMin",
    lambda s: _shared_among(s, (s.x == _of_segment(s, s.y)).astype(s.dy.dtype)),
)
for _kind in ("Sum", "Mean", "SqrtN"):
    gradient(
        f"SparseSegment{_kind} SparseSegment{_kind}WithNumSegments",
        lambda s, kind=_kind: s.run(
            f"SparseSegment{kind}Grad", s.dy, s[1], s[2], np.array(s.shape()[0])
        ),
    )
