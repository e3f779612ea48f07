"""How a picture becomes a tensor, with a preview of the result."""

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QCheckBox, QComboBox, QGridLayout, QLabel, QSpinBox, QWidget

from framewalk.dtypes import Array
from framewalk.formats import CHANNEL_ORDERS, LAYOUTS, SCALES, ImageOptions
from framewalk_app.gui.widgets.text import muted_label

_PREVIEW_SIDE = 92
_MAX_SIDE = 99_999


class ImageOptionsEditor(QWidget):
    """Edits one `ImageOptions`."""

    edited = Signal(object)  # ImageOptions

    def __init__(self, name: str) -> None:
        super().__init__()
        self._own_size = (1, 1)
        self.preview = QLabel()
        self.preview.setAccessibleName(f"Preview of {name}")
        self.preview.setFixedSize(_PREVIEW_SIDE, _PREVIEW_SIDE)
        self.preview.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.preview.setToolTip("The tensor, with its first channel shown as red")
        self.resized = QCheckBox("Resize")
        self.resized.setAccessibleName(f"Resize {name}")
        self.rows = _side(f"Height of {name}", "H ")
        self.columns = _side(f"Width of {name}", "W ")
        self.order = _choice(f"Channel order of {name}", CHANNEL_ORDERS)
        self.scale = _choice(f"Pixel scale of {name}", tuple(SCALES))
        self.scale.setToolTip("The graph cannot tell us this, and a wrong scale fails silently")
        self.axes = _choice(f"Axes of {name}", LAYOUTS)
        self.axes.setToolTip("The order of height, width and channels")
        self.batch = QCheckBox("Batch axis")
        self.batch.setAccessibleName(f"Batch axis of {name}")
        self.fields: list[QWidget] = [self.order, self.scale, self.axes, self.batch]
        self.fields += [self.resized, self.rows, self.columns]
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(4)
        grid.addWidget(self.preview, 0, 0, 4, 1)
        for row, (title, box) in enumerate(
            (("Channels", self.order), ("Scale", self.scale), ("Axes", self.axes))
        ):
            grid.addWidget(muted_label(title), row, 1)
            grid.addWidget(box, row, 2)
            box.activated.connect(self._emit)
        grid.addWidget(self.batch, 3, 1, 1, 2)
        for column, widget in enumerate((self.resized, self.rows, self.columns)):
            grid.addWidget(widget, 4, column)
        for signal in (
            self.resized.clicked,
            self.batch.clicked,
            self.rows.valueChanged,
            self.columns.valueChanged,
        ):
            signal.connect(self._emit)

    def show_options(self, options: ImageOptions) -> None:
        self.resized.setChecked(options.size is not None)
        for box, size in zip(
            (self.rows, self.columns), options.size or self._own_size, strict=True
        ):
            box.setEnabled(options.size is not None)
            with QSignalBlocker(box):
                box.setValue(min(size, _MAX_SIDE))
        self.order.setCurrentText(options.channel_order)
        self.scale.setCurrentText(options.scale)
        self.axes.setCurrentText(options.layout)
        self.batch.setChecked(options.batch_axis)

    def show_preview(self, tensor: Array, options: ImageOptions) -> None:
        pixels = _as_pixels(tensor, options)
        if pixels is None:
            self.preview.clear()
            return
        if options.size is None:
            self._own_size = pixels.shape[:2]
            self.show_options(options)
        stride = max(1, max(pixels.shape[:2]) // (4 * _PREVIEW_SIDE))
        low, high = SCALES[options.scale]
        levels = (pixels[::stride, ::stride, :3].real.astype(np.float32) - low) * 255 / (high - low)
        height, width, _ = levels.shape
        rgb = np.broadcast_to(levels.clip(0, 255).astype(np.uint8), (height, width, 3)).tobytes()
        image = QImage(rgb, width, height, 3 * width, QImage.Format.Format_RGB888)
        fitted = image.copy().scaled(
            self.preview.size(),
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )
        self.preview.setPixmap(QPixmap.fromImage(fitted))

    def _emit(self) -> None:
        size = (self.rows.value(), self.columns.value()) if self.resized.isChecked() else None
        order, scale, axes = (box.currentText() for box in (self.order, self.scale, self.axes))
        self.edited.emit(ImageOptions(size, order, scale, self.batch.isChecked(), axes))


def _as_pixels(tensor: Array, options: ImageOptions) -> Array | None:
    """Height, width and channels again; None where flattening has lost the size."""
    picture = tensor[0] if options.batch_axis else tensor
    if options.layout == "flat":
        return picture.reshape(*options.size, -1) if options.size else None
    return picture.transpose(1, 2, 0) if options.layout == "CHW" else np.atleast_3d(picture)


def _side(name: str, prefix: str) -> QSpinBox:
    box = QSpinBox(minimum=1, maximum=_MAX_SIDE, prefix=prefix)
    box.setKeyboardTracking(False)
    box.setAccessibleName(name)
    return box


def _choice(name: str, choices: tuple[str, ...]) -> QComboBox:
    box = QComboBox()
    box.setAccessibleName(name)
    box.addItems(choices)
    return box
