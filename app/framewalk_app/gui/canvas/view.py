"""The surface that shows a scene, and turns the mouse and keys into requests."""

from heapq import nsmallest

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QContextMenuEvent,
    QHelpEvent,
    QInputDevice,
    QKeyEvent,
    QMouseEvent,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from framewalk.graph import Role
from framewalk.layout import ALWAYS_OPEN, FIRST_VIEW_BOXES, Box
from framewalk.layout.metrics import GLYPH_WIDTH, MARGIN, TITLE_HEIGHT
from framewalk_app.gui.canvas.camera import MAX_SCALE, Camera
from framewalk_app.gui.canvas.marks import MarkedScene
from framewalk_app.gui.canvas.painting import Painting
from framewalk_app.gui.canvas.scene import header_of, name_at, name_of, rect_of
from framewalk_app.gui.canvas.tooltips import describe_box, describe_edge
from framewalk_app.gui.canvas.walking import Walk
from framewalk_app.gui.theme import LIGHT
from framewalk_app.gui.widgets.text import tooltip

ZOOM_STEP = 1.25
_PAN_STEP = 80  # pixels
_EDGE_REACH = 5
_Key = Qt.Key
_Modifier = Qt.KeyboardModifier
_ARROWS = {
    _Key.Key_Up: (0, -1),
    _Key.Key_Down: (0, 1),
    _Key.Key_Left: (-1, 0),
    _Key.Key_Right: (1, 0),
}


def _is_input(box: Box) -> bool:
    return box.item.site is not None and box.item.site.node.role is Role.INPUT


class GraphView(QWidget):
    """Paints a scene, and pans and zooms over it."""

    picked = Signal(str, bool)  # a name, or "" for nothing, and whether it adds to the selection
    toggled = Signal(str)  # a group's key
    menu_requested = Signal(str, QPoint)
    escaped = Signal()
    travelled = Signal(int)  # by the mouse's back (-1) and forward (1) buttons
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.marked: MarkedScene | None = None
        self.theme = LIGHT
        self.message = ""  # shown when there is nothing to draw
        self.camera = Camera()
        self.is_untouched = True  # while the camera is where the first view put it
        self._walk = Walk()
        self._press: QPointF | None = None
        self._is_dragging = False
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setAccessibleName("Graph")
        self.setMinimumSize(160, 120)

    @property
    def extent(self) -> QSizeF:
        return QSizeF(self.size())

    def look(self, camera: Camera) -> None:
        self.camera = camera.kept_on(self.marked.scene.rect, self.extent) if self.marked else camera
        self.is_untouched = False
        self.update()
        self.moved.emit()

    def look_at_start(self) -> None:
        if self.marked is not None:
            scene = self.marked.scene
            closed = (box for box in scene.geometry.boxes if not box.is_open)
            highest = nsmallest(FIRST_VIEW_BOXES, closed, key=lambda box: box.y)
            highest.sort(key=lambda box: not _is_input(box))
            camera = Camera.opening(scene.rect, list(map(rect_of, highest)), self.extent)
            layers = [box for box in scene.geometry.boxes if scene.hierarchy.layer(box.item)]
            if layers := sorted((box for box in layers if not box.is_open), key=lambda box: box.y):
                tops = [0, *(scene.diagram.boxes[it].y for it in layers[0].item.lineage()[1:-1])]
                camera = camera.on_layers(list(map(rect_of, layers)), tops, self.extent)
            self.look(camera)
        self.is_untouched = True

    def fit(self) -> None:
        if self.marked is not None:
            self.look(Camera.fitting(self.marked.scene.rect, self.extent))

    def zoom(self, factor: float, pixel: QPointF | None = None) -> None:
        if self.marked is not None:
            least = min(Camera.fitting(self.marked.scene.rect, self.extent).scale / 2, 0.2)
            scale = min(max(self.camera.scale * factor, least), MAX_SCALE)
            centre = QRectF(self.rect()).center()
            self.look(self.camera.zoomed(scale, centre if pixel is None else pixel))

    def show_box(self, box: Box) -> None:
        rect = rect_of(box)
        if box.is_open:  # its top, if the whole is too large
            seen = self.extent / max(self.camera.scale, 0.85)
            width, height = min(box.width, seen.width() * 0.8), min(box.height, seen.height() * 0.7)
            rect = QRectF(rect.center().x() - width / 2, box.y, width, height)
        self.look(self.camera.showing(rect, self.extent))
        corner, scale = QPointF(self.camera.left, self.camera.top), self.camera.scale
        pixels = QRectF((rect.topLeft() - corner) * scale, rect.size() * scale).toRect()
        if self.childrenRegion().intersects(pixels):  # the minimap covers it
            self.look(Camera.centred(rect.center(), scale, self.extent))

    def pixel_of(self, box: Box) -> QPoint:
        """The middle of the box's title."""
        corner = QPointF(self.camera.left, self.camera.top)
        return ((header_of(box).center() - corner) * self.camera.scale).toPoint()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), QColor(self.theme.canvas))
            if self.marked is None or not self.marked.scene.geometry.boxes:
                painter.setPen(QColor(self.theme.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect(), flags, self.message)
                return
            left, top, scale = self.camera
            painter.scale(scale, scale)
            painter.translate(-left, -top)
            Painting(
                painter, self.marked, self.theme, self.camera.visible(self.extent), scale
            ).paint()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self.is_untouched:
            self.look_at_start()
        self.moved.emit()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = self.describe(QPointF(event.pos()))
            QToolTip.showText(event.globalPos(), tooltip(text) if text else "", self)
            return True
        if isinstance(event, QNativeGestureEvent):
            if event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
                self.zoom(1 + event.value(), event.position())
            return True
        return super().event(event)

    def describe(self, pixel: QPointF) -> str:
        if self.marked is None:
            return ""
        if box := self._box_at(pixel):
            return describe_box(box, self.marked)
        edge = self.marked.scene.edge_at(
            self.camera.to_scene(pixel), _EDGE_REACH / self.camera.scale
        )
        return describe_edge(edge, self.marked) if edge else ""

    def _box_at(self, pixel: QPointF) -> Box | None:
        """An open group is hit only on its header, which leaves room to click on nothing."""
        point = self.camera.to_scene(pixel)
        box = self.marked.scene.box_at(point) if self.marked else None
        header = max(TITLE_HEIGHT, 12 / self.camera.scale)
        return None if box is None or (box.is_open and point.y() > box.y + header) else box

    def _name_at(self, pixel: QPointF) -> str:
        box = self._box_at(pixel)
        return name_at(box, self.camera.to_scene(pixel)) if box else ""

    def _is_on_chevron(self, box: Box, pixel: QPointF) -> bool:
        point = self.camera.to_scene(pixel)
        left = max(box.x, self.camera.left) if box.is_open else box.x
        return point.x() < left + MARGIN + GLYPH_WIDTH and point.y() < box.y + TITLE_HEIGHT

    def _toggle(self, box: Box | None) -> None:
        if box is not None and box.item.is_group and box.item.kind not in ALWAYS_OPEN:
            self.toggled.emit(box.item.key)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() in (Qt.MouseButton.BackButton, Qt.MouseButton.ForwardButton):
            self.travelled.emit(-1 if event.button() == Qt.MouseButton.BackButton else 1)
        elif event.button() != Qt.MouseButton.RightButton:
            self._press, self._is_dragging = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is None:
            return
        step = self._press - event.position()
        if self._is_dragging or step.manhattanLength() >= QApplication.startDragDistance():
            self._press, self._is_dragging = event.position(), True
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self.look(self.camera.moved(step / self.camera.scale))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = self._press is not None and not self._is_dragging
        self._press = None
        self.unsetCursor()
        if is_click and event.button() == Qt.MouseButton.LeftButton:
            adds = bool(event.modifiers() & (_Modifier.ControlModifier | _Modifier.ShiftModifier))
            box = self._box_at(event.position())
            self.picked.emit(self._name_at(event.position()), adds)
            if box and not adds and self._is_on_chevron(box, event.position()):
                self._toggle(box)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        box = self._box_at(event.position())
        if event.button() != Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)
        elif box and not self._is_on_chevron(box, event.position()):
            self._toggle(box)

    def wheelEvent(self, event: QWheelEvent) -> None:
        turn = QPointF(event.angleDelta())
        is_pad = event.deviceType() == QInputDevice.DeviceType.TouchPad
        if event.modifiers() & _Modifier.ControlModifier or not (is_pad or event.modifiers()):
            self.zoom(ZOOM_STEP ** (turn.y() / 120), event.position())
        else:
            step = turn if event.pixelDelta().isNull() else QPointF(event.pixelDelta())
            self.look(self.camera.moved(-step / self.camera.scale))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        name, place = self._name_at(QPointF(event.pos())), event.globalPos()
        if (
            event.reason() != QContextMenuEvent.Reason.Mouse
            and self.marked
            and self.marked.selected
        ):
            name = self.marked.marks.selection[-1]
            place = self.mapToGlobal(self.pixel_of(self.marked.selected[-1]))
        self.menu_requested.emit(name, place)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = _Key(event.key())
        box = self.marked.selected[-1] if self.marked and self.marked.selected else None
        if key in _ARROWS and event.modifiers() & _Modifier.ShiftModifier:
            self.look(self.camera.moved(QPointF(*_ARROWS[key]) * _PAN_STEP / self.camera.scale))
        elif key in _ARROWS:
            self._go_to(self._neighbour(box, *_ARROWS[key]))
        elif key in (_Key.Key_Return, _Key.Key_Enter, _Key.Key_Space):
            self._toggle(box)
        elif key == _Key.Key_Backspace and box and self.marked:
            around = (group for group in box.item.ancestors() if group.kind not in ALWAYS_OPEN)
            self._go_to(self.marked.scene.diagram.box_for(next(around, None)))
        elif key in (_Key.Key_Plus, _Key.Key_Equal, _Key.Key_Minus):
            self.zoom(1 / ZOOM_STEP if key == _Key.Key_Minus else ZOOM_STEP)
        elif key == _Key.Key_Escape:
            self.escaped.emit()
        else:
            super().keyPressEvent(event)

    def _neighbour(self, box: Box | None, across: int, down: int) -> Box | None:
        if self.marked is None:
            return None
        scene = self.marked.scene
        if box is None:
            return next(iter(scene.geometry.boxes), None)
        return (
            self._walk.across(scene, box, across)
            if across
            else self._walk.along(scene, box, down > 0)
        )

    def _go_to(self, box: Box | None) -> None:
        if box is not None:
            self.picked.emit(name_of(box.item), False)
            self.show_box(box)
