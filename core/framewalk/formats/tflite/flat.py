"""Flatbuffers as dictionaries, by TensorFlow Lite's schema.

A table has all of its fields. A vector of numbers is a view of the file, an enum is its member's
name, and a union is its table, whose name is in the field that ends in `_type`.
"""

import json
import struct
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.errors import UnsupportedError
from framewalk.graph.attrs import as_bytes, as_text
from framewalk_resources import FOLDER

Record: TypeAlias = dict[str, Any]

MARK = b"TFL3"
NEWER = "?"  # the key of a record that holds more than the schema knows
_ALIGNMENT = 16  # of a vector's elements, as LiteRT's kernels expect of weights
_TEXT_PER_BYTE = 64  # a writer may share a string, and a hostile one may share without end
_BUILDER_TYPES = {
    "?": "Bool",
    "b": "Int8",
    "B": "Uint8",
    "h": "Int16",
    "H": "Uint16",
    "i": "Int32",
    "I": "Uint32",
    "q": "Int64",
    "Q": "Uint64",
    "f": "Float32",
    "d": "Float64",
}


class Damaged(Exception):
    """What is wrong with the file, as the rest of a sentence that starts with its name."""


class SchemaField(NamedTuple):
    slot: int
    name: str
    kind: str
    default: Any
    enum: str | None


class Schema(NamedTuple):
    tables: dict[str, list[SchemaField]]
    names: dict[str, dict[int, str]]  # of each enum's members
    numbers: dict[str, dict[str, int]]


@cache
def schema() -> Schema:
    listed = json.loads((FOLDER / "tflite_schema.json").read_bytes())
    names = {enum: {int(n): it for n, it in each.items()} for enum, each in listed["enums"].items()}
    numbers = {enum: {it: n for n, it in each.items()} for enum, each in names.items()}
    tables = {}
    for table, rows in listed["tables"].items():
        fields = [SchemaField(*row) for row in rows]
        unions = {f"{it.name}_type": it.kind for it in fields if it.kind in names}
        tables[table] = [it._replace(enum=unions.get(it.name, it.enum)) for it in fields]
    return Schema(tables, names, numbers)


@cache
def _blank(table: str) -> Record:
    record = {}
    for _, name, kind, default, enum in schema().tables[table]:
        if enum:
            default = schema().names[enum][default]
        elif kind[0] == "[":
            default = np.zeros(0, kind[1]) if kind[1:-1] in _BUILDER_TYPES else ()
        record[name] = "" if kind == "string" else default
    return record


def decode(data: Any) -> Record:
    """The Model. Raises Damaged."""
    decoder = _FlatDecoder(data)
    try:
        return decoder.table("Model", decoder.follow(0))
    except (struct.error, ValueError):
        raise Damaged("points beyond its own end, so it is cut short or damaged") from None


class _FlatDecoder:
    """The `flatbuffers` package reads without checking, and this file is untrusted."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.tables, self.names, _ = schema()
        self.tables_left = len(data) // 4
        self.text_left = len(data) * _TEXT_PER_BYTE

    def follow(self, place: int) -> int:
        return place + struct.unpack_from("<I", self.data, place)[0]

    def table(self, table: str, start: int) -> Record:
        self.tables_left -= 1
        if self.tables_left < 0 or self.text_left < 0:
            raise Damaged("holds more parts than its size allows, so it is damaged")
        index = start - struct.unpack_from("<i", self.data, start)[0]
        if index < 0:
            raise ValueError
        count = min(struct.unpack_from("<H", self.data, index)[0] // 2 - 2, 64)
        offsets = struct.unpack_from(f"<{count}H", self.data, index + 4)
        fields, record = self.tables[table], _blank(table).copy()
        for slot, name, kind, _, enum in fields:
            if slot >= count or not offsets[slot]:
                continue
            place = start + offsets[slot]
            if len(kind) == 1:
                (value,) = struct.unpack_from("<" + kind, self.data, place)
                record[name] = self.names[enum].get(value, value) if enum else value
            elif kind not in self.names:
                record[name] = self.value(kind, self.follow(place))
            elif (member := record[f"{name}_type"]) in self.tables:
                record[name] = self.table(member, self.follow(place))
            elif member != "NONE":
                record[NEWER] = True
        if table.endswith("Options") and any(offsets[fields[-1].slot + 1 if fields else 0 :]):
            record[NEWER] = True
        return record

    def value(self, kind: str, start: int) -> Any:
        if kind in self.tables:
            return self.table(kind, start)
        (count,) = struct.unpack_from("<I", self.data, start)
        if kind == "string":
            self.text_left -= count
            return as_text(struct.unpack_from(f"{count}s", self.data, start + 4)[0])
        item = kind[1:-1]
        if len(item) == 1:
            return np.frombuffer(self.data, "<" + item, count, start + 4)
        items = []
        for place in range(start + 4, start + 4 + 4 * count, 4):
            check_cancelled()
            items.append(self.value(item, self.follow(place)))
        return items


def encode(model: Record, size_hint: int = 0) -> bytes:
    """Its records may leave out any field."""
    import flatbuffers  # opening a file does without

    builder = flatbuffers.Builder(size_hint + 2**12)
    builder.Finish(_build(builder, "Model", model), MARK)
    return bytes(memoryview(builder.Bytes)[builder.Head() :])


def _build(builder: Any, kind: str, value: Any) -> int:
    if kind == "string":
        return builder.CreateString(as_bytes(value))
    if kind[0] != "[":
        return _build_table(builder, kind, value)
    item = kind[1:-1]
    if len(item) == 1:
        numbers = np.ascontiguousarray(value, "<" + item)
        builder.StartVector(numbers.itemsize, len(numbers), _ALIGNMENT)
        builder.head -= numbers.nbytes  # the builder's own way makes two more copies
        memoryview(builder.Bytes)[builder.head :][: numbers.nbytes] = numbers.view(np.uint8).data
        return builder.EndVector()
    offsets = [_build(builder, item, each) for each in value]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _build_table(builder: Any, table: str, record: Record) -> int:
    tables, names, numbers = schema()
    if NEWER in record:
        raise UnsupportedError(
            f"Its {table} has a field that is newer than Framewalk's schema of TensorFlow Lite. "
            "Update Framewalk, or feed this node's output."
        )
    check_cancelled()
    given = [(it, value) for it in tables[table] if (value := record.get(it.name)) is not None]
    # LiteRT needs some lists even if they are empty, and takes others as set if they are there.
    offsets = {
        slot: _build(builder, record[f"{name}_type"] if kind in names else kind, value)
        for (slot, name, kind, _, _), value in given
        if len(kind) > 1 and value is not _blank(table)[name]
    }
    builder.StartObject(max((it.slot + 1 for it, _ in given), default=0))
    for (slot, _, kind, default, enum), value in given:
        if slot in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
        elif len(kind) == 1:
            number = numbers[enum].get(value, value) if enum else value
            getattr(builder, f"Prepend{_BUILDER_TYPES[kind]}Slot")(slot, number, default)
    return builder.EndObject()
