"""Runs a graph here and in TensorFlow, and says whether the two agree."""

from dataclasses import dataclass, replace

import numpy as np

from framewalk.analysis.caveats import caveats_of, model_notes
from framewalk.engine.request import Request, Requests
from framewalk.engine.state import State
from framewalk.errors import FramewalkError, UsageError
from framewalk.extract.inlining import Inlined
from framewalk.graph.graph import Graph
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import TensorRef
from framewalk.inference import Types
from framewalk.ops.random.stateful import StreamPosition
from framewalk.ops.values import Value
from framewalk.runtimes.pythons import find_python
from framewalk.verify.coverage import (
    agreement,
    count_compared,
    default_session_differences,
    left_out,
)
from framewalk.verify.probing import Probes
from framewalk.verify.process import ask_tensorflow
from framewalk.verify.shadow import QuietRun, Shadow, Unaided

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Verdict:
    """Whether TensorFlow agrees with a run, and where it first does not."""

    agrees: bool
    text: str
    node: str | None = None  # where the two first part
    notes: tuple[str, ...] = ()
    is_empty: bool = False  # both finish, but no tensor could be compared

    def worded(self, naming: Naming) -> "Verdict":
        """With the author's names in place of paths, except in `node`."""
        notes = tuple(map(naming.in_text, self.notes))
        return replace(self, text=naming.in_text(self.text), notes=notes)


def verify(
    request: Request,
    state: State,
    python: str = "",
    tolerance: float = TOLERANCE,
) -> Verdict:
    """Both start from `state`, which is left as it is."""
    for path in request.stand_ins:
        raise UsageError("TensorFlow has no stand-ins. To verify, feed a tensor instead.", path)
    # TensorFlow's session is new, so its seeded ops start from the beginning.
    kept = {key: it for key, it in state.resources.items() if not isinstance(it, StreamPosition)}
    state = replace(state, resources=kept)
    probes = Probes(request, state)
    with ask_tensorflow(probes.job, find_python(python)) as answer:
        name = f"TensorFlow {answer.version}"

        def reference(tensor: TensorRef) -> Value:
            return probes.value(tensor, answer) if tensor in probes else None

        shadow = Shadow(request, state, probes, reference, tolerance)
        if answer.fault is not None:
            verdict = _of_faults(name, answer.fault, request, state, probes.flat)
        else:
            alone = Unaided(request, state, probes, reference, tolerance)
            verdict = _of_values(name, shadow, alone, probes)
        if differences := default_session_differences(answer, probes, shadow):
            text = f"{verdict.text} A default session, which optimises, gives another result."
            verdict = replace(verdict, text=text, notes=(*verdict.notes, *differences))
        elif answer.optimised is None:
            note = "TensorFlow ended before a default session had run, so that is not covered."
            verdict = replace(verdict, notes=(*verdict.notes, note))
        return replace(verdict, notes=(*verdict.notes, *model_notes(request.root.graph)))


def _of_values(name: str, shadow: Shadow, alone: Unaided, probes: Probes) -> Verdict:
    shadow.finish()
    for tensor, value in _results(shadow).items():  # a variable that is fetched is read last
        if (theirs := shadow.reference(tensor)) is not None:
            shadow.judge(tensor, value, theirs)
    if shadow.disagreements:
        return _of_disagreement(name, shadow)
    if fault := shadow.fault:
        return Verdict(False, f"{name} finishes, but Framewalk fails at {fault}", fault.node)
    alone.finish()
    if verdict := _of_divergence(name, alone, shadow):
        return verdict
    notes = (*_drift(alone, shadow), *left_out(shadow, probes))
    return Verdict(True, f"{name} {agreement(shadow)}", None, notes, not count_compared(shadow))


def _results(run: Shadow) -> dict[TensorRef, Value]:
    values = [] if run.fault else run.machine.results()
    pairs = zip(run.probes.fetches, values, strict=False)
    return {tensor: value for tensor, value in pairs if isinstance(value, np.ndarray)}


def _of_faults(
    name: str, theirs: FramewalkError, request: Request, state: State, flat: Inlined
) -> Verdict:
    said = (f"TensorFlow says: {theirs.message}",)
    blamed = theirs.node and flat.origin(TensorRef(theirs.node)).node
    ours = _fault_of_run(request, state)
    if ours is None:
        text = f"{name} fails{f' at {blamed}' if blamed else ''}, but Framewalk finishes."
        return Verdict(
            False, text, blamed if blamed and request.root.site_at(blamed) else None, said
        )
    if blamed is None:  # as for a dead output
        return Verdict(True, f"{name} fails too, though it names no node.", ours.node, said)
    if _is_same_node(blamed, ours.node or "", flat.root.graph):
        return Verdict(True, f"{name} fails too.", ours.node, said)
    if _fails_at(blamed, request, state):
        text = f"{name} fails too, at {blamed}, where Framewalk also would."
        return Verdict(True, text, ours.node, said)
    text = f"{name} fails at {blamed}, but Framewalk fails at {ours.node}."
    return Verdict(False, text, ours.node, said)


def _fault_of_run(request: Request, state: State) -> FramewalkError | None:
    run = QuietRun(request, state)
    run.finish()
    return run.fault


def _fails_at(node: str, request: Request, state: State) -> bool:
    """Of a graph's several faults, the two may each meet another first."""
    requests, feeds = (
        Requests(request.root),
        dict(zip(map(str, request.fed), request.feeds, strict=True)),
    )
    try:
        is_value = requests.runs_once(request.root.find(node)) and not requests.has_no_outputs(node)
        alone = requests.make([node] if is_value else [], feeds, [node])
    except FramewalkError:
        return False
    fault = _fault_of_run(alone, state)
    return fault is not None and fault.node == node


def _is_same_node(theirs: str, ours: str, graph: Graph) -> bool:
    """Inside a function, TensorFlow's names have prefixes of their own, or none."""
    return theirs == ours or (
        ours not in graph.nodes and theirs.rpartition("/")[2] == ours.rpartition("/")[2]
    )


def _of_disagreement(name: str, shadow: Shadow) -> Verdict:
    first, *others = shadow.disagreements
    tensor = shadow.probes.flat.origin(first.tensor)
    text = f"{name} first disagrees at {tensor} ({first.op}), on the same inputs."
    notes = [f"Framewalk against TensorFlow: {first.gap.text}."]
    if others:
        notes.append(f"Of {len(shadow.compared):,} tensors, {len(others) + 1:,} disagree.")
    root, node = shadow.machine.request.root, tensor.node
    return Verdict(False, text, node, (*notes, *caveats_of(root.find(node), Types(root))))


def _of_divergence(name: str, alone: Unaided, shadow: Shadow) -> Verdict | None:
    """Every node agrees to rounding, yet a NaN or a fault comes of it on one side alone."""
    downstream = shadow.after_unjudged()
    cause = "Each node agrees on the same inputs, so the cause is a smaller difference before it."
    if (fault := alone.fault) and not shadow.unjudged:
        text = f"{name} finishes, but Framewalk fails at {fault}"
        return Verdict(False, text, fault.node, (cause,))
    for first in alone.disagreements:
        if first.tensor.node not in downstream:
            tensor = shadow.probes.flat.origin(first.tensor)
            text = f"{name} first disagrees at {tensor} ({first.op}), where one is not finite."
            gap = f"Framewalk against TensorFlow: {first.gap.text}."
            return Verdict(False, text, tensor.node, (gap, cause))
    return None


def _drift(alone: Shadow, shadow: Shadow) -> list[str]:
    """Every node agrees, yet a run that is left to itself may end elsewhere."""
    flat = shadow.probes.flat
    downstream, followed = shadow.after_unjudged(), _results(shadow)
    notes = []
    if fault := alone.fault:
        notes.append(f"Left to its own rounding and random numbers, Framewalk fails at {fault}")
    for tensor, value in _results(alone).items():
        name = flat.origin(tensor)
        if tensor.node in shadow.unjudged:
            notes.append(f"{name} is not compared, since it is random or left open by TensorFlow.")
        elif tensor.node in downstream:
            notes.append(f"{name} follows from what is random or left open, so it may differ.")
        elif text := shadow.gap(flat.root.graph.nodes[tensor.node], value, followed[tensor]).text:
            notes.append(f"Rounding builds up, so {name} ends apart from TensorFlow's: {text}.")
    return notes
