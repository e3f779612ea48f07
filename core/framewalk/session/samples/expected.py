"""The answer that each sample should get, and whether it did."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from framewalk.compare.gaps import gap_between
from framewalk.dtypes import Array
from framewalk.errors import FileError, UsageError
from framewalk.formats import feeds, fitting
from framewalk.formats.columns import NamedTable, NoColumns
from framewalk.formats.labels import Labels
from framewalk.formats.series import file_series, names_in
from framewalk.graph.quantisation import Quantisation
from framewalk.graph.types import TensorType
from framewalk.ops.values import is_inexact
from framewalk.presentation.text import elements_text
from framewalk.wording import counted

_HEADINGS = ("expected", "label", "labels", "target", "targets", "class", "y_true", "y")
_FILE_HEADINGS = ("file", "filename", "file_name", "path", "image", "name", "id")
_ANY, _TEXT = TensorType(None, None), TensorType("string", ())


class Judgement(NamedTuple):
    """Whether one sample's output is as expected."""

    is_right: bool | None  # None if nothing is expected
    text: str  # such as "3, not 5"


def read_expected(
    path: Path, output: str, is_text: bool, samples: int, files: Sequence[str]
) -> list[Any]:
    """An array or a word for each sample. `files` are the samples' own, if they are a folder's."""
    if path.is_dir():
        if not files or not all("/" in it for it in files):
            raise UsageError(f"{path} does not hold each sample in a class's folder. Give a file.")
        return _values([it.split("/")[-2] for it in files], is_text)
    headings, suffix = list(dict.fromkeys((output, *_HEADINGS))), path.suffix.lower()
    if suffix not in (".npy", ".npz", ".json", ".jsonl"):
        with feeds.naming(path):
            with suppress(NoColumns):
                return _column(path, headings, is_text, files)
            with suppress(NoColumns):  # or its numbers would pass for classes
                key = next(iter(NamedTable(path, dict.fromkeys(_FILE_HEADINGS, _TEXT)).columns))
                raise UsageError(
                    f"It has a column {key}, but none headed expected or label. Add one."
                )
            text = feeds.read_text(path)
        lines = [it.strip().strip('"') for it in text.split("\n") if it.strip(" \t,;")]
        if is_text or not any(map(_starts_with_number, lines)):
            return lines
    name = next(iter(names_in(path, dict.fromkeys(headings, _ANY))[0]), output)
    if len(values := _rows(path, name)) == 1 and samples > 1 and np.size(values[0]) == samples:
        return list(np.ravel(values[0]))  # they were saved as one row
    return values


def _rows(path: Path, name: str) -> list[Any]:
    with feeds.naming(path), closing(file_series(path, _ANY, name).readers(0)) as readers:
        return [
            _word(it) if it.dtype == object and it.size == 1 else it
            for it in (read() for read in readers)
        ]


def _starts_with_number(text: str) -> bool:
    first = re.split(r"[\s,;|]", text.strip("\"'[ "))[0]
    return first[-1:].isdigit() and fitting.parse_number(first) is not None


def _word(value: Array) -> str:
    return str(value.item().decode(errors="replace"))


def _column(path: Path, headings: list[str], is_text: bool, files: Sequence[str]) -> list[Any]:
    heading = next(iter(NamedTable(path, dict.fromkeys(headings, _TEXT)).columns))
    keys = dict.fromkeys(_FILE_HEADINGS if files else (), _TEXT)
    table = NamedTable(path, {**keys, heading: _TEXT if is_text else _ANY})
    rows = list(table.rows())
    values: list[Any] = [table.cell(row, heading).strip() for row in rows]
    if not is_text and any(map(_starts_with_number, values)):
        values = [table.value(row, heading) for row in rows]
    key = next((it for it in table.columns if it != heading), None)
    if key is None:
        return values
    named: dict[str, list[Any]] = {}
    for row, value in zip(rows, values, strict=True):
        for spelling in _spellings(table.cell(row, key)):
            named.setdefault(spelling, []).append(value)
    return [_only(named, it, key) for it in files]


def _spellings(file: str) -> list[str]:
    """From its whole path down to its bare name."""
    path = PurePosixPath(file.strip().replace("\\", "/").casefold())
    return list(
        dict.fromkeys([*("/".join(path.parts[at:]) for at in range(len(path.parts))), path.stem])
    )


def _only(named: dict[str, list[Any]], file: str, key: str) -> Any:
    found = next((named[it] for it in _spellings(file) if it in named), [])
    if len(found) != 1:
        raise UsageError(f"Column {key} names {file} {counted(len(found), 'time')}. Name it once.")
    return found[0]


def _values(words: list[str], is_text: bool) -> list[Any]:
    is_numbers = not is_text and all(it.isascii() and it.isdigit() for it in words)
    return [np.array(int(it)) for it in words] if is_numbers else words


class SampleJudge:
    """Reads one output as an answer, and compares it with any that is expected."""

    def __init__(
        self,
        expected: Sequence[Any] | None,
        place: int,
        tolerance: float,
        labels: Labels | None,
        wanted: TensorType,
    ) -> None:
        """`place` is the output's among a run's, and `wanted` its type."""
        self.place, self._tolerance, self._labels = place, tolerance, labels
        self._quantisation: Quantisation | None = getattr(wanted, "quantisation", None)
        self._is_text = wanted.dtype == "string"
        self.expected = None if expected is None else list(map(self._flat, expected))
        self._names: Mapping[int, str] | None = None  # once the number of classes is known
        arrays = [it for it in self.expected or () if not isinstance(it, str)]
        self._are_bits = not self._is_text and all(((it == 0) | (it == 1)).all() for it in arrays)
        self._is_one_hot = self._are_bits and all(it.size > 1 == it.sum() for it in arrays)
        self.rule = ""  # how the last one was judged

    def _flat(self, value: Any) -> Array | str:
        if self._is_text:
            return fitting.fit_dtype(np.array(value, object), "string").ravel()
        if not isinstance(value, str):
            return np.ravel(value)
        if self._labels is None:
            raise UsageError(
                f"The expected value {fitting.quoted(value)} is not a number. Give a file of "
                "labels as well, or head a table's column expected or label."
            )
        return value

    def judge(self, number: int, output: Array) -> Judgement | None:
        if not isinstance(output, np.ndarray):
            raise UsageError(
                "The output is not a tensor. Expect values of one that is read from it."
            )
        got = np.ravel(self._quantisation.real(output) if self._quantisation else output)
        are_scores = is_inexact(got) and got.size == max(output.shape, default=1)
        if self.expected is None:
            with suppress(FileError):  # the labels are of something else, such as boxes
                if are_scores and got.size > 1:
                    self._name_classes(got.size)
                    return Judgement(None, self._top(got)[1])
            return None
        self._name_classes(max(got.size, 2) if is_inexact(got) else None)
        want = np.asarray(self.expected[number])
        is_class = want.size == 1 and not self._is_text and want[0] % 1 == 0
        is_marked = self._is_one_hot and want.size == got.size
        if are_scores and got.size > 1 and (is_class or is_marked):
            self.rule, wanted = "by the top class", int(want[0] if is_class else want.argmax())
            top, name = self._top(got)
            return _verdict(top == wanted, name, self._name(wanted))
        if want.size != got.size:
            return Judgement(False, f"{counted(got.size, 'value')}, not {want.size:,}")
        if are_scores and self._are_bits and not np.isnan(got).any():
            self.rule, got = "by whether a score is above 0.5", (got > 0.5).astype(int)
        elif self._quantisation and want.dtype.kind in "iu":
            got = output.ravel()
        elif is_inexact(got):
            self.rule = self.rule or f"to a relative error of {self._tolerance:g}"
            gap = gap_between(got, want.astype(np.result_type(want, np.float32)), self._tolerance)
            return Judgement(not gap.text, gap.text or "as expected")
        texts = (
            self._name(int(it[0])) if is_class else elements_text(it.squeeze())
            for it in (got, want)
        )
        return _verdict(np.array_equal(got, want), *texts)

    def _name_classes(self, count: int | None) -> None:
        """Labels mean something only beside the number of classes, which the first run shows."""
        if self._names is not None or self._labels is None or self._is_text:
            return
        has_words = any(isinstance(it, str) for it in self.expected or ())
        if self.expected is not None and not has_words and count in (None, 2):
            self._names = {}  # they may be no classes at all
            return
        names = (self._labels.of_classes(count) if count else self._labels.of_ids())[0]
        numbers = {name.casefold(): at for at, name in reversed(list(names.items()))}
        for at, word in enumerate(expected := self.expected or []):
            if isinstance(word, str):
                if word.casefold() not in numbers:
                    raise UsageError(
                        f"Sample {at} expects {fitting.quoted(word)}, which {self._labels.origin} "
                        "lacks. Correct one of them."
                    )
                expected[at] = np.array([numbers[word.casefold()]])
        self._names = names

    def _name(self, number: int) -> str:
        return (self._names or {}).get(number, str(number))

    def _top(self, scores: Array) -> tuple[int | None, str]:
        top = None if np.isnan(scores).any() else int(scores.argmax())
        return top, "NaN" if top is None else self._name(top)


def _verdict(is_right: bool, got: str, wanted: str) -> Judgement:
    return Judgement(is_right, got if is_right else f"{got}, not {wanted}")
