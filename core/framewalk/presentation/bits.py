"""The same bytes read as two dtypes, as a Bitcast reads them."""

import math
from typing import Any, NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array, part_at
from framewalk.ops.maths.precision import float_info
from framewalk.presentation.text import full_text


class BitField(NamedTuple):
    """Some bits of a number."""

    name: str  # "sign", "exponent", "mantissa" or "value"
    bits: str  # the most significant first
    meaning: str


class BitReading(NamedTuple):
    """One element, or one part of a complex element."""

    place: tuple[int, ...]
    part: str  # "real", "imaginary" or ""
    text: str
    fields: tuple[BitField, ...]


class Word(NamedTuple):
    """The bytes of one element of the wider dtype. All is listed from the highest address down,
    so that on a little-endian machine a bit of the input stands above the same bit of the output.
    """

    offset: int
    data: bytes
    source: list[BitReading]
    result: list[BitReading]


class BitView(NamedTuple):
    """Two tensors of the same bytes, word by word."""

    source: Array
    result: Array

    @property
    def word_count(self) -> int:
        return self.source.nbytes // max(self.source.itemsize, self.result.itemsize)

    def word(self, number: int) -> Word:
        size = max(self.source.itemsize, self.result.itemsize)
        sides = []
        for array in (self.source, self.result):
            places = range(number * size // array.itemsize, (number + 1) * size // array.itemsize)
            indices = [tuple(map(int, np.unravel_index(place, array.shape))) for place in places]
            data = b"".join(part_at(array, index).tobytes() for index in indices)
            sides.append([r for index in indices for r in _readings(array[index], index)][::-1])
        return Word(number * size, data[::-1], *sides)


def _readings(element: Any, index: tuple[int, ...]) -> list[BitReading]:
    is_complex = isinstance(element, np.complexfloating)
    parts = {"real": element.real, "imaginary": element.imag} if is_complex else {"": element}
    return [BitReading(index, name, full_text(part), fields(part)) for name, part in parts.items()]


def fields(element: Any) -> tuple[BitField, ...]:
    array = np.asarray(element)
    bits = "".join(f"{byte:08b}" for byte in reversed(array.tobytes()))
    name = dtypes.name_of(array.dtype)
    if dtypes.is_float(name):
        return _float_fields(bits, float(array), float_info(array.dtype))
    if array.dtype.kind == "i":
        return _sign(bits), BitField("value", bits[1:], "")
    return (BitField("value", bits, ""),)


def _sign(bits: str) -> BitField:
    return BitField("sign", bits[0], "−" if bits[0] == "1" else "+")


def _float_fields(bits: str, number: float, info: Any) -> tuple[BitField, ...]:
    exponent, mantissa = bits[1 : -info.nmant], bits[-info.nmant :]
    stored, fraction = int(exponent, 2), int(mantissa, 2) / 2**info.nmant
    if not math.isfinite(number):
        power, factor = "NaN" if math.isnan(number) else "infinity", ""
    elif stored:
        power, factor = f"2^{stored - 1 + info.minexp}", f"{1 + fraction:.9g}"
    else:
        power, factor = f"2^{info.minexp}", f"{fraction:.9g}{', subnormal' if fraction else ''}"
    return (
        _sign(bits),
        BitField("exponent", exponent, power),
        BitField("mantissa", mantissa, factor),
    )
