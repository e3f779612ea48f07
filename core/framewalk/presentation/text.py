"""Values and steps in words. Every view writes a number, a string or a tensor through here."""

import csv
import io
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from framewalk.debug.steps import Step
from framewalk.dtypes import Array
from framewalk.errors import LimitError
from framewalk.formats.exports import csv_cell
from framewalk.formats.numpy_files import widened
from framewalk.graph.types import TensorType
from framewalk.limits import MAX_COPIED_ELEMENTS, format_bytes
from framewalk.ops.values import Value
from framewalk.presentation.elements import Viewed
from framewalk.presentation.statistics import Statistics

_LITERAL_ELEMENTS = 64
FEW = 4  # elements that are written out in one line

_LETTERS_IN_CELL = 60
_LETTERS_IN_FULL = 600
_FILE_KINDS = {b"WAVE": "WAV", b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}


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
    kind = next((kind for mark, kind in _FILE_KINDS.items() if mark in text[:12]), None)
    if kind and b"\0" in text[:64]:
        return f"<{format_bytes(len(text))} of {kind} data>"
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


def literal_text(value: Array | None) -> str:
    """As the user would type it; empty unless it is a few numbers."""
    if value is None or value.size > _LITERAL_ELEMENTS or value.dtype.kind in "Oc":
        return ""
    if not value.ndim:
        return full_text(value[()])
    return f"[{', '.join(literal_text(np.asarray(part)) for part in value)}]"


def index_text(index: tuple[int, ...]) -> str:
    return f"[{', '.join(map(str, index))}]"


def elements_text(value: Value, most: int = FEW) -> str:
    """All the elements, nested, if there are at most `most`. Otherwise the first few."""
    if not isinstance(value, np.ndarray):
        return "" if value is None else str(value)
    if value.size == 0:
        return "empty"
    if value.size > most:
        return f"[{', '.join(map(cell_text, value.flat[: FEW - 1]))}, …]"
    if value.ndim == 0:
        return cell_text(value[()])
    return f"[{', '.join(elements_text(value[row, ...], most) for row in range(len(value)))}]"


class Brief(NamedTuple):
    """A value in one line."""

    text: str
    is_spoilt: bool = False  # some of it is not finite


def in_brief(value: Value, most: int = FEW) -> Brief:
    """At most `most` elements, or else their range. Any NaN is named first, so is never cut off."""
    if not isinstance(value, np.ndarray):
        return Brief(elements_text(value))
    found = Statistics.estimate(Viewed(value))
    if value.size <= most:
        return Brief(elements_text(value, most), bool(found.offenders))
    if value.dtype.kind in "Oc":
        text = elements_text(value)
    elif value.dtype == bool:
        text = f"{found.count - found.zeros:,} of {found.count:,} true"
    else:
        text = f"{number_text(found.low, 4)} to {number_text(found.high, 4)}" * bool(found.finite)
    text = "; ".join(filter(None, (found.offenders, text))) + " (sampled)" * found.is_sampled
    return Brief(text, bool(found.offenders))


def with_type(value: Value, most: int = FEW) -> str:
    """Such as "f32[3,40]  -1.5 to 2"."""
    text = in_brief(value, most).text
    return f"{TensorType.of(value).label}  {text}" if isinstance(value, np.ndarray) else text


def describe_value(value: Value) -> str:
    """For the middle of a sentence: a few elements, or else only the type."""
    if isinstance(value, np.ndarray) and not 0 < value.size <= FEW:
        return TensorType.of(value).label
    return elements_text(value) or "nothing"


def figures(found: Statistics) -> list[str]:
    if not found.finite:
        return []
    named = {"min": found.low, "max": found.high, "mean": found.mean, "std": found.deviation}
    listed = [f"{name} {number_text(number, 5)}" for name, number in named.items()]
    return [*listed, f"{found.zeros:,} zero"] if found.zeros else listed


def describe_indices(mask: Array) -> str:
    """Such as "element [0,1]", or "3 of 40 elements ([0,1], [0,2], [3,7])"."""
    count = int(np.count_nonzero(mask))
    first = np.flatnonzero(mask)[:FEW]
    places = [f"[{','.join(map(str, np.unravel_index(flat, mask.shape)))}]" for flat in first]
    listed = ", ".join(places) + ", …" * (count > len(first))
    return f"element {listed}" if count == 1 else f"{count:,} of {mask.size:,} elements ({listed})"


def describe_when(step: Step) -> str:
    """Such as " in iteration 3 of while"; empty outside every loop."""
    frames = step.iteration.description
    return f" in {frames}" if frames else ""


def describe_call(step: Step) -> str:
    """Such as "Less(17, 25)"."""
    inputs = [source.value_at(step.index) for source in step.inputs() if source]
    return f"{step.op}({', '.join(map(describe_value, inputs))})"
