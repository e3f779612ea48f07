"""Reads TensorFlow's GraphDef into nodes, graphs and functions, which keep their protobufs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache

from framewalk.errors import GraphError, LimitError, UnsupportedError
from framewalk.graph.attrs import Attrs
from framewalk.graph.batches import checked
from framewalk.graph.graph import Function, Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.signatures import Signature, signature_of
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Meaning, Role
from framewalk.graph.types import Shape
from framewalk.limits import MAX_NODES
from framewalk.schemas import Proto, message_class

_FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS = 22
_FUNCTION_CALL = Meaning(Role.FUNCTION, frozenset())
_ONLY_TENSORFLOW = "This works only on a TensorFlow graph. Open the one that this was made from."


class TensorFlowNode(Node):
    """A NodeDef, whose attributes are decoded on demand. Its edges are filled in afterwards."""

    __slots__ = ("proto",)
    attrs: Attrs

    def __init__(self, proto: Proto, signature: Signature | None) -> None:
        # Not through Node's own, which would slow the reading of a large graph.
        self.proto = proto
        self.name = proto.name
        self.op = signature.name if signature else proto.op  # one string for all its nodes
        self.dialect = TENSORFLOW
        self.role, self.traits = TENSORFLOW.meaning(self.op)
        self.signature = signature
        self.attrs = Attrs(proto, signature.defaults if signature else {})
        self.inputs = self.absent_inputs = self.control_inputs = ()
        self._outputs = None

    @property
    def device(self) -> str:
        return self.proto.device

    @property
    def stated_attributes(self) -> Collection[str]:
        return self.proto.attr

    @property
    def unknown_attributes(self) -> list[str]:
        if self.signature is None or self.role is Role.FUNCTION:
            return []
        known = self.signature.attr_kinds
        return [name for name in self.proto.attr if name not in known and name[:1] != "_"]

    @property
    def declared_shape(self) -> Shape:
        return None if self.attrs.is_misstated("shape", "shape") else super().declared_shape

    def check_attribute(self, name: str) -> None:
        kind = self.signature.attr_kinds.get(name, "") if self.signature else ""
        if self.attrs.is_misstated(name, kind):
            raise GraphError(f"Its attribute {name} must be of the kind {kind}.")


class _EarlyPlaceholder(TensorFlowNode):
    """From a TensorFlow that wrote an unknown shape as a scalar's."""

    __slots__ = ()

    @property
    def declared_shape(self) -> Shape:
        return super().declared_shape or None


def read_graph(graph_def: Proto, custom_ops: Iterable[Proto] = ()) -> Graph:
    """`custom_ops` are OpDefs that the file brought along."""
    library = TensorFlowLibrary(graph_def, custom_ops)
    count = len(graph_def.node) + sum(len(f.node_def) for f in graph_def.library.function)
    if count > MAX_NODES:
        raise LimitError(f"The graph has {count:,} nodes, and the limit is {MAX_NODES:,}.")
    nodes = library.nodes(graph_def.node)
    _connect(nodes, TensorRef.parse)
    return Graph(nodes, library)


def proto_of(node: Node) -> Proto:
    """The NodeDef, for the tools that work only on TensorFlow's graphs."""
    if not isinstance(node, TensorFlowNode):
        raise UnsupportedError(_ONLY_TENSORFLOW)
    return node.proto


def role_of(node_def: Proto) -> Role:
    return TENSORFLOW.meaning(node_def.op).role


def library_of(graph: Graph) -> "TensorFlowLibrary":
    """The FunctionDefs and OpDefs, for the same tools."""
    if not isinstance(graph.library, TensorFlowLibrary):
        raise UnsupportedError(_ONLY_TENSORFLOW)
    return graph.library


class TensorFlowLibrary(Mapping[str, Function]):
    """What all graphs of one file share. A function is read when first asked for."""

    def __init__(self, graph_def: Proto, custom_ops: Iterable[Proto] = ()) -> None:
        self.graph_def = graph_def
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

    def nodes(self, protos: Iterable[Proto]) -> list[TensorFlowNode]:
        signature = cache(self.signature)  # quicker than a call for each node
        nodes = [TensorFlowNode(proto, signature(proto.op)) for proto in checked(protos)]
        if self.graph_def.versions.producer < _FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS:
            nodes = [
                _EarlyPlaceholder(node.proto, node.signature) if node.op == "Placeholder" else node
                for node in nodes
            ]
        for node in nodes if self.function_defs else ():
            if node.op in self.function_defs and signature_of(node.op) is None:
                node.role, node.traits = _FUNCTION_CALL
        return nodes

    def _read_function(self, proto: Proto) -> Function:
        signature = proto.signature
        parameters = [_parameter_def(arg, index) for index, arg in enumerate(signature.input_arg)]
        nodes = self.nodes((*parameters, *proto.node_def))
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


def _connect(nodes: Iterable[TensorFlowNode], resolve: Callable[[str], TensorRef]) -> None:
    for node in checked(nodes):
        if names := node.proto.input[:]:
            node.inputs = tuple([resolve(name) for name in names if name[:1] != "^"])
            if len(node.inputs) < len(names):
                node.control_inputs = tuple([name[1:] for name in names if name[:1] == "^"])


def _parameter_def(arg: Proto, index: int) -> Proto:
    node = message_class("NodeDef")(name=arg.name, op="_Arg")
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
