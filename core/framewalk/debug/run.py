"""A position in a recording, and the ways to move it."""

import sys
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable
from numbers import Integral
from typing import Any

from framewalk.cancellation import Cancelled, check_cancelled, current_token
from framewalk.debug.breakpoints import Breakpoint, BreakpointMatcher
from framewalk.debug.moment import Moment
from framewalk.debug.reach import Reach
from framewalk.debug.runner import Replacement, Runner, RunSpec
from framewalk.debug.steps import Step
from framewalk.debug.visits import Iteration, Visit
from framewalk.engine.feeding import Note, as_tensor, ignore
from framewalk.engine.request import Requests
from framewalk.engine.state import State
from framewalk.errors import FramewalkError, UsageError
from framewalk.ops.blas import with_one_blas_thread
from framewalk.ops.values import Value

Arrival = Callable[[], int | None]  # the position to go to, once the recording has reached it


def _is_pausing() -> bool:
    return current_token().is_cancelled


class Run:
    """One recorded run, and a position in it. Moving forwards runs the graph as far as needed.

    A fault is not raised: the run stops on the failing step, and `fault` tells why. A move whose
    token is cancelled ends where it has got to.
    """

    def __init__(self, spec: RunSpec, requests: Requests) -> None:
        self.spec = spec
        self.requests = requests
        self.reach = Reach(spec.request)
        self._runner = Runner(spec)
        self.recording = self._runner.recording
        self.breakpoints: list[Breakpoint] = []
        self.hit: Breakpoint | None = None  # what ended the last move
        self._position = 0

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
        return self._runner.is_over and self._position == len(self.recording)

    @property
    def fault(self) -> FramewalkError | None:
        """Why the run failed, if this is where it did."""
        return self._runner.fault if self.at_end else None

    @property
    def is_over(self) -> bool:
        """Whether all of the run is recorded, wherever the position is."""
        return self._runner.is_over

    @property
    def final_fault(self) -> FramewalkError | None:
        """Why the run failed, even if that was beyond the position."""
        return self._runner.fault

    @property
    def state(self) -> State:
        """The variables and tables at the end of what is recorded."""
        return self._runner.machine.state

    def results(self) -> list[Value]:
        """The fetched values. Raises the run's fault, if it has one."""
        if not self.is_over:
            raise UsageError("The run has not finished. Resume it to its end first.")
        return self._runner.machine.results()

    def record_all(self) -> None:
        """Run to the end, without moving."""
        while not self.is_over:
            check_cancelled()
            self._runner.extend()

    # Moving

    def step(self) -> None:
        self.seek(self._position + 1)

    def step_back(self) -> None:
        self.seek(max(self._position - 1, 0))

    def seek(self, position: int) -> None:
        """Go to a position, past any breakpoint, or to the end if the run is shorter."""
        if not isinstance(position, Integral) or position < 0:
            raise UsageError(f"A position is a number of steps, from 0, and not {position!r}.")
        self.hit = None
        try:
            while len(self.recording) < position and not (self._runner.is_over or _is_pausing()):
                self._runner.extend(position - len(self.recording))
        finally:
            self._position = min(int(position), len(self.recording))

    def resume(self) -> None:
        """Run to a breakpoint, a fault or the end."""
        self._forwards(lambda: None)

    def resume_back(self) -> None:
        """Go back to a breakpoint or the start."""
        self.hit = None
        if not self._stops_in(reversed(range(self._position - 1)), self._matcher()):
            self._position = 0

    def step_live(self, backwards: bool = False) -> None:
        """Step, passing over dead nodes."""
        while True:
            (self.step_back if backwards else self.step)()
            step = self.now.step
            if step is None or not step.is_dead or (self.at_end and not backwards) or _is_pausing():
                return

    def step_over(self) -> None:
        """Go to the next live step of this frame, through any loop or call that comes first."""
        here = self.now.iteration
        around = {self.recording.top, *(iteration.visit for iteration in here.outwards())}
        self.step_live()
        while not (self.at_end or self.hit or _is_pausing()):
            if self.now.iteration.visit in around:
                return
            self.step_out()

    def step_out(self) -> None:
        """Go to the first step after this frame."""
        visit = self.now.iteration.visit
        self._forwards(lambda: self._after(visit.end), watched=visit)

    def run_to(self, name: str) -> None:
        """Go to the next time that a node runs, or to a breakpoint before that."""
        self._forwards(lambda: None, extra=[Breakpoint("node", self.requests.find_node(name).path)])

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

    def _matcher(self, extra: Iterable[Breakpoint] = (), obey: bool = True) -> BreakpointMatcher:
        return BreakpointMatcher([*(self.breakpoints if obey else ()), *extra], self.requests.root)

    def _forwards(
        self,
        arrival: Arrival,
        stops: Collection[str] = (),
        watched: Visit | None = None,
        extra: Iterable[Breakpoint] = (),
        obey: bool = True,
    ) -> None:
        """Go through what is recorded and then record more, until the arrival or a breakpoint."""
        self.hit = None
        matcher = self._matcher(extra, obey)
        stops = {*stops, *matcher.paths}
        # Once for the move, since some breakpoints stop the machine after every step.
        with_one_blas_thread(lambda: self._travel(arrival, matcher, stops, watched))

    def _travel(
        self,
        arrival: Arrival,
        matcher: BreakpointMatcher,
        stops: Collection[str],
        watched: Visit | None,
    ) -> None:
        while True:
            goal = arrival()
            reach = len(self.recording) if goal is None else goal
            if self._stops_in(range(self._position, reach), matcher):
                return
            self._position = reach
            if goal is not None or self._runner.is_over or _is_pausing():
                return
            self._runner.extend(1 if matcher.sees_every_step else sys.maxsize, stops, watched)

    def _stops_in(self, steps: Iterable[int], matcher: BreakpointMatcher) -> bool:
        """Move to the first of `steps` with a breakpoint. A bad condition stops there, too."""
        instructions = self.recording.instructions
        for index in steps if matcher.breakpoints else ():
            if matcher.sees_every_step or instructions[index].path in matcher.paths:
                before, self._position = self._position, index + 1
                try:
                    self.hit = matcher.hit(self.now)
                except Cancelled:  # so that the next move asks about this step again
                    self._position = max(before, index)
                    return True
                if self.hit or _is_pausing():
                    return True
        return False

    # What if

    def what_if(self, name: str, value: Any, note: Note = ignore) -> "Run":
        """Another run, the same up to a tensor's latest value, which is replaced.

        The new run stands just after that step. This one is left as it is.
        """
        output = self.now.live_output(name)
        if output is None:
            raise UsageError(f"{name} has no value yet. Step on until it has one.")
        step: Step = output.step
        tensor = as_tensor(value, step.site, output.port, note)
        change = Replacement(step.index, output.port, tensor)
        branch = Run(self.spec.with_change(change), self.requests)
        branch.breakpoints = list(self.breakpoints)
        branch.seek(step.position)
        check_cancelled()
        return branch
