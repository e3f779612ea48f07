"""Writes some of a file's ops as a model of their own, with their records unchanged."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import GraphError
from framewalk.formats.converted import Piece
from framewalk.formats.tflite.file import ABSENT, LiteFile, LiteSource, subgraph_fields
from framewalk.formats.tflite.flat import Record, encode
from framewalk.formats.tflite.tensors import to_buffer
from framewalk.graph.calls import Body
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role
from framewalk.graph.types import Shape

_SCHEMA_VERSION = 3
_MAX_INNER_BYTES = 2**30  # of weights in the flatbuffer; with more, they all follow it
_ALIGNMENT = 16
_TENSOR_FIELDS = ("scales", "zero_points")  # of a quantisation's details


def source_of(node: Node) -> LiteSource:
    return node.source  # type: ignore[attr-defined]


class LiteWriter:
    """The main subgraph, as it is put together, and all that its ops call."""

    def __init__(self, file: LiteFile) -> None:
        self._file = file
        self._buffers: list[Array] = [np.zeros(0, np.uint8)]
        self._codes: dict[int, int] = {}  # each of these maps the file's indices to the new ones
        self._buffer_places: dict[int, int] = {}
        self._callees: dict[int, int] = {}
        self._places: dict[tuple[int, int], int] = {}  # by subgraph and tensor
        self.tensors: list[Record] = []
        self.operators: list[Record] = []

    def _stored(self, tensor: Record) -> Record:
        place, data = 0, self._file.data_of(tensor)
        if len(data) and not tensor["is_variable"]:
            key = tensor["buffer"] - tensor["external_buffer"] * 2**32
            place = self._buffer_places.setdefault(key, len(self._buffers))
            self._buffers += [data] * (place == len(self._buffers))
        return tensor | {"buffer": place, "external_buffer": 0}

    def _append(self, source: LiteSource, tensor: Record) -> int:
        place = len(self.tensors)
        self.tensors.append(tensor)
        quantisation = tensor["quantization"] or {}
        if (details := quantisation.get("details")) and details.keys() >= {*_TENSOR_FIELDS}:
            moved = {name: self._parameters(source, details[name]) for name in _TENSOR_FIELDS}
            tensor["quantization"] = quantisation | {"details": details | moved}
        return place

    def _parameters(self, source: LiteSource, index: int) -> int:
        if not ABSENT <= index < len(source.file.subgraphs[source.subgraph]["tensors"]):
            raise GraphError("A tensor's scales are not in the file. Convert the model again.")
        if index == ABSENT:
            return ABSENT
        return self._append(source, self._stored(source.tensor(index)) | {"quantization": None})

    def tensor(self, source: LiteSource, index: int) -> int:
        """As the file has it."""
        key = source.subgraph, index
        if index != ABSENT and key not in self._places:
            self._places[key] = self._append(source, self._stored(source.tensor(index)))
        return self._places.get(key, ABSENT)

    def changed(self, source: LiteSource, index: int, **changes: Any) -> int:
        """A copy that holds no data."""
        emptied = {"buffer": 0, "external_buffer": 0, "sparsity": None}
        return self._append(source, source.tensor(index) | emptied | changes)

    def constant(self, source: LiteSource, index: int, value: Array) -> int:
        """A copy that holds this value."""
        self._buffers.append(to_buffer(value))
        changes = {"buffer": len(self._buffers) - 1, "shape": value.shape, "shape_signature": None}
        if source.operator and self._file.op_of(source.operator) == "DENSIFY":  # it insists
            levels = [{"dense_size": size} for size in value.shape]
            changes["sparsity"] = {"traversal_order": range(value.ndim), "dim_metadata": levels}
        return self.changed(source, index, **changes)

    def input(self, source: LiteSource, index: int, shape: Shape, name: str) -> int:
        """A copy that takes a value of this shape."""
        changes: Record = {"name": name, "is_variable": False}
        if shape is not None:
            sizes = [size if isinstance(size, int) else -1 for size in shape]
            signature = sizes if -1 in sizes else None
            changes |= {"shape": np.abs(sizes), "shape_signature": signature, "has_rank": True}
        return self.changed(source, index, **changes)

    def add(self, source: LiteSource, inputs: Iterable[int], outputs: Iterable[int]) -> None:
        assert source.operator is not None
        inner = [self.tensor(source, it) for it in source.operator["intermediates"].tolist()]
        wired = {"inputs": [*inputs], "outputs": [*outputs], "intermediates": inner or None}
        self.operators.append(self._operator(source.operator) | wired)

    def _operator(self, operator: Record) -> Record:
        code = self._codes.setdefault(operator["opcode_index"], len(self._codes))
        copy = operator | {"opcode_index": code, "debug_metadata_index": None}
        copy["custom_options"] = self._file.custom_options(operator)
        copy["large_custom_options_offset"] = copy["large_custom_options_size"] = 0
        for key in ("builtin_options", "builtin_options2"):
            if options := operator[key]:
                copy[key] = options | {
                    it: self._callee(options[it]) for it in subgraph_fields(options)
                }
        return copy

    def _callee(self, index: int | Array) -> Any:
        if isinstance(index, np.ndarray):
            return list(map(self._callee, index.tolist()))
        return self._callees.setdefault(index, len(self._callees) + 1)

    def finish(self, inputs: Iterable[int], outputs: Iterable[int]) -> bytes:
        main = {"tensors": self.tensors, "operators": self.operators, "name": "main"}
        subgraphs: list[Record] = [main | {"inputs": [*inputs], "outputs": [*outputs]}]
        while len(subgraphs) <= len(self._callees):
            callee = self._file.subgraphs[[*self._callees][len(subgraphs) - 1]]
            tensors = list(map(self._stored, callee["tensors"]))
            operators = list(map(self._operator, callee["operators"]))
            copied = {"tensors": tensors, "operators": operators, "debug_metadata_index": None}
            subgraphs.append(callee | copied)
        codes = [self._file.model["operator_codes"][index] for index in self._codes]
        model = {"version": _SCHEMA_VERSION, "operator_codes": codes, "subgraphs": subgraphs}
        return _with_buffers(model, self._buffers)


def _with_buffers(model: Record, buffers: list[Array]) -> bytes:
    size = sum(len(data) + 64 for data in buffers)
    if size <= _MAX_INNER_BYTES:
        listed = [{"data": data} if len(data) else {} for data in buffers]
        return encode(model | {"buffers": listed}, size)

    def laid_out(offset: int) -> list[Any]:
        listed, parts = [], []
        for data in buffers:
            parts += [bytes(-offset % _ALIGNMENT), data.data]
            offset += -offset % _ALIGNMENT
            listed.append({"offset": offset, "size": len(data)} if len(data) else {})
            offset += len(data)
        return [encode(model | {"buffers": listed}), *parts]

    return b"".join(laid_out(len(laid_out(_ALIGNMENT)[0])))  # offsets have a fixed width


def rewire(body: Body, kept: Container[str], moved: Mapping[TensorRef, TensorRef]) -> None:
    sources = {name: source_of(node) for name, node in body.graph.nodes.items()}
    first = next(iter(sources.values()))
    subgraph = first.file.subgraphs[first.subgraph]
    places = {
        sources[old.node].outputs[old.port]: sources[new.node].outputs[new.port]
        for old, new in moved.items()
    }
    gone = [source for name, source in sources.items() if name not in kept]
    dropped = {id(source.operator) for source in gone}
    subgraph["operators"] = [it for it in subgraph["operators"] if id(it) not in dropped]
    for holder, key in (*((it, "inputs") for it in subgraph["operators"]), (subgraph, "outputs")):
        holder[key] = np.array([places.get(it, it) for it in holder[key]], np.int32)
    for tensor in (source.tensor(index) for source in gone for index in source.outputs):
        tensor["buffer"] = tensor["external_buffer"] = 0


def write_piece(piece: Piece) -> bytes:
    """Its inputs and outputs are in the piece's order, and keep their names.

    One that uses variables or tables starts with the CALL_ONCE that fills them.
    """
    graph = piece.graph
    writer = LiteWriter(source_of(next(iter(graph.nodes.values()))).file)

    def located(tensor: TensorRef) -> tuple[LiteSource, int]:
        source = source_of(graph.nodes[tensor.node])
        return source, source.outputs[tensor.port]

    def name_of(tensor: TensorRef) -> str:
        source, index = located(tensor)
        return source.tensor(index)["name"] or (str(tensor) if tensor.port else tensor.node)

    shapes: Mapping[TensorRef, Shape] = {it: typed.shape for it, typed in piece.inputs.items()}
    places = {it: writer.input(*located(it), shape, name_of(it)) for it, shape in shapes.items()}
    inputs = list(places.values())

    def place_of(tensor: TensorRef) -> int:
        node = graph.nodes[tensor.node]
        if tensor not in places and node.op == "OUTPUT":
            return place_of(node.inputs[0])
        if tensor not in places:
            places[tensor] = writer.tensor(*located(tensor))
            if node.role in (Role.INPUT, Role.PARAMETER):
                inputs.append(places[tensor])
        return places[tensor]

    nodes = [node for node in piece.nodes if source_of(node).operator and node.op != "CALL_ONCE"]
    if any(node.signature and node.signature.is_stateful for node in nodes):
        file = source_of(nodes[0]).file
        for at, operator in file.starters.values():
            writer.add(LiteSource(file, at, operator, ()), (), ())
    for node in nodes:
        source = source_of(node)
        taken = list(map(place_of, node.inputs))
        for place in node.absent_inputs:
            taken.insert(place, ABSENT)
        made = {
            TensorRef(node.name, at): writer.changed(source, it)
            for at, it in enumerate(source.outputs)
        }
        places.update({it: place for it, place in made.items() if it not in places})
        writer.add(source, taken, made.values())
    outputs = list(map(place_of, piece.outputs))
    for tensor, place in zip(piece.outputs, outputs, strict=True):
        writer.tensors[place]["name"] = name_of(tensor)
    return writer.finish(inputs, outputs)
