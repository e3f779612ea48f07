"""Turns a session's events into signals, and does its jobs off the UI thread."""

from collections.abc import Sequence

from PySide6.QtCore import QObject, QTimer, Signal

from framewalk.errors import FramewalkError
from framewalk.explain import Finding
from framewalk.session import Event, Session
from framewalk.session.workspaces import Opened
from framewalk_app.gui.worker import Worker

_TYPING_PAUSE_MS = 300
_LONG_MOVE_MS = 500  # the old position stays on show until then, so stepping does not flicker
_COSTS_DELAY_MS = 150  # so that adding up does not come between quick steps


class Document(QObject):
    """One open model. Panels and commands act on its `session`, and follow its signals."""

    # Each of these stands for an `Event`, which says what it means.
    types_changed = Signal()
    setup_changed = Signal()
    signature_changed = Signal()
    selection_changed = Signal()
    breakpoints_changed = Signal()
    watches_changed = Signal()
    notes_changed = Signal()
    watch_value_ready = Signal()
    position_changed = Signal()
    variables_changed = Signal()
    results_changed = Signal()
    result_choices_changed = Signal()
    samples_changed = Signal()
    gradients_changed = Signal()
    stream_changed = Signal()
    costs_changed = Signal()
    figures_changed = Signal()
    sources_changed = Signal()
    comparison_changed = Signal()
    counterpart_changed = Signal()
    messages_changed = Signal()
    run_dropped = Signal(object)
    reveal_wanted = Signal(str)
    input_wanted = Signal(str)
    folder_wanted = Signal(object)
    edits_wanted = Signal(object)

    busy_changed = Signal()
    panel_wanted = Signal(str)  # a panel's id
    command_wanted = Signal(str)  # a command's id
    question_asked = Signal()
    coverage_changed = Signal()

    def __init__(self, opened: Opened, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.worker = Worker(self)
        self.worker.changed.connect(self.busy_changed)
        self.worker.failed.connect(self._report_failure)
        self.session = Session(opened.model, opened.fresh.setup, self.worker)
        self.session.events.listener = self._announce
        self.suggested_outputs = opened.suggested_outputs
        self.question = ""  # the id of one that the Explain panel has yet to take up
        self.covers_whole_file = False  # or only the chosen signature

        self._typing = QTimer(self, singleShot=True, interval=_TYPING_PAUSE_MS)
        self._typing.timeout.connect(self.session.analysis.narrow)
        self.setup_changed.connect(self._typing.start)
        self.types_changed.connect(self._typing.start)
        self._long_move = QTimer(self, singleShot=True, interval=_LONG_MOVE_MS)
        self._long_move.timeout.connect(self._leave_position)
        self._costs = QTimer(self, singleShot=True, interval=_COSTS_DELAY_MS)
        self._costs.timeout.connect(self.session.costs.refresh)

    def close(self) -> None:
        self.session.runs.stop()
        self.session.kernels.end_helper()
        self.session.comparison.end_helper()
        self.session.events.listener = None
        self.worker.close()
        for timer in (self._typing, self._long_move, self._costs):
            timer.stop()

    def ask(self, question: str) -> None:
        self.question = question
        self.panel_wanted.emit("explain")
        self.question_asked.emit()

    def explain(self, finding: Finding) -> None:
        self.session.show_finding(finding)
        self.ask("")

    def ask_what_drives(self, tensor: str, index: Sequence[int] | None) -> None:
        try:
            self.session.gradients.ask(tensor, index)
        except FramewalkError as error:
            self.session.events.alert_error(error)
        else:
            self.panel_wanted.emit("saliency")

    def cover_whole_file(self, is_whole: bool) -> None:
        if is_whole != self.covers_whole_file:
            self.covers_whole_file = is_whole
            self.coverage_changed.emit()

    def request_costs(self) -> None:
        self._costs.start()

    def _announce(self, event: Event, *detail: object) -> None:
        match event:
            case Event.ALERT:
                self.panel_wanted.emit("output")
            case Event.OUTPUT_NEEDED:
                self.panel_wanted.emit("inputs")
            case Event.MOVING:
                self._long_move.start()
            case Event.STOPPED:
                self.panel_wanted.emit("inspector")
                if question := str(detail[0]):
                    self.ask(question)
            case _:
                getattr(self, _SIGNALS[event]).emit(*detail)

    def _leave_position(self) -> None:
        if self.session.runs.is_busy:
            self.position_changed.emit()

    def _report_failure(self, title: str, error: FramewalkError) -> None:
        self.session.events.alert_error(error, f"{title} failed. ")


_SIGNALS = {
    Event.TYPES: "types_changed",
    Event.SETUP: "setup_changed",
    Event.SIGNATURE: "signature_changed",
    Event.SELECTION: "selection_changed",
    Event.BREAKPOINTS: "breakpoints_changed",
    Event.WATCHES: "watches_changed",
    Event.NOTES: "notes_changed",
    Event.WATCH_VALUE: "watch_value_ready",
    Event.POSITION: "position_changed",
    Event.VARIABLES: "variables_changed",
    Event.STREAM: "stream_changed",
    Event.RESULTS: "results_changed",
    Event.RESULT_CHOICES: "result_choices_changed",
    Event.FIGURES: "figures_changed",
    Event.SOURCES: "sources_changed",
    Event.EDITS_WANTED: "edits_wanted",
    Event.SAMPLES: "samples_changed",
    Event.GRADIENTS: "gradients_changed",
    Event.COSTS: "costs_changed",
    Event.COMPARISON: "comparison_changed",
    Event.COUNTERPART: "counterpart_changed",
    Event.MESSAGE: "messages_changed",
    Event.RUN_DROPPED: "run_dropped",
    Event.REVEAL: "reveal_wanted",
    Event.INPUT_NEEDED: "input_wanted",
    Event.FOLDER_NEEDED: "folder_wanted",
}
