"""Two runs of one graph, side by side."""

import math

from framewalk.debug.moment import Moment
from framewalk.debug.recording import Recording
from framewalk.debug.run import Run
from framewalk.debug.visits import Iteration
from framewalk.ops.values import Value
from framewalk.presentation.describe import describe_when
from framewalk.presentation.elements import Viewed, are_comparable, number_text
from framewalk.presentation.statistics import estimate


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


def gap(first: Value, second: Value) -> str:
    if first is None or second is None:
        return ""
    if not are_comparable(first, second):
        return "" if str(first) == str(second) else "of another shape or kind"
    viewed = Viewed(second, first, as_change=True)
    found = estimate(viewed)
    sampled = " in a sample" if found.is_sampled else ""
    if not found.changed:
        return f"the same{sampled}"
    text = f"{found.changed:,} of {found.count:,} differ{sampled}" if found.count > 1 else "differs"
    largest = max(abs(found.low), abs(found.high))
    is_measurable = not viewed.is_text and second.dtype != bool and 0 < largest < math.inf
    if not is_measurable:
        return text
    by = "the finite by up to" if found.offenders else "by up to" if found.count > 1 else "by"
    return f"{text}, {by} {number_text(largest, 4)}"
