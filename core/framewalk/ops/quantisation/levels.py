"""A tensor of integer levels with the range that they stand for, rounded as TensorFlow rounds.

TensorFlow converts single numbers in double precision and whole tensors in single precision. The
two can differ by a level, so both are here.
"""

from typing import NamedTuple, Self

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError, UnsupportedError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops.facts import Fact
from framewalk.ops.quantisation.ranges import round_half_away

_LAST_FLOAT_INT32 = 2**31 - 128


class Scale(NamedTuple):
    """The numbers for which the lowest and the highest level of an integer dtype stand."""

    low: np.float32
    high: np.float32
    first: int
    last: int

    @classmethod
    def of(cls, held: type | np.dtype, low: Array | float, high: Array | float) -> Self:
        limits = np.iinfo(held)
        ends = (np.asarray(end, np.float32).ravel()[0] for end in (low, high))
        return cls(next(ends), next(ends), limits.min, limits.max)

    @classmethod
    def around_zero(cls, reach: float) -> Self:
        return cls.of(np.int32, -reach, reach)

    @property
    def step(self) -> np.float64:
        return np.float64(self.high - self.low) / (self.last - self.first)

    def numbers(self, levels: Array | int) -> Array:
        step = np.float32(self.step)
        start = round_half_away(np.asarray(self.low / step)) * step if step else self.low
        return np.asarray(start + (np.asarray(levels, float) - self.first) * self.step, np.float32)

    def unclipped_levels(self, numbers: Array | float) -> Array:
        density = (self.last - self.first) / np.float64(self.high - self.low) if self.step else 0
        here, start = (round_half_away(np.asarray(x, float) * density) for x in (numbers, self.low))
        return np.asarray(here - start + self.first, np.int64)

    def levels(self, numbers: Array | float) -> Array:
        return self.unclipped_levels(numbers).clip(self.first, self.last)

    def rough_numbers(self, levels: Array) -> Array:
        step = np.float32(self.step)
        return self.numbers(self.first) - self.first * step + levels.astype(np.float32) * step

    def rough_levels(self, numbers: Array) -> Array:
        density = np.float32(1 / self.step if self.step else 0)
        start = round_half_away(np.asarray(self.low * density)) - np.float32(self.first)
        levels = round_half_away(numbers * density) - start
        return levels.clip(self.first, min(self.last, _LAST_FLOAT_INT32)).astype(np.int64)

    def label(self, levels: Array) -> list[Array]:
        """The three outputs of a quantised op."""
        return [levels, np.asarray(self.low), np.asarray(self.high)]


def with_range(shape: Shape, *ends: Fact) -> list[Shape]:
    """The shapes of those three outputs, given the ends of the inputs' ranges."""
    for end in ends:
        if end.size not in (1, None):
            raise ShapeError(
                f"An end of a range must be one number, not {format_shape(end.shape)}."
            )
    return [shape, (), ()]


def check_dtypes(given: tuple[str, ...], *supported: str) -> None:
    """Other dtypes have no kernel in TensorFlow, or oneDNN's, which reads ranges otherwise."""
    if ", ".join(given) not in supported:
        raise UnsupportedError(
            f"Framewalk runs it on ({') or ('.join(supported)}), not on ({', '.join(given)}). "
            "Feed its outputs, or give it stand-in values."
        )
