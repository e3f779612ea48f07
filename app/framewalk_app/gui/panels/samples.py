"""A data set or a stream: a row for each sample, any of which opens in the debugger."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QTimer

from framewalk.compare import error_text
from framewalk.session import Digest, SampleResult, SampleResults
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.sample_choices import SampleChoices
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import (
    ErrorLine,
    Pane,
    button,
    filter_field,
    narrow_combo,
    row,
    side_by_side,
)
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.text import muted_label

if TYPE_CHECKING:
    from framewalk_app.gui.widgets.plots import Plot

_GROWING_MS = 400
_PLOTTED_POINTS = 4000
_BY_LARGEST = "It sorts and plots by its largest element"
_START = "Choose a file or a folder of samples, and the model runs once for each."

_Maker = Callable[[SampleResult], Cell]


def _digest_cell(digest: Digest) -> Cell:
    number = math.inf if math.isnan(digest.number) else digest.number  # NaN would not sort
    return Cell(digest.text, current_theme().error * digest.is_odd, number=number)


def _status_cell(sample: SampleResult) -> Cell:
    theme, text = current_theme(), sample.trouble
    if sample.fault or sample.non_finite:
        return Cell(text, theme.error, number=3 if sample.fault else 2)
    if sample.is_right is False:
        return Cell(text, theme.warning, number=1)
    return Cell("right" if sample.is_right else "ok", theme.muted)


def _gap_cell(sample: SampleResult) -> Cell:
    if (gap := sample.gap) is None:
        return Cell(number=-math.inf)
    colour = current_theme().warning * (gap.same_top is False)
    return Cell(error_text(gap.error), colour, gap.text, number=gap.error)


def _columns(results: SampleResults) -> list[tuple[Column, _Maker]]:
    def output(place: int, sample: SampleResult) -> Cell:
        return _digest_cell(sample.digest(place))

    def watch(place: int, sample: SampleResult) -> Cell:
        return _digest_cell(sample.watches[place]) if sample.watches else Cell(number=-math.inf)

    worst_first = partial(Column, is_numeric=True, has_worst_first=True)
    found: list[tuple[Column, _Maker]] = [
        (Column("Sample", 70, is_numeric=True), lambda it: Cell(str(it.number), number=it.number))
    ]
    if results.rate:
        found += [(Column("Time", 80, is_numeric=True), lambda it: Cell(it.name, number=it.number))]
    elif results.sampler.name(0):
        found += [(Column("File", 140, has_names=True), lambda it: Cell(it.name))]
    found += [(worst_first("Status", 150, "A fault, NaN or a wrong answer"), _status_cell)]
    if results.judge:
        found += [
            (Column("Answer", 110), lambda it: Cell(it.judgement.text if it.judgement else ""))
        ]
    if results.rival:
        found += [(worst_first("Error of B", 90, "Relative, of its worst output"), _gap_cell)]
    for titles, make in ((results.watches, watch), (results.names, output)):
        found += [
            (worst_first(it, 160, _BY_LARGEST), partial(make, at)) for at, it in enumerate(titles)
        ]
    return found


class SamplesPanel(Panel):
    """Chooses the session's data set, runs it, and lists what came of it."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.choices = SampleChoices(document)
        self.error, self.summary = ErrorLine(), muted_label()
        self.summary.setMargin(6)
        self.filter = filter_field("Filter, such as by NaN or wrong")
        self.filter.setAccessibleName("Filter the samples")
        self.table = Table("Samples", sorts=True)
        self.filter.textChanged.connect(self.table.set_filter)
        self.table.chosen.connect(self.session.samples.open)
        self.plotted = narrow_combo("Column to plot")
        self.plotted.activated.connect(self.invalidate)
        self.save = button("Save Outputs…", self._save, "Stacked as .npz, or a stream as a sound")
        self._plot: Plot | None = None
        self._plot_pane = Pane()
        self._results = Pane(
            row(self.filter, self.plotted, self.save, stretch=self.filter),
            side_by_side((self.table, 3), (self._plot_pane, 2)),
        )
        for widget in (self.choices, self.error, self.summary):
            self.body.addWidget(widget)
        self.body.addWidget(self._results, 1)
        self.body.addStretch()
        self._growing = QTimer(self, singleShot=True, interval=_GROWING_MS)
        self._growing.timeout.connect(self.invalidate)
        self.follow(document.samples_changed, document.setup_changed, document.types_changed)

    @property
    def plot(self) -> "Plot":
        if self._plot is None:
            from framewalk_app.gui.widgets.plots import Plot

            self._plot = Plot("Plot of a column")
            self._plot.picked.connect(lambda place: self.session.samples.open(place[0]))
            self._plot_pane.layout().addWidget(self._plot)  # type: ignore[union-attr]
        return self._plot

    def refresh(self) -> None:
        samples, results = self.session.samples, self.session.samples.results
        if samples.is_busy:
            self._growing.start()
        self.choices.refresh()
        self.error.say(samples.error)
        self._results.setVisible(results is not None)
        if results is None:
            self.summary.setText("Press Run All." if samples.data_set.files else _START)
            self.table.clear()
            return
        stale = ["The set-up has changed since. Press Run All."] * samples.is_stale
        self.summary.setText(" ".join([results.summary, *(stale or results.notes), samples.saved]))
        self.save.setEnabled(bool(results.rows) and not samples.is_busy)
        columns, makers = zip(*_columns(results), strict=True)
        rows = results.rows
        self.table.show_cells(columns, len(rows), lambda at, place: makers[place](rows[at]))
        if samples.data_set.opened != self.table.current_row:
            self.table.mark_row(samples.data_set.opened)
        plottable = [at for at, it in enumerate(columns) if it.has_worst_first]
        self._offer_plots(["No plot", *(columns[at].title for at in plottable)])
        self._plot_pane.setVisible((chosen := self.plotted.currentIndex()) > 0)
        if chosen > 0:
            self._draw(results, makers[plottable[chosen - 1]])

    def _offer_plots(self, titles: list[str]) -> None:
        if titles != [self.plotted.itemText(at) for at in range(self.plotted.count())]:
            self.plotted.clear()
            self.plotted.addItems(titles)

    def _draw(self, results: SampleResults, make: _Maker) -> None:
        """Of a great many, an even sample and those that went wrong."""
        every = len(results.rows) // _PLOTTED_POINTS + 1
        rows = [it for it in results.rows[:] if it.number % every == 0 or it.non_finite]
        numbers = np.array([make(it).number for it in rows], float)
        numbers[np.isinf(numbers)] = np.nan
        subject = id(results), self.plotted.currentIndex()
        self.plot.show_series(subject, np.array([it.number for it in rows]), numbers)
        self.plot.mark_place(self.session.samples.data_set.opened)

    def _save(self) -> None:
        results = self.session.samples.results
        is_sound = results is not None and results.is_sound
        filters = "Sound (*.wav);;" * is_sound + "NumPy arrays (*.npz)"
        suggestion = Path("outputs.wav" if is_sound else "outputs.npz")
        if path := dialogs.choose_destination(self, "Save the outputs", suggestion, filters):
            self.session.samples.save(path)
