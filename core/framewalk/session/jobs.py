"""A session's long operations, and who does them.

A job's `work` only reads the session, so it may run on any thread. Its `done` takes the result in,
on the session's own thread. So nothing in a session needs a lock.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from framewalk.cancellation import CancellationToken, Cancelled
from framewalk.errors import FramewalkError


@dataclass(eq=False)
class Job:
    """One long operation, with the token that stops it."""

    title: str
    work: Callable[[], Any]
    done: Callable[[Any], None]
    failed: Callable[[FramewalkError], None] | None = None  # None leaves it to the scheduler
    progress: Callable[[], str] | None = None
    uses_run: bool = False  # so nothing else may read the run meanwhile
    is_deferred: bool = False  # a view may draw itself first
    token: CancellationToken = field(default_factory=CancellationToken)
    is_dropped: bool = False
    _result: Any = None
    _error: BaseException | None = None

    def drop(self) -> None:
        """Stop it and discard its result. Cancelling only its token keeps what it has by then."""
        self.is_dropped = True
        self.token.cancel()

    def perform(self) -> None:
        try:
            self._result = self.token.run(self.work)
        except (Exception, Cancelled) as error:  # raised again by `deliver`, on the right thread
            self._error = error

    def deliver(self) -> None:
        """Hand on the outcome of `perform`. Raises an error that the job has no handler for."""
        result, error, self._result, self._error = self._result, self._error, None, None
        if self.is_dropped or isinstance(error, Cancelled):
            return
        if error is None:
            self.done(result)
        elif isinstance(error, FramewalkError) and self.failed is not None:
            self.failed(error)
        else:
            raise error


class Scheduler(Protocol):
    """Does jobs one at a time and in order."""

    @property
    def jobs(self) -> Sequence[Job]:
        """The one that is being done, then those that wait."""

    def submit(self, job: Job) -> None: ...

    def cancel(self, which: Callable[[Job], bool] = ...) -> None:
        """Drop the chosen jobs, or all."""


class InlineScheduler:
    """Does each job at once, on the caller's thread, as a script expects."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []

    def submit(self, job: Job) -> None:
        self.jobs = [job]
        try:
            job.perform()
        finally:
            self.jobs = []
        job.deliver()

    def cancel(self, which: Callable[[Job], bool] = lambda _: True) -> None:
        for job in filter(which, self.jobs):
            job.drop()
