"""A file with a value for each of several inputs: a table, an .npz file or a JSON object."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats import feeds, fitting, numpy_files
from framewalk.formats.columns import TABLE_SUFFIXES, NamedTable, NoColumns, match_names
from framewalk.formats.reading import file_errors, opened
from framewalk.graph.types import TensorType

_REQUEST_KEYS = ("instances", "inputs")  # of a request to TensorFlow Serving


class NamedValues(Protocol):
    """They go by the inputs' names, however the file spells those."""

    names: list[str]
    ignored: list[str]  # the file's other names

    def array(self, name: str, wanted: TensorType) -> Array: ...

    def nested(self, name: str, dtype: str | None) -> Any: ...


def named_values(path: Path, wanted: Mapping[str, TensorType]) -> NamedValues | None:
    """None if it is another kind of file, or names none of `wanted`."""
    with file_errors(path):
        status = path.stat()
    with feeds.naming(path):
        return _read(path, (status.st_mtime_ns, status.st_size), tuple(wanted.items()))


@lru_cache(1)  # each input asks in turn
def _read(
    path: Path, _version: object, wanted: tuple[tuple[str, TensorType], ...]
) -> NamedValues | None:
    suffix, names = path.suffix.lower(), [name for name, _ in wanted]
    takes_text = [it.dtype for _, it in wanted] == ["string"]  # in which any word may stand alone
    found: NamedValues
    if suffix == ".npz":
        found = _Arrays(path, names)
    elif suffix in feeds.JSON_SUFFIXES:
        found = _Object(feeds.read_json(path), names)
    elif suffix in TABLE_SUFFIXES and not (takes_text and suffix == ".txt"):
        try:
            found = NamedTable(path, dict(wanted))
        except NoColumns:
            return None
    else:
        return None
    return found if found.names else None


class _Keyed:
    def __init__(self, keys: list[str], names: list[str]) -> None:
        self._keys = {name: keys[at] for name, at in match_names(keys, names).items()}
        self.names = list(self._keys)
        self.ignored = [key for key in keys if key not in self._keys.values()]


class _Arrays(_Keyed):
    def __init__(self, path: Path, names: list[str]) -> None:
        self._path = path
        with opened(path) as file:
            super().__init__(numpy_files.names_in_npz(file), names)

    def array(self, name: str, wanted: TensorType) -> Array:
        with opened(self._path) as file:
            stored = numpy_files.read_npz(file, self._keys[name], wanted.dtype)
        return fitting.fit_shape(stored, wanted)

    def nested(self, name: str, dtype: str | None) -> Any:
        return self.array(name, TensorType(dtype, None)).tolist()


class _Object(_Keyed):
    """An object of values, or a list of objects that are rows."""

    def __init__(self, parsed: Any, names: list[str]) -> None:
        for key in set(_REQUEST_KEYS) - set(names):
            if isinstance(parsed, dict) and key in parsed and not parsed.keys() & set(names):
                parsed = parsed[key]
        self._has_rows = isinstance(parsed, list)
        rows = parsed if self._has_rows else [parsed]
        self._rows = rows if all(isinstance(it, dict) for it in rows) else []
        super().__init__(list(dict.fromkeys(key for row in self._rows for key in row)), names)

    def array(self, name: str, wanted: TensorType) -> Array:
        array = fitting.from_nested(self.nested(name, wanted.dtype), wanted.dtype)
        return (
            fitting.fit_rows(array, wanted) if self._has_rows else fitting.fit_shape(array, wanted)
        )

    def nested(self, name: str, dtype: str | None) -> Any:
        key = self._keys[name]
        for number, row in enumerate(self._rows, 1):
            if row.get(key) is None:
                raise UsageError(f"Object {number} has no value for {key}. Give it one.")
        return [row[key] for row in self._rows] if self._has_rows else self._rows[0][key]
