"""Ops that look for values, and report where they are."""

import math
import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from framewalk import limits
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import replace_axis
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op

_OBJECT_BYTES = 32  # of a Python number, with its place in a list

_ITEMS_AT_ONCE = 2**16


def _listed(x: Array) -> list[Any]:
    """Python's equality is TensorFlow's: 0.0 equals -0.0, and no NaN equals another."""
    limits.check_tensor_size([max(size, 1) for size in x.shape], _OBJECT_BYTES)
    if x.dtype.name in ("float16", "bfloat16"):
        # TensorFlow hashes these by their bits, so -0.0 needs a value that no other element has.
        x = np.where((x == 0) & np.signbit(x), sys.float_info.min, x.astype(np.float64))
    return x.tolist()


def where_type(x: Fact) -> Shape:
    return (0 if x.size == 0 else None, x.rank)


@op("Where", Category.ARRAY, rule=where_type)
def where(x: Array) -> Array:
    mask = x.astype(bool, copy=False)
    limits.check_tensor_size((int(np.count_nonzero(mask)), x.ndim), np.dtype(np.int64).itemsize)
    return np.argwhere(mask)


def _distinct_count(dim: Dim) -> Dim:
    return dim if dim in (0, 1) else None


def _unique_shapes(x: Fact, axis: Fact | None) -> tuple[Shape, Dim, Dim]:
    """The result's shape, the number of items, and the number of distinct ones."""
    if axis is not None:
        (length,) = shapes.with_rank(axis.shape, 1, "axis")
        if isinstance(length, int) and length > 1:
            raise ShapeError(f"axis may name one axis or none, but has length {length}.")
    if axis is None or axis.size == 0 or x.rank == 1:
        shape, along = shapes.with_rank(x.shape, 1), 0
    elif x.shape is None or not (axes := axis.as_ints()):
        return shapes.unknown(x.rank), None, None
    else:
        shape, along = x.shape, shapes.normalise_axis(axes[0], len(x.shape))
    count = _distinct_count(shape[along])
    return replace_axis(shape, along, count), shape[along], count


def unique_type(x: Fact, axis: Fact | None = None, *, op: str) -> list[Shape]:
    shape, length, count = _unique_shapes(x, axis)
    return [shape, (length,), (count,)] if "Counts" in op else [shape, (length,)]


@op("Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", Category.ARRAY, rule=unique_type)
def unique(x: Array, axis: Array | None = None, *, op: str) -> list[Array]:
    """In order of first appearance."""
    along = shapes.normalise_axis(axis.item(), x.ndim) if axis is not None and axis.size else 0
    items = np.moveaxis(x, along, 0)
    rows = items.reshape(len(items), math.prod(items.shape[1:]))
    limits.check_tensor_size([max(size, 1) for size in rows.shape], _OBJECT_BYTES)
    seen: dict[Hashable, int] = {}
    numbers = np.empty(len(rows), np.int64)
    for start in range(0, len(rows), _ITEMS_AT_ONCE):
        check_cancelled()
        part = slice(start, start + _ITEMS_AT_ONCE)
        keys = _listed(x[part]) if x.ndim == 1 else map(tuple, _listed(rows[part]))
        numbers[part] = [seen.setdefault(key, len(seen)) for key in keys]
    _, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    distinct = x.take(firsts, along)
    return [distinct, numbers, counts] if "Counts" in op else [distinct, numbers]


def list_diff_type(x: Fact, y: Fact) -> list[Shape]:
    shapes.with_rank(x.shape, 1, "x")
    shapes.with_rank(y.shape, 1, "y")
    return [(0 if x.size == 0 else None,)] * 2


@op("ListDiff", Category.ARRAY, rule=list_diff_type)
def list_diff(x: Array, y: Array) -> list[Array]:
    unwanted = set(_listed(y))
    kept = np.flatnonzero([value not in unwanted for value in _listed(x)])
    return [x[kept], kept]


def bound_type(rows: Fact, values: Fact) -> Shape:
    batch, _ = shapes.with_rank(rows.shape, 2, "sorted_inputs")
    shape = shapes.with_rank(values.shape, 2, "values")
    if not shapes.compatible((batch,), shape[:1]):
        raise ShapeError(
            f"sorted_inputs and values need the same number of rows, but have shapes "
            f"{format_shape(rows.shape)} and {format_shape(shape)}."
        )
    return shapes.merge((batch, None), shape)


@op("LowerBound UpperBound", Category.ARRAY, rule=bound_type)
def bound(rows: Array, values: Array, *, op: str) -> Array:
    """Bisect all rows at once. np.searchsorted takes only one, and places NaN differently."""
    low, high = np.zeros(values.shape, np.int64), np.full(values.shape, rows.shape[1])
    for _ in range(rows.shape[1].bit_length()):
        middle = (low + high) // 2
        probe = np.take_along_axis(rows, np.minimum(middle, rows.shape[1] - 1), axis=1)
        further = (probe < values if op == "LowerBound" else ~(values < probe)) & (low < high)
        low, high = np.where(further, middle + 1, low), np.where(further, high, middle)
    return low
