"""The same bytes read as two dtypes, as a Bitcast reads them."""

import math
from typing import Any, NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.ops.maths.precision import float_info
from framewalk.presentation.elements import full_text, part_at


class Field(NamedTuple):
    name: str  # "sign", "exponent", "mantissa" or "value"
    bits: str  # the most significant first
    meaning: str


class Reading(NamedTuple):
    """One element, or one part of a complex element."""

    place: tuple[int, ...]
    part: str  # "real", "imaginary" or ""
    text: str
    fields: tuple[Field, ...]


class Word(NamedTuple):
    """The bytes of one element of the wider dtype. All is listed from the highest address down,
    so that on a little-endian machine a bit of the input stands above the same bit of the output.
    """

    offset: int
    data: bytes
    source: list[Reading]
    result: list[Reading]


def word_count(source: Array, result: Array) -> int:
    return source.nbytes // max(source.itemsize, result.itemsize)


def word(source: Array, result: Array, number: int) -> Word:
    size = max(source.itemsize, result.itemsize)
    sides = []
    for array in (source, result):
        places = range(number * size // array.itemsize, (number + 1) * size // array.itemsize)
        indices = [tuple(map(int, np.unravel_index(place, array.shape))) for place in places]
        data = b"".join(part_at(array, index).tobytes() for index in indices)
        sides.append([r for index in indices for r in _readings(array[index], index)][::-1])
    return Word(number * size, data[::-1], *sides)


def _readings(element: Any, index: tuple[int, ...]) -> list[Reading]:
    is_complex = isinstance(element, np.complexfloating)
    parts = {"real": element.real, "imaginary": element.imag} if is_complex else {"": element}
    return [Reading(index, name, full_text(part), fields(part)) for name, part in parts.items()]


def fields(element: Any) -> tuple[Field, ...]:
    array = np.asarray(element)
    bits = "".join(f"{byte:08b}" for byte in reversed(array.tobytes()))
    name = dtypes.name_of(array.dtype)
    if dtypes.is_float(name):
        return _float_fields(bits, float(array), float_info(array.dtype))
    if array.dtype.kind == "i":
        return _sign(bits), Field("value", bits[1:], "")
    return (Field("value", bits, ""),)


def _sign(bits: str) -> Field:
    return Field("sign", bits[0], "−" if bits[0] == "1" else "+")


def _float_fields(bits: str, number: float, info: Any) -> tuple[Field, ...]:
    exponent, mantissa = bits[1 : -info.nmant], bits[-info.nmant :]
    stored, fraction = int(exponent, 2), int(mantissa, 2) / 2**info.nmant
    if not math.isfinite(number):
        power, factor = "NaN" if math.isnan(number) else "infinity", ""
    elif stored:
        power, factor = f"2^{stored - 1 + info.minexp}", f"{1 + fraction:.9g}"
    else:
        power, factor = f"2^{info.minexp}", f"{fraction:.9g}{', subnormal' if fraction else ''}"
    return _sign(bits), Field("exponent", exponent, power), Field("mantissa", mantissa, factor)
