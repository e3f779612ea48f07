"""Floats to quantised integers, and back."""

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops.facts import Fact
from framewalk.ops.quantisation.ranges import along, range_shape, round_half_away, side_scales
from framewalk.ops.registry import Category, op


def _levels(dtype: str, mode: str, axis: int) -> tuple[int, int]:
    if mode == "MIN_FIRST" and axis != -1:
        raise OpError("Mode MIN_FIRST takes one range for the whole tensor. Set the axis to -1.")
    limits = np.iinfo(dtypes.to_numpy(dtype))
    return limits.min, limits.max


def _single(end: Fact, axis: int) -> Fact:
    """A range for the whole tensor may come in any shape with one element."""
    return Fact() if axis == -1 and end.size in (1, None) else end


def quantise_type(x: Fact, low: Fact, high: Fact, *, axis: int) -> list[Shape]:
    return [x.shape, *[range_shape(x, _single(low, axis), _single(high, axis), axis)] * 2]


@op("QuantizeV2", Category.QUANTISATION, rule=quantise_type)
def quantise(
    x: Array,
    low: Array,
    high: Array,
    *,
    T: str,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> tuple[Array, Array, Array]:
    first, last = _levels(T, mode, axis)
    if round_mode == "HALF_TO_EVEN" and mode != "SCALED":
        raise OpError(f"Rounding HALF_TO_EVEN needs mode SCALED, not {mode}.")
    if (high < low).any():
        raise OpError(f"The range from {low} to {high} is reversed.")
    if axis == -1:
        low, high = low.reshape(()), high.reshape(())
    least = np.maximum(np.maximum(np.abs(low), np.abs(high)), 1) * ensure_minimum_range
    low = np.minimum(low, 0)
    high = np.maximum(np.maximum(high, low + least), 0)
    if mode == "SCALED":
        first += narrow_range
        scale = np.minimum(*side_scales(low, high, first, last))
        low, high = first / scale, last / scale
        low = np.where(np.abs(low) < np.finfo(np.float32).tiny, 0, low)  # as TensorFlow flushes it
    else:
        scale = ((last - first) / (high - low).astype(np.float64)).astype(np.float32)
    bottom, top, scale = (along(np.asarray(part), x, axis) for part in (low, high, scale))
    if mode == "SCALED":
        rounded = np.rint if round_mode == "HALF_TO_EVEN" else round_half_away
        levels = rounded(np.clip(x, bottom, top) * scale)
    elif mode == "MIN_FIRST":
        levels = round_half_away(x * scale) - (round_half_away(bottom * scale) - first)
        levels = np.clip(levels, first, min(last, 2**31 - 128))  # the last int32 that is a float32
    else:
        levels = round_half_away((np.clip(x, bottom, top) - bottom) * scale + first)
    levels = np.where(np.isnan(x), 0 if mode == "MIN_FIRST" else first, levels)
    return levels.astype(dtypes.to_numpy(T)), low, high


def dequantise_type(x: Fact, low: Fact, high: Fact, *, axis: int) -> Shape:
    return quantise_type(x, low, high, axis=axis)[0]


@op("Dequantize", Category.QUANTISATION, rule=dequantise_type)
def dequantise(
    x: Array, low: Array, high: Array, *, T: str, mode: str, narrow_range: bool, axis: int
) -> Array:
    first, last = _levels(T, mode, axis)
    low, high = (end.reshape(()) if axis == -1 else along(end, x, axis) for end in (low, high))
    levels = x.astype(np.float32)
    if mode == "SCALED":
        step = np.maximum(low / (first + narrow_range), high / last) if first else high / last
        return levels * step
    step = (high - low) / float(last - first)
    if mode == "MIN_COMBINED":
        return (levels - first) * step + low
    start = np.where(low == high, low, round_half_away(low / step) * step)
    return start - first * step + levels * step
