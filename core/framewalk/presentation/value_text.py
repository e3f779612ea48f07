"""A value in a line or two, for the Inspector, the Inputs form and the Output panel."""

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.graph.types import TensorType
from framewalk.limits import format_bytes
from framewalk.ops.values import Value

_ELEMENTS_SHOWN = 6
_FIRST_SHOWN = 3  # of a longer tensor, so as to fit one line of the Inspector
_LETTERS_SHOWN = 40
_FILE_KINDS = {b"WAVE": "WAV", b"\x89PNG": "PNG", b"\xff\xd8\xff": "JPEG"}
MAX_SCANNED = 2**23  # elements; more would stall the window


def type_of(array: Array) -> TensorType:
    return TensorType(dtypes.name_of(array.dtype), array.shape)


def elements(value: Value, limit: int = _ELEMENTS_SHOWN) -> str:
    """The first few elements, nested only if they are all there."""
    if not isinstance(value, np.ndarray):
        return str(value)
    if value.size == 0:
        return "empty"
    if value.size > limit:
        return f"[{', '.join(map(_element, value.flat[:_FIRST_SHOWN]))}, …]"
    if value.ndim == 0:
        return _element(value[()])
    return f"[{', '.join(elements(value[row, ...], limit) for row in range(len(value)))}]"


def spread(value: Value) -> str:
    """The range of a tensor too long to show whole, with a count of what is not finite."""
    if not isinstance(value, np.ndarray) or not _ELEMENTS_SHOWN < value.size <= MAX_SCANNED:
        return ""
    dtype = dtypes.name_of(value.dtype)
    if dtype == "bool":
        return f"{np.count_nonzero(value):,} of {value.size:,} true"
    if not dtypes.is_float(dtype) and not dtypes.is_integer(dtype):
        return ""
    numbers = value if value.dtype.type.__module__ == "numpy" else value.astype(np.float32)
    is_finite = np.isfinite(numbers)
    finite = numbers if is_finite.all() else numbers[is_finite]
    parts = [f"{_element(finite.min())} to {_element(finite.max())}"] if finite.size else []
    if finite.size < numbers.size:
        counts = {"NaN": np.isnan(numbers).sum(), "infinite": np.isinf(numbers).sum()}
        parts += [f"{count:,} {what}" for what, count in counts.items() if count]
    return ", ".join(parts)


def summary(value: Value, limit: int = _ELEMENTS_SHOWN) -> str:
    """The type, and then the elements if there are at most `limit`, or else their range."""
    if not isinstance(value, np.ndarray):
        return str(value)
    content = (value.size > limit and spread(value)) or elements(value, limit)
    return f"{type_of(value).label}  {content}"


def _element(item: object) -> str:
    if isinstance(item, bytes):
        shown = item[:_LETTERS_SHOWN].decode(errors="replace")
        if any(letter < "\t" or letter == "\ufffd" for letter in shown[:-1]):
            kinds = (kind for mark, kind in _FILE_KINDS.items() if mark in item[:12])
            return f"<{format_bytes(len(item))} of {next(kinds, 'binary')} data>"
        return repr(shown) + (f"… ({format_bytes(len(item))})" if item[_LETTERS_SHOWN:] else "")
    number = np.asarray(item).item()
    return f"{number:.5g}" if isinstance(number, float | complex) else str(number).lower()
