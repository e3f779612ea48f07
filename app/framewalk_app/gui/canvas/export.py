"""Writes a whole picture to a PNG, SVG or PDF file."""

import zlib
from collections.abc import Callable
from io import BytesIO
from math import ceil, sqrt
from pathlib import Path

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
    if path.suffix.lower() not in _WRITERS:
        raise UsageError(f"Cannot tell the format of {path.name}. End it in .png, .svg or .pdf.")


def export_picture(marked: MarkedScene, theme: Theme, path: Path) -> float:
    """Gives the scale of the detail in the file: under 1 where a PNG had to be reduced."""
    check_format(path)
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    scale = _WRITERS[path.suffix.lower()](marked, theme, buffer)
    with atomic_write(path) as file:
        file.write(buffer.data().data())
    return scale


def _draw(
    device: QPaintDevice, marked: MarkedScene, theme: Theme, scale: float, detail: float
) -> None:
    rect = marked.scene.rect
    with QPainter(device) as painter:
        painter.scale(scale, scale)
        painter.translate(-rect.topLeft())
        painter.fillRect(rect.adjusted(0, 0, 1 / scale, 1 / scale), QColor(theme.canvas))
        Painting(painter, marked, theme, rect, detail).paint(is_export=True)


def _write_png(marked: MarkedScene, theme: Theme, buffer: QBuffer) -> float:
    from PIL import Image

    size = marked.scene.rect.size()
    area, side = size.width() * size.height(), max(size.width(), size.height())
    scale = min(2 if area <= _SHARP_PIXELS / 2 else 1, sqrt(MAX_PICTURE_PIXELS / area))
    scale = min(scale, MAX_PICTURE_SIDE / side)
    pixels = QSize(ceil(size.width() * scale), ceil(size.height() * scale))
    image = QImage(pixels, QImage.Format.Format_RGB32)
    _draw(image, marked, theme, scale, scale)
    # Run lengths suit flat colours, and are quicker than any setting that Qt's writer has.
    packed = BytesIO()
    copy = Image.frombytes(
        "RGB", (pixels.width(), pixels.height()), image.constBits(), "raw", "BGRX"
    )
    copy.save(packed, "PNG", compress_type=zlib.Z_RLE)
    buffer.write(packed.getvalue())
    return scale


def _write_svg(marked: MarkedScene, theme: Theme, buffer: QBuffer) -> float:
    size = marked.scene.rect.size()
    generator = QSvgGenerator()
    generator.setOutputDevice(buffer)
    generator.setTitle("TensorFlow graph")
    generator.setDescription("Drawn by Framewalk")
    generator.setResolution(96)
    generator.setSize(size.toSize())
    generator.setViewBox(QRectF(0, 0, size.width(), size.height()))
    _draw(generator, marked, theme, 1, 1)
    return 1


def _write_pdf(marked: MarkedScene, theme: Theme, buffer: QBuffer) -> float:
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
    return 1


_WRITERS: dict[str, Callable[[MarkedScene, Theme, QBuffer], float]] = {
    ".png": _write_png,
    ".svg": _write_svg,
    ".pdf": _write_pdf,
}
