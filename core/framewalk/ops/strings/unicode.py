"""Strings to Unicode code points, and back."""

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, UnsupportedError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape
from framewalk.ops.sparse.rows import lengths_of, split_rows, splits_from
from framewalk.ops.strings.elements import each, quoted, vector

# Python and TensorFlow's ICU agree on these. They differ on code pages and byte order marks.
_ENCODINGS = ("utf-8", "utf-16-be", "utf-16-le", "utf-32-be", "utf-32-le", "ascii", "iso8859-1")
_REPLACEMENT = 0xFFFD
_LAST_CONTROL = 0x1F


def _is_scalar_value(code: int) -> bool:
    return 0 <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF


def _codec(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        name = ""
    if name not in _ENCODINGS:
        raise UnsupportedError(f"Framewalk decodes {', '.join(_ENCODINGS)}, but not {encoding!r}.")
    return name


def _check_replacement(code: int) -> None:
    if not 0 <= code <= 0x10FFFF:
        raise OpError(f"replacement_char must be a code point, not {code}.")


def _characters(text: bytes, codec: str) -> Iterator[tuple[int | None, int]]:
    """Each code point, or None for a malformed sequence, and its length in bytes."""
    rest = memoryview(text)
    while rest:
        good = bad = len(rest)
        try:
            str(rest, codec)
        except UnicodeDecodeError as error:
            good, bad = error.start, error.end
        yield from ((ord(c), len(c.encode(codec))) for c in str(rest[:good], codec))
        if bad > good:
            yield None, bad - good
        rest = rest[bad:]


class _Decoder(NamedTuple):
    """How an op turns bytes into code points."""

    codec: str
    errors: str
    replacement: int
    replace_controls: bool

    def decode(self, text: bytes) -> list[tuple[int, int]]:
        """Each code point, and the offset at which it starts."""
        _check_replacement(self.replacement)
        decoded, offset = [], 0
        for code, size in _characters(text, self.codec):
            if code is None and self.errors == "strict":
                raise OpError(f"{quoted(text)} is not valid {self.codec} at byte {offset}.")
            if code is not None and not (self.replace_controls and code <= _LAST_CONTROL):
                decoded.append((code, offset))
            elif self.errors != "ignore":
                decoded.append((self.replacement, offset))
            offset += size
        return decoded


def decode_type(x: Fact, *, op: str) -> list[Shape]:
    splits = (shapes.add_dims(shapes.product(x.shape), 1),)
    return [splits, (None,), (None,)] if op.endswith("Offsets") else [splits, (None,)]


@op("UnicodeDecode UnicodeDecodeWithOffsets", Category.STRING, rule=decode_type)
def decode(
    x: Array,
    *,
    input_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
    op: str,
) -> list[Array]:
    decoder = _Decoder(_codec(input_encoding), errors, replacement_char, replace_control_characters)
    rows = list(map(decoder.decode, x.flat))
    codes, offsets = np.array(list(chain.from_iterable(rows)), np.int64).reshape(-1, 2).T
    splits = splits_from(lengths_of(rows))
    return [splits, codes, offsets] if op.endswith("Offsets") else [splits, codes]


def _encode(codes: list[int], encoding: str) -> bytes:
    text = "".join([chr(code if _is_scalar_value(code) else _REPLACEMENT) for code in codes])
    return text.encode(encoding)


@op("UnicodeTranscode", Category.STRING, rule=same_shape)
def transcode(
    x: Array,
    *,
    input_encoding: str,
    output_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
) -> Array:
    decoder = _Decoder(_codec(input_encoding), errors, replacement_char, replace_control_characters)

    def convert(text: bytes) -> bytes:
        if errors == "strict" and replace_control_characters:
            codes = [code for code, _ in _characters(text, decoder.codec)]
            if any(code is not None and code <= _LAST_CONTROL for code in codes):
                raise OpError(f"{quoted(text)} holds a control character.")
        return _encode([code for code, _ in decoder.decode(text)], output_encoding)

    return each(convert, x)


def encode_type(codes: Fact, splits: Fact) -> Shape:
    shapes.with_rank(codes.shape, 1, "The code points")
    (count,) = shapes.with_rank(splits.shape, 1, "The row splits")
    return (max(count - 1, 0) if isinstance(count, int) else None,)


@op("UnicodeEncode", Category.STRING, rule=encode_type)
def encode(
    codes: Array, splits: Array, *, output_encoding: str, errors: str, replacement_char: int
) -> Array:
    _check_replacement(replacement_char)

    def checked(row: list[int]) -> Iterator[int]:
        for code in row:
            if _is_scalar_value(code):
                yield code
            elif errors == "strict":
                raise OpError(f"{code} is not a Unicode character.")
            elif errors == "replace":
                yield replacement_char

    return vector(_encode(list(checked(row)), output_encoding) for row in split_rows(codes, splits))
