"""Arithmetic on sparse tensors."""

import math
from collections.abc import Callable

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.blas import scipy_module
from framewalk.ops.facts import Fact
from framewalk.ops.maths.arithmetic import divide
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.indices import (
    check_bounds,
    count_and_rank,
    offsets,
    one_per_index,
    row_major_order,
    values_at,
)

_ELEMENTWISE: dict[str, Callable[[Array, Array], Array]] = {
    "SparseDenseCwiseAdd": np.add,
    "SparseDenseCwiseMul": np.multiply,
    "SparseDenseCwiseDiv": divide,
}


def dense_add_type(indices: Fact, values: Fact, shape: Fact, dense: Fact) -> Shape:
    count_and_rank(indices, values, shape)
    return shapes.merge(dense.shape, shape.as_shape(), "The dense and sparse shapes")


@op("SparseTensorDenseAdd", Category.SPARSE, rule=dense_add_type)
def dense_add(indices: Array, values: Array, shape: Array, dense: Array) -> Array:
    check_bounds(indices, shape)
    total = dense.flatten()
    np.add.at(total, offsets(indices, shape), values)
    return total.reshape(dense.shape)


def matmul_type(
    indices: Fact, values: Fact, shape: Fact, b: Fact, *, adjoint_a: bool, adjoint_b: bool
) -> Shape:
    count_and_rank(indices, values, shape)
    rows, inner = shapes.with_rank(shape.as_shape(), 2, "The sparse matrix")[:: 1 - 2 * adjoint_a]
    depth, columns = shapes.with_rank(b.shape, 2, "The dense matrix")[:: 1 - 2 * adjoint_b]
    shapes.merge_dim(inner, depth, "The inner sizes")
    return rows, columns


@op("SparseTensorDenseMatMul", Category.SPARSE, rule=matmul_type)
def matmul(
    indices: Array, values: Array, shape: Array, b: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Array:
    check_bounds(indices, shape)
    a = scipy_module("sparse").coo_matrix((widen(values), tuple(indices.T)), shape.tolist())
    b = widen(b)
    return (a.conj().T if adjoint_a else a) @ (b.conj().T if adjoint_b else b)


def add_type(
    a_indices: Fact,
    a_values: Fact,
    a_shape: Fact,
    b_indices: Fact,
    b_values: Fact,
    b_shape: Fact,
    threshold: Fact,
) -> list[Shape]:
    _, a_rank = count_and_rank(a_indices, a_values, a_shape)
    _, b_rank = count_and_rank(b_indices, b_values, b_shape)
    shapes.with_rank(threshold.shape, 0, "The threshold")
    shapes.merge(a_shape.as_shape(), b_shape.as_shape(), "The dense shapes")
    rank = shapes.merge_dim(a_rank, b_rank, "The ranks")
    return [(None, rank), (None,), (rank,)]


@op("SparseAdd", Category.SPARSE, rule=add_type)
def add(
    a_indices: Array,
    a_values: Array,
    a_shape: Array,
    b_indices: Array,
    b_values: Array,
    _b_shape: Array,
    threshold: Array,
) -> tuple[Array, Array, Array]:
    # One pass of a merge, as in TensorFlow, so that unsorted indices give the same result.
    indices = np.concatenate([a_indices, b_indices])
    values = np.concatenate([a_values, b_values])
    keys, middle = indices.tolist(), len(a_indices)
    kept: list[int] = []
    a, b = 0, middle
    while a < middle and b < len(keys):
        from_a, from_b = keys[a] <= keys[b], keys[b] <= keys[a]
        if from_a and from_b:
            values[a] += values[b]
        if from_a != from_b or threshold <= abs(values[a]):
            kept.append(a if from_a else b)
        a, b = a + from_a, b + from_b
    kept += [*range(a, middle), *range(b, len(keys))]
    return indices[kept], values[kept], a_shape


def add_gradient_type(_gradient: Fact, a: Fact, b: Fact, _summed: Fact) -> list[Shape]:
    return [one_per_index(a), one_per_index(b)]


@op("SparseAddGrad", Category.SPARSE, rule=add_gradient_type)
def add_gradient(gradient: Array, a: Array, b: Array, summed: Array) -> list[Array]:
    return [values_at(indices, summed, gradient) for indices in (a, b)]


def stored_values_type(indices: Fact, values: Fact, shape: Fact, *_: Fact) -> Shape:
    return count_and_rank(indices, values, shape)[:1]


@op(" ".join(_ELEMENTWISE), Category.SPARSE, rule=stored_values_type)
def elementwise(indices: Array, values: Array, shape: Array, dense: Array, *, op: str) -> Array:
    if shapes.broadcast(tuple(shape.tolist()), dense.shape) != tuple(shape.tolist()):
        raise OpError(
            f"The dense shape {list(dense.shape)} does not broadcast to {shape.tolist()}."
        )
    check_bounds(indices, shape)
    sizes = np.array(dense.shape, np.int64)
    others = dense.ravel()[offsets(indices[:, len(shape) - dense.ndim :] * (sizes > 1), sizes)]
    return _ELEMENTWISE[op](values, others)


def reduce_type(indices: Fact, values: Fact, shape: Fact, axes: Fact, *, keep_dims: bool) -> Shape:
    count_and_rank(indices, values, shape)
    sizes, listed = shape.as_shape(), axes.as_ints()
    if sizes is None or listed is None:
        return shapes.unknown(len(sizes)) if sizes is not None and keep_dims else None
    reduced = {shapes.normalise_axis(axis, len(sizes)) for axis in listed}
    if keep_dims:
        return tuple([1 if axis in reduced else size for axis, size in enumerate(sizes)])
    return tuple([size for axis, size in enumerate(sizes) if axis not in reduced])


@op("SparseReduceSum SparseReduceMax", Category.SPARSE, rule=reduce_type)
def reduce(
    indices: Array, values: Array, shape: Array, axes: Array, *, keep_dims: bool, op: str
) -> Array:
    check_bounds(indices, shape)
    kept = np.ones(len(shape), bool)
    kept[axes] = False
    check_tensor_size(shape[kept], values.itemsize)
    places, values = offsets(indices[:, kept], shape[kept]), widen(values)
    result = np.zeros(math.prod(shape[kept].tolist()), values.dtype)
    if op == "SparseReduceSum":
        np.add.at(result, places, values)
    else:
        result[places] = values  # the implicit zeros take no part in a maximum
        np.maximum.at(result, places, values)  # TensorFlow keeps a NaN only in some positions
    return result.reshape(np.where(kept, shape, 1) if keep_dims else shape[kept])


@op("SparseSoftmax", Category.SPARSE, rule=stored_values_type)
def softmax(indices: Array, values: Array, shape: Array) -> Array:
    """The result is in row-major order, whatever the order of the indices."""
    if len(shape) < 2:
        raise OpError(f"The input needs rank 2 or more, but has shape {shape.tolist()}.")
    order = row_major_order(indices)
    logits = widen(values)[order]
    _, starts, row = np.unique(indices[order, :-1], axis=0, return_index=True, return_inverse=True)
    powers = np.exp(logits - np.maximum.reduceat(logits, starts)[row.ravel()])
    return powers / np.add.reduceat(powers, starts)[row.ravel()]
