"""Draws the edges that are in sight, in one batch for each look."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise, starmap

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from framewalk.dtypes import Array
from framewalk.layout import Edge
from framewalk.layout.metrics import TURN_RADIUS
from framewalk_app.gui.canvas.marks import MarkedScene, RunState
from framewalk_app.gui.canvas.scene import FLOWS, Geometry, distinct, within
from framewalk_app.gui.canvas.style import DEAD_DASHES, DETAIL_SCALE, TITLE_SCALE, edge_pen
from framewalk_app.gui.theme import Theme, blend

_ARROW = (3.2, 6.5)  # half its width, and its length
_ARROW_SCALE = 0.7  # further away, arrows grow so that they can be seen
_FEW_STRETCHES = 400
_SHORTEST = 1.5  # pixels
_FAR_STRENGTH = 0.55  # from afar, a line of one pixel would outweigh the boxes
_MAX_CURVES = 1200  # in one frame; beyond this, edges are straight between their corners
_MAX_STRETCHES = 4000  # and beyond this only the longest are drawn
_PLAIN, _FAINT, _DEAD = range(3)


def paint_edges(
    painter: QPainter,
    marked: MarkedScene,
    theme: Theme,
    rect: QRectF,
    scale: float,
    is_export: bool,
) -> None:
    geometry = marked.scene.geometry
    seen = within(geometry.stretch_bounds, rect.adjusted(-8, -TURN_RADIUS, 8, 8))
    is_rough = not is_export and (scale < TITLE_SCALE or len(seen) > 2 * _MAX_CURVES)
    if is_rough:
        seen = _longest(geometry, seen, scale)
    owners = geometry.owners[seen]
    strengths = np.where(marked.scene.faded_edges[owners], _FAINT, _PLAIN)
    if marked.marks.run is not None and not is_rough:
        by_state = {RunState.LIVE: _PLAIN, RunState.PENDING: _FAINT, RunState.DEAD: _DEAD}
        states = [by_state[marked.edge_state(geometry.edges[owner])] for owner in owners.tolist()]
        strengths = np.maximum(strengths, np.array(states, int))
    looks = strengths * len(FLOWS) + geometry.flows[owners]
    width = 1.15 if is_export or scale >= 1.5 * DETAIL_SCALE else 0
    for look in sorted(set(looks.tolist()), reverse=True):
        pen = _pen(theme, look, width)
        chosen = seen[looks == look]
        stretches = _clipped(geometry.stretches[chosen], rect)
        if is_rough:
            painter.setPen(QPen(blend(theme.canvas, pen.color().name(), _FAR_STRENGTH), 0))
            painter.drawLines(list(starmap(QLineF, stretches)))
            continue
        _draw_stretches(painter, pen, dict.fromkeys(map(tuple, stretches)))
        if is_export or scale >= DETAIL_SCALE or len(seen) < _FEW_STRETCHES:
            edges = (
                geometry.edges[owner] for owner in dict.fromkeys(geometry.owners[chosen].tolist())
            )
            _draw_arrows(painter, pen.color(), edges, rect, scale)


def paint_selected_edges(
    painter: QPainter, marked: MarkedScene, theme: Theme, rect: QRectF, scale: float
) -> None:
    """These include the edges of a hub, which are otherwise left out."""
    touching = marked.scene.geometry.touching
    edges = [edge for box in marked.selected for edge in touching.get(box.item, ())][:_MAX_CURVES]
    for flow in {edge.flow for edge in edges}:
        alike = [edge for edge in edges if edge.flow is flow]
        pen = edge_pen(theme, flow, 1.8 if scale >= DETAIL_SCALE and len(edges) < 40 else 0)
        pen.setColor(QColor(theme.accent))
        stretches = np.array([a + b for edge in alike for a, b in pairwise(edge.points)])
        _draw_stretches(painter, pen, _clipped(stretches, rect))
        _draw_arrows(painter, pen.color(), alike, rect, scale)


def _longest(geometry: Geometry, seen: Array, scale: float) -> Array:
    bounds, seen = geometry.stretch_bounds, distinct(geometry.stretches, seen, 1 / scale)
    lengths = (bounds[seen, 2:] - bounds[seen, :2]).sum(axis=1) * scale
    least = _SHORTEST
    if len(seen) > _MAX_STRETCHES:
        least = max(least, np.partition(lengths, -_MAX_STRETCHES)[-_MAX_STRETCHES])
    return seen[lengths > least]


def _clipped(stretches: Array, rect: QRectF) -> list[list[float]]:
    """Cut upright stretches to the view, since Qt would dash all of their length."""
    clipped = stretches.copy()
    is_upright = np.abs(stretches[:, 0] - stretches[:, 2]) < 0.01
    clipped[is_upright, 1::2] = clipped[is_upright, 1::2].clip(rect.top() - 8, rect.bottom() + 8)
    return clipped.tolist()


def _pen(theme: Theme, look: int, width: float) -> QPen:
    strength, flow = divmod(look, len(FLOWS))
    pen = edge_pen(theme, FLOWS[flow], width)
    if strength != _PLAIN:
        pen.setColor(blend(theme.canvas, pen.color().name(), 0.4))
    if strength == _DEAD:
        pen.setDashPattern(DEAD_DASHES)
    return pen


def _draw_stretches(painter: QPainter, pen: QPen, stretches: Iterable[Sequence[float]]) -> None:
    painter.setPen(pen)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    lines = []
    for x0, y0, x1, y1 in stretches:
        if abs(x0 - x1) < 0.01:
            lines.append(QLineF(x0, y0, x1, y1))
        else:
            painter.drawPath(_curve(x0, y0, x1, y1))
    painter.drawLines(lines)


@lru_cache(maxsize=8192)
def _curve(x0: float, y0: float, x1: float, y1: float) -> QPainterPath:
    """Upright at both ends: a change of lane, or where both ends are level, a turn."""
    path = QPainterPath(QPointF(x0, y0))
    if y0 == y1:
        floor, corner = y0 + TURN_RADIUS, min(max((x1 - x0) / 2, -TURN_RADIUS), TURN_RADIUS)
        path.quadTo(x0, floor, x0 + corner, floor)
        path.lineTo(x1 - corner, floor)
        path.quadTo(x1, floor, x1, y1)
    else:
        path.cubicTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1)
    return path


def _draw_arrows(
    painter: QPainter, colour: QColor, edges: Iterable[Edge], rect: QRectF, scale: float
) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    half, length = (size * min(max(1, _ARROW_SCALE / scale), 2) for size in _ARROW)
    top, bottom = rect.top() - length, rect.bottom() + length
    for edge in edges:
        (_, before), (x, y) = edge.points[-2:]
        if top <= y <= bottom:
            base = y - length if before < y else y + length
            painter.drawConvexPolygon(
                [QPointF(x, y), QPointF(x - half, base), QPointF(x + half, base)]
            )
