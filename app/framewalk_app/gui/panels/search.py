"""Finds nodes as the user types."""

from collections.abc import Mapping

from PySide6.QtCore import (
    QEvent,
    QRegularExpression,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from framewalk.errors import FramewalkError, UsageError
from framewalk.graph import Body, Naming, TensorType
from framewalk.presentation.graphs import Hit, Matcher, containing, search
from framewalk.session import Job
from framewalk.wording import counted
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.text import muted_label
from framewalk_app.gui.worker import Worker

_TYPING_PAUSE_MS = 60
_SET_VALUE = Qt.KeyboardModifier.ControlModifier | Qt.Key.Key_E
_HINT = "Type part of a name, or op:Conv2D, dtype:int32, shape:[1,10] or attr:padding=SAME."


def _pattern(text: str) -> Matcher:
    """Qt's expressions give up on endless backtracking, where Python's would hang the window."""
    expression = QRegularExpression(text, QRegularExpression.PatternOption.CaseInsensitiveOption)
    if not expression.isValid():
        raise UsageError(f"{text} is not a regular expression: {expression.errorString()}.")
    return lambda subject: expression.match(subject).hasMatch()


class _QueryField(QLineEdit):
    """Leaves Ctrl+E to the Edit menu, where X11 would take it for the End key."""

    def event(self, event: QEvent) -> bool:
        is_offer = event.type() == QEvent.Type.ShortcutOverride
        if is_offer and isinstance(event, QKeyEvent) and event.keyCombination() == _SET_VALUE:
            return False
        return super().event(event)


class SearchPanel(QWidget):
    """A query and its results."""

    activated = Signal(str)  # a node's path

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._root: Body | None = None
        self._naming: Naming | None = None
        self._hits: list[Hit] = []
        self._types: Mapping[str, TensorType] = {}
        self._worker = Worker(self)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._goes_on_arrival = False  # Enter was pressed before the results were in
        self.field = _QueryField(placeholderText="Search nodes", clearButtonEnabled=True)
        self.regex = QToolButton()
        self.status = muted_label(_HINT)
        self.table = Table("Search results")
        self._arrange()
        self._pause.timeout.connect(self._search)
        self.field.textChanged.connect(self._search_soon)
        self.regex.toggled.connect(self._search_soon)
        self.table.chosen.connect(self._activate)

    def _arrange(self) -> None:
        self.field.setAccessibleName("Search nodes")
        self.regex.setText(".*")
        self.regex.setCheckable(True)
        self.regex.setToolTip("Read each word as a regular expression")
        self.regex.setAccessibleName("Regular expressions")
        table = self.table
        width = self.fontMetrics().horizontalAdvance("Placeholder") + 12
        self._columns = Column("Node", has_names=True), Column("Op", width)
        table.show_cells(self._columns, 0, self._cell)
        header = table.horizontalHeader()
        header.hide()
        header.setStretchLastSection(False)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        row = QHBoxLayout()
        row.addWidget(self.field)
        row.addWidget(self.regex)
        column = QVBoxLayout(self)
        column.setContentsMargins(4, 4, 4, 0)
        column.addLayout(row)
        column.addWidget(self.status)
        column.addWidget(table, 1)
        self.setFocusProxy(self.field)

    def set_graph(self, root: Body, naming: Naming | None = None) -> None:
        """With a `naming`, only its signature is searched."""
        self._root, self._naming = root, naming
        self._show([], _HINT)
        self._search()

    def set_types(self, types: Mapping[str, TensorType]) -> None:
        self._types = types
        self._search()

    def shutdown(self) -> None:
        self._pause.stop()
        self._worker.close()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Keys that the field has no use for go through the results."""
        if event.key() == Qt.Key.Key_Up:
            self._go(-1)
        elif event.key() in (Qt.Key.Key_Down, Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._goes_on_arrival = self._pause.isActive() or bool(self._worker.jobs)
            if not self._goes_on_arrival and not self.table.hasFocus():
                self._go(1)
        else:
            super().keyPressEvent(event)

    def _go(self, step: int) -> None:
        if self._hits:
            row = self.table.current_row
            row = ((-1 if step > 0 else 0) if row is None else row) + step
            self.table.mark_row(row % len(self._hits))
            self._activate(row % len(self._hits))

    def _search_soon(self) -> None:
        self._pause.start()

    def _search(self) -> None:
        self._worker.cancel()
        root, naming, types, query = self._root, self._naming, self._types, self.field.text()
        if root is None or not query.strip():
            self._show([], _HINT)
            return
        matcher_for = _pattern if self.regex.isChecked() else containing

        def work() -> list[Hit]:
            return search(root, types, query, matcher_for, naming)

        self.status.setText("Searching…")
        self._worker.submit(Job("Searching", work, self._found, self._refuse))

    def _found(self, hits: list[Hit]) -> None:
        none = "No node matches."
        if self._naming and self._naming.key:
            none = f"No node of {self._naming.key} matches. Show the rest of the file to search it."
        self._show(hits, counted(len(hits), "node") if hits else none)

    def _refuse(self, error: FramewalkError) -> None:
        self._show([], str(error))

    def _show(self, hits: list[Hit], status: str) -> None:
        self.table.clear()
        self._hits = hits
        self.table.show_cells(self._columns, len(hits), self._cell)
        self.status.setText(status)
        if self._goes_on_arrival:
            self._goes_on_arrival = False
            self._go(1)

    def _cell(self, row: int, column: int) -> Cell:
        hit = self._hits[row]
        known = self._types.get(f"{hit.path}:0") or self._types.get(hit.path) or ""
        tip = f"{hit.name}\n{hit.op}  {known}"
        if column:
            return Cell(hit.op, current_theme().muted, tip)
        return Cell(hit.name, "", tip, brief=self._naming.brief(hit.path) if self._naming else "")

    def _activate(self, row: int) -> None:
        self.activated.emit(self._hits[row].path)
