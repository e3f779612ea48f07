"""Finds the value to show for a tensor, and the earlier one to set it against."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Self

from framewalk.debug.logs import ResourceLog
from framewalk.debug.moment import Moment
from framewalk.debug.steps import Output, Step
from framewalk.graph.nodes import TensorRef
from framewalk.ops.state.tensor_list import TensorList
from framewalk.ops.values import Value, Variable
from framewalk.presentation.text import describe_when

_MAX_DEAD_PASSED = 200  # a search for a live value gives up after these, to keep seeking quick


@dataclass(frozen=True)
class TensorReading:
    """What there is to see of one tensor at a position: a value, or else why there is none."""

    value: Value = None
    before: Value = None
    since: str = ""  # when `before` is from
    when: str = ""  # when `value` is from, and which other runtime computed it
    why_none: str = ""
    is_dead: bool = False
    output: Output | None = None  # that `value` is of

    @classmethod
    def at(cls, now: Moment, tensor: str) -> Self | None:
        """None if its node has not run. A handle to a variable stands for the variable's value."""
        output = now.telling(TensorRef.parse(tensor).node).last_output(tensor)
        if output is None:
            return None
        if output.step.has_failed:
            return cls(why_none="It failed, so it has no value. Its inputs are in the Inspector.")
        live = output if output.is_live else _earlier_live(output)
        is_dead = live is not output and output.value is not None
        if live is None:
            dead = f"It is dead{describe_when(output.step)}: its branch is not taken."
            unused = "The run does not need this output, so it was not computed."
            return cls(why_none=dead if is_dead else unused, is_dead=is_dead)
        when = _when(live) if live.step.iteration.loop else ""
        if live is not output:
            when = f"dead here; its value in {_when(live)}"
        is_usual = now.requests.runtime and now.requests.runtime.is_own
        if (runtime := live.step.runtime) and not is_usual:
            when = f"{when}, by {runtime}" if when else f"by {runtime}"
        value, before, since = _with_earlier(live, now.position)
        return cls(value, before, since, when, _why_not_shown(value), is_dead, live)


def _when(output: Output) -> str:
    loop = output.step.iteration.loop
    return f"iteration {loop.number:,}" if loop else f"step {output.position:,}"


def _why_not_shown(value: Value) -> str:
    if value is None:
        return "The variable has no value here. The Variables panel says why."
    if isinstance(value, TensorList) or (isinstance(value, ResourceLog) and value.created_at >= 0):
        return f"It is a {value}. The Arrays panel shows it slot by slot."
    return ""


def _earlier_live(output: Output) -> Output | None:
    recording = output.step.recording
    steps = recording.steps_of(output.step.path, output.port)
    count = bisect_left(steps, output.step.index)
    earlier = (
        Output(Step(recording, i), output.port)
        for i in steps[max(count - _MAX_DEAD_PASSED, 0) : count][::-1]
    )
    return next((candidate for candidate in earlier if candidate.is_live), None)


def _with_earlier(output: Output, position: int) -> tuple[Value, Value, str]:
    if (log := output.resource) and log.kind == Variable.kind:
        if (written_at := log.last_write(position)) is None:
            return log.value(position), None, ""
        return log.value(position), log.value(written_at), "before its last write"
    if earlier := _earlier_live(output):
        return output.value, earlier.value, _when(earlier)
    return output.value, None, "the last iteration" if output.step.iteration.loop else ""
