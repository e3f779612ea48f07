"""Ops that change the order of axes, or of the elements along them."""

from collections.abc import Sequence

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import (
    check_indices,
    replace_axis,
    scalar_or_vector,
    vector,
    view_of,
)
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def _distinct_axes(axes: Sequence[Dim], rank: int) -> set[int]:
    """The known ones among axes that must all differ."""
    known = [shapes.normalise_axis(axis, rank) for axis in axes if isinstance(axis, int)]
    if len(set(known)) < len(known):
        raise ShapeError(f"{format_shape(tuple(axes))} names an axis twice.")
    return set(known)


def transpose_type(x: Fact, perm: Fact) -> Shape:
    order = vector(perm, "The permutation", x.rank)
    if order is None:
        return None
    shape = shapes.with_rank(x.shape, len(order))
    placed = _distinct_axes(order, len(order))
    unplaced = {dim for axis, dim in enumerate(shape) if axis not in placed}
    other = unplaced.pop() if len(unplaced) == 1 else None
    return tuple([shape[axis] if isinstance(axis, int) else other for axis in order])


@op("Transpose", Category.ARRAY, rule=transpose_type, moves=(0,))
def transpose(x: Array, perm: Array) -> Array:
    return x.transpose(perm.tolist())


@op("ConjugateTranspose", Category.ARRAY, rule=transpose_type)
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x.conj() if x.dtype.kind == "c" else x, perm)


def invert_permutation_type(x: Fact) -> Shape:
    return shapes.with_rank(x.shape, 1)


@op("InvertPermutation", Category.ARRAY, rule=invert_permutation_type)
def invert_permutation(x: Array) -> Array:
    check_indices(x, len(x), "x")
    inverse = np.full_like(x, -1)
    inverse[x] = np.arange(len(x))
    if (inverse < 0).any():
        raise OpError(f"The input is not a permutation: it lacks {inverse.argmin()}.")
    return inverse


def _flip(x: Array, axes: set[int]) -> Array:
    return view_of(x, *[slice(None, None, -1 if axis in axes else 1) for axis in range(x.ndim)])


def reverse_type(x: Fact, dims: Fact) -> Shape:
    flags = vector(dims, "dims", x.rank)
    return x.shape if flags is None else shapes.with_rank(x.shape, len(flags))


@op("Reverse", Category.ARRAY, rule=reverse_type, moves=(0,))
def reverse(x: Array, dims: Array) -> Array:
    return _flip(x, set(np.flatnonzero(dims).tolist()))


def reverse_v2_type(x: Fact, axis: Fact) -> Shape:
    axes = vector(axis, "axis")
    if axes is not None and x.rank is not None:
        _distinct_axes(axes, x.rank)
    return x.shape


@op("ReverseV2", Category.ARRAY, rule=reverse_v2_type, moves=(0,))
def reverse_v2(x: Array, axis: Array) -> Array:
    return _flip(x, _distinct_axes(axis.tolist(), x.ndim))


def reverse_sequence_type(x: Fact, lengths: Fact, *, seq_dim: int, batch_dim: int) -> Shape:
    (count,) = shapes.with_rank(lengths.shape, 1, "seq_lengths")
    if seq_dim == batch_dim or min(seq_dim, batch_dim) < 0:
        raise ShapeError(
            f"seq_dim is {seq_dim} and batch_dim is {batch_dim}, but they must differ "
            "and cannot be negative."
        )
    shape = shapes.with_min_rank(x.shape, max(seq_dim, batch_dim) + 1)
    if shape is None:
        return None
    batch = shapes.merge_dim(shape[batch_dim], count, "The batch size and the number of lengths")
    return replace_axis(shape, batch_dim, batch)


@op("ReverseSequence", Category.ARRAY, rule=reverse_sequence_type, moves=(0,))
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    check_indices(lengths, x.shape[seq_dim] + 1, "seq_lengths")
    result = x.copy()
    source, target = (np.moveaxis(a, (batch_dim, seq_dim), (0, 1)) for a in (x, result))
    for row, length in enumerate(lengths.tolist()):
        target[row, :length] = source[row, :length][::-1]
    return result


def roll_type(x: Fact, shift: Fact, axis: Fact) -> Shape:
    shapes.merge(scalar_or_vector(shift, "shift").shape, axis.shape, "The shapes of shift and axis")
    return shapes.with_min_rank(x.shape, 1)


@op("Roll", Category.ARRAY, rule=roll_type, moves=(0,))
def roll(x: Array, shift: Array, axis: Array) -> Array:
    totals = [0] * x.ndim
    for amount, along in zip(shift.ravel().tolist(), axis.ravel().tolist(), strict=True):
        totals[shapes.normalise_axis(along, x.ndim)] += amount
    for along, amount in enumerate(totals):
        if amount and x.size:
            x = np.roll(x, amount % x.shape[along], along)
    return x
