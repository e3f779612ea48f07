"""The card in the Inputs form where one input, or one stand-in, gets its value."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QToolButton,
    QWidget,
)

from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.formats import AUDIO_SUFFIXES, FILLS, IMAGE_SUFFIXES, AudioOptions, ImageOptions
from framewalk.graph import QuantisedType, TensorType, format_shape, is_real
from framewalk.presentation.text import with_type
from framewalk.session import Job, features_of, read_input, unused_columns
from framewalk.session.setup import InputSource, has_default
from framewalk.wording import counted, shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.audio_options import AudioOptionsEditor
from framewalk_app.gui.panels.feature_form import FeatureForm
from framewalk_app.gui.panels.image_options import ImageOptionsEditor
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import ElidedLabel
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.text import caption, muted_label, tooltip

_KINDS = {
    "default": "Default",
    "generated": "Generated",
    "literal": "Value",
    "file": "File",
    "zeros": "Zeros",
    "ones": "Ones",
    "random": "Random",
}
_TYPING_PAUSE_MS = 250
_SHAPE_WIDTH = 110
_MAX_LITERAL = 10_000_000  # letters; a line edit would cut a pasted list short at 32,767


class _Reading(NamedTuple):
    value: Array | None  # None if none was given
    lines: list[str]
    warning: str = ""


class InputEditor(QFrame):
    """Edits one `InputSource`, and previews its value."""

    edited = Signal(str, object)  # the tensor and its new InputSource
    removed = Signal(str)

    def __init__(
        self, document: Document, tensor: str, source: InputSource, removable: bool
    ) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAcceptDrops(True)
        self.document, self.tensor, self.source = document, tensor, source
        self.wanted = document.session.inputs.declared_type(tensor)
        self.name = document.session.model.public_name(tensor, is_input=True)
        whole = document.session.model.composite_inputs.get(tensor)
        self._whole = whole if whole and whole.parts[0] == tensor and not removable else None
        self._job: Job | None = None
        self._supplier = ""
        self._timer = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._timer.timeout.connect(self._evaluate)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(8, 6, 8, 6)
        self._grid.setSpacing(4)
        self._grid.setColumnStretch(1, 1)
        self._add_title(removable)
        self._add_fields()
        self._show_fields()
        for field in self.fields:
            if isinstance(field, QComboBox | QSpinBox):
                field.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
                field.installEventFilter(self)
        self._timer.start(0)

    @property
    def fields(self) -> list[QWidget]:
        """In the order of the Tab key."""
        own = [self.kind, self.literal, self.browse, self.seed, self.shape]
        options = [*self.image.fields, *self.audio.fields, *self.features.fields.values()]
        return [*own, *options, self.in_parts, self.remove]

    def focus(self) -> None:
        fields = [field for field in (self.literal, self.browse) if not field.isHidden()]
        (fields[0] if fields else self.kind).setFocus()

    def use_file(self, path: Path) -> None:
        is_image = path.suffix.lower() in IMAGE_SUFFIXES and self.wanted.dtype != "string"
        image = (self.source.image or ImageOptions.suggested(self.wanted)) if is_image else None
        audio = self.source.audio if path.suffix.lower() in AUDIO_SUFFIXES else None
        # Another table takes the place of one whose column it had.
        is_alike = self.source.path is not None and self.source.path.suffix == path.suffix
        by_name = self.source.by_name and is_alike
        self._change(kind="file", path=path, image=image, audio=audio, by_name=by_name)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The wheel scrolls the form, and never changes a value that passes under the pointer."""
        if is_wheel := event.type() == QEvent.Type.Wheel:
            event.ignore()
        return is_wheel

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        if len(urls) == 1 and urls[0].isLocalFile():
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        self.use_file(Path(event.mimeData().urls()[0].toLocalFile()))

    def _add_title(self, removable: bool) -> None:
        self._title = title = ElidedLabel("strong", Qt.TextElideMode.ElideLeft)
        title.setToolTip(tooltip(self.document.session.model.file_name(self.tensor)))
        title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.shape = QLineEdit(self.source.shape)
        self.shape.setObjectName("shape")
        self.shape.setAccessibleName(f"Shape of {self.name}")
        self._suggest_shape()
        self.document.types_changed.connect(self._suggest_shape)
        self.shape.setToolTip("Type the sizes, and the shape on every edge follows")
        self.shape.setFixedWidth(_SHAPE_WIDTH)
        self.shape.textEdited.connect(self._type_shape)
        self._type = muted_label(wrap=False)
        row = QHBoxLayout()
        row.addWidget(title, 1)
        row.addWidget(self._type)
        row.addWidget(self.shape)
        self.remove = QToolButton(autoRaise=True)
        self.remove.setIcon(icon("close"))
        self.remove.setAccessibleName(f"Remove {self.name}")
        self.remove.setToolTip("Let the graph compute it again")
        self.remove.setFixedSize(20, 20)
        self.remove.clicked.connect(self._remove)
        row.addWidget(self.remove)
        if not removable:
            self.remove.hide()
        self._grid.addLayout(row, 0, 0, 1, 2)

    def _suggest_shape(self) -> None:
        """Inference names the open axes."""
        shape = (self.document.session.inputs.inferred or {}).get(self.tensor, self.wanted).shape
        stated = format_shape(shape)[1:-1].replace(",", ", ")
        self.shape.setPlaceholderText("any shape" if shape is None else stated)

    def _add_fields(self) -> None:
        self.kind = QComboBox()
        self.kind.setAccessibleName(f"Source of {self.name}")
        suggested = InputSource.suggested(
            self.document.session.model.graph, self.tensor, self.wanted
        ).kind
        offered = {
            "default": has_default(self.document.session.model.graph, self.tensor),
            "generated": suggested == "generated",
        }
        for kind, title in _KINDS.items():
            if offered.get(kind, True):
                self.kind.addItem(title, kind)
        self.kind.activated.connect(self._choose_kind)
        self.literal = QLineEdit(maxLength=_MAX_LITERAL)
        self.literal.setAccessibleName(f"Value of {self.name}")
        self.literal.setText(self.source.text)
        self.literal.setCursorPosition(0)
        self.literal.textEdited.connect(self._type_value)
        self.browse = QPushButton()
        self.browse.setAccessibleName(f"File for {self.name}")
        self.browse.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.browse.clicked.connect(self._choose_file)
        self.seed = QSpinBox(prefix="seed ", maximum=2**31 - 1)
        self.seed.setAccessibleName(f"Seed of {self.name}")
        self.seed.setValue(min(self.source.seed, self.seed.maximum()))
        self.seed.valueChanged.connect(self._set_seed)
        self.image = ImageOptionsEditor(self.name)
        self.image.edited.connect(self._set_image)
        self.audio = AudioOptionsEditor(self.name)
        self.audio.edited.connect(self._set_audio)
        self.features = FeatureForm(features_of(self.document.session.model, self.tensor))
        self.features.edited.connect(self._fill_form)
        self.in_parts = QCheckBox("Give its parts one by one")
        self.in_parts.clicked.connect(self._set_in_parts)
        self.status = muted_label("Reading…")
        self.status.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.status.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._grid.addWidget(self.kind, 1, 0)
        for field in (self.literal, self.browse, self.seed):
            self._grid.addWidget(field, 1, 1)
        self.remark = muted_label()
        self.remark.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.remark.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.remark.hide()
        below = self.image, self.audio, self.features, self.status, self.in_parts, self.remark
        for row, widget in enumerate(below, 2):
            self._grid.addWidget(widget, row, 0, 1, 2)

    def _show_fields(self) -> None:
        source, shape = self.source, self.wanted.shape
        self.kind.setCurrentIndex(self.kind.findData(source.kind))
        self.literal.setVisible(source.kind == "literal")
        self.features.setVisible(source.kind == "literal" and bool(self.features.fields))
        self.features.show_json(source.text)
        self.in_parts.setVisible(self._whole is not None)
        self.in_parts.setChecked(not source.is_whole)
        self.audio.setVisible(source.is_sound)
        self.audio.show_options(source.audio or AudioOptions())
        self.seed.setVisible(source.kind == "random")
        self.browse.setVisible(source.kind == "file")
        self.browse.setText(
            caption(shortened(source.path.name, 26)) if source.path else "Choose or drop a file…"
        )
        self.browse.setToolTip(
            tooltip(str(source.path or "An array, a table, an image, a sound or records"))
        )
        is_open = shape is None or not all(isinstance(dim, int) for dim in shape)
        self.shape.setVisible(is_open and source.kind not in ("default", "generated"))
        label = self.wanted.label
        self._type.setText(shortened(label, 24) if self.shape.isHidden() else label.split("[")[0])
        self._title.say(self.name)
        example = "JSON, or fill in the form" if self.features.fields else _example_for(self.wanted)
        self.literal.setPlaceholderText(example)
        if self._whole and source.is_whole:
            values = self.document.session.inputs.declared_type(self._whole.values)
            self.shape.hide()
            self._title.say(self._whole.name)
            self._type.setText(f"{self._whole.kind} {values.dtype}")
            self.literal.setPlaceholderText("nested lists, [[…], […]]")
        self.image.setVisible(source.kind == "file" and source.image is not None)
        if source.image is not None:
            self.image.show_options(source.image)

    def _change(self, **fields: Any) -> None:
        self.source = replace(self.source, **fields)
        self._show_fields()
        self._timer.start(_TYPING_PAUSE_MS if {"text", "shape"} & fields.keys() else 0)
        self.edited.emit(self.tensor, self.source)

    def _choose_kind(self) -> None:
        self._change(kind=self.kind.currentData())
        if self.source.kind == "file" and self.source.path is None:
            self._choose_file()
        elif self._lacks_shape:
            self.shape.setFocus()

    @property
    def _lacks_shape(self) -> bool:
        source = self.source
        return source.kind in FILLS and self.wanted.shape is None and not source.shape.strip()

    def _choose_file(self) -> None:
        tensors = ".npy", ".npz", ".json", ".csv", ".tsv", ".txt"
        patterns = " ".join(f"*{it}" for it in (*tensors, *IMAGE_SUFFIXES, *AUDIO_SUFFIXES))
        filters = (
            "" if self.wanted.dtype == "string" else f"Tensors, images and sounds ({patterns});;"
        )
        if path := dialogs.choose_file(self, f"Value of {self.name}", f"{filters}All files (*)"):
            self.use_file(path)

    def _type_value(self, text: str) -> None:
        self._change(text=text)

    def _type_shape(self, text: str) -> None:
        self._change(shape=text)

    def _set_seed(self, seed: int) -> None:
        self._change(seed=seed)

    def _set_image(self, options: ImageOptions) -> None:
        self._change(image=options)

    def _set_audio(self, options: AudioOptions | None) -> None:
        self._change(audio=options)

    def _fill_form(self, text: str) -> None:
        self.literal.setText(text)
        self.literal.setCursorPosition(0)
        self._change(text=text)

    def _set_in_parts(self, checked: bool) -> None:
        self._change(is_whole=not checked)

    def _remove(self) -> None:
        self.removed.emit(self.tensor)

    def _evaluate(self) -> None:
        """Build the value as a run would, to show what it comes to or what is wrong."""
        self.cancel()
        if self.source.kind == "default":
            self._say("The graph supplies it.")
            return
        self._job = Job("Reading an input", self._work(), self._show_value, self._show_error)
        self.document.worker.submit(self._job)

    def _work(self) -> Callable[[], _Reading]:
        model, source, wanted = self.document.session.model, self.source, self.wanted
        tensor, name, whole = self.tensor, self.name, source.is_whole and self._whole

        def work() -> _Reading:
            source.narrowed(wanted)
            if source.is_blank:
                return _Reading(None, [])
            if whole:
                parts = {it: read_input(model, it, source, name) for it in whole.parts}
                names = [model.public_name(it, is_input=True) for it in parts]
                lines = map("{}: {}".format, names, map(with_type, parts.values()))
                return _Reading(parts[tensor], list(lines))
            value = read_input(model, tensor, source, name, wanted)
            quantising, clipping = _how_quantised(value, wanted)
            column = f"It is what the file has under {name}." * (
                source.by_name and source.kind == "file"
            )
            story = source.sound_story(wanted) or unused_columns(model, tensor, source)
            summary = with_type(value)
            if features_of(model, tensor):  # their bytes tell nothing
                summary = f"{TensorType.of(value).label}  {counted(value.size, 'record')}"
            return _Reading(value, [story, column, summary, quantising], clipping)

        return work

    def cancel(self) -> None:
        """Forget the value that is being built. Call it before deleting the card."""
        self._timer.stop()
        self.document.worker.cancel(lambda job: job is self._job)

    def _show_value(self, reading: _Reading) -> None:
        value, lines, warning = reading
        if value is None:
            self._say(
                self._supplier or "It needs a value.", "muted" if self._supplier else "warning"
            )
            return
        if self._lacks_shape:
            warning = "Its rank is unknown. Type a shape above, such as 1, 28, or [] for a scalar."
        elif self.source.kind in FILLS and not self.shape.isHidden() and not self.source.shape:
            lines.append("Open axes have size 1.")
        lines.insert(0, self._supplier and f"{self._supplier} Otherwise:")
        self._say("\n".join(filter(None, (*lines, warning))), "warning" if warning else "muted")
        if self.source.kind == "file" and self.source.image is not None:
            self.image.show_preview(value, self.source.image)

    def _show_error(self, error: FramewalkError) -> None:
        self._say(error.message, "error")

    def set_supplier(self, text: str) -> None:
        """Say how a data set gives it values, which the card does not show."""
        was, self._supplier = self._supplier, text
        if text != was:
            self._evaluate()

    def _say(self, text: str, style: str = "muted") -> None:
        """There is always a line, so that the cards below stay put while the user types."""
        self.status.setText(text)
        self.status.setObjectName(style)
        self.status.style().unpolish(self.status)
        self.status.style().polish(self.status)


def _how_quantised(value: Array, wanted: TensorType) -> tuple[str, str]:
    """What becomes of it, and what is clipped."""
    if not isinstance(wanted, QuantisedType):
        return "", ""
    if not is_real(value):
        return f"These integers go in as they are, with {wanted.describe()}.", ""
    clipping = wanted.quantisation.clipping(value, wanted.dtype)
    return f"It is quantised with {wanted.describe()}.", clipping


def _example_for(wanted: TensorType) -> str:
    if wanted.dtype == "string":
        return "text"
    if wanted.shape is not None and len(wanted.shape) > 1:
        return "nested lists, [[…], […]]"
    if wanted.shape:
        return "values, with commas"
    return "true or false" if wanted.dtype == "bool" else "a number"
