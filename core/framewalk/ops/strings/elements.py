"""Working on a tensor of strings one element at a time."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.limits import check_tensor_size

_QUOTED_BYTES = 60


def vector(items: Iterable[Any], dtype: DTypeLike = object) -> Array:
    return np.fromiter(items, dtype)


def each(function: Callable[[Any], Any], x: Array, dtype: DTypeLike = object) -> Array:
    return vector(map(function, x.ravel().tolist()), dtype).reshape(x.shape)


def check_text_size(size: int) -> None:
    """Refuse strings that would hold too many bytes, before they are built."""
    check_tensor_size((size,), 1)


def total_length(x: Array) -> int:
    return sum(map(len, x.flat))


def quoted(text: bytes) -> str:
    """A string as an error message shows it."""
    return repr(text[:_QUOTED_BYTES].decode(errors="replace")) + "…" * (len(text) > _QUOTED_BYTES)


def parse_number(text: bytes, dtype: str) -> int | float:
    try:
        if b"_" in text:  # Python allows these between digits
            raise ValueError
        if dtypes.is_float(dtype):
            hexadecimal = text.strip().lstrip(b"+-")[:2].lower() == b"0x"
            return float.fromhex(text.decode()) if hexadecimal else float(text)
        number, limits = int(text), np.iinfo(dtype)
        if not limits.min <= number <= limits.max or (limits.min == 0 and b"-" in text):
            raise ValueError
    except (ValueError, OverflowError):
        raise OpError(f"{quoted(text)} is not a valid {dtype}.") from None
    return number
