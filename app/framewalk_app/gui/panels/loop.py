"""The Loop panel: a row for each iteration, a column for each loop variable and watch."""

from functools import cached_property
from typing import TYPE_CHECKING
from weakref import ref

import numpy as np
from PySide6.QtWidgets import QComboBox

from framewalk.debug import Iteration, Run, Visit
from framewalk.errors import FramewalkError, UsageError
from framewalk.presentation import LoopColumn, LoopTable
from framewalk.wording import shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import go_to, typed_cell
from framewalk_app.gui.widgets.controls import (
    ElidedLabel,
    Pane,
    named,
    narrow_combo,
    row,
    side_by_side,
)
from framewalk_app.gui.widgets.sliced_work import SlicedWork
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table

if TYPE_CHECKING:
    from framewalk_app.gui.widgets.plots import Plot

_POINTS = 1000
_GRADIENT = "gradient's size"
_NARROW, _WIDE = 90, 230


class LoopPanel(Panel):
    """Shows a `LoopTable`, and plots one of its columns."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.visit: Visit | None = None
        self.listed: LoopTable | None = None
        self.columns: list[LoopColumn] = []
        self.points: list[tuple[int, float]] = []
        self._visits: list[Visit] = []
        self._wanted = ""  # the name of the loop that the user chose
        self._wanted_column = ""
        self._plotted: object = None
        self._headings: list[Column] = []
        self._current: int | None = None
        self.loop, self.column = narrow_combo("Loop"), narrow_combo("Column to plot")
        self.summary = named(QComboBox(), "Figure to plot", "How a tensor becomes one number")
        self.summary.addItems(list(LoopTable.SUMMARIES))
        self.loop.activated.connect(self._choose_loop)
        self.column.activated.connect(self._choose_column)
        self.summary.activated.connect(self._choose_summary)
        self._question: object = None  # the one whose gradient was last offered, weakly
        self.table = Table("Iterations", lambda: not document.session.runs.is_busy)
        self.table.chosen.connect(self._go_to)
        self.note = ElidedLabel("muted")
        self._beside = Pane(row(self.column, self.summary, stretch=self.column))
        self.summary.setMinimumWidth(60)  # or the plot takes a narrow panel from the table
        self.column.setMinimumWidth(60)
        listing = Pane(row(self.loop, self.note, stretch=self.loop), self.table)
        self.body.addWidget(side_by_side((listing, 2), (self._beside, 1)))
        self._sliced_work = SlicedWork(self, self._may_plot)
        self._sliced_work.progressed.connect(self._draw)
        document.position_changed.connect(self._sliced_work.give_way)
        self.follow(document.position_changed, document.watches_changed)
        self.follow(document.watch_value_ready, document.gradients_changed)

    @cached_property
    def plot(self) -> "Plot":
        from framewalk_app.gui.widgets.plots import Plot

        plot = Plot("Plot of the column")
        plot.picked.connect(lambda place: self._go_to(place[0], self.column.currentIndex() + 1))
        self._beside.column.addWidget(plot, 1)
        return plot

    def _choose_loop(self, index: int) -> None:
        self._wanted = self._visits[index].name
        self.invalidate()

    def _choose_column(self, index: int) -> None:
        self._wanted_column = self.columns[index].source
        self.column.setCurrentIndex(index)
        self.invalidate()

    def _choose_summary(self) -> None:
        self.session.gradients.retry()
        self.invalidate()

    def _offer_gradient(self) -> None:
        """It is in the list only while there is a question, and a new question chooses it."""
        question = self.session.gradients.question
        if (question and ref(question)) == self._question:
            return
        self._question, self._plotted = question and ref(question), None
        if self.summary.currentText() == _GRADIENT:
            self.summary.setCurrentIndex(0)
        self.summary.removeItem(self.summary.findText(_GRADIENT))
        if question is not None:
            self.summary.addItem(_GRADIENT)
            self.summary.setCurrentText(_GRADIENT)

    def refresh(self) -> None:
        self._offer_gradient()
        run = self.session.run
        self._visits = LoopTable.loops_near(run.now) if run else []
        if run is None or not self._visits:
            self.visit = self.listed = self._plotted = None
            self.table.clear()
            self._sliced_work.stop()
            self.show_hint("Once a run reaches a loop, each iteration has a row here.")
            return
        visit = self._list_loops(run.position - 1)
        watches = self.session.watches
        loop = self.listed = LoopTable(run, visit, watches.expressions, watches.value)
        columns = loop.columns
        if (visit, columns) != (self.visit, self.columns):
            self._set_columns(loop)
        self.table.show_cells(
            self._headings,
            len(visit.starts),
            lambda number, column: _cell(loop, number, columns[column - 1] if column else None),
        )
        step = run.position - 1
        self._current = visit.iteration_at(step).number if visit.contains(step) else None
        self.table.mark_row(self._current)
        self._update_plot(run, loop)

    def _list_loops(self, step: int) -> Visit:
        """The user's choice, or else the loop that the debugger is in or has last left."""
        visits = self._visits
        titles = [f"{shortened(it.title, 60)}  ({it.extent})" for it in visits]
        if titles != [self.loop.itemText(index) for index in range(self.loop.count())]:
            self.loop.clear()
            self.loop.addItems(titles)
        visit = max(
            visits,
            key=lambda v: (
                v.name == self._wanted,
                v.contains(step),
                v.start <= step,
                -abs(step - v.start),
            ),
        )
        self.loop.setCurrentIndex(visits.index(visit))
        return visit

    def _set_columns(self, loop: LoopTable) -> None:
        """A new watch is plotted at once. Otherwise the plot stays on the chosen column."""
        columns = loop.columns
        for column in columns:
            if column.is_watch and column not in self.columns:
                self._wanted_column = column.source
        self.visit, self.columns = loop.visit, columns
        self._headings = [
            Column("Iteration", 72),
            *(self._heading(column, _cell(loop, 0, column).text) for column in columns),
        ]
        self.column.clear()
        self.column.addItems([column.title for column in columns])
        sources = [column.source for column in columns]
        if self._wanted_column in sources:
            self.column.setCurrentIndex(sources.index(self._wanted_column))
        else:
            self.column.setCurrentIndex(loop.most_telling())

    def _heading(self, column: LoopColumn, sample: str) -> Column:
        is_wide = sample.startswith("[") or len(sample) > 10
        width = max(self.fontMetrics().horizontalAdvance(column.title) + 24, _NARROW)
        lines = [
            self.naming.name(column.source),
            f"as each iteration {'ends' if column.is_watch else 'begins'}",
        ]
        lines += [f"It is the flow of {column.array}."] if column.array else []
        return Column(column.title, _WIDE if is_wide else min(width, _WIDE), "\n".join(lines))

    def _may_plot(self) -> bool:
        if self.session.runs.is_busy or not self.isVisible():
            self._plotted = None
            self.invalidate()
        return self._plotted is not None

    def _update_plot(self, run: Run, loop: LoopTable) -> None:
        visit = loop.visit
        if not self.columns:
            return
        column, summary = self.columns[self.column.currentIndex()], self.summary.currentText()
        wanted = visit, visit.end or len(run.recording), column, summary, current_theme()
        if wanted == self._plotted:
            self.plot.mark_place(self._current)
            return
        self._plotted, self.points = wanted, []
        if summary == _GRADIENT:
            self._plot_gradient(loop, column)
            return
        self.note.say(
            f"about {_POINTS:,} iterations are plotted" if len(visit.starts) > _POINTS else ""
        )
        self._sliced_work.start(map(self._keep, loop.series(column, summary, _POINTS)))

    def _plot_gradient(self, loop: LoopTable, column: LoopColumn) -> None:
        self._sliced_work.stop()
        gradients, sizes = self.session.gradients, None
        note = f"gradient of {gradients.question.subject}" if gradients.question else ""
        outputs = {} if column.is_watch or column.array else loop.outputs(column, _POINTS)
        try:
            if not outputs:
                raise UsageError("Choose a loop variable of floats to plot its gradient.")
            sizes = gradients.sizes_at([*outputs.values()])
        except FramewalkError as error:
            self._plotted, note = None, self.naming.in_text(str(error))
        else:
            if sizes is None:
                self._plotted = None
                self.invalidate()  # for when the job has ended, even if it is stopped
        self.note.say(note)
        self.points = list(zip(outputs, sizes or (), strict=False))
        places, numbers = np.array(self.points).reshape(-1, 2).T
        subject = self.visit, column, self._question, bool(sizes)
        self.plot.show_powers(subject, places, numbers)
        self.plot.mark_place(self._current)

    def _keep(self, point: tuple[int, float] | None) -> None:
        if point is not None:
            self.points.append(point)

    def _draw(self) -> None:
        places, numbers = np.array(self.points).reshape(-1, 2).T
        subject = self.visit, self.column.currentText(), self.summary.currentText()
        self.plot.show_series(subject, places, numbers)
        self.plot.mark_place(self._current)

    def _go_to(self, number: int, column: int) -> None:
        loop = self.listed
        if loop is None or self.session.run is None:
            return
        if column:
            self._choose_column(column - 1)
        go_to(self.document, loop.position(number, loop.columns[column - 1] if column else None))


def _cell(loop: LoopTable, number: int, column: LoopColumn | None) -> Cell:
    if column is None:
        return Cell(
            "final test" if Iteration(loop.visit, number).is_final_test else f"{number:,}",
            current_theme().muted,
        )
    try:
        value = loop.value(number, column)
    except FramewalkError as error:
        return Cell("–", current_theme().muted, str(error))
    if column.array is not None and value is not None:
        return Cell(f"{int(value):,} written", current_theme().muted)
    return typed_cell(value)
