"""Message boxes, file choosers and the report of an unexpected exception."""

import platform
import traceback
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path

from PySide6.QtCore import Qt, qVersion
from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QInputDialog,
    QLabel,
    QMessageBox,
    QPlainTextEdit,
    QVBoxLayout,
    QWidget,
)

from framewalk_app.gui import settings
from framewalk_app.gui.widgets.text import caption, plain_label

MODEL_FILES = "*.pb *.pbtxt *.meta *.index *tfevents* *.tflite *.onnx *model.json"

_PROMPT_WIDTH = 460


def tell(parent: QWidget, title: str, message: str, *, is_warning: bool = True) -> None:
    """Show a message without blocking the caller."""
    box = _box(parent, title, message)
    box.setIcon(QMessageBox.Icon.Warning if is_warning else QMessageBox.Icon.Information)
    box.open()


def offer(
    parent: QWidget, title: str, message: str, choices: Mapping[str, Callable[[], object]]
) -> None:
    """Ask a question without blocking the caller. The first choice is the default."""
    box = _box(parent, title, message)
    box.setIcon(QMessageBox.Icon.Question)
    buttons = {box.addButton(text, QMessageBox.ButtonRole.AcceptRole): text for text in choices}
    box.setDefaultButton(next(iter(buttons)))
    box.addButton(QMessageBox.StandardButton.Cancel)

    def answer() -> None:
        for button, text in buttons.items():
            if button is box.clickedButton():
                choices[text]()

    box.finished.connect(answer)
    box.open()


def ask_number(
    parent: QWidget, title: str, prompt: str, number: int, use: Callable[[int], object]
) -> None:
    """Ask for a count from 0, without blocking the caller."""
    dialog = _question(parent, title, prompt)
    dialog.setIntRange(0, 2**31 - 1)
    dialog.setIntValue(number)
    dialog.intValueSelected.connect(use)
    dialog.open()


def ask_text(
    parent: QWidget, title: str, prompt: str, text: str, use: Callable[[str], object]
) -> None:
    """Ask for a line of text, without blocking the caller."""
    dialog = _question(parent, title, prompt)
    dialog.setTextValue(text)
    for label in dialog.findChildren(QLabel):
        label.setWordWrap(True)
        label.setMinimumWidth(_PROMPT_WIDTH)
    dialog.textValueSelected.connect(use)
    dialog.open()


def _question(parent: QWidget, title: str, prompt: str) -> QInputDialog:
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle(title)
    dialog.setLabelText(caption(prompt))
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return dialog


def _box(parent: QWidget, title: str, message: str) -> QMessageBox:
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    box.setWindowTitle(title)
    box.setText(message)
    return box


def choose_file(parent: QWidget, title: str, filters: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(parent, title, str(settings.last_folder()), filters)
    return _remembered(name)


def choose_folder(parent: QWidget, title: str) -> Path | None:
    return _remembered(QFileDialog.getExistingDirectory(parent, title, str(settings.last_folder())))


def choose_destination(parent: QWidget, title: str, suggestion: Path, filters: str) -> Path | None:
    """A file to write. A name typed without a suffix takes the suggestion's."""
    dialog = QFileDialog(parent, title, str(settings.last_folder() / suggestion), filters)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suggestion.suffix)
    chosen = dialog.selectedFiles()[0] if dialog.exec() else ""
    dialog.deleteLater()
    return _remembered(chosen)


def _remembered(name: str) -> Path | None:
    if not name:
        return None
    settings.set_last_folder(Path(name).parent)
    return Path(name)


class CrashReport(QDialog):
    """Shows exceptions that nothing expected. Further ones join the report that is open."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle("Framewalk met an unexpected error")
        self.resize(720, 420)
        self.report = QPlainTextEdit(readOnly=True)
        self.report.setAccessibleName("Error report")
        self.report.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._seen: set[str] = set()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        copy = buttons.addButton("&Copy report", QDialogButtonBox.ButtonRole.ActionRole)
        copy.clicked.connect(self.copy)
        layout = QVBoxLayout(self)
        message = (
            "This is a fault in Framewalk. Your files are untouched and you can carry on. "
            "Please copy this report and send it to the project."
        )
        layout.addWidget(plain_label(message, wrap=True))
        layout.addWidget(self.report)
        layout.addWidget(buttons)

    def add(self, error: BaseException) -> None:
        trace = "".join(traceback.format_exception(error))
        if not self.isVisible():
            self._seen.clear()
            self.report.setPlainText(
                f"Framewalk {version('framewalk')}, Python {platform.python_version()}, "
                f"Qt {qVersion()}, {platform.platform()}\n"
            )
        if trace not in self._seen:
            self._seen.add(trace)
            self.report.appendPlainText(trace)
        self.show()

    def copy(self) -> None:
        QGuiApplication.clipboard().setText(self.report.toPlainText())
