"""Where chosen elements, such as a bad index or the false part of a mask, got their values."""

from typing import NamedTuple

import numpy as np

from framewalk.debug.provenance import Write, passes_on, used_by, value_of
from framewalk.explain.answers import Link, crossing, describe_places, link_to, producer
from framewalk.explain.elements import ElementSet, behind, carriers
from framewalk.graph.traits import Trait
from framewalk.presentation.text import cell_text, describe_call, describe_when


class Making(NamedTuple):
    """The way back from some elements to the op that computed them."""

    links: list[Link]  # the last is that op's
    made: ElementSet


def making_of(these: ElementSet) -> Making:
    links = []
    for made, is_split in carriers(these):
        step = made.origin.step
        if is_split:
            text = f"{step.path} has them from several inputs{describe_when(step)}."
            links.append(link_to(made.origin, f"{text} This follows the one that gives the most."))
        elif Trait.PICKS_EXTREME in step.traits:
            links.append(_computed(made))
        elif isinstance(made.origin, Write) and (link := crossing(made.origin)):
            links.append(link)
    last = _computed(made)
    return Making([*(link for link in links if link != last), last], made)


def element_call(these: ElementSet) -> str | None:
    """Such as "Sqrt(-1)", for the first element, if it has one operand in each input."""
    step, operands = these.origin.step, behind(these.first)
    is_plain = len(operands) == len(step.site.node.inputs) and not passes_on(these.origin)
    if operands and is_plain and all(it.is_exact and len(it.places) == 1 for it in operands):
        return f"{step.op}({', '.join(cell_text(it.values[0]) for it in operands)})"
    return None


def _computed(made: ElementSet) -> Link:
    origin, step = made.origin, made.origin.step
    if made.value.size == 1:
        return producer(origin)
    values, when, where = made.values, describe_when(step), describe_places(made)
    is_uniform = bool((values == values[0]).all())
    shown = cell_text(values[0]) + ("" if is_uniform else " and others")
    if step.is_feed or not step.site.node.inputs:
        did = "was fed" if step.is_feed else f"({step.op}) holds"
        return link_to(made, f"{step.path} {did} {shown}{where}.")
    text = f"{step.path} gave {shown}{where}{when}"
    if is_uniform and len(values) > 1 and (miss := nearest_miss(made)):
        return link_to(made, f"{text}. The nearest to {cell_text(not values[0])} was {miss[1]}.")
    call = element_call(made)
    how = f"in {describe_call(step)}" if call is None else f"from {call}"
    return link_to(made, f"{text}, {'the first ' * bool(call and len(values) > 1)}{how}.")


def nearest_miss(made: ElementSet) -> tuple[float, str] | None:
    """For a comparison of numbers, the least gap between its sides, and the call that had it."""
    step = made.origin.step
    if Trait.COMPARES not in step.traits or step.is_feed:
        return None
    sides = list(map(value_of, used_by(step)))
    if any(side.dtype.kind not in "iufV" for side in sides):
        return None
    left, right = (np.broadcast_to(side, made.value.shape).flat[made.places] for side in sides)
    with np.errstate(all="ignore"):
        gaps = np.abs(left.astype(np.float64) - right.astype(np.float64))
    gaps[np.isnan(gaps)] = np.inf
    best = gaps.argmin()
    return float(gaps[best]), f"{step.op}({cell_text(left[best])}, {cell_text(right[best])})"
