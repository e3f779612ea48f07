"""Draws the part of a scene that is in sight, with as much detail as the zoom can show."""

from collections.abc import Iterable
from itertools import starmap

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from framewalk.dtypes import Array
from framewalk.layout import ALWAYS_OPEN, ROWS, Box, Kind
from framewalk.layout.metrics import (
    DETAIL_SIZE,
    GLYPH_WIDTH,
    LABEL_HEIGHT,
    LINE_HEIGHT,
    MARGIN,
    TITLE_HEIGHT,
    TITLE_SIZE,
)
from framewalk_app.gui.canvas import style
from framewalk_app.gui.canvas.marks import MarkedScene, RunState
from framewalk_app.gui.canvas.paint_edges import paint_edges, paint_selected_edges
from framewalk_app.gui.canvas.paint_marks import paint_marks
from framewalk_app.gui.canvas.scene import distinct, rect_of, within
from framewalk_app.gui.canvas.style import DETAIL_SCALE, TITLE_SCALE, Lettering, Look, lettering
from framewalk_app.gui.theme import Theme

_GLYPHS = {Kind.VARIABLE: "↻", Kind.CAPTURE: "↓", Kind.PREDICATE: "◇", Kind.RESULT: "◆"}
_OPACITY = {RunState.LIVE: 1.0, RunState.PENDING: 0.62, RunState.DEAD: 0.34}
_FADED = 0.22
_SMALLEST_GROUP = 14  # pixels across, below which an open group's frame is left out
_MAX_FAR_BOXES = 5000
_MAX_FAR_TITLES = 60
_FEW = 60  # boxes
_FAR_TITLE_PIXELS = 10


class Painting:
    """One frame. The painter's transform maps the scene to pixels, at `scale`."""

    def __init__(
        self, painter: QPainter, marked: MarkedScene, theme: Theme, rect: QRectF, scale: float
    ) -> None:
        self._painter = painter
        self._marked = marked
        self._scene = marked.scene
        self._boxes = marked.scene.geometry.boxes
        self._theme = theme
        self._rect = rect
        self._scale = scale
        self._muted = QColor(theme.muted)
        self._bold, self._small = lettering(TITLE_SIZE, True), lettering(DETAIL_SIZE)
        self._font: Lettering | None = None
        self._is_smooth = True  # whether this frame can afford round corners

    def paint(self, is_export: bool = False, has_titles: bool = True) -> None:
        painter, geometry, scale = self._painter, self._scene.geometry, self._scale
        seen = within(geometry.box_bounds, self._rect.adjusted(-8, -8, 8, 8))
        groups, closed = seen[geometry.is_open[seen]], seen[~geometry.is_open[seen]]
        self._is_smooth = scale >= DETAIL_SCALE or (scale >= TITLE_SCALE and len(seen) <= _FEW)
        widths = geometry.box_bounds[groups, 2] - geometry.box_bounds[groups, 0]
        groups = groups[widths * scale >= _SMALLEST_GROUP]
        self._paint_frames(groups.tolist())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, scale >= TITLE_SCALE or is_export)
        paint_edges(painter, self._marked, self._theme, self._rect, scale, is_export)
        paint_selected_edges(painter, self._marked, self._theme, self._rect, scale)
        if scale >= DETAIL_SCALE:
            self._paint_labels()
            for index in self._dimmed(groups.tolist()):
                self._paint_header(self._boxes[index])
            for index in self._dimmed(closed.tolist()):
                self._paint_box(self._boxes[index], self._look(index))
        else:
            if scale >= TITLE_SCALE:
                self._paint_titled(closed.tolist())
            else:
                self._paint_specks(closed)
            if has_titles:
                self._paint_far_titles(groups.tolist())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        paint_marks(painter, self._marked, self._theme, self._rect, scale)

    def _dimmed(self, indices: list[int]) -> Iterable[int]:
        """Each index, with the painter's opacity set for its box."""
        if self._marked.marks.run is None and self._scene.picture.traced is None:
            yield from indices
            return
        for index in indices:
            opacity = _OPACITY[self._marked.state(self._boxes[index].item)]
            self._painter.setOpacity(_FADED if self._scene.faded_boxes[index] else opacity)
            yield index
        self._painter.setOpacity(1)

    def _look(self, index: int) -> Look:
        level, is_heat = self._scene.levels[index], self._scene.picture.shading.is_heat
        colour = None if level < 0 else style.level_colour(self._theme, level, is_heat)
        return style.closed_look(self._theme, self._boxes[index].item.kind, colour, is_heat)

    def _write(self, font: Lettering, text: str, x: float, middle: float, room: float) -> float:
        """Draw with the painter's pen, and give the width taken."""
        if font is not self._font:
            self._font = font
            self._painter.setFont(font.font)
        text, width = font.fit(text, room)
        self._painter.drawText(QPointF(x, middle + font.rise), text)
        return width

    def _shape(self, rect: QRectF, look: Look, radius: float, is_dead: bool = False) -> None:
        painter = self._painter
        painter.setBrush(look.fill)
        if self._scale < DETAIL_SCALE:
            painter.setPen(QPen(look.outline.color(), 0))
        elif is_dead:
            painter.setPen(QPen(self._muted, 1.2, Qt.PenStyle.DashLine))
        else:
            painter.setPen(look.outline)
        if self._is_smooth:
            painter.drawRoundedRect(rect, radius, radius)
        else:
            painter.drawRect(rect)

    def _paint_frames(self, groups: list[int]) -> None:
        painter = self._painter
        bounds = self._rect.adjusted(-40, -40, 40, 40)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self._is_smooth)
        for index in groups:
            box = self._boxes[index]
            look = style.open_look(self._theme, box.item.kind)
            is_dead = self._scale >= DETAIL_SCALE and self._marked.state(box.item) is RunState.DEAD
            self._shape(rect_of(box) & bounds, look, 8, is_dead)

    def _paint_header(self, box: Box) -> None:
        """The title stays in sight when the group's left edge is not, and edges pass behind it."""
        if box.y + TITLE_HEIGHT < self._rect.top():
            return
        painter, item = self._painter, box.item
        look = style.open_look(self._theme, item.kind)
        is_fixed = item.kind in ALWAYS_OPEN
        font = lettering(DETAIL_SIZE, True) if is_fixed else self._bold
        glyph = 0 if is_fixed else GLYPH_WIDTH
        room = box.width - 2 * MARGIN - glyph
        title_width = font.fit(box.caption.title, room)[1]
        iteration = self._marked.iteration(item)
        note = iteration or box.caption.detail
        if item.kind is Kind.BRANCH and self._marked.state(item) is RunState.DEAD:
            note = "not taken"
        note_font = lettering(DETAIL_SIZE, bool(iteration))
        note_width = note_font.fit(note, box.width)[1] + 10
        if not note or (title_width + note_width > room and not iteration):
            note_width = 0
        taken = min(glyph + title_width + note_width, box.width - 2 * MARGIN)
        x = max(box.x + MARGIN, min(self._rect.left() + 4, box.x + box.width - MARGIN - taken))
        middle = box.y + TITLE_HEIGHT / 2 + 1
        painter.fillRect(QRectF(x - 2, middle - 7, taken + 4, 15), look.fill)
        if not is_fixed:
            self._chevron(x, middle, look.title, is_open=True)
        painter.setPen(look.title)
        self._write(font, box.caption.title, x + glyph, middle, room)
        if note_width:
            painter.setPen(look.title if iteration else self._muted)
            self._write(note_font, note, x + glyph + title_width + 10, middle, room - title_width)

    def _chevron(self, x: float, y: float, colour: QColor, is_open: bool) -> None:
        corners = ((0, -2.5), (9, -2.5), (4.5, 3.5)) if is_open else ((2, -4.5), (8, 0), (2, 4.5))
        self._painter.setPen(Qt.PenStyle.NoPen)
        self._painter.setBrush(colour)
        self._painter.drawConvexPolygon([QPointF(x + dx, y + dy) for dx, dy in corners])

    def _paint_box(self, box: Box, look: Look) -> None:
        painter, item, caption = self._painter, box.item, box.caption
        is_dead = self._marked.state(item) is RunState.DEAD
        rect = rect_of(box)
        if item.is_group:  # a stack of cards
            self._shape(rect.adjusted(3, 3, 3, 3), look, 6, is_dead)
        self._shape(rect, look, 11 if item.kind in _GLYPHS else 6 if item.is_group else 4, is_dead)
        x, room, middle = box.x + MARGIN, box.width - 2 * MARGIN, box.y + TITLE_HEIGHT / 2
        glyph = 0 if item.kind is Kind.OP else GLYPH_WIDTH
        if item.is_group:
            self._chevron(x, middle, look.title, is_open=False)
        painter.setPen(look.title)
        if item.kind in _GLYPHS:
            self._write(self._bold, _GLYPHS[item.kind], x, middle, room)
        self._write(self._bold, caption.title, x + glyph, middle, room - glyph + 4)
        painter.setPen(self._muted)
        if detail := self._small.fit(self._detail(box), room + 4, item.kind is Kind.OP)[0]:
            self._write(self._small, detail, x, box.y + caption.lines_top - 10, room + 4)
        if caption.lines:
            self._paint_lines(box, look)

    def _detail(self, box: Box) -> str:
        item = box.item
        if item.kind not in ROWS:
            return self._marked.iteration(item) or box.caption.detail
        label = self._marked.type_label(item.tensor, is_brief=True)
        return f"captured {label}" if item.kind is Kind.CAPTURE else label

    def _paint_lines(self, box: Box, look: Look) -> None:
        painter, top = self._painter, box.y + box.caption.lines_top
        inside = QRectF(box.x + 3, top - 1, box.width - 6, box.y + box.height - top - 2)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(self._theme.surface))
        radius = 8 if box.item.kind in _GLYPHS else 2
        painter.drawRoundedRect(inside, radius, radius)
        for row, line in enumerate(box.caption.lines):
            is_selected = line.path in self._marked.marks.selection
            painter.setPen(QColor(self._theme.accent) if is_selected else self._muted)
            middle = top + (row + 0.5) * LINE_HEIGHT
            self._write(self._small, line.text, box.x + MARGIN, middle, box.width - 2 * MARGIN + 4)

    def _paint_labels(self) -> None:
        painter, scene = self._painter, self._scene
        traced = scene.picture.traced
        for index in within(scene.geometry.label_bounds, self._rect).tolist():
            label = scene.diagram.labels[index]
            source = label.net.source
            text, width = self._small.fit(
                self._marked.edge_label(label.net.tensors), label.width - 4
            )
            is_dead = self._marked.state(source) is RunState.DEAD
            if is_dead:
                text, width = self._small.fit("dead", label.width)
            if not text or (traced is not None and source not in traced):
                continue
            left = label.x + (label.width - width) / 2
            around = scene.diagram.box_for(source.parent)
            behind = style.open_look(self._theme, around.item.kind if around else Kind.PART).fill
            painter.fillRect(QRectF(left - 2, label.y + 1, width + 4, LABEL_HEIGHT - 2), behind)
            painter.setPen(QColor(self._theme.disabled) if is_dead else self._muted)
            self._write(self._small, text, left, label.y + LABEL_HEIGHT / 2, label.width)

    def _paint_titled(self, closed: list[int]) -> None:
        """Each box with its title alone, as large as the box allows."""
        painter = self._painter
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, self._is_smooth)
        largest = min(round(_FAR_TITLE_PIXELS / self._scale / 3) * 3, 30)
        for index in self._dimmed(closed):
            box, look = self._boxes[index], self._look(index)
            if box.item.is_group:
                self._shape(rect_of(box).translated(5, 5), look, 8)
            self._shape(rect_of(box), look, 14 if box.item.kind in _GLYPHS else 8)
            title, room = box.caption.title, box.width - 6
            natural = self._bold.fit(title, 10_000)[1] * 0.9 + 1
            fitting = int(min(room / natural * TITLE_SIZE, box.height * 0.8)) // 3 * 3
            font = lettering(max(min(largest, fitting), largest * 2 // 3))
            left = box.x + (box.width - font.fit(title, room)[1]) / 2
            painter.setPen(look.title)
            self._write(font, title, left, box.y + box.height / 2, room)

    def _paint_specks(self, closed: Array) -> None:
        """Plain rectangles, one batch for each colour."""
        scene, pixel = self._scene, 1 / self._scale
        closed = distinct(scene.geometry.box_bounds, closed, 2 * pixel)
        closed = closed[:: len(closed) // _MAX_FAR_BOXES + 1]
        classes = np.where(scene.faded_boxes[closed], -2, scene.levels[closed])
        self._painter.setPen(Qt.PenStyle.NoPen)
        for each in set(classes.tolist()):
            chosen = closed[classes == each]
            bounds = scene.geometry.box_bounds[chosen]
            bounds[:, 2:] = np.maximum(bounds[:, 2:] - bounds[:, :2], pixel)
            plain = QColor(self._theme.border if each == -2 else self._theme.disabled)
            self._painter.setBrush(plain if each < 0 else self._look(chosen[0]).solid)
            self._painter.drawRects(list(starmap(QRectF, bounds.tolist())))

    def _paint_far_titles(self, groups: list[int]) -> None:
        """Names of open groups at a readable size, outermost first, where there is room."""
        painter, scale = self._painter, self._scale
        font = lettering(_FAR_TITLE_PIXELS, True)
        to_screen = painter.transform()
        painter.setTransform(to_screen.scale(1 / scale, 1 / scale))
        taken: list[QRectF] = []
        for box in (self._boxes[index] for index in groups):
            room = box.width * scale - 6
            is_clear = scale >= TITLE_SCALE or box.height * scale > 60
            if room < 40 or not is_clear or box.y < self._rect.top() or box.item.kind is Kind.PART:
                continue
            title = f"{box.caption.title} {self._marked.iteration(box.item)}".strip()
            if box.item.kind in ALWAYS_OPEN:  # one short word, which may overhang
                room = font.fit(title, 2 * room)[1] + 1
            place = QRectF(box.x * scale + 3, box.y * scale - 3, font.fit(title, room)[1] + 4, 12)
            if len(taken) < _MAX_FAR_TITLES and not any(map(place.intersects, taken)):
                taken.append(place)
                look = style.open_look(self._theme, box.item.kind)
                painter.fillRect(place, look.fill)
                painter.setPen(look.title)
                self._write(font, title, place.left() + 2, place.center().y(), room)
        painter.scale(scale, scale)
