"""Ragged and sparse tensors as variants, which is how map_fn takes them apart by rows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, UnsupportedError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.indices import check_bounds, count_and_rank
from framewalk.ops.sparse.ragged import nested_lengths_of, row_count
from framewalk.ops.sparse.rows import lengths_of, splits_from
from framewalk.ops.values import Value, Variant
from framewalk.ops.variants import items_of, packed


@dataclass(frozen=True, eq=False, repr=False)
class Ragged(Variant):
    """A ragged tensor, held in a variant."""

    lengths: tuple[Array, ...]  # of the rows at each ragged depth
    values: Array

    def __repr__(self) -> str:
        return f"ragged tensor of {len(self.values)} values"

    def rows(self) -> "list[Ragged]":
        if not self.lengths:
            return [Ragged((), self.values[row, ...]) for row in range(len(self.values))]
        bounds, parts = np.arange(len(self.lengths[0]) + 1), []
        for lengths, below in zip(self.lengths, (*self.lengths[1:], self.values), strict=True):
            bounds = splits_from(lengths)[bounds]
            parts.append([below[start:end] for start, end in pairwise(bounds)])
        return [Ragged(row[:-1], row[-1]) for row in zip(*parts, strict=True)]

    def zeros_like(self) -> "Ragged":
        return Ragged(self.lengths, np.zeros_like(self.values))

    def add(self, other: Variant) -> Variant:
        if not isinstance(other, Ragged) or other.values.shape != self.values.shape:
            return super().add(other)
        return Ragged(self.lengths, self.values + other.values)


@dataclass(frozen=True, eq=False, repr=False)
class Sparse(Variant):
    """A sparse tensor, held in a variant."""

    indices: Array
    values: Array
    dense_shape: Array

    def __repr__(self) -> str:
        return f"sparse tensor of {len(self.values)} values"


_Encoded = TypeVar("_Encoded", Ragged, Sparse)


def _decoded(tensor: Value, kind: type[_Encoded], dtype: str) -> list[_Encoded]:
    found = []
    for item in items_of(tensor):
        if not isinstance(item, kind) or dtypes.name_of(item.values.dtype) != dtype:
            raise OpError(f"It needs {kind.__name__.lower()} tensors of {dtype}, but got a {item}.")
        found.append(item)
    return found


def to_variant_type(nested_splits: list[Fact], values: Fact, *, batched_input: bool) -> Shape:
    if not batched_input:
        return ()
    return (row_count(nested_splits[0]) if nested_splits else values.dim(0),)


@op("RaggedTensorToVariant", Category.SPARSE, rule=to_variant_type)
def to_variant(nested_splits: list[Array], values: Array, *, batched_input: bool) -> Variant:
    lengths = nested_lengths_of(nested_splits, values) if nested_splits else ()
    whole = Ragged(tuple(lengths), values)
    if not batched_input:
        return whole
    rows = whole.rows()
    return packed(rows, (len(rows),))


def from_variant_type(_encoded: Fact, *, output_ragged_rank: int) -> list[Shape]:
    return [*[(None,)] * output_ragged_rank, None]


@op("RaggedTensorFromVariant", Category.SPARSE, rule=from_variant_type)
def from_variant(
    encoded: Variant, *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: str
) -> list[Array]:
    parts, outer = _decoded(encoded, Ragged, Tvalues), encoded.shape
    depth = max(output_ragged_rank - len(outer), 0)
    if input_ragged_rank not in (-1, depth) or any(len(part.lengths) != depth for part in parts):
        raise OpError(f"Each encoded tensor must have the ragged rank {depth}.")
    if not outer:
        return [*map(splits_from, parts[0].lengths), parts[0].values]
    if not output_ragged_rank:
        return [np.stack([part.values for part in parts]) if parts else dtypes.zeros((0,), Tvalues)]
    lengths = [np.full(np.prod(outer[:axis]), outer[axis]) for axis in range(1, len(outer))]
    lengths.append(lengths_of([part.lengths[0] if depth else part.values for part in parts]))
    lengths += [np.concatenate([[], *[p.lengths[i] for p in parts]]) for i in range(depth)]
    return [*map(splits_from, lengths), _joined([part.values for part in parts], Tvalues)]


def _joined(values: list[Array], dtype: str) -> Array:
    if not values:
        return dtypes.zeros((0,), dtype)
    for part in values:
        shapes.merge(part.shape[1:], values[0].shape[1:], "The shapes of the rows' values")
    check_tensor_size((sum(part.size for part in values),), values[0].itemsize)
    return np.concatenate(values)


def gradient_type(_encoded: Fact, _splits: Fact, shape: Fact) -> Shape:
    return shape.as_shape()


@op("RaggedTensorToVariantGradient", Category.SPARSE, rule=gradient_type)
def to_variant_gradient(encoded: Variant, _splits: Array, shape: Array, *, Tvalues: str) -> Array:
    parts = _decoded(encoded, Ragged, Tvalues)
    return _joined([part.values.ravel() for part in parts], Tvalues).reshape(shape)


def serialise_type(indices: Fact, values: Fact, shape: Fact, *, op: str) -> Shape:
    count_and_rank(indices, values, shape)
    return (3,) if op == "SerializeSparse" else ((shape.as_dims() or (None,))[0], 3)


@op("SerializeSparse SerializeManySparse", Category.SPARSE, rule=serialise_type)
def serialise(indices: Array, values: Array, shape: Array, *, op: str, out_type: str) -> Variant:
    """TensorFlow has a variant for each of the three parts. Here the whole stands for each."""
    if out_type != "variant":
        raise UnsupportedError("Framewalk serialises sparse tensors to variants, not to strings.")
    if op == "SerializeSparse":
        return packed([Sparse(indices, values, shape)] * 3, (3,))
    check_bounds(indices, shape)
    chosen = (indices[:, 0] == row for row in range(shape[0]))
    rows = [Sparse(indices[mask, 1:], values[mask], shape[1:]) for mask in chosen]
    return packed((row for row in rows for _ in range(3)), (len(rows), 3))


def deserialise_type(_serialised: Fact) -> list[Shape]:
    return [(None, None), (None,), (None,)]


@op("DeserializeSparse", Category.SPARSE, rule=deserialise_type)
def deserialise(serialised: Value, *, dtype: str, Tserialized: str) -> tuple[Array, Array, Array]:
    if Tserialized != "variant":
        raise UnsupportedError("Framewalk reads sparse tensors from variants, not from strings.")
    parts, outer = _decoded(serialised, Sparse, dtype)[::3], serialised.shape[:-1]
    if serialised.shape[-1:] != (3,) or len({len(part.dense_shape) for part in parts}) != 1:
        raise OpError("It needs one or more sparse tensors of one rank, each in three parts.")
    indices = [
        np.column_stack([np.tile(place, (len(part.values), 1)), part.indices])
        for place, part in zip(np.ndindex(outer), parts, strict=True)
    ]
    shape = np.max([part.dense_shape for part in parts], axis=0)
    values = _joined([part.values for part in parts], dtype)
    return np.concatenate(indices), values, np.array([*outer, *shape])
