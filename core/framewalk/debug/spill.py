"""Pages of recorded values, moved to a temporary file and read back."""

import marshal
import math
import tempfile
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import IO, Any

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FileError
from framewalk.ops.state.tensor_list import Optional, TensorList
from framewalk.ops.values import Value

LARGE_BYTES = 2048  # an array of this size is stored once, however many steps pass it on

_KEPT, _TUPLE, _SMALL, _LARGE, _STRINGS, _LIST, _OPTIONAL = range(7)

Extent = tuple[int, int]  # offset and length


class ByIdentity:
    """Notes on arrays, which are forgotten when the array is."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[Any, Any]] = {}

    def get(self, array: Array) -> Any:
        found = self._notes.get(id(array))
        return found and found[1]

    def set(self, array: Array, note: Any) -> None:
        notes, key = self._notes, id(array)
        notes[key] = weakref.ref(array, lambda _: notes.pop(key, None)), note


class SpillFile:
    """A page is a table in which each distinct value appears once, and refers to others by row."""

    def __init__(self, keep: Callable[[Value], Value]) -> None:
        """`keep` gives what stays in memory for a value that is not data, such as a handle."""
        self._keep = keep
        self._kept: list[Value] = []
        self._kept_rows: dict[int, int] = {}
        self._extents = ByIdentity()
        self._end = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(prefix="framewalk-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def pin(self, value: Value) -> int:
        """Leave in memory a value that would stay there anyway, such as a constant."""
        if id(value) not in self._kept_rows:
            self._kept_rows[id(value)] = len(self._kept)
            self._kept.append(value)
        return self._kept_rows[id(value)]

    def write_page(self, values: Sequence[Value]) -> Extent:
        table: list[tuple[Any, ...]] = []
        rows: dict[int, int] = {}

        def row_of(value: Value) -> int:
            if id(value) not in rows:
                table.append(self._encode(value, row_of))
                rows[id(value)] = len(table) - 1
            return rows[id(value)]

        try:
            return self._append(marshal.dumps((list(map(row_of, values)), table)))
        except OSError as error:
            raise FileError(
                f"The recording has outgrown its memory budget, and cannot be moved to "
                f"{tempfile.gettempdir()}: {error.strerror}. The run is paused and nothing is "
                "lost. Free some space and go on."
            ) from error

    def _encode(self, value: Value, row_of: Callable[[Value], int]) -> tuple[Any, ...]:
        if type(value) is tuple:
            return _TUPLE, *map(row_of, value)
        if isinstance(value, TensorList):
            return _LIST, value.dtype, value.element_shape, row_of(value.chunks)
        if isinstance(value, Optional):
            return _OPTIONAL, row_of(value.values)
        if not isinstance(value, np.ndarray):
            return _KEPT, self.pin(self._keep(value))
        if id(value) in self._kept_rows:
            return _KEPT, self._kept_rows[id(value)]
        if value.dtype == object:
            return _STRINGS, value.shape, value.ravel().tolist()
        if value.nbytes < LARGE_BYTES:
            return _SMALL, value.shape, dtypes.name_of(value.dtype), value.tobytes()
        if self._extents.get(value) is None:
            flat = np.ascontiguousarray(value).reshape(-1)
            self._extents.set(value, self._append(flat.view(np.uint8).data))
        return _LARGE, value.shape, dtypes.name_of(value.dtype), self._extents.get(value)

    def _append(self, data: bytes | memoryview) -> Extent:
        self._file.seek(self._end)
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._end += len(data)
        return self._end - len(data), len(data)

    def _read(self, extent: Extent) -> bytes:
        self._file.seek(extent[0])
        return self._file.read(extent[1])

    def read_page(self, extent: Extent) -> Callable[[int, bool], Value]:
        """A function from an index in the page, and whether elements matter, to the value."""
        roots, table = marshal.loads(self._read(extent))
        return lambda index, with_elements: self._decode(table, roots[index], with_elements)

    def _decode(self, table: list[tuple[Any, ...]], row: int, with_elements: bool) -> Value:
        kind, *fields = table[row]
        if kind == _KEPT:
            return self._kept[fields[0]]
        if kind == _TUPLE:
            return tuple([self._decode(table, item, with_elements) for item in fields])
        if kind == _LIST:
            return TensorList(fields[0], fields[1], self._decode(table, fields[2], with_elements))
        if kind == _OPTIONAL:
            return Optional(self._decode(table, fields[0], with_elements))
        if kind == _STRINGS:
            return np.fromiter(fields[1], object, math.prod(fields[0])).reshape(fields[0])
        shape, dtype, data = fields
        if kind == _LARGE and not with_elements:
            return np.broadcast_to(dtypes.zeros((), dtype), shape)
        content = self._read(data) if kind == _LARGE else data
        return np.frombuffer(content, dtypes.to_numpy(dtype)).reshape(shape)
