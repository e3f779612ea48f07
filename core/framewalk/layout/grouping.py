"""Sorts the items of a container into nested groups that edges run through in one direction.

A name scope that both feeds and reads a sibling would make a circle of closed boxes, so it is
cut into pieces. A group with too many children is cut into parts, where few edges cross.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set
from heapq import heapify, heappop, heappush
from itertools import accumulate, pairwise
from math import ceil

import networkx as nx

from framewalk.cancellation import check_cancelled
from framewalk.graph.batches import checked
from framewalk.graph.traits import LITERALS
from framewalk.layout.items import ROWS, Connection, Descent, Flow, Item, Kind, fork
from framewalk.layout.wiring import Member

MAX_CHILDREN = 48
_PART_SIZE = 24  # what a cut aims at, give or take a half
_MAX_LOOSE = 4
_MAX_ROWS = 12  # of one kind, side by side


def group_members(
    members: Mapping[Item, list[Member]], links: Iterable[Connection], layers: Set[str]
) -> dict[Item, list[Item]]:
    """The children of every group, in an order that forward edges follow. Any layer is a group."""
    grouper = _Grouper(_sibling_sources(links), layers)
    for container, inside in members.items():
        grouper.fill(container, inside, 0)
    for group, children in grouper.children.items():
        for position, child in enumerate(children):
            child.parent, child.position = group, position
    return grouper.children


def _sibling_sources(links: Iterable[Connection]) -> dict[Item, list[Item]]:
    """For each item, the earlier items of its container that it waits for."""
    sources = defaultdict(list)
    for source, target, flow, _ in checked(links):
        if source.parent is not target.parent:
            down, up = source.lineage(), target.lineage()
            depth = fork(down, up)
            if depth == min(len(down), len(up)):
                continue
            source, target = down[depth], up[depth]
        if source.position < target.position and (flow is not Flow.GUARD or source.kind in ROWS):
            sources[target].append(source)
    return sources


class _Grouper:
    """Nests items in the groups that their routes name."""

    def __init__(self, sources: dict[Item, list[Item]], layers: Set[str]) -> None:
        self.children: dict[Item, list[Item]] = {}
        self._sources = sources
        self._layers = layers

    def fill(self, group: Item, members: list[Member], depth: int) -> None:
        check_cancelled()
        pieces = [
            each
            for piece in self._pieces(members, depth)
            for each in _loosen(piece, depth, self._layers)
        ]
        children = [self._child(piece, depth) for piece in pieces]
        rows = [child for child in children if child.kind in ROWS]
        if rows:
            pieces = [
                p for p, child in zip(pieces, children, strict=True) if child.kind not in ROWS
            ]
            children = [child for child in children if child.kind not in ROWS]
        if len(children) > MAX_CHILDREN:
            children = self._split(group, children, self._edges_between(pieces))
        self.children[group] = self._pack_rows(group, rows) + children

    def _child(self, piece: list[Member], depth: int) -> Item:
        """One item for all of `piece`. A scope with a single child gives way to that child."""
        item, route = piece[0]
        while depth < len(route):
            step = route[depth]
            depth += 1
            may_yield = step.kind is Kind.SCOPE and step.path not in self._layers
            if may_yield and (len(piece) == 1 or _share_step(piece, depth)):
                continue
            group = Item(step.kind, step.path, title=step.title)
            self.fill(group, piece, depth)
            return group
        return item

    def _pieces(self, members: list[Member], depth: int) -> list[list[Member]]:
        """Gather the members by their next step, sources first."""
        by_step: dict[Descent | Item, list[Member]] = {}
        for member in checked(members):
            item, route = member
            by_step.setdefault(route[depth] if depth < len(route) else item, []).append(member)
        buckets = list(by_step.values())
        edges = self._edges_between(buckets)
        if len(buckets) <= MAX_CHILDREN and all(source < target for source, target in edges):
            return buckets
        waits_for = nx.DiGraph()
        waits_for.add_nodes_from(_late_sources(len(buckets), edges))
        waits_for.add_edges_from((target, source) for source, target in edges)
        pieces: list[list[Member]] = []
        # Tarjan's search yields each component after all that it reaches.
        for component in nx.strongly_connected_components(waits_for):
            circle = [buckets[index] for index in sorted(component)]
            pieces += circle if len(circle) == 1 else self._untangle(circle)
        return pieces

    def _edges_between(self, buckets: list[list[Member]]) -> list[tuple[int, int]]:
        index_of = {item: index for index, bucket in enumerate(buckets) for item, _ in bucket}
        edges = {
            (index_of[source], index)
            for item, index in index_of.items()
            for source in self._sources.get(item, ())
            if index_of.get(source, index) != index
        }
        return sorted(edges)

    def _untangle(self, buckets: list[list[Member]]) -> list[list[Member]]:
        """Take all that is ready from one bucket, then from another, until none is left."""
        places = {m[0]: (index, m) for index, bucket in enumerate(buckets) for m in bucket}
        sources = {i: [s for s in self._sources.get(i, ()) if s in places] for i in places}
        # From the sinks up, so that what can wait joins the piece that needs it.
        waiting = Counter(source for listed in sources.values() for source in listed)
        ready: list[list[Item]] = [[] for _ in buckets]
        latest = [(-item.position, places[item][0], item) for item in places if not waiting[item]]
        heapify(latest)
        for _, index, item in latest:
            ready[index].append(item)
        pieces = []
        while latest:
            _, index, item = heappop(latest)
            if waiting[item]:
                continue
            piece = []
            while ready[index]:
                item = ready[index].pop()
                waiting[item] = -1
                piece.append(places[item][1])
                for source in sources[item]:
                    waiting[source] -= 1
                    if not waiting[source]:
                        ready[places[source][0]].append(source)
                        heappush(latest, (-source.position, places[source][0], source))
            pieces.append(sorted(piece, key=lambda member: member[0].position))
        return pieces[::-1]

    def _split(self, group: Item, children: list[Item], edges: list[tuple[int, int]]) -> list[Item]:
        while len(children) > MAX_CHILDREN:
            cuts = _cuts(len(children), edges)
            part_of = [part for part, span in enumerate(pairwise(cuts)) for _ in range(*span)]
            edges = sorted({(part_of[a], part_of[b]) for a, b in edges if part_of[a] != part_of[b]})
            children = [self._part(group, children[start:end]) for start, end in pairwise(cuts)]
        return children

    def _pack_rows(self, group: Item, rows: list[Item]) -> list[Item]:
        packed = []
        for kind in ROWS:
            alike = [row for row in rows if row.kind is kind]
            if len(alike) > _MAX_ROWS:
                what = "loop variables" if kind is Kind.VARIABLE else "captured values"
                title = f"{len(alike):,} {what}"
                alike = [self._part(group, self._split(group, alike, []), title)]
            packed += alike
        return packed

    def _part(self, group: Item, children: list[Item], title: str = "") -> Item:
        part = Item(Kind.PART, group.path, title=title)
        self.children[part] = children
        return part


def _loosen(piece: list[Member], depth: int, layers: Set[str]) -> list[list[Member]]:
    """A scope of one op and its few constants is not worth a box."""
    if not 1 < len(piece) <= _MAX_LOOSE or piece[0][1][depth].kind is not Kind.SCOPE:
        return [piece]
    if piece[0][1][depth].path in layers:
        return [piece]
    ops = [item for item, _ in piece if not item.site or item.site.node.role not in LITERALS]
    is_plain = all(step.kind is Kind.SCOPE for _, route in piece for step in route[depth:])
    return [[member] for member in piece] if len(ops) == 1 and is_plain else [piece]


def _share_step(members: list[Member], depth: int) -> bool:
    step = members[0][1][depth : depth + 1]
    return bool(step) and all(route[depth : depth + 1] == step for _, route in members)


def _late_sources(count: int, edges: list[tuple[int, int]]) -> list[int]:
    """The order to search in: what has no input waits until something needs it."""
    fed = {target for _, target in edges}
    return sorted(range(count), key=lambda index: index not in fed)


def _cuts(count: int, edges: list[tuple[int, int]]) -> list[int]:
    """Where to cut a sorted row of children, both ends included."""
    last_reader = dict(edges)
    change = [0] * (count + 1)
    for source, target in last_reader.items():
        change[source + 1] += 1
        change[target + 1] -= 1
    crossing = list(accumulate(change))
    aim = ceil(count / ceil(count / _PART_SIZE))
    cuts = [0]
    while count - cuts[-1] > _PART_SIZE * 3 // 2:
        start = cuts[-1]
        choices = range(start + _PART_SIZE // 2, min(start + _PART_SIZE * 3 // 2, count - 6) + 1)
        cuts.append(min((crossing[cut], abs(cut - start - aim), cut) for cut in choices)[2])
    return [*cuts, count]
