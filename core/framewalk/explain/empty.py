"""Why is this empty?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.moment import Moment
from framewalk.debug.provenance import (
    Origin,
    arguments,
    as_of,
    maker,
    passes_on,
    sources,
    used_by,
    value_of,
)
from framewalk.debug.steps import Output, Step, latest
from framewalk.debug.survey import loop_condition
from framewalk.dtypes import Array
from framewalk.explain.answers import (
    MAX_LINKS,
    Link,
    link_to,
    no_value,
    producer,
    shortened,
    with_note,
)
from framewalk.explain.elements import ElementSet, behind, is_constant
from framewalk.explain.making import making_of, nearest_miss
from framewalk.explain.reach import only_moves
from framewalk.graph.traits import BRANCHING, Role, Trait
from framewalk.ops.state.tensor_list import TensorList
from framewalk.ops.values import Value
from framewalk.presentation.text import cell_text, describe_value, describe_when
from framewalk.wording import counted

# These place a part within a tensor, so a zero in one does not make the part empty.
_NOT_SIZES = frozenset(
    {"begin", "start", "starts", "strides", "axis", "axes", "dim", "perm", "indices", "index"}
)
_DATA = frozenset({"input", "tensor", "value", "values", "params", "data"})


class _Blame(IntEnum):
    """How much an end of the trail explains. The least number explains most."""

    KEPT_NOTHING = 0
    COMPUTED = 1
    CONSTANT = 2


class _Choices(NamedTuple):
    """The predicate of the last branch on a trail, each time that the trail went through it."""

    earliest: Output
    later: "_Choices | None" = None


class _Trail(NamedTuple):
    """A way back from the empty tensor. Each part holds only its own links."""

    origin: Origin  # what is empty
    links: tuple[Link, ...] = ()
    later: "_Trail | None" = None
    choices: "_Choices | None" = None

    def to(self, origin: Origin, *links: Link) -> "_Trail":
        if links:
            return _Trail(origin, links, self, self.choices)
        return self._replace(origin=origin)

    def through(self, choice: Output | None) -> "_Trail":
        if choice is None:
            return self
        repeats = self.choices is not None and self.choices.earliest.name == choice.name
        return self._replace(choices=_Choices(choice, self.choices if repeats else None))

    def all_links(self) -> list[Link]:
        parts: list[_Trail] = [self]
        while parts[-1].later:
            parts.append(parts[-1].later)
        return [link for part in reversed(parts) for link in part.links]


class _End(NamedTuple):
    """A trail that has reached a cause."""

    trail: _Trail
    blame: _Blame
    gap: float = math.inf  # by how much it missed


_Onward = Iterator[_Trail | _End]


def is_empty(origin: Origin) -> bool:
    value = value_of(origin)
    return value.size == 0 if isinstance(value, np.ndarray) else _is_empty_list(value)


def _is_empty_list(value: Value) -> bool:
    return isinstance(value, TensorList) and len(value) == 0


def why_empty(moment: Moment, name: str) -> list[Link]:
    output = moment.live_output(name)
    if output is None:
        return no_value(moment, name)
    if not is_empty(output):
        return [link_to(output, f"{output.name} is not empty{describe_when(output.step)}.")]
    return empty_chain(as_of(output.position, output))


def empty_chain(origin: Origin) -> list[Link]:
    step = origin.step
    shown = f"{step.path} is empty{describe_when(step)}: {describe_value(value_of(origin))}."
    pending, seen, ends = [_Trail(origin, (link_to(origin, shown),))], set(), []
    while pending:
        check_cancelled()
        trail = pending.pop()
        if trail.origin not in seen:
            seen.add(trail.origin)
            for onward in _back(trail):
                if isinstance(onward, _End):
                    ends.append(onward)
                else:
                    pending.append(onward)
    return _best(ends)


def _best(ends: list[_End]) -> list[Link]:
    """Where several parts were empty, the earliest node to blame, when it came nearest."""
    first = min(ends, key=lambda end: (end.blame, end.trail.origin.step.index))
    rivals = {end.trail.origin: end for end in ends if end.blame is first.blame}.values()
    own = [end for end in rivals if end.trail.origin.step.path == first.trail.origin.step.path]
    *links, cause = min(own, key=lambda it: (it.gap, it.trail.origin.step.index)).trail.all_links()
    if len(own) > 1 and first.gap < math.inf:
        cause = with_note(cause, f"In {len(own):,} tries it came no nearer.")
    if others := sorted({end.trail.origin.step.path for end in rivals} - {cause.node}):
        more = f" and {counted(len(others) - 1, 'other')}" if len(others) > 1 else ""
        cause = with_note(cause, f"Other parts are empty because of {others[0]}{more}.")
    by_step = {link.position: link for link in links if link.position != cause.position}
    return shortened([*by_step.values(), cause])


def _back(trail: _Trail) -> _Onward:
    origin, step = trail.origin, trail.origin.step
    inputs, when = sources(origin), describe_when(step)
    if passes_on(origin) and inputs:
        yield trail.to(inputs[-1]).through(_choice_at(origin))
    elif Trait.GATHERS in step.traits and is_empty(inputs[1]):
        yield trail.to(inputs[1], link_to(origin, f"{step.path} had no indices to gather{when}."))
    elif Trait.FINDS in step.traits and (mask := ElementSet.where(inputs[0])):
        trail = trail.to(origin, link_to(origin, f"{step.path} found nothing true{when}."))
        yield from _decided(trail, mask, _Blame.KEPT_NOTHING)
    elif empty := [it for it in inputs if is_empty(it)]:
        yield from map(trail.to, empty)
    elif sized := list(_zero_sizes(trail)):
        yield from sized
    elif Trait.USES_ARRAY in step.traits and (flow := arguments(step).get("flow_in")):
        yield trail.to(flow)
    elif Trait.SUPPRESSES in step.traits:
        yield _suppressed(trail)
    else:
        yield from _made_empty(trail, inputs)


def _made_empty(trail: _Trail, inputs: list[Origin]) -> _Onward:
    origin, step = trail.origin, trail.origin.step
    is_fixed = not step.is_feed and all(map(is_constant, inputs))
    link = producer(origin)
    if Trait.MAKES_CONTAINER in step.traits:
        link = link_to(origin, f"{step.path} was made with no items, and none was added.")
    choices = trail.through(_guard_of(step)).choices if is_fixed else None
    yield _End(trail.to(origin, link), _Blame.CONSTANT if is_fixed else _Blame.COMPUTED)
    while choices:
        choice, choices = choices
        is_loop = choice.step.role is Role.LOOP_CONDITION or choice.step.site.body.role == "cond"
        note = "A loop never went round." if is_loop else "A branch left it so."
        if predicate := ElementSet.where(choice):
            onward = trail.to(origin, with_note(link, note))._replace(choices=None)
            yield from _decided(onward, predicate, _Blame.COMPUTED)


def _choice_at(origin: Origin) -> Output | None:
    """The predicate, if a value has just left a branch, or a loop that never went round."""
    step = origin.step
    if step.role in BRANCHING:
        return step.inputs()[0]
    if step.role is Role.SWITCH and isinstance(origin, Output):
        predicate = step.inputs()[1]
        is_loop = predicate is not None and predicate.step.role is Role.LOOP_CONDITION
        return None if is_loop and (origin.port or step.iteration.number) else predicate
    if step.role is Role.WHILE:
        loop = step.recording.top.innermost_at(step.index - 1).loop
        tested = loop and loop.number == 0 and loop_condition(step.recording, loop.visit)
        return latest(step.recording, tested.node, tested.port, step.index) if tested else None
    return None


def _guard_of(step: Step) -> Output | None:
    """A constant in a TF1 branch hangs from the branch's Switch by a control edge."""
    inputs = (maker(it).step for it in used_by(step))
    pivots = (pivot for it in (step, *inputs) for pivot in it.control_inputs())
    hops = (hop for it in pivots if it.role is Role.IDENTITY for hop in used_by(it))
    return next(filter(None, (_choice_at(it) for it in hops if it.step.role is Role.SWITCH)), None)


def _decided(trail: _Trail, truths: ElementSet, blame: _Blame) -> _Onward:
    """On to the comparison, and past it if it only noticed that something else was empty."""
    links, made = making_of(truths)
    trail, step = trail.to(made.origin, *links), made.origin.step
    onward: list[_Trail | _End] = []
    if made.value.size == 1 and step.traits & {Trait.COMPARES, Trait.CONNECTIVE, Trait.MEASURES}:
        for operand in used_by(step):
            if is_empty(operand):
                onward.append(trail.to(operand))
            elif zero := ElementSet.where(operand, is_integer_zero):
                found = _zero(trail, zero)
                onward += [it for it in found if isinstance(it, _Trail) or not it.blame]
    miss = nearest_miss(made)
    yield from onward or [_End(trail, blame, miss[0] if miss else math.inf)]


def is_integer_zero(x: Array) -> Array:
    return np.asarray(x == 0) if x.dtype.kind in "iu" else np.zeros(x.shape, bool)


def _zero_sizes(trail: _Trail) -> _Onward:
    """For an op that was asked for a size of zero, where each such zero was computed."""
    origin, step = trail.origin, trail.origin.step
    for name, source in arguments(step).items():
        is_data = only_moves(step) and name in _DATA
        if name in _NOT_SIZES or is_data or np.ndim(value_of(source)) > 1:
            continue
        if zeros := ElementSet.where(source, is_integer_zero):
            text = f"{step.path} was given 0 for its {name}{describe_when(step)}."
            for place in zeros.places[:MAX_LINKS]:
                zero = replace(zeros, places=np.array([place]))
                yield from _zero(trail.to(origin, link_to(origin, text)), zero)


def _zero(trail: _Trail, zero: ElementSet) -> _Onward:
    """Nothing, if it is a constant."""
    pending = [zero]
    while pending:
        links, made = making_of(pending.pop())
        origin, step = made.origin, made.origin.step
        inputs, here = sources(origin), trail.to(origin, *links)
        if made.value.dtype == bool:
            yield _End(here, _Blame.KEPT_NOTHING, (nearest_miss(made) or (math.inf,))[0])
        elif empty := [it for it in inputs if is_empty(it)]:
            yield trail.to(empty[0])
        elif Trait.USES_ARRAY in step.traits and (flow := arguments(step).get("flow_in")):
            yield trail.to(flow)
        elif Trait.MULTIPLIES in step.traits and (factors := behind(made, is_integer_zero)):
            pending.append(min(factors, key=lambda it: is_constant(it.origin)).first)
        elif Trait.REDUCES in step.traits and not (terms := behind(made)[0]).values.any():
            pending.append(terms)  # a count of what is true
        elif not is_constant(origin):
            yield _End(here, _Blame.COMPUTED)


def _suppressed(trail: _Trail) -> _End:
    origin, step = trail.origin, trail.origin.step
    named = {name: value_of(it) for name, it in arguments(step).items()}
    scores, floor = np.ravel(named["scores"]), np.ravel(named.get("score_threshold", -np.inf))[0]
    best = np.fmax.reduce(scores, initial=-np.inf)
    text = f"{step.path} kept none of {counted(len(scores), 'candidate')}{describe_when(step)}."
    if best > floor:
        most = next((name for name in named if name.startswith("max_output")), "")
        text += f" Its {most} is {describe_value(named[most])}." if most else " It may keep none."
    else:
        text += f" The largest score is {cell_text(best)}, and the threshold {cell_text(floor)}."
    gap = float(np.nan_to_num(float(floor) - float(best), nan=np.inf))
    return _End(trail.to(origin, link_to(origin, text)), _Blame.KEPT_NOTHING, gap)
