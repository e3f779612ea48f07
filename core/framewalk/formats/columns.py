"""A table whose columns are named after a model's inputs. It is read a row at a time."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, FramewalkError, LimitError, UsageError
from framewalk.formats import fitting
from framewalk.formats.literals import parse_nested
from framewalk.formats.reading import opened
from framewalk.formats.spreadsheets import SEPARATORS, SheetRow, number_style
from framewalk.graph.quantisation import QuantisedType
from framewalk.graph.types import TensorType
from framewalk.limits import (
    MAX_TABLE_LINE_LETTERS,
    MAX_TEXT_FEED_BYTES,
    MAX_TITLE_ROWS,
    format_bytes,
)
from framewalk.wording import counted, listed

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")

_LIST_OF_STRINGS = re.compile(r"""\[[\s\[\],]*(["'].*)?\]\s*""", re.DOTALL)
_TOTALS = re.compile(r"\s*((grand |sub-?)?totals?|sum):?\s*", re.IGNORECASE)
_T = TypeVar("_T")


class NoColumns(UsageError):
    """No row near the top names an input."""


def match_names(given: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Which of `given` goes to each of `names`: the same spelling, or else a close one."""
    found: dict[str, int] = {}
    for spell in (str, _loosely):
        free = [name for name in names if name not in found]
        places: dict[str, list[int]] = {}
        for place in sorted(set(range(len(given))) - set(found.values())):
            places.setdefault(spell(given[place]), []).append(place)
        for name in free:
            match places.get(spell(name), []):
                case [place] if place not in found.values():
                    found[name] = place
                case [_, *_]:
                    raise UsageError(
                        f"It is unclear which value goes to {name}, since two names are alike. "
                        "Spell each as the model does, and only once."
                    )
    return {name: found[name] for name in names if name in found}


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().removesuffix(":0").casefold())


class NamedTable:
    """`wanted` has the inputs by name. At least one of them must head a column."""

    def __init__(self, path: Path, wanted: Mapping[str, TensorType]) -> None:
        self.path, self._wanted = path, dict(wanted)
        self._separator, self._header, self.columns = _find_header(path, list(wanted))
        self.names = list(self.columns)
        used = set(self.columns.values())
        self.ignored = [it for at, it in enumerate(self._header.cells) if it and at not in used]
        numeric = [at for name, at in self.columns.items() if wanted[name].dtype != "string"]
        self._has_numbers = bool(numeric)
        self._plain = number_style(
            lambda: (
                (row.line, row.cells[at].strip())
                for row in self.rows()
                for at in numeric
                if at < len(row.cells) and "[" not in row.cells[at]
            )
        )
        for name in self.names:
            if isinstance(wanted[name], QuantisedType) and self._has_reals(self.columns[name]):
                self._wanted[name] = TensorType("float32", wanted[name].shape)

    def _has_reals(self, column: int) -> bool:
        """Then a 0 among them is a real value too, and not a quantised integer."""
        cells = (cell for row in self.rows() for cell in row.cells[column : column + 1])
        return any(re.search(r"\.|\d[eE]", it if "[" in it else self._plain(it)) for it in cells)

    def rows(self) -> Iterator[SheetRow]:
        """Those below the header that hold something."""
        return (it for it in _rows(self.path, self._separator) if it.line > self._header.line)

    def values(self, row: SheetRow) -> dict[str, Array]:
        """By the inputs' names, each as a batch of one if its input takes a batch."""
        return {name: self.value(row, name) for name in self.columns}

    def value(self, row: SheetRow, name: str) -> Array:
        wanted = self._wanted[name]
        return self._read(
            row, name, lambda cell: fitting.fit_shape(self._parsed(cell, wanted), wanted)
        )

    def _read(self, row: SheetRow, name: str, parse: Callable[[str], _T]) -> _T:
        cell = self.cell(row, name)
        try:
            return parse(cell)
        except FramewalkError as error:
            raise UsageError(f"Line {row.line}, column {name}: {error.message}") from error

    def cell(self, row: SheetRow, name: str) -> str:
        width, at = len(_trimmed(self._header.cells)), self.columns[name]
        has_more = any(map(str.strip, row.cells[width:]))
        if has_more or len(row.cells) < width:
            advice = (
                f"Put quotes round a value that holds {self._separator!r}"
                if has_more
                else "Give each row every cell, and keep no notes below them"
            )
            raise UsageError(
                f"Line {row.line} has {counted(len(row.cells), 'cell')}, but the header has "
                f"{width}. {advice}."
            )
        if self._has_numbers and row.line == self._totals_line:
            raise UsageError(
                f"Line {row.line} looks like totals. Remove it, or move it up if it is data."
            )
        return row.cells[at]

    @cached_property
    def _totals_line(self) -> int | None:
        match deque(self.rows(), maxlen=2):
            case [_, last] if any(map(_TOTALS.fullmatch, last.cells)):
                return last.line
        return None

    def _parsed(self, cell: str, wanted: TensorType) -> Array:
        is_text = wanted.dtype == "string" and wanted.shape == ()
        nested = cell if is_text else self._nested(cell, wanted.dtype)
        return fitting.from_nested(nested, wanted.dtype)

    def _nested(self, cell: str, dtype: str | None) -> Any:
        if dtype == "string":
            return parse_nested(cell, dtype) if _LIST_OF_STRINGS.fullmatch(cell) else cell
        if not (cell := cell.strip().removeprefix("'")):
            raise UsageError("The cell is empty. Give it a value, or nan.")
        if cell.startswith("["):
            return parse_nested(cell, dtype)
        if (number := fitting.parse_number(self._plain(cell))) is None:
            raise UsageError(f"{fitting.quoted(cell)} is not a number. Write a plain one.")
        return number

    def array(self, name: str, wanted: TensorType) -> Array:
        """Every row's value, as one batch."""
        any_shape = TensorType(wanted.dtype or self._wanted[name].dtype, None)
        values = self._column(name, lambda cell: self._parsed(cell, any_shape))
        if len({it.shape for it in values}) > 1:
            raise UsageError(f"The cells of column {name} differ in length. Pad them.")
        return fitting.fit_rows(np.stack(values), wanted)

    def nested(self, name: str, dtype: str | None) -> list[Any]:
        return self._column(name, lambda cell: self._nested(cell, dtype))

    def _column(self, name: str, parse: Callable[[str], _T]) -> list[_T]:
        if self.path.stat().st_size > MAX_TEXT_FEED_BYTES:
            raise LimitError(
                f"It takes more than {format_bytes(MAX_TEXT_FEED_BYTES)}, which is the limit for "
                "one batch. Run each row as a sample."
            )
        if not (values := [self._read(row, name, parse) for row in self.rows()]):
            raise UsageError("There is no row below the header. Check that it is the right file.")
        return values


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)]


def _find_header(path: Path, names: list[str]) -> tuple[str, SheetRow, dict[str, int]]:
    """The row near the top, and the separator, that name the most inputs."""
    known, candidates, failures = set(map(_loosely, names)), [], []
    for separator in reversed(SEPARATORS):
        try:
            with closing(_rows(path, separator)) as rows:
                for row in islice(rows, MAX_TITLE_ROWS + 1):
                    if count := len(known.intersection(map(_loosely, row.cells))):
                        candidates.append((count, separator, row))
        except UsageError as error:  # it may make sense with another separator
            failures.append(error)
    if candidates:
        _, separator, row = max(candidates, key=lambda it: it[0])
        return separator, row, match_names(row.cells, names)
    if len(failures) == len(SEPARATORS):
        raise failures[0]
    raise NoColumns(f"No column is named after an input. Head the columns {listed(names)}.")


def _rows(path: Path, separator: str) -> Generator[SheetRow]:
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", newline=None)
        last: deque[str] = deque(maxlen=1)
        reader = csv.reader(
            _lines(text, last), delimiter=separator, skipinitialspace=True, strict=True
        )
        try:
            for cells in reader:
                check_cancelled()
                is_missing_value = last[0].strip() == '""'
                if is_missing_value or any(map(str.strip, cells)):
                    yield SheetRow(reader.line_num, cells)
        except csv.Error as error:
            raise UsageError(f"Line {reader.line_num} is not CSV: {error}. Correct it.") from error
        except UnicodeDecodeError as error:
            raise FileError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def _lines(text: io.TextIOWrapper, last: deque[str]) -> Iterator[str]:
    while line := text.readline(MAX_TABLE_LINE_LETTERS + 1):
        if len(line) > MAX_TABLE_LINE_LETTERS:
            raise LimitError(
                f"A line has more than {MAX_TABLE_LINE_LETTERS:,} characters. Use a .npz file."
            )
        last.append(line)
        yield line
