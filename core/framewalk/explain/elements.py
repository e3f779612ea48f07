"""Some elements of a recorded value, and the elements that they were made from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug import provenance
from framewalk.debug.provenance import Origin, Write, passes_on, sources, trace, value_of
from framewalk.debug.steps import Output, Step
from framewalk.dtypes import Array
from framewalk.explain.reach import Counter, Query, mask_of, only_moves, reaches
from framewalk.graph.traits import BRANCHING, LITERALS, Role, Trait
from framewalk.ops.values import Value

Keep = Callable[[Array], Array]  # an element-wise test

_HOPS_TO_A_CONSTANT = 64
_SPARSE = 32  # with fewer than one element in this many, sorting them beats making a mask
_VOTING = frozenset({Trait.PICKS_EXTREME, Trait.AND, Trait.OR})
_KEEPING = frozenset({Trait.CONVERTS, Trait.PICKS_EXTREME, Trait.CONNECTIVE})


@dataclass(frozen=True, eq=False)
class ElementSet:
    """Chosen elements of one recorded tensor."""

    origin: Origin
    value: Array
    places: Array  # flat indices, in order
    is_exact: bool = True  # False if some of them may have had no part in the effect

    @classmethod
    def where(cls, origin: Origin, keep: Keep | None = None) -> "ElementSet | None":
        """Those that pass a test, or all. None if there are none."""
        return _chosen(origin, value_of(origin), np.array(True), keep)

    @property
    def mask(self) -> Array:
        return mask_of(self.places, self.value.shape)

    @property
    def values(self) -> Array:
        return np.asarray(self.value.flat[self.places])

    @property
    def first(self) -> "ElementSet":
        return replace(self, places=self.places[:1])


def distinct(places: Array, size: int) -> Array:
    if len(places) < 2:
        return places
    is_sparse = len(places) * _SPARSE < size
    return np.unique(places) if is_sparse else np.flatnonzero(mask_of(places, (size,)))


def _chosen(origin: Origin, value: Array, reach: Array, keep: Keep | None) -> ElementSet | None:
    if not isinstance(value, np.ndarray):
        return None
    if reach.dtype == bool:
        places = np.flatnonzero(
            np.broadcast_to(reach if keep is None else reach & keep(value), value.shape)
        )
    else:
        places = reach if keep is None else reach[keep(value.flat[reach])]
    return ElementSet(origin, value, places) if len(places) else None


def behind(
    these: ElementSet, keep: Keep | None = None, count: Counter = np.arange
) -> list[ElementSet]:
    """The elements of each input that went into these, and that pass a test."""
    origin, places = these.origin, these.places
    step, is_exact = origin.step, True
    slots = provenance.slots_read(origin) if isinstance(origin, Output) else None
    if (slots or isinstance(origin, Write)) and not provenance.is_row_wise(step):
        parts, is_exact = [(it, value_of(it), np.array(True)) for it in sources(origin)], False
    elif passes_on(origin):
        parts = list(_handed_on(these))
    elif slots:
        parts = list(_in_slots(these, slots))
    else:
        inputs = sources(origin)
        values = list(map(value_of, inputs))
        port = origin.port if isinstance(origin, Output) else 0
        query = Query(step.site.node, port, these.value.shape, places, values, count)
        found, is_exact = reaches(query)
        parts = [
            (it, x, at if at is places or at.dtype == bool else distinct(at, np.size(x)))
            for it, x, at in zip(inputs, values, found, strict=True)
            if at is not None
        ]
    earlier = [it for part in parts if (it := _chosen(*part, keep))]
    if step.traits & _VOTING or {Trait.CONNECTIVE, Trait.REDUCES} <= step.traits:
        earlier = _that_won(these, earlier)
    return (
        earlier if is_exact and these.is_exact else [replace(it, is_exact=False) for it in earlier]
    )


def _handed_on(these: ElementSet) -> Iterator[tuple[Origin, Array, Array]]:
    origin, places = these.origin, these.places
    for source in sources(origin)[-1:]:
        if isinstance(origin, Write) and origin.log.kind != "variable":
            places = places + provenance.start_within(origin, source)
        value = value_of(source)
        if isinstance(value, np.ndarray) and places[-1] < value.size:  # a what-if may resize it
            yield source, value, places


def _in_slots(
    these: ElementSet, slots: list[Write | None]
) -> Iterator[tuple[Origin, Array, Array]]:
    """Stacked or joined, the items lie one after another."""
    items: list[tuple[Write | None, Value]] = [
        (write, write.value if write else None) for write in slots
    ]
    rest = these.value.size - sum(np.size(value) for write, value in items if write)
    unset = rest // max(slots.count(None), 1)  # such an item reads as zeros
    start = 0
    for write, value in items:
        check_cancelled()
        size = np.size(value) if write else unset
        low, high = np.searchsorted(these.places, (start, start + size))
        if write and low < high:
            yield write, value, these.places[low:high] - start
        start += size


def _that_won(these: ElementSet, earlier: list[ElementSet]) -> list[ElementSet]:
    """Of a maximum, an `and` and the like, only operands that equal the result had a say."""
    results = these.values
    won = []
    for it in earlier:
        values = it.values
        if len(places := it.places[np.isin(values, results) | (values != values)]):
            won.append(replace(it, places=places))
    return won


def is_constant(origin: Origin) -> bool:
    """Whether a value was in the model before the run, or is only such values rearranged."""
    pending = [origin]
    for _ in range(_HOPS_TO_A_CONSTANT):
        *hops, made = islice(trace(pending.pop()), _HOPS_TO_A_CONSTANT)
        step = made.step
        if step.is_feed or any(_ends_branch(hop.step) for hop in hops):
            return False
        if only_moves(step) or Trait.CONVERTS in step.traits:
            pending += sources(made)
        elif step.role not in LITERALS or isinstance(made, Write):
            return False
        if not pending:
            return True
    return False


def _ends_branch(step: Step) -> bool:
    return step.role in BRANCHING or (step.role is Role.MERGE and None not in step.inputs())


def carriers(these: ElementSet) -> Iterator[tuple[ElementSet, bool]]:
    """These, and back through ops that only hand them on, to the op that computed them.

    With each comes whether the elements have several sources there. The way then leads on to one
    that was computed, and that supplies the most.
    """
    while True:
        check_cancelled()
        origin, step = these.origin, these.origin.step
        hands_on = passes_on(origin) or only_moves(step) or step.traits & _KEEPING
        is_read = isinstance(origin, Output) and not hands_on and provenance.slots_read(origin)
        earlier = behind(these) if hands_on or is_read else []
        if len(earlier) < 2:
            yield these, False
        else:
            earlier.sort(key=lambda it: (-_share(these, it), is_constant(it.origin)))
            yield these, _share(these, earlier[0]) < 1
        if not earlier:
            return
        these = earlier[0]


def _share(these: ElementSet, source: ElementSet) -> float:
    """How many of some elements one source accounts for, as a fraction."""
    traits = these.origin.step.traits
    if Trait.KEEPS_PLACES in traits:
        equal = np.broadcast_to(source.value, these.value.shape).flat[these.places] == these.values
        return float(equal.mean())
    return min(len(source.places) / len(these.places), 1)
