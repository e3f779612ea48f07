"""Makes a model of any of one body's nodes: what they read becomes its inputs."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from framewalk import dtypes
from framewalk.analysis.reading import fact_of
from framewalk.edit.frozen import inline_calls
from framewalk.errors import FramewalkError, UsageError
from framewalk.extract.converted import reopened
from framewalk.extract.draft import PartDraft, every_node
from framewalk.extract.edges import Edges
from framewalk.extract.freezing import freeze
from framewalk.extract.part import copy_nodes, declaration_of, takes_as_ref
from framewalk.extract.state import add_initialisers
from framewalk.formats.converted import ConvertedNode, Piece
from framewalk.formats.graph_defs import library_of, role_of
from framewalk.formats.meta_graphs import from_meta_graph
from framewalk.formats.model_file import INITIALISER_MARK, from_graph_def
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.tensors import encode_shape
from framewalk.graph.traits import CROSSING, INPUTS, Role
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.ops.facts import Fact
from framewalk.reduce.candidates import SOURCES, Candidate
from framewalk.schemas import Proto, message_class

PLUMBING = CROSSING | {Role.SWITCH, Role.MERGE, Role.LOOP_CONDITION}


def is_setting(fact: Fact) -> bool:
    """Whether it is a shape, an axis or the like, for which no other value would do."""
    return fact.partial is not None or (fact.value is not None and dtypes.is_integer(fact.dtype))


def is_implied(node: Node, port: int) -> bool:
    """Whether this output is only in our picture of an ONNX loop, and has no name in the file."""
    is_ours = isinstance(node, ConvertedNode) and node.source is None
    return is_ours and not any(it.name for it in node.stated_outputs[port : port + 1])


class Cutter:
    """`units` are the nodes that may be chosen. Each brings along what cannot be an input."""

    def __init__(
        self,
        base: Candidate,
        body: Body,
        *,
        freezes: bool = True,
        opens: bool = False,
        cuts_weights: bool = False,
    ) -> None:
        """If it `opens` TF1 loops and branches, it gives their nodes without their plumbing."""
        self._base, self._body, self._edges = base, body, Edges(body)
        self.graph, self._freezes = body.graph, freezes
        nodes = list(body.schedule.root.all_nodes())
        given = (it.name for it in nodes if it.role in INPUTS or it.role is Role.PARAMETER)
        self._varying = set(self.graph.nodes) if cuts_weights else self.graph.descendants(given)
        self._confined = set() if opens else self._edges.confined()
        self._lost: set[str] = set()  # these cannot be in the model at all
        for node in nodes:
            needs = (it.node for it in node.inputs if not self._is_cut(it, node))
            is_lost = (opens and node.role in PLUMBING) or self._cannot_be_given(node)
            if is_lost or not self._lost.isdisjoint(needs):
                self._lost.add(node.name)
        others = self._lost | self._confined
        self.units = [it.name for it in nodes if it.role not in SOURCES and it.name not in others]

    def _cannot_be_given(self, node: Node) -> bool:
        if INITIALISER_MARK in node.attrs:  # each candidate gets a new one
            return True
        if node.role is not Role.PARAMETER or self._can_be_input(TensorRef(node.name)):
            return False
        if not self._base.model.file.converted:
            with suppress(FramewalkError):
                declaration_of(Site(self._body, node))
                return False
        return True

    def _type(self, tensor: TensorRef) -> TensorType:
        fact = fact_of(self._base.types, self._body, tensor)
        dtype = self._edges.dtype(tensor) or fact.dtype
        for reader in () if dtype else self.graph.consumers[tensor.node]:
            with suppress(FramewalkError):  # of an op that nobody has described
                taken = dict(zip(reader.inputs, reader.input_dtypes, strict=False))
                dtype = dtype or taken.get(tensor)
        return TensorType(dtype, fact.shape)

    def _can_be_output(self, tensor: TensorRef) -> bool:
        is_inner = tensor.node in self._confined or is_implied(
            self.graph.nodes[tensor.node], tensor.port
        )
        return self._edges.is_plain(tensor) and not is_inner

    def _can_be_input(self, tensor: TensorRef) -> bool:
        dtype = self._type(tensor).dtype
        return self._can_be_output(tensor) and dtype not in (None, "resource", "variant")

    def _is_cut(self, tensor: TensorRef, reader: Node) -> bool:
        """Whether it becomes an input when the node that makes it is not chosen."""
        source = self.graph.nodes.get(tensor.node)
        if source is None or not self._can_be_input(tensor) or takes_as_ref(reader, tensor):
            return False
        if source.name in self._lost or source.role in (Role.INPUT, Role.PARAMETER):
            return True
        is_free = not is_setting(fact_of(self._base.types, self._body, tensor))
        return is_free and source.role not in SOURCES and source.name in self._varying

    def _with_support(self, chosen: Iterable[str]) -> list[Node]:
        pending = list(chosen)
        kept = set(pending)
        for node in map(self.graph.nodes.__getitem__, pending):
            needs = [it.node for it in node.inputs if not self._is_cut(it, node)]
            for name in (*needs, *self._confined.intersection(node.control_inputs)):
                if name not in kept and name in self.graph.nodes:
                    kept.add(name)
                    pending.append(name)
        return [node for name, node in self.graph.nodes.items() if name in kept]

    def build(self, chosen: Collection[str]) -> Candidate:
        nodes, graph = self._with_support(chosen), self.graph
        kept, read = {it.name for it in nodes}, {t: None for it in nodes for t in it.inputs}
        inputs = {t: self._type(t) for t in read if t.node not in kept and t.node in graph.nodes}
        outputs: dict[TensorRef, TensorType] = {}
        effects, used = [], {it.node for it in read}
        function = self._body.function
        results = function.returns if function else list(map(TensorRef.parse, self._base.outputs))
        wanted = {*results, *(t for it in graph.nodes.values() for t in it.inputs)}
        for node in (it for it in nodes if it.name not in used):
            ports = (TensorRef(node.name, at) for at in range(len(graph.output_dtypes(node))))
            tensors = list(filter(self._can_be_output, ports))
            outputs |= {t: self._type(t) for t in [t for t in tensors if t in wanted] or tensors}
            is_awaited = any(it.name in kept for it in graph.consumers[node.name])
            effects += [node.name] * (not tensors and not is_awaited)
        if format := self._base.model.file.converted:
            if not outputs:
                raise UsageError("These nodes give no tensor.")
            data = format.write(Piece(graph, nodes, inputs, outputs))
            return Candidate(reopened(data, format), data)
        return self._as_graph(kept, inputs, outputs, effects)

    def _as_graph(
        self,
        kept: set[str],
        inputs: dict[TensorRef, TensorType],
        outputs: dict[TensorRef, TensorType],
        effects: list[str],
    ) -> Candidate:
        draft, prefix, model = PartDraft(self._body), self._body.prefix, self._base.model
        types = {f"{prefix}{tensor}": it for tensor, it in inputs.items()}
        copy_nodes(draft, self._edges, kept, inputs, types)
        ends = {f"{prefix}{tensor}": it for tensor, it in outputs.items()}
        if effects:  # a converter would drop what no output waits for
            done = draft.constant("done", True, "bool", [prefix + name for name in effects])
            ends[f"{done}:0"] = TensorType("bool", ())
        graph_def = draft.graph_def()
        if _has_state(graph_def):
            add_initialisers(draft, model.loaded_state, variables=not self._freezes)
            graph_def = draft.graph_def()
            if self._freezes:
                freeze(graph_def, model.loaded_state)
        return _with_interface(model, graph_def, ends)


def _has_state(graph_def: Proto) -> bool:
    return any(role_of(it) in (Role.VARIABLE, Role.TABLE) for it in every_node(graph_def))


def inlined(base: Candidate) -> Candidate:
    """With its plain calls written out, so that a cut may go through several functions."""
    graph_def = deepcopy(library_of(base.model.graph).graph_def)
    moved = inline_calls(graph_def, base.outputs, keeps_all=False)
    ends = {canonical(moved[it]): base.model.declared_type(it, base.types) for it in base.outputs}
    return _with_interface(base.model, graph_def, ends)


def _with_interface(
    base: LoadedModel, graph_def: Proto, outputs: dict[str, TensorType]
) -> Candidate:
    """It has the tags and the signatures' keys of `base`, since the command may name those."""
    graph_def.node.sort(key=lambda node: role_of(node) is not Role.INPUT)
    plain = from_graph_def(graph_def)
    meta_graph = message_class("MetaGraphDef")(graph_def=graph_def)
    if base.file.meta_graph is not None:
        meta_graph.meta_info_def.CopyFrom(base.file.meta_graph.meta_info_def)
    for run in plain.initialisers:
        meta_graph.collection_def["saved_model_main_op"].node_list.value[:] = run.targets
    inputs = {
        f"{name}:0": TensorType(node.attrs.get("dtype"), node.declared_shape)
        for name, node in plain.graph.nodes.items()
        if node.role is Role.INPUT
    }
    signature = message_class("SignatureDef")(method_name="tensorflow/serving/predict")
    for kind, ends in (("input", inputs), ("output", outputs)):
        for index, (name, known) in enumerate(ends.items()):
            info = getattr(signature, f"{kind}s")[f"{kind}_{index}"]
            info.name, info.dtype = name, dtypes.to_enum(known.dtype) if known.dtype else 0
            info.tensor_shape.CopyFrom(encode_shape(known.shape))
    for key in base.file.signatures or ["serving_default"]:
        meta_graph.signature_def[key].CopyFrom(signature)
    file = from_meta_graph(meta_graph, Path(), base.file.format)
    return Candidate(LoadedModel(replace(file, path=None, initialisers=plain.initialisers)))
