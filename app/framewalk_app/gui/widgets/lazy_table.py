"""A table whose cells are worked out only when they are seen, and that keeps its place."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QAbstractItemView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from framewalk.presentation.elements import pasted
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import TOP, Index, set_up_rows
from framewalk_app.gui.widgets.text import tooltip

_CELLS_KEPT = 4096
_INDENT = 6
_ONE_LINE = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextSingleLine
_Role = Qt.ItemDataRole


class Cell(NamedTuple):
    text: str = ""
    colour: str = ""
    tip: str = ""  # the text itself, if empty
    follow: Callable[[], object] | None = None  # makes it a link


class Heading(NamedTuple):
    title: str
    width: int = 120
    tip: str = ""
    has_names: bool = False  # which are cut at the start, since their ends tell them apart


class _Cells(QAbstractTableModel):
    def __init__(self, parent: QTableView, is_readable: Callable[[], bool]) -> None:
        super().__init__(parent)
        self.headings: Sequence[Heading] = ()
        self.count = 0
        self.source: Callable[[int, int], Cell] = lambda row, column: Cell()
        self._is_readable = is_readable

    def cell(self, row: int, column: int) -> Cell:
        return self.source(row, column) if self._is_readable() else Cell()

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else self.count

    def columnCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.headings):
            return None
        heading = self.headings[section]
        if role == _Role.ToolTipRole:
            return tooltip(heading.tip or heading.title)
        return heading.title if role == _Role.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> Any:
        if role not in (_Role.DisplayRole, _Role.ToolTipRole):
            return None
        cell = self.cell(index.row(), index.column())
        is_tip = role == _Role.ToolTipRole and cell.text
        return tooltip(cell.tip or cell.text) if is_tip else cell.text

    def set_count(self, count: int) -> None:
        if count > self.count:
            self.beginInsertRows(TOP, self.count, count - 1)
            self.count = count
            self.endInsertRows()
        elif count < self.count:
            self.beginRemoveRows(TOP, count, self.count - 1)
            self.count = count
            self.endRemoveRows()


class _Painter(QStyledItemDelegate):
    """Qt's own would ask the model seven times a cell, and hide a selected NaN's colour."""

    def __init__(self, cells: _Cells) -> None:
        super().__init__(cells)
        self._cells = cells

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, column, box = current_theme(), index.column(), option.rect
        cell = self._cells.cell(index.row(), column)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(box, theme.tint(theme.accent, 0.22))
        has_names = self._cells.headings[column].has_names
        elide = Qt.TextElideMode.ElideLeft if has_names else Qt.TextElideMode.ElideRight
        box = box.adjusted(_INDENT, 0, -2, 0)
        painter.setPen(cell.colour or theme.text)
        painter.drawText(
            box, _ONE_LINE, option.fontMetrics.elidedText(cell.text, elide, box.width())
        )


class LazyTable(QTableView):
    chosen = Signal(int, int)  # the row and column that were clicked, or reached by the keyboard

    def __init__(self, name: str, is_readable: Callable[[], bool]) -> None:
        """`is_readable` is false while another thread has what the cells are made from."""
        super().__init__()
        self._cells = _Cells(self, is_readable)
        self.setModel(self._cells)
        self.setItemDelegate(_Painter(self._cells))
        set_up_rows(self, name, row_padding=5)
        self.setMouseTracking(True)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        self.clicked.connect(self._choose)
        self.entered.connect(self._show_pointer)

    def show_cells(
        self, headings: Sequence[Heading], count: int, cell: Callable[[int, int], Cell]
    ) -> None:
        cells = self._cells
        cells.source = lru_cache(_CELLS_KEPT)(cell)
        if list(headings) != list(cells.headings):
            cells.beginResetModel()
            cells.headings, cells.count = headings, count
            cells.endResetModel()
            for column, heading in enumerate(headings):
                self.setColumnWidth(column, heading.width)
        cells.set_count(count)
        self.viewport().update()

    def clear(self) -> None:
        """Let go of what the cells were made from."""
        self.show_cells(self._cells.headings, 0, lambda row, column: Cell())

    def texts(self, row: int) -> list[str]:
        return [self._cells.cell(row, column).text for column in range(self._cells.columnCount())]

    @property
    def current_row(self) -> int | None:
        return self.currentIndex().row() if self.selectionModel().hasSelection() else None

    def mark_row(self, row: int | None) -> None:
        """Select a row and bring it into view, without choosing it."""
        if row is None:
            self.clearSelection()
            return
        across = self.horizontalScrollBar().value()
        index = self._cells.index(row, max(self.currentIndex().column(), 0))
        if not 0 <= self.rowViewportPosition(row) <= self.viewport().height() - self.rowHeight(row):
            self.scrollTo(index, QAbstractItemView.ScrollHint.PositionAtCenter)
        self.setCurrentIndex(index)
        self.horizontalScrollBar().setValue(across)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex()
        if event.matches(QKeySequence.StandardKey.Copy) and before.isValid():
            QGuiApplication.clipboard().setText(pasted([self.texts(before.row())]))
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._choose(before)
        else:
            super().keyPressEvent(event)
            if self.currentIndex() != before:
                self.chosen.emit(self.currentIndex().row(), self.currentIndex().column())

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            follow = self._cells.cell(index.row(), index.column()).follow
            self.chosen.emit(index.row(), index.column())
            if follow is not None:
                follow()

    def _show_pointer(self, index: QModelIndex) -> None:
        is_link = self._cells.cell(index.row(), index.column()).follow is not None
        self.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor
        )
