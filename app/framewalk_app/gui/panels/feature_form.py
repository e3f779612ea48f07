"""A field for each feature that a graph reads from a tf.Example."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from framewalk.formats import ExampleFeature, form_as_json, json_as_form
from framewalk.limits import MAX_FORM_FEATURES
from framewalk.wording import shortened
from framewalk_app.gui.widgets.text import muted_label, tooltip

_MAX_LETTERS = 10_000_000


class FeatureForm(QWidget):
    """Another view of one record's JSON."""

    edited = Signal(str)  # the JSON

    def __init__(self, features: Sequence[ExampleFeature]) -> None:
        super().__init__()
        self._features = features if len(features) <= MAX_FORM_FEATURES else ()
        self._text: str | None = None
        self.fields: dict[str, QLineEdit] = {}
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.setSpacing(4)
        for feature in self._features:
            field = QLineEdit(placeholderText=feature.label, maxLength=_MAX_LETTERS)
            field.setAccessibleName(f"Feature {feature.name}")
            field.setToolTip(tooltip(f"{feature.name}: {feature.label}"))
            field.textEdited.connect(self._emit)
            form.addRow(muted_label(shortened(feature.name, 18), wrap=False), field)
            self.fields[feature.name] = field

    def show_json(self, text: str) -> None:
        """Several records, or half-typed JSON, cannot be edited here."""
        if self.fields and text != self._text:
            self._text, form = text, json_as_form(text, self._features)
            self.setEnabled(form is not None)
            for name, field in self.fields.items():
                field.setText((form or {}).get(name, ""))

    def _emit(self) -> None:
        form = {name: field.text() for name, field in self.fields.items()}
        self._text = form_as_json(form, self._features)
        self.edited.emit(self._text)
