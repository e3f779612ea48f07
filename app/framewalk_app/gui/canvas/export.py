"""Writes a whole picture to a PNG, SVG or PDF file."""

import zlib
from collections.abc import Callable
from math import ceil, prod, sqrt
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from PySide6.QtCore import QBuffer, QMarginsF, QRectF, QSize, QSizeF
from PySide6.QtGui import (
    QColor,
    QImage,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
)
from PySide6.QtSvg import QSvgGenerator

from framewalk.errors import UsageError
from framewalk.files import atomic_write
from framewalk.limits import MAX_PICTURE_PIXELS, MAX_PICTURE_SIDE
from framewalk_app.gui.canvas.marks import MarkedScene
from framewalk_app.gui.canvas.painting import Painting
from framewalk_app.gui.theme import Theme

_SHARP_PIXELS = 6_000_000  # a PNG up to this size is drawn at twice the scale
_MAX_PAGE_POINTS = 14_400  # the largest page that PDF readers accept


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"Cannot tell the format of {path.name}. End it in .png, .svg or .pdf.")


class DrawnPicture(NamedTuple):
    """A picture that is painted, but not yet packed and written, which any thread may do."""

    path: Path
    scale: float  # of its detail: under 1 where a PNG had to be reduced
    pack: Callable[[BinaryIO], object]

    def write(self) -> None:
        with atomic_write(self.path) as file:
            self.pack(file)


def draw_picture(marked: MarkedScene, theme: Theme, path: Path) -> DrawnPicture:
    check_format(path)
    if path.suffix.lower() == ".png":
        return _draw_png(marked, theme, path)
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    (_write_svg if path.suffix.lower() == ".svg" else _write_pdf)(marked, theme, buffer)
    content = buffer.data().data()
    return DrawnPicture(path, 1, lambda file: file.write(content))


def _draw(
    device: QPaintDevice, marked: MarkedScene, theme: Theme, scale: float, detail: float
) -> None:
    rect = marked.scene.rect
    with QPainter(device) as painter:
        painter.scale(scale, scale)
        painter.translate(-rect.topLeft())
        painter.fillRect(rect.adjusted(0, 0, 1 / scale, 1 / scale), QColor(theme.canvas))
        Painting(painter, marked, theme, rect, detail).paint(is_export=True)


def _draw_png(marked: MarkedScene, theme: Theme, path: Path) -> DrawnPicture:
    from PIL import Image

    size = marked.scene.rect.size()
    area, side = size.width() * size.height(), max(size.width(), size.height())
    scale = min(2 if area <= _SHARP_PIXELS / 2 else 1, sqrt(MAX_PICTURE_PIXELS / area))
    scale = min(scale, MAX_PICTURE_SIDE / side)
    pixels = QSize(ceil(size.width() * scale), ceil(size.height() * scale))
    sides = pixels.width(), pixels.height()
    memory = np.empty(4 * prod(sides), np.uint8).data  # ours, so that packing needs no Qt object
    _draw(QImage(memory, *sides, QImage.Format.Format_RGB32), marked, theme, scale, scale)

    def pack(file: BinaryIO) -> None:
        # Run lengths suit flat colours, and are quicker than any setting that Qt's writer has.
        image = Image.frombytes("RGB", sides, memory, "raw", "BGRX")
        image.save(file, "PNG", compress_type=zlib.Z_RLE)

    return DrawnPicture(path, scale, pack)


def _write_svg(marked: MarkedScene, theme: Theme, buffer: QBuffer) -> None:
    size = marked.scene.rect.size()
    generator = QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setTitle("Graph")
    generator.setDescription("Drawn by Framewalk")
    generator.setResolution(96)
    generator.setSize(size.toSize())
    generator.setViewBox(QRectF(0, 0, size.width(), size.height()))
    _draw(generator, marked, theme, 1, 1)


def _write_pdf(marked: MarkedScene, theme: Theme, buffer: QBuffer) -> None:
    size = marked.scene.rect.size()
    scale = min(1, _MAX_PAGE_POINTS / max(size.width(), size.height()))
    points = QSizeF(ceil(size.width() * scale), ceil(size.height() * scale))
    writer = QPdfWriter(buffer)
    writer.setCreator("Framewalk")
    writer.setResolution(72)
    writer.setPageSize(
        QPageSize(points, QPageSize.Unit.Point, "", QPageSize.SizeMatchPolicy.ExactMatch)
    )
    writer.setPageMargins(QMarginsF())
    _draw(writer, marked, theme, scale, 1)
