"""One graph as it is being read: its nodes so far, and what its tensors' names mean."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import LimitError
from framewalk.formats.converted import Maker, node_names
from framewalk.formats.onnx.nodes import OnnxNode, Setting, ValueKind
from framewalk.formats.onnx.tensors import OnnxTensor, read_type, tensor_of, text
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.graph import Function, Graph
from framewalk.graph.nodes import StatedTensor, TensorRef
from framewalk.graph.onnx_ops import ONNX
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.types import Shape
from framewalk.limits import MAX_NODES


class Readable(NamedTuple):
    """A tensor, or a container, that a node can read."""

    ref: TensorRef
    kind: ValueKind = ValueKind()
    constant: StoredTensor | None = None


class Reading:
    """What all the graphs of one file share."""

    def __init__(self) -> None:
        self.library: dict[str, Function] = {}
        self.instances: dict[object, Any] = {}  # of local functions, by what they are given
        self.node_count = 0

    def count_node(self) -> None:
        check_cancelled()
        self.node_count += 1
        if self.node_count > MAX_NODES:
            raise LimitError(
                f"The model has more than {MAX_NODES:,} nodes, which is the limit. "
                "Export a part of it."
            )


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def constants_in(graph: GraphProto) -> dict[str, Any]:
    dense = {text(it.name): it for it in graph.initializer}
    return dense | {text(it.values.name): it for it in graph.sparse_initializer}


def captured_by(node: NodeProto) -> list[str]:
    """The names that its subgraphs read from the graphs around them."""
    found: dict[str, None] = {}
    for graph in subgraphs(node):
        own = {"", *constants_in(graph), *(text(it.name) for it in graph.input)}
        own.update(text(name) for inner in graph.node for name in inner.output)
        read = [name for inner in graph.node for name in (*inner.input, *captured_by(inner))]
        read += [it.name for it in graph.output]
        found.update({name: None for name in map(text, read) if name not in own})
    return list(found)


def wish_for(tensor: str) -> str:
    """The name for a node that only stands for a tensor: "x" gives "x:0"."""
    return tensor.removesuffix(":0")


class Scope:
    """The file's nodes have the first claim to names, then its other tensors, and then ours."""

    def __init__(
        self, reading: Reading, setting: Setting, graph: GraphProto, depth: int = 0
    ) -> None:
        self.reading, self.setting, self.graph, self.depth = reading, setting, graph, depth
        self.nodes: list[OnnxNode] = []
        self.by_name: dict[str, OnnxNode] = {}
        self.edges: dict[str, Readable] = {}
        self.parameters: list[str] = []
        infos = (*graph.value_info, *graph.input, *graph.output)
        self.types = {text(it.name): it.type for it in infos}
        ends = dict.fromkeys([*(text(it.name) for it in graph.input), *constants_in(graph)])
        makers = [
            Maker(text(it.name), text(it.op_type), [text(name) for name in it.output if name])
            for it in graph.node
        ]
        makers += [Maker(wish_for(name), "Input", [name]) for name in ends]
        names = node_names(makers)
        self.node_names = names[: len(graph.node)]
        self.end_names = dict(zip(ends, names[len(graph.node) :], strict=True))
        self._taken = set(names)
        self._ahead = {
            tensor: TensorRef(name, port)
            for name, maker in zip(names, makers, strict=True)
            for port, tensor in enumerate(maker.outputs)
        }

    def fresh(self, wish: str) -> str:
        choices = (f"{wish}_{number}" if number else wish for number in count())
        name = next(it for it in choices if it and not self._is_taken(it))
        self._taken.add(name)
        return name

    def _is_taken(self, name: str) -> bool:
        return name in self._taken or name in self._ahead or f"{name}:0" in self._ahead

    def stated(self, tensor: str) -> tuple[ValueKind, Shape]:
        return read_type(self.types[tensor]) if tensor in self.types else (ValueKind(), None)

    def edge(self, tensor: str) -> Readable:
        """One that is missing, or lies on a cycle, is left for the checks to find."""
        if tensor in self.edges:
            return self.edges[tensor]
        lost = f"{tensor} (missing)" if tensor in self._taken else tensor
        return Readable(self._ahead.get(tensor, TensorRef(lost)))

    def add(
        self,
        name: str,
        op: str,
        inputs: Sequence[Readable | None],
        outputs: Sequence[tuple[str, ValueKind]],
        source: NodeProto | None = None,
        attrs: dict[str, Any] | None = None,
    ) -> list[Readable]:
        """An output's name is empty if the file does not have it."""
        self.reading.count_node()
        stated = [StatedTensor(tensor, kind.dtype) for tensor, kind in outputs]
        refs = [edge and edge.ref for edge in inputs]
        node = OnnxNode(name, op, ONNX, refs, stated, source=source, attrs=attrs)
        node.setting, node.kinds = self.setting, tuple(kind for _, kind in outputs)
        node.captured, node.obstacle = (), ""
        self.nodes.append(node)
        self.by_name[name] = node
        edges = [Readable(TensorRef(name, port), kind) for port, kind in enumerate(node.kinds)]
        self.edges.update(
            {it.name: edge for it, edge in zip(stated, edges, strict=True) if it.name}
        )
        return edges

    def implicit(
        self,
        wish: str,
        op: str,
        inputs: Sequence[Readable],
        kind: ValueKind,
        tensor: str = "",
        **attrs: Any,
    ) -> Readable:
        """A node of one output, which the file does not list."""
        return self.add(self.fresh(wish), op, inputs, [(tensor, kind)], attrs=attrs)[0]

    def constant(
        self, name: str, value: StoredTensor, tensor: str = "", source: NodeProto | None = None
    ) -> Readable:
        op = "Initializer" if tensor and source is None else "Constant"
        (edge,) = self.add(
            name, op, [], [(tensor, ValueKind(value.dtype))], source, {"value": value}
        )
        edge = edge._replace(constant=value)
        self.nodes[-1].stated_outputs = (StatedTensor(tensor, value.dtype, value.shape),)
        if tensor:
            self.edges[tensor] = edge
        return edge

    def literal(self, wish: str, value: Array | int | bool) -> Readable:
        stored = OnnxTensor(tensor_of(np.asarray(value)), self.setting.files)
        return self.constant(self.fresh(wish), stored)

    def parameter(
        self, wish: str, given: Readable, tensor: str = "", is_fixed: bool = False
    ) -> Readable:
        """`is_fixed` if it always has the value that it is first given."""
        name = self.end_names.get(tensor) or self.fresh(wish_for(wish))
        kind = given.kind if given.kind.is_known else self.stated(tensor)[0]
        attrs = {"index": len(self.parameters)}
        self.parameters.append(name)
        (edge,) = self.add(name, "Parameter", [], [(tensor, kind)], attrs=attrs)
        if is_fixed and tensor:
            edge = self.edges[tensor] = edge._replace(constant=given.constant)
        return edge

    def inner(self, graph: GraphProto, setting: Setting | None = None) -> "Scope":
        return Scope(self.reading, setting or self.setting, graph, self.depth + 1)

    def as_function(self, wish: str, returns: Sequence[Readable]) -> FunctionRef:
        library = self.reading.library
        name = f"{wish}_{len(library)}" if wish in library else wish
        while name in library:
            name += "_"
        results = tuple(edge.ref for edge in returns)
        library[name] = Function(name, Graph(self.nodes, library), tuple(self.parameters), results)
        return FunctionRef(name)
