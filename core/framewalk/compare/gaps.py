"""How far apart two tensors are, as one number and in words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.graph.types import TensorType
from framewalk.ops.values import DEAD, Value, is_inexact
from framewalk.presentation.elements import Viewed, are_comparable
from framewalk.presentation.text import describe_value, full_text, index_text, number_text

WHOLLY = 1.0  # the error of what is simply different, such as another shape, string or integer
_SAMPLE = 4096
_PIECE = 2**20  # elements


@dataclass(frozen=True)
class Gap:
    """The distance between two tensors."""

    error: float  # the largest relative difference of an element, from 0 to WHOLLY
    text: str  # empty if the error is within the tolerance


NO_GAP = Gap(0.0, "")


def parse_tolerance(text: str) -> float:
    try:
        if 0 <= (tolerance := float(text)) < WHOLLY:
            return tolerance
    except ValueError:
        pass
    raise UsageError("A tolerance is a relative error from 0 to below 1. Give one such as 1e-4.")


def gap_between(first: Value, second: Value, tolerance: float = 0, floor: float = 0) -> Gap:
    """Each is an array or DEAD. A NaN equals a NaN, and floats of two widths can be compared.

    An element's error is relative to its own size, but a size counts as no less than `floor`, or
    than the tensor's median, since an element near zero has no digits to speak of.
    """
    if first is second:
        return NO_GAP
    is_float = is_inexact(first) and is_inexact(second)
    if not (first.shape == second.shape if is_float else are_comparable(first, second)):
        return Gap(WHOLLY, f"{_kind(first)} against {_kind(second)}")
    error, place, count, least = 0.0, 0, 0, None
    for start, old, new in pieces(first, second):
        changed = np.flatnonzero(Viewed(new, old).changed())
        if not changed.size:
            continue
        errors = np.full(changed.size, WHOLLY)
        if is_float:
            least = max(floor, _median_size(first)) if least is None else least
            errors = _errors(_wide(old[changed]), _wide(new[changed]), least)
        count += int(np.count_nonzero(errors > tolerance))
        if errors.max() > error:
            error, place = float(errors.max()), start + int(changed[errors.argmax()])
    if error <= tolerance:
        return Gap(error, "")
    worst = tuple(map(int, np.unravel_index(place, first.shape)))
    pair = f"{full_text(first[worst])} against {full_text(second[worst])}"
    if first.size == 1:
        return Gap(error, pair)
    verb = "differs" if count == 1 else "differ"
    return Gap(error, f"{count:,} of {first.size:,} {verb}; {index_text(worst)} is {pair}")


def pieces(first: Array, second: Array) -> Iterator[tuple[int, Array, Array]]:
    """Like stretches of two arrays, and where they start. A mapped array may not fit in memory."""
    old, new = (it.reshape(-1) if it.flags.c_contiguous else it.flat for it in (first, second))
    for start in range(0, first.size, _PIECE):
        check_cancelled()
        yield start, old[start : start + _PIECE], new[start : start + _PIECE]


def error_text(error: float) -> str:
    return number_text(error, 2)


def sizes_in(array: Array) -> Array:
    """The finite magnitudes of an even sample of the elements."""
    sizes = np.abs(_wide(array.flat[:: array.size // _SAMPLE | 1]))
    return sizes[np.isfinite(sizes)]


def _median_size(array: Array) -> float:
    """Of those that are not zero. Unlike a mean, it is not swayed by a mask's huge numbers."""
    sizes = sizes_in(array)
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0.0


def _wide(array: Array) -> Array:
    with np.errstate(all="ignore"):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _errors(first: Array, second: Array, floor: float) -> Array:
    with np.errstate(all="ignore"):
        sizes = np.maximum(np.maximum(np.abs(first), np.abs(second)), floor)
        return np.fmin(np.abs(first - second) / sizes, WHOLLY)  # which also replaces a NaN


def _kind(value: Value) -> str:
    if value is DEAD or not isinstance(value, np.ndarray):
        return describe_value(value)
    return str(TensorType.of(value))
