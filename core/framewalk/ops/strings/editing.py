"""Measuring, cutting and rewriting strings."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.attrs import as_bytes
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape
from framewalk.ops.strings.elements import check_text_size, each, quoted, vector

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))  # of UTF-8
_CHARACTER = re.compile(rb".[\x80-\xbf]*", re.DOTALL)
# How far RE2 steps: over a well-formed character, or else over one byte.
_STEP = re.compile(
    rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})[\x80-\xbf]|.", re.DOTALL
)
_ESCAPE = re.compile(rb"\\(.?)", re.DOTALL)


@op("StringLength", Category.STRING, rule=same_shape)
def length(x: Array, *, unit: str) -> Array:
    uncounted = _CONTINUATION_BYTES if unit == "UTF8_CHAR" else b""
    return each(lambda text: len(text.translate(None, uncounted)), x, np.int32)


@op("StringLower StringUpper", Category.STRING, rule=same_shape)
def change_case(x: Array, *, encoding: str, op: str) -> Array:
    lower = op == "StringLower"
    if not encoding:
        return each(bytes.lower if lower else bytes.upper, x)
    if encoding != "utf-8":
        raise OpError(f"The encoding must be 'utf-8' or empty, not {encoding!r}.")
    change = str.lower if lower else str.upper
    # TensorFlow reads a C string here, which ends at a zero byte.
    return each(lambda text: change(text.partition(b"\0")[0].decode(errors="replace")).encode(), x)


@op("StringStrip", Category.STRING, rule=same_shape)
def strip(x: Array) -> Array:
    return each(bytes.strip, x)


def substring_type(x: Fact, start: Fact, length: Fact) -> Shape:
    bounds = shapes.merge(start.shape, length.shape, "The shapes of pos and len")
    return shapes.broadcast(x.shape, bounds)


@op("Substr", Category.STRING, rule=substring_type)
def substring(x: Array, start: Array, length: Array, *, unit: str) -> Array:
    def cut(text: bytes, start: int, length: int) -> bytes:
        units = text if unit == "BYTE" else _CHARACTER.findall(text)
        if abs(start) > len(units):
            raise OpError(f"Position {start} is out of range for {quoted(text)}.")
        if isinstance(units, bytes):
            return units[start:] if length < 0 else units[start:][:length]
        return b"".join(units[start:][: max(length, 0)])

    operands = np.broadcast_arrays(x, start, length)
    return vector(map(cut, *[a.ravel().tolist() for a in operands])).reshape(operands[0].shape)


@lru_cache(maxsize=64)
def _compile(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise OpError(
            f"{quoted(pattern)} is not an RE2 pattern: {quoted(error.args[0])}."
        ) from None


def regex_type(x: Fact, *scalars: Fact) -> Shape:
    for scalar in scalars:
        shapes.with_rank(scalar.shape, 0, "The pattern or its replacement")
    return x.shape


@op("RegexFullMatch", Category.STRING, rule=regex_type)
def full_match(x: Array, pattern: Array) -> Array:
    regex = _compile(pattern.item())
    return each(lambda text: regex.fullmatch(text) is not None, x, bool)


@op("StaticRegexFullMatch", Category.STRING, rule=same_shape)
def static_full_match(x: Array, *, pattern: str) -> Array:
    return full_match(x, np.array(as_bytes(pattern), object))


@op("RegexReplace", Category.STRING, rule=regex_type)
def replace(x: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    regex, template = _compile(pattern.item()), _parse_rewrite(rewrite.item())
    if any(isinstance(part, int) and part > regex.groups for part in template):
        return x  # RE2 declines to use a group that the pattern lacks
    return each(lambda text: _replace(text, regex, template, replace_global), x)


@op("StaticRegexReplace", Category.STRING, rule=same_shape)
def static_replace(x: Array, *, pattern: str, rewrite: str, replace_global: bool) -> Array:
    operands = [np.array(as_bytes(text), object) for text in (pattern, rewrite)]
    return replace(x, *operands, replace_global=replace_global)


def _parse_rewrite(rewrite: bytes) -> list[bytes | int]:
    """Literal pieces, and the numbers of groups."""
    parts: list[Any] = _ESCAPE.split(rewrite)
    if not all(escaped.isdigit() or escaped == b"\\" for escaped in parts[1::2]):
        raise OpError(f"In {quoted(rewrite)}, a backslash must precede a digit or a backslash.")
    parts[1::2] = [int(escaped) if escaped.isdigit() else escaped for escaped in parts[1::2]]
    return parts


def _replace(text: bytes, regex: Any, template: list[bytes | int], everywhere: bool) -> bytes:
    """Not `regex.sub`, which follows Python: RE2 skips an empty match that touches the last."""
    result = bytearray()
    done, search_from = 0, 0
    while search_from <= len(text) and (match := regex.search(text, search_from)):
        start, end = match.span()
        result += text[done:start]
        for part in template:
            result += match.group(part) or b"" if isinstance(part, int) else part
        check_text_size(len(result))
        done = search_from = end
        if not everywhere:
            break
        following = regex.match(text, end)
        if following and following.end() == end:
            character = _STEP.match(text, end)
            search_from = character.end() if character else end + 1
    return bytes(result) + text[done:]
