"""What a file that is dragged over an open model will do when it is dropped."""

from pathlib import Path

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from framewalk.compare import Dump
from framewalk.wording import shortened
from framewalk_app.gui.widgets.style import current_theme

_COMPARING_SHARE = 0.7
_INSET, _RADIUS, _OPACITY = 10, 8, 225


class DropZones(QWidget):
    """Lies over a document during a drag. Points are in its parent's coordinates."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.hide()
        self.zones: list[tuple[QRect, str]] = []  # the first compares
        self._pointer = QPoint()

    def cover(self, document: QWidget, title: str, dragged: Path) -> None:
        self.setGeometry(QRect(document.mapTo(self.window(), QPoint()), document.size()))
        whole, split = self.rect(), round(self.width() * _COMPARING_SHARE)
        text = f"Compare with {shortened(title, 40)}"
        self.zones = [(whole, text)]
        if not Dump.is_at(dragged):  # which has no graph to open
            self.zones = [
                (whole.adjusted(0, 0, split - self.width(), 0), text),
                (whole.adjusted(split, 0, 0, 0), "Open in a new tab"),
            ]
        self.show()
        self.raise_()

    def point_at(self, point: QPoint) -> None:
        self._pointer = point - self.pos()
        self.update()

    def compares(self, point: QPoint) -> bool:
        return self.isVisible() and self.zones[0][0].contains(point - self.pos())

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            font = painter.font()
            font.setPointSizeF(font.pointSizeF() * 1.5)
            painter.setFont(font)
            for zone, text in self.zones:
                is_aimed_at = zone.contains(self._pointer)
                fill = theme.tint(theme.accent, 0.15 * is_aimed_at)
                fill.setAlpha(_OPACITY)
                painter.setBrush(fill)
                painter.setPen(QPen(QColor(theme.accent if is_aimed_at else theme.border), 2))
                inner = zone.adjusted(_INSET, _INSET, -_INSET, -_INSET)
                painter.drawRoundedRect(inner, _RADIUS, _RADIUS)
                painter.setPen(theme.text if is_aimed_at else theme.muted)
                painter.drawText(
                    inner, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, text
                )
