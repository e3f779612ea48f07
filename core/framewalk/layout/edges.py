"""The edges between what is on show: links are bundled, and a hub's are taken out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from framewalk.layout.captions import Line
from framewalk.layout.items import Connection, Flow, Item
from framewalk.layout.layered import Point

_MAX_OUTLETS = 3  # beyond this, a box's tensors leave it as one trunk
_MAX_READERS = 20
_MAX_SOURCES = 24
_MAX_CONTROL_EDGES = 6


class Net(NamedTuple):
    """What leaves a box by one outlet."""

    source: Item
    flow: Flow
    tensors: tuple[str, ...]


@dataclass(eq=False, slots=True)
class Edge:
    """A line to draw to one item, and the tensors that it stands for."""

    net: Net
    target: Item
    tensors: tuple[str, ...]
    flow: Flow
    is_routed: bool = True  # a hub's edges are drawn only when one of their ends is selected
    points: tuple[Point, ...] = ()

    @property
    def source(self) -> Item:
        return self.net.source


def visible_edges(links: Iterable[Connection], shown_as: Mapping[Item, Item]) -> list[Edge]:
    bundles: dict[tuple[Item, Item, str], dict[str, None]] = {}
    waits: dict[tuple[Item, Item], None] = {}
    for first, second, flow, tensor in links:
        source, target = shown_as.get(first), shown_as.get(second)
        if source is None or target is None or (source is target and source.is_group):
            continue
        if flow is Flow.DATA:
            bundles.setdefault((source, target, "" if source.is_group else tensor), {})[tensor] = (
                None
            )
        elif flow is Flow.CONTROL:
            waits[source, target] = None
    edges = _data_edges(bundles)
    joined = {(edge.source, edge.target) for edge in edges}
    if awaited := {target for source, target in waits if source.is_group}:
        into = (edge for edge in edges if edge.target in awaited)
        joined |= {(group, edge.target) for edge in into for group in edge.source.ancestors()}
    edges += [
        Edge(Net(source, Flow.CONTROL, ()), target, (), Flow.CONTROL)
        for source, target in waits
        if (source, target) not in joined and not _is_nested(source, target)
    ]
    return edges


def _is_nested(one: Item, other: Item) -> bool:
    return (one.is_group and one in other.ancestors()) or (
        other.is_group and other in one.ancestors()
    )


def _data_edges(bundles: Mapping[tuple[Item, Item, str], Iterable[str]]) -> list[Edge]:
    leaving = defaultdict(list)
    for (source, target, _), tensors in bundles.items():
        leaving[source].append((target, tuple(sorted(tensors))))
    edges = []
    for source, readers in leaving.items():
        if len({tensors for _, tensors in readers}) <= _MAX_OUTLETS:
            edges += [Edge(Net(source, Flow.DATA, ts), t, ts, Flow.DATA) for t, ts in readers]
            continue
        trunk = Net(source, Flow.DATA, tuple(sorted({t for _, ts in readers for t in ts})))
        read: defaultdict[Item, list[str]] = defaultdict(list)
        for target, tensors in readers:
            read[target] += tensors
        edges += [Edge(trunk, target, tuple(ts), Flow.DATA) for target, ts in read.items()]
    return edges


def unroute_hubs(edges: list[Edge]) -> dict[Item, list[Line]]:
    """Take out the edges of boxes that have very many, and give the notes that stand for them."""
    leaving = Counter((edge.source, edge.flow) for edge in edges)
    arriving = Counter((edge.target, edge.flow) for edge in edges)
    readers, sources = defaultdict(list), defaultdict(list)
    for edge in edges:
        is_control = edge.flow is Flow.CONTROL
        most_out = _MAX_CONTROL_EDGES if is_control else _MAX_READERS
        most_in = _MAX_CONTROL_EDGES if is_control else _MAX_SOURCES
        fans_out = leaving[edge.source, edge.flow] > most_out
        if edge.source.is_group and not is_control:
            fans_out = False  # the trunk of a closed group is often the model's main path
        if fans_out or arriving[edge.target, edge.flow] > most_in:
            edge.is_routed = False
            readers[edge.source].append(edge.target)
            sources[edge.target].append(edge.source)
    notes = defaultdict(list)
    for word, ends in (("↑ from", sources), ("↓ to", readers)):
        for item, others in ends.items():
            name = others[0].title or others[0].path.rpartition("/")[2]
            notes[item].append(
                Line(f"{word} {name if len(others) == 1 else f'{len(others):,} boxes'}")
            )
    return notes
