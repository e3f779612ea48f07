"""Reads the nodes of one graph. Subgraphs and local functions become functions of the library."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto

from framewalk.errors import FramewalkError, LimitError
from framewalk.formats.onnx import schemas
from framewalk.formats.onnx.catalogue import (
    LOADING_CODE,
    OpVersion,
    op_name,
    op_version,
    own_domain,
    runtime_version,
)
from framewalk.formats.onnx.loops import LoopReader
from framewalk.formats.onnx.nodes import MAP, OPTIONAL, SEQUENCE, OnnxNode, ValueKind
from framewalk.formats.onnx.quantised import note_quantisation
from framewalk.formats.onnx.scope import Scope, captured_by, constants_in, subgraphs
from framewalk.formats.onnx.tensors import (
    OnnxTensor,
    SparseOnnxTensor,
    constant_of,
    dtype_of,
    read_attribute,
    read_type,
    text,
    type_of,
)
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.onnx_ops import ONNX
from framewalk.graph.signatures import Arg, Signature, positional_signature
from framewalk.graph.traits import Role, Trait
from framewalk.limits import MAX_CALL_DEPTH
from framewalk.wording import listed

_FIRST_PLAIN_SCAN = 9  # before that, a Scan has a batch axis, and the runtime runs it whole
_ON_OUR_MACHINE = ("Sequence", "Optional", "SplitToSequence", "ConcatFromSequence", "Identity")


def opsets_of(proto: Any) -> dict[str, int]:
    return {own_domain(text(it.domain)): it.version for it in proto.opset_import}


def function_key(domain: str, name: str, overload: str) -> tuple[str, str, str]:
    return own_domain(text(domain)), text(name), text(overload)


def read_nodes(scope: Scope, weights: Mapping[str, memoryview] = {}) -> None:
    """After its inputs or parameters. `weights` is the raw data that its initializers lack."""
    files = scope.setting.files
    for tensor, proto in constants_in(scope.graph).items():
        if tensor not in scope.edges:
            stored = (
                OnnxTensor(proto, files, weights.get(tensor))
                if isinstance(proto, TensorProto)
                else SparseOnnxTensor(proto, files)
            )
            scope.constant(scope.end_names[tensor], stored, tensor)
    protos = list(scope.graph.node)
    for place in _in_order(protos):
        _NodeReader(scope, scope.node_names[place], protos[place]).read()


def _in_order(nodes: Sequence[NodeProto]) -> Iterator[int]:
    """The file's order, wherever the edges allow. Those on or after a cycle come last."""
    makers = {name: place for place, node in enumerate(nodes) for name in node.output if name}
    waits, readers = [], defaultdict(list)
    for place, node in enumerate(nodes):
        sources = {makers[it] for it in (*node.input, *captured_by(node)) if it in makers}
        waits.append(len(sources))
        for source in sources:
            readers[source].append(place)
    ready = [place for place, count in enumerate(waits) if not count]
    while ready:
        yield (place := heapq.heappop(ready))
        for reader in readers[place]:
            waits[reader] -= 1
            if not waits[reader]:
                heapq.heappush(ready, reader)
    yield from (place for place, count in enumerate(waits) if count)


class _NodeReader:
    def __init__(self, scope: Scope, name: str, proto: NodeProto) -> None:
        if proto.domain == "ai.onnx":
            proto.domain = ""
        self.scope, self.name, self.proto = scope, name, proto
        self.domain, self.kind = text(proto.domain), text(proto.op_type)
        self.opset = scope.setting.opsets.get(self.domain, 0)
        self.inputs = [scope.edge(text(it)) if it else None for it in proto.input]
        while self.inputs and self.inputs[-1] is None:
            self.inputs.pop()
        self.results = [text(it) for it in proto.output]
        self.graphs = {it.name: it.g for it in proto.attribute if it.HasField("g")}

    def read(self) -> None:
        scope, proto = self.scope, self.proto
        version = op_version(self.domain, self.kind, self.opset)
        key = function_key(self.domain, self.kind, proto.overload)
        if key in scope.setting.functions and not (version and version.kernels):
            self._call(scope.setting.functions[key])
        elif self.domain or not self._read_as_flow():
            self._op(version)

    def _attributes(self) -> dict[str, Any]:
        defaults = schemas.defaults_of(self.domain, self.kind, self.opset)
        stated = [(text(it.name), it) for it in self.proto.attribute]
        files = self.scope.setting.files
        attrs = {name: read_attribute(it, files) for name, it in (*defaults, *stated)}
        return attrs | {"domain": self.domain} if self.domain else attrs

    def _read_as_flow(self) -> bool:
        """False for other ops, and for a malformed node, which the runtime will refuse."""
        scope, proto = self.scope, self.proto
        if self.kind == "Constant" and len(proto.attribute) == len(self.results) == 1:
            if value := constant_of(proto.attribute[0], scope.setting.files):
                scope.constant(self.name, value, self.results[0], proto)
            return value is not None
        if self.kind == "If":
            return self._branches()
        if self.kind not in ONNX.ops_with(Role.WHILE) or "body" not in self.graphs:
            return False
        loop = LoopReader(
            scope, self.name, proto, self._attributes(), self.graphs["body"], read_nodes
        )
        if self.kind == "Scan":
            return self.opset >= _FIRST_PLAIN_SCAN and loop.scan()
        return loop.loop() if self.kind == "Loop" else loop.sequence_map()

    def _branches(self) -> bool:
        scope, arms = self.scope, [self.graphs.get(it) for it in ("then_branch", "else_branch")]
        graphs = [it for it in arms if it and not it.input and len(it.output) == len(self.results)]
        if len(graphs) != 2 or len(self.inputs) != 1:
            return False
        captured = {name: scope.edge(name) for name in captured_by(self.proto)}
        attrs, kinds = {}, [ValueKind()] * len(self.results)
        for side, graph in zip(("then", "else"), graphs, strict=True):
            arm = scope.inner(graph)
            for name, edge in captured.items():
                arm.parameter(name, edge, name, is_fixed=True)
            read_nodes(arm)
            returns = [arm.edge(text(it.name)) for it in graph.output]
            attrs[f"{side}_branch"] = arm.as_function(f"{self.name}_{side}", returns)
            kinds = [a if a.is_known else b.kind for a, b in zip(kinds, returns, strict=True)]
        outputs = list(zip(self.results, kinds, strict=True))
        scope.add(self.name, "If", [*self.inputs, *captured.values()], outputs, self.proto, attrs)
        return True

    def _call(self, function: FunctionProto) -> None:
        """A function is generic, so it is read again for other dtypes or attributes."""
        scope, instances = self.scope, self.scope.reading.instances
        given = {it.name: it for it in (*function.attribute_proto, *self.proto.attribute)}
        key = (
            function_key(self.domain, self.kind, self.proto.overload),
            tuple(edge and edge.kind for edge in self.inputs),
            tuple(it.SerializeToString() for it in given.values()),
            tuple(map(bool, self.results)),
        )
        if key not in instances:
            instances[key] = self._instance(function, given)
        called, kinds = instances[key]
        names = list(filter(None, self.results))
        outputs = list(zip(names, [*kinds, *[ValueKind()] * len(names)], strict=False))
        inputs = [edge for edge in self.inputs if edge]
        op = op_name(self.domain, self.kind)
        scope.add(self.name, op, inputs, outputs, self.proto, self._attributes() | {"f": called})
        scope.nodes[-1].role, scope.nodes[-1].traits = Role.CALL, frozenset()

    def _instance(
        self, function: FunctionProto, given: dict[str, AttributeProto]
    ) -> tuple[FunctionRef, list[ValueKind]]:
        scope = self.scope
        if scope.depth >= MAX_CALL_DEPTH:
            raise LimitError(
                f"Its functions are nested beyond the limit of {MAX_CALL_DEPTH}. "
                f"Check whether {self.kind} calls itself, which ONNX does not allow."
            )
        taken = dict(zip(function.input, self.inputs, strict=False))
        present = {name: edge for name, edge in taken.items() if edge}
        graph = GraphProto(node=function.node, value_info=function.value_info)
        _specialise(graph, given, set(function.input) - set(present))
        for name in present:
            graph.input.add(name=text(name))
        opsets = {**opsets_of(function), **scope.setting.opsets}
        body = scope.inner(graph, scope.setting._replace(opsets=opsets))
        for name, edge in present.items():
            body.parameter(text(name), edge, text(name))
        read_nodes(body)
        wanted = zip(function.output, self.results, strict=False)
        returns = [body.edge(text(name)) for name, result in wanted if result]
        return body.as_function(self.kind, returns), [edge.kind for edge in returns]

    def _op(self, version: OpVersion | None) -> None:
        scope, attrs = self.scope, self._attributes()
        captured = captured_by(self.proto)
        kinds = self._kinds(version, attrs)
        outputs = [(name, kind) for name, kind in zip(self.results, kinds, strict=True) if name]
        if not schemas.schema_of(self.domain, self.kind, self.opset):
            shapes = (scope.stated(name)[1] for name, _ in outputs)
            sizes = [it and tuple(d if isinstance(d, int) else None for d in it) for it in shapes]
            attrs |= {"_output_shapes": tuple(sizes)} if any(sizes) else {}
        op = op_name(self.domain, self.kind)
        is_malformed = op == "Identity" and not len(self.inputs) == len(outputs) == 1
        if is_malformed or ONNX.meaning(op).role not in (Role.COMPUTE, Role.IDENTITY):
            op = f"ai.onnx.{op}"
        inputs = [*self.inputs, *map(scope.edge, captured)]
        scope.add(self.name, op, inputs, outputs, self.proto, attrs)
        node = scope.nodes[-1]
        node.captured, node.obstacle = tuple(captured), self._obstacle(version)
        node.traits |= self._traits(node)
        if op == "Concat" and all(self.inputs) and len(outputs) == 1:
            node.signature = _list_signature(len(inputs))
        elif names := schemas.input_names(self.domain, self.kind, self.opset):
            node.signature = positional_signature(op, len(inputs), len(outputs), names)
        if version and outputs:
            note_quantisation(scope, node, self.inputs)

    def _traits(self, node: OnnxNode) -> set[Trait]:
        """Those that depend on its attributes or inputs."""
        if node.op in ("Softmax", "LogSoftmax", "Hardmax", "LayerNormalization", "TopK"):
            return {Trait.MIXES_ROWS} if node.attrs.get("axis") == -1 else set()
        if node.op == "Dropout" and len(self.inputs) > 2 and (mode := self.inputs[2]):
            with suppress(FramewalkError):
                if mode.constant and not mode.constant.array.any():
                    return set()
            return {Trait.RANDOM}
        return set()

    def _obstacle(self, version: OpVersion | None) -> str:
        runtime = f"ONNX Runtime {runtime_version()}"
        if self.kind in LOADING_CODE:
            return f"{self.kind} would load compiled code, so it never runs."
        if version is None:
            where = f"the domain {self.domain}" if self.domain else f"opset {self.opset}"
            return f"{runtime} has no op {self.kind} in {where}."
        if any(edge and MAP in edge.kind.wrappers for edge in self.inputs):
            return "It takes a map, which Framewalk cannot hold."
        dtypes = [edge and edge.kind.dtype for edge in self.inputs]
        # The runtime computes in float32 where it has no kernel for float16.
        widened = ["float32" if it == "float16" else it for it in dtypes]
        has_kernel = any(map(version.has_kernel, (dtypes, widened)))
        if has_kernel or version.expansion or self.kind.startswith(_ON_OUR_MACHINE):
            return ""
        taken = listed(list(dict.fromkeys(filter(None, dtypes))) or ["no inputs"])
        return f"{runtime} has no kernel for {self.kind} of opset {self.opset} with {taken}."

    def _kinds(self, version: OpVersion | None, attrs: dict[str, Any]) -> list[ValueKind]:
        """By the op's signature, or else by onnx's inference, or else by the file's word."""
        count = len(self.results)
        if version and (kind := self._unlisted_kind(attrs)):
            return [kind] * count
        dtypes = [edge and edge.kind.dtype for edge in self.inputs]
        is_plain = version is not None and not self.graphs
        found = version.output_dtypes(dtypes, count) if version and is_plain else [None] * count
        kinds = [ValueKind(dtype) for dtype in found]
        if None in found:
            inferred = self._inferred_kinds() if is_plain else {}
            kinds = [
                kind if kind.is_known else inferred.get(name) or self.scope.stated(name)[0]
                for name, kind in zip(self.results, kinds, strict=True)
            ]
        return kinds

    def _unlisted_kind(self, attrs: dict[str, Any]) -> ValueKind | None:
        """For the ops whose signatures do not settle it, such as those of containers."""
        first = self.inputs[0].kind if self.inputs and self.inputs[0] else ValueKind()
        match op_name(self.domain, self.kind):
            case "Identity" | "SequenceInsert" | "SequenceErase" | "ZipMap":
                return first
            case "SequenceEmpty":
                number = attrs.get("dtype", TensorProto.FLOAT)
                return ValueKind(dtype_of(number) if isinstance(number, int) else None, (SEQUENCE,))
            case "SequenceConstruct" | "SplitToSequence":
                return first.within(SEQUENCE)
            case "SequenceAt" | "ConcatFromSequence":
                return ValueKind(first.element)
            case "Optional":
                stated = [read_type(it.tp)[0] for it in self.proto.attribute if not self.inputs]
                return next(iter(stated), first).within(OPTIONAL)
            case "OptionalGetElement":
                return first.without(OPTIONAL)
            case "QGemm":
                zero_point = next(iter(self.inputs[8:]), None)
                return zero_point.kind if zero_point else ValueKind("float32")
        return None

    def _inferred_kinds(self) -> dict[str, ValueKind]:
        with suppress(FramewalkError, schemas.InferenceError):
            edges = zip(self.proto.input, self.inputs, strict=False)
            types = {name: type_of(edge.kind) for name, edge in edges if edge}
            inferred = schemas.inferred(self.proto, self.scope.setting, types, {})
            kinds = {name: read_type(it)[0] for name, it in inferred.items()}
            return {name: kind for name, kind in kinds.items() if kind.is_known}
        return {}


def _list_signature(count: int) -> Signature:
    """With its inputs as one argument, all of which it moves."""
    return replace(positional_signature("Concat", 0, 1), inputs=(_Tensors("inputs", count=count),))


@dataclass(frozen=True)
class _Tensors(Arg):
    """A list whose length no attribute states."""

    count: int = 0

    @property
    def is_list(self) -> bool:
        return True

    def dtypes(self, _attrs: Mapping[str, Any]) -> tuple[str | None, ...]:
        return (None,) * self.count


def _specialise(graph: GraphProto, given: dict[str, AttributeProto], absent: set[str]) -> None:
    """Gives a function's nodes its caller's attributes, and drops the inputs that are left out."""
    for node in graph.node:
        for place in (place for place, name in enumerate(node.input) if name in absent):
            node.input[place] = ""
        for inner in subgraphs(node):
            _specialise(inner, given, absent)
        for place, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in given:
                name = text(attribute.name)
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[place]
