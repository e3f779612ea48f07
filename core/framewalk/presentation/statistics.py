"""A tensor in a few figures. A huge one is measured piece by piece, or by a sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.presentation.elements import AT_ONCE, Viewed

_SAMPLE_SIZE = 2**15


@dataclass
class Statistics:
    """Everything but the counts is of the finite elements alone."""

    count: int = 0
    nans: int = 0
    infinities: int = 0
    zeros: int = 0
    changed: int = 0
    low: float = math.inf
    high: float = -math.inf
    mean: float = 0.0
    deviation: float = 0.0
    first_offender: int | None = None  # the flat index of the first NaN, or else infinity
    is_sampled: bool = False

    @property
    def finite(self) -> int:
        return self.count - self.nans - self.infinities

    def add(self, piece: Viewed) -> None:
        numbers = piece.numbers().ravel()
        is_finite = np.isfinite(numbers)
        if not is_finite.all():
            self._add_offenders(np.isnan(numbers), np.isinf(numbers))
        finite = numbers if is_finite.all() else numbers[is_finite]
        self.count += numbers.size
        self.changed += int(np.count_nonzero(piece.changed()))
        if finite.size:
            self._add_finite(
                finite, piece.elements() if piece.values.dtype.kind in "iu" else finite
            )

    def _add_offenders(self, is_nan: Array, is_infinite: Array) -> None:
        if is_nan.any() and not self.nans:
            self.first_offender = self.count + int(is_nan.argmax())
        elif self.first_offender is None:
            self.first_offender = self.count + int(is_infinite.argmax())
        self.nans += int(is_nan.sum())
        self.infinities += int(is_infinite.sum())

    def _add_finite(self, numbers: Array, exact: Array) -> None:
        low, high = exact.min().item(), exact.max().item()
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.zeros += numbers.size - int(np.count_nonzero(numbers))
        scale = max(abs(low), abs(high)) or 1.0  # so that squares do not overflow
        scaled = numbers / float(scale)
        mean, deviation = float(scaled.mean()) * scale, float(scaled.std()) * scale
        new = numbers.size / self.finite
        old = 1 - new
        between = (mean / 2 - self.mean / 2) * (2 * math.sqrt(old * new))
        self.deviation = math.hypot(self.deviation * old**0.5, deviation * new**0.5, between)
        self.mean = self.mean * old + mean * new

    @property
    def offenders(self) -> str:
        """Such as "3 NaN, 1 infinite"; empty if all is finite."""
        counts = {"NaN": self.nans, "infinite": self.infinities}
        return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)

    @classmethod
    def measure(cls, viewed: Viewed) -> Self:
        statistics = cls()
        for piece in _pieces(viewed):
            check_cancelled()
            statistics.add(piece)
        return statistics

    @classmethod
    def estimate(cls, viewed: Viewed) -> Self:
        """Quick whatever the size, and exact unless `is_sampled`."""
        statistics = cls.measure(sample(viewed))
        if viewed.is_large:
            statistics.is_sampled, statistics.first_offender = True, None
        return statistics


def _pieces(viewed: Viewed) -> Iterator[Viewed]:
    """In row-major order. They are views, so a broadcast or transposed tensor is never copied."""
    if not viewed.is_large:
        yield viewed
        return
    rows = AT_ONCE // math.prod(viewed.shape[1:])
    for start in range(0, viewed.shape[0], rows or 1):
        yield from _pieces(viewed[start : start + rows] if rows else viewed[start])


def sample(viewed: Viewed) -> Viewed:
    """Random places, since a stride could fall in step with an axis and see one channel."""
    if not viewed.is_large:
        return viewed
    places = np.sort(np.random.default_rng(0).integers(viewed.values.size, size=_SAMPLE_SIZE))
    return viewed[np.unravel_index(places, viewed.shape)]


def largest_at(value: Array) -> tuple[int, ...]:
    """The index of the first NaN, or else of the largest element."""
    return tuple(map(int, np.unravel_index(np.argmax(value), value.shape))) if value.size else ()
