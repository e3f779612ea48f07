"""What every answer is made of: a short chain of links, from the effect back to the cause."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from framewalk.debug.moment import Moment
from framewalk.debug.provenance import Origin, Write, maker, value_of
from framewalk.debug.steps import Output, Step
from framewalk.explain.elements import ElementSet
from framewalk.graph.traits import Role, Trait
from framewalk.presentation.text import (
    describe_call,
    describe_indices,
    describe_value,
    describe_when,
)
from framewalk.wording import counted

MAX_LINKS = 8


class Spot(NamedTuple):
    """One element of a tensor."""

    shape: tuple[int, ...]
    place: tuple[int, ...]

    @classmethod
    def at(cls, shape: tuple[int, ...], flat: int) -> Self:
        return cls(shape, tuple(map(int, np.unravel_index(flat, shape))))


@dataclass(frozen=True)
class Link:
    """One step of an explanation."""

    text: str
    node: str  # the path to select
    position: int | None = None  # where to move; None for a node that did not run
    tensor: str | None = None  # what to show there
    spot: Spot | None = field(default=None, repr=False)  # the first element that it is about


def link_to(place: Origin | Step | ElementSet, text: str) -> Link:
    if isinstance(place, ElementSet):
        return replace(
            link_to(place.origin, text), spot=Spot.at(place.value.shape, place.places[0])
        )
    step = place if isinstance(place, Step) else place.step
    return Link(text, step.path, step.position, place.name if isinstance(place, Output) else None)


def no_value(moment: Moment, name: str) -> list[Link]:
    site, _ = moment.requests.find(name)
    return [Link(f"{site.path} has had no value so far.", site.path)]


def producer(origin: Origin) -> Link:
    """The link to where a value was computed."""
    made = maker(origin)
    step, shown = made.step, describe_value(value_of(made))
    if step.is_feed:
        return link_to(made, f"{step.path} was fed {shown}.")
    if not step.site.node.inputs:
        return link_to(made, f"{step.path} ({step.op}) holds {shown}.")
    return link_to(
        made, f"{step.path} computed {describe_call(step)} = {shown}{describe_when(step)}."
    )


def crossing(origin: Origin) -> Link | None:
    """Of the steps that only hand a value on, those that are worth a line."""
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
    return link_to(origin, f"{step.path} {did}{describe_when(step)}.")


def with_note(link: Link, note: str) -> Link:
    return replace(link, text=f"{link.text} {note}")


def shortened(links: Sequence[Link]) -> list[Link]:
    """A long chain loses its middle, and says so."""
    if len(links) <= MAX_LINKS:
        return list(links)
    half = MAX_LINKS // 2
    note = f"The trail goes on through {counted(len(links) - MAX_LINKS, 'more step')}."
    return [*links[: half - 1], with_note(links[half - 1], note), *links[-half:]]


def describe_places(these: ElementSet) -> str:
    """Such as " throughout", " throughout [137,:]" or " at element [2]"; empty for a scalar."""
    shape, count = these.value.shape, len(these.places)
    if count == these.value.size:
        return " throughout" if count > 1 else ""
    first, last = (np.unravel_index(place, shape) for place in these.places[[0, -1]])
    box = tuple(low if low == high else slice(None) for low, high in zip(first, last, strict=True))
    mask = these.mask
    if count > 1 and mask[box].size == count and mask[box].all():
        return f" throughout [{','.join(':' if isinstance(i, slice) else str(i) for i in box)}]"
    return f" at {describe_indices(mask)}"
