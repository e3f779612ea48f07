"""Checks a document's run against TensorFlow, and asks where TensorFlow is."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from framewalk.errors import FramewalkError
from framewalk.session import Session
from framewalk.verify import NoTensorFlow
from framewalk_app.gui import settings
from framewalk_app.gui.widgets import dialogs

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

    def accept(name: str) -> None:
        settings.set_tensorflow_python(name.strip())
        then()

    prompt, now = f"{reason}\n\n{_QUESTION}", settings.tensorflow_python()
    dialogs.ask_text(parent, "Where is TensorFlow?", prompt, now, accept)
