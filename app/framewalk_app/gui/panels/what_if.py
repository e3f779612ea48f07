"""The What If panel: change a value, run on, and set the result beside the original."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit, QPushButton

from framewalk.compare import SideBySide, ValuePair
from framewalk.debug import Moment, Output
from framewalk.errors import FramewalkError
from framewalk.presentation.text import describe_when, in_brief
from framewalk.wording import shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import value_cell
from framewalk_app.gui.widgets.controls import ElidedLabel, ErrorLine, centred_note, named, row
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table

_COLUMNS = (
    Column("", 230, has_names=True),
    Column("Original", 210),
    Column("What-if", 210),
    Column("Difference"),
)


class WhatIfPanel(Panel):
    """Asks for a new value, and shows the two runs `SideBySide`."""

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
        self.table = Table("The two runs")
        self.body.addLayout(row(self.subject, stretch=self.subject))
        self.body.addLayout(row(self.value, self.index, self.apply, self.flip, stretch=self.value))
        self.body.addWidget(self.error)
        self.body.addWidget(self.table, 1)
        self.body.addWidget(self.note, 1)
        self.follow(document.position_changed, document.selection_changed, document.watches_changed)
        self.follow(document.watch_value_ready)

    def refresh(self) -> None:
        run, what_if = self.session.run, self.session.what_if
        self._output = None
        if run is None:
            self.show_hint(
                "During a run, change a value or a predicate here, and run on to see what follows."
            )
            return
        self._offer_change(run.now)
        self.table.setVisible(what_if.altered is not None)
        self.note.setVisible(what_if.altered is None)
        self.note.setText(
            "Change the selected tensor and press F5. "
            "The original run is kept, to compare and return to."
        )
        if what_if.original is not None and what_if.altered is not None:
            both = SideBySide((what_if.original, what_if.altered), run)
            rows = [_outcomes(both), *map(_cells, self._pairs(both))]
            self.table.show_cells(_COLUMNS, len(rows), lambda number, column: rows[number][column])

    def _offer_change(self, now: Moment) -> None:
        output = now.last_output(self.session.selection.tensor or "")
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
            f"What if {shortened(self.naming.name(self._output.name), 40)} were"
            if self._output
            else ""
        )
        wanted = (
            f"It is {in_brief(value).text}{describe_when(self._output.step)}"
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
        if self._output is not None:
            self.value.clear()
            self.session.what_if.change(self._output, text, index, partial(self._refuse, text))

    def _refuse(self, text: str, error: FramewalkError) -> None:
        self.value.setText(text)
        self.error.say(error.message)

    def _pairs(self, both: SideBySide) -> Iterator[ValuePair]:
        """The outputs as far as each run has got, and the rest at the same place in both."""
        for output in map(str, both.shown.spec.request.fetches):
            yield both.output(f"Output {self.session.model.public_name(output)}", output)
        if (tensor := self.session.selection.tensor) is not None:
            yield both.here(f"Here, {shortened(self.naming.name(tensor), 32)}", tensor)
        for watch in self.session.watches.expressions:
            yield both.watch(f"Here, {watch}", partial(self.session.watches.value, watch))


def _outcomes(both: SideBySide) -> list[Cell]:
    theme = current_theme()
    cells = [
        Cell(outcome, theme.error if run.final_fault else "")
        for run, outcome in zip(both.runs, both.outcomes, strict=True)
    ]
    is_over = all(run.is_over for run in both.runs)
    return [
        Cell("The run"),
        *cells,
        Cell("" if is_over else "F5 runs on with the one on show", theme.muted),
    ]


def _cells(pair: ValuePair) -> list[Cell]:
    absent = Cell("not reached", current_theme().muted)
    values = [absent if value is None else value_cell(value) for value in (pair.first, pair.second)]
    return [Cell(pair.title), *values, Cell(pair.gap)]
