"""The time and memory of a document's run, added up only while something shows them."""

from typing import TYPE_CHECKING
from weakref import ref

from PySide6.QtCore import QObject, QTimer, Signal

from framewalk.debug.recording import Recording
from framewalk.debug.survey import Cost, frame_costs, node_costs
from framewalk_app.gui.worker import Job

if TYPE_CHECKING:
    from framewalk_app.gui.document import Document

_SETTLE_MS = 150  # so that adding up does not come between quick steps


class Costs(QObject):
    changed = Signal()

    def __init__(self, document: "Document") -> None:
        super().__init__(document)
        self._document = document
        self.nodes: dict[str, Cost] = {}
        self.frames: dict[str, Cost] = {}  # the top level is ""
        self._counted: tuple[ref[Recording], int] | None = None
        self._timer = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._timer.timeout.connect(self._add_up)

    def request(self) -> None:
        """Bring them up to date soon, if the run has changed."""
        self._timer.start()

    def _add_up(self) -> None:
        document, debugger = self._document, self._document.debugger
        counted = (ref(debugger.recording), len(debugger.recording)) if debugger else None
        if document.is_running or counted == self._counted:
            return
        self._counted = counted
        if debugger is None:
            self._show(({}, {}))
            return
        recording = debugger.recording
        document.worker.submit(
            Job(
                "Adding up costs",
                lambda: (node_costs(recording), frame_costs(recording)),
                self._show,
                uses_debugger=True,
            )
        )

    def _show(self, costs: tuple[dict[str, Cost], dict[str, Cost]]) -> None:
        self.nodes, self.frames = costs
        self.changed.emit()
