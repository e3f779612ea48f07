"""A slider over a whole run, drawn as its frames, with marks."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from PySide6.QtCore import QEvent, QPointF, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractSlider, QSizePolicy, QToolTip

from framewalk.debug import Visit
from framewalk.presentation import Span
from framewalk_app.gui.widgets.backdrop import Backdrop
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.text import tooltip

_HEIGHT, _MARK_LANE, _MARGIN = 46, 13, 10
_LOOP_WEIGHT = 3  # a lane with a loop is this much taller than one of calls alone
_GRAIN = 2  # pixels
_SNAP = 6
_TICK_SPACING = 5
_FEWEST_STEPS = 20
_ZOOM_PER_NOTCH = 1.5


class Mark(NamedTuple):
    """A place on the timeline that is worth going to."""

    position: int
    kind: Literal["Breakpoint", "First NaN", "Fault", "What-if"]


class TimelineBar(QAbstractSlider):
    """Its value is the position. The wheel zooms, and a click near a mark goes to it."""

    def __init__(self) -> None:
        super().__init__(orientation=Qt.Orientation.Horizontal)
        self.setAccessibleName("Timeline")
        self.setFixedHeight(_HEIGHT)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.marks: Sequence[Mark] = ()
        self._top = Visit("", False, 0, None)
        self._zoomed: range | None = None
        self._backdrop = Backdrop(self)

    @property
    def steps(self) -> range:
        """Those in view."""
        return self._zoomed or range(max(self.maximum(), 1))

    def show_run(self, top: Visit, length: int, position: int) -> None:
        if top is not self._top or length != self.maximum():
            self._backdrop.clear()
        if top is not self._top:
            self._top, self._zoomed = top, None
        with QSignalBlocker(self):
            self.setRange(0, length)
            self.setPageStep(max(length // 20, 1))
            self.setValue(position)
        if not self.steps.start <= position <= self.steps.stop:
            self._zoom(position - len(self.steps) // 2, len(self.steps))
        self.update()

    def show_marks(self, marks: Sequence[Mark]) -> None:
        self.marks = marks
        self._backdrop.clear()
        self.update()

    def x_of(self, position: float) -> float:
        return _MARGIN + (position - self.steps.start) * self._pixels_per_step

    @property
    def _pixels_per_step(self) -> float:
        return max(self.width() - 2 * _MARGIN, 1) / len(self.steps)

    def _position_at(self, x: float) -> int:
        position = self.steps.start + round((x - _MARGIN) / self._pixels_per_step)
        return min(max(position, 0), self.maximum())

    def _mark_at(self, point: QPointF) -> Mark | None:
        near = [mark for mark in self.marks if abs(self.x_of(mark.position) - point.x()) <= _SNAP]
        near.sort(
            key=lambda mark: (mark.kind == "Breakpoint", abs(self.x_of(mark.position) - point.x()))
        )
        return near[0] if near and point.y() <= _MARK_LANE + 2 else None

    def _zoom(self, start: int, count: int) -> None:
        count = max(count, _FEWEST_STEPS)
        start = max(min(start, self.maximum() - count), 0)
        self._zoomed = range(start, start + count) if count < self.maximum() else None
        self._backdrop.clear()
        self.update()

    # Painting

    def paintEvent(self, event: QPaintEvent) -> None:
        theme = current_theme()
        x = self.x_of(self.value())
        with QPainter(self) as painter:
            self._backdrop.paint(painter, self._draw_run)
            done = QRectF(_MARGIN, _HEIGHT - 5, max(x - _MARGIN, 0), 2)
            painter.fillRect(done, QColor(theme.current))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.current), 2))
            painter.drawLine(QPointF(x, _MARK_LANE), QPointF(x, _HEIGHT - 6))
            painter.setPen(QColor(theme.accent if self.hasFocus() else theme.surface))
            painter.setBrush(QColor(theme.current))
            painter.drawEllipse(QPointF(x, _HEIGHT - 6), 5, 5)

    def _draw_run(self, painter: QPainter) -> None:
        theme, font = current_theme(), self.font()
        track = QRectF(_MARGIN, _MARK_LANE, self.width() - 2 * _MARGIN, _HEIGHT - _MARK_LANE - 5)
        found = list(Span.inside(self._top, self.steps, math.ceil(_GRAIN / self._pixels_per_step)))
        lanes = _lanes(found, track.adjusted(0, 1, 0, 0))
        font.setPointSizeF(font.pointSizeF() * 0.85)
        painter.setFont(font)
        painter.setPen(QColor(theme.border))
        painter.setBrush(QColor(theme.surface))
        painter.drawRect(track)
        if not found:
            painter.setPen(QColor(theme.muted))
            painter.drawText(track, Qt.AlignmentFlag.AlignCenter, "Drag to go to any step")
        for span in found:
            self._draw_span(painter, span, lanes[span.depth])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for mark in self.marks:
            if self.steps.start <= mark.position <= self.steps.stop:
                _draw_mark(painter, mark, QPointF(self.x_of(mark.position), _MARK_LANE / 2))

    def _draw_span(self, painter: QPainter, span: Span, lane: QRectF) -> None:
        theme, visit = current_theme(), span.visit
        colour = theme.loop if visit.is_loop else theme.muted
        width = max((span.end - span.start) * self._pixels_per_step, 1)
        box = QRectF(self.x_of(span.start), lane.top(), width, lane.height())
        painter.fillRect(box, theme.tint(colour, 0.25 if width > _TICK_SPACING else 0.5))
        first, last = (visit.iteration_at(step).number for step in (span.start, span.end - 1))
        if (last - first + 1) * _TICK_SPACING < width:
            painter.setPen(theme.tint(colour, 0.6))
            for start in visit.starts[first + 1 : last + 1]:
                painter.drawLine(
                    QPointF(self.x_of(start), box.bottom() - box.height() / 4),
                    QPointF(self.x_of(start), box.bottom() - 1),
                )
        metrics = painter.fontMetrics()
        if box.height() >= metrics.ascent() and width > 40:
            name = visit.title
            title = f"{name}  ·  {visit.extent}" if visit.is_loop else name
            if metrics.horizontalAdvance(title) > width - 8:
                title = metrics.elidedText(name, Qt.TextElideMode.ElideLeft, int(width) - 8)
            painter.setPen(QColor(theme.text))
            painter.drawText(box.adjusted(4, -2, 0, 2), Qt.AlignmentFlag.AlignVCenter, title)

    # Events

    def mousePressEvent(self, event: QMouseEvent) -> None:
        mark = self._mark_at(event.position())
        self.setValue(mark.position if mark else self._position_at(event.position().x()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = self._position_at(event.position().x())
        self.setValue(min(max(position, self.steps.start), self.steps.stop))

    def wheelEvent(self, event: QWheelEvent) -> None:
        factor = _ZOOM_PER_NOTCH ** (-event.angleDelta().y() / 120)
        anchor = self._position_at(event.position().x())
        self._zoom(
            round(anchor - (anchor - self.steps.start) * factor), round(len(self.steps) * factor)
        )

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            mark = self._mark_at(QPointF(event.pos()))
            position = mark.position if mark else self._position_at(event.x())
            place = f"{mark.kind}, at step {position:,}" if mark else f"Step {position:,}"
            lines = (
                place,
                self._top.innermost_at(position - 1).description,
                "Drag to move, scroll to zoom",
            )
            QToolTip.showText(event.globalPos(), tooltip("\n".join(filter(None, lines))), self)
            return True
        return super().event(event)


def _lanes(found: Sequence[Span], track: QRectF) -> list[QRectF]:
    with_loops = {span.depth for span in found if span.visit.is_loop}
    depths = range(max((span.depth + 1 for span in found), default=0))
    weights = [_LOOP_WEIGHT if depth in with_loops else 1 for depth in depths]
    lanes, top = [], track.top()
    for weight in weights:
        height = track.height() * weight / sum(weights)
        lanes.append(QRectF(track.left(), top, track.width(), height - (height < track.height())))
        top += height
    return lanes


def _draw_mark(painter: QPainter, mark: Mark, centre: QPointF) -> None:
    """Each kind has its own shape: a dot, a cross, a triangle or a diamond."""
    theme = current_theme()
    colour = QColor(theme.branch if mark.kind == "What-if" else theme.error)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    if mark.kind == "Breakpoint":
        painter.drawEllipse(centre + QPointF(0, 2), 2.5, 2.5)
    elif mark.kind == "First NaN":
        painter.setPen(QPen(colour, 2))
        for arm in (QPointF(4, 4), QPointF(4, -4)):
            painter.drawLine(centre - arm, centre + arm)
        painter.drawText(centre + QPointF(8, 4), "NaN")
    else:
        corners = (
            ((-6, -5), (6, -5), (0, 6))
            if mark.kind == "Fault"
            else ((-5, 0), (0, -6), (5, 0), (0, 6))
        )
        painter.drawPolygon([centre + QPointF(*corner) for corner in corners])
