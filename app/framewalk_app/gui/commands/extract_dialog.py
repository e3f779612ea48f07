"""The dialog in which the inputs and outputs of a part are settled, and the part is saved."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QPlainTextEdit,
    QWidget,
)

from framewalk.errors import FramewalkError
from framewalk.extract import Boundary, Part, check_destination, extract, suffixes_for
from framewalk.session import Job, LoadedModel
from framewalk_app.gui.document import Document
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import ErrorLine
from framewalk_app.gui.widgets.text import muted_label

_LINES_SHOWN = 6


def choose_file(parent: QWidget, title: str, stem: str, model: LoadedModel) -> Path | None:
    suffixes = suffixes_for(model)
    kinds = f"Graphs ({' '.join(f'*{it}' for it in suffixes)})"
    return dialogs.choose_destination(parent, title, Path(stem + suffixes[0]), kinds)


class _Names(QPlainTextEdit):
    """Tensors, one to a line."""

    def __init__(self, title: str, names: list[str], when_empty: str) -> None:
        super().__init__(placeholderText=when_empty, tabChangesFocus=True)
        self.setAccessibleName(title)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setMaximumHeight(self.fontMetrics().lineSpacing() * _LINES_SHOWN)
        self.setPlainText("\n".join(names))

    @property
    def names(self) -> list[str]:
        return [name for line in self.toPlainText().splitlines() if (name := line.strip())]


class ExtractDialog(QDialog):
    """Settles a `Boundary`, and writes the part inside it."""

    written = Signal(object, object)  # the Part, and its Path

    def __init__(self, parent: QWidget, document: Document, boundary: Boundary) -> None:
        super().__init__(parent)
        self.setWindowTitle("Extract a part of the graph")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(620)
        self._document = document
        self._job: Job | None = None
        naming = document.session.model.naming
        keys = {tensor: key for key, tensor in naming.signature.inputs.items()}
        inputs, outputs = (
            [keys.get(name) or naming.in_text(name) for name in names]
            for names in (boundary.inputs, boundary.fetches)
        )
        self.inputs = _Names("Inputs of the part", inputs, "The model's own")
        self.outputs = _Names("Outputs of the part", outputs, "Name at least one")
        self.freeze = QCheckBox("&Freeze variables into constants")
        self.freeze.setChecked(document.session.model.has_variables)
        self.error = ErrorLine()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.save = buttons.addButton("&Save…", QDialogButtonBox.ButtonRole.AcceptRole)
        self.save.setDefault(True)
        buttons.accepted.connect(self._extract)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._cancel)
        form = QFormLayout(self)
        form.addRow(
            muted_label(
                "The part has all that its outputs need, back to its inputs, which become "
                "placeholders. Loops are kept whole. Name one tensor on each line."
            )
        )
        form.addRow("&Inputs", self.inputs)
        form.addRow("&Outputs", self.outputs)
        form.addRow("", self.freeze)
        form.setRowVisible(self.freeze, document.session.model.file.converted is None)
        form.addRow(self.error)
        form.addRow(buttons)
        self.save.setFocus()

    def _extract(self) -> None:
        session = self._document.session
        choices = self.outputs.names, self.inputs.names, self.freeze.isChecked()
        work = partial(extract, session.model, *choices, session.runs.replaced)
        self._submit(Job("Extracting", work, self._ask))

    def _ask(self, part: Part) -> None:
        model = self._document.session.model
        path = choose_file(self, "Save the part", "part", model)
        if path is None:
            self.save.setEnabled(True)
            return

        def write() -> None:
            check_destination(path, model)
            part.write(path)

        self._submit(Job("Writing the part", write, lambda _: self._finish(part, path)))

    def _finish(self, part: Part, path: Path) -> None:
        self.accept()
        self.written.emit(part, path)

    def _submit(self, job: Job) -> None:
        self._job, job.failed = job, self._refuse
        self.error.say("")
        self.save.setEnabled(False)
        self._document.worker.submit(job)

    def _refuse(self, error: FramewalkError) -> None:
        self.error.say(self._document.session.model.naming.in_text(str(error)))
        self.save.setEnabled(True)

    def _cancel(self) -> None:
        self._document.worker.cancel(lambda job: job is self._job)
