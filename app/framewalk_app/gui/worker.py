"""Runs a document's jobs off the UI thread, one at a time and in order.

No Qt object is touched from the thread: the UI thread polls for the result. So a job may
safely outlive the tab or the window that started it.
"""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from framewalk.errors import Cancelled, FramewalkError

THREAD_NAME = "framewalk-job"
_POLL_MS = 25
_QUICK_SECONDS = (
    0.04  # a job that ends within this never shows as busy, so stepping is flicker-free
)


@dataclass(eq=False)
class Job:
    """`work` runs on the thread; every other callback runs on the UI thread."""

    title: str
    work: Callable[[], Any]
    done: Callable[[Any], None]
    failed: Callable[[FramewalkError], None] | None = None  # None leaves it to `Worker.failed`
    interrupt: Callable[[], None] | None = None  # makes `work` return soon
    progress: Callable[[], str] | None = None
    uses_debugger: bool = False
    is_deferred: bool = False  # begins once the window has drawn, so as not to slow that down
    cancelled: threading.Event = field(default_factory=threading.Event)  # for `work` to watch


def checker(cancelled: threading.Event) -> Callable[[], None]:
    """For long work to call often: it raises once the work is no longer wanted."""

    def check() -> None:
        if cancelled.is_set():
            raise Cancelled("Cancelled.")

    return check


class _Running(threading.Thread):
    def __init__(self, job: Job) -> None:
        super().__init__(name=THREAD_NAME, daemon=True)
        self.job = job
        self.result: Any = None
        self.error: Exception | None = None

    def run(self) -> None:
        try:
            self.result = self.job.work()
        except Exception as error:  # raised again on the UI thread
            self.error = error


class Worker(QObject):
    changed = Signal()  # it became busy or idle, or went on to another job
    progressed = Signal()
    failed = Signal(str, object)  # the job's title and its FramewalkError

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: deque[Job] = deque()
        self._running: _Running | None = None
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
        if job.cancelled.is_set():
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
            job.cancelled.set()
        self._waiting = deque(job for job in self._waiting if not job.cancelled.is_set())
        self._interrupt_if_cancelled()
        self.changed.emit()

    def close(self) -> None:
        self.cancel()
        self._timer.stop()
        self._running = None

    def _interrupt_if_cancelled(self) -> None:
        if self._running and self._running.job.cancelled.is_set() and self._running.job.interrupt:
            self._running.job.interrupt()

    def _start_next(self) -> None:
        running = self._running = _Running(self._waiting.popleft())
        if not running.job.is_deferred:
            running.start()
            running.join(_QUICK_SECONDS)
        if running.job.is_deferred or running.is_alive():
            self._timer.start()
            self.changed.emit()
        else:
            self._finish(running)

    def _poll(self) -> None:
        if self._running is not None and self._running.ident is None:
            self._running.start()
        elif self._running is not None and not self._running.is_alive():
            self._finish(self._running)
        else:
            self._interrupt_if_cancelled()  # again, in case the work had not yet begun to listen
            self.progressed.emit()

    def _finish(self, running: _Running) -> None:
        self._timer.stop()
        self._running = None
        try:
            if not running.job.cancelled.is_set():
                self._deliver(running.job, running.result, running.error)
        finally:
            if self._running is None and self._waiting:
                self._start_next()
            self.changed.emit()

    def _deliver(self, job: Job, result: Any, error: Exception | None) -> None:
        if error is None:
            job.done(result)
        elif not isinstance(error, FramewalkError):
            raise error
        elif job.failed is not None:
            job.failed(error)
        elif not isinstance(error, Cancelled):
            self.failed.emit(job.title, error)


def wait_for_jobs(seconds: float) -> bool:
    """Give the jobs of closed documents time to end. Returns whether they all did."""
    threads = [thread for thread in threading.enumerate() if thread.name == THREAD_NAME]
    for thread in threads:
        thread.join(seconds / len(threads))
    return not any(thread.is_alive() for thread in threads)
