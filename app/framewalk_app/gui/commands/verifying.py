"""Checks a document's run against TensorFlow, and asks where TensorFlow is."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QLabel, QWidget

from framewalk.errors import FramewalkError
from framewalk.session import Session
from framewalk.verify import NoTensorFlow
from framewalk_app.gui import settings

_QUESTION = "The path of that Python, or of its environment's folder:"


def verify_run(parent: QWidget, session: Session) -> None:
    def fail(error: FramewalkError) -> None:
        session.events.alert_error(error)
        if isinstance(error, NoTensorFlow):
            choose_python(parent, error.message, lambda: verify_run(parent, session))

    session.verify(settings.tensorflow_python(), fail)


def choose_python(
    parent: QWidget,
    reason: str = "Verifying, and TensorFlow's kernels, need a Python that has it.",
    then: Callable[[], None] = lambda: None,
) -> None:
    """It is typed, since a file chooser would follow a venv's link to the system's Python."""
    dialog = QInputDialog(parent)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setWindowTitle("Where is TensorFlow?")
    dialog.setLabelText(f"{reason}\n\n{_QUESTION}")
    dialog.setTextValue(settings.tensorflow_python())
    for label in dialog.findChildren(QLabel):
        label.setTextFormat(Qt.TextFormat.PlainText)
        label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        label.setWordWrap(True)
        label.setMinimumWidth(460)

    def accept(name: str) -> None:
        settings.set_tensorflow_python(name.strip())
        then()

    dialog.textValueSelected.connect(accept)
    dialog.open()
