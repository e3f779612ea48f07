"""The names of a model's classes, from a file or from the model itself."""

import ast
import csv
import json
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from framewalk.errors import FileError, FramewalkError
from framewalk.formats.model_file import ModelFile
from framewalk.formats.reading import decode_text, read_bytes
from framewalk.formats.sandbox import Sandbox
from framewalk.formats.spreadsheets import SEPARATORS
from framewalk.limits import MAX_LABEL_BYTES, MAX_LABEL_FILES
from framewalk.wording import counted

_NAME_COLUMNS = ("displayname", "classname", "labelname", "name", "label", "class", "category")
_NUMBER_COLUMNS = ("index", "id", "classid", "labelid", "number", "idx", "")
_NAME_KEYS = ("id2label", "labels", "names", "classes", "class_names", "categories")
_NUMBER_FIRST = re.compile(r"([0-9]{1,9})(?:\s*([:=])\s*|[.)]?\s+)(.+)")
_NUMBER_LAST = re.compile(r"(.*[^\s:=])\s*[:=]\s*([0-9]{1,9})")
_MAP_FIELD = re.compile(r"""\b(id|name|display_name)\s*:\s*(?:([0-9]{1,9})|"([^"]*)"|'([^']*)')""")
_WRAPPING = re.compile(r"sep=.?|```\w*")
_BACKGROUND = re.compile(r"_*(background|dummy|\?\?\?)_*", re.IGNORECASE)
_ABOUT_LABELS = re.compile(r"label|class|categor|^names$", re.IGNORECASE)
_MAX_TITLE_ROWS = 3


@dataclass(frozen=True)
class Labels:
    """Labels as they were written. Only the number of classes can settle some of their meaning."""

    origin: str
    lines: Sequence[str] = ()  # with any empty ones between them
    numbered: Mapping[int, str] | None = None

    def of_classes(self, count: int) -> tuple[Mapping[int, str], str]:
        """By class, and a note on anything that was assumed to make them fit."""
        if (numbered := self.numbered) is not None:
            if max(numbered) < count and 2 * len(numbered) > count:
                lacking = count - len(numbered)
                return numbered, f"It has no label for {lacking:,} of the classes." * bool(lacking)
            if sorted(numbered) == list(range(1, count + 1)):
                names = self.lines or [numbered[it] for it in sorted(numbered)]
                return dict(enumerate(names)), "Its number 1 is taken for class 0."
            raise FileError(
                f"{self.origin} numbers its labels from {min(numbered):,} to {max(numbered):,}, "
                f"but the classes go from 0 to {count - 1:,}. Check that it is this model's file."
            )
        filled = list(filter(None, self.lines))
        for names in (filled, self.lines, [it for it in filled if not it.startswith("#")]):
            if len(names) == count:
                return dict(enumerate(names)), ""
        if 0 < len(filled) - count <= _MAX_TITLE_ROWS + 1 and _is_heading(filled[-count - 1]):
            return dict(enumerate(filled[-count:])), ""
        if len(filled) == count + 1 and _BACKGROUND.fullmatch(filled[0]):
            return dict(enumerate(filled[1:])), f"Its first line, {filled[0]}, is left out."
        advice = "Remove any title" if len(filled) > count else "Add any background class"
        raise FileError(
            f"{self.origin} has {counted(len(filled), 'label')}, but there are {count:,} classes. "
            f"{advice}, or check that it is this model's file."
        )

    def of_ids(self) -> tuple[Mapping[int, str], str]:
        """As `of_classes`, for a model that gives only the number of a class."""
        if self.numbered is not None:
            return self.numbered, ""
        for place, line in enumerate(self.lines):
            if not line or line.startswith("#") or (place == 0 and _is_heading(line)):
                raise FileError(
                    f"{self.origin} has {f'the line {line[:40]}' if line else 'an empty line'}, "
                    "which may or may not stand for a class. Remove it, or number the labels."
                )
        note = f"Its first line, {self.lines[0][:40]}, is taken for class 0."
        return dict(enumerate(self.lines)), note


def read_labels(path: Path) -> Labels:
    return parse_labels(decode_text(read_bytes(path, MAX_LABEL_BYTES), path), path.name)


def parse_labels(text: str, origin: str) -> Labels:
    if "\0" in text:
        raise FileError(f"{origin} is not UTF-8 text. Save it again as UTF-8.")
    start = re.sub(r"(?m)^(```|//|#).*", "", text).lstrip()  # a comment, or a fence of Markdown
    if re.match(r"""\[\s*["'{\[\]0-9]|\{\s*["'0-9}]""", start):
        labels = _from_data(_data(start, origin), origin)
    elif re.search(r"^\s*item\s*:?\s*\{", text, re.MULTILINE):
        labels = _from_label_map(text, origin)
    else:
        labels = _from_lines(text, origin)
    if not labels.numbered and not any(labels.lines):
        raise FileError(f"{origin} holds no labels. Write one on each line.")
    return labels


def labels_within(file: ModelFile) -> list[Labels]:
    """Whatever the model carries that is named like labels, and can be read as such."""
    found = []
    for origin, text in _texts_within(file):
        with suppress(FramewalkError):
            found.append(parse_labels(text, origin))
    return found


def _texts_within(file: ModelFile) -> Iterator[tuple[str, str]]:
    for key, text in file.metadata.items():
        if _ABOUT_LABELS.search(key) and len(text) <= MAX_LABEL_BYTES:
            yield f"the model's metadata {key}", text
    if file.path is None:
        return
    if file.format.startswith("SavedModel"):
        folder = file.path.parent
        assets = sorted(it for it in folder.glob("assets*/*") if _ABOUT_LABELS.search(it.name))
        for path in assets[:MAX_LABEL_FILES]:
            with suppress(FramewalkError):
                data = read_bytes(Sandbox(folder).readable(bytes(path)), MAX_LABEL_BYTES)
                yield f"the model's asset {path.name}", decode_text(data, path)
    elif file.converted is not None:  # TensorFlow Lite's metadata appends its files as a ZIP
        damaged = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)
        with suppress(FramewalkError, *damaged), zipfile.ZipFile(file.path) as archive:
            members = [it for it in archive.infolist() if _ABOUT_LABELS.search(it.filename)]
            for member in members[:MAX_LABEL_FILES]:
                is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if is_plain and member.file_size <= MAX_LABEL_BYTES:
                    with archive.open(member) as packed:
                        text = decode_text(packed.read(MAX_LABEL_BYTES), file.path)
                    yield f"the model's file {member.filename}", text


# JSON, Python's literals, and the Object Detection API's label maps


def _data(text: str, origin: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text)
        raise FileError(f"{origin} starts like JSON, but is not: {error}. Correct it.") from error


def _from_data(data: Any, origin: str) -> Labels:
    if isinstance(data, dict):
        inner = (data.get(key) for key in _NAME_KEYS)
        data = next((it for it in inner if isinstance(it, list | dict)), data)
    if isinstance(data, list) and all(isinstance(it, str | int) for it in data):
        return Labels(origin, [str(it) for it in data])
    pairs: list[tuple[Any, Any]] = [(None, None)]
    if isinstance(data, list) and all(isinstance(it, dict) for it in data):
        pairs = [(it.get("id"), it.get("name")) for it in data]
    elif isinstance(data, dict) and all(isinstance(it, int) for it in data.values()):
        pairs = [(number, name) for name, number in data.items()]
    elif isinstance(data, dict):  # Keras's ImageNet index has a code before each name
        pairs = [(key, it[-1] if isinstance(it, list) and it else it) for key, it in data.items()]
    if not all(_number(str(it)) is not None and isinstance(name, str) for it, name in pairs):
        raise FileError(
            f'{origin} is not a list of labels. Write ["cat", "dog"] or {{"0": "cat", "1": "dog"}}.'
        )
    return _numbered(origin, pairs)


def _from_label_map(text: str, origin: str) -> Labels:
    pairs = []
    for item in re.split(r"\bitem\s*:?\s*\{", re.sub(r"(?m)^[ \t]*#.*", "", text))[1:]:
        found = reversed(_MAP_FIELD.findall(item))  # an item's own come before its key points'
        fields = {key: "".join(values) for key, *values in found}
        name = fields.get("display_name") or fields.get("name")
        if not name or "id" not in fields:
            raise FileError(f"An item of {origin} lacks its id or its name. Add it.")
        pairs.append((fields["id"], name))
    return _numbered(origin, pairs)


def _numbered(origin: str, pairs: Sequence[tuple[Any, str]], lines: Sequence[str] = ()) -> Labels:
    names: dict[int, str] = {}
    for written, name in pairs:
        if (number := _number(str(written))) is None:
            raise FileError(f"{origin} gives {name[:40]} no class's number. Give it one, from 0.")
        if names.setdefault(number, name) != name:
            raise FileError(f"{origin} gives the number {number} to two labels. Correct one.")
    return Labels(origin, lines, names)


# Lines and tables


def _from_lines(text: str, origin: str) -> Labels:
    lines = [line.strip() for line in text.replace("\r\n", "\n").split("\n")]
    # A spreadsheet pads rows with separators, but in a list of characters one is a label.
    lines = [it.rstrip(f"{SEPARATORS} ") if len(it) > 1 else it for it in lines]
    lines = [line for line in lines if not _WRAPPING.fullmatch(line)]
    filled = list(filter(None, lines))
    for mark in SEPARATORS:
        if filled and mark in filled[-1] and (labels := _from_table(filled, mark, origin)):
            return labels
    for titles in range(min(_MAX_TITLE_ROWS, len(filled) // 2) + 1):
        if labels := _from_numbered_lines(list(map(_unquoted, filled[titles:])), origin, titles):
            return labels
    inner = "\n".join(lines).strip("\n").split("\n")
    return Labels(origin, list(map(_unquoted, inner)))


def _from_numbered_lines(lines: list[str], origin: str, titles: int) -> Labels | None:
    first = [found for line in lines if (found := _NUMBER_FIRST.fullmatch(line))]
    last = [found for line in lines if (found := _NUMBER_LAST.fullmatch(line))]
    if len(first) == len(lines) > 1:
        pairs = [(it[1], _unquoted(it[3])) for it in first]
        if first[0][2] or int(pairs[0][0]) == 0:
            return _numbered(origin, pairs)
        # In "1 star" and "5 euros" the number may be a part of the label.
        numbers = [int(number) for number, _ in pairs]
        is_count = numbers[:2] == [1, 2] and numbers == sorted({*numbers}) and not titles
        is_list = is_count and (numbers[-1] == len(numbers) or len(numbers) > 20)
        return _numbered(origin, pairs, lines) if is_list else None
    if len(last) == len(lines) > 1:
        return _numbered(origin, [(it[2], _unquoted(it[1])) for it in last])
    return None


def _from_table(lines: list[str], mark: str, origin: str) -> Labels | None:
    """None unless it is one: a label may well hold a comma."""
    try:
        cells = list(csv.reader((f"{it}\n" for it in lines), delimiter=mark, skipinitialspace=True))
    except csv.Error as error:
        raise FileError(f"{origin} is not CSV: {error}. Write one label on each line.") from error
    rows = [[cell.strip() for cell in row] for row in cells if any(row)]
    if len(lines) == len(rows) == 1:
        return Labels(origin, rows[0])
    for place, row in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        heads, body = list(map(_column_key, row)), rows[place + 1 :]
        numbers = _numbers_in(body, heads)
        named = [heads.index(it) for it in _NAME_COLUMNS if it in heads]
        named = [it for it in named if it != numbers]
        if named and len(row) > 1 and body and _number(row[numbers or 0]) is None:
            if any(not named[0] < len(it) <= len(row) for it in body):
                raise FileError(
                    f"The rows of {origin} do not all have the header's {len(row)} cells. "
                    "Give each a label, in quotes if it holds the separator."
                )
            names = [it[named[0]] for it in body]
            if numbers is None:
                return Labels(origin, names)
            return _numbered(origin, list(zip((it[numbers] for it in body), names, strict=True)))
    for titles in range(min(_MAX_TITLE_ROWS, len(rows) // 2) + 1):
        body = rows[titles:]
        if all(len(it) > 1 and _number(it[0]) is not None for it in body):
            return _numbered(origin, [(it[0], ", ".join(it[1:])) for it in body])
        if all(len(it) == 2 and _number(it[1]) is not None for it in body):
            return _numbered(origin, [(it[1], it[0]) for it in body])
    return None


def _numbers_in(body: list[list[str]], heads: list[str]) -> int | None:
    """The column that numbers the classes. Any other column of numbers, such as a count, is not."""
    for column in (heads.index(it) for it in (*_NUMBER_COLUMNS, "label", "class") if it in heads):
        if all(column < len(it) and _number(it[column]) is not None for it in body):
            return column
    return None


def _number(cell: str) -> int | None:
    """A spreadsheet may have written it as a float."""
    with suppress(ValueError):
        if (number := float(cell)).is_integer() and 0 <= number < 2**31:
            return int(number)
    return None


def _column_key(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _is_heading(line: str) -> bool:
    return _column_key(line) in (*_NAME_COLUMNS, *map(_column_key, _NAME_KEYS))


def _unquoted(line: str) -> str:
    if len(line) > 2 and line[0] == line[-1] in "\"'":
        return line[1:-1].replace(line[0] * 2, line[0])
    return line
