"""Follows a NaN or an infinity back to the op that made it."""

from typing import NamedTuple

import numpy as np

from framewalk.debug.numerics import Test, offending
from framewalk.debug.provenance import Origin, sources
from framewalk.debug.steps import Output
from framewalk.dtypes import Array
from framewalk.graph.traits import Trait
from framewalk.ops.values import Value


class Taint(NamedTuple):
    """The NaN or infinite elements of one recorded value."""

    origin: Origin
    test: Test  # np.isnan or np.isinf
    mask: Array  # the elements that matter


def value_of(origin: Origin) -> Value:
    """A handle to a variable that this run has not written stands for the variable's value."""
    return origin.contents_at(origin.position) if isinstance(origin, Output) else origin.value


def taint_of(origin: Origin) -> Taint | None:
    value = value_of(origin)
    for test in (np.isnan, np.isinf):
        if (mask := offending(value, test)) is not None:
            return Taint(origin, test, mask)
    return None


def births(taint: Taint) -> list[Taint]:
    """Where the NaN was made and, if an infinity led to it, where that was. Oldest last."""
    found: list[Taint] = []
    while True:
        if earlier := _inherited(taint, taint.test):
            taint = earlier
            continue
        found.append(taint)
        earlier = _inherited(taint, np.isinf) if taint.test is np.isnan else None
        if earlier is None:
            return found
        taint = earlier


def _inherited(taint: Taint, test: Test) -> Taint | None:
    """The source whose bad elements reach the ones that matter. Of several, the earliest."""
    candidates = []
    for source in sources(taint.origin):
        mask = offending(value_of(source), test)
        if mask is not None and (mask := _reaching(taint, source, mask)).any():
            candidates.append(Taint(source, test, mask))
    return min(candidates, key=lambda candidate: candidate.origin.step.index, default=None)


def _reaching(taint: Taint, source: Origin, mask: Array) -> Array:
    """Only for an op that works element by element can some bad inputs be ruled out."""
    step, matters = taint.origin.step, taint.mask
    if Trait.SELECTS in step.traits:
        matters = matters & _chosen(taint, source)
    elif Trait.KEEPS_PLACES not in step.traits:
        return mask
    try:
        reached = np.broadcast_to(mask, matters.shape) & matters
    except ValueError:
        return mask
    return reached if reached.shape == mask.shape or not reached.any() else mask


def _chosen(taint: Taint, source: Origin) -> Array:
    """Where a Select takes its elements from `source`."""
    condition, if_true, if_false = sources(taint.origin)
    picks = np.asarray(condition.value)
    if Trait.SELECTS_ROWS in taint.origin.step.traits:
        picks = picks.reshape(picks.shape + (1,) * (taint.mask.ndim - picks.ndim))
    return (picks & (source == if_true)) | (~picks & (source == if_false))
