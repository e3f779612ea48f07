"""Reads a file into nodes. Each signature's subgraph joins the top level; the others are functions.

An op goes by its first output's name. An input, a constant or a variable tensor becomes a node too.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.errors import FileError
from framewalk.formats.converted import ConvertedNode, Format, Maker, node_names
from framewalk.formats.model_file import InitialiserRun, ModelFile
from framewalk.formats.sandbox import SideFiles
from framewalk.formats.tflite import flex
from framewalk.formats.tflite.file import (
    ABSENT,
    LiteFile,
    LiteSource,
    item_at,
    options_of,
    subgraph_fields,
    subgraphs_called,
)
from framewalk.formats.tflite.flat import NEWER, Damaged, Record, schema
from framewalk.formats.tflite.ordering import keep_order
from framewalk.formats.tflite.tensors import BufferTensor, dtype_of, stated, stored_shape
from framewalk.formats.tflite.writer import rewire, write_piece
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.graph import Function, Graph
from framewalk.graph.naming import ModelSignature
from framewalk.graph.nodes import Node, StatedTensor, TensorRef
from framewalk.graph.signatures import Arg, Signature, positional_signature, signature_of
from framewalk.graph.tflite_ops import EXACT_ARITHMETIC, INPUT_NAMES, STATEFUL, TFLITE

FORMAT = Format(TFLITE, ".tflite", write_piece, rewire)

_FUNCTION_ATTRIBUTES = {
    "cond_subgraph_index": "cond",
    "body_subgraph_index": "body",
    "then_subgraph_index": "then_branch",
    "else_subgraph_index": "else_branch",
    "branch_subgraph_indices": "branches",
}
_LISTS_IN = ("CONCATENATION", "PACK")
_LISTS_OUT = {"SPLIT": "num_splits", "SPLIT_V": "num_splits", "UNPACK": "num"}
_MAX_SHOWN_NUMBERS = 1024  # of a list among an op's options


def read_tflite(path: Path) -> ModelFile:
    try:
        return _ModelReader(LiteFile(path)).read(path)
    except Damaged as fault:
        raise FileError(
            f"{path} starts like a TensorFlow Lite model, but {fault}. "
            "Download or convert it again."
        ) from None


class _Planned(NamedTuple):
    """A node that has yet to be named. Its inputs are places among the planned, and ports."""

    op: str
    source: LiteSource
    outputs: list[StatedTensor]
    inputs: Sequence[tuple[int, int] | None] = ()
    attrs: Record | None = None
    number: int | None = None


class _Ends(NamedTuple):
    """A subgraph's inputs and outputs, by their tensors' indices."""

    inputs: list[tuple[int, TensorRef]]
    outputs: list[tuple[int, TensorRef]]


class _ModelReader:
    """What a file's subgraphs share."""

    def __init__(self, file: LiteFile) -> None:
        self.file = file
        self.library: dict[str, Function] = {}
        wishes = [Maker(it["name"], "subgraph", ()) for it in file.subgraphs]
        self.function_names = node_names(wishes)
        self.operators = [
            (at, operator, file.op_of(operator))
            for at, subgraph in enumerate(file.subgraphs)
            for operator in subgraph["operators"]
        ]
        self.states_ranks = any(it["has_rank"] for sub in file.subgraphs for it in sub["tensors"])

    def read(self, path: Path) -> ModelFile:
        defined = sorted(
            self.file.model["signature_defs"],
            key=lambda it: (it["signature_key"] != "serving_default", it["subgraph_index"]),
        )
        tops = sorted({0, *(it["subgraph_index"] for it in defined)})
        item_at(self.file.subgraphs, tops[-1], "subgraph")
        called = {at for _, operator, _ in self.operators for at in subgraphs_called(operator)}
        for index, name in enumerate(self.function_names):
            if index in called or index not in tops:
                self.library[name] = self._function(index, name)
        graph, ends, starters = _GraphReader(self, is_top=True).read(tops)
        signatures = {}
        for it in defined:
            key = it["signature_key"] or self.function_names[it["subgraph_index"]]
            signatures[key] = _signature(it, ends[it["subgraph_index"]])
        if all(it["subgraph_index"] for it in defined):
            signatures.setdefault("main", _own_signature(graph, ends[0]))
        starters += [it.name for it in graph.nodes.values() if it.op == "VARIABLE"]
        initialisers = (InitialiserRun(tuple(starters), {}),) if starters else ()
        groups = (it["name"] for it in self.file.model["external_buffer_groups"])
        return ModelFile(
            graph,
            "TensorFlow Lite",
            path,
            signatures,
            initialisers=initialisers,
            side_files=SideFiles(path.parent, groups),
            converted=FORMAT,
        )

    def _function(self, index: int, name: str) -> Function:
        graph, ends, _ = _GraphReader(self, is_top=False).read([index])
        inputs, outputs = ends[index]
        effects = [it.name for it in graph.nodes.values() if _has_effects(it)]
        parameters = tuple(tensor.node for _, tensor in inputs)
        return Function(name, graph, parameters, tuple(it for _, it in outputs), tuple(effects))

    @cached_property
    def stateful_subgraphs(self) -> set[int]:
        """Those that use state, or that call one that does."""
        callers = defaultdict(set)
        pending = set()
        for at, operator, op in self.operators:
            for callee in subgraphs_called(operator):
                callers[callee].add(at)
            flexible = signature_of(op.removeprefix(flex.PREFIX)) if flex.PREFIX in op else None
            if op in STATEFUL or (flexible and flexible.is_stateful):
                pending.add(at)
        for at, subgraph in enumerate(self.file.subgraphs):
            if any(tensor["is_variable"] for tensor in subgraph["tensors"]):
                pending.add(at)
        found = set(pending)
        while pending:
            new = callers[pending.pop()] - found
            found |= new
            pending |= new
        return found

    @cached_property
    def variable_dtypes(self) -> dict[object, str]:
        """A handle does not state its variable's, so it comes from an op that uses the handle."""
        handles: dict[object, object] = {}
        found = {}
        for at, operator, op in self.operators:
            inputs, outputs = operator["inputs"].tolist(), operator["outputs"].tolist()
            if op == "VAR_HANDLE" and outputs:
                options = options_of(operator)
                handles[at, outputs[0]] = (
                    options.get("container", ""),
                    options.get("shared_name", ""),
                )
            elif op.endswith("_VARIABLE") and len(ends := inputs + outputs) == 2:
                value = self.file.subgraphs[at]["tensors"][ends[1]]
                found[handles.get((at, ends[0]))] = dtype_of(value)
        return found


def _has_effects(node: Node) -> bool:
    return node.signature is not None and node.signature.is_stateful and node.op != "CALL_ONCE"


def _signature(defined: Record, ends: _Ends) -> ModelSignature:
    def keyed(maps: Iterable[Record], tensors: dict[int, TensorRef]) -> dict[str, str]:
        if any(it["tensor_index"] not in tensors for it in maps):
            raise Damaged("has a signature that does not fit its subgraph, so it is damaged")
        return {it["name"]: str(tensors[it["tensor_index"]]) for it in maps}

    return ModelSignature(
        keyed(defined["inputs"], dict(ends.inputs)), keyed(defined["outputs"], dict(ends.outputs))
    )


def _own_signature(graph: Graph, ends: _Ends) -> ModelSignature:
    """A file with no signatures still lists its inputs and outputs."""

    def keyed(tensors: list[tuple[int, TensorRef]]) -> dict[str, str]:
        keys: dict[str, str] = {}
        for tensor in dict.fromkeys(tensor for _, tensor in tensors):
            name = graph.nodes[tensor.node].stated_outputs[tensor.port].name
            if not name or name in keys:
                name = str(tensor) if tensor.port else tensor.node
            keys[name] = str(tensor)
        return keys

    return ModelSignature(keyed(ends.inputs), keyed(ends.outputs))


@cache
def _op_signature(op: str, inputs: int, outputs: int, is_stateful: bool) -> Signature:
    signature = replace(
        positional_signature(op, inputs, outputs, INPUT_NAMES.get(op, ())), is_stateful=is_stateful
    )
    if op in _LISTS_IN:
        return replace(signature, inputs=(Arg("values", number_attr="values_count"),))
    if op in _LISTS_OUT:
        return replace(signature, outputs=(Arg("parts", number_attr=_LISTS_OUT[op]),))
    if op == "VARIABLE":
        return replace(signature, outputs=(Arg("ref", is_ref=True),))
    return signature


class _GraphReader:
    """Makes one graph of some subgraphs."""

    def __init__(self, model: _ModelReader, is_top: bool) -> None:
        self.model, self.file, self.is_top = model, model.file, is_top
        self.planned: list[_Planned] = []
        self.makers: dict[tuple[int, int], tuple[int, int]] = {}  # by subgraph and tensor
        self.waits: dict[int, list[int]] = {}

    def read(self, subgraphs: Sequence[int]) -> tuple[Graph, dict[int, _Ends], list[str]]:
        """Also each one's ends, and the nodes that run once, before the first run."""
        places = {index: self._subgraph(index) for index in subgraphs}
        starters = self._starters() if self.is_top else []
        names = self._names()
        nodes = [self._node(place, names) for place in range(len(self.planned))]
        ends = {
            index: _Ends(
                *[[(at, TensorRef(names[n], port)) for at, (n, port) in it] for it in both]
            )
            for index, both in places.items()
        }
        return Graph(nodes, self.model.library), ends, [names[place] for place in starters]

    def _names(self) -> list[str]:
        """Ops have the first claim, though each follows its constants."""
        planned = self.planned
        order = sorted(range(len(planned)), key=lambda at: planned[at].op in ("CONSTANT", "OUTPUT"))
        wishes = (
            Maker(
                it.source.tensor(it.source.outputs[0])["name"] if it.outputs else "",
                it.op,
                [tensor.name for tensor in it.outputs],
            )
            for it in map(planned.__getitem__, order)
        )
        return [name for _, name in sorted(zip(order, node_names(wishes), strict=True))]

    def _add(self, planned: _Planned) -> tuple[int, int]:
        place = len(self.planned)
        self.planned.append(planned)
        for port, index in enumerate(planned.source.outputs):
            self.makers[planned.source.subgraph, index] = place, port
        return place, 0

    def _subgraph(self, at: int) -> list[list[tuple[int, tuple[int, int]]]]:
        subgraph, first = self.file.subgraphs[at], len(self.planned)
        inputs = [
            (index, self._input(at, index, number))
            for number, index in enumerate(subgraph["inputs"].tolist())
        ]
        for number, operator in enumerate(subgraph["operators"]):
            check_cancelled()
            self._operator(at, operator, number)
        outputs = {index: self._tensor(at, index) for index in subgraph["outputs"].tolist()}
        if at in self.model.stateful_subgraphs:
            self._keep_order(at, first, outputs)
        return [inputs, [(index, outputs[index]) for index in subgraph["outputs"].tolist()]]

    def _keep_order(self, at: int, first: int, outputs: dict[int, tuple[int, int]]) -> None:
        """LiteRT runs every op, so an output of the model waits for the changes to its state."""
        places = range(first, len(self.planned))
        uses = {place: self._state_used(self.planned[place]) for place in places}
        sources = {it: [n for n, _ in filter(None, self.planned[it].inputs)] for it in places}
        waits, unseen_by = keep_order(uses, sources)
        self.waits |= waits
        for index, (place, port) in outputs.items() if self.is_top else ():
            if changes := unseen_by(place):
                tensor = self.planned[place].outputs[port]
                if self.planned[place].op != "INPUT":
                    self.planned[place].outputs[port] = tensor._replace(name="")
                source = LiteSource(self.file, at, None, [index])
                outputs[index] = self._add(_Planned("OUTPUT", source, [tensor], [(place, port)]))
                self.waits[outputs[index][0]] = changes

    def _state_used(self, planned: _Planned) -> tuple[list[object], bool]:
        """Which state it uses, with None for any, and whether it may change that."""
        sources = [self.planned[place] for place, _ in filter(None, planned.inputs)]
        if tensors := [
            (it.source.subgraph, *it.source.outputs) for it in sources if it.op == "VARIABLE"
        ]:
            return [*tensors], True
        if planned.op.endswith("_VARIABLE") and sources and sources[0].op == "VAR_HANDLE":
            return [str(sources[0].attrs)], planned.op != "READ_VARIABLE"
        operator = planned.source.operator
        if operator is None or planned.op == "CALL_ONCE":
            return [], False
        if self.model.stateful_subgraphs.intersection(subgraphs_called(operator)):
            return [None], True
        if any(tensor.dtype == "resource" for it in sources for tensor in it.outputs):
            return [None], planned.op not in ("READ_VARIABLE", "HASHTABLE_FIND", "HASHTABLE_SIZE")
        return [], False

    def _starters(self) -> list[int]:
        """A CALL_ONCE for each subgraph that has to be called once."""
        found = {
            index: place
            for place, it in enumerate(self.planned)
            if it.op == "CALL_ONCE" and it.source.operator
            for index in subgraphs_called(it.source.operator)
        }
        for index, (at, operator) in self.file.starters.items():
            if index not in found:
                source = LiteSource(self.file, at, operator, ())
                attrs = self._attributes("CALL_ONCE", operator)
                found[index], _ = self._add(_Planned("CALL_ONCE", source, [], (), attrs))
        return list(found.values())

    def _input(self, at: int, index: int, number: int) -> tuple[int, int]:
        source = LiteSource(self.file, at, None, [index])
        tensor = stated(source.tensor(index))
        if not self.is_top:
            return self._add(_Planned("PARAMETER", source, [tensor], (), {"index": number}))
        if (at, index) in self.makers or source.tensor(index)["is_variable"]:
            return self._tensor(at, index)
        shape = () if tensor.shape is None and not self.model.states_ranks else tensor.shape
        attrs = {"dtype": tensor.dtype, "shape": shape}
        return self._add(_Planned("INPUT", source, [tensor._replace(shape=shape)], (), attrs))

    def _tensor(self, at: int, index: int, may_be_scratch: bool = False) -> tuple[int, int]:
        """Its maker. One that nothing has made so far is stored in the file, or is memory."""
        if (at, index) in self.makers:
            return self.makers[at, index]
        source = LiteSource(self.file, at, None, [index])
        record = source.tensor(index)
        tensor = stated(record)._replace(shape=stored_shape(record))
        is_stored = record["external_buffer"] or len(self.file.data_of(record))
        if not record["is_variable"] and (is_stored or not may_be_scratch):
            value = BufferTensor(record, self.file)
            return self._add(_Planned("CONSTANT", source, [tensor], (), {"value": value}))
        return self._add(
            _Planned(
                "VARIABLE", source, [tensor], (), {"dtype": tensor.dtype, "shape": tensor.shape}
            )
        )

    def _operator(self, at: int, operator: Record, number: int) -> None:
        op, indices = self.file.op_of(operator), operator["inputs"].tolist()
        is_custom = op not in schema().numbers["BuiltinOperator"] and not op.startswith(flex.PREFIX)
        inputs = [None if it == ABSENT else self._tensor(at, it, is_custom) for it in indices]
        source = LiteSource(self.file, at, operator, operator["outputs"].tolist())
        outputs = [stated(source.tensor(index)) for index in source.outputs]
        self._add(_Planned(op, source, outputs, inputs, self._attributes(op, operator), number))

    def _attributes(self, op: str, operator: Record) -> Record:
        options = options_of(operator)
        attrs = {name: _shown(value) for name, value in options.items() if name != NEWER}
        names = self.model.function_names
        for name in subgraph_fields(options):
            indices = np.ravel(options[name]).tolist()
            functions = tuple(FunctionRef(names[index]) for index in indices)
            del attrs[name]
            key = _FUNCTION_ATTRIBUTES.get(name, "f")
            attrs[key] = functions if key == "branches" else functions[0]
        if op in _LISTS_IN:
            attrs["values_count"] = len(operator["inputs"])
        elif op == "VAR_HANDLE":
            shared = attrs.setdefault("container", ""), attrs.setdefault("shared_name", "")
            attrs["dtype"] = self.model.variable_dtypes.get(shared, "float32")
        return attrs

    def _node(self, place: int, names: Sequence[str]) -> Node:
        op, source, outputs, sources, attrs, number = self.planned[place]
        inputs = [it and TensorRef(names[it[0]], it[1]) for it in sources]
        waits = tuple(names[it] for it in self.waits.get(place, ()))
        operator = source.operator
        if operator and (proto := flex.node_def_in(op, self.file.custom_options(operator))):
            flexible = flex.FlexNode(proto, names[place], inputs, outputs, source, number)
            flexible.control_inputs = waits
            return flexible
        is_stateful = op in STATEFUL or (
            source.subgraph in self.model.stateful_subgraphs
            and self._state_used(self.planned[place])[1]
        )
        if op == "VARIABLE" and attrs and not self.is_top:  # the same one, whatever calls it
            attrs["shared_name"] = f"{self.model.function_names[source.subgraph]}/{names[place]}"
        signature = _op_signature(op, len(inputs), len(outputs), is_stateful)
        details = {"attrs": attrs, "control_inputs": waits, "signature": signature}
        node = ConvertedNode(
            names[place], op, TFLITE, inputs, outputs, source=source, number=number, **details
        )
        is_fused = node.attrs.get("fused_activation_function", "NONE") != "NONE"
        if is_fused or node.quantisation(0):
            node.traits -= EXACT_ARITHMETIC
        return node


def _shown(option: Any) -> Any:
    if not isinstance(option, np.ndarray):
        return option
    return tuple(option[:_MAX_SHOWN_NUMBERS].tolist())
