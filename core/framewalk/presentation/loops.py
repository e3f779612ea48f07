"""A loop as a table: a row for each iteration, a column for each variable or watch."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import ClassVar, NamedTuple

import numpy as np

from framewalk.debug import survey
from framewalk.debug.expressions import TooSlow, watched
from framewalk.debug.logs import ResourceLog
from framewalk.debug.moment import Moment
from framewalk.debug.provenance import trace
from framewalk.debug.run import Run
from framewalk.debug.steps import Output
from framewalk.debug.visits import Iteration, Visit
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.graph.traits import Trait
from framewalk.limits import MAX_QUICK_ELEMENTS
from framewalk.ops.values import Value
from framewalk.presentation.elements import Viewed
from framewalk.presentation.slots import SlotHistory
from framewalk.presentation.statistics import sample

_MAX_LOOPS = 50
_MAX_FLOW_HOPS = 100
_MAX_VISITS_SEARCHED = 500


class LoopColumn(NamedTuple):
    """A loop variable or a watch."""

    source: str  # a tensor, read as the iteration begins; or a watch, worked out as it ends
    title: str
    is_watch: bool = False
    array: ResourceLog | None = None  # the TensorArray that the tensor is the flow of


class LoopTable:
    """One visit to a loop, with a row for each iteration."""

    SUMMARIES: ClassVar[dict[str, Callable[[Array], float]]] = {
        "mean": np.mean,
        "min": np.min,
        "max": np.max,
        "largest magnitude": lambda numbers: np.abs(numbers).max(),
    }

    def __init__(
        self,
        run: Run,
        visit: Visit,
        watches: Iterable[str] = (),
        value_of: Callable[[str, Moment], Value] = watched,
    ) -> None:
        """`value_of` works out a watch for a cell."""
        self._run, self.visit, self._value_of = run, visit, value_of
        self.columns = [LoopColumn(watch, watch, is_watch=True) for watch in watches]
        for tensor, title in survey.loop_variables(
            run.recording, visit, run.requests.naming
        ).items():
            first = self._output(0, tensor)
            array = _array_of_flow(first) if first else None
            self.columns.append(LoopColumn(tensor, title, array=array))

    @staticmethod
    def loops_near(moment: Moment) -> list[Visit]:
        """The loops around a position from the inside out, then others that run beside them."""
        around = [*moment.iteration.outwards(), Iteration(moment.recording.top, 0)]
        inside = [iteration.visit for iteration in around if iteration.visit.is_loop]
        beside = islice(
            (visit for it in around for visit in _through_calls(it)), _MAX_VISITS_SEARCHED
        )
        others = [
            visit for visit in beside if visit.is_loop and visit.start < len(moment.recording)
        ]
        return list(dict.fromkeys([*inside, *others]))[:_MAX_LOOPS]

    def most_telling(self) -> int:
        """The column to plot first: a watch or a float, rather than the counter."""
        for number, column in enumerate(self.columns):
            value = column.is_watch or self.value(0, column)
            if column.is_watch or (isinstance(value, np.ndarray) and value.dtype.kind in "fcV"):
                return number
        return 0

    def value(self, number: int, column: LoopColumn) -> Value:
        """None if there is none, as for a watch in a pass that is unfinished or only tests.

        For a TensorArray it is the number of writes so far.
        """
        if not column.is_watch:
            output = self._output(number, column.source)
            if column.array is not None and output is not None:
                return np.array(SlotHistory(column.array).writes_before(output.position))
            return output.value if output else None
        if number + 1 == len(self.visit.starts):
            return None
        return self._value_of(column.source, self._end_of(number))

    def position(self, number: int, column: LoopColumn | None) -> int:
        """Where a cell's value is on show."""
        if column is not None and column.is_watch:
            return self._end_of(number).position
        output = self._output(number, column.source) if column else None
        return output.position if output else self.visit.starts[number] + 1

    def series(
        self, column: LoopColumn, summary: str, most: int
    ) -> Iterator[tuple[int, float] | None]:
        """One number for each of at most about `most` iterations, or None where it has none."""
        for number in self._some(most):
            try:
                value = self._quick_value(number, column)
            except (FramewalkError, TooSlow):
                value = None
            if isinstance(value, np.ndarray) and value.size:
                with np.errstate(all="ignore"):
                    point = float(self.SUMMARIES[summary](sample(Viewed(value)).numbers()))
                yield number, point
            else:
                yield None

    def outputs(self, column: LoopColumn, most: int) -> dict[int, Output]:
        """By iteration, at most about `most` live values of a loop variable."""
        found = {number: self._output(number, column.source) for number in self._some(most)}
        return {number: it for number, it in found.items() if it and it.is_live}

    def _some(self, most: int) -> Iterable[int]:
        count = len(self.visit.starts)
        return dict.fromkeys([*range(0, count, math.ceil(count / most)), count - 1])

    def _quick_value(self, number: int, column: LoopColumn) -> Value:
        if column.is_watch and number + 1 < len(self.visit.starts):
            return watched(column.source, self._end_of(number), MAX_QUICK_ELEMENTS)
        return self.value(number, column)

    def _end_of(self, number: int) -> Moment:
        """The end of an iteration, or as much of it as is recorded."""
        end = Iteration(self.visit, number).end
        return self._run.at(len(self._run.recording) if end is None else end)

    def _output(self, number: int, tensor: str) -> Output | None:
        """A tensor's value within one iteration, dead or alive."""
        output = self._end_of(number).last_output(tensor)
        return output if output and output.step.index >= self.visit.starts[number] else None


def _array_of_flow(output: Output) -> ResourceLog | None:
    """A flow is always 0, and says nothing by itself."""
    for earlier in islice(trace(output), _MAX_FLOW_HOPS):
        step = earlier.step
        if Trait.MAKES_FLOW in step.traits:
            return Output(step, 0).resource if earlier == Output(step, 1) else None
        if Trait.WRITES_ARRAY in step.traits:
            handle = step.inputs()[0]
            return handle.resource if handle and isinstance(earlier, Output) else None
    return None


def _through_calls(iteration: Iteration) -> Iterator[Visit]:
    for visit in iteration.children:
        yield visit
        if not visit.is_loop:
            yield from _through_calls(Iteration(visit, 0))
