"""The part of a widget's picture that stays the same while the debugger moves."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPixmap
from PySide6.QtWidgets import QWidget

from framewalk_app.gui.widgets.style import current_theme


class Backdrop:
    """It is drawn again after `clear`, and when the size, the screen or the theme changes."""

    def __init__(self, widget: QWidget) -> None:
        self._widget = widget
        self._pixmap = QPixmap()
        self._drawn_for: object = None

    def clear(self) -> None:
        self._drawn_for = None

    def paint(self, painter: QPainter, draw: Callable[[QPainter], None]) -> None:
        size, ratio = self._widget.size(), self._widget.devicePixelRatio()
        wanted = size, ratio, current_theme().name
        if wanted != self._drawn_for:
            self._drawn_for, self._pixmap = wanted, QPixmap(size * ratio)
            self._pixmap.setDevicePixelRatio(ratio)
            self._pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(self._pixmap) as onto:
                onto.setFont(self._widget.font())
                draw(onto)
        painter.drawPixmap(0, 0, self._pixmap)
