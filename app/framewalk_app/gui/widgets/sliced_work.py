"""Long work on the UI thread, a few milliseconds at a time.

It suits a search of a recording, which must not be read while the worker adds to it, and
must not keep the user from stepping.
"""

from collections.abc import Callable, Iterator
from time import perf_counter

from PySide6.QtCore import QObject, QTimer, Signal

from framewalk.errors import FramewalkError

_SLICE_SECONDS = 0.003
_REST_MS = 1
_GIVE_WAY_MS = 100
_PROGRESS_SECONDS = 0.25


class SlicedWork(QObject):
    """Steps through an iterator between the events of the window."""

    progressed = Signal()  # now and then, and at the end

    def __init__(self, parent: QObject, may_work: Callable[[], bool]) -> None:
        """It stops when `may_work` is false, until it is started again."""
        super().__init__(parent)
        self._may_work = may_work
        self._work: Iterator[object] = iter(())
        self._reported = 0.0
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._continue)

    @property
    def is_active(self) -> bool:
        return self._timer.isActive()

    def start(self, work: Iterator[object]) -> None:
        """In place of any other. Short work is done before this returns."""
        self._work, self._reported = work, 0.0
        self._continue()

    def give_way(self) -> None:
        """Rest for a moment, so that what the user has just done is drawn first."""
        if self.is_active:
            self._timer.start(_GIVE_WAY_MS)

    def stop(self) -> None:
        self._timer.stop()
        self._work = iter(())

    def _continue(self) -> None:
        if not self._may_work():
            self.stop()
            return
        self._timer.start(_REST_MS)
        began = perf_counter()
        try:
            is_done = all(perf_counter() - began < _SLICE_SECONDS for _ in self._work)
        except FramewalkError:  # a spilled value cannot be read; the panels that show it say so
            is_done = True
        if is_done:
            self.stop()
        if is_done or began - self._reported > _PROGRESS_SECONDS:
            self._reported = began
            self.progressed.emit()
