"""A what-if run, kept beside the original from which it branched."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from framewalk.debug.debugger import Debugger
from framewalk.dtypes import Array
from framewalk_app.gui.messages import Message
from framewalk_app.gui.worker import Job

if TYPE_CHECKING:
    from framewalk_app.gui.document import Document


class Branches(QObject):
    """Whatever changes here is announced by the document's `position_changed`."""

    def __init__(self, document: "Document") -> None:
        super().__init__(document)
        self._document = document
        self.original: Debugger | None = None
        self.altered: Debugger | None = None
        self.descriptions: list[str] = []  # of the changes, oldest first
        document.position_changed.connect(self._forget_if_left)

    @property
    def is_on_show(self) -> bool:
        return self.altered is not None and self._document.debugger is self.altered

    def change(self, tensor: str, value: Array, description: str) -> None:
        """Branch from the run on show. A change made in a what-if adds to its earlier ones."""
        document, debugger = self._document, self._document.debugger
        if debugger is None:
            return
        earlier = self.descriptions if self.is_on_show else []

        def show(branch: Debugger) -> None:
            self.original, self.altered = self.original or debugger, branch
            self.descriptions = [*earlier[: len(branch.setup.changes) - 1], description]
            document.log(Message(f"What if {description}?"))
            document.runs.adopt(branch)
            document.select(tensor)

        document.worker.submit(
            Job("Replaying", lambda: debugger.what_if(tensor, value), show, uses_debugger=True)
        )

    def switch(self) -> None:
        """Show the other run, where it was left."""
        other = self.original if self.is_on_show else self.altered
        if other is not None and not self._document.is_running:
            self._document.runs.adopt(other)

    def discard(self) -> None:
        if self.original is not None and not self._document.is_running:
            original, self.original, self.altered = self.original, None, None
            self._document.runs.adopt(original)

    def _forget_if_left(self) -> None:
        document = self._document
        if not document.is_running and document.debugger not in (self.original, self.altered):
            self.original = self.altered = None
