"""What the sparse ops share. A sparse tensor is three tensors: indices, values and a shape."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact


def count_and_rank(indices: Fact, values: Fact, shape: Fact) -> tuple[Dim, Dim]:
    """How many elements a sparse tensor stores, and how many axes it has."""
    count, rank = shapes.with_rank(indices.shape, 2, "The sparse indices")
    (stored,) = shapes.with_rank(values.shape, 1, "The sparse values")
    (axes,) = shapes.with_rank(shape.shape, 1, "The dense shape")
    return (
        shapes.merge_dim(count, stored, "The numbers of indices and of values"),
        shapes.merge_dim(rank, axes, "The lengths of an index and of the dense shape"),
    )


def check_bounds(indices: Array, shape: Array) -> None:
    outside = ((indices < 0) | (indices >= shape)).any(axis=1)
    if outside.any():
        row = int(outside.argmax())
        raise OpError(
            f"Sparse index {row} is {indices[row].tolist()}, outside the shape {shape.tolist()}."
        )


def offsets(indices: Array, shape: Array) -> Array:
    """Where each index lies in the flattened dense tensor."""
    return indices @ strides_of(shape)


def strides_of(shape: Array) -> Array:
    return np.cumprod([1, *shape[:0:-1]], dtype=np.int64)[::-1][: len(shape)]


def row_major_order(indices: Array) -> Array:
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def values_at(wanted: Array, indices: Array, values: Array) -> Array:
    """A sparse tensor's value at each `wanted` index, which is zero where it stores none."""
    shapes.merge(indices.shape[:1], values.shape, "The numbers of indices and of values")
    stored = dict(zip(map(tuple, indices.tolist()), values, strict=True))
    return np.array([stored.get(tuple(index), 0) for index in wanted.tolist()], values.dtype)


def one_per_index(indices: Fact) -> Shape:
    return shapes.with_rank(indices.shape, 2, "The sparse indices")[:1]
