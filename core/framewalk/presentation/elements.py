"""A tensor as it is looked at: by value or by change, as elements or as real numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array

AT_ONCE = 2**18  # elements
_COMPLEX_PARTS: dict[str, Callable[[Array], Array]] = {
    "Magnitude": np.abs,
    "Real part": np.real,
    "Imaginary part": np.imag,
    "Phase": np.angle,
}


@dataclass(frozen=True, eq=False)
class Viewed:
    """Nothing is computed until `elements` or `numbers` is asked for, so cut it down first."""

    PARTS: ClassVar = tuple(_COMPLEX_PARTS)

    values: Array
    before: Array | None = None  # an earlier value of the same shape and dtype
    as_change: bool = False
    part: str = "Magnitude"

    @classmethod
    def beside(cls, values: Array, before: object) -> "Viewed":
        """With `before` only if that is a tensor of the same type."""
        is_alike = isinstance(before, np.ndarray) and are_comparable(values, before)
        return cls(values, np.asarray(before) if is_alike else None)

    @staticmethod
    def can_subtract(first: Any, second: Any) -> bool:
        return are_comparable(first, second) and not first.dtype.hasobject

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def is_text(self) -> bool:
        return self.values.dtype.hasobject

    @property
    def is_large(self) -> bool:
        """Whether it has too many elements to measure between two frames of the window."""
        return self.values.size > AT_ONCE

    def through(self, cut: Callable[[Array], Array]) -> "Viewed":
        before = None if self.before is None else np.asarray(cut(self.before), self.before.dtype)
        return replace(self, values=np.asarray(cut(self.values), self.values.dtype), before=before)

    def __getitem__(self, index: Any) -> "Viewed":
        return self.through(lambda array: array[index])

    def elements(self) -> Array:
        if not self.as_change or self.before is None or self.is_text:
            return self.values
        return difference(self.values, self.before)

    def numbers(self) -> Array:
        """As float64. A string counts as its length."""
        elements = self.elements()
        if self.is_text:
            return np.fromiter(map(len, elements.flat), float).reshape(self.shape)
        with np.errstate(all="ignore"):
            if elements.dtype.kind == "c":
                elements = _COMPLEX_PARTS[self.part](elements.astype(np.complex128))
            return np.asarray(elements, np.float64)

    def changed(self) -> Array:
        """Which elements differ from before. A NaN that stays NaN has not changed."""
        if self.before is None:
            return np.zeros(self.shape, bool)
        now, before = self.values, self.before
        with np.errstate(all="ignore"):
            return np.asarray((now != before) & ((now == now) | (before == before)))


def are_comparable(now: object, before: object) -> bool:
    if not isinstance(now, np.ndarray) or not isinstance(before, np.ndarray):
        return False
    return (now.shape, now.dtype) == (before.shape, before.dtype)


def difference(now: Array, before: Array) -> Array:
    """In a type wide enough that unsigned and narrow values do not wrap."""
    name = dtypes.name_of(now.dtype)
    with np.errstate(all="ignore"):
        if dtypes.is_float(name) or dtypes.is_complex(name):
            wide = np.complex128 if dtypes.is_complex(name) else np.float64
            return np.asarray(now.astype(wide) - before.astype(wide))
        if now.dtype.itemsize < 8:
            return np.asarray(now.astype(np.int64) - before.astype(np.int64))
        gap = np.asarray(np.maximum(now, before) - np.minimum(now, before)).view(np.uint64)
    fits = gap.max(initial=0) < 2**63
    return np.asarray(np.where(now < before, -1, 1) * gap.astype(np.int64 if fits else np.float64))
