"""The status bar: where the run stands, or what is keeping the window busy."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QProgressBar, QSizePolicy, QStatusBar

from framewalk_app.gui import whereabouts
from framewalk_app.gui.document import Document
from framewalk_app.gui.model_tab import ModelTab
from framewalk_app.gui.text import counted, muted_label, plain_label

_PROGRESS_MS = 100


class StatusBar(QStatusBar):
    def __init__(self) -> None:
        super().__init__(sizeGripEnabled=False)
        self._tab: ModelTab | None = None
        self.state = plain_label()
        self.state.setAccessibleName("Status")
        self.state.setIndent(6)
        self.state.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.position, self.model = muted_label(wrap=False), muted_label(wrap=False)
        self.model.setContentsMargins(12, 0, 6, 0)
        self._busy = QProgressBar(maximum=0, textVisible=False)
        self._busy.setAccessibleName("Busy")
        self._busy.setFixedSize(90, 8)
        self._timer = QTimer(self, interval=_PROGRESS_MS)
        self._timer.timeout.connect(self._refresh)
        self.addWidget(self.state, 1)
        for widget in (self._busy, self.position, self.model):
            self.addPermanentWidget(widget)

    def show_tab(self, tab: ModelTab | None) -> None:
        self._tab = tab
        self._refresh()

    def _refresh(self) -> None:
        activity = self._tab.activity if self._tab else ""
        document = self._tab.view.document if self._tab and self._tab.view else None
        debugger = document.debugger if document else None
        self._busy.setVisible(bool(activity))
        if activity:
            self._timer.start()
        else:
            self._timer.stop()
        if document is not None and document.is_running:
            activity += "   F6 pauses, Shift+F5 stops."
        self.state.setText(activity or (whereabouts.describe_state(document) if document else ""))
        self.position.setText(whereabouts.describe_position(debugger) if debugger else "")
        self.model.setText(_describe_model(document) if document else "")


def _describe_model(document: Document) -> str:
    graph = document.graph
    functions = f", {counted(len(graph.library), 'function')}" if graph.library else ""
    return f"{document.model.file.format}, {counted(len(graph.nodes), 'node')}{functions}"
