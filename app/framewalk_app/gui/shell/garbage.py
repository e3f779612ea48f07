"""Collects garbage on the UI thread, in pauses too short to notice.

Python collects on whichever thread allocates, and Qt crashes if a job frees a widget. A collection
also takes time for each live object, and a large model has millions. So what is made in bulk is
frozen unseen, and looked through only when the user closes a model or turns to another window.
"""

import ctypes
import gc
import platform

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication

from framewalk_app.gui.worker import has_dropped_jobs

_INTERVAL_MS = 250
_BULK = 10_000  # new objects in one interval


class Collector(QObject):
    """Takes the place of Python's automatic collection."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._has_frozen = False
        self._wants_all = False
        gc.disable()
        gc.freeze()
        timer = QTimer(self, interval=_INTERVAL_MS)
        timer.timeout.connect(self.collect)
        timer.start()
        application = QGuiApplication.instance()
        assert isinstance(application, QGuiApplication)
        application.applicationStateChanged.connect(self._follow_state)

    def request_all(self) -> None:
        """Look through what is frozen, too, at the next collection."""
        self._wants_all = True

    def collect(self) -> None:
        counts, limits = gc.get_count(), gc.get_threshold()
        if self._wants_all and not has_dropped_jobs():  # which still hold what is to be freed
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            self._has_frozen = self._wants_all = False
            _give_back_memory()
        elif counts[0] > _BULK:
            gc.freeze()
            self._has_frozen = True
        elif due := [age for age in range(len(counts)) if counts[age] > limits[age]]:
            gc.collect(due[-1])

    def _follow_state(self, state: Qt.ApplicationState) -> None:
        if self._has_frozen and state != Qt.ApplicationState.ApplicationActive:
            self.request_all()


def _give_back_memory() -> None:
    """glibc keeps what is freed in the middle of its heap, until it is asked for it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
