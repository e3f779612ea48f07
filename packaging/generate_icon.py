"""Draws the application's icon as a PNG: `python packaging/generate_icon.py`.

`framewalk install-desktop` makes each system's icon from the PNG, and so needs no Qt.
"""

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtSvg import QSvgRenderer

from framewalk_app.desktop.identity import ICON_PNG, ICON_SIDE, ICON_SVG


def main() -> None:
    image = QImage(ICON_SIDE, ICON_SIDE, QImage.Format.Format_ARGB32)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        QSvgRenderer(str(ICON_SVG)).render(painter)
    if not image.save(str(ICON_PNG)):
        raise SystemExit(f"Cannot write {ICON_PNG}.")


if __name__ == "__main__":
    main()
