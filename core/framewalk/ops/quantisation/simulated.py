"""Ops that round floats to the levels that quantisation would leave, and their gradients.

The order of each calculation is TensorFlow's, since it decides which way a tie falls.
"""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.quantisation.ranges import along, range_shape, round_half_away, side_scales
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape


def _nudge(low: Array, high: Array, num_bits: int, narrow_range: bool) -> list[Array]:
    """The range moved so that zero is one of its levels; then the step, and its inverse."""
    if not 2 <= num_bits <= 16:
        raise OpError(f"num_bits must be from 2 to 16, not {num_bits}.")
    first, last = int(narrow_range), 2**num_bits - 1
    step = (high - low) / (last - first)
    zero = round_half_away(np.clip(first - low / step, first, last))
    return [(first - zero) * step, (last - zero) * step, step, (last - first) / (high - low)]


def _stated_range(low: float, high: float) -> tuple[Array, Array]:
    if not low < high:
        raise OpError(f"min must be below max, but they are {low:g} and {high:g}.")
    return np.array(low, np.float32), np.array(high, np.float32)


def _fake_range_shape(x: Fact, low: Fact, high: Fact, op: str) -> Shape:
    if "PerChannel" not in op:
        return range_shape(x, low, high, -1)
    return range_shape(Fact((x.dim(-1),)), low, high, 0)


def fake_type(x: Fact, low: Fact, high: Fact, *, op: str) -> Shape:
    _fake_range_shape(x, low, high, op)
    return x.shape


@op(
    "FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel",
    Category.QUANTISATION,
    rule=fake_type,
)
def fake(x: Array, low: Array, high: Array, *, num_bits: int, narrow_range: bool, op: str) -> Array:
    bottom, top, step, inverse = _nudge(low, high, num_bits, narrow_range)
    shifted = np.maximum(np.minimum(x, top), bottom) - bottom
    levels = shifted / step if op.endswith("Vars") else shifted * inverse
    rounded = np.floor(levels - np.floor(0.5 - bottom * inverse) + 0.5) * step
    return np.where((low == 0) & (high == 0), 0, rounded)


@op("FakeQuantWithMinMaxArgs", Category.QUANTISATION, rule=same_shape)
def fake_stated(
    x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool, op: str
) -> Array:
    return fake(x, *_stated_range(min, max), num_bits=num_bits, narrow_range=narrow_range, op=op)


def gradient_shape(gradient: Fact, x: Fact) -> Shape:
    return shapes.merge(gradient.shape, x.shape, "The shapes of the gradient and the input")


def fake_gradient_type(gradient: Fact, x: Fact, low: Fact, high: Fact, *, op: str) -> list[Shape]:
    shape = gradient_shape(gradient, x)
    return [shape, *[_fake_range_shape(Fact(shape), low, high, op)] * 2]


@op(
    "FakeQuantWithMinMaxVarsGradient FakeQuantWithMinMaxVarsPerChannelGradient",
    Category.QUANTISATION,
    rule=fake_gradient_type,
)
def fake_gradient(
    gradient: Array, x: Array, low: Array, high: Array, *, num_bits: int, narrow_range: bool
) -> tuple[Array, Array, Array]:
    bottom, top, _, _ = _nudge(low, high, num_bits, narrow_range)
    unset, axes = (low == 0) & (high == 0), tuple(range(x.ndim - low.ndim))
    return (
        gradient * (unset | (x >= bottom) & (x <= top)),
        np.where(unset, 0, np.sum(gradient * (x < bottom), axes)),
        np.where(unset, 0, np.sum(gradient * (x > top), axes)),
    )


@op("FakeQuantWithMinMaxArgsGradient", Category.QUANTISATION, rule=gradient_shape)
def fake_stated_gradient(
    gradient: Array, x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool
) -> Array:
    bounds = _stated_range(min, max)
    return fake_gradient(gradient, x, *bounds, num_bits=num_bits, narrow_range=narrow_range)[0]


def round_trip_type(
    x: Fact, low: Fact, high: Fact, *_: Fact, range_given: bool, axis: int
) -> Shape:
    range_shape(x, *((low, high) if range_given else (Fact(), Fact())), axis)
    return x.shape


@op("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", Category.QUANTISATION, rule=round_trip_type)
def round_trip(
    x: Array,
    low: Array,
    high: Array,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    narrow_range: bool = False,
    axis: int = -1,
    round_mode: str = "HALF_TO_EVEN",
) -> Array:
    if not 0 < num_bits < 63 - signed_input:
        raise OpError(f"num_bits must be from 1 to {62 - signed_input}, not {num_bits}.")
    if range_given and (low > high).any():
        raise OpError(f"The range from {low} to {high} is reversed.")
    if not x.size:
        return x
    x, low, high = widen(x), widen(low), widen(high)
    if not range_given:
        others = tuple(other for other in range(x.ndim) if other != axis)
        low, high = np.asarray(np.fmin.reduce(x, others)), np.asarray(np.fmax.reduce(x, others))
    last = 2 ** (num_bits - signed_input) - 1
    first = narrow_range - last - 1 if signed_input else 0
    low, high, scale, step = _fit(along(low, x, axis), along(high, x, axis), first, last)
    scaled = (np.maximum(np.minimum(x, high), low) if range_given else x) * scale
    return (np.floor(scaled + 0.5) if round_mode == "HALF_UP" else np.rint(scaled)) * step


def _fit(low: Array, high: Array, first: int, last: int) -> list[Array]:
    """The smallest range of these levels that covers low to high; then its scale and step."""
    from_low, from_high = side_scales(low, high, first, last)
    by_low = from_low < from_high
    step = np.where(by_low, low / float(first), high / float(last))
    ends = np.where(by_low, low, first * step), np.where(by_low, last * step, high)
    return [*ends, np.where(by_low, from_low, from_high), step]


@op("QuantizeAndDequantizeV3", Category.QUANTISATION, rule=round_trip_type)
def round_trip_v3(
    x: Array,
    low: Array,
    high: Array,
    num_bits: Array,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
) -> Array:
    shapes.with_rank(num_bits.shape, 0, "num_bits")
    return round_trip(
        x,
        low,
        high,
        signed_input=signed_input,
        num_bits=int(num_bits),
        range_given=range_given,
        narrow_range=narrow_range,
        axis=axis,
    )


@op("QuantizeAndDequantize", Category.QUANTISATION, rule=same_shape)
def round_trip_v1(
    x: Array,
    *,
    signed_input: bool,
    num_bits: int,
    range_given: bool,
    input_min: float,
    input_max: float,
) -> Array:
    ends = np.array(input_min, x.dtype), np.array(input_max, x.dtype)
    return round_trip(
        x, *ends, signed_input=signed_input, num_bits=num_bits, range_given=range_given
    )


def round_trip_gradient_type(
    gradient: Fact, x: Fact, low: Fact, high: Fact, *, axis: int
) -> list[Shape]:
    shape = gradient_shape(gradient, x)
    return [shape, *[range_shape(Fact(shape), low, high, axis)] * 2]


@op("QuantizeAndDequantizeV4Grad", Category.QUANTISATION, rule=round_trip_gradient_type)
def round_trip_gradient(
    gradient: Array, x: Array, low: Array, high: Array, *, axis: int
) -> tuple[Array, Array, Array]:
    inside = (x >= along(low, x, axis)) & (x <= along(high, x, axis))
    return gradient * inside.astype(x.dtype), np.zeros_like(low), np.zeros_like(high)
