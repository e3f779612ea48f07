"""How a sound becomes a tensor."""

from typing import Any

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import QFormLayout, QSpinBox, QWidget

from framewalk.formats import AudioOptions
from framewalk.limits import MAX_SAMPLE_RATE
from framewalk_app.gui.widgets.text import muted_label

_AUTOMATIC = "Automatic"
_MAX_CHANNELS = 64


class _Amount(QSpinBox):
    """Zero, or nothing, leaves it to the file and the input's shape."""

    def validate(self, text: str, position: int) -> Any:
        return super().validate(text, position) if text else QValidator.State.Acceptable

    def valueFromText(self, text: str) -> int:
        return super().valueFromText(text) if text else 0


class AudioOptionsEditor(QWidget):
    """Edits one `AudioOptions`."""

    edited = Signal(object)  # AudioOptions, or None if all are automatic

    def __init__(self, name: str) -> None:
        super().__init__()
        self._form, self._name = QFormLayout(self), name
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.setSpacing(4)
        self.rate = self._add("Sample rate", "Hz", MAX_SAMPLE_RATE)
        self.rate.setToolTip("The graph cannot tell us this, and a wrong rate fails silently")
        self.channels = self._add("Channels", "", _MAX_CHANNELS)
        self.length = self._add("Length", "samples", 2**31 - 1)
        self.length.setToolTip("The end is cut, or padded with silence")
        self.fields = [self.rate, self.channels, self.length]

    def _add(self, title: str, unit: str, most: int) -> QSpinBox:
        box = _Amount(maximum=most)
        box.setSpecialValueText(_AUTOMATIC)
        box.setKeyboardTracking(False)
        box.setAccessibleName(f"{title} of {self._name}")
        box.valueChanged.connect(self._emit)
        self._form.addRow(muted_label(f"{title} ({unit})" if unit else title, wrap=False), box)
        return box

    def show_options(self, options: AudioOptions) -> None:
        values = options.rate, options.channels, options.length
        for box, value in zip(self.fields, values, strict=True):
            with QSignalBlocker(box):
                box.setValue(min(max(value or 0, 0), box.maximum()))

    def _emit(self) -> None:
        values = [box.value() or None for box in self.fields]
        self.edited.emit(AudioOptions(*values) if any(values) else None)
