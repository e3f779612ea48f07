"""Comparisons, logical and bitwise ops, and choices between tensors."""

from collections.abc import Callable

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import (
    broadcast,
    broadcast_shape,
    elementwise,
    merge,
    merge_dim,
    with_min_rank,
    with_rank,
)

_UFUNCS: dict[str, Callable[[Array, Array], Array]] = {
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "LogicalAnd": np.logical_and,
    "LogicalOr": np.logical_or,
}
for _name, _ufunc in _UFUNCS.items():
    op(_name, Category.MATH, rule=broadcast_shape)(_ufunc)


def _may_clash(a: Shape, b: Shape) -> bool:
    if a is None or b is None:
        return True
    pairs = zip(reversed(a), reversed(b), strict=False)
    return any(1 not in (x, y) and (x is None or x != y) for x, y in pairs)


@elementwise
def equal_type(x: Fact, y: Fact, *, incompatible_shape_error: bool) -> Shape:
    """Shapes that do not broadcast may be allowed, and then give a scalar."""
    if incompatible_shape_error or not _may_clash(x.shape, y.shape):
        return broadcast(x.shape, y.shape)
    try:
        broadcast(x.shape, y.shape)
    except ShapeError:
        return ()
    return None


@op("Equal", Category.MATH, rule=equal_type)
def equal(x: Array, y: Array, *, incompatible_shape_error: bool) -> Array:
    if incompatible_shape_error or not _may_clash(x.shape, y.shape):
        return np.equal(x, y)
    return np.array(False)


@op("NotEqual", Category.MATH, rule=equal_type)
def not_equal(x: Array, y: Array, *, incompatible_shape_error: bool) -> Array:
    return ~equal(x, y, incompatible_shape_error=incompatible_shape_error)


def approximate_equal_type(x: Fact, y: Fact) -> Shape:
    return merge(x.shape, y.shape)


@op("ApproximateEqual", Category.MATH, rule=approximate_equal_type)
def approximate_equal(x: Array, y: Array, *, tolerance: float) -> Array:
    distance = np.abs(x - y)
    return distance <= np.array(tolerance).astype(distance.dtype)


def _shift_count(y: Array) -> Array:
    return np.clip(y, 0, 8 * y.itemsize - 1)


@op("LeftShift", Category.MATH, rule=broadcast_shape)
def left_shift(x: Array, y: Array) -> Array:
    return x << _shift_count(y)


@op("RightShift", Category.MATH, rule=broadcast_shape)
def right_shift(x: Array, y: Array) -> Array:
    return x >> _shift_count(y)


def compare_and_bitpack_type(x: Fact, threshold: Fact) -> Shape:
    with_rank(threshold.shape, 0, "The threshold")
    shape = with_min_rank(x.shape, 1)
    if shape is None:
        return None
    bits = shape[-1]
    if isinstance(bits, int) and bits % 8:
        raise ShapeError(f"The last size of {format_shape(shape)} must be a multiple of 8.")
    return (*shape[:-1], bits // 8 if isinstance(bits, int) else None)


@op("CompareAndBitpack", Category.MATH, rule=compare_and_bitpack_type)
def compare_and_bitpack(x: Array, threshold: Array) -> Array:
    # Booleans are packed as they are, whatever the threshold.
    return np.packbits(x if x.dtype == bool else x > threshold, axis=-1)


def select_type(condition: Fact, x: Fact, y: Fact) -> Shape:
    """The condition is a scalar, a vector that picks rows, or shaped like the choices."""
    shape = merge(x.shape, y.shape, "The shapes of the two choices")
    if not condition.shape or (condition.rank == 1 and shape is None):
        return shape
    if condition.rank == 1 and shape:
        rows = merge_dim(shape[0], condition.shape[0], "The numbers of rows and of conditions")
        return (rows, *shape[1:])
    return merge(shape, condition.shape, "The shapes of the choices and the condition")


@op("Select", Category.MATH, rule=select_type, moves=(1, 2))
def select(condition: Array, x: Array, y: Array) -> Array:
    if condition.ndim == 0:
        return x if condition else y
    return np.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)


def select_v2_type(condition: Fact, x: Fact, y: Fact) -> Shape:
    return broadcast(condition.shape, broadcast(x.shape, y.shape))


@op("SelectV2", Category.MATH, rule=select_v2_type, moves=(1, 2))
def select_v2(condition: Array, x: Array, y: Array) -> Array:
    return np.where(condition, x, y)


def clip_type(x: Fact, low: Fact, high: Fact) -> Shape:
    shape = x.shape
    for bound in (low, high):
        if bound.shape:
            shape = merge(shape, bound.shape, "The shapes of the input and a non-scalar bound")
    return shape


@op("ClipByValue", Category.MATH, rule=clip_type)
def clip_by_value(x: Array, low: Array, high: Array) -> Array:
    return np.maximum(np.minimum(x, high), low)  # unlike in np.clip, the lower bound wins
