"""Checks a document's run against TensorFlow, and asks where TensorFlow is."""

import threading
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QLabel, QWidget

from framewalk.debug.debugger import Debugger
from framewalk.errors import FramewalkError
from framewalk.tools.verify.process import NoTensorFlow
from framewalk.tools.verify.verdict import Verdict, verify
from framewalk_app.gui import settings
from framewalk_app.gui.document import Document
from framewalk_app.gui.messages import Message
from framewalk_app.gui.worker import Job, checker

_QUESTION = "The path of that Python, or of its environment's folder:"


def verify_run(parent: QWidget, document: Document) -> None:
    """The verdict goes to the Output panel. The run on show stays where it is."""

    def begin(debugger: Debugger) -> None:
        setup, python, cancelled = debugger.setup, settings.tensorflow_python(), threading.Event()

        def work() -> Verdict:
            return verify(setup.request, setup.state, python, checkpoint=checker(cancelled))

        document.log(Message("Verifying", "heading"))
        if setup.changes:
            document.log(Message("TensorFlow cannot take a what-if, so the original is checked."))
        document.worker.submit(
            Job("Verifying in TensorFlow", work, show, fail, cancelled=cancelled)
        )

    def show(verdict: Verdict) -> None:
        document.report(Message(verdict.text, "result" if verdict.agrees else "error"))
        for note in verdict.notes:
            document.log(Message(note))
        if verdict.node:
            document.select(verdict.node)

    def fail(error: FramewalkError) -> None:
        document.report(Message(error.message, "error", error.node or ""))
        if isinstance(error, NoTensorFlow):
            choose_python(parent, error.message, lambda: verify_run(parent, document))

    document.runs.with_run(begin)


def choose_python(
    parent: QWidget,
    reason: str = "Verifying needs a Python with TensorFlow.",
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
