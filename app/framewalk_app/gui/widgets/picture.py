"""A picture that is drawn again for whatever room it has."""

from collections.abc import Callable

from PySide6.QtCore import QRectF, QSize
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

_MARGIN = 6

PngMaker = Callable[[tuple[int, int]], bytes | None]


class FittedPicture(QWidget):
    """Shows the PNG that a function makes for a width and a height in the screen's pixels."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(80, 40)
        self._make: PngMaker | None = None
        self._room, self._image = QSize(), QImage()

    def show_png(self, make: PngMaker | None) -> None:
        self._make, self._room, self._image = make, QSize(), QImage()
        self.setVisible(make is not None)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        ratio = self.devicePixelRatioF()
        room = (self.size() - QSize(2 * _MARGIN, 2 * _MARGIN)) * ratio
        if self._make is not None and room != self._room:
            self._room = room
            self._image = QImage.fromData(self._make((room.width(), room.height())) or b"")
        place = QRectF(0, 0, self._image.width() / ratio, self._image.height() / ratio)
        place.moveCenter(QRectF(self.rect()).center())
        with QPainter(self) as painter:
            painter.drawImage(place, self._image)
