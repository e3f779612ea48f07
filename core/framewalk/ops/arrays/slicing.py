"""Slice and StridedSlice, and the ops that write to a strided slice."""

from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, TypeAlias, TypeVar

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import check_not_negative, subtract, vector, view_of, zeros_as
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op

T = TypeVar("T")
Masks: TypeAlias = tuple[int, int, int, int, int]  # begin, end, ellipsis, new axis, shrink axis
# One item of a NumPy index. In a rule, a bound that is not known is a symbol or _UNKNOWN.
Item: TypeAlias = int | str | slice | EllipsisType | None
_UNKNOWN = ""


def _slice_size(dim: Dim, start: Dim, size: Dim) -> Dim:
    check_not_negative((start, None if size == -1 else size), "begin and size")
    least = sum([part for part in (start, size) if isinstance(part, int) and part > 0])
    if isinstance(dim, int) and least > dim:
        raise ShapeError(
            f"A slice with begin {format_shape((start,))} and size {format_shape((size,))} "
            f"does not fit in an axis of size {dim}."
        )
    return subtract(dim, start) if size == -1 else size


def slice_type(x: Fact, begin: Fact, size: Fact) -> Shape:
    sizes = vector(size, "size", x.rank)
    starts = vector(begin, "begin", x.rank if sizes is None else len(sizes))
    if starts is None:
        return None
    shape = shapes.with_rank(x.shape, len(starts))
    return tuple(map(_slice_size, shape, starts, sizes or (None,) * len(starts)))


@op("Slice", Category.ARRAY, rule=slice_type, moves=(0,))
def slice_(x: Array, begin: Array, size: Array) -> Array:
    bounds = zip(begin.tolist(), size.tolist(), strict=True)
    return view_of(
        x, *[slice(start, None if count == -1 else start + count) for start, count in bounds]
    )


def with_masks(function: Callable[..., T]) -> Callable[..., T]:
    """Hand a kernel or rule the five mask attributes as one first argument."""

    def call(
        *inputs: Any,
        begin_mask: int,
        end_mask: int,
        ellipsis_mask: int,
        new_axis_mask: int,
        shrink_axis_mask: int,
    ) -> T:
        masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
        return function(masks, *inputs)

    return call


def _index(
    masks: Masks, begin: Sequence[Any], end: Sequence[Any], strides: Sequence[Any]
) -> tuple[Item, ...]:
    """The index that the op encodes. With its ellipsis, it never gives a bare scalar."""
    open_begin, open_end, ellipsis, new_axis, shrink = masks
    items: list[Item] = []
    bit = 1
    for start, stop, step in zip(begin, end, strides, strict=True):
        if ellipsis & bit:
            items.append(...)
        elif new_axis & bit:
            items.append(None)
        elif step == 0 or (shrink & bit and isinstance(step, int) and step < 0):
            raise ShapeError(
                f"A stride cannot be 0, nor negative for a single index, but is {step}."
            )
        elif shrink & bit:
            items.append(start)
        else:
            items.append(
                slice(None if open_begin & bit else start, None if open_end & bit else stop, step)
            )
        bit <<= 1
    if not ellipsis & (bit - 1):
        items.append(...)
    return tuple(items)


def _range_size(dim: Dim, item: slice) -> Dim:
    if isinstance(dim, int):
        if not any(isinstance(part, str) for part in (item.start, item.stop, item.step)):
            return len(range(*item.indices(dim)))
        return 0 if dim == 0 else None
    forwards = item.step == 1 and item.start in (None, 0) and item.stop in (None, dim)
    backwards = item.step == -1 and item.start in (None, -1) and item.stop is None
    return dim if forwards or backwards else None


def _indexed_shape(shape: tuple[Dim, ...], index: tuple[Item, ...]) -> Shape:
    skipped = len(shape) - (len(index) - 1 - index.count(None))
    if skipped < 0:
        raise ShapeError(
            f"Shape {format_shape(shape)} has too few axes for {len(shape) - skipped} indices."
        )
    dims: list[Dim] = []
    axis = 0
    for item in index:
        if item is None:
            dims.append(1)
        elif item is ...:
            dims += shape[axis : axis + skipped]
            axis += skipped
        else:
            dim = shape[axis]
            if isinstance(item, slice):
                dims.append(_range_size(dim, item))
            elif isinstance(item, int) and isinstance(dim, int) and not -dim <= item < dim:
                raise ShapeError(
                    f"Index {item} is out of range for axis {axis} of shape {format_shape(shape)}."
                )
            axis += 1
    return tuple(dims)


def _sliced_shape(masks: Masks, shape: Shape, begin: Fact, end: Fact, strides: Fact) -> Shape:
    lengths = shapes.merge(begin.shape, end.shape, "The shapes of begin and end")
    lengths = shapes.merge(lengths, strides.shape, "The shapes of begin and strides")
    (length,) = shapes.with_rank(lengths, 1, "begin")
    if masks[2] & (masks[2] - 1):
        raise ShapeError(f"A slice may have one ellipsis, but ellipsis_mask is {masks[2]:#b}.")
    if shape is None:
        return None
    bounds = [vector(fact, "begin", length) for fact in (begin, end, strides)]
    if None in bounds:
        return None if masks[3] or masks[4] else shapes.unknown(len(shape))
    parts = [[_UNKNOWN if dim is None else dim for dim in dims or ()] for dims in bounds]
    return _indexed_shape(shape, _index(masks, *parts))


def index_of(masks: Masks, begin: Array, end: Array, strides: Array) -> Any:
    return _index(masks, begin.tolist(), end.tolist(), strides.tolist())


def _view(masks: Masks, x: Array, begin: Array, end: Array, strides: Array) -> Array:
    index = index_of(masks, begin, end, strides)
    try:
        return x[index]
    except IndexError:
        _indexed_shape(x.shape, index)  # for its better message
        raise


@with_masks
def strided_slice_type(masks: Masks, x: Fact, *bounds: Fact) -> Shape:
    return _sliced_shape(masks, x.shape, *bounds)


strided_slice = op("StridedSlice", Category.ARRAY, rule=strided_slice_type, moves=(0,))(
    with_masks(_view)
)


@with_masks
def strided_slice_grad_type(
    masks: Masks, shape: Fact, begin: Fact, end: Fact, strides: Fact, dy: Fact
) -> Shape:
    shapes.with_rank(shape.shape, 1, "The shape")
    whole = shape.as_shape()
    shapes.merge(
        _sliced_shape(masks, whole, begin, end, strides),
        dy.shape,
        "The shapes of the slice and of dy",
    )
    return whole


@op("StridedSliceGrad", Category.ARRAY, rule=strided_slice_grad_type)
@with_masks
def strided_slice_grad(
    masks: Masks, shape: Array, begin: Array, end: Array, strides: Array, dy: Array
) -> Array:
    result = zeros_as(dy, tuple(shape.tolist()))
    _view(masks, result, begin, end, strides)[...] = dy
    return result


def _check_assignable(value: Shape, target: Shape) -> None:
    """As in NumPy, a value is broadcast, and may have extra leading axes of size 1."""
    if value is None or target is None:
        return
    for dim, room in zip(reversed(value), (*reversed(target), *[1] * len(value)), strict=False):
        if dim != 1 and not shapes.compatible((dim,), (room,)):
            raise ShapeError(
                f"A value of shape {format_shape(value)} cannot be assigned to a slice of shape "
                f"{format_shape(target)}."
            )


def updated_slice_shape(
    masks: Masks, x: Fact, begin: Fact, end: Fact, strides: Fact, value: Fact
) -> Shape:
    _check_assignable(value.shape, _sliced_shape(masks, x.shape, begin, end, strides))
    return x.shape


def update_slice(
    masks: Masks, x: Array, begin: Array, end: Array, strides: Array, value: Array
) -> Array:
    result = np.array(x)
    target = _view(masks, result, begin, end, strides)
    _check_assignable(value.shape, target.shape)
    target[...] = value
    return result


op("TensorStridedSliceUpdate", Category.ARRAY, rule=with_masks(updated_slice_shape), moves=(0, 4))(
    with_masks(update_slice)
)
