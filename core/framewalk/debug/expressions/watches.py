"""Watches, and the values that a user types for a what-if."""

import json
import math
import re

import numpy as np

from framewalk import dtypes
from framewalk.debug.expressions.language import Expression, evaluate
from framewalk.debug.moment import Moment
from framewalk.debug.steps import Output
from framewalk.dtypes import Array, part_at
from framewalk.engine.feeding import Note, convert, ignore
from framewalk.errors import UsageError
from framewalk.formats.literals import parse_literal
from framewalk.graph.quantisation import is_real
from framewalk.graph.types import TensorType, format_shape
from framewalk.ops.values import Value


def watch_for(name: str) -> str:
    return f"t({json.dumps(name, ensure_ascii=False)})"


def watched(expression: str, moment: Moment, most: float = math.inf) -> Value:
    """Raises TooSlow if it needs a tensor of more than `most` elements."""
    return Expression(expression, moment).shown(most)


def altered(
    moment: Moment, output: Output, text: str, place: str = "", note: Note = ignore
) -> Array:
    """The output's value with all of it, or the part at an index, set to what was typed.

    `text` is a literal, or an expression in which `value` is the part being replaced.
    """
    old = output.value
    if not isinstance(old, np.ndarray) or output.resource is not None:
        raise UsageError(
            f"{output.name} is not a plain tensor. Change a value that is read from it."
        )
    new, index = old.copy(), _index(place, old.shape)
    part, dtype = part_at(old, index), dtypes.name_of(old.dtype)
    quantised = output.step.site.node.quantised_type(output.port)
    if dtype != "string" and re.search(r"\bvalue\b", text):
        given = convert(evaluate(text, moment, {"value": part}), dtype)
    else:
        given = parse_literal(text, TensorType(None if quantised else dtype, None))
    try:
        if quantised and is_real(given):  # among the others, so that each channel has its scale
            real = quantised.quantisation.real(old)
            part_at(real, index)[...] = given
            note(quantised.quantisation.clipping(real, dtype))
            given = part_at(quantised.quantisation.integers(real, dtype), index)
        part_at(new, index)[...] = convert(given, dtype) if quantised else given
    except ValueError:
        shapes = f"{format_shape(given.shape)} does not fit {format_shape(part.shape)}"
        raise UsageError(f"A value of shape {shapes}. Give one number, or that shape.") from None
    return new


def _index(text: str, shape: tuple[int, ...]) -> tuple[int, ...]:
    words = text.strip("[] ").replace(",", " ").split()
    if all(re.fullmatch(r"-?\d{1,18}", word) for word in words) and len(words) <= len(shape):
        index = tuple(map(int, words))
        if all(-size <= at < size for at, size in zip(index, shape, strict=False)):
            return index
    raise UsageError(
        f"{text} is not an index into shape {format_shape(shape)}. Type one such as 0, or none."
    )
