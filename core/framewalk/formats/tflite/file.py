"""A decoded file, whose indices have been checked, and where each node came from in it."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import GraphError, LimitError
from framewalk.formats.reading import mapped
from framewalk.formats.tflite.flat import Damaged, Record, decode, schema
from framewalk.graph.tflite_ops import TFLITE
from framewalk.limits import MAX_NODES, MAX_OUTPUTS

_T = TypeVar("_T")
ABSENT = -1  # an optional input that is left out


def item_at(items: Sequence[_T], index: int, what: str) -> _T:
    if not 0 <= index < len(items):
        raise Damaged(f"refers to {what} {index}, but has {len(items)}, so it is damaged")
    return items[index]


def options_of(operator: Record) -> Record:
    return operator["builtin_options"] or operator["builtin_options2"] or {}


def subgraph_fields(options: Record) -> Iterator[str]:
    """Each holds the index of a subgraph, or a list of them."""
    return (name for name in options if "subgraph" in name)


def subgraphs_called(operator: Record) -> list[int]:
    options = options_of(operator)
    return [at for name in subgraph_fields(options) for at in np.ravel(options[name]).tolist()]


class LiteFile:
    """Raises Damaged."""

    def __init__(self, path: Path) -> None:
        self._folder = path.parent
        self._bytes = np.frombuffer(mapped(path), np.uint8)
        self.model = decode(self._bytes.data)
        self.subgraphs: Sequence[Record] = self.model["subgraphs"]
        self._external = {it["id"]: it for it in self.model["external_buffers"]}
        self._groups: dict[str, Array] = {}
        count = sum(len(it["tensors"]) + len(it["operators"]) for it in self.subgraphs)
        if count > MAX_NODES:
            raise LimitError(f"It has {count:,} ops and tensors, and the limit is {MAX_NODES:,}.")
        if not self.subgraphs or not self.subgraphs[0]["tensors"]:
            raise Damaged("holds no graph, so it is damaged")
        self._check_indices()

    def _check_indices(self) -> None:
        edges_left = len(self._bytes)  # lists may be shared, and so be longer than the file
        for subgraph in self.subgraphs:
            for holder in (subgraph, *subgraph["operators"]):
                lists = [holder["inputs"], holder["outputs"], holder.get("intermediates", ())]
                edges_left -= sum(map(len, lists))
                if edges_left < 0 or len(holder["outputs"]) > MAX_OUTPUTS:
                    raise Damaged("holds more edges than its size allows, so it is damaged")
                for listed in lists:
                    may_be_absent = holder is not subgraph and listed is not holder["outputs"]
                    for index in listed:
                        if index != ABSENT or not may_be_absent:
                            item_at(subgraph["tensors"], index, "tensor")
            for operator in subgraph["operators"]:
                for index in subgraphs_called(operator):
                    item_at(self.subgraphs, index, "subgraph")
                self.custom_options(operator)

    @cached_property
    def starters(self) -> dict[int, tuple[int, Record]]:
        """For each subgraph that runs only once, a CALL_ONCE of it, after its own subgraph."""
        return {
            index: (at, operator)
            for at, subgraph in enumerate(self.subgraphs)
            for operator in subgraph["operators"]
            if self.op_of(operator) == "CALL_ONCE"
            for index in subgraphs_called(operator)
        }

    def code_of(self, operator: Record) -> Record:
        return item_at(self.model["operator_codes"], operator["opcode_index"], "kind of op")

    def op_of(self, operator: Record) -> str:
        code = self.code_of(operator)
        number = max(code["builtin_code"], code["deprecated_builtin_code"])
        builtin = schema().names["BuiltinOperator"].get(number, f"BUILTIN_{number}")
        if builtin != "CUSTOM":
            return builtin
        custom = code["custom_code"]
        is_taken = custom in TFLITE.roles or custom in schema().numbers["BuiltinOperator"]
        return f"CUSTOM_{custom}" if is_taken or not custom else custom

    def _span(self, within: Array, offset: int, size: int) -> Array:
        if offset + size > len(within):
            raise Damaged("lacks the end of its weights, so it is cut short")
        return within[offset : offset + size]

    def custom_options(self, operator: Record) -> Array:
        offset, size = (
            operator["large_custom_options_offset"],
            operator["large_custom_options_size"],
        )
        return self._span(self._bytes, offset, size) if offset > 1 else operator["custom_options"]

    def data_of(self, tensor: Record) -> Array:
        """Bytes. Empty unless it is a constant. Raises GraphError if they are in no usable file."""
        if tensor["external_buffer"]:
            return self._external_data(tensor["external_buffer"])
        if not tensor["buffer"]:
            return self._bytes[:0]
        buffer = item_at(self.model["buffers"], tensor["buffer"], "buffer")
        if buffer["offset"] > 1:
            return self._span(self._bytes, buffer["offset"], buffer["size"])
        return buffer["data"]

    def _external_data(self, key: int) -> Array:
        buffer, groups = self._external.get(key), self.model["external_buffer_groups"]
        if buffer is None or buffer["group"] >= len(groups):
            raise GraphError("The model does not say which file has this tensor. Convert it again.")
        name = groups[buffer["group"]]["name"]
        where = f"This tensor's data is in {name}"
        if buffer["packing"] not in ("", "unpacked"):
            raise GraphError(f"{where}, packed as {buffer['packing']}. Convert it without packing.")
        if name not in self._groups:
            path = Path(os.path.realpath(self._folder / name.replace("\0", "")))
            if not path.is_relative_to(self._folder.resolve()):
                advice = "If that is a link, put a copy in its place."
                raise GraphError(f"{where}, outside the model's folder. {advice}")
            if not os.path.isfile(path):  # noqa: PTH113 (a name may be too long)
                raise GraphError(f"{where}, which is missing. Put it beside the model.")
            self._groups[name] = np.frombuffer(mapped(path), np.uint8)
        data = self._groups[name][buffer["offset"] : buffer["offset"] + buffer["length"]]
        if len(data) < buffer["length"]:
            raise GraphError(f"{where}, which is cut short. Copy it again.")
        return data


class LiteSource(NamedTuple):
    """A node's place in its file."""

    file: LiteFile
    subgraph: int
    operator: Record | None  # None for a node that only stands for a tensor
    outputs: Sequence[int]

    def tensor(self, index: int) -> Record:
        return self.file.subgraphs[self.subgraph]["tensors"][index]
