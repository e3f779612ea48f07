"""A table of one plane of a tensor. It paints only what is on screen, so size costs nothing.

QTableView measures its rows in pixels, which overflow an int at about 100 million rows.
"""

import numpy as np
from PySide6.QtCore import QPoint, QRect, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QFrame

from framewalk.dtypes import Array
from framewalk.presentation import Viewed
from framewalk.presentation.text import cell_text, full_text
from framewalk_app.gui.widgets.style import current_theme

Place = tuple[int, int]

_PADDING = 6
_LETTERS = {"b": 5, "O": 26, "c": 19, "f": 11, "V": 11}  # by NumPy's kind
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class CellGrid(QAbstractScrollArea):
    """A scrolling grid of elements, with a selection to copy."""

    pointed = Signal(object)  # the Place of the current cell
    copy_wanted = Signal()
    menu_wanted = Signal(object, QPoint)  # the current Place, and where on the screen

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Elements")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.plane = Viewed(np.zeros((1, 1)))
        self.current: Place | None = None
        self._anchor: Place = (0, 0)
        self._is_blank: Array | None = None
        self._letters = 0

    def show_plane(self, plane: Viewed, is_blank: Array | None = None) -> None:
        """`is_blank` marks the cells that hold nothing."""
        if (plane.shape, plane.values.dtype) != (self.plane.shape, self.plane.values.dtype):
            self.current, self._letters = None, 0
        self.plane, self._is_blank = plane, is_blank
        self._letters = max(self._letters, _LETTERS.get(plane.values.dtype.kind, 5))
        self._fit_scroll_bars()
        self.viewport().update()

    def selection(self) -> Viewed:
        """The whole plane, if no cell is chosen."""
        if self.current is None:
            return self.plane
        rows, columns = self._selected()
        return self.plane[rows.start : rows.stop, columns.start : columns.stop]

    def go_to(self, place: Place, *, extend: bool = False) -> None:
        row, column = (
            min(max(at, 0), n - 1) for at, n in zip(place, self.plane.shape, strict=True)
        )
        self.current = row, column
        if not extend:
            self._anchor = self.current
        for bar, at in ((self.verticalScrollBar(), row), (self.horizontalScrollBar(), column)):
            bar.setValue(min(max(bar.value(), at - bar.pageStep() + 1), at))
        self.viewport().update()
        self.pointed.emit(self.current)

    def cell_rect(self, row: int, column: int) -> QRect:
        first = self._first_cell()
        across = column - self.horizontalScrollBar().value()
        down = row - self.verticalScrollBar().value()
        return first.translated(across * first.width(), down * first.height())

    def visible_texts(self) -> list[list[str]]:
        rows, columns = self._visible()
        key = np.s_[rows.start : rows.stop, columns.start : columns.stop]
        texts = [list(map(cell_text, row)) for row in self.plane[key].elements()]
        if self._is_blank is not None:
            for row, column in np.argwhere(self._is_blank[key]):
                texts[row][column] = "·"
        return texts

    def _first_cell(self) -> QRect:
        metrics = self.fontMetrics()
        digit, height = metrics.horizontalAdvance("0"), metrics.height() + 5
        left = digit * max(len(str(self.plane.shape[0])), 2) + 2 * _PADDING
        width = digit * max(self._letters, len(str(self.plane.shape[1]))) + 2 * _PADDING
        if self.plane.is_text:
            width = max(width, (self.viewport().width() - left) // self.plane.shape[1])
        return QRect(left, height, width, height)

    def _fit_scroll_bars(self) -> None:
        first, room = self._first_cell(), self.viewport().size()
        down = (room.height() - first.top()) // first.height()
        across = (room.width() - first.left()) // first.width()
        bars = self.verticalScrollBar(), self.horizontalScrollBar()
        for bar, page, size in zip(bars, (down, across), self.plane.shape, strict=True):
            bar.setPageStep(max(page, 1))
            bar.setRange(0, max(size - bar.pageStep(), 0))

    def _visible(self) -> list[range]:
        bars = self.verticalScrollBar(), self.horizontalScrollBar()
        return [
            range(bar.value(), min(bar.value() + bar.pageStep() + 1, size))
            for bar, size in zip(bars, self.plane.shape, strict=True)
        ]

    def _selected(self) -> list[range]:
        if self.current is None:
            return [range(0), range(0)]
        return [
            range(min(ends), max(ends) + 1) for ends in zip(self._anchor, self.current, strict=True)
        ]

    def _place_at(self, point: QPoint) -> Place:
        first = self._first_cell()
        return (
            self.verticalScrollBar().value() + (point.y() - first.top()) // first.height(),
            self.horizontalScrollBar().value() + (point.x() - first.left()) // first.width(),
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.plane.values.size == 1:
            self._paint_alone()
            return
        texts = self.visible_texts()
        longest = max((len(text) for row in texts for text in row), default=0)
        if longest > self._letters + 1 and not self.plane.is_text:  # a number is never cut short
            self._letters = longest
            self._fit_scroll_bars()
            texts = self.visible_texts()
        with QPainter(self.viewport()) as painter:
            self._paint_cells(painter, texts)
            self._paint_headers(painter)
            if self.current is not None and all(
                map(range.__contains__, self._visible(), self.current)
            ):
                painter.setPen(QColor(current_theme().accent))
                painter.drawRect(self.cell_rect(*self.current).adjusted(0, 0, -1, -1))

    def _paint_alone(self) -> None:
        """A single element needs no headers, and has room for every digit."""
        theme, font = current_theme(), self.font()
        if not self.plane.is_text:
            font.setPointSizeF(font.pointSizeF() * 1.6)
        wrapped = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWrapAnywhere
        room = self.viewport().rect().adjusted(_PADDING, 0, -_PADDING, 0)
        with QPainter(self.viewport()) as painter:
            painter.setFont(font)
            painter.setPen(QColor(theme.text if np.isfinite(self.plane.numbers()) else theme.error))
            painter.drawText(room, wrapped, full_text(self.plane.elements()[0, 0]))

    def _paint_cells(self, painter: QPainter, texts: list[list[str]]) -> None:
        theme, first = current_theme(), self._first_cell()
        rows, columns = self._visible()
        shown = self.plane[rows.start : rows.stop, columns.start : columns.stop]
        is_offending, has_changed = ~np.isfinite(shown.numbers()), shown.changed()
        chosen_rows, chosen_columns = self._selected()
        plain, alarm = QColor(theme.text), QColor(theme.error)
        for (y, x), offends in np.ndenumerate(is_offending):
            cell, text = first.translated(x * first.width(), y * first.height()), texts[y][x]
            if rows[y] in chosen_rows and columns[x] in chosen_columns:
                painter.fillRect(cell, theme.tint(theme.accent, 0.22))
            elif offends or has_changed[y, x]:
                wash = theme.tint(theme.error, 0.2) if offends else theme.tint(theme.current, 0.1)
                painter.fillRect(cell.adjusted(0, 0, -1, -1), wash)
            painter.setPen(alarm if offends else plain)
            cell.adjust(_PADDING, 0, -_PADDING, 0)
            if shown.is_text:
                text = self.fontMetrics().elidedText(
                    text, Qt.TextElideMode.ElideRight, cell.width()
                )
            painter.drawText(
                cell, (_LEFT if shown.is_text else _RIGHT) | Qt.TextFlag.TextDontClip, text
            )

    def _paint_headers(self, painter: QPainter) -> None:
        theme, first = current_theme(), self._first_cell()
        rows, columns = self._visible()
        painter.fillRect(0, 0, self.viewport().width(), first.top(), QColor(theme.canvas))
        painter.fillRect(0, 0, first.left(), self.viewport().height(), QColor(theme.canvas))
        painter.setPen(QColor(theme.muted))
        for y, row in enumerate(rows, 1):
            cell = QRect(0, y * first.height(), first.left() - _PADDING, first.height())
            painter.drawText(cell, _RIGHT, str(row))
        for x, column in enumerate(columns):
            cell = first.translated(x * first.width(), -first.height()).adjusted(
                _PADDING, 0, -_PADDING, 0
            )
            painter.drawText(cell, _LEFT if self.plane.is_text else _RIGHT, str(column))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bars()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        extend = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
        self.go_to(self._place_at(event.position().toPoint()), extend=extend)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_wanted.emit(self.current or (0, 0), event.globalPos())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.go_to(self._place_at(event.position().toPoint()), extend=True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        (row, column), (height, width) = self.current or (0, 0), self.plane.shape
        page = self.verticalScrollBar().pageStep()
        is_far = event.modifiers() & Qt.KeyboardModifier.ControlModifier
        moves: dict[int, Place] = {
            Qt.Key.Key_Up: (row - 1, column),
            Qt.Key.Key_Down: (row + 1, column),
            Qt.Key.Key_Left: (row, column - 1),
            Qt.Key.Key_Right: (row, column + 1),
            Qt.Key.Key_PageUp: (row - page, column),
            Qt.Key.Key_PageDown: (row + page, column),
            Qt.Key.Key_Home: (0 if is_far else row, 0),
            Qt.Key.Key_End: (height if is_far else row, width),
        }
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_wanted.emit()
        elif event.matches(QKeySequence.StandardKey.SelectAll):
            self._anchor = height - 1, width - 1
            self.go_to((0, 0), extend=True)
        elif event.key() in moves:
            extend = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.go_to(moves[event.key()], extend=extend)
        else:
            event.ignore()
