"""Ops that combine updates with the slices of a tensor that their indices name."""

from collections.abc import Iterator

import numpy as np

from framewalk import limits
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import check_indices, zeros_as
from framewalk.ops.arrays.gathering import addressed_shape, locate
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.values import Index

# By the last three letters of the op's name. Any other op overwrites.
_COMBINERS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Min": np.minimum,
    "Max": np.maximum,
}


def rounds(rows: Array) -> Iterator[Array]:
    """Positions in `rows`: of each value's first appearance, then of its second, and so on.

    No round names a row twice, so it can be applied at once, with the result of going one by one.
    """
    order = np.argsort(rows, kind="stable")
    ranked = rows[order]
    repeats = np.arange(len(rows)) - np.searchsorted(ranked, ranked)
    by_round = order[np.argsort(repeats, kind="stable")]
    yield from np.split(by_round, np.cumsum(np.bincount(repeats))[:-1])


def _divide_integers(table: Array, rows: Array, divisors: Array) -> None:
    if not divisors.all():
        raise OpError("The updates hold a 0, and integers cannot be divided by 0.")
    for positions in rounds(rows):
        old, divisor = table[rows[positions]], divisors[positions]
        table[rows[positions]] = (old - np.fmod(old, divisor)) // divisor  # towards zero


def _combined(table: Array, rows: Array, updates: Array, op: str) -> Array:
    """A copy of `table` with each update applied to its row, in order."""
    result = table.copy()
    combiner = _COMBINERS.get(op[-3:])
    if combiner in (np.minimum, np.maximum):
        # In TensorFlow, a NaN among the updates loses every comparison.
        updates = np.where(np.isnan(updates), table[rows], updates)
    if combiner is None:
        result[rows] = updates
    elif combiner is np.divide and table.dtype.kind in "iu":
        _divide_integers(result, rows, updates)
    elif table.ndim > 1 and (len(rows) == 1 or len(np.unique(rows)) == len(rows)):
        result[rows] = combiner(table[rows], updates)  # ufunc.at is slow on whole rows
    else:
        combiner.at(result, rows, updates)
    return result


def distinct(rows: Array) -> tuple[Array, Array]:
    """Each row that is named, once, and the place among those of each of `rows`."""
    if len(rows) == 1:  # as in most loops, where sorting would be most of the cost
        return rows, np.zeros(1, np.intp)
    return np.unique(rows, return_inverse=True)


def _check_updates(updates: Shape, expected: Shape, shape: Shape, indices: Shape) -> None:
    if not shapes.compatible(updates, expected):
        raise ShapeError(
            f"With indices of shape {format_shape(indices)} into shape {format_shape(shape)}, "
            f"updates must have shape {format_shape(expected)}, but has {format_shape(updates)}."
        )


def scatter_rows_type(x: Fact, indices: Fact, updates: Fact) -> Shape:
    shape = shapes.with_min_rank(x.shape, 1, "The variable")
    if shape is not None and updates.shape != ():
        _check_updates(updates.shape, shapes.concat(indices.shape, shape[1:]), shape, indices.shape)
    return shape


def _by_row(x: Array, indices: Array, updates: Array) -> tuple[Array, Array]:
    """Each index names a row. A scalar update goes to every one."""
    check_indices(indices, len(x))
    shape = (indices.size, *x.shape[1:])
    if not updates.ndim:
        limits.check_tensor_size(shape, x.itemsize)
        updates = np.broadcast_to(updates, shape)
    return indices.ravel(), updates.reshape(shape)


def changed_rows(x: Array, indices: Array, updates: Array, op: str) -> tuple[Index, Array]:
    """The part of `x` that a scatter by rows changes, and what it then holds."""
    rows, updates = _by_row(x, indices, updates)
    rows, places = distinct(rows)
    return (rows,), _combined(x[rows], places, updates, op)


def scatter_points_type(x: Fact, indices: Fact, updates: Fact) -> Shape:
    shape = shapes.with_min_rank(x.shape, 1, "The tensor to update")
    if indices.rank == 1 and (indices.size or 0) > 1:
        # TensorFlow refuses this, or silently drops all but the first update.
        raise ShapeError("indices is a vector. Give it a last axis that holds the coordinates.")
    points = shapes.concat(indices.shape, (1,)) if indices.rank == 1 else indices.shape
    _check_updates(updates.shape, addressed_shape(shape, points), shape, indices.shape)
    return shape


@op(
    "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax "
    "ScatterNdNonAliasingAdd",
    Category.ARRAY,
    rule=scatter_points_type,
)
def scatter_points(
    x: Array, indices: Array, updates: Array, *, op: str, bad_indices_policy: str = ""
) -> Array:
    return _combined(*_by_point(x, indices, updates, bad_indices_policy), op).reshape(x.shape)


def _by_point(x: Array, indices: Array, updates: Array, policy: str) -> tuple[Array, Array, Array]:
    """`x` as a table, with the rows to update and their updates.

    The last axis of the indices holds coordinates. A vector of one index names a row.
    """
    table, rows, valid = locate(x, indices[:, None] if indices.ndim == 1 else indices, policy)
    updates = updates.reshape(len(valid), table.shape[1])[valid]
    return (table[:, 0], rows, updates[:, 0]) if table.shape[1] == 1 else (table, rows, updates)


def changed_points(
    x: Array, indices: Array, updates: Array, op: str, policy: str
) -> tuple[Index, Array]:
    """The part of `x` that a scatter by coordinates changes, and what it then holds."""
    table, rows, updates = _by_point(x, indices, updates, policy)
    rows, places = distinct(rows)
    items = _combined(table[rows], places, updates, op)
    depth = 1 if indices.ndim == 1 else indices.shape[-1]
    if not depth:  # an index with no coordinates names all of `x`
        return (...,), items.reshape(x.shape) if len(rows) else x
    return np.unravel_index(rows, x.shape[:depth]), items.reshape(len(rows), *x.shape[depth:])


def scatter_nd_type(indices: Fact, updates: Fact, shape: Fact) -> Shape:
    shapes.with_rank(shape.shape, 1, "The shape")
    return scatter_points_type(Fact(shape.as_shape()), indices, updates)


@op("ScatterNd", Category.ARRAY, rule=scatter_nd_type)
def scatter_nd(
    indices: Array, updates: Array, shape: Array, *, bad_indices_policy: str = ""
) -> Array:
    zeros = zeros_as(updates, tuple(shape.tolist()))
    return scatter_points(zeros, indices, updates, op="Add", bad_indices_policy=bad_indices_policy)


def inplace_type(x: Fact, rows: Fact, updates: Fact) -> Shape:
    shapes.with_min_rank(updates.shape, 1, "v")
    return scatter_rows_type(x, Fact(shapes.with_rank(rows.shape, 1, "i")), updates)


@op("InplaceUpdate InplaceAdd InplaceSub", Category.ARRAY, rule=inplace_type)
def inplace(x: Array, rows: Array, updates: Array, *, op: str) -> Array:
    """As in TensorFlow, indices wrap round. Unlike there, other readers of `x` see no change."""
    return _combined(x, *_by_row(x, rows % len(x), updates), op) if x.size else x
