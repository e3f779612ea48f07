"""Where did this NaN start?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count as serial_numbers
from itertools import islice
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.provenance import (
    Origin,
    as_of,
    items_of,
    passes_on,
    sources,
    value_of,
)
from framewalk.debug.run import Run
from framewalk.debug.survey import first_nan
from framewalk.dtypes import Array
from framewalk.explain.answers import (
    Link,
    describe_places,
    link_to,
    no_value,
    shortened,
)
from framewalk.explain.elements import ElementSet, Keep, behind, carriers, distinct
from framewalk.explain.empty import empty_chain, is_empty
from framewalk.explain.making import element_call, making_of
from framewalk.graph.traits import Role, Trait
from framewalk.ops.state.tensor_list import TensorList
from framewalk.presentation.text import (
    cell_text,
    describe_call,
    describe_when,
)

_NUMBERINGS_KEPT = 8
_HOPS_TO_A_FILLER = 16
_STEPS_AT_ONCE = 512


class _Lead(NamedTuple):
    """Bad elements that reach those asked about."""

    these: ElementSet
    select: tuple[ElementSet, ElementSet] | None = None  # the last on the way, and its bad input


def _among_floats(test: Keep) -> Keep:
    return lambda x: test(x) if x.dtype.kind in "fcV" else np.zeros(x.shape, bool)


_is_nan, _is_infinite = _among_floats(np.isnan), _among_floats(np.isinf)


def nan_origin(run: Run, name: str) -> list[Link]:
    output = run.now.live_output(name)
    if output is None:
        return no_value(run.now, name)
    parts = [as_of(output.position, output)]
    if isinstance(output.value, TensorList):
        parts = [it for it in items_of(output, list(range(len(output.value)))) if it]
    return nan_chain(run, parts) or [link_to(output, f"{output.name} has no NaN or infinity.")]


def nan_chain(run: Run, origins: Sequence[Origin]) -> list[Link]:
    """Empty if these values are finite."""
    for test in (_is_nan, _is_infinite):
        if bad := [it for origin in origins if (it := ElementSet.where(origin, test))]:
            break
    else:
        return []
    changed = {change.step for change in run.spec.changes}
    seen, step = bad[0], bad[0].origin.step
    links = [link_to(seen, f"{step.path} has {_described(seen)}{describe_when(step)}.")]
    while bad:
        first = _first_of_run(bad, changed) if test is _is_nan else None
        lead, others = (_Lead(first), 0) if first else _source(bad, test, changed)
        born = lead.these
        if born.origin == seen.origin:
            links.clear()
        if born.origin.step.index in changed:
            text = f"A what-if gave {born.origin.step.path} {_described(born)}."
            return [*links, link_to(born, text)]
        if lead.select:
            return shortened([*links, *_masked(_chosen_from(*lead.select))])
        bad = _infinities_behind(born) if test is _is_nan else []
        test = _is_infinite
        links.append(_birth(born, others, is_last=not bad))
    if Trait.REDUCES in born.origin.step.traits and is_empty(x := sources(born.origin)[0]):
        return shortened([*links, *empty_chain(x)])  # the mean of nothing
    return links


def _is_meant(born: ElementSet) -> bool:
    return born.origin.step.role is Role.CONSTANT and not born.origin.step.is_feed


def _is_filler(bad: ElementSet) -> bool:
    """Whether a select's input is there to be bad, and is not data that had gone bad before."""
    *_, (made, _) = islice(carriers(bad.first), _HOPS_TO_A_FILLER)
    return _is_meant(made) or bool(np.isinf(bad.value).all())


def _first_of_run(bad: list[ElementSet], changed: set[int]) -> ElementSet | None:
    """The run's first NaN, if always taking the earliest input leads to it.

    It usually does, and one path through a long loop costs far less than all of them.
    """
    count = lru_cache(_NUMBERINGS_KEPT)(np.arange)
    while bad:
        check_cancelled()
        these = min(bad, key=lambda it: it.origin.step.index)
        step = these.origin.step
        if not these.is_exact or _is_meant(these):
            return None
        bad = [] if step.index in changed else behind(these, _is_nan, count)
    for start in range(0, step.index, _STEPS_AT_ONCE):
        check_cancelled()
        if first_nan(step.recording, range(start, min(start + _STEPS_AT_ONCE, step.index))):
            return None
    return these


def _source(start: list[ElementSet], test: Keep, changed: set[int]) -> tuple[_Lead, int]:
    """The earliest step whose bad elements reach these, and how many other steps' do too.

    A constant comes after anything that was computed or fed. Steps are visited newest first, so
    each is visited once, with all that is asked of it.
    """
    waiting: dict[Origin, list[_Lead]] = {}
    order: list[tuple[int, int, Origin]] = []
    serials, count = serial_numbers(), lru_cache(_NUMBERINGS_KEPT)(np.arange)

    def wait(lead: _Lead) -> None:
        origin = lead.these.origin
        if origin not in waiting:
            heappush(order, (-origin.step.index, next(serials), origin))
        waiting.setdefault(origin, []).append(lead)

    for these in start:
        wait(_Lead(these))
    best: dict[int, _Lead] = {}
    births = 0
    while order:
        check_cancelled()
        these, select = _merged(waiting.pop(heappop(order)[2]))
        step = these.origin.step
        earlier = [] if step.index in changed else behind(these, test, count)
        for source in earlier:
            wait(_Lead(source, (these, source) if Trait.SELECTS in step.traits else select))
        if not earlier:
            select = select if select and _is_meant(these) and _is_filler(select[1]) else None
            rank = (1 if select else 2) if _is_meant(these) else 0
            best[rank] = _Lead(these, select)
            births += rank == 0
    return best[min(best)], max(births - 1, 0)


def _merged(leads: list[_Lead]) -> _Lead:
    if len(leads) == 1:
        return leads[0]
    these = leads[0].these
    places = distinct(np.concatenate([it.these.places for it in leads]), these.value.size)
    is_exact = any(it.these.is_exact for it in leads)
    select = next((it.select for it in reversed(leads) if it.select), None)
    return _Lead(replace(these, places=places, is_exact=is_exact), select)


def _condition(select: ElementSet) -> tuple[Origin, Array]:
    """A select's condition, and which of its elements chose each of these."""
    condition, shape = sources(select.origin)[0], select.value.shape
    picks = value_of(condition)
    numbers = np.arange(picks.size).reshape(picks.shape)
    if Trait.SELECTS_ROWS in select.origin.step.traits:
        numbers = numbers.reshape(picks.shape + (1,) * (len(shape) - picks.ndim))
    return condition, np.asarray(np.broadcast_to(numbers, shape).flat[select.places])


def _chosen_from(select: ElementSet, source: ElementSet) -> ElementSet:
    condition, deciding = _condition(select)
    picks, (_, if_true, if_false) = value_of(condition).flat[deciding], sources(select.origin)
    taken = np.where(picks, source.origin == if_true, source.origin == if_false)
    return replace(select, places=select.places[taken])


def _masked(select: ElementSet) -> list[Link]:
    """A select put a constant's bad value there, so its mask is the cause."""
    step, (condition, deciding) = select.origin.step, _condition(select)
    picks = value_of(condition)
    mask = ElementSet(condition, picks, distinct(deciding, picks.size))
    put = f"put {cell_text(select.values[0])}{describe_places(select)}{describe_when(step)}"
    text = f"{step.path} {put}, as its mask is {cell_text(mask.values[0])} there."
    return [link_to(select, text), *making_of(mask).links]


def _infinities_behind(born: ElementSet) -> list[ElementSet]:
    if Trait.MIXES_ROWS in born.origin.step.traits:  # where -Inf does no harm, but in a whole row
        return behind(born, _among_floats(lambda x: x == np.inf)) or behind(born, _is_infinite)
    return behind(born, _is_infinite)


def _described(bad: ElementSet) -> str:
    return ("NaN" if np.isnan(bad.values[0]) else "infinity") + describe_places(bad)


def _birth(born: ElementSet, others: int, *, is_last: bool) -> Link:
    origin, step, bad = born.origin, born.origin.step, _described(born)
    inputs, when = list(map(value_of, sources(origin))), describe_when(step)
    if step.is_feed or not (step.site.node.inputs or inputs):
        text = f"{step.path} {'was fed' if step.is_feed else 'already holds'} {bad}."
    elif passes_on(origin) or not all(isinstance(x, np.ndarray) for x in inputs):
        text = f"{step.path} gave {bad}{when}. Framewalk cannot follow it further back."
    elif call := element_call(born):
        text = f"{step.path} made {bad}{when}, from {call}.{_zero_note(born) if is_last else ''}"
    else:
        text = f"{step.path} made {bad}{when}, in {describe_call(step)}.{_range_note(born)}"
    if others and not born.is_exact:
        text += (
            f" It is the earliest of {others + 1:,} steps that may be to blame:"
            " an op on the way does not tell which elements it used."
        )
    return link_to(born, text)


def _zero_note(born: ElementSet) -> str:
    """Whose the zero is, in a logarithm or a division."""
    operands = behind(born.first)
    is_telling = Trait.DIVIDES in born.origin.step.traits or len(operands) == 1
    if is_telling and operands[-1].values[0] == 0:
        return f" The 0 is from {making_of(operands[-1]).made.origin.step.path}."
    return ""


def _range_note(born: ElementSet) -> str:
    operands = [it.values for it in behind(born.first) if it.is_exact]
    reals = [x.astype(np.float64) for x in operands if x.dtype.kind in "fV"]
    if not reals:
        return ""
    low, high = cell_text(min(x.min() for x in reals)), cell_text(max(x.max() for x in reals))
    return f" Its inputs there {f'are all {low}' if low == high else f'run from {low} to {high}'}."
