"""A graph and its library of functions. Both accept broken files: faults surface on use."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from framewalk.errors import GraphError, LimitError
from framewalk.graph.nodes import PARAMETER, Node, TensorRef
from framewalk.graph.signatures import Signature, signature_of
from framewalk.graph.types import Shape
from framewalk.limits import MAX_NODES, MAX_OUTPUTS
from framewalk.schemas import Proto, message_class

_FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS = 22
_P = ParamSpec("_P")
_T = TypeVar("_T")


class Graph:
    """The top level of a model, or the body of one function."""

    def __init__(self, nodes: Iterable[Node], library: "Library") -> None:
        self.library = library
        self.nodes: dict[str, Node] = {}
        self.duplicates: list[Node] = []  # later nodes whose name was taken
        for node in nodes:
            if self.nodes.setdefault(node.name, node) is not node:
                self.duplicates.append(node)

    @classmethod
    def from_proto(cls, graph_def: Proto, custom_ops: Iterable[Proto] = ()) -> "Graph":
        """Read a GraphDef. `custom_ops` are OpDefs that the file brought along."""
        library = Library(graph_def, custom_ops)
        count = len(graph_def.node) + sum(len(f.node_def) for f in graph_def.library.function)
        if count > MAX_NODES:
            raise LimitError(f"The graph has {count:,} nodes, and the limit is {MAX_NODES:,}.")
        nodes = [Node(proto, library.signature(proto.op)) for proto in graph_def.node]
        _connect(nodes, TensorRef.parse)
        return cls(nodes, library)

    @cached_property
    def consumers(self) -> Mapping[str, list[Node]]:
        """For each node, the nodes that wait for it by data or control, each listed once."""
        consumers: dict[str, list[Node]] = {name: [] for name in self.nodes}
        for node in self.nodes.values():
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

    def placeholder_shape(self, node: Node) -> Shape:
        """The shape that a placeholder declares."""
        shape = node.attrs.get("shape")
        if node.attrs.is_misstated("shape", "shape") or type(shape) is not tuple:
            return None
        is_old = self.library.producer < _FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS
        return None if shape == () and is_old and node.op == "Placeholder" else shape

    def ancestors(self, roots: Iterable[str], cut: Collection[TensorRef] = ()) -> set[str]:
        """`roots` and all that they wait for, without following the tensors in `cut`."""
        found = {name for name in roots if name in self.nodes}
        pending = list(found)
        while pending:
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
    name: str
    graph: Graph  # holds a node for each parameter, too
    parameters: tuple[str, ...]
    returns: tuple[TensorRef, ...]
    control_returns: tuple[str, ...]
    attributes: tuple[str, ...]  # that a generic function takes from its caller


class Library(Mapping[str, Function]):
    """What all graphs of one file share. A function is read when first asked for."""

    def __init__(self, graph_def: Proto, custom_ops: Iterable[Proto] = ()) -> None:
        self.graph_def = graph_def
        self.producer: int = graph_def.versions.producer
        self.function_defs = {f.signature.name: f for f in graph_def.library.function}
        self._op_defs = {op_def.name: op_def for op_def in custom_ops}
        self._op_defs.update({name: f.signature for name, f in self.function_defs.items()})
        self._signatures: dict[str, Signature | None] = {}
        self._functions: dict[str, Function] = {}

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            self._functions[name] = self._read_function(self.function_defs[name])
        return self._functions[name]

    def __contains__(self, name: object) -> bool:
        return name in self.function_defs

    def __iter__(self) -> Iterator[str]:
        return iter(self.function_defs)

    def __len__(self) -> int:
        return len(self.function_defs)

    def signature(self, op: str) -> Signature | None:
        if op not in self._signatures:
            signature = signature_of(op)
            if signature is None and op in self._op_defs:
                signature = Signature.from_proto(self._op_defs[op])
            self._signatures[op] = signature
        return self._signatures[op]

    def _read_function(self, proto: Proto) -> Function:
        signature = proto.signature
        parameters = [_parameter_def(arg, index) for index, arg in enumerate(signature.input_arg)]
        nodes = [Node(node, self.signature(node.op)) for node in (*parameters, *proto.node_def)]
        graph = Graph(nodes, self)

        def resolve(name: str) -> TensorRef:
            return _resolve_function_input(name, graph.nodes)

        _connect(nodes, resolve)
        return Function(
            signature.name,
            graph,
            tuple(arg.name for arg in signature.input_arg),
            tuple(resolve(proto.ret.get(arg.name, "")) for arg in signature.output_arg),
            tuple(sorted(proto.control_ret.values())),
            tuple(attr.name for attr in signature.attr),
        )


def _connect(nodes: Iterable[Node], resolve: Callable[[str], TensorRef]) -> None:
    for node in nodes:
        if names := node.proto.input[:]:
            node.inputs = tuple([resolve(name) for name in names if name[:1] != "^"])
            if len(node.inputs) < len(names):
                node.control_inputs = tuple([name[1:] for name in names if name[:1] == "^"])


def _parameter_def(arg: Proto, index: int) -> Proto:
    node = message_class("NodeDef")(name=arg.name, op=PARAMETER)
    node.attr["index"].i = index
    if arg.type:
        node.attr["T"].type = arg.type
    return node


def _resolve_function_input(name: str, nodes: Mapping[str, Node]) -> TensorRef:
    """Read "node:argument:index", whose index counts within that output argument."""
    source, _, rest = name.partition(":")
    argument, index = TensorRef.parse(rest)
    node = nodes.get(source)
    if not rest or node is None or node.signature is None:
        return TensorRef(source, index)
    with suppress(GraphError):
        for arg in node.signature.outputs:
            if arg.name == argument:
                return TensorRef(source, index)
            index += len(arg.dtypes(node.attrs))
    return TensorRef(name)  # names no node, so it is reported as a missing input
