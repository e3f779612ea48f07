"""Two runs of one graph, side by side."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from framewalk.compare.gaps import gap_between
from framewalk.debug.moment import Moment
from framewalk.debug.recording import Recording
from framewalk.debug.run import Run
from framewalk.debug.visits import Iteration
from framewalk.errors import FramewalkError
from framewalk.ops.values import Value
from framewalk.presentation.elements import Viewed
from framewalk.presentation.statistics import sample
from framewalk.presentation.text import describe_when


def counterpart(iteration: Iteration, other: Recording) -> Iteration | None:
    """The same pass through the same frames in another run, whatever its steps are there."""
    found = Iteration(other.top, 0)
    for name, number in iteration.frames:
        visit = next((child for child in found.children if child.name == name), None)
        if visit is None or number >= len(visit.starts):
            return None
        found = Iteration(visit, number)
    return found


def same_place(moment: Moment, other: Run) -> Moment | None:
    """Just after the same node in the same iteration, if the other run has got there."""
    step = moment.step
    if step is None:
        return other.at(0)
    iteration = counterpart(step.iteration, other.recording)
    if iteration is None:
        return None
    end = len(other.recording) if iteration.end is None else iteration.end
    index = other.recording.last_step(step.path, end)
    return other.at(index + 1) if index is not None and index >= iteration.start else None


def outcome(run: Run) -> str:
    steps, fault = len(run.recording), run.final_fault
    if not run.is_over:
        return f"{steps:,} steps so far"
    last = run.at(steps).step
    if fault is None or last is None:
        return f"finished in {steps:,} steps"
    return f"failed at {fault.node}{describe_when(last)}"


class ValuePair(NamedTuple):
    """One thing in two runs. A value is None where its run has not got there."""

    title: str
    first: Value
    second: Value

    @property
    def gap(self) -> str:
        """Quick whatever the size, since a huge pair is judged by a sample."""
        first, second = self.first, self.second
        if first is None or second is None:
            return ""
        if not isinstance(first, np.ndarray) or not isinstance(second, np.ndarray):
            return "" if str(first) == str(second) else "of another kind"
        both = Viewed.beside(second, first)
        if both.before is None or not both.is_large:
            return gap_between(first, second).text or "the same"
        changed = np.count_nonzero(sample(both).changed())
        return f"{'differs' if changed else 'the same'} in a sample"


@dataclass(frozen=True)
class SideBySide:
    """Two runs of one graph, of which the user is looking at `shown`."""

    runs: tuple[Run, Run]
    shown: Run

    @property
    def outcomes(self) -> list[str]:
        return list(map(outcome, self.runs))

    def output(self, title: str, tensor: str) -> ValuePair:
        """A tensor as far as each run has got."""
        return ValuePair(title, *(_value(run.at(len(run.recording)), tensor) for run in self.runs))

    def here(self, title: str, tensor: str) -> ValuePair:
        return ValuePair(title, *(_value(place, tensor) for place in self._places()))

    def watch(self, title: str, value_at: Callable[[Moment], Value]) -> ValuePair:
        return ValuePair(title, *(_watched(place, value_at) for place in self._places()))

    def _places(self) -> list[Moment | None]:
        now = self.shown.now
        return [now if run is self.shown else same_place(now, run) for run in self.runs]


def _value(moment: Moment | None, tensor: str) -> Value:
    output = moment.last_output(tensor) if moment else None
    return output.value if output else None


def _watched(moment: Moment | None, value_at: Callable[[Moment], Value]) -> Value:
    with suppress(FramewalkError):
        return value_at(moment) if moment else None
    return None
