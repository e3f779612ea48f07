"""A table of every tensor, with what inference knows of it and what a run has made of it."""

import math
from collections.abc import Callable

from PySide6.QtCore import QTimer

from framewalk.graph import format_shape, percentage
from framewalk.limits import format_bytes
from framewalk.presentation.graphs import TensorRow, tensor_rows
from framewalk.presentation.text import number_text
from framewalk.session import Measured
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import filter_field, row
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.text import muted_label

_MEASURING_DELAY_MS = 150  # so that it does not come between quick steps
_NOTABLE_SHARE = 0.05  # of saturated elements
_LATEST = "Of the tensor's latest value"


def _bound(number: float) -> Cell:
    return Cell(number_text(number, 4), number=number)


def _count(count: int) -> Cell:
    return Cell(f"{count:,}", current_theme().error if count else "", number=count)


_NAME = Column("Tensor", 300, has_names=True)
_INFERRED: dict[Column, Callable[[TensorRow], Cell]] = {
    Column("Op", 130): lambda it: Cell(it.op),
    Column("Dtype", 70): lambda it: Cell(it.type.dtype or "?"),
    Column("Shape", 120): lambda it: Cell(format_shape(it.type.shape)),
}
_ACTUAL = (
    Column("Actual", 110, _LATEST),
    *(Column(title, 76, _LATEST, is_numeric=True) for title in ("Min", "Max", "NaN", "Infinite")),
)
_ENDS = tuple(
    Column(title, 100, f"The share of its elements {where}", is_numeric=True, has_worst_first=True)
    for title, where in (
        ("Saturated", "at an end of its range. An end that is zero does not count"),
        ("High end", "at the highest integer"),
        ("Low end", "at the lowest integer, as after a ReLU"),
    )
)
_LAST: dict[Column, Callable[[TensorRow], Cell]] = {
    Column("Bytes", 80, is_numeric=True): lambda it: Cell(
        format_bytes(it.size) if it.size >= 0 else "", number=it.size
    ),
    Column("Frame"): lambda it: Cell(it.frame),
}
_MAKERS = _INFERRED | _LAST
_BLANK = Cell(number=-math.inf)


def _actual_cells(measured: Measured | None) -> list[Cell]:
    found = measured and measured.statistics
    return [
        Cell(format_shape(measured.shape)) if measured else _BLANK,
        *(map(_bound, (found.low, found.high)) if found and found.finite else [_BLANK] * 2),
        *(map(_count, (found.nans, found.infinities)) if found else [_BLANK] * 2),
    ]


def _end_cells(measured: Measured | None) -> list[Cell]:
    if measured is None or (ends := measured.ends) is None:
        return [_BLANK] * len(_ENDS)
    colour = current_theme().warning if ends.share >= _NOTABLE_SHARE else ""
    return [
        Cell(percentage(count, ends.size), shade, str(ends), number=count / max(ends.size, 1))
        for count, shade in ((ends.saturated, colour), (ends.high, ""), (ends.low, ""))
    ]


class AllTensorsPanel(Panel):
    """Lists the chosen signature's tensors, to filter, sort and select."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.filter = filter_field("Filter by name, op, dtype, shape or frame")
        self.filter.setAccessibleName("Filter the tensors")
        self.filter.textChanged.connect(self._filter)
        self.count = muted_label(wrap=False)
        self.table = Table("All tensors", sorts=True)
        self.table.chosen.connect(self._go_to)
        self.body.addLayout(row(self.filter, self.count, stretch=self.filter))
        self.body.addWidget(self.table)
        self.rows: list[TensorRow] = []
        self._listed_for: tuple[object, ...] = (None, None)
        self._measuring = QTimer(self, singleShot=True, interval=_MEASURING_DELAY_MS)
        self._measuring.timeout.connect(self._measure)
        self.follow(document.types_changed, document.position_changed, document.figures_changed)

    def refresh(self) -> None:
        session, types = self.session, self.session.analysis.types
        if self._listed_for[0] is not types or self._listed_for[1] is not self.naming:
            self._listed_for, self.rows = (
                (types, self.naming),
                # Handles have no figures, and a model's variables would fill the first page.
                sorted(tensor_rows(self.naming, types), key=lambda it: it.type.dtype == "resource"),
            )
        rows, figures = self.rows, session.figures.current
        has_run = session.run is not None or session.runs.is_busy
        ends = _ENDS if has_run and any(it.is_quantised for it in rows) else ()
        columns = [_NAME, *ends, *_INFERRED, *(_ACTUAL if has_run else ()), *_LAST]
        if figures is None and has_run:
            self._measuring.start()

        def cell(number: int, place: int) -> Cell:
            if (column := columns[place]) is _NAME:
                return Cell(rows[number].name, brief=self.naming.brief(rows[number].tensor))
            if column in _MAKERS:
                return _MAKERS[column](rows[number])
            measured = (figures or {}).get(rows[number].tensor)
            if column in _ENDS:
                return _end_cells(measured)[_ENDS.index(column)]
            return _actual_cells(measured)[_ACTUAL.index(column)]

        self.table.show_cells(columns, len(rows), cell)
        self._show_count()
        if not rows:
            self.show_hint("Every tensor is listed here once the shapes have been inferred.")

    def _measure(self) -> None:
        if self.session.runs.is_busy:
            self._measuring.start()
        elif self.isVisible():
            self.session.figures.measure([each.tensor for each in self.rows])
        else:
            self.invalidate()

    def _filter(self, text: str) -> None:
        self.table.set_filter(text)
        self._show_count()

    def _show_count(self) -> None:
        self.count.setText(f"{len(self.table.rows):,} of {len(self.rows):,}")

    def _go_to(self, number: int) -> None:
        self.session.selection.select(self.rows[number].tensor)
        self.document.panel_wanted.emit("inspector")
