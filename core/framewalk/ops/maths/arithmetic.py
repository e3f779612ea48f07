"""Arithmetic on two tensors that broadcast, and sums of many."""

from functools import reduce
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops.facts import Fact
from framewalk.ops.joins import join_facts
from framewalk.ops.maths import sizes
from framewalk.ops.maths.precision import flushed, widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import broadcast_shape, merge, merge_dim, with_min_rank
from framewalk.ops.state.tensor_list import OptionalContent
from framewalk.ops.values import Value, Variant

_TERMS_AT_ONCE = 8

op("Add AddV2", Category.MATH, rule=sizes.add_type)(np.add)
op("Sub", Category.MATH, rule=sizes.subtract_type)(np.subtract)
op("Mul", Category.MATH, rule=sizes.multiply_type)(np.multiply)
op("Maximum", Category.MATH, rule=sizes.maximum_type)(np.maximum)
op("Minimum", Category.MATH, rule=sizes.minimum_type)(np.minimum)
op("Atan2", Category.MATH, rule=broadcast_shape)(np.arctan2)
op("NextAfter", Category.MATH, rule=broadcast_shape)(np.nextafter)


def _refuse_zero_divisor(x: Array, y: Array) -> None:
    if y.dtype.kind in "iu" and x.size and np.count_nonzero(y) < y.size:
        raise OpError("Integer division by zero. Check where the divisor comes from.")


@op("Div RealDiv", Category.MATH, rule=broadcast_shape)
def divide(x: Array, y: Array) -> Array:
    """Integers are rounded towards zero."""
    if x.dtype.kind not in "iu":
        return x / y
    return (x - truncate_mod(x, y)) // y


@op("TruncateDiv", Category.MATH, rule=broadcast_shape)
def truncate_divide(x: Array, y: Array) -> Array:
    return divide(x, y) if x.dtype.kind in "iu" else np.trunc(x / y)


@op("FloorDiv", Category.MATH, rule=sizes.floor_divide_type)
def floor_divide(x: Array, y: Array) -> Array:
    if x.dtype.kind not in "iu":
        return np.floor(x / y)  # the quotient is rounded first, so 1 // 0.1 is 10 and not 9
    _refuse_zero_divisor(x, y)
    return x // y


@op("Mod TruncateMod", Category.MATH, rule=broadcast_shape)
def truncate_mod(x: Array, y: Array) -> Array:
    _refuse_zero_divisor(x, y)
    return np.fmod(x, y)


@op("FloorMod", Category.MATH, rule=broadcast_shape)
def floor_mod(x: Array, y: Array) -> Array:
    _refuse_zero_divisor(x, y)
    return np.remainder(x, flushed(y))


@op("Pow", Category.MATH, rule=broadcast_shape)
def power(x: Array, y: Array) -> Array:
    if y.dtype.kind == "i" and x.size and (y < 0).any():
        raise OpError(
            f"An integer cannot be raised to the negative power {y.min()}. Cast it to a float."
        )
    return np.power(flushed(x), flushed(y))


@op("SquaredDifference", Category.MATH, rule=broadcast_shape)
def squared_difference(x: Array, y: Array) -> Array:
    difference = x - y
    return difference * (difference.conj() if x.dtype.kind == "c" else difference)


@op("DivNoNan", Category.MATH, rule=broadcast_shape)
def divide_no_nan(x: Array, y: Array) -> Array:
    return np.where(y == 0, 0, widen(x) / widen(y))


@op("MulNoNan", Category.MATH, rule=broadcast_shape)
def multiply_no_nan(x: Array, y: Array) -> Array:
    return np.where(y == 0, 0, widen(x) * widen(y))


@op("Xdivy", Category.MATH, rule=broadcast_shape)
def xdivy(x: Array, y: Array) -> Array:
    return np.where(x == 0, 0, widen(x) / widen(y))


@op("Xlogy", Category.MATH, rule=broadcast_shape)
def xlogy(x: Array, y: Array) -> Array:
    return np.where(x == 0, 0, widen(x) * np.log(widen(y)))


@op("Xlog1py", Category.MATH, rule=broadcast_shape)
def xlog1py(x: Array, y: Array) -> Array:
    return np.where(x == 0, 0, widen(x) * np.log1p(widen(y)))


@op("Complex", Category.MATH, rule=broadcast_shape)
def make_complex(real: Array, imag: Array) -> Array:
    # Not real + 1j * imag, in which an infinite imaginary part makes the real part NaN.
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def add_n_type(inputs: list[Fact], *, shape: Shape = None) -> Fact:
    if not inputs:
        raise ShapeError("A sum needs at least one input.")
    for term in inputs:
        shape = merge(shape, term.shape, "The shapes of the terms")
    return Fact(shape, content=_summed_content(inputs))


def _summed_content(inputs: list[Fact]) -> Any:
    """The items in a sum of variants have the types of the terms' items, but not their values."""
    content = reduce(join_facts, [Fact(content=term.content) for term in inputs]).content
    if isinstance(content, OptionalContent) and content.values:
        return OptionalContent(tuple([Fact(item.shape, item.dtype) for item in content.values]))
    return content


@op("AddN AccumulateNV2", Category.MATH, rule=add_n_type, ignores=("shape",))
def add_n(inputs: list[Value]) -> Value:
    if isinstance(inputs[0], Variant):
        return reduce(lambda total, term: total.add(term), inputs)
    # TensorFlow's order, which decides how halves round: a first group, and then eight at a time.
    first = (len(inputs) - 2) % _TERMS_AT_ONCE + 2
    total = reduce(np.add, inputs[:first])
    for start in range(first, len(inputs), _TERMS_AT_ONCE):
        total = total + reduce(np.add, inputs[start : start + _TERMS_AT_ONCE])
    return total


def cross_type(a: Fact, b: Fact) -> Shape:
    shape = with_min_rank(merge(a.shape, b.shape), 1)
    if shape is None:
        return None
    return (*shape[:-1], merge_dim(shape[-1], 3, f"The last size of {format_shape(shape)} and 3"))


@op("Cross", Category.MATH, rule=cross_type)
def cross(a: Array, b: Array) -> Array:
    return np.cross(a, b)
