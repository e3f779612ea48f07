"""How the integers of a quantised tensor stand for real numbers."""

from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes
import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.graph.types import TensorType

STORED_AS_ATTRIBUTE = "_stored_as"  # the narrow dtype from which a constant was widened on loading
_MAX_CHANNELS_LISTED = 4


class RangeEnds(NamedTuple):
    """How many elements of a quantised tensor sit at each end of its range."""

    low: int
    high: int
    saturated: int  # without those at an end that stands for zero, as after a ReLU
    size: int

    @property
    def share(self) -> float:
        """Of the elements that are saturated."""
        return self.saturated / max(self.size, 1)

    def __str__(self) -> str:
        low, high = (f"{it:,} ({percentage(it, self.size)})" for it in (self.low, self.high))
        is_zero = self.low and self.saturated == self.high
        return f"{high} at the high end, {low} at the low end{', which is zero' * bool(is_zero)}"


def percentage(count: int, total: int) -> str:
    return f"{100 * count / max(total, 1):.3g}%"


@dataclass(frozen=True, eq=False)
class Quantisation:
    """real = scale × (integer − zero point), with one pair for a tensor or one for each channel."""

    scales: Array
    zero_points: Array
    axis: int = 0  # of the channels

    def __str__(self) -> str:
        if self.scales.size == 1:
            return f"scale {self.scales.item():.7g}, zero point {self.zero_points.flat[0]}"
        return (
            f"scales {_channels(self.scales, '.4g')}, zero points "
            f"{_channels(self.zero_points, 'n')}, for {self.scales.size:,} channels on axis "
            f"{self.axis}"
        )

    def applies_to(self, value: object) -> bool:
        if not isinstance(value, np.ndarray):
            return False
        return dtypes.is_integer(dtypes.name_of(value.dtype)) and self.fits(value.shape)

    def fits(self, shape: tuple[int, ...]) -> bool:
        count = self.scales.size
        return count == 1 or (0 <= self.axis < len(shape) and shape[self.axis] == count)

    def _spread(self, values: Array, rank: int) -> Array:
        return values.reshape(() if values.size == 1 else (-1,) + (1,) * (rank - self.axis - 1))

    def real(self, integers: Array) -> Array:
        is_exact = integers.itemsize <= 2 and self.scales.dtype == np.float32
        values: Array = integers.astype(np.float32 if is_exact else np.float64)
        values -= self._spread(self.zero_points, integers.ndim).astype(values.dtype)
        values *= self._spread(self.scales, integers.ndim)
        return np.asarray(values, np.float32)

    def integers(self, real: Array, dtype: str) -> Array:
        """The nearest levels. What lies beyond the range goes to its ends."""
        levels = np.clip(self._levels(real), *_limits(dtype))
        return np.asarray(levels).astype(dtypes.to_numpy(dtype))

    def _levels(self, real: Array) -> Array:
        if not self.fits(real.shape):
            raise UsageError(
                f"It has a scale for each of {self.scales.size:,} channels on axis {self.axis}. "
                "Give a value with that many."
            )
        with np.errstate(all="ignore"):
            levels = np.rint(real / self._spread(self.scales.astype(np.float64), real.ndim))
        if np.isnan(levels).any():
            raise UsageError("It is quantised, so it cannot hold a NaN. Give it numbers.")
        return levels + self._spread(self.zero_points, real.ndim)

    def clipping(self, real: Array, dtype: str) -> str:
        """What `integers` loses beyond the range, in words. Empty if nothing."""
        levels, (low, high) = self._levels(real), _limits(dtype)
        if not (count := np.count_nonzero((levels < low) | (levels > high))):
            return ""
        return (
            f"Quantising clipped {count:,} of its {real.size:,} values to the range "
            "{:.4g} to {:.4g}.".format(*self.range(dtype))
        )

    def range(self, dtype: str) -> tuple[float, float]:
        """The lowest and the highest real value, of any channel."""
        low, high = ((it - self.zero_points.astype(float)) * self.scales for it in _limits(dtype))
        return float(low.min()), float(high.max())

    def ends(self, integers: Array) -> RangeEnds:
        low, high = _limits(dtypes.name_of(integers.dtype))
        at_low, at_high = integers == low, integers == high
        is_nonzero = integers != self._spread(self.zero_points, integers.ndim)
        masks = at_low, at_high, (at_low | at_high) & is_nonzero
        lows, highs, saturated = (int(np.count_nonzero(mask)) for mask in masks)
        return RangeEnds(lows, highs, saturated, integers.size)


@dataclass(frozen=True)
class QuantisedType(TensorType):
    """What a quantised tensor takes: its own integers, or floats to quantise."""

    dtype: str
    quantisation: Quantisation

    def describe(self) -> str:
        return "{}, range {:.4g} to {:.4g}".format(
            self.quantisation, *self.quantisation.range(self.dtype)
        )


def is_real(value: Array) -> bool:
    """Whether a quantised tensor takes these as real values, and not as its own integers."""
    return value.dtype.kind == "f" or value.dtype == ml_dtypes.bfloat16


def _limits(dtype: str) -> tuple[int, int]:
    limits = ml_dtypes.iinfo(dtypes.to_numpy(dtype))  # type: ignore[no-untyped-call]
    return limits.min, limits.max


def _channels(values: Array, form: str) -> str:
    low, high = values.min().item(), values.max().item()
    if low == high:
        return f"all {low:{form}}"
    if values.size > _MAX_CHANNELS_LISTED:
        return f"{low:{form}} to {high:{form}}"
    return f"[{', '.join(format(it, form) for it in values.tolist())}]"
