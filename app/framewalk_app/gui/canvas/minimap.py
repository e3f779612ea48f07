"""The whole picture in a corner, with a frame around what the view shows."""

from PySide6.QtCore import QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from PySide6.QtWidgets import QWidget

from framewalk_app.gui.canvas.camera import Camera
from framewalk_app.gui.canvas.marks import MarkedScene, Marks
from framewalk_app.gui.canvas.painting import Painting
from framewalk_app.gui.canvas.scene import Scene, rect_of
from framewalk_app.gui.canvas.view import GraphView

_LARGEST = QSizeF(150, 170)
_SMALLEST = QSizeF(56, 44)
_INSET = 10


class Minimap(QWidget):
    """Hidden while the view shows everything."""

    def __init__(self, view: GraphView) -> None:
        super().__init__(view)
        self._view = view
        self._drawn: tuple[object, ...] = ()  # what the pixmap shows
        self._pixmap = QPixmap()
        self.setAccessibleName("Minimap")
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.hide()
        view.moved.connect(self.follow)

    def follow(self) -> None:
        view = self._view
        if view.marked is None:
            self._drawn = ()
            self.hide()
            return
        whole = view.marked.scene.rect
        size = whole.size().scaled(_LARGEST, Qt.AspectRatioMode.KeepAspectRatio)
        self.resize(size.expandedTo(_SMALLEST).toSize())
        self.move(view.width() - self.width() - _INSET, view.height() - self.height() - _INSET)
        shows_all = view.camera.visible(view.extent).contains(whole.adjusted(20, 20, -20, -20))
        has_room = view.height() > 1.5 * self.height() and view.width() > 3.5 * self.width()
        self.setVisible(has_room and not shows_all)
        self.update()

    def _camera(self, scene: Scene) -> Camera:
        return Camera.fitting(scene.rect, QSizeF(self.size()))

    def _redraw(self, scene: Scene) -> None:
        self._pixmap = QPixmap(self.size() * self.devicePixelRatio())
        self._pixmap.setDevicePixelRatio(self.devicePixelRatio())
        self._pixmap.fill(QColor(self._view.theme.canvas))
        left, top, scale = self._camera(scene)
        with QPainter(self._pixmap) as painter:
            painter.scale(scale, scale)
            painter.translate(-left, -top)
            bare = MarkedScene(scene, Marks())
            Painting(painter, bare, self._view.theme, scene.rect, scale).paint(has_titles=False)

    def paintEvent(self, event: QPaintEvent) -> None:
        view, theme = self._view, self._view.theme
        if view.marked is None:
            return
        scene = view.marked.scene
        wanted = (scene, theme, self.size(), self.devicePixelRatio())
        if wanted != self._drawn:
            self._redraw(scene)
            self._drawn = wanted
        left, top, scale = self._camera(scene)
        inside = QRectF(self.rect()).adjusted(0, 0, -1, -1)

        def mapped(rect: QRectF) -> QRectF:
            moved = rect.translated(-left, -top)
            return QRectF(moved.topLeft() * scale, (moved.size() * scale).expandedTo(QSizeF(3, 3)))

        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._pixmap)
            painter.setPen(QColor(theme.border))
            painter.drawRect(inside)
            if view.marked.current is not None and not view.marked.current.is_open:
                painter.fillRect(mapped(rect_of(view.marked.current)), QColor(theme.current))
            wash = QColor(theme.accent)
            painter.setPen(QPen(wash, 1))
            wash.setAlpha(24)
            painter.setBrush(wash)
            painter.drawRect(mapped(view.camera.visible(view.extent)) & inside)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        view = self._view
        if view.marked is not None:
            point = self._camera(view.marked.scene).to_scene(event.position())
            view.look(Camera.centred(point, view.camera.scale, view.extent))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)
