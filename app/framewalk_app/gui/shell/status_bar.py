"""The status bar: where the run stands, or what is keeping the window busy."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar, QToolButton

from framewalk.debug import Run
from framewalk.wording import counted, shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.tabs.model_tab import ModelTab
from framewalk_app.gui.widgets.text import muted_label, plain_label

_PROGRESS_MS = 100


class StatusBar(QStatusBar):
    """Shows the tab on show: its activity, its position and its model."""

    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self._tab: ModelTab | None = None
        self.state = plain_label()
        self.state.setAccessibleName("Status")
        self.state.setIndent(6)
        self.state.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.position, self.model = muted_label(wrap=False), muted_label(wrap=False)
        self.model.setContentsMargins(12, 0, 6, 0)
        self.problems = QToolButton(autoRaise=True)
        self.problems.setObjectName("problems")
        self._busy = QProgressBar(maximum=0, textVisible=False)
        self._busy.setAccessibleName("Busy")
        self._busy.setFixedSize(90, 8)
        self._timer = QTimer(self, interval=_PROGRESS_MS)
        self._timer.timeout.connect(self._refresh)
        self.addWidget(self.state, 1)
        for widget in (self._busy, self.problems, self.position, self.model):
            self.addPermanentWidget(widget)

    def show_tab(self, tab: ModelTab | None) -> None:
        self._tab = tab
        self._refresh()

    def _refresh(self) -> None:
        activity = self._tab.activity if self._tab else ""
        document = self._tab.view.document if self._tab and self._tab.view else None
        run = document.session.run if document else None
        self._busy.setVisible(bool(activity))
        if activity:
            self._timer.start()
        else:
            self._timer.stop()
        if document is not None and document.session.runs.is_busy:
            activity += "   F6 pauses, Shift+F5 stops."
        self.state.setText(activity or (_describe_state(document) if document else ""))
        problems = len(document.session.analysis.problems or ()) if document else 0
        self.problems.setText(f"⚠ {counted(problems, 'problem')}")
        self.problems.setVisible(problems > 0)
        self.position.setText(_describe_position(run) if run else "")
        self.model.setText(_describe_model(document) if document else "")


def _describe_state(document: Document) -> str:
    run = document.session.run
    if run is None:
        return "Press F5 to run, or F11 to take one step."
    if document.session.runs.is_stale:
        return "The inputs or outputs have changed. F5 starts a new run with them."
    step = run.now.step
    if step is None:
        return "At the start of the run."
    frames = step.iteration.description
    name = document.session.model.naming.brief
    place = shortened(name(step.path)) + f", in {frames}" * bool(frames)
    if run.fault is not None:
        return f"Failed at {place if step.has_failed else shortened(name(run.fault.node or ''))}"
    if run.at_end:
        return "Finished. Step back to look around, or press F5 to run again."
    return (
        f"{'Breakpoint' if run.hit in document.session.runs.breakpoints else 'Paused'} at {place}"
    )


def _describe_position(run: Run) -> str:
    total = f" of {len(run.recording):,}" if run.is_over else ""
    return f"Step {run.position:,}{total}"


def _describe_model(document: Document) -> str:
    graph = document.session.model.graph
    functions = f", {counted(len(graph.library), 'function')}" if graph.library else ""
    return f"{document.session.model.file.format}, {counted(len(graph.nodes), 'node')}{functions}"
