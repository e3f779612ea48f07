"""Lookup tables."""

from typing import Any, NamedTuple, Self

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, UnsupportedError
from framewalk.graph.attrs import as_bytes
from framewalk.graph.types import Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import no_outputs, scalar_shape
from framewalk.ops.strings.elements import parse_number, quoted, vector
from framewalk.ops.values import Resource

# What a key_index or value_index may be, besides a column of the file.
_LINE_NUMBER = -1
_WHOLE_LINE = -2


class TableType(NamedTuple):
    """The types of a table's keys and values."""

    key_dtype: str
    value_dtype: str
    value_shape: Shape

    def __str__(self) -> str:
        return f"{self.key_dtype} to {self.value_dtype}{format_shape(self.value_shape)}"


class LookupTable(Resource):
    """A table that is filled once."""

    kind = "table"

    def __init__(self, name: str, declared: TableType) -> None:
        super().__init__(name)
        value_shape = shapes.known(declared.value_shape)
        if value_shape is None:
            raise OpError(f"Table {name} maps {declared}, but its values need a known shape.")
        self.declared = declared
        self.value_shape = value_shape
        self.entries: dict[Any, Any] | None = None

    def read(self) -> dict[Any, Any]:
        if self.entries is None:
            raise OpError(f"Table {self.name} is not initialised. Run its initialiser first.")
        return self.entries

    def check(self, keys: Array, values: Array | None = None) -> None:
        given = [dtypes.name_of(tensor.dtype) for tensor in (keys, values) if tensor is not None]
        if given != list(self.declared[: len(given)]):
            raise OpError(f"Table {self.name} maps {self.declared}, not {' to '.join(given)}.")

    def pairs(self, keys: Array, values: Array) -> list[tuple[Any, Any]]:
        self.check(keys, values)
        shapes.merge(values.shape, keys.shape + self.value_shape, "The values' shape and the keys'")
        rows = values.reshape(keys.size, *self.value_shape).tolist()
        return list(zip(keys.ravel().tolist(), rows, strict=True))

    def fill(self, keys: Array, values: Array) -> None:
        if not keys.size:
            raise OpError(f"Table {self.name} needs at least one key.")
        entries: dict[Any, Any] = {}
        for key, value in self.pairs(keys, values):
            if (first := entries.setdefault(key, value)) is not value and first != value:
                raise OpError(f"Key {key!r} is given two values: {first!r} and {value!r}.")
        if self.entries is None:
            self.entries = entries
        elif len(entries) != len(self.entries):  # TensorFlow compares no more than this
            raise OpError(f"Table {self.name} is already initialised with other entries.")


class MutableTable(LookupTable):
    def __init__(self, name: str, declared: TableType) -> None:
        super().__init__(name, declared)
        self.entries = {}

    def copy(self) -> Self:
        twin = super().copy()
        twin.entries = dict(self.read())
        return twin

    def fill(self, keys: Array, values: Array) -> None:
        self.entries = dict(self.pairs(keys, values))


class DenseTable(MutableTable):
    """TensorFlow keeps it in buckets, marks the unused ones with special keys, and saves all."""

    markers: tuple[Any, ...] = ()

    def fill(self, keys: Array, values: Array) -> None:
        used = ~np.isin(keys.ravel(), np.array(self.markers, keys.dtype))
        super().fill(keys.ravel()[used], values.reshape(keys.size, *self.value_shape)[used])

    def check(self, keys: Array, values: Array | None = None) -> None:
        super().check(keys, values)
        if marked := set(self.markers).intersection(keys.ravel().tolist()):
            raise OpError(f"Table {self.name} keeps the key {marked.pop()!r} for unused buckets.")


def as_table(handle: object) -> LookupTable:
    if not isinstance(handle, LookupTable):
        raise OpError("Its first input must be the handle of a lookup table.")
    return handle


def _mutable(handle: object) -> MutableTable:
    table = as_table(handle)
    if not isinstance(table, MutableTable):
        raise OpError(f"Table {table.name} cannot be changed. Use a MutableHashTable.")
    return table


def _handle_shape(op: str) -> tuple[int, ...]:
    """A TF1 handle is a pair of strings."""
    return () if op.endswith("V2") or op.startswith("Anonymous") else (2,)


def table_type(
    *_: Fact, key_dtype: str, value_dtype: str, op: str, value_shape: Shape = ()
) -> Fact:
    return Fact(_handle_shape(op), content=TableType(key_dtype, value_dtype, value_shape))


@op(
    "HashTable HashTableV2 MutableHashTable MutableHashTableV2 "
    "MutableHashTableOfTensors MutableHashTableOfTensorsV2 "
    "MutableDenseHashTable MutableDenseHashTableV2 "
    "AnonymousHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors "
    "AnonymousMutableDenseHashTable",
    Category.STRING,
    rule=table_type,
    ignores=("initial_num_buckets", "max_load_factor"),
)
def open_table(
    *markers: Array,
    key_dtype: str,
    value_dtype: str,
    op: str,
    context: RunContext,
    value_shape: Shape = (),
    container: str = "",
    shared_name: str = "",
    use_node_name_sharing: bool = False,
) -> LookupTable:
    name = shared_name or context.node
    declared = TableType(key_dtype, value_dtype, value_shape)

    if any(marker.ndim for marker in markers):
        raise UnsupportedError("Framewalk has no tables whose keys are vectors.")

    def create() -> LookupTable:
        kind = DenseTable if markers else MutableTable if "Mutable" in op else LookupTable
        table = kind(name, declared)
        if isinstance(table, DenseTable):
            table.markers = tuple(marker.item() for marker in markers)
        table.handle_shape = _handle_shape(op)
        return table

    scope = "table" if shared_name or use_node_name_sharing else "private table"
    key = f"{scope} {container}/{name}"
    if op.startswith("Anonymous") and not context.is_loading:
        # Each run makes a new one, unless loading made it: then the model holds on to its handle.
        kept = context.shared(key, lambda: Resource(name))
        return kept if isinstance(kept, LookupTable) else create()
    table = context.shared(key, create)
    if table.declared != declared:
        raise OpError(f"Table {name} already maps {table.declared}, so cannot map {declared}.")
    return table


@op(
    "InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2",
    Category.STRING,
    rule=no_outputs,
)
def fill(handle: Resource, keys: Array, values: Array) -> tuple[()]:
    as_table(handle).fill(keys, values)
    return ()


@op("InitializeTableFromTextFile InitializeTableFromTextFileV2", Category.STRING, rule=no_outputs)
def fill_from_file(
    handle: Resource,
    filename: Array,
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
    offset: int,
    context: RunContext,
) -> tuple[()]:
    table = as_table(handle)
    shapes.with_rank(filename.shape, 0, "The file name")
    if len(as_bytes(delimiter)) != 1:
        raise OpError(f"The delimiter must be one byte, not {delimiter!r}.")
    lines = _read_lines(filename.item(), vocab_size, context)

    def column(index: int, dtype: str) -> Array:
        """TensorFlow adds the offset to line numbers and to int32 fields, but to no others."""
        if index == _LINE_NUMBER:
            return np.arange(len(lines), dtype=np.int64) + offset
        fields = [_field(line, index, as_bytes(delimiter)) for line in lines]
        if dtype == "string":
            return vector(fields)
        numbers = vector((parse_number(field, dtype) for field in fields), dtypes.to_numpy(dtype))
        return numbers + np.int64(offset).astype(np.int32) if dtype == "int32" else numbers

    if table.entries is None or isinstance(table, MutableTable):
        key_dtype, value_dtype, _ = table.declared
        table.fill(column(key_index, key_dtype), column(value_index, value_dtype))
    return ()


def _read_lines(filename: bytes, count: int, context: RunContext) -> list[bytes]:
    path = context.readable(filename)
    try:
        check_tensor_size((path.stat().st_size,), 1)
        lines = path.read_bytes().replace(b"\r", b"").splitlines()
    except OSError as error:
        raise OpError(f"Cannot read the vocabulary {path}: {error.strerror}.") from None
    if len(lines) < max(count, 1):
        raise OpError(f"{path} has {len(lines)} lines, but the table needs {max(count, 1)}.")
    lines = lines if count < 0 else lines[:count]
    if b"" in lines:
        raise OpError(f"Line {lines.index(b'') + 1} of {path} is empty. Remove it.")
    return lines


def _field(line: bytes, index: int, delimiter: bytes) -> bytes:
    if index == _WHOLE_LINE:
        return line
    fields = line.split(delimiter)
    if not 0 <= index < len(fields):
        raise OpError(f"The line {quoted(line)} has no column {index}.")
    return fields[index]


def _value_shape(handle: Fact) -> Shape:
    return handle.content.value_shape if isinstance(handle.content, TableType) else None


def find_type(handle: Fact, keys: Fact, _default: Fact) -> Shape:
    return shapes.concat(keys.shape, _value_shape(handle))


@op("LookupTableFind LookupTableFindV2", Category.STRING, rule=find_type)
def find(handle: Resource, keys: Array, default: Array) -> Array:
    table = as_table(handle)
    table.check(keys, default)
    shape = keys.shape + table.value_shape
    if default.shape not in (table.value_shape, shape):
        raise OpError(
            f"The default value has shape {list(default.shape)}, but must have "
            f"{list(table.value_shape)} or {list(shape)}."
        )
    check_tensor_size(shape, default.itemsize)
    if not isinstance(table, MutableTable) and default.size > 1:
        default = default.ravel()[:1]  # such a table uses the first for every key
    defaults = np.broadcast_to(default, shape).reshape(keys.size, *table.value_shape)
    found = map(table.read().get, keys.ravel().tolist(), defaults.tolist())
    return np.array(list(found), default.dtype).reshape(shape)


@op("LookupTableInsert LookupTableInsertV2", Category.STRING, rule=no_outputs)
def insert(handle: Resource, keys: Array, values: Array) -> tuple[()]:
    table = _mutable(handle)
    table.read().update(table.pairs(keys, values))
    return ()


@op("LookupTableRemoveV2", Category.STRING, rule=no_outputs)
def remove(handle: Resource, keys: Array) -> tuple[()]:
    table = _mutable(handle)
    table.check(keys)
    for key in keys.ravel().tolist():
        table.read().pop(key, None)
    return ()


@op("LookupTableSize LookupTableSizeV2", Category.STRING, rule=scalar_shape)
def size(handle: Resource) -> Array:
    return np.array(len(as_table(handle).entries or ()))


def export_type(handle: Fact) -> list[Shape]:
    return [(None,), shapes.concat((None,), _value_shape(handle))]


@op("LookupTableExport LookupTableExportV2", Category.STRING, rule=export_type)
def export(handle: Resource, *, Tkeys: str, Tvalues: str) -> tuple[Array, Array]:
    """In the order of insertion. TensorFlow promises no order."""
    table = as_table(handle)
    if isinstance(table, DenseTable):
        raise UnsupportedError(f"Framewalk cannot lay table {table.name} out in buckets to export.")
    key_dtype, value_dtype, _ = table.declared
    if (Tkeys, Tvalues) != (key_dtype, value_dtype):
        raise OpError(f"Table {table.name} maps {table.declared}, not {Tkeys} to {Tvalues}.")
    entries = table.read()
    values = np.array(list(entries.values()), dtypes.to_numpy(value_dtype))
    keys = vector(entries, dtypes.to_numpy(key_dtype))
    return keys, values.reshape(len(entries), *table.value_shape)
