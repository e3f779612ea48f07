"""Ops that join tensors into one, or cut one into several."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import (
    check_not_negative,
    divide_exactly,
    merge_all,
    replace_axis,
    subtract,
    vector,
    view_of,
)
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def pack_type(values: list[Fact], *, axis: int) -> Shape:
    shape = merge_all(values, "The shapes to stack")
    if shape is None:
        return None
    axis = shapes.normalise_axis(axis, len(shape) + 1)
    return (*shape[:axis], len(values), *shape[axis:])


@op("Pack", Category.ARRAY, rule=pack_type, moves=(0,))
def pack(values: list[Array], *, axis: int) -> Array:
    if axis == 0 and values[0].dtype != object:
        return np.array(values)  # several times quicker than np.stack on a loop's scalars
    return np.stack(values, axis)


def unpack_type(x: Fact, *, num: int, axis: int) -> list[Shape]:
    if x.shape is None:
        return [None] * num
    axis = shapes.normalise_axis(axis, len(x.shape))
    shapes.merge_dim(x.shape[axis], num, f"The size of axis {axis} and the number of outputs")
    return [replace_axis(x.shape, axis)] * num


@op("Unpack", Category.ARRAY, rule=unpack_type, moves=(0,))
def unpack(x: Array, *, num: int, axis: int) -> list[Array]:
    before = (slice(None),) * (axis % x.ndim)
    return [view_of(x, *before, index) for index in range(num)]


def concat_v2_type(values: list[Fact], axis: Fact) -> Shape:
    along = axis.as_int()
    first = next((value.shape for value in values if value.shape is not None), None)
    if first is None:
        return None
    if not first:
        raise ShapeError("Scalars cannot be concatenated. Use Pack to stack them.")
    parts = [shapes.with_rank(value.shape, len(first), "Each input") for value in values]
    if along is None and len(first) > 1:
        return shapes.unknown(len(first))
    along = shapes.normalise_axis(along or 0, len(first))
    others = replace_axis(first, along, None)
    for part in parts:
        masked = replace_axis(part, along, None)
        if not shapes.compatible(others, masked):
            raise ShapeError(
                f"Shapes {format_shape(replace_axis(others, along, first[along]))} and "
                f"{format_shape(part)} cannot be joined along axis {along}: another axis differs."
            )
        others = tuple(map(shapes.merge_dim, others, masked))
    return replace_axis(others, along, shapes.add_dims(*[part[along] for part in parts]))


@op("ConcatV2", Category.ARRAY, rule=concat_v2_type, moves=(0,))
def concat_v2(values: list[Array], axis: Array) -> Array:
    return np.concatenate(values, axis.item())


def concat_type(axis: Fact, values: list[Fact]) -> Shape:
    return concat_v2_type(values, axis)


@op("Concat", Category.ARRAY, rule=concat_type, moves=(1,))
def concat(axis: Array, values: list[Array]) -> Array:
    return concat_v2(values, axis)


def parallel_concat_type(values: list[Fact], *, shape: Shape) -> Shape:
    row = shapes.with_min_rank(merge_all(values, "The inputs' shapes"), 1, "Each input")
    if row is None:
        return shape
    shapes.merge_dim(row[0], 1, "The first axis of each input and 1")
    return shapes.merge((len(values), *row[1:]), shape, "The joined and the declared shape")


@op("ParallelConcat", Category.ARRAY, rule=parallel_concat_type, moves=(0,), ignores=("shape",))
def parallel_concat(values: list[Array]) -> Array:
    return np.concatenate(values)


def _split_axis(x: Fact, axis: Fact) -> int | None:
    along = axis.as_int()
    shapes.with_min_rank(x.shape, 1)
    if x.rank is None or (along is None and x.rank > 1):
        return None
    return shapes.normalise_axis(along or 0, x.rank)


def _cut(x: Array, axis: int, sizes: Sequence[int]) -> list[Array]:
    before = (slice(None),) * axis
    return [x[(*before, slice(*ends))] for ends in pairwise(accumulate(sizes, initial=0))]


def split_type(axis: Fact, x: Fact, *, num_split: int) -> list[Shape]:
    along = _split_axis(x, axis)
    if num_split < 1:
        raise ShapeError(f"num_split must be at least 1, but is {num_split}.")
    if x.shape is None or along is None:
        return [x.shape if num_split == 1 else shapes.unknown(x.rank)] * num_split
    size = divide_exactly(x.shape[along], num_split, f"The size of axis {along}")
    return [replace_axis(x.shape, along, size)] * num_split


@op("Split", Category.ARRAY, rule=split_type, moves=(1,))
def split(axis: Array, x: Array, *, num_split: int) -> list[Array]:
    along = shapes.normalise_axis(axis.item(), x.ndim)
    return _cut(x, along, [x.shape[along] // num_split] * num_split)


def _split_sizes(total: Dim, sizes: tuple[Dim, ...]) -> tuple[Dim, ...]:
    """The sizes, with a -1 or a single unknown one replaced by what the others leave."""
    if sizes.count(-1) > 1:
        raise ShapeError(f"Only one of the sizes {format_shape(sizes)} may be -1.")
    check_not_negative([size for size in sizes if size != -1], "Sizes other than one -1")
    resolved = tuple([None if size == -1 else size for size in sizes])
    if resolved.count(None) == 1:
        gap = resolved.index(None)
        rest = subtract(total, shapes.add_dims(*replace_axis(resolved, gap)))
        resolved = replace_axis(resolved, gap, max(rest, 0) if isinstance(rest, int) else rest)
    if not shapes.compatible((shapes.add_dims(*resolved),), (total,)):
        raise ShapeError(f"An axis of size {total} cannot be split into {format_shape(sizes)}.")
    return resolved


def split_v_type(x: Fact, size_splits: Fact, axis: Fact, *, num_split: int) -> list[Shape]:
    sizes = vector(size_splits, "size_splits", num_split) or ()
    along = _split_axis(x, axis)
    if x.shape is None or along is None:
        return [x.shape if num_split == 1 else shapes.unknown(x.rank)] * num_split
    return [replace_axis(x.shape, along, size) for size in _split_sizes(x.shape[along], sizes)]


@op("SplitV", Category.ARRAY, rule=split_v_type, moves=(0,), ignores=("num_split",))
def split_v(x: Array, size_splits: Array, axis: Array) -> list[Array]:
    along = shapes.normalise_axis(axis.item(), x.ndim)
    sizes = shapes.known(_split_sizes(x.shape[along], tuple(size_splits.tolist())))
    assert sizes is not None
    return _cut(x, along, sizes)
