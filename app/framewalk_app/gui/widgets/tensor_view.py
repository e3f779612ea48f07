"""One tensor of any rank and dtype: a slice of it as a table or a picture, with statistics."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPoint, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import QGuiApplication, QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QStackedWidget, QVBoxLayout, QWidget

from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, LimitError
from framewalk.formats import save_array
from framewalk.graph import Quantisation, TensorType
from framewalk.presentation import AxisRole, Form, Slicing, Statistics, ViewChoices, Viewed
from framewalk.presentation.text import clipboard_text, figures, full_text, index_text
from framewalk.session import Job
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.axes_bar import AxesBar
from framewalk_app.gui.widgets.cell_grid import CellGrid
from framewalk_app.gui.widgets.controls import (
    ElidedLabel,
    FlowLayout,
    button,
    centred_note,
    named,
    row,
    set_text_colour,
)
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.worker import Worker

if TYPE_CHECKING:
    from framewalk_app.gui.widgets.plots import Plot

_SETTLE_MS = 200  # a huge tensor is measured in full only once the user stops on it


class TensorView(QWidget):
    """A tensor with the controls that choose how it is cut and drawn."""

    menu_wanted = Signal(object, QPoint)  # the index that was right-clicked or None, and where

    def __init__(
        self, *leading: QWidget, form: Form | None = None, bar: FlowLayout | None = None
    ) -> None:
        """`leading` are the owner's controls, which go first in the bar.

        With a `form`, tensors open in that one, and not in the one that suits each.
        With a `bar`, the controls go in that, for the owner to place.
        """
        super().__init__()
        self.name = ""
        self.viewed: Viewed | None = None
        self.statistics = Statistics()
        self._choices = ViewChoices(form)
        self._is_difference = False  # of two tensors, which is then all that it ever shows
        self._followers: list[TensorView] = []
        self._is_blank: Array | None = None
        self._note = self._since = ""
        self._integers: tuple[Viewed, Quantisation] | None = None
        self._worker = Worker(self)
        self._worker.failed.connect(self._tell)
        self._measuring: Job | None = None
        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self._measure_in_full)
        self.grid, self.message = CellGrid(), centred_note()
        self.grid.pointed.connect(self._describe_element)
        self.grid.menu_wanted.connect(self._want_menu)
        self.grid.copy_wanted.connect(self.copy)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.grid)
        self._pages.addWidget(self.message)
        self.figures, self.element = ElidedLabel("muted"), ElidedLabel()
        self.offenders = button("", self.go_to_offender, "Go to the first one")
        self.copier = button("Copy", self.copy, "Copy the selected cells, or else this slice")
        self.saver = button("Save", self.save, "Save the whole tensor as .npy or CSV")
        above, below = self._make_controls(), (self.copier, self.saver)
        self.quantisation = ElidedLabel("muted")
        self.quantisation.setContentsMargins(6, 2, 6, 0)
        self._controls = [*above, self.quantisation, *below]
        self.footer = row(self.offenders, self.figures, self.element, *below, stretch=self.figures)
        self.footer.setContentsMargins(6, 0, 6, 0)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        if bar is None:
            layout.addLayout(bar := FlowLayout())
        for control in (*leading, *above):
            bar.addWidget(control)
        self.axes = AxesBar(self, bar.addWidget)
        self.axes.changed.connect(self._set_slicing)
        layout.addWidget(self._pages, 1)
        layout.addWidget(self.quantisation)
        layout.addLayout(self.footer)
        self.show_message("")

    @property
    def slicing(self) -> Slicing:
        return self._choices.slicing

    def lead(self, follower: "TensorView") -> None:
        """Have a view of a tensor of the same shape cut and drawn as this one is."""
        follower._choices = self._choices
        self._followers.append(follower)
        follower.plot.laid_out_as = self.plot
        self.part.currentIndexChanged.connect(follower.part.setCurrentIndex)
        for ours, theirs in ((self.grid, follower.grid), (follower.grid, self.grid)):
            ours.verticalScrollBar().valueChanged.connect(theirs.verticalScrollBar().setValue)
            ours.horizontalScrollBar().valueChanged.connect(theirs.horizontalScrollBar().setValue)

    def share_scale(self, other: "TensorView") -> None:
        """Have one colour, or one height, mean the same value in both."""
        self.plot.twin, other.plot.twin = other.plot, self.plot

    def show_difference(self, name: str, value: Array, other: Array, since: str) -> None:
        self._is_difference = True
        self.change.setChecked(True)
        self.show_tensor(name, value, other, since)

    def _redraw(self) -> None:
        for view in (self, *self._followers):
            view._draw()

    def _make_controls(self) -> list[QWidget]:
        self.kind = ElidedLabel("muted")
        self.form = named(QComboBox(), "Show as")
        self.form.addItems(list(Form))
        self.form.currentTextChanged.connect(self._choose_form)
        self.part = named(QComboBox(), "Part of the complex numbers")
        self.part.addItems(list(Viewed.PARTS))
        self.part.currentIndexChanged.connect(self._read)
        self.change = button("Change", self._read, checkable=True)
        self.real = button(
            "Real", self._read, "Show the real values that its integers stand for", checkable=True
        )
        return [self.kind, self.form, self.part, self.real, self.change]

    @cached_property
    def plot(self) -> "Plot":
        from framewalk_app.gui.widgets.plots import Plot

        plot = Plot("Picture of the tensor")
        plot.pointed.connect(self._describe_element)
        plot.menu_wanted.connect(self._want_menu)
        plot.noted.connect(self._set_note)
        self._pages.addWidget(plot)
        return plot

    def show_message(self, text: str) -> None:
        """In place of a tensor, say why there is none."""
        self.viewed = None
        self._stop_measuring()
        if "plot" in vars(self):  # it is made when first needed
            self.plot.clear_range()
        self.message.setText(text)
        self._pages.setCurrentWidget(self.message)
        for widget in (*self._controls, self.offenders):
            widget.hide()
        self.axes.hide()
        self.figures.say("")
        self.element.say("")

    def show_tensor(
        self,
        name: str,
        value: object,
        before: object = None,
        since: str = "",
        is_blank: Array | None = None,
        quantisation: Quantisation | None = None,
    ) -> None:
        """`before` is its value as of `since`. `is_blank` marks empty places on the first axis."""
        self.name = name
        if not isinstance(value, np.ndarray):
            self.show_message(f"It is not a plain tensor: {value}.")
            return
        if not value.size:
            self.show_message(f"It is empty: {TensorType.of(value)} has no elements.")
            return
        self.viewed = Viewed.beside(value, before)
        self._integers = None
        if quantisation and quantisation.applies_to(value):
            self._integers = self.viewed, quantisation
            self.quantisation.say(f"{quantisation.ends(value)}  ·  {quantisation}")
        self._since, self._is_blank = since, is_blank
        self._choices.turn_to(name, value)
        self.kind.say(TensorType.of(value).label)
        for widget in self._controls:
            widget.setVisible(self._applies(widget, value))
        self.change.setEnabled(self.viewed.before is not None and not value.dtype.hasobject)
        self.change.setToolTip(
            "Show the difference from its earlier value"
            if self.change.isEnabled()
            else "It has no earlier value of this shape"
        )
        self.copier.setIcon(icon("copy"))
        self.saver.setIcon(icon("save"))
        self._read()

    def _applies(self, control: QWidget, value: Array) -> bool:
        if control is self.part:
            return value.dtype.kind == "c"
        if control in (self.real, self.quantisation):
            return self._integers is not None
        if control is self.change:
            return bool(self._since)
        return control is not self.form or value.size > 1

    def _read(self) -> None:
        if self.viewed is None:
            return
        if self._integers:
            self.viewed, quantisation = self._integers
            if self.real.isChecked():
                now, before = self.viewed.values, self.viewed.before
                real = quantisation.real
                self.viewed = Viewed.beside(real(now), None if before is None else real(before))
        as_change = self.change.isChecked() and self.change.isEnabled()
        self.viewed = replace(self.viewed, as_change=as_change, part=self.part.currentText())
        self._stop_measuring()
        self.statistics = Statistics.estimate(self._filled(self.viewed))
        if self.statistics.is_sampled:
            self._timer.start()
        self._draw()

    def _filled(self, viewed: Viewed) -> Viewed:
        return viewed if self._is_blank is None else viewed[~self._is_blank]

    def _draw(self) -> None:
        if self.viewed is None:
            return
        form = self._choices.form
        with QSignalBlocker(self.form):
            self.form.setCurrentText(form)
        if form is Form.HISTOGRAM:
            self.axes.hide()
        else:
            self.axes.show_slicing(self.slicing)
        cut, is_blank = self.viewed.through(self.slicing.cut), None
        if self._is_blank is not None:
            is_blank = self.slicing.cut(np.broadcast_to(self._is_blank, self.viewed.shape[::-1]).T)
        self._pages.setCurrentWidget(self.grid if form is Form.TABLE else self.plot)
        self._set_note("")
        if form is Form.TABLE:
            self.grid.show_plane(cut, is_blank)
        elif form is Form.HEAT_MAP:
            self.plot.show_heat_map(cut, is_blank)
        elif form is Form.HISTOGRAM:
            self.plot.show_histogram(self._filled(self.viewed))
        elif form is Form.LINE:
            self.plot.show_line(cut)
        else:
            (self.plot.show_image if form is Form.IMAGE else self.plot.show_channels)(cut)
        self._describe_element(self.grid.current if form is Form.TABLE else None)

    def _choose_form(self, title: str) -> None:
        self._choices.choose_form(Form(title))
        self._redraw()

    def _set_slicing(self, slicing: Slicing) -> None:
        self._choices.choose_slicing(slicing)
        self._redraw()

    def _set_note(self, note: str) -> None:
        self._note = note
        self._describe_statistics()

    def _describe_statistics(self) -> None:
        if self.viewed is None:
            return
        found, viewed = self.statistics, self.viewed
        parts = figures(found) if viewed.values.size > 1 else []
        if parts and (viewed.is_text or viewed.values.dtype.kind == "c"):
            parts[0] = f"{'Length' if viewed.is_text else viewed.part}: {parts[0]}"
        if viewed.as_change:
            parts.insert(0, f"Change from {self._since}")
        elif viewed.before is not None and viewed.values.size == 1:
            parts.append(f"It was {full_text(viewed.before.flat[0])} ({self._since})")
        elif viewed.before is not None:
            parts.insert(0, f"{found.changed:,} changed from {self._since}")
        if found.is_sampled:
            parts.insert(0, f"Sampled: {found.count:,} elements, until all are measured")
        self.figures.say("  ·  ".join(filter(None, [self._note, *parts])))
        self.offenders.setText(f"⚠ {found.offenders}")
        set_text_colour(self.offenders, current_theme().error)
        self.offenders.setVisible(bool(found.offenders))
        self.offenders.setEnabled(found.first_offender is not None)

    def _describe_element(self, place: tuple[int, ...] | None) -> None:
        if place is None or self.viewed is None:
            self.element.say("")
            return
        index = self.slicing.index_of(place)
        if self._is_blank is not None and self._is_blank[index[0]]:
            self.element.say(f"{index_text(index)} is unwritten")
            return
        one = self.viewed[(*index, ...)]
        text = full_text(one.elements()[()])
        if one.before is not None and one.changed() and not one.as_change:
            text += f", was {full_text(one.before[()])}"
        self.element.say(f"{index_text(index)} = {text}" if index else text)

    def _want_menu(self, place: tuple[int, ...] | None, point: QPoint) -> None:
        self.menu_wanted.emit(place and self.slicing.index_of(place), point)

    def go_to_offender(self) -> None:
        """Show the first NaN in the table, or else the first infinity."""
        if self.viewed is None or self.statistics.first_offender is None:
            return
        shape = self._filled(self.viewed).shape
        index = [int(at) for at in np.unravel_index(self.statistics.first_offender, shape)]
        if self._is_blank is not None:
            index[0] = int(np.flatnonzero(~self._is_blank)[index[0]])
        self._choices.glance(Form.TABLE)
        self._set_slicing(replace(self.slicing, indices=tuple(index)))
        row, column = self.slicing.place_of(tuple(index))
        self.grid.go_to((row, column))
        self.grid.setFocus(Qt.FocusReason.OtherFocusReason)

    def _measure_in_full(self) -> None:
        if self.viewed is not None:
            viewed = self._filled(self.viewed)
            job = Job(
                "Measuring",
                lambda: Statistics.measure(viewed),
                self._measured,
            )
            self._measuring = job
            self._worker.submit(job)

    def _measured(self, found: Statistics) -> None:
        self.statistics = found
        self._describe_statistics()

    def _stop_measuring(self) -> None:
        self._timer.stop()
        self._worker.cancel(lambda job: job is self._measuring)

    def hideEvent(self, event: QHideEvent) -> None:
        self._stop_measuring()

    def showEvent(self, event: QShowEvent) -> None:
        if self.statistics.is_sampled:
            self._timer.start()

    def copy(self) -> None:
        if self.viewed is None:
            return
        plane = self.grid.selection()
        if self._pages.currentWidget() is not self.grid:
            plane = self.viewed.through(self.slicing.cut)
            plane = plane[..., 0] if AxisRole.CHANNELS in self.slicing.roles else plane
        try:
            QGuiApplication.clipboard().setText(clipboard_text(plane))
        except LimitError as error:
            self._tell("Copying", error)

    def save(self) -> None:
        if self.viewed is None:
            return
        array = self.viewed.elements() if self._is_difference else self.viewed.values
        stem = "".join(letter if letter.isalnum() else "_" for letter in self.name[-80:])
        path = dialogs.choose_destination(
            self, "Save the tensor", Path(f"{stem}.npy"), "NumPy or CSV (*.npy *.csv)"
        )
        if path is not None:
            self._worker.submit(
                Job(
                    "Saving",
                    lambda: save_array(path, array),
                    lambda _: self.element.say(f"Saved {path.name}"),
                )
            )
            if self._worker.jobs:
                self.element.say(f"Saving {path.name}…")

    def _tell(self, title: str, error: FramewalkError) -> None:
        self.element.say("")
        dialogs.tell(self, f"{title} failed", str(error))
