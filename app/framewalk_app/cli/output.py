"""Printing. Text from a file goes through here, so that it cannot steer the terminal."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_MAX_COLUMN_WIDTH = 60  # a longer cell pushes its own row along, and not every other


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str = "") -> None:
    print(printable(text))


def say_error(text: str) -> None:
    print(f"framewalk: {printable(text)}", file=sys.stderr)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say_error(f"note: {note}")


def say_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def say_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    table = list(rows)
    widths = [min(max(map(len, column)), _MAX_COLUMN_WIDTH) for column in zip(*table, strict=True)]
    for row in table:
        say(indent + "  ".join(map(str.ljust, row, widths)).rstrip())
