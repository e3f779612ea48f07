"""Why did it fail?"""

import numpy as np

from framewalk.debug.provenance import Origin, arguments, maker, used_by, value_of
from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, LimitError, ShapeError, UnsupportedError
from framewalk.explain.answers import MAX_LINKS, Link, link_to, producer, shortened, with_note
from framewalk.explain.dead import why_dead
from framewalk.explain.elements import ElementSet, is_constant
from framewalk.explain.empty import empty_chain, is_empty, is_integer_zero
from framewalk.explain.making import making_of
from framewalk.explain.nan import nan_chain
from framewalk.explain.reach import gathered_axis
from framewalk.explain.sizes import Extent, conflict, shaper, sizer
from framewalk.graph.traits import Role, Trait
from framewalk.graph.types import format_shape
from framewalk.ops.state.tensor_array import SlotError
from framewalk.ops.state.tensor_list import TensorList
from framewalk.ops.values import Access, Value
from framewalk.presentation.text import describe_call, describe_when
from framewalk.runtimes.pythons import NoTensorFlow

_VERBS = {Access.WRITE: "wrote", Access.READ: "read", Access.CLEAR: "read and cleared"}


def why_failed(run: Run) -> list[Link]:
    """Empty unless the run has failed. It may have done so beyond the debugger's position."""
    fault, end = run.final_fault, run.at(len(run.recording))
    if fault is None or fault.node is None or end.step is None:
        return []
    if not end.step.has_failed:  # every step went well, but an output is dead
        fetch = next(it for it in run.spec.request.fetches if it.node == fault.node)
        return why_dead(end, str(fetch))
    step = end.step
    failure = link_to(step, f"{step.path} failed{describe_when(step)}: {fault.message}")
    return [failure, *_causes(run, step, fault)]


def _causes(run: Run, step: Step, fault: FramewalkError) -> list[Link]:
    inputs = used_by(step)
    if isinstance(fault, UnsupportedError | NoTensorFlow):
        return []  # its inputs are not to blame
    if isinstance(fault, SlotError):
        return _slot_causes(step, fault)
    if Trait.CHECKS_NUMERICS in step.traits:
        return nan_chain(run, inputs[:1])
    if step.role is Role.INPUT:
        users = step.site.body.graph.consumers[step.site.node.name][:MAX_LINKS]
        return [Link(f"{user.name} ({user.op}) needs it.", user.name) for user in users]
    offending = _offending(step, fault)
    if offending and not (Trait.ASSERTS not in step.traits and is_empty(inputs[0])):
        return shortened(making_of(offending).links)
    if isinstance(fault, ShapeError) and (extents := conflict(step)):
        return _size_causes(*extents)
    if empty := [it for it in inputs if is_empty(it) and (offending or not is_constant(it))]:
        return empty_chain(empty[0])
    return _suspects(inputs, of_shape=isinstance(fault, ShapeError))


def _offending(step: Step, fault: FramewalkError) -> ElementSet | None:
    """The elements that an op refuses, where its kind tells which they are."""
    inputs = used_by(step)
    if Trait.ASSERTS in step.traits:
        return ElementSet.where(inputs[0], np.logical_not)
    if Trait.SUBSCRIPTS in step.traits:
        return _bad_subscripts(step)
    if isinstance(fault, ShapeError | LimitError):
        return None
    if Trait.DIVIDES in step.traits:
        return ElementSet.where(inputs[-1], is_integer_zero)
    if (bounded := _bounded(step)) is None:
        return None
    indices, limit = bounded
    lowest = -limit if Trait.COUNTS_BACK in step.traits else 0
    return ElementSet.where(indices, lambda x: (x < lowest) | (x >= limit))


def _bounded(step: Step) -> tuple[Origin, Array | int] | None:
    """The input that holds indices, and what they must be less than."""
    named = arguments(step)
    values = {name: value_of(it) for name, it in named.items()}
    first = next(iter(values.values()), None)
    if "labels" in named and "features" in named and values["labels"].dtype.kind == "i":
        return named["labels"], values["features"].shape[-1]
    if "segment_ids" in named and "num_segments" in named and "indices" not in named:
        return named["segment_ids"], values["num_segments"]
    indices = named.get("indices") or named.get("index")
    if indices and isinstance(first, TensorList):
        return indices, len(first)
    if indices is None or not isinstance(first, np.ndarray) or not first.ndim:
        return None
    if Trait.TAKES_COORDINATES in step.traits:
        shape: Value = values.get("shape", first.shape)
        return indices, np.array(shape[: value_of(indices).shape[-1]])
    if Trait.GATHERS in step.traits:
        return indices, first.shape[gathered_axis(step.site.node, list(values.values()))[0]]
    if "updates" not in named or "data" in named:  # ONNX's scatters do not go by rows
        return None
    return indices, len(first)


def _bad_subscripts(step: Step) -> ElementSet | None:
    """Of x[i], the i that is out of range."""
    x, begin, *_ = used_by(step)
    shape, starts, attrs = np.shape(value_of(x)), value_of(begin), step.site.node.attrs
    items = [item for item in range(starts.size) if not attrs["new_axis_mask"] >> item & 1]
    axis = 0
    for number, item in enumerate(items):
        if attrs["ellipsis_mask"] >> item & 1:
            axis = len(shape) - (len(items) - number)
        elif attrs["shrink_axis_mask"] >> item & 1 and 0 <= axis < len(shape):
            size, index = shape[axis], starts.flat[item]
            if not -size <= index < size:
                return ElementSet(begin, starts, np.array([item]))
        axis += 1
    return None


def _size_causes(*extents: Extent) -> list[Link]:
    """A size that the model fixes comes first, then a fed one, and then a computed one."""
    for extent in extents:
        if extent.size == 0:
            return empty_chain(extent.origin)
    found = [(extent, sizer(extent)) for extent in extents]
    found.sort(key=lambda it: (not is_constant(it[1].origin), not it[1].origin.step.is_feed))
    links = []
    for extent, (origin, axis) in found:
        step, shape = origin.step, format_shape(value_of(origin).shape)
        size = f"The {extent.size} is axis {axis} of {step.path}"
        if step.is_feed or not step.site.node.inputs:
            text = f"{size}, which {'was fed with' if step.is_feed else 'has'} shape {shape}."
        else:
            text = (
                f"{size}, which made shape {shape}{describe_when(step)}, in {describe_call(step)}."
            )
        links.append(link_to(origin, text))
    if is_constant(found[0][1].origin) == is_constant(found[1][1].origin):
        links[-1] = with_note(links[-1], "Either size may be the wrong one.")
    return links


def _suspects(inputs: list[Origin], *, of_shape: bool) -> list[Link]:
    """Where the inputs came from, when nothing tells which of them is wrong."""
    suspects = [it for it in inputs if not is_constant(it)] or inputs
    made = map(shaper if of_shape else maker, suspects[:MAX_LINKS])
    links = list(dict.fromkeys(map(producer, made)))
    if len(links) > 1:
        links[-1] = with_note(links[-1], "Any of these inputs may be the wrong one.")
    return links


def _slot_causes(step: Step, fault: SlotError) -> list[Link]:
    log, slot = step.recording.log_of(fault.array), fault.slot
    named = arguments(step)
    given = named.get("index") or named.get("indices")
    naming = given and ElementSet.where(given, lambda x: np.asarray(x == slot))
    index = shortened(making_of(naming).links) if naming else []
    if not 0 <= slot < fault.array.size:
        made = Step(step.recording, log.created_at)
        return [link_to(made, f"{made.path} made it with {log.initial_size} slots."), *index]
    earlier = [
        link_to(past, f"{past.path} {_VERBS[event.access]} slot {slot}{describe_when(past)}.")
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
