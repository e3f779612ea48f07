"""The dialog in which the user types a failing command, and watches the model shrink."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QProgressBar,
    QSpinBox,
    QWidget,
)

from framewalk.errors import FramewalkError
from framewalk.reduce import DEFAULT_TIMEOUT, Reduction, reduce, split_command, suggested_name
from framewalk.session import Job, LoadedModel
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import ErrorLine, named
from framewalk_app.gui.widgets.text import muted_label, plain_label
from framewalk_app.gui.worker import Worker

_REFRESH_MS = 200
_DAY_SECONDS = 24 * 3600
_EXAMPLE = "python -m tf2onnx.convert --saved-model {} --output {}.onnx"


class ReduceDialog(QDialog):
    """It starts empty each time, so that nothing but the user's typing can name a command."""

    open_asked = Signal(object)  # the Path of the result

    def __init__(self, parent: QWidget, model: LoadedModel) -> None:
        super().__init__(parent)
        self.setWindowTitle("Reduce the model")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(640)
        self._model = model
        self._states: list[Reduction] = []  # the job's thread appends to it
        self._worker = Worker(self)  # its own, since the document's must stay free for runs
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self.command = named(QLineEdit(placeholderText=_EXAMPLE), "Command that fails")
        self.match = named(QLineEdit(placeholderText="Or else its exit status"), "Text to match")
        self.timeout = named(QSpinBox(suffix=" s", minimum=1, maximum=_DAY_SECONDS), "Time limit")
        self.timeout.setValue(round(DEFAULT_TIMEOUT))
        self.bar = QProgressBar(maximum=0, textVisible=False)
        self.status, self.error = plain_label(wrap=True), ErrorLine()
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        self.start, self.stop, self.open_result = (
            buttons.addButton(text, QDialogButtonBox.ButtonRole.ActionRole)
            for text in ("&Start…", "Sto&p", "&Open the Result")
        )
        self.start.setDefault(True)
        self._form = form = QFormLayout(self)
        form.addRow(
            muted_label(
                "This cuts the model down for as long as your command still fails on it. "
                "In the command, {} stands for the model to try."
            )
        )
        form.addRow("Co&mmand", self.command)
        form.addRow("&Fails if it prints", self.match)
        form.addRow("&Limit for each try", self.timeout)
        for widget in (self.bar, self.status, self.error, buttons):
            form.addRow(widget)
        self.start.clicked.connect(self._start)
        self.stop.clicked.connect(self._stop)
        self.open_result.clicked.connect(self._open)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self._worker.close)
        for signal in (self._timer.timeout, self._worker.changed, self.command.textChanged):
            signal.connect(self._refresh)
        self._ending = ""
        self._refresh()

    def _start(self) -> None:
        self.error.say("")
        try:
            words = split_command(self.command.text())
        except FramewalkError as error:
            self._refuse(error)
            return
        name = Path(suggested_name(self._model))
        out = dialogs.choose_destination(self, "Save the reduced model", name, "")
        if out is not None:
            self._states, self._ending = [], ""
            choices = words, self.match.text() or None, self.timeout.value()
            work = partial(reduce, self._model, out, *choices, self._states.append)
            self._worker.submit(Job("Reducing", work, lambda _: None, self._refuse))
            self._timer.start()

    def _stop(self) -> None:
        self._ending = "Stopped. "
        self._worker.cancel()

    def _refuse(self, error: FramewalkError) -> None:
        self.error.say(str(error))

    def _open(self) -> None:
        self.open_asked.emit(self._states[-1].path)
        self.accept()

    def _refresh(self) -> None:
        is_busy, state = bool(self._worker.jobs), next(reversed(self._states), None)
        if is_busy:
            text = f"{state.brief}\n{state.failure}" if state else "Trying the whole model…"
        else:
            self._timer.stop()
            text = self._ending + (f"{state}\n{state.failure}" if state else "")
        self.status.setText(text.strip())
        self._form.setRowVisible(self.status, bool(text))
        self._form.setRowVisible(self.bar, is_busy)
        for field in (self.command, self.match, self.timeout):
            field.setEnabled(not is_busy)
        self.start.setEnabled(not is_busy and bool(self.command.text().strip()))
        self.stop.setEnabled(is_busy)
        self.open_result.setEnabled(not is_busy and state is not None)
        self.resize(self.width(), self.heightForWidth(self.width()))
