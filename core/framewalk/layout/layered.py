"""The layered layout of one group: ranks, long edges, order, then coordinates.

Blocks come in an order that every wire follows. A wire runs straight down through each rank
and changes lanes only in the gaps between ranks, so it never meets a block.
"""

from functools import lru_cache
from math import isqrt
from typing import NamedTuple, TypeAlias

import networkx as nx

from framewalk.layout.layers import Segment, Vertex
from framewalk.layout.ordering import reduce_crossings
from framewalk.layout.placement import place

Point: TypeAlias = tuple[float, float]

BORDER = -1  # as a source, the group's top edge; as a target, its bottom edge
_RANK_GAP = 25.0
_ARROW_ROOM = 6.0  # a wire is upright again this far above a block
_BORDER_GAP = 10.0
_MAX_EXTRA_GAP = 70.0  # for wires that move far sideways
_INLET_SPACING = 22.0
_ROW_WIDTH = 700.0  # that blocks without wires may fill


class Block(NamedTuple):
    """A rectangle to place, with its ports."""

    width: float
    height: float
    inlets: tuple[float, ...]
    outlets: tuple[float, ...]
    # Fixed ports are given by their distance from the left edge. Free ones are given by the
    # width that each needs, and are put in the order that crosses least.
    has_fixed_ports: bool = False
    is_header: bool = False  # belongs above all others
    is_footer: bool = False  # is where a back edge turns round, below all others


class Wire(NamedTuple):
    """A line to route, from one block's outlet to another's inlet."""

    source: int
    outlet: int
    target: int
    inlet: int
    is_minor: bool = False  # bends, so that the others can run straight


class LayeredGraph(NamedTuple):
    """The blocks and wires of one group, to be placed in layers."""

    blocks: tuple[Block, ...]
    wires: tuple[Wire, ...]
    above: tuple[tuple[int, int], ...] = ()  # pairs that are ranked as if they had a wire


class Arrangement(NamedTuple):
    """Where the blocks and wires of a `LayeredGraph` go."""

    width: float
    height: float
    corners: tuple[Point, ...]  # top left of each block
    routes: tuple[tuple[Point, ...], ...]  # of each wire
    inlets: dict[int, float]  # where each port lies along the top edge
    outlets: dict[int, float]


@lru_cache(maxsize=4096)
def arrange(problem: LayeredGraph) -> Arrangement:
    """Cached by content, so that groups that are alike are laid out once."""
    if not problem.blocks and not problem.wires:
        return Arrangement(0, _BORDER_GAP, (), (), {}, {})
    mesh = _Mesh(problem)
    reduce_crossings(mesh.layers)
    for block, vertex in zip(problem.blocks, mesh.blocks, strict=True):
        if not block.has_fixed_ports:
            _spread_ports(block, vertex)
    width = place(mesh.layers)
    tops, bottoms = _bands(mesh.layers)
    return Arrangement(
        width,
        bottoms[-1],
        tuple((vertex.x, tops[vertex.rank]) for vertex in mesh.blocks),
        tuple(_route(chain, tops, bottoms) for chain in mesh.chains),
        {port: vertex.x for port, vertex in mesh.inlets.items()},
        {port: vertex.x for port, vertex in mesh.outlets.items()},
    )


def _ranks(problem: LayeredGraph) -> list[int]:
    """From 1. Longest paths, after which blocks sink wherever that shortens the wires."""
    graph = nx.DiGraph()
    graph.add_nodes_from(range(len(problem.blocks)))
    pairs = [(wire.source, wire.target) for wire in problem.wires]
    graph.add_edges_from(pair for pair in (*pairs, *problem.above) if BORDER not in pair)
    first = 2 if any(block.is_header for block in problem.blocks) else 1
    ranks = [1 if block.is_header else first for block in problem.blocks]
    order = list(nx.topological_sort(graph))
    for source in order:
        for target in graph.successors(source):
            ranks[target] = max(ranks[target], ranks[source] + 1)
    last = max(ranks, default=0)
    leaving = {source for source, target in pairs if target == BORDER}
    entering = {target for source, target in pairs if source == BORDER}
    for index in reversed(order):
        inputs = graph.in_degree(index) + (index in entering)
        outputs = graph.out_degree(index) + (index in leaving)
        if not problem.blocks[index].is_header and outputs and outputs >= inputs:
            ranks[index] = min((ranks[t] for t in graph.successors(index)), default=last + 1) - 1
    wired = leaving | entering
    loose = [i for i in nx.isolates(graph) if i not in wired and not problem.blocks[i].is_header]
    _scatter(problem.blocks, loose, ranks, range(first, max(last + 1, first + isqrt(len(loose)))))
    bottom = max(ranks, default=0) + 1
    ranks = [bottom if b.is_footer else rank for b, rank in zip(problem.blocks, ranks, strict=True)]
    used = {rank: index for index, rank in enumerate(sorted(set(ranks)), 1)}
    return [used[rank] for rank in ranks]


def _scatter(blocks: tuple[Block, ...], loose: list[int], ranks: list[int], rows: range) -> None:
    """Put blocks without wires where there is room, and not all in one long row."""
    widths = dict.fromkeys(rows, 0.0)
    for index in set(range(len(blocks))).difference(loose):
        if ranks[index] in widths:
            widths[ranks[index]] += blocks[index].width
    widest = max(_ROW_WIDTH, *widths.values(), 0)
    for index in loose:
        width = blocks[index].width
        roomy = (rank for rank in rows if widths[rank] + width <= widest)
        ranks[index] = next(roomy, min(widths, key=widths.__getitem__))
        widths[ranks[index]] += width


class _Mesh:
    """Layers of vertices, joined only from each layer to the next."""

    def __init__(self, problem: LayeredGraph) -> None:
        ranks = _ranks(problem)
        self.layers: list[list[Vertex]] = [[] for _ in range(max(ranks, default=0) + 2)]
        self.blocks = [self._block(*pair) for pair in zip(problem.blocks, ranks, strict=True)]
        self.inlets: dict[int, Vertex] = {}
        self.outlets: dict[int, Vertex] = {}
        self._trunks: dict[tuple[Vertex, int], Segment] = {}
        self.chains = [self._chain(wire) for wire in problem.wires]

    def _vertex(self, rank: int) -> Vertex:
        vertex = Vertex(rank)
        self.layers[rank].append(vertex)
        return vertex

    def _block(self, block: Block, rank: int) -> Vertex:
        vertex = self._vertex(rank)
        vertex.width, vertex.height, vertex.is_footer = block.width, block.height, block.is_footer
        if block.has_fixed_ports:
            vertex.inlets, vertex.outlets = list(block.inlets), list(block.outlets)
        else:
            vertex.inlets = [block.width / 2] * len(block.inlets)
            vertex.outlets = [block.width / 2] * len(block.outlets)
        return vertex

    def _end(
        self, block: int, port: int, ports: dict[int, Vertex], rank: int
    ) -> tuple[Vertex, int]:
        if block != BORDER:
            return self.blocks[block], port
        if port not in ports:
            ports[port] = self._vertex(rank)
        return ports[port], 0

    def _chain(self, wire: Wire) -> list[Segment]:
        """The wire's segments. Wires from one outlet share a trunk for as long as they can."""
        upper, outlet = self._end(wire.source, wire.outlet, self.inlets, 0)
        target, inlet = self._end(wire.target, wire.inlet, self.outlets, len(self.layers) - 1)
        chain = []
        while upper.rank + 1 < target.rank:
            if (upper, outlet) not in self._trunks:
                lower = self._vertex(upper.rank + 1)
                self._trunks[upper, outlet] = upper.join(outlet, lower, 0, wire.is_minor)
            chain.append(self._trunks[upper, outlet])
            upper, outlet = chain[-1].lower, 0
        return [*chain, upper.join(outlet, target, inlet, wire.is_minor)]


def _spread_ports(block: Block, vertex: Vertex) -> None:
    sources = {s.inlet: (s.upper.order, s.upper.outlets[s.outlet]) for s in vertex.ups}
    spacing = min(_INLET_SPACING, block.width / (len(sources) + 1))
    for index, inlet in enumerate(sorted(sources, key=sources.__getitem__)):
        vertex.inlets[inlet] = block.width / 2 + (index - (len(sources) - 1) / 2) * spacing
    targets: dict[int, list[float]] = {}
    for segment in vertex.downs:
        targets.setdefault(segment.outlet, []).append(segment.lower_place)
    left = (block.width - sum(block.outlets)) / 2
    for outlet in sorted(targets, key=lambda port: sum(targets[port]) / len(targets[port])):
        vertex.outlets[outlet] = left + block.outlets[outlet] / 2
        left += block.outlets[outlet]


def _bands(layers: list[list[Vertex]]) -> tuple[list[float], list[float]]:
    """The top and the bottom of each rank."""
    tops, bottoms, y = [], [], 0.0
    for rank, layer in enumerate(layers):
        tops.append(y)
        y += max((vertex.height for vertex in layer), default=0)
        bottoms.append(y)
        leaving = [s for vertex in layer for s in vertex.downs if not s.lower.is_footer]
        shift = max((abs(s.upper_x - s.lower_x) for s in leaving), default=0)
        at_border = rank in (0, len(layers) - 2)
        sideways = min(shift / 2, _BORDER_GAP) * at_border + min(shift / 9, _MAX_EXTRA_GAP)
        y += (_BORDER_GAP if at_border else _RANK_GAP) + sideways // 1
    return tops, bottoms


def _route(chain: list[Segment], tops: list[float], bottoms: list[float]) -> tuple[Point, ...]:
    first = chain[0].upper
    points = [(chain[0].upper_x, tops[first.rank] + first.height)]
    last = chain[-1]
    if last.lower.is_footer:  # the wire stays in its lane, and its owner draws the turn
        chain = chain[:-1]
    for segment in chain:
        if abs(segment.upper_x - segment.lower_x) > 0.01:
            points.append((segment.upper_x, bottoms[segment.upper.rank]))
            room = _ARROW_ROOM if segment.lower.width else 0
            points.append((segment.lower_x, tops[segment.lower.rank] - room))
    points.append((last.upper_x if last.lower.is_footer else last.lower_x, tops[last.lower.rank]))
    return tuple(dict.fromkeys(points))
