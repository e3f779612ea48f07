"""Answers to "why?". Each is a short chain of links, from the effect back to the cause."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from framewalk.debug.moment import Moment
from framewalk.debug.provenance import Origin, Write, sources, trace
from framewalk.debug.run import Run
from framewalk.debug.steps import Output, Step, latest
from framewalk.debug.survey import loop_condition
from framewalk.debug.visits import Iteration
from framewalk.errors import FramewalkError
from framewalk.explain import nan_trace
from framewalk.graph.calls import Site
from framewalk.graph.traits import Role, Trait
from framewalk.ops.state.tensor_array import SlotError
from framewalk.ops.values import Access
from framewalk.presentation.text import (
    cell_text,
    describe_call,
    describe_indices,
    describe_value,
    describe_when,
)

_MAX_HOPS = 8
_LAST_ITERATIONS = 5
_VERBS = {Access.WRITE: "wrote", Access.READ: "read", Access.CLEAR: "read and cleared"}


@dataclass(frozen=True)
class Link:
    """One step of an explanation."""

    text: str
    node: str  # the path to select
    position: int | None = None  # where to move; None for a node that did not run
    tensor: str | None = None  # what to show there


def _link(place: Origin | Step, text: str) -> Link:
    step = place if isinstance(place, Step) else place.step
    return Link(text, step.path, step.position, place.name if isinstance(place, Output) else None)


def _no_value(moment: Moment, name: str) -> list[Link]:
    site, _ = moment.requests.find(name)
    return [Link(f"{site.path} has had no value so far.", site.path)]


def _producer(origin: Origin) -> Link:
    """The link to where a value was computed."""
    (made,) = deque(trace(origin), maxlen=1)
    step, shown = made.step, describe_value(nan_trace.value_of(made))
    if step.is_feed:
        return _link(made, f"{step.path} was fed {shown}.")
    if not step.site.node.inputs:
        return _link(made, f"{step.path} ({step.op}) holds {shown}.")
    return _link(
        made, f"{step.path} computed {describe_call(step)} = {shown}{describe_when(step)}."
    )


def value_origin(moment: Moment, name: str) -> list[Link]:
    output = moment.live_output(name)
    if output is None:
        return _no_value(moment, name)
    *hops, made = trace(output)
    if not hops:  # it was computed right here, so the question passes to its inputs
        return list(dict.fromkeys(map(_producer, [made, *sources(made)[:_MAX_HOPS]])))
    links = [link for hop in hops[1:] if (link := _hop(hop))]
    if len(links) > _MAX_HOPS:  # a value that a loop carries along unchanged
        links = links[: _MAX_HOPS // 2] + links[-_MAX_HOPS // 2 :]
    first = _link(
        output, f"{output.name} is {describe_value(output.value)}{describe_when(output.step)}."
    )
    return [first, *links, _producer(made)]


def _hop(origin: Origin) -> Link | None:
    """Only the crossings are worth a line."""
    step = origin.step
    if isinstance(origin, Write):
        did = f"wrote it to {origin.place}"
    elif step.role is Role.ENTER:
        did = "brought it into the loop"
    elif step.role is Role.NEXT_ITERATION:
        did = "carried it forward"
    elif step.role is Role.EXIT:
        did = "took it out of the loop"
    elif step.role is Role.PARAMETER and step.site.body.role != "cond":
        did = "received it"
    elif step.site.body.calls_functions(step.site.node):
        did = "returned it"
    elif step.recording.touched_by(step.index) or Trait.READS_VARIABLE in step.traits:
        did = "read it"
    else:
        return None
    return _link(origin, f"{step.path} {did}{describe_when(step)}.")


def why_dead(moment: Moment, name: str) -> list[Link]:
    site, port = moment.requests.find(name)
    step = moment.last_step(site.path)
    if untaken := _untaken_branch(moment, site, step):
        return untaken
    if step is None:
        return [
            Link(f"{site.path} has not been reached, or the outputs do not need it.", site.path)
        ]
    output = Output(step, port)
    if not step.is_dead and (output.is_live or step.role is not Role.SWITCH):
        return [_link(step, f"{site.path} is not dead{describe_when(step)}.")]
    links = [_link(step, f"{output.name} is dead{describe_when(step)}.")]
    while step.is_dead:
        dead = [it.step for it in step.inputs() if it and not it.is_live]
        dead += [it for it in step.control_inputs() if it.is_dead]
        if not dead:
            return links
        step = dead[0]
    if step.role is not Role.SWITCH or (predicate := step.inputs()[1]) is None:
        return [*links, _link(step, f"{step.path} gave a dead value{describe_when(step)}.")]
    taken = bool(predicate.value_at(step.index))
    why = f"as its predicate was {cell_text(taken)}"
    text = f"{step.path} sent its value to output {int(taken)}, {why}"
    return [*links, _link(step, f"{text}{describe_when(step)}."), _producer(predicate)]


def _untaken_branch(moment: Moment, site: Site, ran: Step | None) -> list[Link]:
    """In TF2 the nodes of an untaken branch are not even visited."""
    body = site.body
    while body.caller is not None:
        call = moment.last_step(body.caller.path)
        if call and body.first_argument and not call.is_dead and (chooser := call.inputs()[0]):
            began = call.recording.top.innermost_at(call.index - 1).visit.start
            if ran is None or ran.index < began:
                chosen = f"took another branch, given {describe_value(chooser.value)}"
                return [
                    Link(f"{site.path} did not run{describe_when(call)}.", site.path),
                    _link(call, f"{call.path} {chosen}."),
                    _producer(chooser),
                ]
        body = body.caller.body
    return []


def nan_origin(moment: Moment, name: str) -> list[Link]:
    output = moment.live_output(name)
    if output is None:
        return _no_value(moment, name)
    return _nan_chain(output) or [_link(output, f"{output.name} has no NaN or infinity.")]


def _nan_chain(origin: Origin) -> list[Link]:
    taint = nan_trace.taint_of(origin)
    if taint is None:
        return []
    births = nan_trace.births(taint)
    step = origin.step
    seen = _link(origin, f"{step.path} has {_bad_elements(taint)}{describe_when(step)}.")
    return [*([seen] if births[0].origin != origin else []), *map(_birth, births)]


def _bad_elements(taint: nan_trace.Taint) -> str:
    kind = "NaN" if taint.test is np.isnan else "infinity"
    return f"{kind} at {describe_indices(taint.mask)}" if taint.mask.ndim else kind


def _birth(taint: nan_trace.Taint) -> Link:
    step, bad = taint.origin.step, _bad_elements(taint)
    inputs = [nan_trace.value_of(source) for source in sources(taint.origin)]
    if not inputs:
        how = "was fed" if step.is_feed else "already holds"
        return _link(taint.origin, f"{step.path} {how} {bad}.")
    text = f"{step.path} made {bad}{describe_when(step)}"
    place = np.unravel_index(np.argmax(taint.mask), taint.mask.shape)
    if all(isinstance(x, np.ndarray) and x.shape in ((), taint.mask.shape) for x in inputs):
        elements = (cell_text(x[place if x.ndim else ()].item()) for x in inputs)
        return _link(taint.origin, f"{text}, from {step.op}({', '.join(elements)}).")
    return _link(taint.origin, f"{text}, in {describe_call(step)}.")


def why_failed(run: Run) -> list[Link]:
    """Empty unless the run has failed. It may have done so beyond the debugger's position."""
    fault, end = run.final_fault, run.at(len(run.recording))
    if fault is None or fault.node is None or end.step is None:
        return []
    if not end.step.has_failed:  # every step went well, but an output is dead
        fetch = next(it for it in run.spec.request.fetches if it.node == fault.node)
        return why_dead(end, str(fetch))
    step = end.step
    failure = _link(step, f"{step.path} failed{describe_when(step)}: {fault.message}")
    return [failure, *_causes(step, fault)]


def _causes(step: Step, fault: FramewalkError) -> list[Link]:
    inputs = sources(Output(step, 0))
    if isinstance(fault, SlotError):
        return _slot_causes(step, fault, inputs)
    if Trait.CHECKS_NUMERICS in step.traits:
        return _nan_chain(inputs[0])
    if step.role is Role.INPUT:
        users = step.site.body.graph.consumers[step.site.node.name][:_MAX_HOPS]
        return [Link(f"{user.name} ({user.op}) needs it.", user.name) for user in users]
    if Trait.ASSERTS in step.traits:
        return _condition_causes(inputs[0])
    return list(dict.fromkeys(map(_producer, inputs[:_MAX_HOPS])))


def _condition_causes(condition: Origin) -> list[Link]:
    """Through reductions and connectives, down to the comparison that decided."""
    links = []
    for _ in range(_MAX_HOPS):
        *_, made = trace(condition)
        links.append(_producer(made))
        if Trait.CONNECTIVE not in made.step.traits:
            break
        operands = [it for it in sources(made) if nan_trace.value_of(it).dtype == bool]
        outcome = bool(np.all(made.value))
        deciding = (it for it in operands if bool(np.all(nan_trace.value_of(it))) == outcome)
        condition = next(deciding, operands[0])
    return links


def _slot_causes(step: Step, fault: SlotError, inputs: list[Origin]) -> list[Link]:
    log, slot = step.recording.log_of(fault.array), fault.slot
    index = [_producer(inputs[1])] if Trait.CONCATENATES not in step.traits else []
    if not 0 <= slot < fault.array.size:
        made = Step(step.recording, log.created_at)
        return [_link(made, f"{made.path} made it with {log.initial_size} slots."), *index]
    earlier = [
        _link(past, f"{past.path} {_VERBS[event.access]} slot {slot}{describe_when(past)}.")
        for event in log.events(step.position, slot)
        for past in [Step(step.recording, event.step)]
    ]
    return [*index, *earlier] if earlier else _skipped_writes(step, log.name) or index


def _skipped_writes(step: Step, array: str) -> list[Link]:
    """Writes to a TF1 array that never ran, because nothing depends on their flow."""
    body = step.site.body
    name = array.removeprefix(body.prefix)
    links, pending, seen = [], [name] if name in body.graph.nodes else [], set()
    while pending:
        source = pending.pop()
        for user in body.graph.consumers[source]:
            if user in seen or user.inputs[:1] not in (((source, 0),), ((source, 1),)):
                continue
            seen.add(user)
            path = body.prefix + user.name
            if Trait.USES_ARRAY not in user.traits:
                pending.append(user.name)
            elif Trait.WRITES_ARRAY in user.traits and not step.recording.steps_of(path):
                text = f"{path} would write it, but never ran: nothing uses its flow."
                links.append(Link(text, path))
    return links


def why_endless(moment: Moment) -> list[Link]:
    """A loop's condition over its last iterations, newest first.

    Of nested loops, it is the unfinished one that has gone round most often.
    """
    around = (it for it in moment.iteration.outwards() if it.visit.is_loop)
    loop = max(around, key=lambda it: (it.visit.end is None, len(it.visit.starts)), default=None)
    condition = loop and loop_condition(moment.recording, loop.visit)
    if loop is None or condition is None:
        return []
    links, operands = [], []
    for number in range(loop.number, max(loop.number - _LAST_ITERATIONS, -1), -1):
        iteration = Iteration(loop.visit, number)
        end = min(iteration.end or moment.position, moment.position)
        tested = latest(moment.recording, condition.node, condition.port, end)
        if tested and tested.is_live and tested.step.index >= iteration.start:
            parts = _comparisons(tested)
            operands.append([describe_call(part.step) for part in parts])
            text = f"{iteration.description}: {', '.join(operands[-1])}"
            links.append(_link(parts[0], f"In {text} gave {describe_value(tested.value)}."))
    if len(operands) > 1:
        stuck = [part for part in operands[0] if all(part in other for other in operands)]
        if stuck:
            text = f"{' and '.join(stuck)} has not changed in {len(operands)} iterations."
            links.append(Link(text, links[0].node, links[0].position))
    return links


def _comparisons(condition: Origin) -> list[Origin]:
    *_, made = trace(condition)
    if made.step.traits & {Trait.AND, Trait.OR}:
        return [part for operand in sources(made) for part in _comparisons(operand)]
    return [made]
