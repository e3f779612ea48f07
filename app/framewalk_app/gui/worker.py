"""Does jobs off the UI thread, one at a time and in order.

No Qt object is touched from the thread: the UI thread polls for the result. So a job may
safely outlive the tab or the window that started it.
"""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from framewalk.errors import FramewalkError
from framewalk.session import Job

_POLL_MS = 25
_QUICK_SECONDS = 0.04  # a job that ends within this never shows as busy


class _JobThread(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(target=job.perform, name="framewalk-job", daemon=True)
        self.job = weakref.ref(job)  # libraries keep hold of threads that have ended


class _Turn(NamedTuple):
    job: Job
    thread: _JobThread


class Worker(QObject):
    """The window's `Scheduler`."""

    changed = Signal()  # it became busy or idle, or went on to another job
    failed = Signal(str, object)  # the title and the FramewalkError of a job with no handler

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: deque[Job] = deque()
        self._running: _Turn | None = None
        self._timer = QTimer(self, interval=_POLL_MS)
        self._timer.timeout.connect(self._poll)

    @property
    def jobs(self) -> list[Job]:
        """The one that is running, then those that wait."""
        return [self._running.job, *self._waiting] if self._running else [*self._waiting]

    @property
    def status(self) -> str:
        if self._running is None:
            return ""
        job = self._running.job
        if job.is_dropped:
            return "Stopping…"
        return f"{job.title}… {job.progress() if job.progress else ''}".strip()

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        if self._running is None:
            self._start_next()
        else:
            self.changed.emit()

    def cancel(self, which: Callable[[Job], bool] = lambda _: True) -> None:
        """Drop the chosen jobs. The result of one that has begun is thrown away."""
        for job in filter(which, self.jobs):
            job.drop()
        self._waiting = deque(job for job in self._waiting if not job.is_dropped)
        self.changed.emit()

    def close(self) -> None:
        self.cancel()
        self._timer.stop()
        self._running = None

    def _start_next(self) -> None:
        job = self._waiting.popleft()
        thread = _JobThread(job)
        self._running = _Turn(job, thread)
        if not job.is_deferred:
            thread.start()
            thread.join(_QUICK_SECONDS)
        if job.is_deferred or thread.is_alive():
            self._timer.start()
            self.changed.emit()
        else:
            self._finish(job)

    def _poll(self) -> None:
        if self._running is not None and self._running.thread.ident is None:
            self._running.thread.start()
        elif self._running is not None and not self._running.thread.is_alive():
            self._finish(self._running.job)

    def _finish(self, job: Job) -> None:
        self._timer.stop()
        self._running = None
        try:
            job.deliver()
        except FramewalkError as error:
            self.failed.emit(job.title, error)
        finally:
            if self._running is None and self._waiting:
                self._start_next()
            self.changed.emit()


def _job_threads() -> list[_JobThread]:
    return [thread for thread in threading.enumerate() if isinstance(thread, _JobThread)]


def has_dropped_jobs() -> bool:
    return any((job := thread.job()) and job.is_dropped for thread in _job_threads())


def wait_for_jobs(seconds: float) -> bool:
    """Give the jobs of closed documents time to end. Returns whether they all did."""
    threads = _job_threads()
    for thread in threads:
        thread.join(seconds / len(threads))
    return not any(thread.is_alive() for thread in threads)
