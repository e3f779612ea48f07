"""A tensor in a few figures. A huge one is measured piece by piece, or by a sample."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.presentation.elements import Viewed, cell_text, number_text

AT_ONCE = 2**18  # elements that can be measured between two frames of the window
_SAMPLE_SIZE = 2**15
_BINS = 60
LISTED = 4  # elements that are written out in one line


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

    def figures(self) -> list[str]:
        if not self.finite:
            return []
        named = {"min": self.low, "max": self.high, "mean": self.mean, "std": self.deviation}
        figures = [f"{name} {number_text(number, 5)}" for name, number in named.items()]
        return [*figures, f"{self.zeros:,} zero"] if self.zeros else figures


def measure(viewed: Viewed) -> Statistics:
    statistics = Statistics()
    for piece in _pieces(viewed):
        check_cancelled()
        statistics.add(piece)
    return statistics


def estimate(viewed: Viewed) -> Statistics:
    """Quick whatever the size, and exact unless `is_sampled`."""
    statistics = measure(sample(viewed))
    if viewed.values.size > AT_ONCE:
        statistics.is_sampled, statistics.first_offender = True, None
    return statistics


def _pieces(viewed: Viewed) -> Iterator[Viewed]:
    """In row-major order. They are views, so a broadcast or transposed tensor is never copied."""
    if viewed.values.size <= AT_ONCE:
        yield viewed
        return
    rows = AT_ONCE // math.prod(viewed.shape[1:])
    for start in range(0, viewed.shape[0], rows or 1):
        yield from _pieces(viewed[start : start + rows] if rows else viewed[start])


def sample(viewed: Viewed) -> Viewed:
    """Random places, since a stride could fall in step with an axis and see one channel."""
    if viewed.values.size <= AT_ONCE:
        return viewed
    places = np.sort(np.random.default_rng(0).integers(viewed.values.size, size=_SAMPLE_SIZE))
    return viewed[np.unravel_index(places, viewed.shape)]


def finite_range(numbers: Array) -> tuple[float, float]:
    """Never empty, and never too wide to subtract, so that it can be divided by."""
    finite = numbers[np.isfinite(numbers)].clip(-1e300, 1e300)
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    margin = max(abs(low) * 1e-9, 1e-300)
    if high - low < margin:
        margin = max(abs(low) / 2, 0.5)
        return low - margin, high + margin
    return low, high


def histogram(viewed: Viewed) -> tuple[Array, Array]:
    """Counts and bin edges, of a `sample`. Few whole numbers get a bin each."""
    numbers = sample(viewed).numbers()
    finite = numbers[np.isfinite(numbers)].clip(-1e300, 1e300)
    low, high = finite_range(finite)
    is_whole = finite.size and np.abs(finite).max() < 2**50 and (finite == finite.round()).all()
    if is_whole and np.ptp(finite) <= _BINS:
        return np.histogram(finite, np.arange(finite.min() - 0.5, finite.max() + 1))
    return np.histogram(finite, _BINS, (low, high))


def in_brief(value: object) -> tuple[str, bool]:
    """A value in one line, and whether any of it is not finite."""
    if not isinstance(value, np.ndarray):
        return "" if value is None else str(value), False
    found = estimate(Viewed(value))
    if value.size <= LISTED or value.dtype.kind in "Oc":
        text = ", ".join(map(cell_text, value.flat[:LISTED])) + ", …" * (value.size > LISTED)
        text = f"[{text}]" if value.ndim else text
    elif value.dtype == bool:
        text = f"{found.count - found.zeros:,} of {found.count:,} true"
    else:
        text = (
            f"{number_text(found.low, 4)} to {number_text(found.high, 4)}" if found.finite else ""
        )
    if found.offenders and value.size > LISTED:
        text = "; ".join(filter(None, (found.offenders, text)))
    return text + " (sampled)" * found.is_sampled, bool(found.offenders)
