"""Sums and products of eight-bit tensors, which give 32 bits, and the ways back to eight."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.linalg.products import matmul, matmul_type
from framewalk.ops.nn.convolution import convolution_type, convolve
from framewalk.ops.nn.normalisation import bias_type
from framewalk.ops.nn.windows import Ints, read_sweep, sweeping
from framewalk.ops.quantisation.levels import Scale, check_dtypes, with_range
from framewalk.ops.quantisation.ranges import round_half_away
from framewalk.ops.registry import Category, op

_WIDENING = "quint8, quint8, qint32"
_NARROWING = "qint32, quint8"
_SUM_HEADROOM = 2**14
_BIAS_HEADROOM = 2**17
_FRACTION_BITS = 16


def _scales(x: Array, y: Array, ends: tuple[Array, ...]) -> tuple[Scale, Scale]:
    return Scale.of(x.dtype, *ends[:2]), Scale.of(y.dtype, *ends[2:])


def _factors(x: Array, y: Array, ends: tuple[Array, ...]) -> tuple[Array, Array, Scale]:
    """Both counted from their zeros, in floats that hold any sum exactly; the product's scale."""
    left, right = _scales(x, y, ends)
    step = np.float32(left.step) * np.float32(right.step)
    return (
        x - left.unclipped_levels(0).astype(float),
        y - right.unclipped_levels(0).astype(float),
        Scale.around_zero(float(step) * 2**31),
    )


def _check_rising(ends: tuple[Array, ...]) -> None:
    for low, high in (ends[:2], ends[2:]):
        if not low < high:
            raise OpError(f"A range must rise, but one goes from {low} to {high}.")


def _pair_type(x: Fact, y: Fact, *ends: Fact) -> list[Shape]:
    return with_range(shapes.broadcast(x.shape, y.shape), *ends)


@op("QuantizedMul", Category.QUANTISATION, rule=_pair_type)
def multiply(x: Array, y: Array, *ends: Array, T1: str, T2: str, Toutput: str) -> list[Array]:
    check_dtypes((T1, T2, Toutput), _WIDENING)
    _check_rising(ends)
    x, y, scale = _factors(x, y, ends)
    return scale.label((x * y).astype(np.int64))


def _product_type(
    a: Fact, b: Fact, *ends: Fact, transpose_a: bool, transpose_b: bool
) -> list[Shape]:
    return with_range(matmul_type(a, b, transpose_a=transpose_a, transpose_b=transpose_b), *ends)


@op("QuantizedMatMul", Category.QUANTISATION, rule=_product_type)
def product(
    a: Array,
    b: Array,
    *ends: Array,
    T1: str,
    T2: str,
    Toutput: str,
    transpose_a: bool,
    transpose_b: bool,
) -> list[Array]:
    check_dtypes((T1, T2, Toutput), _WIDENING)
    _check_rising(ends)
    a, b, scale = _factors(a, b, ends)
    result = matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return scale.label(result.astype(np.int64))


@op(
    "QuantizedConv2D",
    Category.QUANTISATION,
    rule=sweeping(lambda x, w, *rest: with_range(convolution_type(x, w, rest[-1]), *rest[:-1])),
)
def convolution(
    x: Array,
    weights: Array,
    *ends: Array,
    Tinput: str,
    Tfilter: str,
    out_type: str,
    strides: Ints,
    padding: str,
    dilations: Ints,
) -> list[Array]:
    check_dtypes((Tinput, Tfilter, out_type), _WIDENING)
    x, weights, scale = _factors(x, weights, ends)
    result = convolve(x, weights, read_sweep(strides, padding, "NHWC", (), dilations))
    return scale.label(result.astype(np.int64))


def _sum_scale(ends: tuple[Array, ...], headroom: int) -> Scale:
    return Scale.around_zero(max(abs(end.item()) for end in ends) * headroom)


@op("QuantizedAdd", Category.QUANTISATION, rule=_pair_type)
def add(x: Array, y: Array, *ends: Array, T1: str, T2: str, Toutput: str) -> list[Array]:
    check_dtypes((T1, T2, Toutput), _WIDENING)
    _check_rising(ends)
    total = _sum_scale(ends, _SUM_HEADROOM)

    def widened(levels: Array, scale: Scale, is_lone: bool) -> Array:
        if is_lone:
            return total.levels(scale.numbers(levels))
        zero, one = total.unclipped_levels(scale.numbers(np.arange(2)))
        return zero + levels.astype(np.int64) * (one - zero)

    left, right = _scales(x, y, ends)
    return total.label(widened(x, left, x.size == 1) + widened(y, right, y.size == 1 != x.size))


def _bias_type(x: Fact, bias: Fact, *ends: Fact) -> list[Shape]:
    return with_range(bias_type(x, bias), *ends)


@op("QuantizedBiasAdd", Category.QUANTISATION, rule=_bias_type)
def add_bias(x: Array, bias: Array, *ends: Array, T1: str, T2: str, out_type: str) -> list[Array]:
    check_dtypes((T1, T2, out_type), _WIDENING, "qint8, qint8, qint32")
    total = _sum_scale(ends, _BIAS_HEADROOM)
    terms = zip((x, bias), _scales(x, bias, ends), strict=True)
    x, bias = (total.rough_levels(scale.rough_numbers(levels)) for levels, scale in terms)
    return total.label(x + bias + total.levels(0))


def _used_range(x: Array, given: Scale) -> Scale:
    if not x.size:
        raise OpError("An empty tensor has no range.")
    return Scale.of(np.uint8, np.minimum(given.numbers(x.min()), 0), given.numbers(x.max()))


def _narrowed(x: Array, old: Scale, new: Scale) -> list[Array]:
    """In fixed point, as TensorFlow does it."""
    span, one = float(new.high - new.low), 2**_FRACTION_BITS
    if not span:
        return new.label(np.zeros(x.shape, np.uint8))
    slope = np.int64(new.last * one * np.float64(old.high - old.low) / span)
    centre = np.int64((old.low + old.high) / 2 * np.float32(new.last / span) * one)
    start = round_half_away(np.asarray(one * (float(new.low) * new.last) / span)).astype(np.int64)
    fixed = (x.astype(np.int64) * slope >> 32) + centre - start + one // 2
    return new.label(np.clip(fixed >> _FRACTION_BITS, new.first, new.last))


def same_levels_type(x: Fact, *ends: Fact) -> list[Shape]:
    return with_range(x.shape, *ends)


@op("RequantizationRange", Category.QUANTISATION, rule=lambda *facts: same_levels_type(*facts)[1:])
def used_range(x: Array, low: Array, high: Array, *, Tinput: str) -> list[Array]:
    check_dtypes((Tinput,), "qint32")
    return _used_range(x, Scale.of(x.dtype, low, high)).label(x)[1:]


@op("Requantize", Category.QUANTISATION, rule=same_levels_type)
def requantise(x: Array, *ends: Array, Tinput: str, out_type: str) -> list[Array]:
    check_dtypes((Tinput, out_type), _NARROWING)
    new = Scale.of(np.uint8, *ends[2:])
    if not (new.low <= 0 and new.low <= new.high):
        raise OpError(f"The new range must rise from 0 or below, but is {new.low} to {new.high}.")
    return _narrowed(x, Scale.of(x.dtype, *ends[:2]), new)


@op("QuantizeDownAndShrinkRange", Category.QUANTISATION, rule=same_levels_type)
def shrink(x: Array, low: Array, high: Array, *, Tinput: str, out_type: str) -> list[Array]:
    check_dtypes((Tinput, out_type), _NARROWING)
    old = Scale.of(x.dtype, low, high)
    return _narrowed(x, old, _used_range(x, old))
