"""A graph and its library of functions. Both accept broken files: faults surface on use."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from framewalk.cancellation import check_cancelled
from framewalk.errors import GraphError
from framewalk.graph.batches import checked
from framewalk.graph.nodes import Node, TensorRef
from framewalk.limits import MAX_OUTPUTS

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Graph:
    """The top level of a model, or the body of one function."""

    def __init__(self, nodes: Iterable[Node], library: "Mapping[str, Function]") -> None:
        self.library = library  # the functions that all graphs of one file share
        self.nodes: dict[str, Node] = {}
        self.duplicates: list[Node] = []  # later nodes whose name was taken
        for node in checked(nodes):
            if self.nodes.setdefault(node.name, node) is not node:
                self.duplicates.append(node)

    @cached_property
    def consumers(self) -> Mapping[str, list[Node]]:
        """For each node, the nodes that wait for it by data or control, each listed once."""
        consumers: dict[str, list[Node]] = {name: [] for name in self.nodes}
        for node in checked(self.nodes.values()):
            for source in dict.fromkeys(node.sources):
                if source in consumers:
                    consumers[source].append(node)
        return consumers

    def output_dtypes(self, node: Node) -> tuple[str | None, ...]:
        """One entry per output. Never fails: an unknown op has the outputs that are used."""
        if node.signature is not None:
            try:
                return node.output_dtypes
            except GraphError:
                pass
        ports = [t.port for c in self.consumers[node.name] for t in c.inputs if t.node == node.name]
        return (None,) * min(max(ports, default=0) + 1, MAX_OUTPUTS)

    def ancestors(self, roots: Iterable[str], cut: Collection[TensorRef] = ()) -> set[str]:
        """`roots` and all that they wait for, without following the tensors in `cut`."""
        found = {name for name in roots if name in self.nodes}
        pending = list(found)
        while pending:
            check_cancelled()
            node = self.nodes[pending.pop()]
            for name in (*[t.node for t in node.inputs if t not in cut], *node.control_inputs):
                if name not in found and name in self.nodes:
                    found.add(name)
                    pending.append(name)
        return found

    def descendants(self, roots: Iterable[str]) -> set[str]:
        """`roots` and all that wait for them."""
        found = {name for name in roots if name in self.nodes}
        pending = list(found)
        while pending:
            check_cancelled()
            for consumer in self.consumers[pending.pop()]:
                if consumer.name not in found:
                    found.add(consumer.name)
                    pending.append(consumer.name)
        return found


def per_graph(
    function: Callable[Concatenate[Graph, _P], _T],
) -> Callable[Concatenate[Graph, _P], _T]:
    """Cache results for as long as their graph lives. A result must not refer to the graph."""
    caches: WeakKeyDictionary[Graph, dict[object, _T]] = WeakKeyDictionary()

    def cached(graph: Graph, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        cache, key = caches.setdefault(graph, {}), (args, *kwargs.items())
        if key not in cache:
            cache[key] = function(graph, *args, **kwargs)
        return cache[key]

    return cached


@dataclass(frozen=True, eq=False)
class Function:
    """A graph with parameters and results, which nodes can call."""

    name: str
    graph: Graph  # holds a node for each parameter, too
    parameters: tuple[str, ...]
    returns: tuple[TensorRef, ...]
    control_returns: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # that a generic function takes from its caller
