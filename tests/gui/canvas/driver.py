"""Uses a canvas as a person would."""

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QColor

from framewalk_app.gui.canvas import GraphCanvas


class Driver:
    def __init__(self, qtbot, root):
        self.qtbot = qtbot
        self.canvas = GraphCanvas()
        self.view = self.canvas.view
        self.heard = []
        qtbot.addWidget(self.canvas)
        self.canvas.selected.connect(self.heard.append)
        self.canvas.resize(1000, 800)
        self.canvas.show()
        self.canvas.set_graph(root)
        self.settle()

    def settle(self):
        self.qtbot.waitUntil(lambda: not self.canvas.is_busy, timeout=60_000)

    @property
    def shown(self):
        self.settle()
        return {item.path for item in self.canvas.scene.diagram.boxes}

    def box(self, name):
        self.settle()
        return self.canvas.scene.box_of(name)

    def pixel(self, name, across, down):
        """The pixel at this distance from a box's top left corner."""
        box, (left, top, scale) = self.box(name), self.view.camera
        return (QPointF(box.x + across - left, box.y + down - top) * scale).toPoint()

    def click(self, name, modifier=Qt.KeyboardModifier.NoModifier):
        self.click_at(self.view.pixel_of(self.box(name)), modifier)

    def click_at(self, pixel, modifier=Qt.KeyboardModifier.NoModifier):
        self.qtbot.mouseClick(self.view, Qt.MouseButton.LeftButton, modifier, pixel)
        self.settle()

    def double_click(self, name):
        self.click(name)
        pixel = self.view.pixel_of(self.box(name))
        self.qtbot.mouseDClick(self.view, Qt.MouseButton.LeftButton, pos=pixel)
        self.settle()

    def press(self, *keys):
        for key in keys:
            self.qtbot.keyClick(self.view, key)
            self.settle()

    def colour_at(self, pixel):
        image = self.view.grab().toImage()
        return QColor(image.pixel(pixel * image.devicePixelRatio())).name()

    def is_in_sight(self, name):
        return self.view.rect().contains(self.view.pixel_of(self.box(name)))
