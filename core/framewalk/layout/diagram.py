"""Lays out what is open: each group on its own, innermost first, joined through ports."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from framewalk.cancellation import check_cancelled
from framewalk.layout.captions import Caption, Line, closed_caption, open_caption, text_width
from framewalk.layout.edges import Edge, Net, unroute_hubs, visible_edges
from framewalk.layout.hierarchy import Hierarchy
from framewalk.layout.items import ALWAYS_OPEN, ROWS, Flow, Item, Kind, fork
from framewalk.layout.layered import BORDER, Arrangement, Block, LayeredGraph, Point, Wire, arrange
from framewalk.layout.metrics import DETAIL_SIZE, LABEL_HEIGHT, TITLE_HEIGHT, TURN_RADIUS

_LABEL_DROP = 4.0  # from a box to the labels under it
_LABEL_WIDTH = 112.0
_BUNDLE_LABEL_WIDTH = 72.0
_PLAIN_OUTLET_WIDTH = 16.0
_PADDING = 14.0
_RUN_NOTE_WIDTH = 60.0  # lets a loop's header hold its iteration
_TURN_SPACING = 6.0  # between back edges, where they turn round


class Box(NamedTuple):
    """An item's place and caption in a diagram."""

    item: Item
    x: float
    y: float
    width: float
    height: float
    caption: Caption
    is_open: bool


class Label(NamedTuple):
    """The room for the type of what leaves a box."""

    x: float
    y: float
    width: float
    net: Net


@dataclass
class Diagram:
    """The positions of all the boxes and edges that are on show."""

    width: float = 0.0
    height: float = 0.0
    boxes: dict[Item, Box] = field(default_factory=dict)  # a group before what it holds
    edges: list[Edge] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def box_for(self, item: Item | None) -> Box | None:
        """The item's box, or that of the closed group that hides it."""
        while item is not None and item not in self.boxes:
            item = item.parent
        return None if item is None else self.boxes[item]


def lay_out(
    hierarchy: Hierarchy,
    opened: Set[str],
    only: Set[Item] | None = None,
) -> Diagram:
    """`opened` holds the keys of groups. `only` must include the groups around its items."""
    return _Layout(hierarchy, opened, only).run()


@dataclass
class _Plan:
    """One open group's problem, as it is gathered, and then its solution."""

    children: list[Item]
    wires: dict[Wire, int] = field(default_factory=dict)
    above: dict[tuple[int, int], None] = field(default_factory=dict)
    turns: list[Edge] = field(default_factory=list)
    arrangement: Arrangement = field(init=False)
    inset: Point = (0.0, 0.0)  # of the contents within the group's box
    origin: Point = (0.0, 0.0)  # of the contents within the diagram


class _Leg(NamedTuple):
    """The stretch of an edge that lies within one group."""

    plan: _Plan
    wire: int

    def points(self) -> list[Point]:
        left, top = self.plan.origin
        return [(left + x, top + y) for x, y in self.plan.arrangement.routes[self.wire]]


class _Layout:
    """Works out one `Diagram`, group by group."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        opened: Set[str],
        only: Set[Item] | None,
    ) -> None:
        self._hierarchy = hierarchy
        self._plans: dict[Item, _Plan] = {}  # outermost first
        self._shown_as: dict[Item, Item] = {}
        self._indices: dict[Item, int] = {}
        self._inlets: defaultdict[Item, dict[Hashable, int]] = defaultdict(dict)
        self._outlets: defaultdict[Item, dict[Hashable, int]] = defaultdict(dict)
        self._captions: dict[Item, Caption] = {}
        self._blocks: dict[Item, Block] = {}
        self._results: list[Net] = []  # that nothing reads, which are labelled all the same
        self._gather(hierarchy.top, opened, only)

    def _gather(self, group: Item, opened: Set[str], only: Set[Item] | None) -> None:
        check_cancelled()
        children = [c for c in self._hierarchy.children(group) if only is None or c in only]
        self._plans[group] = _Plan(children)
        for index, child in enumerate(children):
            self._indices[child] = index
            self._shown_as[child] = child
            if self._hierarchy.is_open(child, opened):
                self._gather(child, opened, only)
            elif child.is_group:
                inside = self._hierarchy.walk(child)
                self._shown_as.update({i: child for i in inside if only is None or i in only})

    def run(self) -> Diagram:
        edges = visible_edges(self._hierarchy.links, self._shown_as)
        notes = unroute_hubs(edges)
        legs = [self._plan_edge(edge) for edge in edges]
        for group, plan in reversed(self._plans.items()):
            check_cancelled()
            self._solve(group, plan, notes)
        top = self._plans[self._hierarchy.top].arrangement
        diagram = Diagram(top.width, top.height, edges=edges)
        for plan in self._plans.values():
            self._place(plan, diagram)
        returns = {}
        for edge, (down, up) in zip(edges, legs, strict=True):
            check_cancelled()
            edge.points = _way_down(edge, down, diagram)
            if up:
                returns[edge] = _from_box(diagram.boxes[edge.target], up)[::-1]
        for plan in self._plans.values():
            _turn_round({edge: returns[edge] for edge in plan.turns})
        diagram.labels = self._labels(diagram)
        return diagram

    def _plan_edge(self, edge: Edge) -> tuple[list[_Leg], list[_Leg]]:
        """The legs that the edge runs down, and for a back edge, those that it then runs up."""
        check_cancelled()
        start, end = edge.source.lineage(), edge.target.lineage()
        depth = min(fork(start, end), len(start) - 1)
        plan = self._plans[start[depth - 1]]
        source, target = self._indices[start[depth]], self._indices[end[depth]]
        if target <= source and edge.flow is Flow.DATA:
            edge.flow = Flow.BACK
        if not edge.is_routed:
            if source < target:
                plan.above[source, target] = None
            return [], []
        down, outlet = self._way_out(start[depth:], edge.net)
        if source < target:
            inward, inlet = self._way_in(end[depth:], edge.net)
            across = _leg(plan, Wire(source, outlet, target, inlet), edge.net)
            return [*down, across, *inward], []
        up, return_port = self._way_out(end[depth:], edge)
        turn = len(plan.children) + len(plan.turns)
        plan.turns.append(edge)
        down.append(_leg(plan, Wire(source, outlet, turn, 0), edge.net))
        return down, [*up, _leg(plan, Wire(target, return_port, turn, 1), edge)]

    def _way_out(self, lineage: list[Item], net: Hashable) -> tuple[list[_Leg], int]:
        """From the last item out through the groups around it, and the port of the outermost."""
        item, legs = lineage[-1], []
        port = _port(self._outlets[item], net)
        for group in lineage[-2::-1]:
            outer = _port(self._outlets[group], net)
            wire = Wire(self._indices[item], port, BORDER, outer)
            legs.append(_leg(self._plans[group], wire, net))
            item, port = group, outer
        return legs, port

    def _way_in(self, lineage: list[Item], net: Net) -> tuple[list[_Leg], int]:
        item, legs = lineage[-1], []
        port = _port(self._inlets[item], net)
        for group in lineage[-2::-1]:
            outer = _port(self._inlets[group], net)
            wire = Wire(BORDER, outer, self._indices[item], port)
            legs.append(_leg(self._plans[group], wire, net))
            item, port = group, outer
        return legs[::-1], port

    def _solve(self, group: Item, plan: _Plan, notes: dict[Item, list[Line]]) -> None:
        for child in plan.children:
            if child not in self._plans:
                self._blocks[child] = self._closed_block(child, notes.get(child, []))
        turn = Block(2.0, len(plan.turns) * _TURN_SPACING, (0.0, 0.0), (), is_footer=True)
        blocks = (*(self._blocks[child] for child in plan.children), *(turn,) * len(plan.turns))
        plan.arrangement = arrange(LayeredGraph(blocks, tuple(plan.wires), tuple(plan.above)))
        if group is not self._hierarchy.top:
            self._blocks[group] = self._open_block(group, plan)

    def _closed_block(self, item: Item, notes: list[Line]) -> Block:
        caption = closed_caption(item, self._hierarchy)
        caption = self._captions[item] = caption._replace(lines=(*caption.lines, *notes))
        outlets = tuple(_label_width(net) or _PLAIN_OUTLET_WIDTH for net in self._outlets[item])
        if not outlets and (result := _unread_result(item)):
            self._results.append(result)
            outlets = (_LABEL_WIDTH,)
        has_labels = max(outlets, default=0) > _PLAIN_OUTLET_WIDTH
        return Block(
            max(caption.width(has_glyph=item.kind is not Kind.OP), sum(outlets)),
            caption.height + has_labels * (_LABEL_DROP + LABEL_HEIGHT - 4),
            (0.0,) * len(self._inlets[item]),
            outlets,
            is_header=item.kind in ROWS,
        )

    def _open_block(self, group: Item, plan: _Plan) -> Block:
        caption = self._captions[group] = open_caption(group, self._hierarchy)
        header = caption._replace(detail="").width(has_glyph=group.kind not in ALWAYS_OPEN)
        if group.kind is Kind.LOOP:
            header += text_width(caption.detail, DETAIL_SIZE) + _RUN_NOTE_WIDTH
        inside = plan.arrangement
        width = max(inside.width + 2 * _PADDING, header)
        left = (width - inside.width) / 2
        plan.inset = (left, TITLE_HEIGHT)
        return Block(
            width,
            TITLE_HEIGHT + inside.height + 2,
            _border_ports(len(self._inlets[group]), inside.inlets, left),
            _border_ports(len(self._outlets[group]), inside.outlets, left),
            has_fixed_ports=True,
        )

    def _place(self, plan: _Plan, diagram: Diagram) -> None:
        check_cancelled()
        left, top = plan.origin
        for child, (x, y) in zip(plan.children, plan.arrangement.corners, strict=False):
            block, caption, inner = (
                self._blocks[child],
                self._captions[child],
                self._plans.get(child),
            )
            height = block.height if inner else caption.height
            box = Box(child, left + x, top + y, block.width, height, caption, inner is not None)
            diagram.boxes[child] = box
            if inner:
                inner.origin = (box.x + inner.inset[0], box.y + inner.inset[1])

    def _labels(self, diagram: Diagram) -> list[Label]:
        starts = {edge.net: edge.points[0] for edge in diagram.edges if edge.is_routed}
        for net in self._results:
            box = diagram.boxes[net.source]
            starts[net] = (box.x + box.width / 2, box.y + box.height)
        labels = []
        for net, (x, y) in starts.items():
            if width := _label_width(net):
                if len(self._outlets[net.source]) <= 1:
                    width = diagram.boxes[net.source].width + _PADDING
                labels.append(Label(x - width / 2, y + _LABEL_DROP, width, net))
        return labels


def _port(ports: dict[Hashable, int], net: Hashable) -> int:
    return ports.setdefault(net, len(ports))


def _leg(plan: _Plan, wire: Wire, net: Hashable) -> _Leg:
    """`net` is the edge itself on the way up of a back edge."""
    if not isinstance(net, Net) or net.flow is Flow.CONTROL:
        wire = wire._replace(is_minor=True)
    return _Leg(plan, plan.wires.setdefault(wire, len(plan.wires)))


def _unread_result(item: Item) -> Net | None:
    if item.is_group or item.kind in ROWS or item.site is None:
        return None
    has_output = item.site.body.graph.output_dtypes(item.site.node)
    return Net(item, Flow.DATA, (item.tensor or f"{item.path}:0",)) if has_output else None


def _label_width(net: Hashable) -> float:
    """0 for what has no label. A row shows its own type."""
    if not isinstance(net, Net) or not net.tensors or net.source.kind in ROWS:
        return 0.0
    return _LABEL_WIDTH if len(net.tensors) == 1 else _BUNDLE_LABEL_WIDTH


def _border_ports(count: int, passing: dict[int, float], left: float) -> tuple[float, ...]:
    """An edge of the group's own node ends near the corner; the others pass through."""
    return tuple(left + passing[port] if port in passing else _PADDING for port in range(count))


def _way_down(edge: Edge, down: list[_Leg], diagram: Diagram) -> tuple[Point, ...]:
    source, target = diagram.boxes[edge.source], diagram.boxes[edge.target]
    if not down:
        start = (source.x + source.width / 2, source.y + source.height)
        return start, (target.x + target.width / 2, target.y)
    return tuple(_from_box(source, down))


def _turn_round(returns: dict[Edge, list[Point]]) -> None:
    """Join each back edge to its way up by a level stretch. Wider turns pass under narrower."""
    by_span = sorted(returns, key=lambda edge: abs(edge.points[-1][0] - returns[edge][0][0]))
    for index, edge in enumerate(by_span):
        (down_x, y), (up_x, _) = edge.points[-1], returns[edge][0]
        y += index * _TURN_SPACING - TURN_RADIUS / 2
        edge.points = (*edge.points[:-1], (down_x, y), (up_x, y), *returns[edge][1:])


def _from_box(box: Box, legs: list[_Leg]) -> list[Point]:
    """The corners of the way from the bottom of a box. Straight runs become one stretch."""
    found = [point for leg in legs for point in leg.points()]
    points = [(found[0][0], box.y + box.height)]
    for x, y in found:
        if len(points) > 1 and abs(points[-2][0] - x) + abs(points[-1][0] - x) < 0.01:
            points.pop()
        if y > points[-1][1]:
            points.append((x, y))
    return points
