"""From what the user asks to see to a finished picture, reusing each stage that still holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from framewalk.graph.calls import Body
from framewalk.graph.types import TensorType
from framewalk.layout.aside import DEFAULT_ASIDE, Aside
from framewalk.layout.diagram import Diagram, lay_out
from framewalk.layout.hierarchy import Hierarchy
from framewalk.layout.items import Item
from framewalk.layout.shading import ColourBy, NodeCosts, Shading, shade
from framewalk.layout.tracing import Trace, trace


class Focus(NamedTuple):
    """The trace that a picture shows."""

    kind: Trace
    names: tuple[str, ...]
    isolates: bool  # or only highlights


@dataclass(frozen=True, eq=False)
class PictureRequest:
    """Everything that decides how a model is drawn."""

    root: Body
    raw: bool = False
    aside: frozenset[Aside] = DEFAULT_ASIDE
    opened: frozenset[str] | None = None  # None for the first view
    expand_all: bool = False
    reveal: tuple[str, ...] = ()  # nodes or groups to open the way to, even if set aside
    focus: Focus | None = None
    colour_by: ColourBy = ColourBy.FAMILY
    types: Mapping[str, TensorType] = field(default_factory=dict)
    costs: NodeCosts = field(default_factory=lambda: NodeCosts({}, {}))


@dataclass(frozen=True, eq=False)
class Picture:
    """A model laid out and coloured, ready to paint."""

    hierarchy: Hierarchy
    opened: frozenset[str]
    focus: Focus | None
    traced: frozenset[Item] | None
    diagram: Diagram
    shading: Shading

    @property
    def only(self) -> frozenset[Item] | None:
        return self.traced if self.focus and self.focus.isolates else None


def compose(request: PictureRequest, last: Picture | None = None) -> Picture:
    hierarchy = _hierarchy(request, last)
    if last is not None and last.hierarchy is not hierarchy:
        last = None
    revealed = [item for name in request.reveal if (item := hierarchy.find(name))]
    opened = hierarchy.first_view if request.opened is None else request.opened
    if request.expand_all:
        opened = frozenset(hierarchy.groups)
    opened |= {group.key for item in revealed for group in item.ancestors() if group.key}
    focus, traced = request.focus, None
    if focus is not None:
        is_same = last is not None and last.focus == focus
        traced = last.traced if last and is_same else trace(hierarchy, focus.kind, focus.names)
        if focus.isolates and not (traced and traced.issuperset(revealed)):
            focus = traced = None
    only = traced if focus and focus.isolates else None
    if last is not None and last.opened == opened and last.only is only:
        diagram = last.diagram
    else:
        diagram = lay_out(hierarchy, opened, only)
    shading = shade(hierarchy, diagram, request.colour_by, request.types, request.costs)
    return Picture(hierarchy, opened, focus, traced, diagram, shading)


def _hierarchy(request: PictureRequest, last: Picture | None) -> Hierarchy:
    wanted = (request.root, request.raw, request.aside)
    hierarchy = last.hierarchy if last else None
    if hierarchy is None or (hierarchy.root, hierarchy.raw, hierarchy.aside) != wanted:
        hierarchy = Hierarchy(*wanted)
    needed = {hierarchy.role_of(name) for name in request.reveal if not hierarchy.find(name)}
    if needed & request.aside:
        return Hierarchy(request.root, request.raw, request.aside - needed)
    return hierarchy
