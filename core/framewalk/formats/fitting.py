"""Makes the user's values fit a tensor's type, or refuses. No integer is rounded or wrapped."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.graph.attrs import as_bytes
from framewalk.graph.types import Shape, TensorType, format_shape
from framewalk.limits import MAX_RANK

Number: TypeAlias = bool | int | float | complex

_WORDS = {"true": True, "false": False}
_IMAGINARY = re.compile(r"[\d.fn][jJ]")
_MAX_INTEGER = 2**64
_MAX_QUOTED = 40
_MAX_LISTED = 8


def quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _MAX_QUOTED else f"{text[:_MAX_QUOTED]}…"


def choose_name(names: Sequence[str], name: str) -> str:
    """Which of a file's named values is meant for the input called `name`."""
    for spelling in (name, name.removesuffix(":0"), f"{name}:0"):
        if spelling in names:
            return spelling
    if len(names) == 1:
        return names[0]
    raise UsageError(
        f"Nothing in it is named {quoted(name)}; it has {list(names[:_MAX_LISTED])}. "
        "Give the value that name, or save it alone."
    )


def parse_number(text: str) -> Number | None:
    """None if the text is no number."""
    text = text.replace("−", "-")
    try:
        number = float(text)
    except ValueError:
        return _parse_other(text)
    if number - number != 0 and any(map(str.isdigit, text)):
        raise UsageError(f"{quoted(text)} is too large for any dtype. Correct it.")
    if not number.is_integer() or abs(number) > _MAX_INTEGER or (number == 0 and "-" in text):
        return number
    try:
        exact = Decimal(text)  # a float cannot hold every int64
    except InvalidOperation:
        return number
    is_plain = text.strip().lstrip("+-").isdecimal()
    return int(exact) if is_plain or (exact != number and exact == int(exact)) else number


def _parse_other(text: str) -> Number | None:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        # Only with a "j", or complex() would read an accountant's (2) as +2.
        return complex(text) if _IMAGINARY.search(text) else None
    except ValueError:
        return None


def from_nested(nested: Any, dtype: str | None) -> Array:
    """An array from one Python value, or from lists of them."""
    shape: list[int] = []
    level = [nested]
    while any(isinstance(item, list | tuple) for item in level):
        lengths = {len(item) if isinstance(item, list | tuple) else -1 for item in level}
        if len(lengths) > 1:
            raise UsageError("The rows differ in length. Give each row the same number of values.")
        if len(shape) == MAX_RANK:
            raise UsageError(f"The lists nest more than {MAX_RANK} deep. Remove some brackets.")
        shape.append(lengths.pop())
        level = [item for row in level for item in row]
    return from_items(level, dtype).reshape(shape)


def from_items(items: Sequence[Any], dtype: str | None) -> Array:
    """A vector. Without a dtype, it gets the one that tf.constant would give it."""
    kinds = set(map(type, items))
    dtype = dtype or _natural_dtype(kinds, items)
    allowed = (str, bytes) if dtype == "string" else (bool, int, float, complex)
    if not kinds.issubset(allowed):
        raise _misfit(next(item for item in items if type(item) not in allowed), dtype)
    if dtype == "string":
        return _strings(items)
    held = dtypes.to_numpy(dtype)
    if _is_whole(held):
        low, high = _range_of(held)
        for item in items:
            if isinstance(item, complex) or not low <= item <= high or item != int(item):
                raise _misfit(item, dtype)
        return np.array([int(item) for item in items], held)
    try:
        return fit_dtype(np.array(items, complex if complex in kinds else float), dtype)
    except OverflowError:
        raise UsageError(f"A number is too large for {dtype}. Correct it.") from None


def _natural_dtype(kinds: set[type], items: Sequence[Any]) -> str:
    if kinds & {str, bytes}:
        return "string"
    if kinds == {bool}:
        return "bool"
    if kinds and kinds <= {bool, int}:
        return "int32" if max(map(abs, items)) < 2**31 else "int64"
    return "complex128" if complex in kinds else "float32"


def _strings(items: Sequence[str | bytes]) -> Array:
    try:
        return np.array([as_bytes(s) if isinstance(s, str) else s for s in items], object)
    except UnicodeEncodeError:
        raise UsageError("A string holds half of a Unicode character. Correct it.") from None


def fit_dtype(array: Array, dtype: str | None) -> Array:
    """The same values in `dtype`. A float goes to the nearest one, but never to infinity."""
    if array.dtype.kind in "OSU":
        return from_items(array.ravel().tolist(), dtype or "string").reshape(array.shape)
    if array.dtype.kind not in "biufc" and array.dtype not in dtypes.NUMPY.values():
        raise UsageError(f"NumPy's {array.dtype} has no TensorFlow dtype. Save plain numbers.")
    dtype = dtype or dtypes.name_of(array.dtype.newbyteorder("="))
    held = dtypes.to_numpy(dtype)
    if array.dtype == held:
        return array
    if dtype == "string":
        raise UsageError("These are numbers, but the input takes strings. Give it strings.")
    values = array if array.dtype.type.__module__ == "numpy" else array.astype(np.float32)
    if values.dtype.kind == "c" and held.kind != "c":
        _refuse_any(values.imag != 0, values, dtype)
        values = values.real
    with np.errstate(all="ignore"):
        if _is_whole(held):
            _check_whole(values, dtype)
            return values.astype(held)
        fitted = values.astype(held)
        _refuse_any(np.isfinite(values) & ~np.isfinite(fitted), values, dtype)
    return fitted


def _check_whole(values: Array, dtype: str) -> None:
    if values.dtype.kind == "f":
        _refuse_any(~np.isfinite(values) | (values != np.rint(values)), values, dtype)
    low, high = _range_of(dtypes.to_numpy(dtype))
    for extreme in (values.min(), values.max()) if values.size else ():
        if not low <= int(extreme) <= high:
            raise _misfit(extreme.item(), dtype)


def _refuse_any(wrong: Array, values: Array, dtype: str) -> None:
    if wrong.any():
        raise _misfit(values[wrong][0].item(), dtype)


def _is_whole(held: np.dtype[Any]) -> bool:
    return held.name.startswith(("int", "uint", "bool"))


def _range_of(held: np.dtype[Any]) -> tuple[int, int]:
    if held == np.bool_:
        return 0, 1
    info = ml_dtypes.iinfo(held)  # type: ignore[no-untyped-call]
    return info.min, info.max


def _misfit(value: object, dtype: str) -> UsageError:
    held = dtypes.to_numpy(dtype)
    if dtype in ("string", "bool"):
        advice = "Put it in quotes" if dtype == "string" else "Give true or false"
    elif not isinstance(value, Number):
        advice = "Give a number, without quotes"
    elif _is_whole(held):
        advice = "Give a whole number from {} to {}".format(*_range_of(held))
    else:
        largest = float(ml_dtypes.finfo(held).max)  # type: ignore[no-untyped-call]
        advice = f"Give a real number no larger than {largest:.4g}"
    return UsageError(f"{quoted(value)} does not fit {dtype}. {advice}.")


def matches(shape: Sequence[int], wanted: Shape) -> bool:
    if wanted is None:
        return True
    return len(shape) == len(wanted) and all(
        size == dim for size, dim in zip(shape, wanted, strict=True) if isinstance(dim, int)
    )


def with_leading_axes(array: Array, wanted: Shape) -> Array:
    """A batch of one, where the input takes a batch and the value states no shape of its own."""
    shape = (1,) * (len(wanted or ()) - array.ndim) + array.shape
    return array.reshape(shape) if len(shape) <= MAX_RANK and matches(shape, wanted) else array


def fit_shape(array: Array, wanted: TensorType) -> Array:
    """With axes of size 1 added, if all the places for them give the same shape."""
    if wanted.shape is None or not array.ndim < len(wanted.shape) <= MAX_RANK:
        return check_shape(array, wanted)
    # Two are enough to tell, and keeping more could take exponential time.
    starts: dict[int, list[tuple[int, ...]]] = {0: [()]}  # by how many of its axes are used
    for dim in wanted.shape:
        longer: dict[int, list[tuple[int, ...]]] = {}
        for used, shapes in starts.items():
            for step, size in ((0, 1), *((1, it) for it in array.shape[used : used + 1])):
                if matches([size], (dim,)):
                    longer.setdefault(used + step, []).extend((*it, size) for it in shapes)
        starts = {used: sorted(set(shapes))[:2] for used, shapes in longer.items()}
    match starts.get(array.ndim):
        case [shape]:
            return array.reshape(shape)
        case [first, second]:
            raise UsageError(
                f"The value has shape {format_shape(array.shape)}, which could mean "
                f"{format_shape(first)} or {format_shape(second)}. Give the shape that you mean."
            )
    return check_shape(array, wanted)


def fit_rows(rows: Array, wanted: TensorType) -> Array:
    """As `fit_shape`, where the first axis of `rows` is a table's rows and so is the batch."""
    if wanted.shape is None:
        return rows
    if len(rows) == 1:
        return fit_shape(rows[0, ...], wanted)
    if all(it == 1 for it in wanted.shape[:1]):
        raise UsageError(
            f"There are {len(rows):,} rows, but the input takes {format_shape(wanted.shape)}. "
            "Keep one, or run each as a sample."
        )
    if not matches(rows.shape[:1], wanted.shape[:1]):
        return check_shape(rows, wanted)
    return fit_shape(rows, replace(wanted, shape=(len(rows), *wanted.shape[1:])))


def check_shape(array: Array, wanted: TensorType) -> Array:
    if not matches(array.shape, wanted.shape):
        raise UsageError(
            f"The value has shape {format_shape(array.shape)}, but the input takes "
            f"{format_shape(wanted.shape)}. Give a value of that shape."
        )
    return array
