"""A table whose columns are named after a model's inputs. It is read a row at a time."""

import csv
import io
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, FramewalkError, LimitError, UsageError
from framewalk.formats import fitting
from framewalk.formats.literals import parse_literal
from framewalk.formats.reading import opened
from framewalk.formats.spreadsheets import SEPARATORS, SheetRow, number_style
from framewalk.graph.types import TensorType
from framewalk.limits import MAX_TABLE_LINE_LETTERS, MAX_TITLE_ROWS
from framewalk.wording import counted, listed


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


class _Header(NamedTuple):
    separator: str
    row: SheetRow
    columns: dict[str, int]


class NamedTable:
    """`wanted` has the inputs by name. At least one of them must head a column."""

    def __init__(self, path: Path, wanted: Mapping[str, TensorType]) -> None:
        self.path, self._wanted = path, wanted
        self._separator, self._header, self.columns = _find_header(path, list(wanted))
        used = set(self.columns.values())
        self.ignored = [it for at, it in enumerate(self._header.cells) if it and at not in used]
        numeric = [at for name, at in self.columns.items() if wanted[name].dtype != "string"]
        self._plain = number_style(
            lambda: (
                (row.line, row.cells[at].strip())
                for row in self.rows()
                for at in numeric
                if at < len(row.cells) and "[" not in row.cells[at]
            )
        )

    def rows(self) -> Iterator[SheetRow]:
        """Those below the header that hold something."""
        return (it for it in _rows(self.path, self._separator) if it.line > self._header.line)

    def values(self, row: SheetRow) -> dict[str, Array]:
        """By the inputs' names, each as a batch of one if its input takes a batch."""
        return {name: self.value(row, name) for name in self.columns}

    def value(self, row: SheetRow, name: str) -> Array:
        cell, wanted = self.cell(row, name), self._wanted[name]
        try:
            return self._parsed(cell, wanted)
        except FramewalkError as error:
            raise UsageError(f"Line {row.line}, column {name}: {error.message}") from error

    def cell(self, row: SheetRow, name: str) -> str:
        width, at = len(self._header.cells), self.columns[name]
        if any(map(str.strip, row.cells[width:])):
            raise UsageError(
                f"Line {row.line} has {counted(len(row.cells), 'cell')}, but the header has "
                f"{width}. Put quotes round a value that holds {self._separator!r}."
            )
        if len(row.cells) < len(_trimmed(self._header.cells)):
            raise UsageError(
                f"Line {row.line} has {counted(len(row.cells), 'cell')}, but the header has "
                f"{width}. Give each row every cell, and keep no notes or totals below."
            )
        return row.cells[at]

    def _parsed(self, cell: str, wanted: TensorType) -> Array:
        if wanted.dtype == "string":
            if wanted.shape != () and re.match(r"""\[\s*["'\[\]]""", cell):
                return parse_literal(cell, wanted)
            nested: object = cell
        elif not (cell := cell.strip().removeprefix("'")):
            raise UsageError("The cell is empty. Give it a value, or nan.")
        elif cell.startswith("["):
            return fitting.fit_shape(parse_literal(cell, TensorType(wanted.dtype, None)), wanted)
        elif (nested := fitting.parse_number(self._plain(cell))) is None:
            raise UsageError(f"{fitting.quoted(cell)} is not a number. Write a plain one.")
        return fitting.fit_shape(fitting.from_nested(nested, wanted.dtype), wanted)

    def column(self, name: str) -> Array:
        """Every row's value, as one batch."""
        wanted = self._wanted[name]
        if wanted.shape and isinstance(wanted.shape[0], int):  # which a row alone does not fill
            self._wanted = {
                **self._wanted,
                name: TensorType(wanted.dtype, (None, *wanted.shape[1:])),
            }
        values = [self.value(row, name) for row in self.rows()]
        self._wanted = {**self._wanted, name: wanted}
        if not values:
            raise UsageError("There is no row below the header. Check that it is the right file.")
        if len({it.shape for it in values}) > 1:
            raise UsageError(f"The cells of column {name} differ in length. Pad them.")
        batch = np.concatenate(values) if wanted.shape else np.stack(values)
        if len(values) > 1 and wanted.shape in ((), (1, *(wanted.shape or ())[1:])):
            raise UsageError(
                f"The table has {counted(len(values), 'row')}, but {name} takes one at a time. "
                "Keep one row, or run each as a sample."
            )
        return fitting.check_shape(values[0] if wanted.shape == () else batch, wanted)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)]


def _find_header(path: Path, names: list[str]) -> _Header:
    """The row near the top, and the separator, that name the most inputs."""
    candidates, failure = [], None
    for separator in reversed(SEPARATORS):
        try:
            with closing(_rows(path, separator)) as rows:
                for row in islice(rows, MAX_TITLE_ROWS + 1):
                    with suppress(UsageError):
                        candidates.append(_Header(separator, row, match_names(row.cells, names)))
        except UsageError as error:  # quotes that make no sense with this separator
            failure = failure or error
    best = max(candidates, key=lambda it: len(it.columns), default=None)
    if best and best.columns:
        return best
    raise failure or UsageError(
        f"No column is named after an input. Head the columns {listed(names)}."
    )


def _rows(path: Path, separator: str) -> Generator[SheetRow]:
    with opened(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", newline=None)
        reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
        try:
            for cells in reader:
                check_cancelled()
                if any(map(str.strip, cells)) or cells == [""]:  # a lone "" is a missing value
                    yield SheetRow(reader.line_num, cells)
        except csv.Error as error:
            raise UsageError(f"Line {reader.line_num} is not CSV: {error}. Correct it.") from error
        except UnicodeDecodeError as error:
            raise FileError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def _lines(text: io.TextIOWrapper) -> Iterator[str]:
    while line := text.readline(MAX_TABLE_LINE_LETTERS + 1):
        if len(line) > MAX_TABLE_LINE_LETTERS:
            raise LimitError(
                f"A line has more than {MAX_TABLE_LINE_LETTERS:,} characters. Use a .npz file."
            )
        yield line
