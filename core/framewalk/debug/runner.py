"""Extends a recording on demand, by running the machine a little further."""

import sys
import traceback
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from framewalk.cancellation import Cancelled
from framewalk.debug.recording import Recording
from framewalk.debug.visits import Visit
from framewalk.dtypes import Array
from framewalk.engine.machine import Machine
from framewalk.engine.request import Request
from framewalk.engine.state import Sandbox, State
from framewalk.errors import FileError, FramewalkError, LimitError
from framewalk.limits import MAX_RECORDED_STEPS


@dataclass(frozen=True)
class Replacement:
    """A what-if: one step's output is replaced."""

    step: int
    port: int
    value: Array


@dataclass(frozen=True)
class RunSpec:
    """All that a run depends on. Runs with the same setup do the same steps."""

    request: Request
    state: State  # never changed
    sandbox: Sandbox
    memory_budget: int
    changes: tuple[Replacement, ...] = ()
    writes_files: bool = True

    def with_change(self, change: Replacement) -> "RunSpec":
        """Changes to later steps belong to a run that no longer happens."""
        earlier = (old for old in self.changes if old.step <= change.step)
        return replace(self, changes=(*earlier, change))


@contextmanager
def _pausing_without_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise LimitError(
            "The computer has too little memory left to keep the recording. "
            "The run is paused and nothing is lost. Close other programs and go on."
        ) from None


class Runner:
    """A machine and its recording, with the what-ifs that it has yet to apply."""

    def __init__(self, setup: RunSpec) -> None:
        self.recording = Recording(setup.request, setup.state, setup.memory_budget)
        self.machine = Machine(setup.request, setup.state.copy(), setup.sandbox, self.recording)
        self._changes = list(setup.changes)
        self._writes_files = setup.writes_files

    @property
    def is_over(self) -> bool:
        return self.machine.is_over

    @property
    def fault(self) -> FramewalkError | None:
        """Why the run failed, at a step or by ending with a dead output."""
        try:
            if self.is_over and self.machine.fault is None:
                self.machine.results()
        except FramewalkError as error:
            return error.with_traceback(None)  # which would hold on to every caller's frame
        return self.machine.fault

    def extend(
        self, steps: int = sys.maxsize, stops: Container[str] = (), watched: Visit | None = None
    ) -> None:
        """Record at most `steps` more. It may stop sooner, as when cancelled, so callers ask again.

        It does stop after a node in `stops`, and after the step that follows an iteration of
        `watched`.
        """
        recording = self.recording
        with _pausing_without_memory():
            recording.make_room()
        if len(recording) >= MAX_RECORDED_STEPS:
            raise LimitError(
                f"The recording has reached its limit of {MAX_RECORDED_STEPS:,} steps. "
                "If a loop does not end, ask why; otherwise try smaller inputs."
            )
        horizon = self._changes[0].step + 1 if self._changes else MAX_RECORDED_STEPS
        self.machine.replaying = bool(self._changes) or not self._writes_files
        recording.watched = watched
        recording.start_clock()
        try:
            with suppress(Cancelled):
                self.machine.advance(min(steps, horizon - len(recording)), stops)
        except MemoryError:
            if self.machine.fault is None:  # otherwise only the note of that fault is lost
                raise
        finally:
            recording.wants_stop = False
            with _pausing_without_memory():
                recording.catch_up()
        if self.machine.fault and isinstance(self.machine.fault.__cause__, MemoryError):
            self._free_memory(self.machine.fault.__cause__)
        while self._changes and self._changes[0].step < len(recording):
            change = self._changes.pop(0)
            recording.replace_last(self.machine.replace_output(change.port, change.value))

    def _free_memory(self, error: MemoryError) -> None:
        """The run has used it all, and some is needed to look at what happened."""
        traceback.clear_frames(error.__traceback__)  # they hold the kernel's working arrays
        with suppress(MemoryError, FileError):
            self.recording.store.give_way()
