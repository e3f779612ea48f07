"""Ops that move the elements of sparse tensors."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.indices import (
    check_bounds,
    count_and_rank,
    offsets,
    one_per_index,
    row_major_order,
    strides_of,
    values_at,
)


def to_dense_type(indices: Fact, shape: Fact, values: Fact, default: Fact) -> Shape:
    (rank,) = shapes.with_rank(shape.shape, 1, "The dense shape")
    shapes.with_rank(default.shape, 0, "The default value")
    if indices.shape is not None:
        count, width = shapes.with_rank((*indices.shape, 1, 1)[: max(len(indices.shape), 2)], 2)
        shapes.merge_dim(width, rank, "The lengths of an index and of the dense shape")
        if values.shape:
            shapes.merge(values.shape, (count,), "The numbers of values and of indices")
    return shape.as_shape()


@op("SparseToDense", Category.SPARSE, rule=to_dense_type)
def to_dense(
    indices: Array, shape: Array, values: Array, default: Array, *, validate_indices: bool
) -> Array:
    if indices.ndim < 2:
        indices = indices.reshape(-1, 1)
    check_bounds(indices, shape)
    places = offsets(indices, shape)
    if validate_indices and (misplaced := np.diff(places) <= 0).any():
        row = int(misplaced.argmax()) + 1
        raise OpError(
            f"Sparse index {row}, {indices[row].tolist()}, is repeated or out of order. "
            "Sort the indices with SparseReorder."
        )
    dense = np.full(math.prod(shape.tolist()), default, default.dtype)
    dense[places] = np.broadcast_to(values, places.shape)
    return dense.reshape(shape)


def reshape_type(indices: Fact, shape: Fact, new_shape: Fact) -> list[Shape | Fact]:
    count, _ = count_and_rank(indices, Fact(), shape)
    (rank,) = shapes.with_rank(new_shape.shape, 1, "The new shape")
    sizes = new_shape.as_dims()
    if sizes is None:
        return [(count, rank), (rank,)]
    stated = [None if isinstance(size, int) and size < 0 else size for size in sizes]
    return [(count, rank), Fact.of_elements(stated)]


@op("SparseReshape", Category.SPARSE, rule=reshape_type)
def reshape(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    total, sizes = math.prod(shape.tolist()), new_shape.tolist()
    if sizes.count(-1) == 1 and (others := -math.prod(sizes)) > 0:
        sizes[sizes.index(-1)] = total // others
    if min([*sizes, *shape], default=0) < 0 or math.prod(sizes) != total or total >= 2**63:
        raise OpError(f"Shape {shape.tolist()} cannot be reshaped to {new_shape.tolist()}.")
    result = np.array(sizes, np.int64)
    if sizes == shape.tolist():
        return indices, result
    check_bounds(indices, shape)
    return offsets(indices, shape)[:, None] // strides_of(result) % result, result


def reorder_type(indices: Fact, values: Fact, shape: Fact) -> list[Shape]:
    count, rank = count_and_rank(indices, values, shape)
    return [(count, rank), (count,)]


@op("SparseReorder", Category.SPARSE, rule=reorder_type)
def reorder(indices: Array, values: Array, _shape: Array) -> tuple[Array, Array]:
    order = row_major_order(indices)
    return indices[order], values[order]


def fill_empty_rows_type(indices: Fact, values: Fact, shape: Fact, default: Fact) -> list[Shape]:
    count, rank = count_and_rank(indices, values, shape)
    shapes.with_rank(default.shape, 0, "The default value")
    if rank == 0:
        raise ShapeError("A sparse tensor of rank 0 has no rows to fill.")
    sizes = shape.as_shape()
    return [(None, rank), (None,), (sizes[0] if sizes else None,), (count,)]


@op("SparseFillEmptyRows", Category.SPARSE, rule=fill_empty_rows_type)
def fill_empty_rows(
    indices: Array, values: Array, shape: Array, default: Array
) -> tuple[Array, Array, Array, Array]:
    check_bounds(indices[:, :1], shape[:1])
    check_tensor_size((shape[0], len(shape)), 8)
    empty = np.bincount(indices[:, 0], minlength=shape[0]) == 0
    added = np.zeros((np.count_nonzero(empty), len(shape)), np.int64)
    added[:, 0] = np.flatnonzero(empty)
    all_indices = np.concatenate([indices, added])
    all_values = np.concatenate([values, np.broadcast_to(default, len(added))])
    order = np.argsort(all_indices[:, 0], kind="stable")
    return all_indices[order], all_values[order], empty, np.argsort(order)[: len(indices)]


def ragged_fill_type(rows: Fact, values: Fact, count: Fact, default: Fact) -> list[Shape]:
    what = "The shapes of the row numbers and of the values"
    listed = shapes.merge(shapes.with_rank(rows.shape, 1, "The row numbers"), values.shape, what)
    shapes.with_rank(count.shape, 0, "The number of rows")
    shapes.with_rank(default.shape, 0, "The default value")
    return [(None,), (None,), count.as_shape() or (None,), listed]


@op("RaggedFillEmptyRows", Category.SPARSE, rule=ragged_fill_type)
def ragged_fill(rows: Array, values: Array, count: Array, default: Array) -> list[Array]:
    indices, *others = fill_empty_rows(rows[:, None], values, count[None], default)
    return [indices[:, 0], *others]


def fill_gradient_type(places: Fact, gradient: Fact) -> list[Shape]:
    shapes.with_rank(gradient.shape, 1, "The gradient")
    return [shapes.with_rank(places.shape, 1, "The reverse index map"), ()]


@op("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad", Category.SPARSE, rule=fill_gradient_type)
def fill_gradient(places: Array, gradient: Array) -> tuple[Array, Array]:
    check_bounds(places[:, None], np.array(gradient.shape))
    return gradient[places], np.delete(widen(gradient), places).sum()


def concat_type(indices: list[Fact], values: list[Fact], dense_shapes: list[Fact]) -> list[Shape]:
    counts, ranks = zip(*map(count_and_rank, indices, values, dense_shapes), strict=True)
    rank = None
    for each in ranks:
        rank = shapes.merge_dim(rank, each, "The ranks")
    count = shapes.add_dims(*counts)
    return [(count, rank), (count,), (rank,)]


@op("SparseConcat", Category.SPARSE, rule=concat_type)
def concat(
    indices: list[Array], values: list[Array], dense_shapes: list[Array], *, concat_dim: int
) -> tuple[Array, Array, Array]:
    along = np.arange(len(dense_shapes[0])) == shapes.normalise_axis(
        concat_dim, len(dense_shapes[0])
    )
    sizes = np.stack(dense_shapes)
    if (sizes != sizes[0])[:, ~along].any():
        raise OpError(f"Shapes {sizes.tolist()} may differ only along axis {concat_dim}.")
    starts = (np.cumsum(sizes, axis=0) - sizes) * along
    joined = np.concatenate([part + start for part, start in zip(indices, starts, strict=True)])
    order = row_major_order(joined)
    return joined[order], np.concatenate(values)[order], starts[-1] + sizes[-1]


def slice_type(indices: Fact, values: Fact, shape: Fact, start: Fact, size: Fact) -> list[Shape]:
    _, rank = count_and_rank(indices, values, shape)
    shapes.merge(start.shape, (rank,), "The shapes of the start and of the dense shape")
    shapes.merge(size.shape, (rank,), "The shapes of the size and of the dense shape")
    return [(None, rank), (None,), (rank,)]


@op("SparseSlice", Category.SPARSE, rule=slice_type)
def sparse_slice(
    indices: Array, values: Array, shape: Array, start: Array, size: Array
) -> tuple[Array, Array, Array]:
    if (start < 0).any() or (size < 0).any():
        raise OpError(f"The start {start.tolist()} and size {size.tolist()} cannot be negative.")
    moved = indices - start
    inside = ((moved >= 0) & (moved < size)).all(axis=1)
    return moved[inside], values[inside], np.clip(shape - start, 0, size)


@op("SparseSliceGrad", Category.SPARSE, rule=lambda _, indices, *__: one_per_index(indices))
def slice_gradient(gradient: Array, indices: Array, start: Array, sliced: Array) -> Array:
    return values_at(indices - start, sliced, gradient)


def split_type(
    axis: Fact, indices: Fact, values: Fact, shape: Fact, *, num_split: int
) -> list[Shape]:
    shapes.with_rank(axis.shape, 0, "The axis")
    _, rank = count_and_rank(indices, values, shape)
    parts: list[Shape] = [(None, rank), (None,), (rank,)]
    return [part for part in parts for _ in range(num_split)]


@op("SparseSplit", Category.SPARSE, rule=split_type)
def split(
    axis: Array, indices: Array, values: Array, shape: Array, *, num_split: int
) -> list[Array]:
    along = np.arange(len(shape)) == shapes.normalise_axis(int(axis), len(shape))
    if not 1 <= num_split <= shape[axis]:
        raise OpError(f"An axis of size {shape[axis]} cannot be split into {num_split} parts.")
    least, longer = divmod(shape[axis], num_split)
    lengths = least + (np.arange(num_split) < longer)
    parts = [
        sparse_slice(indices, values, shape, along * start, np.where(along, length, shape))
        for start, length in zip(np.cumsum(lengths) - lengths, lengths, strict=True)
    ]
    return [tensor for tensors in zip(*parts, strict=True) for tensor in tensors]
