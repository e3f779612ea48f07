"""Compares a document with another model, or one of its runs with another, on the worker."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from framewalk.debug.debugger import Debugger
from framewalk.debug.runner import Setup
from framewalk.errors import FramewalkError
from framewalk.model import Model, load
from framewalk.tools.compare.pairing import same_run
from framewalk.tools.compare.runs import TOLERANCE, RunComparison, compare_runs
from framewalk.tools.compare.structure import Change, compare_structure
from framewalk_app.gui.document import Document
from framewalk_app.gui.worker import Job, checker

Checkpoint = Callable[[], None]


class Comparison(QObject):
    """A is always the document's own model and run. B is another model, or a run that was kept."""

    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._other: Model | Debugger | None = None
        self._compared: Setup | None = None  # of the run that `values` tells of
        self.title = ""  # of B
        self.tolerance = TOLERANCE
        self.changes: list[Change] | None = None  # None unless B is another model
        self.values: RunComparison | None = None
        self.error = ""

    @property
    def has_other(self) -> bool:
        return self._other is not None

    @property
    def is_of_run_on_show(self) -> bool:
        """Whether the positions in `values` are those of the debugger."""
        debugger = self._document.debugger
        return debugger is not None and debugger.setup is self._compared

    def choose_model(self, path: Path) -> None:
        model = self._document.model

        def work(checkpoint: Checkpoint) -> tuple[Model, list[Change]]:
            other = load(path)
            return other, compare_structure(model, other, checkpoint)

        def show(found: tuple[Model, list[Change]]) -> None:
            self._choose(f"{path.parent.name}/{path.name}", *found)
            self.error = " ".join(found[0].file.notes)
            if self._document.debugger is not None and not self._document.runs.is_stale:
                self.compare_values()

        self._submit(f"Comparing with {path.name}", work, show)

    def keep_run(self) -> None:
        if (debugger := self._document.debugger) is not None:
            self._choose("the kept run", debugger, None)
            self.error = ""
            self.changed.emit()

    def compare_values(self) -> None:
        if self._other is not None:
            self._document.runs.with_run(self._compare)

    def _choose(self, title: str, other: Model | Debugger, changes: list[Change] | None) -> None:
        self.title, self._other, self.changes = title, other, changes
        self.values = self._compared = None

    def _compare(self, debugger: Debugger) -> None:
        model, other, tolerance = self._document.model, self._other, self.tolerance
        assert other is not None

        def work(checkpoint: Checkpoint) -> RunComparison:
            if isinstance(other, Debugger):
                return compare_runs(debugger, other, tolerance, None, checkpoint)
            second, outputs = same_run(model, debugger.setup.request, other)
            return compare_runs(debugger, second, tolerance, outputs, checkpoint)

        def show(values: RunComparison) -> None:
            self.values, self._compared, self.error = values, debugger.setup, ""
            self._document.position_changed.emit()  # since the run is now recorded to its end

        self._submit("Comparing the runs", work, show, uses_debugger=True)

    def _submit(
        self,
        title: str,
        work: Callable[[Checkpoint], Any],
        show: Callable[[Any], None],
        uses_debugger: bool = False,
    ) -> None:
        def done(result: Any) -> None:
            show(result)
            self.changed.emit()

        def failed(error: FramewalkError) -> None:
            self.error = f"{title} failed. {error}"
            if uses_debugger:
                self.values = None
                self._document.position_changed.emit()
            self.changed.emit()

        cancelled = threading.Event()
        job = Job(title, lambda: work(checker(cancelled)), done, failed, cancelled=cancelled)
        job.uses_debugger = uses_debugger
        self._document.worker.submit(job)
