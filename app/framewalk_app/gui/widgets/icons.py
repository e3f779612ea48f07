"""Line icons, drawn in the palette's text colour unless they have one of their own."""

from functools import cache

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer

from framewalk_resources import FOLDER

_SIZES = (16, 18, 32, 36, 128)
_DISABLED_OPACITY = 0.3


def icon(name: str, colour: QColor | None = None) -> QIcon:
    return _render(name, (colour or QGuiApplication.palette().text().color()).name())


@cache
def _render(name: str, colour: str) -> QIcon:
    source = (FOLDER / "icons" / f"{name}.svg").read_bytes()
    renderer = QSvgRenderer(QByteArray(source.replace(b"currentColor", colour.encode())))
    rendered = QIcon()
    for mode, opacity in ((QIcon.Mode.Normal, 1.0), (QIcon.Mode.Disabled, _DISABLED_OPACITY)):
        for size in _SIZES:
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setOpacity(opacity)
                renderer.render(painter)
            rendered.addPixmap(pixmap, mode)
    return rendered
