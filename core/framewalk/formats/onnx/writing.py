"""Writes nodes as an ONNX model again, each from its own record in the file."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import cast

from google.protobuf.message import EncodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto

from framewalk.errors import LimitError, UnsupportedError, UsageError
from framewalk.formats.converted import Piece
from framewalk.formats.onnx.catalogue import LOADING_CODE, own_domain
from framewalk.formats.onnx.nodes import OnnxNode, Setting, ValueKind
from framewalk.formats.onnx.scope import captured_by, subgraphs
from framewalk.formats.onnx.tensors import OnnxTensor, tensor_of, text, type_of
from framewalk.graph.calls import Body
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import TensorRef
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType

_FIRST_FREE_INITIALIZERS = 4  # the version of the format in which they need not be inputs too


def write_piece(piece: Piece) -> bytes:
    """Its tensors keep their names. What a loop only implies has none, and is left out."""
    nodes = cast(Sequence[OnnxNode], piece.nodes)
    ends = (piece.graph.nodes[tensor.node] for tensor in piece.outputs)
    setting = cast(OnnxNode, next(iter(nodes), None) or next(ends)).setting
    model = _empty(setting)
    graph = model.graph
    fed = {name for it in piece.inputs if (name := tensor_name(piece.graph, it))}
    for infos, tensors in ((graph.input, piece.inputs), (graph.output, piece.outputs)):
        for tensor, known in tensors.items():
            if name := tensor_name(piece.graph, tensor):
                _describe(infos.add(name=name), piece.graph, tensor, known)
    for node in nodes:
        if node.source is not None:
            graph.node.append(node.source)
            for place in (at for at, name in enumerate(node.source.output) if name in fed):
                graph.node[-1].output[place] = f"{node.name}:{place} (replaced)"
        elif node.role is Role.CONSTANT and node.stated_outputs[0].name not in {"", *fed}:
            _hold(graph, node.stated_outputs[0].name, node.attrs["value"])
    _check_closed(graph)
    return _finished(model, setting)


def rewire(body: Body, kept: Container[str], moved: Mapping[TensorRef, TensorRef]) -> None:
    """Only a loop's body or a branch, since a local function is read from a copy."""
    assert body.caller is not None
    attributes = cast(OnnxNode, body.caller.node).source.attribute
    graph = next((it.g for it in attributes if it.name in (body.role, f"{body.role}_branch")), None)
    if graph is None:
        raise UnsupportedError("A local function can only be written whole.")
    names = {tensor_name(body.graph, a): tensor_name(body.graph, b) for a, b in moved.items()}
    gone = (node for name, node in body.graph.nodes.items() if name not in kept)
    lost = {it.name for node in gone for it in node.stated_outputs if it.name}
    for place in reversed(range(len(graph.node))):
        if not lost.isdisjoint(graph.node[place].output):
            del graph.node[place]
    for listed in (graph.initializer, graph.value_info):
        for place in reversed([at for at, it in enumerate(listed) if it.name in lost]):
            del listed[place]
    _rename_reads(graph, {old: new for old, new in names.items() if old in lost})


def _rename_reads(graph: GraphProto, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(it, it) for it in node.input]
        for inner in subgraphs(node):
            _rename_reads(inner, names)
    for name in dict.fromkeys(it.name for it in graph.output if it.name in names):
        graph.node.add(op_type="Identity", input=[names[name]], output=[name])


def tensor_name(graph: Graph, tensor: TensorRef) -> str:
    return graph.nodes[tensor.node].stated_outputs[tensor.port].name


def _describe(info: ValueInfoProto, graph: Graph, tensor: TensorRef, known: TensorType) -> None:
    kind = cast(OnnxNode, graph.nodes[tensor.node]).kinds[tensor.port]
    kind = kind if kind.is_known else ValueKind(known.dtype)
    if kind.is_known and graph.nodes[tensor.node].op != "ZipMap":
        info.type.CopyFrom(type_of(kind, None if kind.wrappers else known.shape))


def _check_closed(graph: GraphProto) -> None:
    made = {"", *(it.name for it in graph.input), *(it.name for it in graph.initializer)}
    made.update(name for node in graph.node for name in node.output)
    read = [name for node in graph.node for name in (*node.input, *captured_by(node))]
    lost = [name for name in (*read, *(it.name for it in graph.output)) if name not in made]
    if lost or not graph.output:
        raise UsageError(
            f"This part lacks {f'the tensor {text(lost[0])}' if lost else 'an output'}, or holds "
            "only some of a loop's bookkeeping. Choose ends that the file names."
        )


def write_op(
    graph: Graph,
    node: OnnxNode,
    constants: Collection[int],
    types: Mapping[int, TensorType],
    seed: int | None = None,
) -> bytes:
    """A model of one node. It holds some of its inputs, and takes the others in their order."""
    model = _empty(node.setting)
    model.graph.node.append(node.source)
    proto = model.graph.node[0]
    proto.name = node.name
    own = [place for place, name in enumerate(proto.input) if name]
    for index, place in enumerate(own):  # a tensor may be read twice
        proto.input[place] = f"input {index}"
    for index, name in enumerate([*filter(None, proto.input), *node.captured]):
        if index in constants:
            _hold(model.graph, name, graph.nodes[node.inputs[index].node].attrs["value"])
        else:
            known = types[index]
            model.graph.input.add(name=name).type.CopyFrom(
                type_of(ValueKind(known.dtype), known.shape)
            )
    for index, place in enumerate(at for at, name in enumerate(proto.output) if name):
        proto.output[place] = f"output {index}"
        info = model.graph.output.add(name=proto.output[place])
        if node.kinds[index].is_known:
            info.type.CopyFrom(type_of(node.kinds[index]))
    if seed is not None:
        _set_seed(proto, seed)
    return _finished(model, node.setting)


def _set_seed(proto: NodeProto, seed: int) -> None:
    for place in reversed([at for at, it in enumerate(proto.attribute) if it.name == "seed"]):
        del proto.attribute[place]
    stated = proto.attribute.add(name="seed")
    if proto.op_type == "Dropout":
        stated.type, stated.i = stated.INT, seed
    else:
        stated.type, stated.f = stated.FLOAT, seed


def _hold(graph: GraphProto, name: str, value: StoredTensor) -> None:
    held = graph.initializer.add()
    if isinstance(value, OnnxTensor):
        value.copy_to(held)
    else:
        held.CopyFrom(tensor_of(value.array))
    held.name = name


def _empty(setting: Setting) -> ModelProto:
    version = max(setting.ir_version, _FIRST_FREE_INITIALIZERS)
    model = ModelProto(ir_version=version, producer_name="Framewalk")
    model.graph.name = "main"
    for domain, opset in setting.opsets.items():
        model.opset_import.add(domain=domain, version=opset)
    return model


def _finished(model: ModelProto, setting: Setting) -> bytes:
    """With the functions that it calls, and nothing that would make a runtime open a file."""
    pending, called = list(model.graph.node), set()
    for node in pending:
        if node.op_type in LOADING_CODE:
            raise UnsupportedError(f"{node.op_type} would load compiled code, so it never runs.")
        key = (own_domain(node.domain), node.op_type, node.overload)
        attributes = list(node.attribute)
        if key in setting.functions and key not in called:
            called.add(key)
            model.functions.append(setting.functions[key])
            pending += model.functions[-1].node
            attributes += model.functions[-1].attribute_proto
        for holder in attributes:
            sparse = [holder.sparse_tensor, *holder.sparse_tensors]
            tensors = [holder.t, *holder.tensors]
            for graph in (holder.g, *holder.graphs):
                pending += graph.node
                sparse += graph.sparse_initializer
                tensors += graph.initializer
            _bring_in([*tensors, *(t for it in sparse for t in (it.values, it.indices))], setting)
    try:
        return model.SerializeToString()
    except (EncodeError, ValueError):
        raise LimitError(
            "With its weights, this is beyond the 2 GiB that one ONNX file can hold. "
            "Choose a smaller part."
        ) from None


def _bring_in(tensors: Iterable[TensorProto], setting: Setting) -> None:
    for tensor in (it for it in tensors if it.data_location == TensorProto.EXTERNAL):
        stated = TensorProto()
        stated.CopyFrom(tensor)
        OnnxTensor(stated, setting.files).copy_to(tensor)
