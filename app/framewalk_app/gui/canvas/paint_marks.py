"""Draws the rings and badges on boxes. Each has a shape of its own, besides its colour."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from framewalk.layout import Box
from framewalk.layout.metrics import TITLE_HEIGHT
from framewalk.wording import is_wrapper_name, split_name, unfused
from framewalk_app.gui.canvas.marks import MarkedScene
from framewalk_app.gui.canvas.scene import rect_of, within
from framewalk_app.gui.canvas.style import DETAIL_SCALE, lettering
from framewalk_app.gui.theme import Theme

_SIGNS = {"edit": "✎", "error": "×", "warning": "!"}
_TAG_SIZE = 9
_MAX_BADGES = 300  # in one frame


def paint_marks(
    painter: QPainter, marked: MarkedScene, theme: Theme, rect: QRectF, scale: float
) -> None:
    unit = max(1.0, 0.7 / scale)  # marks stay visible however far the view is
    around = rect.adjusted(-40 * unit, -40 * unit, 40 * unit, 40 * unit)
    for box in marked.selected:
        _ring(painter, rect_of(box) & around, theme.accent, 2 * unit, 1.5)
    for stop, colour in ((marked.current, theme.current), (marked.failed, theme.error)):
        if stop is not None:
            _ring(painter, rect_of(stop) & around, colour, 2.5 * unit, 4)
            _pointer(painter, stop, colour, unit)
    if scale >= DETAIL_SCALE and marked.scene.picture.shading.tags:
        _paint_tags(painter, marked, theme, around)
    troubled = [box for box in marked.problems if around.contains(box.x + box.width, box.y)]
    for box in troubled[:_MAX_BADGES]:
        _problem(painter, box, marked.problems[box], theme, unit)
    if marked.failed is not None:
        _problem(painter, marked.failed, "error", theme, unit)
    painter.setPen(QPen(QColor(theme.canvas), 1.5 * unit))
    painter.setBrush(QColor(theme.error))
    for box in marked.breakpoints:
        painter.drawEllipse(QPointF(box.x, box.y), 6 * unit, 6 * unit)
    if marked.current is not None and scale >= DETAIL_SCALE:
        _name_folded(painter, marked, marked.current, theme)


def _ring(painter: QPainter, rect: QRectF, colour: str, width: float, gap: float) -> None:
    if not rect.isEmpty():
        painter.setPen(QPen(QColor(colour), width))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawRoundedRect(rect.adjusted(-gap, -gap, gap, gap), 6 + gap, 6 + gap)


def _pointer(painter: QPainter, box: Box, colour: str, unit: float) -> None:
    tip = QPointF(box.x - 6, box.y + TITLE_HEIGHT / 2 + 3)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(colour))
    painter.drawConvexPolygon([tip, tip + QPointF(-12, -8) * unit, tip + QPointF(-12, 8) * unit])


def _problem(painter: QPainter, box: Box, severity: str, theme: Theme, unit: float) -> None:
    painter.save()
    painter.translate(box.x + box.width, box.y)
    painter.scale(unit, unit)
    badge = QRectF(-7, -7, 14, 14)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(theme.severity(severity)))
    painter.drawRoundedRect(badge, 3, 3)
    painter.setPen(QColor(theme.surface))
    painter.setFont(lettering(11, True).font)
    painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, _SIGNS.get(severity, "i"))
    painter.restore()


def _paint_tags(painter: QPainter, marked: MarkedScene, theme: Theme, rect: QRectF) -> None:
    """The word or the amount that a box's colour stands for."""
    geometry, tags = marked.scene.geometry, marked.scene.picture.shading.tags
    for box in (geometry.boxes[index] for index in within(geometry.box_bounds, rect)):
        if box.item in tags:
            _tag(painter, box, tags[box.item], QColor(theme.muted), theme)


def _name_folded(painter: QPainter, marked: MarkedScene, box: Box, theme: Theme) -> None:
    """Say which node is current, when its box goes by another name."""
    path = marked.marks.run.current if marked.marks.run else None
    name = unfused(split_name(path or "")[1])
    is_wrapper = is_wrapper_name(name.partition(":")[0])
    if name and (path != box.item.path or box.item.title) and not is_wrapper:
        _tag(painter, box, name, QColor(theme.current), theme)


def _tag(painter: QPainter, box: Box, text: str, colour: QColor, theme: Theme) -> None:
    font = lettering(_TAG_SIZE, True)
    text, width = font.fit(text, box.width - 24)
    place = QRectF(box.x + box.width - width - 17, box.y - 8, width + 8, 13)
    painter.setPen(QPen(colour, 1))
    painter.setBrush(QColor(theme.surface))
    painter.drawRoundedRect(place, 4, 4)
    painter.setPen(QColor(theme.text))
    painter.setFont(font.font)
    painter.drawText(QPointF(place.left() + 4, place.center().y() + font.rise), text)
