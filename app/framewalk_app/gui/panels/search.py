"""Finds nodes as the user types."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QRegularExpression,
    Qt,
    QTimer,
    Signal,
)
from PySide6.QtGui import QKeyEvent, QPalette
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QHeaderView,
    QLineEdit,
    QTableView,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from framewalk.errors import FramewalkError, UsageError
from framewalk.graph.calls import Body
from framewalk.graph.types import TensorType
from framewalk.layout.search import Hit, Matcher, containing, search
from framewalk.session import Job
from framewalk.wording import counted
from framewalk_app.gui.widgets.table import TOP, Index, set_up_rows
from framewalk_app.gui.widgets.text import muted_label, tooltip
from framewalk_app.gui.worker import Worker

_Role = Qt.ItemDataRole
_TYPING_PAUSE_MS = 60
_HINT = "Type part of a name, or op:Conv2D, dtype:int32, shape:[1,10] or attr:padding=SAME."


def _pattern(text: str) -> Matcher:
    """Qt's expressions give up on endless backtracking, where Python's would hang the window."""
    expression = QRegularExpression(text, QRegularExpression.PatternOption.CaseInsensitiveOption)
    if not expression.isValid():
        raise UsageError(f"{text} is not a regular expression: {expression.errorString()}.")
    return lambda subject: expression.match(subject).hasMatch()


class _HitsModel(QAbstractTableModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.hits: list[Hit] = []
        self.types: Mapping[str, TensorType] = {}

    def show(self, hits: list[Hit]) -> None:
        self.beginResetModel()
        self.hits = hits
        self.endResetModel()

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.hits)

    def columnCount(self, parent: Index = TOP) -> int:
        return 2

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        hit = self.hits[index.row()]
        if role == _Role.DisplayRole:
            return hit[index.column()]
        if role == _Role.ForegroundRole and index.column() == 1:
            return QApplication.palette().color(QPalette.ColorRole.PlaceholderText)
        if role == _Role.ToolTipRole:
            return tooltip(f"{hit.path}\n{hit.op}  {self.types.get(f'{hit.path}:0', '')}")
        return None


class SearchPanel(QWidget):
    activated = Signal(str)  # a node's path

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._root: Body | None = None
        self._model = _HitsModel(self)
        self._worker = Worker(self)
        self._pause = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._goes_on_arrival = False  # Enter was pressed before the results were in
        self.field = QLineEdit(placeholderText="Search nodes", clearButtonEnabled=True)
        self.regex = QToolButton()
        self.status = muted_label(_HINT)
        self.table = QTableView()
        self._arrange()
        self._pause.timeout.connect(self._search)
        self.field.textChanged.connect(self._search_soon)
        self.regex.toggled.connect(self._search_soon)
        self.table.clicked.connect(self._activate)
        self.table.activated.connect(self._activate)

    def _arrange(self) -> None:
        self.field.setAccessibleName("Search nodes")
        self.regex.setText(".*")
        self.regex.setCheckable(True)
        self.regex.setToolTip("Read each word as a regular expression")
        self.regex.setAccessibleName("Regular expressions")
        table = self.table
        set_up_rows(table, "Search results", row_padding=6)
        table.setModel(self._model)
        table.setTextElideMode(Qt.TextElideMode.ElideLeft)
        table.horizontalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.setColumnWidth(1, self.fontMetrics().horizontalAdvance("Placeholder") + 12)
        row = QHBoxLayout()
        row.addWidget(self.field)
        row.addWidget(self.regex)
        column = QVBoxLayout(self)
        column.setContentsMargins(4, 4, 4, 0)
        column.addLayout(row)
        column.addWidget(self.status)
        column.addWidget(table, 1)
        self.setFocusProxy(self.field)

    def set_graph(self, root: Body) -> None:
        self._root, self._model.types = root, {}
        self._model.show([])
        self._search()

    def set_types(self, types: Mapping[str, TensorType]) -> None:
        self._model.types = types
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
        if self._model.hits:
            row = self.table.currentIndex().row()
            self.table.selectRow(
                (max(row, -step if step > 0 else 0) + step) % len(self._model.hits)
            )
            self._activate(self.table.currentIndex())

    def _search_soon(self) -> None:
        self._pause.start()

    def _search(self) -> None:
        self._worker.cancel()
        root, types, query = self._root, self._model.types, self.field.text()
        if root is None or not query.strip():
            self._show([], _HINT)
            return
        matcher_for = _pattern if self.regex.isChecked() else containing

        def work() -> list[Hit]:
            return search(root, types, query, matcher_for)

        self.status.setText("Searching…")
        self._worker.submit(Job("Searching", work, self._found, self._refuse))

    def _found(self, hits: list[Hit]) -> None:
        self._show(hits, counted(len(hits), "node") if hits else "No node matches.")

    def _refuse(self, error: FramewalkError) -> None:
        self._show([], str(error))

    def _show(self, hits: list[Hit], status: str) -> None:
        self._model.show(hits)
        self.status.setText(status)
        if self._goes_on_arrival:
            self._goes_on_arrival = False
            self._go(1)

    def _activate(self, index: QModelIndex) -> None:
        self.activated.emit(self._model.hits[index.row()].path)
