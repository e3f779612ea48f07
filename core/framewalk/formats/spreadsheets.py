"""A table of numbers in text, as programs and spreadsheets save it."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats.fitting import Number, from_items, matches, parse_number, quoted
from framewalk.graph.types import Dim, Shape, TensorType
from framewalk.limits import MAX_RANK
from framewalk.wording import counted

SEPARATORS = "\t;|,"  # the comma last, since beside any other it is a decimal mark
_DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
# Digits in threes. Each has two marks, so it shows which one separates thousands.
_GROUPED = {
    ",": re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+(\.\d+|,\d{3})"),
    ".": re.compile(r"[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+|\.\d{3})"),
}
_IN_THREES = re.compile(r"[-+−]?[1-9]\d{0,2}([,.])\d{3}(?:\1\d{3})*(?:(?!\1)[,.]\d+)?")
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)[\xa0\u202f](?=\d{3}(?!\d))")  # no-break, between thousands
# A mistyped or missing number in the first row must not pass for a title.
_LIKE_DATA = re.compile(r"[-+−.(\[$€£]*\d[^ ]*|#?(n/?a|null|none|\S+[!?])|[-?]", re.IGNORECASE)


class SheetRow(NamedTuple):
    """A row of text, and the line of the file on which it ends."""

    line: int
    cells: list[str]


def parse_table(text: str, wanted: TensorType) -> Array:
    rows, plain = _data_rows(text)
    numbers = [number for row in rows for number in _numbers(row, rows[0], plain)]
    shape = _table_shape(len(rows), len(rows[0].cells), wanted.shape)
    return from_items(numbers, wanted.dtype).reshape(shape)


def table_rows(text: str, wanted: TensorType) -> list[Callable[[], Array]]:
    """What reads each row as a value of its own, so that a bad one spoils no other."""
    rows, plain = _data_rows(text)
    usual = Counter(len(it.cells) for it in rows).most_common(1)[0][0]
    pattern = next(it for it in rows if len(it.cells) == usual)
    shape = _table_shape(1, usual, wanted.shape)
    if not matches(shape, wanted.shape):
        raise UsageError(
            f"A row has {counted(usual, 'value')}, but the input takes {wanted}. "
            "Keep only its columns, with no labels or index."
        )

    def read(row: SheetRow) -> Array:
        return from_items(_numbers(row, pattern, plain), wanted.dtype).reshape(shape)

    return [partial(read, row) for row in rows]


def _data_rows(text: str) -> tuple[list[SheetRow], Callable[[str], str]]:
    rows = list(dropwhile(_is_title, _rows(text)))
    if not rows:
        raise UsageError("There is no row of numbers. Check that it is the right file.")
    _check_first_row(rows)
    return rows, number_style(lambda: ((row.line, cell) for row in rows for cell in row.cells))


def _rows(text: str) -> list[SheetRow]:
    """The rows that hold something, without their trailing empty cells."""
    text = _SPACE_IN_NUMBER.sub("", text)
    lines = text.split("\n")
    last = next((line for line in reversed(lines) if any(map(str.isalnum, line))), "")
    sample = re.sub(r'"[^"]*"', "", last)
    separator = next((mark for mark in SEPARATORS if mark in sample.strip(" ")), " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            check_cancelled()
            # A leading apostrophe is how a spreadsheet keeps -inf from being a formula.
            cells = [cell.strip().removeprefix("'") for cell in cells]
            # A lone "" is not a blank line, but a missing value in a table of one column.
            while cells and not cells[-1] and lines[reader.line_num - 1] != '""':
                cells.pop()
            if cells:
                rows.append(SheetRow(reader.line_num, cells))
    except csv.Error as error:
        raise UsageError(f"Line {reader.line_num} is not CSV: {error}. Correct it.") from error
    return rows


def _is_title(row: SheetRow) -> bool:
    first = next(filter(None, row.cells), "")
    if not first or _LIKE_DATA.fullmatch(first) or parse_number(first) is not None:
        return False
    numbers = [cell for cell in row.cells if parse_number(cell.replace(",", ".")) is not None]
    return 2 * len(numbers) < len(row.cells) - 1 or not numbers or first.startswith("#")


def _check_first_row(rows: list[SheetRow]) -> None:
    """pandas heads unnamed columns with their numbers, which would pass for one more sample."""
    line, cells = rows[0]
    is_numbering = len(rows) > 1 < len(cells) and cells == list(map(str, range(len(cells))))
    if is_numbering and all("." in cell for cell in rows[1].cells):
        raise UsageError(
            f"Line {line} looks like column numbers. Remove it, or write 0.0 if it is data."
        )


def number_style(cells: Callable[[], Iterable[tuple[int, str]]]) -> Callable[[str], str]:
    """What rewrites one of these cells with a decimal point, and nothing between thousands.

    `cells` gives each with its line. One such as 1,200.25 settles what 1,200 means.
    """
    comma, has_point, is_decimal = None, False, False
    for line, cell in cells():
        if "," not in cell and "." not in cell:
            continue
        check_cancelled()
        if mark := next((it for it in _GROUPED if _GROUPED[it].fullmatch(cell)), ""):
            return _without_thousands(cells(), mark, cell)
        has_point = has_point or "." in cell
        if _DECIMAL_COMMA.fullmatch(cell := _SPACE_IN_NUMBER.sub("", cell)):
            comma = comma or (line, cell)
            is_decimal = is_decimal or not _MAYBE_THOUSANDS.fullmatch(cell)
    if comma and (has_point or not is_decimal):
        raise UsageError(
            f"Line {comma[0]}: the comma in {quoted(comma[1])} could mark decimals or thousands. "
            "Save the file with decimal points, and no separator between thousands."
        )
    return lambda cell: _SPACE_IN_NUMBER.sub("", cell.replace(",", ".") if comma else cell)


def _without_thousands(
    cells: Iterable[tuple[int, str]], mark: str, proof: str
) -> Callable[[str], str]:
    for line, cell in cells:
        check_cancelled()
        if mark in cell and not ((grouped := _IN_THREES.fullmatch(cell)) and grouped[1] == mark):
            raise UsageError(
                f"Line {line}: {quoted(cell)} is not written like {quoted(proof)}. "
                "Save the file with decimal points, and no separator between thousands."
            )
    return lambda cell: cell.replace(mark, "").replace(",", ".")


def _numbers(row: SheetRow, first: SheetRow, plain: Callable[[str], str]) -> list[Number]:
    check_cancelled()
    numbers = []
    for column, cell in enumerate(row.cells, 1):
        number = parse_number(plain(cell))
        if number is None:
            fault = f"holds {quoted(cell)}, which is not a number" if cell else "is empty"
            raise UsageError(
                f"Line {row.line}, column {column} {fault}. "
                "Keep only plain numbers, with no labels, index or totals."
            )
        numbers.append(number)
    if len(numbers) != len(first.cells):
        raise UsageError(
            f"Line {row.line} has {len(numbers)} values, but line {first.line} has "
            f"{len(first.cells)}. Give each row the same number, and write decimals with a point."
        )
    return numbers


def _table_shape(height: int, width: int, wanted: Shape) -> tuple[int, ...]:
    """A row fills the input's last axes, and the rows fill the others."""
    if wanted is None:
        return tuple(size for size in (height, width) if size != 1)
    rank = len(wanted)
    # A row is the last axis if it can be. Failing that it is several axes, or one value.
    for split in (*reversed(range(rank)), rank) if rank <= MAX_RANK else ():
        rows, columns = _spread(height, wanted[:split]), _spread(width, wanted[split:])
        if rows is not None and columns is not None:
            return (*rows, *columns)
    return height, width


def _spread(count: int, dims: tuple[Dim, ...]) -> tuple[int, ...] | None:
    """Sizes for `dims` that multiply to `count`. Only the last open axis may exceed 1."""
    sizes = [dim if isinstance(dim, int) else 1 for dim in dims]
    open_axes = [axis for axis, dim in enumerate(dims) if not isinstance(dim, int)]
    fixed = math.prod(sizes)
    if open_axes and fixed:
        sizes[open_axes[-1]] = count // fixed
    return tuple(sizes) if math.prod(sizes) == count else None
