"""The one table of rows. A cell is worked out only when it is seen, sorted by or filtered."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QGuiApplication, QIcon, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import (
    QAbstractItemView,
    QFrame,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from framewalk.presentation.text import pasted
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.text import tooltip

Index = QModelIndex | QPersistentModelIndex
TOP = QModelIndex()

_ROWS_FITTED, _CELL_PADDING, _WIDEST_NUMBER = 12, 14, 120
_CELLS_KEPT = 4096
_INDENT = 6
_ROW_PADDING = 6
_Role = Qt.ItemDataRole
_Align = Qt.AlignmentFlag


class Cell(NamedTuple):
    """What one cell of a `Table` shows."""

    text: str = ""
    colour: str = ""
    tip: str = ""  # the text itself, if empty
    follow: Callable[[], object] | None = None  # makes it a link
    number: float = 0  # to sort by, in a numeric column
    icon: QIcon | None = None  # shown only in a table that wraps
    brief: str = ""  # drawn in place of the text, which the filter and the tooltip still have


class Column(NamedTuple):
    """The heading of one column of a `Table`."""

    title: str
    width: int = 120
    tip: str = ""
    has_names: bool = False  # which are cut at the start, since their ends tell them apart
    is_numeric: bool = False
    has_worst_first: bool = False  # the first click on it sorts downwards

    @property
    def alignment(self) -> Qt.AlignmentFlag:
        return (_Align.AlignRight if self.is_numeric else _Align.AlignLeft) | _Align.AlignVCenter


class _Cells(QAbstractTableModel):
    def __init__(self, parent: QTableView, is_readable: Callable[[], bool]) -> None:
        super().__init__(parent)
        self.columns: Sequence[Column] = ()
        self.total = 0
        self.rows: Sequence[int] = range(0)  # those that pass the filter, in the order shown
        self.words: list[str] = []
        self.source = lru_cache(_CELLS_KEPT)(lambda row, column: Cell())
        self._is_readable = is_readable
        self._order = (-1, False)

    def cell(self, line: int, column: int) -> Cell:
        return self.source(self.rows[line], column) if self._is_readable() else Cell()

    def rowCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = TOP) -> int:
        return 0 if parent.isValid() else len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        if role == _Role.ToolTipRole:
            return tooltip(column.tip or column.title)
        if role == _Role.TextAlignmentRole:
            return column.alignment
        if role == _Role.InitialSortOrderRole and column.has_worst_first:
            return Qt.SortOrder.DescendingOrder.value
        return column.title if role == _Role.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> Any:
        if role not in (_Role.DisplayRole, _Role.ToolTipRole, _Role.DecorationRole):
            return None
        cell = self.cell(index.row(), index.column())
        if role == _Role.DecorationRole:
            return cell.icon
        is_tip = role == _Role.ToolTipRole and cell.text
        return tooltip(cell.tip or cell.text) if is_tip else cell.text

    def sort(self, column: int, order: Qt.SortOrder = Qt.SortOrder.AscendingOrder) -> None:
        self._order = (column, order == Qt.SortOrder.DescendingOrder)
        self.arrange()

    def arrange(self) -> None:
        rows: Sequence[int] = range(self.total)
        cell, (by, descending) = self.source.__wrapped__, self._order
        if self.words:
            rows = list(filter(self._matches, rows))
        if 0 <= by < len(self.columns):
            field = "number" if self.columns[by].is_numeric else "text"
            rows = sorted(rows, key=lambda row: getattr(cell(row, by), field), reverse=descending)
        if type(rows) is type(self.rows) is range:
            self._resize(rows)
        elif rows != self.rows:
            self.beginResetModel()
            self.rows = rows
            self.endResetModel()

    def _resize(self, rows: Sequence[int]) -> None:
        """Unlike a reset, this keeps the user's place while a run adds rows."""
        old, new = len(self.rows), len(rows)
        if new > old:
            self.beginInsertRows(TOP, old, new - 1)
            self.rows = rows
            self.endInsertRows()
        elif new < old:
            self.beginRemoveRows(TOP, new, old - 1)
            self.rows = rows
            self.endRemoveRows()

    def _matches(self, row: int) -> bool:
        cell = self.source.__wrapped__
        searched = " ".join([cell(row, column).text for column in range(len(self.columns))]).lower()
        return all(word in searched for word in self.words)


class _Painter(QStyledItemDelegate):
    """Qt's own would ask the model seven times a cell, and hide a selected NaN's colour."""

    def __init__(self, cells: _Cells) -> None:
        super().__init__(cells)
        self._cells = cells

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        theme, column, box = current_theme(), self._cells.columns[index.column()], option.rect
        cell = self._cells.cell(index.row(), index.column())
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(box, theme.tint(theme.accent, 0.22))
        elide = Qt.TextElideMode.ElideLeft if column.has_names else Qt.TextElideMode.ElideRight
        box = box.adjusted(_INDENT, 0, -_INDENT if column.is_numeric else -2, 0)
        painter.setPen(cell.colour or theme.text)
        text = option.fontMetrics.elidedText(cell.brief or cell.text, elide, box.width())
        painter.drawText(box, column.alignment | Qt.TextFlag.TextSingleLine, text)


class Table(QTableView):
    """Rows of cells. A row goes by the number that it was given, wherever sorting puts it."""

    chosen = Signal(int, int)  # the row and column that were clicked, or reached by the keyboard

    def __init__(
        self,
        name: str,
        is_readable: Callable[[], bool] = lambda: True,
        *,
        sorts: bool = False,
        wraps: bool = False,
    ) -> None:
        """`is_readable` is false while another thread has what the cells are made from."""
        super().__init__()
        self._cells = _Cells(self, is_readable)
        self.setModel(self._cells)
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setShowGrid(False)
        self.setWordWrap(wraps)
        self.setTabKeyNavigation(False)
        self.setMouseTracking(True)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self._fitted: list[int] = []  # so that a column which the user narrows stays so
        lines, header = self.verticalHeader(), self.horizontalHeader()
        lines.hide()
        lines.setDefaultSectionSize(self.fontMetrics().height() + _ROW_PADDING)
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorClearable(True)
        self.setSortingEnabled(sorts)
        if wraps:
            self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
            lines.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
            header.sectionResized.connect(self.resizeRowsToContents)
        else:
            self.setItemDelegate(_Painter(self._cells))
        self.clicked.connect(self._choose)
        self.entered.connect(self._show_pointer)

    def show_cells(
        self, columns: Sequence[Column], count: int, cell: Callable[[int, int], Cell]
    ) -> None:
        cells = self._cells
        cells.source, cells.total = lru_cache(_CELLS_KEPT)(cell), count
        if list(columns) != list(cells.columns):
            cells.beginResetModel()
            cells.columns, cells.rows = columns, range(0)
            cells.endResetModel()
            for number, column in enumerate(columns):
                self.setColumnWidth(number, column.width)
            self._fitted = [it.width for it in columns]
        cells.arrange()
        self._fit_numbers()
        if self.wordWrap():
            self.resizeRowsToContents()
        self.viewport().update()

    def _fit_numbers(self) -> None:
        """A number that is cut short misleads, so its column widens for the first rows."""
        cells, advance = self._cells, self.fontMetrics().horizontalAdvance
        lines = range(min(len(cells.rows), _ROWS_FITTED))
        for at in (at for at, it in enumerate(cells.columns) if it.is_numeric):
            widest = max((advance(cells.cell(line, at).text) for line in lines), default=0)
            if (width := min(widest + _CELL_PADDING, _WIDEST_NUMBER)) > self._fitted[at]:
                self._fitted[at] = width
                self.setColumnWidth(at, max(width, self.columnWidth(at)))

    def clear(self) -> None:
        """Let go of what the cells were made from."""
        self.show_cells(self._cells.columns, 0, lambda row, column: Cell())

    def set_filter(self, text: str) -> None:
        """Show only the rows that hold every word."""
        self._cells.words = text.lower().split()
        self._cells.arrange()

    @property
    def rows(self) -> Sequence[int]:
        """Those that pass the filter, in the order shown."""
        return self._cells.rows

    def texts(self, line: int) -> list[str]:
        """Of the row that is shown in this place."""
        return [self._cells.cell(line, column).text for column in range(self._cells.columnCount())]

    @property
    def current_row(self) -> int | None:
        has_one = self.selectionModel().hasSelection()
        return self.rows[self.currentIndex().row()] if has_one else None

    def mark_row(self, row: int | None) -> None:
        """Select a row and bring it into view, without choosing it."""
        if row is None or row not in self.rows:
            self.clearSelection()
            return
        across, line = self.horizontalScrollBar().value(), self.rows.index(row)
        index = self._cells.index(line, max(self.currentIndex().column(), 0))
        room = self.viewport().height() - self.rowHeight(line)
        if not 0 <= self.rowViewportPosition(line) <= room:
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
            if (index := self.currentIndex()) != before:
                self.chosen.emit(self.rows[index.row()], index.column())

    def _choose(self, index: QModelIndex) -> None:
        if index.isValid():
            follow = self._cells.cell(index.row(), index.column()).follow
            self.chosen.emit(self.rows[index.row()], index.column())
            if follow is not None:
                follow()

    def _show_pointer(self, index: QModelIndex) -> None:
        is_link = self._cells.cell(index.row(), index.column()).follow is not None
        self.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if is_link else Qt.CursorShape.ArrowCursor
        )
