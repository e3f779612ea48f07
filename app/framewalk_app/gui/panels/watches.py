"""The Watches panel: expressions over tensors, worked out at the debugger's position."""

from functools import cache
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit

from framewalk.debug import expressions
from framewalk.debug.expressions import watch_for
from framewalk.errors import FramewalkError, UsageError
from framewalk.graph import TensorType
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import value_cell
from framewalk_app.gui.widgets.controls import ErrorLine, Pane, button, named, row, side_by_side
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.tensor_view import TensorView

_COLUMNS = Column("Expression", 210), Column("Type", 80), Column("Value")


class WatchesPanel(Panel):
    """Lists, adds and removes the session's watches."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._edited: str | None = None  # the watch that the field will replace
        self.entry = named(QLineEdit(), "Watch expression", f"<p>{expressions.HELP}</p>")
        self.entry.setPlaceholderText('Add a watch: a tensor\'s name, or max(abs(t("while/add")))')
        self.entry.returnPressed.connect(self._add)
        self.entry.editingFinished.connect(self._end_edit_if_empty)
        self.edit = button("Edit", self._edit)
        self.remove = button("Remove", self._remove, "Remove the watch (Delete)")
        self.error = ErrorLine()
        self.entry.textEdited.connect(lambda: self.error.say(""))
        self.table = Table("Watches", lambda: not document.session.runs.is_busy)
        self.table.chosen.connect(self.invalidate)
        self.table.doubleClicked.connect(self._edit)
        QShortcut(
            QKeySequence.StandardKey.Delete,
            self.table,
            self._remove,
            context=Qt.ShortcutContext.WidgetShortcut,
        )
        self.view = TensorView()
        listing = Pane(row(self.entry, self.edit, self.remove), self.error, self.table)
        self.body.addWidget(side_by_side((listing, 11), (self.view, 9)))
        self._listed: tuple[str, ...] = ()
        self.follow(document.position_changed, document.watches_changed)
        self.follow(document.watch_value_ready)

    @property
    def _chosen(self) -> str | None:
        number = self.table.current_row
        return None if number is None else self._listed[number]

    def refresh(self) -> None:
        watches, run = self.session.watches.expressions, self.session.run
        now = run.now if run else None

        @cache
        def result(watch: str) -> Any:
            try:
                return self.session.watches.value(watch, now) if now else None
            except FramewalkError as error:
                return error

        self.table.show_cells(
            _COLUMNS,
            len(watches),
            lambda number, column: _cell(watches[number], result(watches[number]), column),
        )
        added = [number for number, watch in enumerate(watches) if watch not in self._listed]
        self._listed = watches
        if added:
            self.table.mark_row(added[-1])
        chosen = self._chosen
        for each in (self.edit, self.remove):
            each.setEnabled(chosen is not None)
        if chosen is None:
            self.view.show_message(
                "Choose a watch to see its value." if watches else expressions.HELP
            )
        elif isinstance(value := result(chosen), np.ndarray):
            self.view.show_tensor("watch", value)
        else:
            self.view.show_message(str(value) if now else "It has a value during a run.")

    def _add(self) -> None:
        text, watches = self.entry.text().strip(), self.session.watches.expressions
        if not text:
            return
        model = self.session.model
        is_tensor = text in model.root.stated_names or model.site(model.root.tensor_at(text).node)
        if is_tensor and not text.isidentifier() and not text.isdecimal():
            text = watch_for(model.brief_name(text))  # its slashes would otherwise divide
        try:
            expressions.parse(text)
        except UsageError as error:
            self.error.say(error.message)
            return
        changed = [text if watch == self._edited else watch for watch in watches]
        self.session.watches.set(dict.fromkeys([*changed, text]))
        self._edited = None
        self.entry.clear()

    def _end_edit_if_empty(self) -> None:
        if not self.entry.text().strip():
            self._edited = None

    def _edit(self) -> None:
        self._edited = self._chosen
        self.entry.setText(self._edited or "")
        self.entry.setFocus()

    def _remove(self) -> None:
        self.session.watches.set(
            watch for watch in self.session.watches.expressions if watch != self._chosen
        )


def _cell(watch: str, value: Any, column: int) -> Cell:
    if column == 0:
        return Cell(watch)
    if column == 1:
        return Cell(
            TensorType.of(value).label if isinstance(value, np.ndarray) else "",
            current_theme().muted,
        )
    return (
        Cell(str(value), current_theme().muted)
        if isinstance(value, FramewalkError)
        else value_cell(value)
    )
