"""The Results panel: a run's outputs as classes, boxes, points, a mask or a waveform."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import QLocale, QSignalBlocker
from PySide6.QtWidgets import QComboBox, QDoubleSpinBox, QSpinBox

from framewalk.errors import FramewalkError
from framewalk.limits import MAX_SAMPLE_RATE
from framewalk.presentation import RESULT_OPTIONS, ResultReading
from framewalk.session import Job
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import (
    ElidedLabel,
    ErrorLine,
    FlowLayout,
    button,
    named,
    narrow_combo,
    row,
    side_by_side,
    spin_box,
)
from framewalk_app.gui.widgets.page import Page, muted
from framewalk_app.gui.widgets.picture import FittedPicture
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.text import scaled

_LABEL_FILES = "Labels (*.txt *.csv *.tsv *.json *.pbtxt *.names);;All files (*)"
_WIDTHS = {"Label": 150, "Output": 200, "Value": 300}  # the other columns hold numbers
_NUMBER_WIDTH = 62


class ResultsPanel(Panel):
    """Shows a `ResultReading`, with only the controls that bear on it."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.reading: ResultReading | None = None
        self.lists = {
            "view": named(QComboBox(), "View", "How to read the outputs"),
            "output": narrow_combo("Output to read"),
            "box_order": named(QComboBox(), "Box order", "What a box's four numbers are"),
            "point_order": named(QComboBox(), "Point order", "How the points' numbers follow"),
            "units": named(QComboBox(), "Units", "What the coordinates count"),
        }
        for field, box in self.lists.items():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.activated.connect(partial(self._pick, field))
        self.item, self.rate = spin_box("Item of the batch"), spin_box("Sample rate")
        self.item.setPrefix("Item ")
        self.rate.setRange(1, MAX_SAMPLE_RATE)
        self.rate.setSuffix(" Hz")
        self.least = named(QDoubleSpinBox(), "Least score")
        self.least.setKeyboardTracking(False)
        self.least.setLocale(QLocale.c())
        self.least.setRange(-99, 999)
        self.least.setSingleStep(0.05)
        self.least.setPrefix("Score ≥ ")
        self._spins: dict[str, QSpinBox | QDoubleSpinBox] = {
            "item": self.item,
            "min_score": self.least,
            "rate": self.rate,
        }
        for field, spin in self._spins.items():
            spin.valueChanged.connect(partial(self._choose, field))
        self.labels = button("Labels…", self._choose_labels, "Name the classes from a file")
        self.no_labels = button("Forget labels", partial(self._choose, "labels", None))
        self.drives = button("What drives this class?", self._ask, "The chosen row, or the first")
        self.saver = button("Save…", self._save)

        self.headline = ElidedLabel("strong")
        scaled(self.headline, 1.5, bold=True)
        self.title, self.trouble = ElidedLabel("muted"), ErrorLine()
        self.picture, self.table = FittedPicture("Picture of the results"), Table("Results")
        self.notes = Page("Notes on the results")
        controls = (
            *self.lists.values(),
            *self._spins.values(),
            self.labels,
            self.no_labels,
            self.drives,
        )
        self.body.addLayout(row(self.headline, self.title, self.saver, stretch=self.title))
        self.body.addWidget(self.trouble)
        self.body.addWidget(side_by_side((self.picture, 4), (self.table, 4), (self.notes, 2)), 1)
        self.body.addLayout(FlowLayout(*controls))
        self.follow(document.position_changed, document.setup_changed, document.stream_changed)
        self.follow(document.results_changed, document.result_choices_changed)
        self._drawn: object = None

    def refresh(self) -> None:
        results = self.session.results
        shown = results.shown()
        if shown is None and not results.exist:
            self.reading = self._drawn = None
            self.picture.show_png(None)
            self.table.clear()
            run = self.session.run
            if run is not None and run.final_fault:
                self.show_hint("The run failed, so it has no results. The Explain panel says why.")
            else:
                self.show_hint("Press F5 to run to the end. The answer appears here.")
        elif shown is None:
            if self.reading is None:  # otherwise the last one stays, so a choice does not flicker
                self.show_hint("Reading the results…")
        else:
            is_stale = (
                self.session.samples if results.is_of_stream else self.session.runs
            ).is_stale
            self.title.say(shown.reading.title + ", before the inputs were changed" * is_stale)
            if shown is not self._drawn:
                self._drawn, self.reading = shown, shown.reading
                self.trouble.say(shown.trouble)
                self._show(shown.reading)
                self._show_controls(shown.reading)

    def _show(self, reading: ResultReading) -> None:
        self.headline.say(reading.headline)
        self.picture.show_png(reading.png if reading.draw else None)
        columns = [
            Column(it, _WIDTHS.get(it, _NUMBER_WIDTH), is_numeric=it not in _WIDTHS)
            for it in reading.columns
        ]
        swatches = [Column("", 22)] * bool(reading.colours)

        def cell(line: int, column: int) -> Cell:
            if column < len(swatches):
                return Cell("■" * bool(reading.colours[line]), reading.colours[line])
            return Cell(reading.rows[line][column - len(swatches)])

        filler = [Column("", 0)] * (reading.view != "values")  # or the last would be stretched
        width = len(swatches) + len(columns)
        self.table.show_cells(
            [*swatches, *columns, *filler],
            len(reading.rows),
            lambda line, column: cell(line, column) if column < width else Cell(),
        )
        self.table.setVisible(bool(reading.rows))
        self.notes.begin()
        for note in reading.notes:
            self.notes.paragraph(muted(note))
        self.notes.end()
        self.notes.setVisible(bool(reading.notes))

    def _show_controls(self, reading: ResultReading) -> None:
        choices = self.session.results.choices
        used = {**reading.settings, "view": reading.view}
        if len(reading.outputs) > 1:
            used["output"] = reading.output
        if reading.items < 2:
            used.pop("item", None)
        options = {**RESULT_OPTIONS, "output": {it: it for it in reading.outputs}}
        for field, box in self.lists.items():
            box.setVisible(field in used)
            if field in used:
                _fill(box, options[field], getattr(choices, field), used[field])
        for field, spin in self._spins.items():
            spin.setVisible(field in used)
            with QSignalBlocker(spin):
                if spin is self.item:
                    spin.setMaximum(reading.items - 1)
                spin.setValue(used.get(field, 0))
        self.drives.setVisible(bool(reading.elements))
        self.labels.setVisible("labels" in used)
        self.no_labels.setVisible(choices.labels is not None)
        self.saver.setVisible(reading.draw is not None and reading.view != "classes")
        self.saver.setText("Save as WAV…" if reading.sound else "Save as PNG…")

    def _ask(self) -> None:
        if (reading := self.reading) and (run := self.session.run):
            self.session.runs.seek(len(run.recording))  # where the outputs are
            tensor = self.session.model.tensor_name(reading.output)
            self.document.ask_what_drives(tensor, reading.elements[self.table.current_row or 0])

    def _pick(self, field: str, index: int) -> None:
        self._choose(field, self.lists[field].itemData(index))

    def _choose(self, field: str, value: object) -> None:
        self.session.results.choose(**{field: value})

    def _choose_labels(self) -> None:
        if path := dialogs.choose_file(self, "Labels", _LABEL_FILES):
            self._choose("labels", path)

    def _save(self) -> None:
        if (reading := self.reading) is None:
            return
        name, kinds = ("output.wav", "WAV (*.wav)") if reading.sound else ("results.png", "*.png")
        if path := dialogs.choose_destination(self, "Save the results", Path(name), kinds):
            self.trouble.say("")
            work, done = partial(reading.save, path), partial(self._say_saved, path)
            self.session.scheduler.submit(Job("Saving", work, done, self._say_not_saved))

    def _say_saved(self, path: Path, _: None) -> None:
        self.title.say(f"Saved {path.name}")

    def _say_not_saved(self, error: FramewalkError) -> None:
        self.trouble.say(error.message)


def _fill(box: QComboBox, options: Mapping[str, str], chosen: str | None, used: str) -> None:
    """Its first entry leaves the choice to Framewalk, and then says what that came to."""
    is_chosen = chosen in options
    box.clear()
    box.addItem("Suggest" if is_chosen else f"Suggested: {options[used]}", None)
    for value, words in options.items():
        box.addItem(words, value)
    box.setCurrentIndex(box.findData(chosen) if is_chosen else 0)
