"""Chooses how to read a run's outputs, unless the user has."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from framewalk.errors import UsageError
from framewalk.presentation.results import boxes, classes, masks, points, waveforms
from framewalk.presentation.results.choices import ResultChoices
from framewalk.presentation.results.reading import ResultReading
from framewalk.presentation.results.run_values import RunValues
from framewalk.presentation.text import with_type
from framewalk.wording import counted, listed

_LIKELY = 3  # and above is suggested; 0 cannot be read so, and the rest can be chosen
_ELEMENTS_SHOWN = 16


class _ResultView(NamedTuple):
    likelihood: Callable[[str, RunValues], int]
    read: Callable[[str, RunValues, ResultChoices], ResultReading]
    needs: str


_VIEWS = {
    "boxes": _ResultView(boxes.likelihood, boxes.read, boxes.NEEDS),
    "mask": _ResultView(masks.likelihood, masks.read, masks.NEEDS),
    "points": _ResultView(points.likelihood, points.read, points.NEEDS),
    "waveform": _ResultView(waveforms.likelihood, waveforms.read, waveforms.NEEDS),
    "classes": _ResultView(classes.likelihood, classes.read, classes.NEEDS),
}


def read_results(values: RunValues, choices: ResultChoices) -> ResultReading:
    """Raises if the chosen view or the chosen labels do not fit the outputs."""
    with np.errstate(all="ignore"):
        ranks = {
            (view, name): rank
            for view in _VIEWS
            if choices.view in (None, view)
            for name in values.numbers
            if (rank := _VIEWS[view].likelihood(name, values))
        }
        wanted = {key: it for key, it in ranks.items() if key[1] == choices.output} or ranks
        if choices.view is None:
            has_labels = choices.labels is not None  # which says that there are classes
            wanted = {
                key: it
                for key, it in wanted.items()
                if it >= _LIKELY or (has_labels and key[0] == "classes")
            }
        if choices.view in _VIEWS and not wanted:
            needs = _VIEWS[choices.view].needs
            raise UsageError(f"The {choices.view} view needs {needs}. Choose another view.")
        if not wanted:
            return _plain(values)
        view, name = max(wanted, key=wanted.__getitem__)
        reading = _VIEWS[view].read(name, values, choices)
    outputs = [output for each, output in ranks if each == view]
    notes = [note for note in reading.notes if note]
    if choices.view is not None and name != choices.output and len(outputs) > 1:
        notes.insert(0, f"Suggested output: {name}.")
    if values.made_up:
        notes.insert(0, f"It answers a made-up value of {listed(values.made_up)}, not real data.")
    is_suggested = choices.view is None
    return replace(reading, notes=notes, output=name, outputs=outputs, is_suggested=is_suggested)


def _plain(values: RunValues) -> ResultReading:
    rows = [(name, with_type(it, _ELEMENTS_SHOWN)) for name, it in values.outputs.items()]
    return ResultReading("values", counted(len(rows), "output"), ("Output", "Value"), rows)
