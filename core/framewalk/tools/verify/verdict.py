"""Runs a graph here and in TensorFlow, and says whether the two agree."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.errors import FramewalkError, UsageError
from framewalk.graph.calls import Body
from framewalk.graph.nodes import TensorRef
from framewalk.ops.random.stateful import StreamPosition
from framewalk.ops.values import Value
from framewalk.tools.compare.gaps import error_text
from framewalk.tools.verify.probing import Probes
from framewalk.tools.verify.process import ask_tensorflow, find_python
from framewalk.tools.verify.shadow import Run, Shadow

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Verdict:
    agrees: bool
    text: str
    node: str | None = None  # where the two first part
    notes: tuple[str, ...] = ()


def verify(
    request: Request,
    state: State,
    python: str = "",
    tolerance: float = TOLERANCE,
    checkpoint: Callable[[], None] = lambda: None,
) -> Verdict:
    """Both start from `state`, which is left as it is. `checkpoint` may raise, to stop them."""
    for path in request.stand_ins:
        raise UsageError("TensorFlow has no stand-ins. To verify, feed a tensor instead.", path)
    # TensorFlow's session is new, so its seeded ops start from the beginning.
    kept = {key: it for key, it in state.resources.items() if not isinstance(it, StreamPosition)}
    state = replace(state, resources=kept)
    probes = Probes(request, state)
    with ask_tensorflow(probes.job, find_python(python), checkpoint) as answer:
        name = f"TensorFlow {answer.version}"
        alone = Run(request, state)
        if answer.fault is not None:
            alone.finish(checkpoint)
            return _of_faults(name, _fault(alone), answer.fault, request.root)

        def reference(tensor: TensorRef) -> Value:
            return probes.value(tensor, answer) if tensor in probes else None

        shadow = Shadow(request, state, reference, tolerance)
        shadow.finish(checkpoint)
        for tensor, value in _results(shadow).items():  # a variable that is fetched is read last
            if (theirs := reference(tensor)) is not None:
                shadow.judge(tensor, value, theirs)
        if shadow.disagreements:
            return _of_disagreement(name, shadow)
        if fault := _fault(shadow):
            return Verdict(False, f"{name} finishes, but Framewalk fails at {fault}", fault.node)
        alone.finish(checkpoint)
        return _of_agreement(name, shadow, _drift(alone, shadow))


def _fault(run: Run) -> FramewalkError | None:
    try:
        run.machine.results()
    except FramewalkError as error:
        return error
    return None


def _results(run: Run) -> dict[TensorRef, Value]:
    values = [] if _fault(run) else run.machine.results()
    pairs = zip(run.machine.request.fetches, values, strict=False)
    return {tensor: value for tensor, value in pairs if isinstance(value, np.ndarray)}


def _of_faults(
    name: str, ours: FramewalkError | None, theirs: FramewalkError, root: Body
) -> Verdict:
    said = (f"TensorFlow says: {theirs.message}",)
    place = f" at {theirs.node}" if theirs.node else ""
    if ours is None:
        node = theirs.node if theirs.node and root.site_at(theirs.node) else None
        return Verdict(False, f"{name} fails{place}, but Framewalk finishes.", node, said)
    # Inside a function TensorFlow has its own prefixes, and for a dead output it names no node.
    if theirs.node is None or _last_part(theirs.node) == _last_part(ours.node or ""):
        where = "" if theirs.node else ", though it names no node"
        return Verdict(True, f"{name} fails too{where}.", ours.node, said)
    advice = "The graph may have two faults, which the two meet in different orders."
    text = f"{name} fails{place}, but Framewalk fails at {ours.node}."
    return Verdict(False, text, ours.node, (*said, advice))


def _last_part(path: str) -> str:
    return path.rpartition("/")[2]


def _of_disagreement(name: str, shadow: Shadow) -> Verdict:
    first, *others = shadow.disagreements
    text = f"{name} first disagrees at {first.tensor} ({first.op}), on the same inputs."
    notes = [f"Framewalk against TensorFlow: {first.gap.text}."]
    if others:
        notes.append(f"Of {len(shadow.compared):,} tensors, {len(others) + 1:,} disagree.")
    return Verdict(False, text, TensorRef.parse(first.tensor).node, tuple(notes))


def _of_agreement(name: str, shadow: Shadow, notes: list[str]) -> Verdict:
    count = len(shadow.compared)
    if not count:
        return Verdict(
            True, f"{name} finishes too, but no tensor could be compared.", None, tuple(notes)
        )
    error = shadow.largest_error
    margin = f"with errors of up to {error_text(error)}" if error else "exactly"
    counted = f"{count:,} top-level tensor{'s' * (count > 1)}"
    return Verdict(True, f"{name} agrees on {counted}, {margin}.", None, tuple(notes))


def _drift(alone: Run, shadow: Shadow) -> list[str]:
    """Every node agrees, yet a run that is left to itself may end elsewhere."""
    graph = alone.machine.request.root.graph
    downstream, followed = graph.descendants(shadow.by_chance), _results(shadow)
    notes = []
    if fault := _fault(alone):
        notes.append(f"Left to its own rounding and random numbers, Framewalk fails at {fault}")
    for tensor, value in _results(alone).items():
        if tensor.node in shadow.by_chance:
            notes.append(
                f"{tensor} is not compared, since it is random or left open by TensorFlow."
            )
        elif tensor.node in downstream:
            notes.append(f"{tensor} follows from what is random or left open, so it may differ.")
        elif text := shadow.gap(graph.nodes[tensor.node], value, followed[tensor]).text:
            notes.append(f"Rounding builds up, so {tensor} ends apart from TensorFlow's: {text}.")
    return notes
