"""Finds the labels for a reading: the user's file, or else those that the model carries."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from framewalk.errors import FileError
from framewalk.formats.labels import Labels, read_labels
from framewalk.presentation.results.choices import ResultChoices
from framewalk.presentation.results.run_values import RunValues

_LETTERS = 120


class ClassNames(NamedTuple):
    """Labels by class, and a note of where they are from."""

    names: Mapping[int, str]
    note: str = ""

    def label(self, number: int) -> str:
        """On one line. Empty if it has none."""
        text = " ".join(self.names.get(number, "").split())
        return text if len(text) <= _LETTERS else f"{text[:_LETTERS]}…"

    def name(self, number: int) -> str:
        return self.label(number) or f"class {number}"


def class_names(values: RunValues, choices: ResultChoices, count: int | None) -> ClassNames:
    """`count` is the number of classes, if the outputs tell it. The user's file must fit it."""

    def fitted(labels: Labels, lead: str) -> ClassNames:
        names, note = labels.of_ids() if count is None else labels.of_classes(count)
        return ClassNames(names, f"{lead} from {labels.origin}. {note}".strip())

    if choices.labels is not None:
        return fitted(read_labels(choices.labels), "Labels are")
    for labels in values.labels:
        with suppress(FileError):
            return fitted(labels, "Labels are suggested,")
    return ClassNames({})
