"""A position in a recording, and the ways to move it."""

import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from numbers import Integral
from typing import Any

from framewalk.debug.breakpoints import Breakpoint, Sentry
from framewalk.debug.moment import Moment
from framewalk.debug.runner import Change, Runner, Setup
from framewalk.debug.steps import Output, Step
from framewalk.debug.visits import Iteration, Visit
from framewalk.engine.feeding import as_tensor
from framewalk.engine.request import Requests
from framewalk.errors import FramewalkError, UsageError
from framewalk.ops.values import Value

Arrival = Callable[[], int | None]  # the position to go to, once the recording has reached it


class Debugger:
    """Moving forwards runs the graph as far as needed; moving back is a look-up.

    A fault is not raised: the debugger stops on the failing step, and `fault` tells why.
    """

    def __init__(self, setup: Setup, requests: Requests) -> None:
        self.setup = setup
        self.requests = requests
        self.runner = Runner(setup)
        self.recording = self.runner.recording
        self.breakpoints: list[Breakpoint] = []
        self.hit: Breakpoint | None = None  # what ended the last move
        self._position = 0
        self._is_pausing = False

    # Looking

    @property
    def position(self) -> int:
        """The number of steps done."""
        return self._position

    @property
    def now(self) -> Moment:
        return self.at(self._position)

    def at(self, position: int) -> Moment:
        """A look at any recorded position, without moving."""
        return Moment(self.recording, self.requests, position)

    @property
    def at_end(self) -> bool:
        return self.runner.is_over and self._position == len(self.recording)

    @property
    def fault(self) -> FramewalkError | None:
        """Why the run failed, if this is where it did."""
        return self.runner.fault if self.at_end else None

    def value(self, name: str) -> Value:
        """A tensor's latest live value."""
        return self.now.value(name)

    def history(self, name: str) -> list[Output]:
        """A tensor's live values so far, each with `position`, `frames` and `value`."""
        return self.now.history(name)

    def array(self, name: str) -> list[Value]:
        """The slots of a TensorArray, list or stack: an array each, or None if unwritten."""
        return self.now.array(name)

    # Moving

    def step(self) -> None:
        self.seek(self._position + 1)

    def step_back(self) -> None:
        self.seek(max(self._position - 1, 0))

    def seek(self, position: int) -> None:
        """Go to a position, past any breakpoint, or to the end if the run is shorter."""
        if not isinstance(position, Integral) or position < 0:
            raise UsageError(f"A position is a number of steps, from 0, and not {position!r}.")
        self.hit, self._is_pausing = None, False
        try:
            while len(self.recording) < position and not (self.runner.is_over or self._is_pausing):
                self.runner.extend(position - len(self.recording))
        finally:
            self._position = min(int(position), len(self.recording))

    def resume(self) -> None:
        """Run to a breakpoint, a fault or the end."""
        self._forwards(lambda: None)

    def resume_back(self) -> None:
        """Go back to a breakpoint or the start."""
        self.hit, self._is_pausing = None, False
        if not self._stops_in(reversed(range(self._position - 1)), self._sentry()):
            self._position = 0

    def pause(self) -> None:
        """End the move in progress after its current step. Safe from any thread."""
        self._is_pausing = self.recording.wants_stop = True

    def step_live(self, backwards: bool = False) -> None:
        """Step, passing over dead nodes."""
        while True:
            (self.step_back if backwards else self.step)()
            step = self.now.step
            if step is None or not step.is_dead or (self.at_end and not backwards):
                return

    def step_over(self) -> None:
        """Go to the next live step of this frame, through any loop or call that comes first."""
        here = self.now.iteration
        around = {self.recording.top, *(iteration.visit for iteration in here.outwards())}
        self.step_live()
        while not (self.at_end or self.hit or self._is_pausing):
            if self.now.iteration.visit in around:
                return
            self.step_out()

    def step_out(self) -> None:
        """Go to the first step after this frame."""
        visit = self.now.iteration.visit
        self._forwards(lambda: self._after(visit.end), watched=visit)

    def run_to(self, name: str) -> None:
        """Go to the next time that a node runs, or to a breakpoint before that."""
        self._forwards(lambda: None, extra=[Breakpoint("node", self.requests.root.find(name).path)])

    def next_iteration(self) -> None:
        if loop := self.now.iteration.loop:
            self.go_to_iteration(loop.number + 1)

    def previous_iteration(self) -> None:
        if (loop := self.now.iteration.loop) and loop.number:
            self.go_to_iteration(loop.number - 1)

    def go_to_iteration(self, number: int, visit: Visit | None = None) -> None:
        """Go to the current node in another iteration, by default of the innermost loop.

        If the node does not run there, go to that iteration's end, or else to the loop's.
        """
        loop = self.now.iteration.loop
        visit = visit or (loop.visit if loop else None)
        if visit is None or number < 0:
            raise UsageError("There is no such iteration here. Step into a loop first.")
        step = self.now.step
        path = step.path if step and visit.contains(step.index) else None
        self._forwards(
            lambda: self._place_in(visit, number, path), [path] if path else [], visit, obey=False
        )

    def _place_in(self, visit: Visit, number: int, path: str | None) -> int | None:
        if number >= len(visit.starts):
            return self._after(visit.end)
        start, end = visit.starts[number], Iteration(visit, number).end
        if path is None:
            return self._after(start)
        steps = self.recording.steps_of(path)
        first = bisect_left(steps, start)
        if first < len(steps) and (end is None or steps[first] < end):
            return steps[first] + 1
        return end

    def _after(self, step: int | None) -> int | None:
        return step + 1 if step is not None and step < len(self.recording) else None

    def _sentry(self, extra: Iterable[Breakpoint] = (), obey: bool = True) -> Sentry:
        return Sentry([*(self.breakpoints if obey else ()), *extra], self.requests.root)

    def _forwards(
        self,
        arrival: Arrival,
        stops: Collection[str] = (),
        watched: Visit | None = None,
        extra: Iterable[Breakpoint] = (),
        obey: bool = True,
    ) -> None:
        """Go through what is recorded and then record more, until the arrival or a breakpoint."""
        self.hit, self._is_pausing = None, False
        sentry = self._sentry(extra, obey)
        stops = {*stops, *sentry.paths}
        while True:
            goal = arrival()
            reach = len(self.recording) if goal is None else goal
            if self._stops_in(range(self._position, reach), sentry):
                return
            self._position = reach
            if goal is not None or self.runner.is_over or self._is_pausing:
                return
            self.runner.extend(1 if sentry.sees_every_step else sys.maxsize, stops, watched)

    def _stops_in(self, steps: Iterable[int], sentry: Sentry) -> bool:
        """Move to the first of `steps` with a breakpoint. A bad condition stops there, too."""
        instructions = self.recording.instructions
        for index in steps if sentry.breakpoints else ():
            if sentry.sees_every_step or instructions[index].path in sentry.paths:
                self._position = index + 1
                self.hit = sentry.hit(self.now)
                if self.hit or self._is_pausing:
                    return True
        return False

    # What if

    def what_if(self, name: str, value: Any) -> "Debugger":
        """Another run, the same up to a tensor's latest value, which is replaced.

        The new debugger stands just after that step. This one is left as it is.
        """
        output = self.now.live_output(name)
        if output is None:
            raise UsageError(f"{name} has no value yet. Step on until it has one.")
        step: Step = output.step
        change = Change(step.index, output.port, as_tensor(value, step.site, output.port))
        branch = Debugger(self.setup.with_change(change), self.requests)
        branch.breakpoints = list(self.breakpoints)
        branch.seek(step.position)
        return branch
