"""Which sizes conflict at a failed step, and which op gave each to its tensor."""

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.provenance import (
    Origin,
    passes_on,
    sources,
    used_by,
    value_of,
)
from framewalk.debug.steps import Step
from framewalk.explain.elements import ElementSet, behind, is_constant
from framewalk.explain.reach import channel_axis, gathered_axis, labels_of, only_moves, terms_of
from framewalk.graph.traits import Trait

_ALIGNED = frozenset({Trait.KEEPS_PLACES, Trait.SELECTS})
_PRODUCTS = frozenset({Trait.MULTIPLIES_MATRICES, Trait.CONTRACTS})


class Extent(NamedTuple):
    """One axis of a recorded tensor."""

    origin: Origin
    axis: int

    @property
    def size(self) -> int:
        return int(value_of(self.origin).shape[self.axis])


def conflict(step: Step) -> tuple[Extent, Extent] | None:
    """Two axes that should have had one size, for the ops whose axes are known to pair up."""
    axes = list(_labelled(step))
    stretches = bool(step.traits & _ALIGNED)
    for (label, one), (other_label, other) in combinations(axes, 2):
        if label == other_label and one.size != other.size:
            broadcasts = stretches or (bool(step.traits & _PRODUCTS) and isinstance(label, int))
            if not broadcasts or 1 not in (one.size, other.size):
                return one, other
    return None


def _labelled(step: Step) -> Iterator[tuple[Hashable, Extent]]:
    inputs, node = used_by(step), step.site.node
    ranks = [np.ndim(value_of(it)) for it in inputs]
    labels: list[Sequence[Hashable]] = []
    if step.traits & _PRODUCTS:
        labels = list(map(labels_of, terms_of(node), ranks))
    elif step.traits & _ALIGNED:
        labels = [range(-rank, 0) for rank in ranks]
    elif Trait.ADDS_BIAS in step.traits:
        labels = [range(ranks[0]), [channel_axis(node, ranks[0])]]
    elif Trait.CONCATENATES in step.traits and ranks.count(0) == 1 and len(set(ranks)) == 2:
        joined = value_of(inputs[ranks.index(0)]).item() % max(ranks)
        labels = [[object() if it == joined else it for it in range(rank)] for rank in ranks]
    for origin, rank, own in zip(inputs, ranks, labels, strict=False):
        if len(own) == rank:
            yield from ((label, Extent(origin, axis)) for axis, label in enumerate(own))


def sizer(extent: Extent) -> Extent:
    """Back through the ops that keep an axis, to the one that gave it its size."""
    while earlier := list(_carried(extent)):
        check_cancelled()
        extent = min(earlier, key=lambda it: len(earlier) > 1 and is_constant(it.origin))
    return extent


def _carried(extent: Extent) -> Iterator[Extent]:
    origin, axis = extent
    step, value, inputs = origin.step, value_of(origin), sources(origin)
    alike = [it for it in inputs if np.shape(value_of(it)) == value.shape]
    if alike and (passes_on(origin) or not only_moves(step)) and not step.traits & _PRODUCTS:
        yield from (Extent(it, axis) for it in alike)
        return
    if Trait.GATHERS in step.traits and Trait.TAKES_COORDINATES not in step.traits:
        values = list(map(value_of, inputs))
        start, batch = gathered_axis(step.site.node, values)
        if 0 <= axis - start < values[1].ndim - batch:
            yield Extent(inputs[1], axis - start + batch)
            return
    if value.size == 0 or extent.size == 1:
        return
    # An input's axis is this one if its two ends lie behind this one's.
    last = (extent.size - 1) * math.prod(value.shape[axis + 1 :])
    firsts, lasts = (behind(ElementSet(origin, value, np.array([place]))) for place in (0, last))
    for low, high in product(firsts, lasts):
        if low.origin == high.origin and (shape := low.value.shape):
            lows, highs = (np.unravel_index(it.places, shape) for it in (low, high))
            for own, size in enumerate(shape):
                if size == extent.size and not lows[own].any() and (highs[own] == size - 1).all():
                    yield Extent(low.origin, own)


def shaper(origin: Origin) -> Origin:
    """Back through the ops that keep a whole shape, to the one that made it."""
    while passes_on(origin) or origin.step.traits & _ALIGNED:
        check_cancelled()
        shape = np.shape(value_of(origin))
        alike = [it for it in sources(origin) if np.shape(value_of(it)) == shape]
        if not alike:
            break
        origin = min(alike, key=lambda it: len(alike) > 1 and is_constant(it))
    return origin
