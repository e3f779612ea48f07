"""From what the user asks to see to a finished picture, reusing each stage that still holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from framewalk.graph.calls import Body
from framewalk.graph.layers import Layers
from framewalk.graph.naming import Naming
from framewalk.graph.types import TensorType
from framewalk.layout.aside import DEFAULT_ASIDE, Aside, changed_aside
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
    errors: Mapping[str, float] = field(default_factory=dict)  # by path
    influences: Mapping[str, float] = field(default_factory=dict)  # the same
    naming: Naming | None = None  # of the signature to draw
    layers: Layers | None = None  # of that signature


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
    opened = _opened(request, hierarchy, last.hierarchy if last else hierarchy)
    if last is not None and last.hierarchy is not hierarchy:
        last = None
    revealed = [item for name in request.reveal if (item := hierarchy.find(name))]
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
    shading = shade(
        hierarchy,
        diagram,
        request.colour_by,
        request.types,
        request.costs,
        request.errors,
        request.influences,
    )
    return Picture(hierarchy, opened, focus, traced, diagram, shading)


def _opened(request: PictureRequest, hierarchy: Hierarchy, before: Hierarchy) -> frozenset[str]:
    if request.expand_all:
        return frozenset(hierarchy.groups)
    if request.opened is None:
        return hierarchy.first_view
    opened = request.opened | before.wrappers  # what was in sight stays so when they come back
    was_saved_wrapped = not request.opened.isdisjoint(before.wrappers)
    is_new = before.naming.key != hierarchy.naming.key and opened.isdisjoint(hierarchy.groups)
    if was_saved_wrapped or is_new:
        opened |= hierarchy.first_view
    return opened - hierarchy.wrappers


def _hierarchy(request: PictureRequest, last: Picture | None) -> Hierarchy:
    wanted = (request.root, request.raw, request.aside)
    hierarchy = last.hierarchy if last else None
    if (
        hierarchy is None
        or (hierarchy.root, hierarchy.raw, hierarchy.aside) != wanted
        or hierarchy.naming.key != (request.naming.key if request.naming else "")
    ):
        hierarchy = Hierarchy(*wanted, request.naming, request.layers)
    needed = {hierarchy.role_of(name) for name in request.reveal if not hierarchy.find(name)}
    aside = request.aside
    for role in aside & needed:
        aside = changed_aside(aside, role, False)
    if aside != request.aside:
        return Hierarchy(request.root, request.raw, aside, request.naming, request.layers)
    return hierarchy
