"""An array's slots down the side and the run's steps along, with each write and read."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from framewalk.debug import SlotState
from framewalk.presentation import SlotChart
from framewalk_app.gui.theme import Theme
from framewalk_app.gui.widgets.backdrop import Backdrop
from framewalk_app.gui.widgets.style import current_theme

ROWS, COLUMNS = 128, 512  # the most that a chart tells apart
_MAX_MARKS = 400  # more would merge into a line, which the colours already show


def state_colour(state: SlotState, theme: Theme) -> str:
    return (theme.disabled, theme.success, theme.accent, theme.muted)[state]


class SlotChartView(QWidget):
    """Paints a `SlotChart`."""

    sought = Signal(int)  # a position

    def __init__(self) -> None:
        super().__init__(accessibleName="Slots over time")
        self.setToolTip("Click or drag to go to that step")
        self.setMinimumSize(120, 60)
        self.chart: SlotChart | None = None
        self._position = 0
        self._backdrop = Backdrop(self)

    def show_chart(self, chart: SlotChart, position: int) -> None:
        if chart is not self.chart:
            self._backdrop.clear()
        self.chart, self._position = chart, position
        self.update()

    def _area(self, chart: SlotChart) -> QRectF:
        metrics = self.fontMetrics()
        left = metrics.horizontalAdvance(f"slot {chart.slots:,}") + 12
        return QRectF(self.rect()).adjusted(left, metrics.height() + 8, -10, -metrics.height() - 4)

    def _x(self, chart: SlotChart, step: float) -> float:
        area = self._area(chart)
        share = (step - chart.steps.start) / len(chart.steps)
        return area.left() + area.width() * min(max(share, 0), 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        if (chart := self.chart) is None:
            return
        theme, area = current_theme(), self._area(chart)
        now, veil = self._x(chart, self._position), QColor(theme.surface)
        veil.setAlphaF(0.6)
        top, bottom = QPointF(now, area.top() - 3), QPointF(now, area.bottom() + 3)
        with QPainter(self) as painter:
            self._backdrop.paint(painter, lambda onto: self._paint_chart(onto, chart))
            painter.fillRect(QRectF(top, QPointF(area.right() + 4, bottom.y())), veil)
            painter.setPen(QPen(QColor(theme.current), 2))
            painter.drawLine(top, bottom)

    def _paint_chart(self, painter: QPainter, chart: SlotChart) -> None:
        theme, area = current_theme(), self._area(chart)
        washes = [theme.tint(state_colour(state, theme), 0.35).rgb() for state in SlotState]
        washes[SlotState.UNWRITTEN] = QColor(theme.canvas).rgb()
        pixels = np.array(washes, np.uint32)[chart.states]
        (rows, columns), data = pixels.shape, pixels.tobytes()
        painter.drawImage(area, QImage(data, columns, rows, QImage.Format.Format_RGB32))
        painter.setPen(QColor(theme.border))
        painter.drawRect(area)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if len(chart.marks) <= _MAX_MARKS:
            self._paint_marks(painter, chart)
        self._paint_labels(painter, chart)

    def _paint_marks(self, painter: QPainter, chart: SlotChart) -> None:
        area = self._area(chart)
        radius = min(max(area.height() / chart.slots / 2, 1.5), 3.5)
        for step, slot, access in chart.marks.tolist():
            y = area.top() + area.height() * (slot + 0.5) / chart.slots
            _paint_mark(painter, QPointF(self._x(chart, step + 0.5), y), SlotState(access), radius)

    def _paint_labels(self, painter: QPainter, chart: SlotChart) -> None:
        area, line, side = self._area(chart), self.fontMetrics().height(), Qt.AlignmentFlag
        x, muted = area.left(), QColor(current_theme().muted)
        for access, title in (
            (SlotState.WRITTEN, "write"),
            (SlotState.READ, "read"),
            (SlotState.CLEARED, "read and clear"),
        ):
            _paint_mark(painter, QPointF(x + 4, 4 + line / 2), access, 3.5)
            painter.setPen(muted)
            painter.drawText(QRectF(x + 12, 4, self.width(), line), title)
            x += self.fontMetrics().horizontalAdvance(title) + 26
        margin = QRectF(0, area.top(), area.left() - 6, area.height())
        painter.drawText(margin, side.AlignRight | side.AlignTop, "slot 0")
        if chart.slots > 1:
            painter.drawText(margin, side.AlignRight | side.AlignBottom, f"{chart.slots - 1:,}")
        below = QRectF(area.left(), area.bottom() + 2, area.width(), line)
        painter.drawText(below, side.AlignLeft, f"step {chart.steps.start + 1:,}")
        painter.drawText(below, side.AlignRight, f"{chart.steps.stop - 1:,}")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (chart := self.chart) is not None:
            area = self._area(chart)
            share = (event.position().x() - area.left()) / area.width()
            self.sought.emit(
                chart.steps[min(max(int(share * len(chart.steps)), 0), len(chart.steps) - 2)] + 1
            )

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)


def _paint_mark(painter: QPainter, centre: QPointF, access: SlotState, radius: float) -> None:
    """A dot, a ring or a cross."""
    colour = QColor(state_colour(SlotState(access), current_theme()))
    painter.setPen(QPen(colour, 1.2))
    painter.setBrush(colour if access is SlotState.WRITTEN else Qt.BrushStyle.NoBrush)
    if access is SlotState.CLEARED:
        for arm in (QPointF(radius, radius), QPointF(radius, -radius)):
            painter.drawLine(centre - arm, centre + arm)
    else:
        painter.drawEllipse(centre, radius, radius)
