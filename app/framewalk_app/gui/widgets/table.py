"""A read-only table over a list of rows, which sorts and filters 100,000 of them at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from PySide6.QtCore import (
    QAbstractTableModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QGuiApplication, QIcon, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractItemView, QFrame, QTableView

from framewalk_app.gui.widgets.text import tooltip

Row = TypeVar("Row")
Index = QModelIndex | QPersistentModelIndex
TOP = QModelIndex()


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    text: Callable[[Row], str]
    width: int = 120
    key: Callable[[Row], Any] | None = None  # sorts by this, and marks the column as numeric
    icon: Callable[[Row], QIcon] | None = None


class _Rows(QAbstractTableModel, Generic[Row]):
    def __init__(self, parent: QObject, columns: Sequence[Column[Row]]) -> None:
        super().__init__(parent)
        self.columns = columns
        self.everything: Sequence[Row] = ()
        self.shown: list[Row] = []
        self.words: list[str] = []
        self._order = (-1, False)

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.shown)

    def columnCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return _alignment(self.columns[section])
        return self.columns[section].title if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> Any:
        column, row = self.columns[index.column()], self.shown[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return column.text(row)
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(column.text(row))
        if role == Qt.ItemDataRole.DecorationRole and column.icon is not None:
            return column.icon(row)
        return _alignment(column) if role == Qt.ItemDataRole.TextAlignmentRole else None

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = (column, order == Qt.SortOrder.DescendingOrder)
        self.arrange()

    def arrange(self) -> None:
        rows = list(filter(self._matches, self.everything) if self.words else self.everything)
        column, descending = self._order
        if column >= 0:
            rows.sort(key=self.columns[column].key or self.columns[column].text, reverse=descending)
        self.beginResetModel()
        self.shown = rows
        self.endResetModel()

    def texts(self, row: Row) -> list[str]:
        return [column.text(row) for column in self.columns]

    def _matches(self, row: Row) -> bool:
        searched = " ".join(self.texts(row)).lower()
        return all(word in searched for word in self.words)


def _alignment(column: Column[Any]) -> Qt.AlignmentFlag:
    side = Qt.AlignmentFlag.AlignRight if column.key else Qt.AlignmentFlag.AlignLeft
    return side | Qt.AlignmentFlag.AlignVCenter


def set_up_rows(table: QTableView, name: str, row_padding: int) -> None:
    """What every list of rows shares: plain single lines, selected one at a time."""
    table.setAccessibleName(name)
    table.setFrameShape(QFrame.Shape.NoFrame)
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setTabKeyNavigation(False)
    table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + row_padding)


class Table(QTableView, Generic[Row]):
    chosen = Signal(object)  # the row that was clicked, or reached by the keyboard

    def __init__(self, name: str, columns: Sequence[Column[Row]]) -> None:
        super().__init__()
        self._rows = _Rows(self, columns)
        self.setModel(self._rows)
        set_up_rows(self, name, row_padding=7)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorClearable(True)
        self.setSortingEnabled(True)
        for index, column in enumerate(columns):
            self.setColumnWidth(index, column.width)
        self.clicked.connect(self._choose)

    @property
    def rows(self) -> list[Row]:
        """Those that pass the filter, in the order shown."""
        return self._rows.shown

    def set_rows(self, rows: Sequence[Row]) -> None:
        self._rows.everything = rows
        self._rows.arrange()

    def set_filter(self, text: str) -> None:
        self._rows.words = text.lower().split()
        self._rows.arrange()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex().row()
        if event.matches(QKeySequence.StandardKey.Copy) and before >= 0:
            QGuiApplication.clipboard().setText("\t".join(self._rows.texts(self.rows[before])))
            return
        super().keyPressEvent(event)
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter or self.currentIndex().row() != before:
            self._choose(self.currentIndex())

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            self.chosen.emit(self.rows[index.row()])
