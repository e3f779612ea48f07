"""ONNX Runtime, which computes the ops of an ONNX file."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import cast

from framewalk.dtypes import NUMPY, Array, name_of
from framewalk.errors import ShapeError, UnsupportedError, UsageError
from framewalk.formats.converted import Piece
from framewalk.formats.model_file import ModelFile
from framewalk.formats.onnx.catalogue import op_version
from framewalk.formats.onnx.nodes import OnnxNode
from framewalk.formats.onnx.writing import tensor_name, write_op, write_piece
from framewalk.graph.calls import Site
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role, Trait
from framewalk.graph.types import TensorType
from framewalk.limits import MAX_RANK, check_tensor_size
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.onnx.rules import onnx_type
from framewalk.ops.random.stateful import StreamPosition
from framewalk.ops.shapes import known
from framewalk.ops.values import Value
from framewalk.runtimes.helper import SCRIPTS, Loadable
from framewalk.runtimes.one_op import OneOp, OwnRuntime, array_of, packed
from framewalk.runtimes.runtime import RemoteKernel

_SEEDS = 2**24  # a seed is a float32


class OnnxRuntime(OwnRuntime):
    """With no graph optimisers, on one thread."""

    name = "ONNX Runtime"
    package = "onnxruntime"

    def __init__(self) -> None:
        super().__init__(SCRIPTS / "onnx_runtime.py")

    def write(self, site: Site, constants: Collection[int]) -> bytes:
        types = {at: TensorType(dtype, None) for at, dtype in enumerate(_input_dtypes(site))}
        return write_op(site.body.graph, cast(OnnxNode, site.node), constants, types)

    def kernel(self, site: Site) -> RemoteKernel:
        node = cast(OnnxNode, site.node)
        dtypes = _input_dtypes(site)
        version = op_version(node.source.domain, node.source.op_type, node.opset)
        needs_shapes = version and version.expansion == "by type" and not version.has_kernel(dtypes)
        if needs_shapes or Trait.RANDOM in node.traits or {None, "variant"} & {*dtypes}:
            return partial(self._compute_as_given, site)
        return (_GrowingOp if Trait.GROWS in node.traits else OneOp)(self, site)

    def _compute_as_given(
        self, site: Site, inputs: list[Value], context: RunContext
    ) -> tuple[Array, ...]:
        """For a node whose model cannot be written until it has its inputs."""
        node, arrays = cast(OnnxNode, site.node), list(map(array_of, inputs))
        types = dict(enumerate(map(TensorType.of, arrays)))
        key: object = (node, *types.values())
        seed = position = None
        if Trait.RANDOM in node.traits:
            key, seed = None, int(context.random().integers(1, _SEEDS))
            if "seed" in node.attrs:  # its first draw is then the runtime's own
                name = context.node
                position = context.shared(f"random stream {name}", lambda: StreamPosition(name))
                stream = hash((node.attrs["seed"], position.blocks))
                seed = stream % _SEEDS if position.blocks else None
        model = Loadable(key, partial(write_op, site.body.graph, node, (), types, seed))
        with self.explaining():
            results = self.helper.compute(model, list(map(packed, arrays)), context)
        if position is not None:
            position.blocks += 1
        return results

    def run_whole(
        self, file: ModelFile, feeds: Mapping[TensorRef, Array], wanted: Sequence[TensorRef]
    ) -> list[Array]:
        """It leaves out the nodes that `wanted` do not need."""
        graph = file.graph
        wanted = [_before_maps(graph, it) for it in wanted]
        ends = list(dict.fromkeys(wanted))
        needed = graph.ancestors([it.node for it in ends if it not in feeds], feeds)
        nodes = [node for node in graph.nodes.values() if node.name in needed]
        for tensor in (*feeds, *ends):
            stated = graph.nodes[tensor.node].stated_outputs[tensor.port]
            if not tensor_name(graph, tensor) or stated.dtype == "variant":
                message = f"{tensor} is no tensor of the file, so a whole run cannot have it."
                raise UnsupportedError(f"{message} Choose another.", tensor.node)
        for node in (it for it in nodes if it.role is Role.INPUT):
            raise UsageError("This input has no value. Feed it.", node.name)
        inputs = {tensor: _declared(file, tensor, array) for tensor, array in feeds.items()}
        piece = Piece(graph, nodes, inputs, dict.fromkeys(ends, TensorType(None, None)))
        with self.explaining():
            model = Loadable(None, partial(write_piece, piece))
            results = self.helper.compute(model, list(map(packed, feeds.values())), None)
        return [results[ends.index(tensor)] for tensor in wanted]


class _GrowingOp(OneOp):
    """A few numbers set the size of its result, which is checked before its memory is taken."""

    may_join = False

    def __call__(self, inputs: list[Value], context: RunContext) -> tuple[Array, ...]:
        node, arrays = self.site.node, map(array_of, inputs)
        facts = [
            Fact.of(it) if it.size <= MAX_RANK else Fact(it.shape, name_of(it.dtype))
            for it in arrays
        ]
        with suppress(ShapeError, TypeError):  # those are for the runtime to put in its words
            for result, dtype in zip(onnx_type(*facts, node=node), node.output_dtypes, strict=True):
                if dtype in NUMPY and (shape := known(result.shape)):
                    check_tensor_size(shape, NUMPY[dtype].itemsize)
        return super().__call__(inputs, context)


def _before_maps(graph: Graph, tensor: TensorRef) -> TensorRef:
    """ZipMap's maps are shown as the table that they are made from."""
    node, seen = graph.nodes[tensor.node], set()
    while node.role is Role.IDENTITY and node not in seen and node.inputs[0].node in graph.nodes:
        seen.add(node)
        node = graph.nodes[node.inputs[0].node]
    return node.inputs[0] if Trait.MAKES_MAPS in node.traits and node.inputs else tensor


def _declared(file: ModelFile, tensor: TensorRef, array: Array) -> TensorType:
    """Not its real shape, by which the runtime would also judge the branches that are not taken."""
    return TensorType(TensorType.of(array).dtype, file.graph.nodes[tensor.node].declared_shape)


def _input_dtypes(site: Site) -> list[str | None]:
    nodes = site.body.graph.nodes
    return [nodes[tensor.node].output_dtypes[tensor.port] for tensor in site.node.inputs]
