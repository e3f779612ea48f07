"""A picture with an index, to find quickly what lies in a rectangle or under the pointer."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from framewalk.dtypes import Array
from framewalk.layout import Box, Diagram, Edge, Flow, Item, Picture
from framewalk.layout.metrics import LABEL_HEIGHT, LINE_HEIGHT, TITLE_HEIGHT

MARGIN = 24.0  # around the whole picture
_MAX_ANCHORS = 50
_MIXERS = 1 << np.arange(0, 64, 16, dtype=np.int64)  # pack four small numbers into one
FLOWS = (Flow.DATA, Flow.CONTROL, Flow.BACK)


class Geometry:
    """A diagram as arrays. An edge is a run of stretches, each straight or one curve."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram = diagram
        self.boxes = list(diagram.boxes.values())
        self.box_bounds = _rows([(b.x, b.y, b.x + b.width, b.y + b.height) for b in self.boxes])
        self.is_open = np.array([box.is_open for box in self.boxes], bool)
        self.label_bounds = _rows(
            [
                (each.x, each.y, each.x + each.width, each.y + LABEL_HEIGHT)
                for each in diagram.labels
            ]
        )
        self.edges = [edge for edge in diagram.edges if edge.is_routed]
        self.flows = np.array([FLOWS.index(edge.flow) for edge in self.edges], int)
        stretches = [np.array([a + b for a, b in pairwise(edge.points)]) for edge in self.edges]
        self.stretches = np.concatenate([_rows([]), *stretches])
        self.owners = np.repeat(np.arange(len(self.edges)), [len(each) for each in stretches])
        starts, ends = self.stretches[:, :2], self.stretches[:, 2:]
        self.stretch_bounds = np.hstack([np.minimum(starts, ends), np.maximum(starts, ends)])
        self.touching: defaultdict[Item, list[Edge]] = defaultdict(list)
        for edge in diagram.edges:
            self.touching[edge.source].append(edge)
            self.touching[edge.target].append(edge)


class Scene:
    """Built off the UI thread."""

    def __init__(self, picture: Picture, last: "Scene | None" = None) -> None:
        self.picture = picture
        self.hierarchy = picture.hierarchy
        self.diagram = picture.diagram
        is_same = last is not None and last.diagram is picture.diagram
        self.geometry: Geometry = last.geometry if last and is_same else Geometry(picture.diagram)
        boxes, edges, traced = self.geometry.boxes, self.geometry.edges, picture.traced
        self.levels = np.array([picture.shading.levels.get(box.item, -1) for box in boxes], int)
        self.faded_boxes = np.zeros(len(boxes), bool)
        self.faded_edges = np.zeros(len(edges), bool)
        if traced is not None:
            self.faded_boxes[:] = [box.item not in traced for box in boxes]
            self.faded_edges[:] = [e.source not in traced or e.target not in traced for e in edges]

    @property
    def rect(self) -> QRectF:
        whole = QRectF(0, 0, self.diagram.width, self.diagram.height)
        return whole.adjusted(-MARGIN, -MARGIN, MARGIN, MARGIN)

    def box_of(self, name: str | None) -> Box | None:
        """The box that shows or hides a node, or the group with this key."""
        if name is None:
            return None
        return self.diagram.box_for(self.hierarchy.home(name) or self.hierarchy.groups.get(name))

    def box_at(self, point: QPointF) -> Box | None:
        """The innermost."""
        hits = within(self.geometry.box_bounds, QRectF(point, point))
        return self.geometry.boxes[hits[-1]] if len(hits) else None

    def edge_at(self, point: QPointF, reach: float) -> Edge | None:
        around = QRectF(point, point).adjusted(-reach, -reach, reach, reach)
        for index in within(self.geometry.stretch_bounds, around):
            x0, y0, x1, y1 = self.geometry.stretches[index]
            t = np.linspace(0, 1, 200)
            xs = x0 + (x1 - x0) * t * t * (3 - 2 * t)
            ys = y0 + (y1 - y0) * t * (1.5 - 1.5 * t + t * t)
            if x0 == x1 or np.hypot(xs - point.x(), ys - point.y()).min() <= reach:
                return self.geometry.edges[self.geometry.owners[index]]
        return None


def drift(before: Scene, after: Scene, selection: Sequence[str], seen: QRectF) -> QPointF:
    """How far the user's place has moved: the selection if in sight, or the middle of the view."""
    bounds = before.geometry.box_bounds
    away = np.hypot(bounds[:, 0] - seen.center().x(), bounds[:, 1] - seen.center().y())
    nearest = [before.geometry.boxes[index] for index in np.argsort(away)[:_MAX_ANCHORS]]
    chosen = [box for name in selection if (box := before.box_of(name))]
    for old in (*(box for box in chosen[::-1] if seen.intersects(header_of(box))), *nearest):
        if new := after.box_of(name_of(old.item)):
            return QPointF(new.x - old.x, new.y - old.y)
    return QPointF()


def name_of(item: Item) -> str:
    """What finds this item again in a new hierarchy."""
    return item.key or item.path


def name_at(box: Box, point: QPointF) -> str:
    """The folded constant on the line at `point`, or else the box's own name."""
    line = int((point.y() - box.y - box.caption.lines_top) // LINE_HEIGHT)
    lines = box.caption.lines
    return (0 <= line < len(lines) and lines[line].path) or name_of(box.item)


def rect_of(box: Box) -> QRectF:
    return QRectF(box.x, box.y, box.width, box.height)


def header_of(box: Box) -> QRectF:
    return QRectF(box.x, box.y, box.width, TITLE_HEIGHT)


def within(bounds: Array, rect: QRectF) -> Array:
    """The indices of the rows (left, top, right, bottom) that meet `rect`."""
    return np.flatnonzero(
        (bounds[:, 0] <= rect.right())
        & (bounds[:, 2] >= rect.left())
        & (bounds[:, 1] <= rect.bottom())
        & (bounds[:, 3] >= rect.top())
    )


def distinct(rows: Array, indices: Array, grain: float) -> Array:
    """One of `indices` for each set of rows that coincide, when rounded to `grain`."""
    keys = (rows[indices] // grain).astype(np.int64) @ _MIXERS
    return indices[np.unique(keys, return_index=True)[1]]


def _rows(rows: list[tuple[float, float, float, float]]) -> Array:
    return np.array(rows, float).reshape(-1, 4)
