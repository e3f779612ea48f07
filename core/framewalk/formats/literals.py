"""Values that people type: `3`, `1, 2, 3`, `[[1, 2], [3, 4]]`, or what NumPy prints."""

import ast
import json
import re
import warnings
from collections import Counter
from contextlib import suppress
from typing import Any

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, UsageError
from framewalk.formats import fitting
from framewalk.graph.types import TensorType

_TOKEN = re.compile(r"\([^\s,()]*[jJ]\)|[\[\](),]|[^\s\[\](),]+")
_NOT_BLANK = re.compile(r"\S")
_CLOSERS = {"[": "]", "(": ")"}
_QUOTED = re.compile(r"b?[\"']")
_EXAMPLE = "Type a number, or a list such as [[1, 2], [3, 4]]."


def parse_literal(text: str, wanted: TensorType) -> Array:
    """Brackets state the shape. Without them, the values become a batch of one if need be."""
    if wanted.dtype == "string" or (wanted.dtype is None and _QUOTED.search(text)):
        nested = _parse_strings(text, takes_list=wanted.shape != ())
        states_shape = isinstance(nested, list | tuple)
    else:
        items = _parse_numbers(text)
        nested = items[0] if len(items) == 1 else items
        states_shape = isinstance(items[0], list)
    if wanted.shape == () and wanted.dtype != "string" and re.fullmatch(r"[-\d ]+,[\d ]+", text):
        raise UsageError(
            f"{fitting.quoted(text)} is two values. Write a decimal point, and no separator "
            "between thousands."
        )
    array = fitting.from_nested(nested, wanted.dtype)
    if not states_shape:
        array = fitting.with_leading_axes(array, wanted.shape)
    return fitting.check_shape(array, wanted)


def parse_nested(text: str, dtype: str | None) -> Any:
    """A value or lists of them, of any lengths. JSON's null is None."""
    if dtype == "string":
        return _parse_strings(text, takes_list=True)
    if "null" in text:
        return parse_json(text)
    items = _parse_numbers(text)
    return items[0] if len(items) == 1 else items


def parse_json(text: str) -> Any:
    """Objects one after another, as in JSON Lines, make a list."""
    decoder = json.JSONDecoder(parse_float=fitting.parse_number, object_pairs_hook=_object)
    values: list[Any] = []
    try:
        end = 0
        while more := _NOT_BLANK.search(text, end):
            check_cancelled()
            if values and not (isinstance(values[0], dict) and more[0] == "{"):
                raise json.JSONDecodeError("Extra data", text, more.start())
            value, end = decoder.raw_decode(text, more.start())
            values.append(value)
    except json.JSONDecodeError as error:
        raise FileError(
            f"Line {error.lineno}, column {error.colno} is not JSON: {error.msg}. Correct it."
        ) from error
    except (ValueError, RecursionError) as error:
        raise FileError("The JSON nests too deeply, or has a huge number. Correct it.") from error
    if not values:
        raise FileError("It is empty, and so is not JSON. Check that it is the right file.")
    return values[0] if len(values) == 1 else values


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise FileError(f"An object has the key {fitting.quoted(key)} twice. Leave one out.")
    return found


def _parse_strings(text: str, takes_list: bool) -> Any:
    """Plain text stands for itself. Quotes and lists are read as in JSON or Python."""
    stripped = text.strip()
    is_list = takes_list and stripped.startswith("[")
    if not is_list and not _QUOTED.match(stripped):
        return text
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            with warnings.catch_warnings(action="ignore"):  # of unknown escapes
                value = parse(stripped)
            return value if is_list or isinstance(value, str | bytes) else text
    if is_list:
        raise UsageError('This is not a list of strings. Type one such as ["a", "b"].')
    return text


def _parse_numbers(text: str) -> list[Any]:
    """The items at the top level, each a number or a list."""
    tokens = _TOKEN.findall(text)
    _check_separators(tokens)
    top: list[Any] = []
    open_lists = [("", top)]
    for token in tokens:
        closer, current = open_lists[-1]
        if token in _CLOSERS:
            current.append([])
            open_lists.append((_CLOSERS[token], current[-1]))
        elif token == closer:
            open_lists.pop()
        elif token in _CLOSERS.values():
            raise UsageError(f"A {token} closes nothing. {_EXAMPLE}")
        elif token != ",":
            if (number := fitting.parse_number(token)) is None:
                raise UsageError(f"{fitting.quoted(token)} is not a number. {_EXAMPLE}")
            current.append(number)
    if len(open_lists) > 1:
        raise UsageError(f"A {open_lists[-1][0]} is missing. {_EXAMPLE}")
    if not top:
        raise UsageError(f"There is no value. {_EXAMPLE}")
    return top


def _check_separators(tokens: list[str]) -> None:
    outline = "".join(token if token in ("[", "]", "(", ")", ",") else "n" for token in tokens)
    if re.search(r"(^|[,\[(]),", outline):
        raise UsageError(f"A value is missing before a comma. {_EXAMPLE}")
    if "nn" in outline and "n,n" in outline:
        raise UsageError(
            "Some values are separated by commas and some by spaces. "
            "Use one or the other, and write decimals with a point."
        )
