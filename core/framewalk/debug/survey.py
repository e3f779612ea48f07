"""Questions about a whole recording: its loops, its marks, and where its time and memory went."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from framewalk.debug.breakpoints import BreakpointMatcher
from framewalk.debug.expressions import TooSlow
from framewalk.debug.numerics import results_offend
from framewalk.debug.recording import Recording
from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.debug.visits import Visit
from framewalk.errors import FramewalkError, LimitError
from framewalk.graph.loop_names import titled_variables
from framewalk.graph.loops import Loop, frame_loop, while_loop
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import PASSING_ON
from framewalk.limits import MAX_QUICK_ELEMENTS

MAX_MARKED_HITS = 1000


def _loop_of(recording: Recording, visit: Visit) -> Loop | None:
    if not visit.is_loop or visit.start >= len(recording):
        return None
    body, node = recording.instructions[visit.start].site
    if body.caller and body.role == "cond" and body.caller.path == visit.name:
        return while_loop(body.caller)
    return frame_loop(body, body.schedule.frame_of[node.name])


def loop_variables(recording: Recording, visit: Visit, naming: Naming) -> dict[str, str]:
    """The tensors that hold a loop's variables as each iteration begins, with their titles."""
    loop = _loop_of(recording, visit)
    if loop is None:
        return {}
    titled = titled_variables(loop, naming)
    paths = ((loop.condition.prefix + variable.tested.node, title) for variable, title in titled)
    return {f"{path}:0": title for path, title in paths if recording.steps_of(path)}


def loop_condition(recording: Recording, visit: Visit) -> TensorRef | None:
    """The tensor, by path, that says whether a loop goes on."""
    loop = _loop_of(recording, visit)
    if loop is None or loop.verdict is None:
        return None
    return TensorRef(loop.condition.prefix + loop.verdict.node, loop.verdict.port)


def first_nan(recording: Recording, steps: range | None = None) -> int | None:
    """The position just after the first step, or first of `steps`, whose result holds a NaN.

    None also once memory has been too short to look, since a later NaN might not be the first.
    """
    may_be_nan: dict[object, bool] = {}
    for index in range(len(recording)) if steps is None else steps:
        instruction = recording.instructions[index]
        if instruction not in may_be_nan:
            may_be_nan[instruction] = _may_make_nan(Step(recording, index))
        if may_be_nan[instruction] and recording.is_readable:
            try:
                if results_offend(Step(recording, index), np.isnan):
                    return index + 1
            except LimitError:
                recording.is_readable = False
    return None


def _may_make_nan(step: Step) -> bool:
    body, node = step.site
    if not step.is_feed and node.role in PASSING_ON:
        return False
    types = body.graph.output_dtypes(node)
    return not types or any(it is None or "float" in it or "complex" in it for it in types)


def breakpoint_hits(run: Run, steps: range | None = None) -> list[int]:
    """The recorded positions where an enabled breakpoint holds, up to `MAX_MARKED_HITS`."""
    matcher, recording = BreakpointMatcher(run.breakpoints, run.requests.root), run.recording
    hits: list[int] = []
    for index in range(len(recording)) if steps is None else steps:
        if not matcher.sees_every_step and recording.instructions[index].path not in matcher.paths:
            continue
        try:
            if matcher.hit(run.at(index + 1), MAX_QUICK_ELEMENTS):
                hits.append(index + 1)
        except (FramewalkError, TooSlow):  # a condition that cannot be worked out here, or soon
            continue
        if len(hits) == MAX_MARKED_HITS:
            break
    return hits


@dataclass(frozen=True)
class Cost:
    """The time and memory that a node or a frame took in a run."""

    runs: int  # a node's steps, or a frame's iterations
    seconds: float
    bytes: int  # of a node's latest outputs; for a frame, the sum over its nodes


def node_costs(recording: Recording) -> dict[str, Cost]:
    seconds = recording.seconds
    costs = {}
    for path in recording.paths():
        steps = recording.steps_of(path)
        costs[path] = Cost(
            len(steps), seconds[np.array(steps)].sum(), _latest_bytes(recording, path)
        )
    return costs


def _latest_bytes(recording: Recording, path: str) -> int:
    for index in reversed(recording.steps_of(path)[-100:]):
        outputs = recording.outputs(index, with_elements=False)
        if isinstance(outputs, tuple):
            return sum(value.nbytes for value in outputs if isinstance(value, np.ndarray))
    return 0


def frame_costs(recording: Recording) -> dict[str, Cost]:
    """By frame name, over all its visits, including the frames inside it."""
    elapsed = np.concatenate([[0], np.cumsum(recording.seconds)])
    runs: Counter[str] = Counter()
    seconds: dict[str, float] = {}
    for visit in recording.top.walk():
        end = len(recording) if visit.end is None else visit.end
        runs[visit.name] += len(visit.starts)
        seconds[visit.name] = seconds.get(visit.name, 0) + elapsed[end] - elapsed[visit.start]
    sizes: Counter[str] = Counter()
    for path in recording.paths():
        frames = Step(recording, recording.steps_of(path)[0]).iteration.frames
        sizes.update(dict.fromkeys(("", *dict(frames)), _latest_bytes(recording, path)))
    return {name: Cost(runs[name], seconds[name], sizes[name]) for name in runs}
