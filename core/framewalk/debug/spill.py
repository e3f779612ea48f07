"""Pages of recorded values, moved to a temporary file and read back."""

import marshal
import math
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from io import FileIO
from typing import Any, NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FileError, LimitError
from framewalk.ops.state.tensor_list import Optional, TensorList
from framewalk.ops.values import Value

LARGE_BYTES = 2048  # an array of this size is stored once, however many steps pass it on

_KEPT, _PLAIN, _SLICE, _TUPLE, _RECORD, _SMALL, _LARGE, _STRINGS, _LIST, _OPTIONAL = range(10)


class FileSpan(NamedTuple):
    """A part of the file."""

    offset: int
    length: int


@contextmanager
def reading_back() -> Iterator[None]:
    """For code that needs memory to bring back a recorded value, or to look through one."""
    try:
        yield
    except MemoryError:
        raise LimitError(
            "The computer has too little memory left to read a recorded value. "
            "Close other programs, or try smaller inputs."
        ) from None


class ByIdentity:
    """Notes on arrays, which are forgotten when the array is."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[Any, Any]] = {}

    def get(self, array: Array) -> Any:
        found = self._notes.get(id(array))
        return found and found[1]

    def replaced(self, values: tuple[Value, ...]) -> tuple[Value, ...]:
        """With its note in place of each array that has one."""
        if self._notes.keys().isdisjoint(map(id, values)):
            return values
        return tuple([self.get(value) or value for value in values])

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
        self._lock = threading.Lock()  # views on several threads share the file's position

    @cached_property
    def _file(self) -> FileIO:
        file = tempfile.TemporaryFile(prefix="framewalk-", buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def pin(self, value: Value) -> int:
        """Leave in memory a value that would stay there anyway, such as a constant."""
        if id(value) not in self._kept_rows:
            self._kept_rows[id(value)] = len(self._kept)
            self._kept.append(value)
        return self._kept_rows[id(value)]

    def write_page(self, values: Sequence[Value], ends: "array[int]") -> FileSpan:
        """Entry n is the values from ends[n] to ends[n + 1]."""
        table: list[tuple[Any, ...]] = []
        rows: dict[int, int] = {}
        try:
            roots = array("I", self._rows_of(values, table, rows))
            return self._append(marshal.dumps((roots.tobytes(), ends.tobytes(), table)))
        except OSError as error:
            raise FileError(
                f"The recording has outgrown its memory budget, and cannot be moved to "
                f"{tempfile.gettempdir()}: {error.strerror}. The run is paused and nothing is "
                "lost. Free some space and go on."
            ) from error

    def _rows_of(
        self, values: Sequence[Value], table: list[tuple[Any, ...]], rows: dict[int, int]
    ) -> list[int]:
        for value in values:
            if id(value) not in rows:
                table.append(self._encode(value, table, rows))
                rows[id(value)] = len(table) - 1
        return [rows[id(value)] for value in values]

    def _encode(
        self, value: Value, table: list[tuple[Any, ...]], rows: dict[int, int]
    ) -> tuple[Any, ...]:
        if isinstance(value, np.ndarray):
            return self._encode_array(value)
        if type(value) is tuple:
            return _TUPLE, *self._rows_of(value, table, rows)
        if type(value) in (int, str):
            return _PLAIN, value
        if type(value) is slice:
            return _SLICE, value.start, value.stop, value.step
        if isinstance(value, TensorList):
            (chunks,) = self._rows_of([value.chunks], table, rows)
            return _LIST, value.dtype, value.element_shape, chunks
        if isinstance(value, Optional):
            return _OPTIONAL, *self._rows_of([value.values], table, rows)
        kept = self._keep(value)
        if isinstance(kept, tuple):  # a named one, of which each step may make another
            return _RECORD, self.pin(type(kept)), *self._rows_of(kept, table, rows)
        return _KEPT, self.pin(kept)

    def _encode_array(self, value: Array) -> tuple[Any, ...]:
        if id(value) in self._kept_rows:
            return _KEPT, self._kept_rows[id(value)]
        if value.dtype == object:
            return _STRINGS, value.shape, value.ravel().tolist()
        if value.nbytes < LARGE_BYTES:
            return _SMALL, value.shape, dtypes.name_of(value.dtype), value.tobytes()
        if self._extents.get(value) is None:
            flat = np.ascontiguousarray(value).reshape(-1)
            self._extents.set(value, tuple(self._append(flat.view(np.uint8).data)))
        return _LARGE, value.shape, dtypes.name_of(value.dtype), self._extents.get(value)

    def _append(self, data: bytes | memoryview) -> FileSpan:
        rest = memoryview(data)
        with self._lock:
            self._file.seek(self._end)
            while rest:
                rest = rest[self._file.write(rest) :]
        self._end += len(data)
        return FileSpan(self._end - len(data), len(data))

    def _read(self, offset: int, length: int) -> memoryview:
        content = rest = np.empty(length, np.uint8).data
        with self._lock:
            self._file.seek(offset)
            while rest and (count := self._file.readinto(rest)):  # one call gives at most 2 GB
                rest = rest[count:]
        return content.toreadonly()

    def read_page(self, extent: FileSpan) -> Callable[[int, bool], list[Value]]:
        """A function from an entry's number, and whether elements matter, to its values."""
        with reading_back():
            *columns, table = marshal.loads(self._read(*extent))
            roots, ends = (array("I", column) for column in columns)

        def entry(number: int, with_elements: bool) -> list[Value]:
            rows = roots[ends[number] : ends[number + 1]]
            with reading_back():
                return [self._decode(table, row, with_elements) for row in rows]

        return entry

    def _decode(self, table: list[tuple[Any, ...]], row: int, with_elements: bool) -> Value:
        kind, *fields = table[row]
        if kind == _KEPT:
            return self._kept[fields[0]]
        if kind == _PLAIN:
            return fields[0]
        if kind == _SLICE:
            return slice(*fields)
        if kind == _RECORD:
            items = [self._decode(table, item, with_elements) for item in fields[1:]]
            return self._kept[fields[0]](*items)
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
        content = self._read(*data) if kind == _LARGE else data
        return np.frombuffer(content, dtypes.to_numpy(dtype)).reshape(shape)
