"""Finds the value to show for a tensor, and the earlier one to set it against."""

from bisect import bisect_left
from typing import NamedTuple

from framewalk.debug.logs import ResourceLog
from framewalk.debug.moment import Moment
from framewalk.debug.steps import Output, Step, latest
from framewalk.graph.nodes import TensorRef
from framewalk.ops.values import Value, Variable

_MAX_DEAD_PASSED = 200  # a search for a live value gives up after these, to keep seeking quick


class Found(NamedTuple):
    value: Value
    before: Value = None
    since: str = ""  # when `before` is from


def last_output(moment: Moment, tensor: str) -> Output | None:
    """Dead or alive; None also for a node that this run knows nothing of."""
    return latest(moment.recording, *TensorRef.parse(tensor), moment.position)


def earlier_live(output: Output) -> Output | None:
    recording = output.step.recording
    steps = recording.steps_of(output.step.path, output.port)
    count = bisect_left(steps, output.step.index)
    earlier = (
        Output(Step(recording, i), output.port)
        for i in steps[max(count - _MAX_DEAD_PASSED, 0) : count][::-1]
    )
    return next((candidate for candidate in earlier if candidate.is_live), None)


def of_output(output: Output, position: int) -> Found:
    """A handle to a variable stands for the variable's value."""
    if (log := output.resource) and log.kind == Variable.kind:
        return of_variable(log, position)
    earlier = earlier_live(output)
    if earlier is None:
        return Found(output.value, since="the last iteration" if output.step.iteration.loop else "")
    loop = earlier.step.iteration.loop
    return Found(
        output.value,
        earlier.value,
        f"iteration {loop.number:,}" if loop else f"step {earlier.position:,}",
    )


def of_variable(log: ResourceLog, position: int) -> Found:
    written_at = log.last_write(position)
    if written_at is None:
        return Found(log.value(position))
    return Found(log.value(position), log.value(written_at), "before its last write")
