"""Tensors as text, written as TensorFlow writes them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.attrs import as_bytes, as_text
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape, scalar_shape
from framewalk.ops.strings.elements import check_text_size, each
from framewalk.ops.values import Resource, Value

_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), 127)} | {
    ord(character): f"\\{letter}"
    for character, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)
}


def _printf(flag: str, width: int, precision: int, kind: str) -> Callable[[Any], bytes]:
    size = (str(width) if width > 0 else "") + (f".{precision}" if precision >= 0 else "")
    template = f"%{flag}{size}{kind}".encode()
    unpadded = f"%{flag.strip('0')}{size}{kind}".encode()  # C puts no zeros before inf and nan

    def write(number: Any) -> bytes:
        if math.isnan(number) and math.copysign(1, number) < 0:  # Python drops this sign
            return (unpadded % -math.inf).replace(b"inf", b"nan")
        return (template if math.isfinite(number) else unpadded) % number

    return write


@op("AsString", Category.STRING, rule=same_shape)
def as_string(
    x: Array, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Array:
    dtype = dtypes.name_of(x.dtype)
    inexact = dtypes.is_float(dtype) or dtypes.is_complex(dtype)
    if not inexact and dtype != "string" and (scientific or shortest or precision >= 0):
        raise OpError(f"scientific, shortest and precision do not apply to {dtype}.")
    if scientific and shortest:
        raise OpError("It cannot be both scientific and shortest.")
    if fill not in ("", " ", "+", "-", "0", "#"):
        raise OpError(f"The fill must be a space or one of + - 0 #, not {fill!r}.")
    check_text_size(x.size * (max(width, 0) + max(precision, 0)))
    if dtype == "bool":
        return each(lambda truth: b"true" if truth else b"false", x)
    if dtype == "string":
        return each(lambda text: text.ljust(width) if fill == "-" else text.rjust(width), x)
    kind = "d" if not inexact else "g" if shortest else "e" if scientific else "f"
    write = _printf("" if x.dtype.kind == "u" and fill in " +" else fill, width, precision, kind)
    if dtypes.is_complex(dtype):
        return each(lambda z: b"(%s,%s)" % (write(z.real), write(z.imag)), x)
    return each(write, x)


def _float_text(number: Any) -> str:
    """A short form if it reads back exactly, and otherwise every digit."""
    if np.isnan(number):
        return "-nan" if np.signbit(number) else "nan"
    double = isinstance(number, np.float64)
    number = number if double else np.float32(number)
    short = f"{number:.{15 if double else 6}g}"
    return short if type(number)(short) == number else f"{number:.{17 if double else 9}g}"


def _element_text(element: Any, quote: str) -> str:
    if isinstance(element, bytes):
        return quote + as_text(element).translate(_ESCAPES) + quote
    if isinstance(element, np.complexfloating):
        return f"({_float_text(element.real)}, {_float_text(element.imag)})"
    is_float = dtypes.is_float(dtypes.name_of(element.dtype))
    return _float_text(element) if is_float else str(int(element))


def _ends_text(x: Array, edge: int, depth: int = 1) -> str:
    """Nested rows, with only `edge` items at each end of every axis."""
    if x.dtype == bool and not edge:
        return ""
    if not x.ndim:
        return _element_text(x[()], '"') if edge else "..."
    shortened = 2 * edge < len(x)
    shown = [*range(edge), None, *range(len(x) - edge, len(x))] if shortened else range(len(x))
    items = ["..." if i is None else _ends_text(x[i, ...], edge, depth + 1) for i in shown]
    gap = " " if x.ndim == 1 else "\n" * (x.ndim - 1) + " " * depth
    return f"[{gap * (shortened and not edge)}{gap.join(items)}]"


@op("StringFormat", Category.STRING, rule=scalar_shape)
def string_format(inputs: list[Array], *, template: str, placeholder: str, summarize: int) -> Array:
    pieces = template.split(placeholder) if placeholder else list(template)
    if len(pieces) != len(inputs) + 1:
        raise OpError(f"The template has {len(pieces) - 1} places for {len(inputs)} inputs.")
    texts = [_ends_text(x, x.size if summarize < 0 else min(summarize, x.size)) for x in inputs]
    filled = "".join(text + piece for text, piece in zip(["", *texts], pieces, strict=True))
    check_text_size(len(filled))
    return np.array(as_bytes(filled), object)


def _start_text(value: Value, count: int) -> str:
    """The first `count` elements."""
    if not isinstance(value, np.ndarray):
        return f"[{value}]"
    shown = value.flat[: count if count >= 0 else None]
    texts = [_element_text(element, "") for element in shown]
    return f"[{' '.join(texts)}{'...' * (len(texts) < value.size)}]"


class PrintCount(Resource):
    """How often a Print node has run."""

    kind = "print count"
    times = 0


def _emit(text: str, context: RunContext) -> None:
    context.emit(as_bytes(text).decode(errors="replace"))


@op("Print", Category.IO, rule=same_shape)
def print_and_pass(
    x: Value, data: list[Value], *, message: str, first_n: int, summarize: int, context: RunContext
) -> Value:
    if first_n >= 0:
        count = context.shared(f"print count {context.node}", lambda: PrintCount(context.node))
        count.times += 1
        if count.times > first_n:
            return x
    _emit(message + "".join(_start_text(value, summarize) for value in data), context)
    return x


def print_type(text: Fact) -> list[Shape]:
    shapes.with_rank(text.shape, 0, "The text")
    return []


@op("PrintV2", Category.IO, rule=print_type, ignores=("output_stream",))
def print_text(text: Array, *, end: str, context: RunContext) -> tuple[()]:
    """Each print is one entry of the output. A stream that names a file is never opened."""
    _emit(as_text(text.item()) + end.removesuffix("\n"), context)
    return ()
