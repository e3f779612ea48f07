"""One step or one loop of a recorded run, as a graph of its own with the inputs that it had."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from framewalk.debug.run import Run
from framewalk.debug.steps import Output, Step, latest
from framewalk.debug.visits import Visit
from framewalk.engine.state import State
from framewalk.errors import UsageError
from framewalk.extract.containers import Remaker
from framewalk.extract.converted import converted_reproducer
from framewalk.extract.draft import PartDraft, constant_def, every_node
from framewalk.extract.results import add_results
from framewalk.extract.state import add_initialisers, dtype_of
from framewalk.extract.writing import Reproducer
from framewalk.formats.converted import Format
from framewalk.graph.calls import Body, Site
from framewalk.graph.frames import Frame
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.signatures import signature_of
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import PASSING_ON, Role
from framewalk.ops.values import Variable
from framewalk.schemas import Proto

_ONLY_STEER = {*TENSORFLOW.ops_with(Role.INPUT, *PASSING_ON - {Role.SWITCH})} - {"Identity"}


def reproduce_node(run: Run, format: Format | None = None) -> Reproducer:
    """The current step. For a call or a TF2 loop, that is all that happened inside it."""
    step = run.now.step
    if step is None:
        raise UsageError("No node has run yet. Step to one first.")
    if step.is_dead:
        raise UsageError("It is dead here, so it has no inputs. Step to a live node.", step.path)
    if step.is_feed or step.op in _ONLY_STEER:
        message = "It only passes a value on. Step to a node that computes, or export the loop."
        raise UsageError(message, step.path)
    visit = _visit_before(step) if step.site.body.calls_functions(step.site.node) else None
    start = visit.start if visit else step.index
    return _reproduce(run, format, step.site.body, [step.site.node], start)


def current_loop(run: Run) -> Visit | None:
    """The loop that the current step ends, or else the innermost that it is in."""
    step = run.now.step
    if step and (step.role is Role.WHILE or step.role is Role.EXIT) and not step.is_feed:
        return None if step.role is Role.WHILE and step.is_dead else _visit_before(step)
    loop = run.now.iteration.loop
    return loop.visit if loop else None


def reproduce_loop(run: Run, format: Format | None = None) -> Reproducer:
    """The current loop, from its first iteration."""
    visit = current_loop(run)
    if visit is None:
        raise UsageError("The current step is in no loop. Step into one first.")
    for body in Step(run.recording, visit.start).site.body.outwards():
        if body.caller and body.caller.path == visit.name:
            return _reproduce(run, format, body.caller.body, [body.caller.node], visit.start)
        for frame in body.schedule.root.walk():
            if frame.name == visit.name and (entered := _entered(run, body, frame, visit)):
                members = _members(body, frame, entered)
                return _reproduce(run, format, body, members, visit.start)
    raise UsageError(f"The loop {visit.name} has not been entered. Step into it first.")


def _visit_before(step: Step) -> Visit | None:
    """The call or loop whose results a step hands on. One that fails there is still open."""
    here = step.iteration
    if here.visit.name == step.path and step.has_failed:
        return here.visit
    earlier = here.visit.children_between(here.start, step.index)
    return earlier[-1] if earlier and not step.has_failed else None


def _entered(run: Run, body: Body, frame: Frame, visit: Visit) -> list[Node]:
    """The Enters that the run needed."""
    before = run.at(visit.start)
    steps = ((node, before.last_step(body.prefix + node.name)) for node in frame.enters)
    return [node for node, step in steps if step and step.iteration == visit.parent]


def _members(body: Body, frame: Frame, entered: list[Node]) -> list[Node]:
    """The loop's nodes, without those that wait for an Enter that the run did not need."""
    graph = body.graph
    inside = {node.name for node in (*frame.all_nodes(), *frame.exits)}
    left_out = {node.name for node in frame.enters if node not in entered}
    unneeded = _reached(left_out, lambda name: inside.intersection(_consumers(body, name)))
    exits = {node.name for node in frame.exits} - unneeded
    if not exits:
        raise UsageError(f"The loop {frame.name} has no Exit. Export one of its nodes.")
    found = _reached(exits, lambda name: graph.nodes[name].sources if name in inside else ())
    return [node for name, node in graph.nodes.items() if name in found]


def _reached(starts: set[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    found, pending = set(starts), list(starts)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found


def _reproduce(
    run: Run, format: Format | None, body: Body, members: Sequence[Node], start: int
) -> Reproducer:
    """`start` is the position at which `members` began to run."""
    _check_unaltered(run, body, members, start)
    if format:
        return converted_reproducer(run, format, Site(body, members[0]), start)
    draft, names = PartDraft(body), {node.name for node in members}
    remaker = Remaker(draft, run, start)
    # In a loop that can write to a TF1 variable, each read of it must see the writes.
    keeps_refs = any(arg.is_ref for node in members for arg in node.input_args())
    sources: dict[TensorRef, str] = {}
    for node in members:
        stated = node.input_dtypes or (None,) * len(node.inputs)
        for tensor, dtype in zip(node.inputs, stated, strict=True):
            if tensor.node not in names and tensor not in sources:
                output = latest(run.recording, body.prefix + tensor.node, tensor.port, start)
                if output is None or not output.is_live:
                    message = "It is in a branch that was not taken. Step to a live node."
                    raise UsageError(message, body.prefix + node.name)
                sources[tensor] = _supply(draft, remaker, output, dtype, start, keeps_refs)
    for node in members:
        draft.copy(Site(body, node), sources, names)
    notes = []
    if first := add_initialisers(draft, _declared_inside(run, start, remaker)):
        notes.append(f"In TensorFlow, run {first} first.")
    last = [Site(body, it) for it in members if names.isdisjoint(_consumers(body, it.name))]
    fetches, outcome = add_results(draft, last, remaker)
    graph_def = draft.graph_def()
    if any(map(_draws_at_random, every_node(graph_def))):
        notes.append("It draws random numbers, which will not be the ones that this run drew.")
    return Reproducer(graph_def, remaker.feeds, tuple(fetches), (outcome, *notes))


def _draws_at_random(node: Proto) -> bool:
    signature = signature_of(node.op)
    return signature is not None and "seed2" in signature.attr_kinds


def _consumers(body: Body, name: str) -> list[str]:
    return [node.name for node in body.graph.consumers[name]]


def _check_unaltered(run: Run, body: Body, members: Sequence[Node], start: int) -> None:
    recording = run.recording
    steps = (Step(recording, it.step) for it in run.spec.changes if it.step >= start)
    altered = [*run.spec.request.stand_ins, *(step.path for step in steps)]
    for site in filter(None, map(run.requests.root.site_at, altered)):
        if any(place.body is body and place.node in members for place in site.outwards()):
            raise UsageError(
                "Its value was replaced by a stand-in or a what-if, which a graph cannot hold. "
                "Export a node after it, or export from a run without the change.",
                site.path,
            )


def _supply(
    draft: PartDraft,
    remaker: Remaker,
    output: Output,
    dtype: str | None,
    start: int,
    keeps_refs: bool,
) -> str:
    """A node that gives an input the value that it had."""
    site, log, value = output.step.site, output.resource, output.value_at(start)
    if log is not None and (value is log or value is None or keeps_refs):
        return remaker.handle(log, is_ref=value is not log)
    name = draft.fresh(f"{site.path}_{output.port}") if output.port else site.path
    declared = site.body.graph.output_dtypes(site.node)[output.port : output.port + 1]
    dtype = dtype or next(iter(declared), None) or dtype_of(value)
    if not isinstance(value, np.ndarray):
        return remaker.value(f"before/{name}", value, dtype)
    # TensorFlow imports a list's unknown element shape, the scalar -1, only as a constant.
    is_unknown_shape = dtype in ("int32", "int64") and value.shape == () and value == -1
    if is_unknown_shape or (site.node.op == "Const" and not output.step.is_feed):
        return draft.put(constant_def(name, value, dtype))
    return remaker.fed(name, value, dtype)


def _declared_inside(run: Run, start: int, remaker: Remaker) -> State:
    """The state for nodes that find a variable or a table by name, not through an input."""
    state = run.spec.state.copy()
    for it in run.at(start).variables():
        state.resources[it.name] = Variable(it.name, it.dtype or "", None, it.value)
    for log in remaker.handles:
        state.resources.pop(log.name, None)
    return state
