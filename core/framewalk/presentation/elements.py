"""A tensor as it is looked at: by value or by change, as text or as real numbers."""

import csv
import io
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import LimitError
from framewalk.formats.exports import csv_cell
from framewalk.formats.numpy_files import widened
from framewalk.limits import MAX_COPIED_ELEMENTS, format_bytes

COMPLEX_PARTS: dict[str, Callable[[Array], Array]] = {
    "Magnitude": np.abs,
    "Real part": np.real,
    "Imaginary part": np.imag,
    "Phase": np.angle,
}
_LETTERS_IN_CELL = 60
_LETTERS_IN_FULL = 600


@dataclass(frozen=True, eq=False)
class Viewed:
    """Nothing is computed until `elements` or `numbers` is asked for, so cut it down first."""

    values: Array
    before: Array | None = None  # an earlier value of the same shape and dtype
    as_change: bool = False
    part: str = "Magnitude"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def is_text(self) -> bool:
        return self.values.dtype.hasobject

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
                elements = COMPLEX_PARTS[self.part](elements.astype(np.complex128))
            return np.asarray(elements, np.float64)

    def changed(self) -> Array:
        """Which elements differ from before. A NaN that stays NaN has not changed."""
        if self.before is None:
            return np.zeros(self.shape, bool)
        now, before = self.values, self.before
        with np.errstate(all="ignore"):
            return np.asarray((now != before) & ((now == now) | (before == before)))


def part_at(array: Array, index: tuple[int, ...]) -> Array:
    """A view, even of one element."""
    key: Any = (*index, ...)
    return array[key]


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


def number_text(number: float, digits: int = 6) -> str:
    if isinstance(number, int):
        return str(number)
    if math.isfinite(number):
        return f"{number:.{digits}g}"
    return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"


def cell_text(element: Any) -> str:
    """Short enough for a table."""
    if isinstance(element, bytes):
        return _quoted(element, _LETTERS_IN_CELL)
    number = np.asarray(element).item()
    if isinstance(number, complex):
        real, imaginary = number_text(number.real, 4), number_text(number.imag, 4)
        return f"{real}{'' if imaginary[0] in '+-' else '+'}{imaginary}j"
    return str(number).lower() if isinstance(number, bool) else number_text(number)


def full_text(element: Any) -> str:
    """With every digit that the dtype holds."""
    if isinstance(element, bytes):
        return _quoted(element, _LETTERS_IN_FULL)
    if isinstance(element, np.complexfloating):
        return csv_cell(element)
    if isinstance(element, np.floating) and np.isfinite(element):
        return str(element)
    number = np.asarray(element).item()
    is_finite_float = isinstance(number, float) and math.isfinite(number)
    return repr(number) if is_finite_float else cell_text(element)


def _quoted(text: bytes, letters: int) -> str:
    try:
        shown = repr(text[: 4 * letters].decode()[:letters])
        is_whole = len(text) <= 4 * letters and len(text.decode()) <= letters
    except UnicodeDecodeError:
        shown, is_whole = repr(text[:letters]), len(text) <= letters
    return shown if is_whole else f"{shown}… ({format_bytes(len(text))})"


def clipboard_text(plane: Viewed) -> str:
    """Rows and tabs, as a spreadsheet takes them."""
    if plane.values.size > MAX_COPIED_ELEMENTS:
        raise LimitError(
            f"That is {plane.values.size:,} elements, and the clipboard takes "
            f"{MAX_COPIED_ELEMENTS:,}. Select fewer, or save the tensor to a file."
        )
    return pasted(np.atleast_2d(widened(plane.elements())))


def pasted(rows: Iterable[Iterable[Any]]) -> str:
    """No cell becomes a formula, or spills into the next."""
    text = io.StringIO()
    csv.writer(text, "excel-tab").writerows(map(csv_cell, row) for row in rows)
    return text.getvalue().removesuffix("\r\n")


def index_text(index: tuple[int, ...]) -> str:
    return f"[{', '.join(map(str, index))}]"
