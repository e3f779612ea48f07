"""A loop as a table: a row for each iteration, a column for each variable or watch."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from framewalk.debug import survey
from framewalk.debug.logs import ResourceLog
from framewalk.debug.moment import Moment
from framewalk.debug.provenance import trace
from framewalk.debug.run import Run
from framewalk.debug.steps import Output, latest
from framewalk.debug.visits import Iteration, Visit
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Trait
from framewalk.ops.values import Value
from framewalk.presentation.elements import Viewed
from framewalk.presentation.slots import writes_before
from framewalk.presentation.statistics import sample
from framewalk.presentation.watches import watched

SUMMARIES: dict[str, Callable[[Array], float]] = {
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "largest magnitude": lambda numbers: np.abs(numbers).max(),
}
_MAX_LOOPS = 50
_MAX_FLOW_HOPS = 100
_MAX_VISITS_SEARCHED = 500


class LoopColumn(NamedTuple):
    source: str  # a tensor, read as the iteration begins; or a watch, worked out as it ends
    is_watch: bool = False
    array: ResourceLog | None = None  # the TensorArray that the tensor is the flow of

    @property
    def title(self) -> str:
        return self.source if self.is_watch else self.source.rpartition("/")[2].removesuffix(":0")


def columns_of(run: Run, visit: Visit, watches: Iterable[str]) -> list[LoopColumn]:
    columns = [LoopColumn(watch, is_watch=True) for watch in watches]
    for tensor in survey.loop_variables(run.recording, visit):
        first = output_in(run, Iteration(visit, 0), tensor)
        columns.append(LoopColumn(tensor, array=_array_of_flow(first) if first else None))
    return columns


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


def most_telling(run: Run, visit: Visit, columns: list[LoopColumn]) -> int:
    """The column to plot first: a watch or a float, rather than the counter."""
    for number, column in enumerate(columns):
        value = column.is_watch or value_in(run, Iteration(visit, 0), column)
        is_float = isinstance(value, np.ndarray) and value.dtype.kind in "fcV"
        if column.is_watch or is_float:
            return number
    return 0


def loops_near(moment: Moment) -> list[Visit]:
    """The loops around a position from the inside out, then others that run beside them."""
    around = [*moment.iteration.outwards(), Iteration(moment.recording.top, 0)]
    inside = [iteration.visit for iteration in around if iteration.visit.is_loop]
    beside = islice((visit for it in around for visit in _through_calls(it)), _MAX_VISITS_SEARCHED)
    others = [visit for visit in beside if visit.is_loop and visit.start < len(moment.recording)]
    return list(dict.fromkeys([*inside, *others]))[:_MAX_LOOPS]


def _through_calls(iteration: Iteration) -> Iterator[Visit]:
    for visit in iteration.children:
        yield visit
        if not visit.is_loop:
            yield from _through_calls(Iteration(visit, 0))


def output_in(run: Run, iteration: Iteration, tensor: str) -> Output | None:
    """A tensor's value within one iteration, dead or alive."""
    end = survey.iteration_moment(run, iteration).position
    output = latest(run.recording, *TensorRef.parse(tensor), end)
    return output if output and output.step.index >= iteration.start else None


def value_in(run: Run, iteration: Iteration, column: LoopColumn) -> Value:
    """None if there is none, as for a watch in a pass that is unfinished or only tests.

    For a TensorArray it is the number of writes so far.
    """
    if not column.is_watch:
        output = output_in(run, iteration, column.source)
        if column.array is not None and output is not None:
            return np.array(writes_before(column.array, output.position))
        return output.value if output else None
    if iteration.number + 1 == len(iteration.visit.starts):
        return None
    return watched(column.source, survey.iteration_moment(run, iteration))


def series(
    run: Run, visit: Visit, column: LoopColumn, summary: str, most: int
) -> Iterator[tuple[int, float] | None]:
    """One number for each of at most about `most` iterations, or None where it has none."""
    count = len(visit.starts)
    for number in dict.fromkeys([*range(0, count, math.ceil(count / most)), count - 1]):
        try:
            value = value_in(run, Iteration(visit, number), column)
        except FramewalkError:
            value = None
        if isinstance(value, np.ndarray) and value.size:
            with np.errstate(all="ignore"):
                point = float(SUMMARIES[summary](sample(Viewed(value)).numbers()))
            yield number, point
        else:
            yield None
