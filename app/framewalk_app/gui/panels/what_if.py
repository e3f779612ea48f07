"""The What If panel: change a value, run on, and set the result beside the original."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QPushButton

from framewalk.debug.moment import Moment
from framewalk.debug.run import Run
from framewalk.debug.steps import Output
from framewalk.errors import FramewalkError
from framewalk.ops.values import Value
from framewalk.presentation import comparing, lookup, watches
from framewalk.presentation.describe import describe_when
from framewalk.presentation.statistics import in_brief
from framewalk.wording import shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import value_cell
from framewalk_app.gui.widgets.controls import ElidedLabel, ErrorLine, centred_note, named, row
from framewalk_app.gui.widgets.lazy_table import Cell, Heading, LazyTable
from framewalk_app.gui.widgets.style import current_theme

_HEADINGS = (
    Heading("", 230, has_names=True),
    Heading("Original", 210),
    Heading("What-if", 210),
    Heading("Difference"),
)


class _Pair(NamedTuple):
    title: str
    original: Value
    altered: Value


class WhatIfPanel(Panel):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._output: Output | None = None
        self.subject = ElidedLabel("strong", Qt.TextElideMode.ElideLeft)
        self.value = named(QLineEdit(), "New value")
        self.value.setToolTip("A number, a list, true or false, or an expression such as value * 2")
        self.index = named(QLineEdit(placeholderText="at index: all"), "Index")
        self.index.setMaximumWidth(110)
        self.apply, self.flip = QPushButton("Change"), QPushButton("Flip")
        self.flip.setToolTip("Take the other branch")
        for signal in (self.value.returnPressed, self.index.returnPressed, self.apply.clicked):
            signal.connect(self._apply)
        self.flip.clicked.connect(self._flip)
        self.error, self.note = ErrorLine(), centred_note()
        self.table = LazyTable("The two runs", lambda: True)
        self.body.addLayout(
            row(self.subject, self.value, self.index, self.apply, self.flip, stretch=self.value)
        )
        self.body.addWidget(self.error)
        self.body.addWidget(self.table, 1)
        self.body.addWidget(self.note, 1)
        self.follow(document.position_changed, document.selection_changed, document.watches_changed)

    def refresh(self) -> None:
        run, branches = self.session.run, self.session.what_if
        self._output = None
        if run is None:
            self.show_hint(
                "During a run, change a value or a predicate here, and run on to see what follows."
            )
            return
        self._offer_change(run.now)
        self.table.setVisible(branches.altered is not None)
        self.note.setVisible(branches.altered is None)
        self.note.setText(
            "Change the selected tensor and press F5. "
            "The original run is kept, to compare and return to."
        )
        if branches.original is not None and branches.altered is not None:
            rows = [
                _outcomes(branches.original, branches.altered),
                *map(_cells, self._pairs(run, branches.original, branches.altered)),
            ]
            self.table.show_cells(_HEADINGS, len(rows), lambda number, column: rows[number][column])

    def _offer_change(self, now: Moment) -> None:
        output = lookup.last_output(now, self.session.selection.tensor or "")
        value = output.value if output else None
        self._output = output if isinstance(value, np.ndarray) else None
        for widget in (self.value, self.index, self.apply):
            widget.setEnabled(self._output is not None)
        self.flip.setVisible(
            isinstance(value, np.ndarray) and value.dtype == bool and value.size == 1
        )
        self.index.setVisible(isinstance(value, np.ndarray) and value.size > 1)
        self.error.say("")
        self.subject.say(
            f"What if {shortened(self._output.name.removesuffix(':0'), 40)} were"
            if self._output
            else ""
        )
        wanted = (
            f"It is {in_brief(value)[0]}{describe_when(self._output.step)}"
            if self._output
            else "Select a node that has a value at this position"
        )
        self.value.setPlaceholderText(wanted)

    def _flip(self) -> None:
        if self._output is not None and self.session.run is not None:
            self._change("false" if self._output.value.item() else "true", "")

    def _apply(self) -> None:
        self._change(
            self.value.text(), self.index.text().strip("[] ") if self.index.isVisible() else ""
        )

    def _change(self, text: str, index: str) -> None:
        run, output = self.session.run, self._output
        if run is None or output is None:
            return
        try:
            value = watches.altered(run.now, output, text, index)
        except FramewalkError as error:
            self.error.say(error.message)
            return
        name = output.name.removesuffix(":0") + (f"[{index}]" if index else "")
        self.value.clear()
        self.session.what_if.change(
            output.name, value, f"{name} = {text.strip()[:60]}{describe_when(output.step)}"
        )

    def _pairs(self, shown: Run, original: Run, altered: Run) -> Iterator[_Pair]:
        """The outputs as far as each run has got, and the rest at the same place in both."""
        document, runs = self.document, (original, altered)
        ends = [run.at(len(run.recording)) for run in runs]
        for tensor in map(str, shown.spec.request.fetches):
            yield _Pair(
                f"Output {document.session.model.public_name(tensor)}",
                *(_value(end, tensor) for end in ends),
            )
        places = [
            shown.now if run is shown else comparing.same_place(shown.now, run) for run in runs
        ]
        if document.session.selection.tensor is not None:
            yield _Pair(
                f"Here, {shortened(document.session.selection.tensor.removesuffix(':0'), 32)}",
                *(_value(place, document.session.selection.tensor) for place in places),
            )
        for watch in document.session.watches:
            yield _Pair(f"Here, {watch}", *(_watched(place, watch) for place in places))


def _value(moment: Moment | None, tensor: str) -> Value:
    output = lookup.last_output(moment, tensor) if moment else None
    return output.value if output else None


def _watched(moment: Moment | None, watch: str) -> Value:
    with suppress(FramewalkError):
        return watches.watched(watch, moment) if moment else None
    return None


def _outcomes(original: Run, altered: Run) -> list[Cell]:
    theme = current_theme()
    cells = [
        Cell(comparing.outcome(run), theme.error if run.final_fault else "")
        for run in (original, altered)
    ]
    is_over = original.is_over and altered.is_over
    return [
        Cell("The run"),
        *cells,
        Cell("" if is_over else "F5 runs on with the one on show", theme.muted),
    ]


def _cells(pair: _Pair) -> list[Cell]:
    absent = Cell("not reached", current_theme().muted)
    values = [
        absent if value is None else value_cell(value) for value in (pair.original, pair.altered)
    ]
    return [Cell(pair.title), *values, Cell(comparing.gap(pair.original, pair.altered))]
