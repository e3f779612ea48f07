"""LiteRT, which computes the ops of a TensorFlow Lite file."""

from collections.abc import Collection, Mapping, Sequence

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats.converted import Piece
from framewalk.formats.model_file import ModelFile
from framewalk.formats.tflite.file import ABSENT
from framewalk.formats.tflite.tensors import PACKED_BITS
from framewalk.formats.tflite.writer import LiteWriter, source_of, write_piece
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType
from framewalk.ops.context import RunContext
from framewalk.ops.state.variables import assign
from framewalk.ops.values import Ref, Resource, Value, Variable
from framewalk.runtimes.helper import SCRIPTS, Loadable
from framewalk.runtimes.one_op import OneOp, OwnRuntime, array_of, packed

KERNEL_SETS = ("builtin", "reference", "xnnpack")  # the first has no delegate
_SEED_STEP = 0x9E3779B1  # far from the seeds of an op's neighbours, which count upwards


class LiteRT(OwnRuntime):
    """On one thread."""

    name = "LiteRT"
    package = "ai-edge-litert"

    def __init__(self, kernels: str = KERNEL_SETS[0]) -> None:
        if kernels not in KERNEL_SETS:
            raise UsageError(f"LiteRT has no kernels {kernels}. Choose {', '.join(KERNEL_SETS)}.")
        super().__init__(SCRIPTS / "litert_runtime.py", [kernels])
        self.kernels = kernels

    def kernel(self, site: Site) -> OneOp:
        return _LiteOp(self, site)

    def write(self, site: Site, constants: Collection[int]) -> bytes:
        return _one_op(site, constants, {}, {})

    def run_whole(
        self, file: ModelFile, feeds: Mapping[TensorRef, Array], wanted: Sequence[TensorRef]
    ) -> list[Array]:
        graph = file.graph
        needed = graph.ancestors([it.node for it in wanted if it not in feeds], feeds)
        piece = Piece(
            graph,
            [node for name, node in graph.nodes.items() if name in needed],
            {tensor: TensorType(None, array.shape) for tensor, array in feeds.items()},
            dict.fromkeys(wanted, TensorType(None, None)),
        )
        with self.explaining():
            model = Loadable(None, lambda: write_piece(piece))
            results = self.helper.compute(model, list(map(packed, feeds.values())), None)
        found = dict(zip(piece.outputs, results, strict=True))
        return [_as_stated(found[it], graph.nodes[it.node], it.port) for it in wanted]


def _as_stated(array: Array, node: Node, port: int) -> Array:
    dtype = node.stated_outputs[port].dtype
    return array.astype(dtypes.to_numpy(dtype)) if dtype in PACKED_BITS else array


def _variables(site: Site) -> list[int]:
    """The places of the inputs that the op may write to."""
    sources = (site.body.graph.nodes[tensor.node] for tensor in site.node.inputs)
    return [place for place, source in enumerate(sources) if source.role is Role.VARIABLE]


def _one_op(
    site: Site, constants: Collection[int], others: Mapping[int, Array], options: Mapping[str, int]
) -> bytes:
    """`others` are values that take the place of constants, and `options` that of the op's own."""
    source = source_of(site.node)
    assert source.operator is not None
    writer = LiteWriter(source.file)
    wired = []
    inputs: dict[int, int] = {}
    for place, index in enumerate(it for it in source.operator["inputs"].tolist() if it != ABSENT):
        if place in others:
            wired.append(writer.constant(source, index, others[place]))
        elif place in constants:
            wired.append(writer.tensor(source, index))
        else:
            wired.append(inputs.setdefault(place, writer.changed(source, index)))
    for place in site.node.absent_inputs:
        wired.insert(place, ABSENT)
    outputs = [writer.changed(source, index) for index in source.outputs]
    writer.add(source, wired, outputs)
    if options:
        (operator,) = writer.operators
        operator["builtin_options_type"] = "RandomOptions"
        operator["builtin_options"] = dict(options)
    return writer.finish(inputs.values(), [*outputs, *(inputs[it] for it in _variables(site))])


class _LiteOp(OneOp):
    """LiteRT's kernels keep things from one call to the next, and a run may be wound back.

    So variable tensors go in and come out with each call. Sums of weights and random streams
    cannot, so an op with changed weights, or that draws, gets a new model each time.
    """

    def __init__(self, runtime: LiteRT, site: Site) -> None:
        super().__init__(runtime, site)
        self._variables, signature = _variables(site), site.node.signature
        self._draws = bool(signature and signature.is_stateful and not self._variables)
        is_packed = any(it.dtype in PACKED_BITS for it in site.node.stated_outputs)
        self.may_join = not (self._variables or self._draws or is_packed)

    def __call__(self, inputs: list[Value], context: RunContext) -> tuple[Array, ...]:
        values = [array_of(it.read() if type(it) is Ref else it) for it in inputs]
        others = {at: values[at] for at, it in self.constants.items() if values[at] is not it.array}
        model = self.model(tuple(self.constants))
        if others or self._draws:
            seeds = self._seeds(context) if self._draws else {}
            model = Loadable(None, lambda: _one_op(self.site, self.constants, others, seeds))
        given = [packed(it) for place, it in enumerate(values) if place not in self.constants]
        with self.runtime.explaining():
            results = self.runtime.helper.compute(model, given, context)
        count = len(results) - len(self._variables)
        for place, value in zip(self._variables, results[count:], strict=True):
            if type(ref := inputs[place]) is Ref and isinstance(ref.resource, Variable):
                assign(context, ref.resource, value)
        return tuple([_as_stated(results[port], self.site.node, port) for port in range(count)])

    def _seeds(self, context: RunContext) -> dict[str, int]:
        """A seeded op's first draw is LiteRT's own. Its later ones come from other streams."""
        node = self.site.node
        seed, second = node.attrs.get("seed", 0), node.attrs.get("seed2", 0)
        if not (seed or second):
            return {"seed": int(context.random().integers(1, 2**31)), "seed2": 1}
        stream = context.shared(f"stream {context.node}", lambda: _DrawCount(context.node))
        stream.count += 1
        # LiteRT uses only a seed's low 32 bits.
        return {"seed": seed, "seed2": (second + (stream.count - 1) * _SEED_STEP) % 2**32}


class _DrawCount(Resource):
    """How often a seeded op has run."""

    kind = "random stream"
    count = 0
