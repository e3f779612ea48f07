"""Finds the TF1 loops of a graph, and puts each frame's nodes in the order that they run.

A child frame counts as one node of its parent, and back edges are dropped. An Enter runs in
the parent just before its loop, and an Exit in the parent just after it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, TypeVar

from framewalk.cancellation import check_cancelled
from framewalk.graph.batches import checked
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import CROSSING, Role
from framewalk.limits import MAX_FRAME_DEPTH


@dataclass(eq=False)
class Frame:
    """A TF1 loop, or the outermost level of a graph, whose name is ""."""

    name: str = ""
    parent: "Frame | None" = field(default=None, repr=False)
    depth: int = 0
    order: "list[Node | Frame]" = field(default_factory=list, repr=False)
    enters: list[Node] = field(default_factory=list, repr=False)  # these are in parent.order
    exits: list[Node] = field(default_factory=list, repr=False)  # and so are these
    children: "dict[str, Frame]" = field(default_factory=dict, repr=False)

    def walk(self) -> "Iterator[Frame]":
        yield self
        for child in self.children.values():
            yield from child.walk()

    def all_nodes(self) -> Iterator[Node]:
        """The nodes of this frame and of those inside it, in order."""
        for item in self.order:
            if isinstance(item, Frame):
                yield from item.all_nodes()
            else:
                yield item


@dataclass(frozen=True)
class Flaw:
    """A reason why a node cannot be scheduled. It is still given a place in the order."""

    kind: Literal["missing-input", "cycle", "mixed-frames", "malformed-loop"]
    node: str
    message: str


@dataclass(frozen=True)
class Schedule:
    """A graph's frames, each with its nodes in the order that they run."""

    root: Frame
    frame_of: dict[str, Frame]  # where each node's outputs live: an Enter's inside its loop
    flaws: list[Flaw]


_Unit: TypeAlias = Node | Frame
_T = TypeVar("_T")


def schedule(
    graph: Graph, needed: Collection[str] | None = None, fed: Collection[TensorRef] = ()
) -> Schedule:
    """Schedule all of `graph`, or only the `needed` nodes, ignoring edges that are `fed`."""
    return _Scheduler(graph, needed, fed).run()


def _describe(frame: Frame) -> str:
    return f"loop {frame.name}" if frame.parent else "the top level"


def _post_order(
    starts: Iterable[_T],
    sources_of: Callable[[_T], Iterator[_T]],
    on_cycle: Callable[[list[_T]], None],
) -> Iterator[_T]:
    """Each item after its sources. Iterative, since a chain may be 100,000 nodes long."""
    done: set[_T] = set()
    for start in starts:
        if start in done:
            continue
        path, on_path = [(start, sources_of(start))], {start: 0}
        while path:
            check_cancelled()
            item, sources = path[-1]
            for source in sources:
                if source in on_path:
                    on_cycle([member for member, _ in reversed(path[on_path[source] :])])
                elif source not in done:
                    on_path[source] = len(path)
                    path.append((source, sources_of(source)))
                    break
            else:
                path.pop()
                del on_path[item]
                done.add(item)
                yield item


class _Scheduler:
    """Works out one `Schedule`."""

    def __init__(
        self, graph: Graph, needed: Collection[str] | None, fed: Collection[TensorRef]
    ) -> None:
        self.nodes = {n: node for n, node in graph.nodes.items() if needed is None or n in needed}
        self.is_flat = not any(node.role in CROSSING for node in self.nodes.values())
        self.root = Frame()
        self.flaws: list[Flaw] = []
        self.runs_in: dict[Node, Frame] = {}  # the frame of each node's inputs
        self.frame_of: dict[str, Frame] = {}
        self.sources: dict[Node, list[Node]] = {}
        for node in checked(self.nodes.values()):
            names = [t.node for t in node.inputs if t not in fed]
            names += node.control_inputs
            self.sources[node] = [self.nodes[name] for name in names if name in self.nodes]
            if len(self.sources[node]) < len(names):
                for name in (name for name in names if name not in graph.nodes):
                    message = f"Its input {name} does not exist. Export the graph with that node."
                    self.flaws.append(Flaw("missing-input", node.name, message))

    def run(self) -> Schedule:
        self._assign_frames()
        if self.root.children:
            self._check_edges(self.nodes.values())
        members: dict[Frame, dict[_Unit, None]] = {frame: {} for frame in self.root.walk()}
        for node in checked(self.nodes.values()):
            frame = self.runs_in[node]
            if self.is_flat or not self._leaves(node):
                members[frame][node] = None
            while frame.parent is not None and frame not in members[frame.parent]:
                members[frame.parent][frame] = None
                frame = frame.parent
        for frame, units in members.items():
            self._sort(frame, units)
        return Schedule(self.root, self.frame_of, self.flaws)

    def _leaves(self, node: Node) -> bool:
        return node.role is Role.EXIT and self.runs_in[node] is not self.root

    def _assign_frames(self) -> None:
        """Spread frames along the forward edges."""
        if self.is_flat:
            self.runs_in = dict.fromkeys(self.sources, self.root)
            self.frame_of = dict.fromkeys(self.nodes, self.root)
            return
        for node in self._inputs_first():
            # The deepest, so that one stray edge into a loop does not pull the loop apart.
            frames = [self.frame_of.get(source.name, self.root) for source in self.sources[node]]
            self.runs_in[node] = max(frames, key=lambda frame: frame.depth, default=self.root)
            self.frame_of[node.name] = self._output_frame(node, self.runs_in[node])
        position = {node: index for index, node in enumerate(self.sources)}
        for frame in self.root.walk():
            frame.enters.sort(key=position.__getitem__)
            frame.exits.sort(key=position.__getitem__)

    def _inputs_first(self) -> Iterator[Node]:
        def forward_sources(node: Node) -> Iterator[Node]:
            return (
                source for source in self.sources[node] if source.role is not Role.NEXT_ITERATION
            )

        return _post_order(self.sources, forward_sources, lambda _: None)

    def _output_frame(self, node: Node, frame: Frame) -> Frame:
        if node.role is Role.ENTER:
            if frame.depth == MAX_FRAME_DEPTH:
                self._malformed(node, f"Loops are nested beyond the limit of {MAX_FRAME_DEPTH}.")
                return frame
            name = str(node.attrs.get("frame_name", ""))
            if name not in frame.children:
                frame.children[name] = Frame(name, frame, frame.depth + 1)
            frame.children[name].enters.append(node)
            return frame.children[name]
        if node.role is Role.EXIT and frame.parent is not None:
            frame.exits.append(node)
            return frame.parent
        if frame.parent is None and node.role in (Role.EXIT, Role.NEXT_ITERATION):
            self._malformed(node, f"This {node.op} is in no loop. Bring its input in by an Enter.")
        return frame

    def _malformed(self, node: Node, message: str) -> None:
        self.flaws.append(Flaw("malformed-loop", node.name, message))

    def _check_edges(self, nodes: Collection[Node]) -> None:
        for node in checked(nodes):
            frames = {self.frame_of[source.name]: source for source in self.sources[node]}
            if len(frames) > 1:
                sides = " and ".join(f"{s.name} from {_describe(f)}" for f, s in frames.items())
                message = (
                    f"Its inputs come from different frames: {sides}. "
                    "A value must go into a loop by an Enter, and out of it by an Exit."
                )
                self.flaws.append(Flaw("mixed-frames", node.name, message))

    def _waits_for(self, unit: _Unit) -> Iterator[_Unit]:
        sources = unit.enters if isinstance(unit, Frame) else self.sources[unit]
        for source in sources:
            if self._leaves(source):
                yield self.runs_in[source]
            elif source.role is not Role.NEXT_ITERATION:
                yield source

    def _sort(self, frame: Frame, units: dict[_Unit, None]) -> None:
        """Keep the file's order, which follows the name scopes, wherever the edges allow it.

        Constants and Enters wait until something needs them, wherever the file has them.
        """
        eager = [
            unit
            for unit in units
            if isinstance(unit, Frame) or (self.sources[unit] and unit.role is not Role.ENTER)
        ]

        def siblings_awaited(unit: _Unit) -> Iterator[_Unit]:
            if self.is_flat and isinstance(unit, Node):
                return iter(self.sources[unit])
            return (source for source in self._waits_for(unit) if source in units)

        for unit in _post_order((*eager, *units), siblings_awaited, self._report_cycle):
            frame.order.append(unit)
            if isinstance(unit, Frame):
                frame.order += unit.exits

    def _report_cycle(self, cycle: list[_Unit]) -> None:
        names = [unit.name for unit in cycle]
        shown = names if len(names) <= 8 else [*names[:7], f"{len(names) - 7} more"]
        blamed = next(unit for unit in cycle if isinstance(unit, Node))
        message = (
            f"These nodes wait for each other: {' → '.join([*shown, names[0]])}. "
            "Only a loop's NextIteration may close a cycle; remove one of the edges."
        )
        self.flaws.append(Flaw("cycle", blamed.name, message))
