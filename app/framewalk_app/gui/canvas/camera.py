"""Which part of the scene a view shows."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF

MAX_SCALE = 4.0
_READABLE = 0.7  # the least zoom of a first view
_COMFORTABLE = 0.85
_FIT_ANYWAY = 0.5
_TITLES_READABLE = 0.34
_LAYERS_READABLE = 0.6
_LAYERS_IN_SIGHT = 3
_EDGE = 48.0  # pixels kept between what is revealed and the edge of the view


class Camera(NamedTuple):
    """A corner and a zoom."""

    left: float = 0.0  # the point of the scene at the view's top left
    top: float = 0.0
    scale: float = 1.0

    @classmethod
    def centred(cls, point: QPointF, scale: float, view: QSizeF) -> "Camera":
        return cls(
            point.x() - view.width() / 2 / scale, point.y() - view.height() / 2 / scale, scale
        )

    @classmethod
    def fitting(cls, rect: QRectF, view: QSizeF) -> "Camera":
        scale = min(view.width() / rect.width(), view.height() / rect.height(), 1.0)
        return cls.centred(rect.center(), max(scale, 1e-6), view)

    @classmethod
    def opening(cls, rect: QRectF, boxes: Sequence[QRectF], view: QSizeF) -> "Camera":
        """All of the scene if that can be read, or else its top, with the first box in sight."""
        whole = cls.fitting(rect, view)
        is_wide = rect.width() * _READABLE > view.width()  # a part of it would be hard to follow
        if whole.scale >= (_TITLES_READABLE if is_wide else _FIT_ANYWAY) or not boxes:
            return whole
        scale = min(max(view.width() / rect.width(), _READABLE), _COMFORTABLE)
        width, height = view.width() / scale, view.height() / scale
        first = boxes[0]
        top = max(min(rect.top(), rect.center().y() - height / 2), first.top() - height / 4)
        band = reduce(QRectF.united, (box for box in boxes if box.top() < top + height))
        left = band.center().x() - width / 2
        return cls(min(max(left, first.right() + _EDGE - width), first.left() - _EDGE), top, scale)

    def on_layers(self, layers: Sequence[QRectF], tops: Sequence[float], view: QSizeF) -> "Camera":
        """Stays put if the first layers can be read, or else starts at a top near them."""
        first = reduce(QRectF.united, layers[:_LAYERS_IN_SIGHT])
        if self.scale >= _LAYERS_READABLE and self.visible(view).contains(first):
            return self
        width, height = view.width() / _READABLE, view.height() / _READABLE
        highest = layers[0].top() - height / 2
        top = min((it for it in tops if it >= highest), default=highest) - _EDGE / 4
        band = reduce(QRectF.united, (it for it in layers if it.top() < top + height))
        left = band.center().x() - width / 2
        left = min(max(left, layers[0].right() + _EDGE - width), layers[0].left() - _EDGE)
        return Camera(left, top, _READABLE)

    def to_scene(self, pixel: QPointF) -> QPointF:
        return QPointF(self.left, self.top) + pixel / self.scale

    def visible(self, view: QSizeF) -> QRectF:
        return QRectF(QPointF(self.left, self.top), view / self.scale)

    def moved(self, by: QPointF) -> "Camera":
        """`by` is in the scene's units."""
        return Camera(self.left + by.x(), self.top + by.y(), self.scale)

    def zoomed(self, scale: float, pixel: QPointF) -> "Camera":
        """Keeps what is under `pixel` where it is."""
        corner = self.to_scene(pixel) - pixel / scale
        return Camera(corner.x(), corner.y(), scale)

    def showing(self, rect: QRectF, view: QSizeF) -> "Camera":
        """Stays put if `rect` is in sight and readable, and otherwise centres it."""
        edge = min(_EDGE, view.width() / 8, view.height() / 8) / self.scale
        if self.scale >= _FIT_ANYWAY:
            seen = self.visible(view)
            if seen.adjusted(edge / 4, edge / 2, -edge / 4, -edge).contains(rect):
                return self
            centred = Camera.centred(rect.center(), self.scale, view)
            is_across = seen.left() <= rect.left() and rect.right() <= seen.right()
            return centred._replace(left=self.left) if is_across else centred
        return Camera.centred(rect.center(), _COMFORTABLE, view)

    def kept_on(self, rect: QRectF, view: QSizeF) -> "Camera":
        """So that the scene cannot be pushed out of sight."""
        width, height = view.width() / self.scale, view.height() / self.scale
        left = min(max(self.left, rect.left() - width * 0.9), rect.right() - width * 0.1)
        top = min(max(self.top, rect.top() - height * 0.9), rect.bottom() - height * 0.1)
        return Camera(left, top, self.scale)
