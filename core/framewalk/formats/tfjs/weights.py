"""The weights' manifest, and the shards that it describes."""

import math
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, LimitError
from framewalk.formats.graph_defs import role_of
from framewalk.formats.reading import blocks, opened, size_of
from framewalk.formats.wrong_files import LFS_POINTER
from framewalk.graph.quantisation import STORED_AS_ATTRIBUTE
from framewalk.graph.tensors import encode_tensor, mark_unreadable
from framewalk.graph.traits import Role
from framewalk.limits import MAX_FILE_BYTES, MAX_RANK, format_bytes
from framewalk.schemas import Proto
from framewalk.wording import listed

LENGTH_BYTES = 4  # before each string
_AGAIN = "Copy or download the model's whole folder again."
# The converter narrows these, and leaves the graph's dtypes as they were.
STORED_AS = {
    "int64": "int32",
    "float64": "float32",
    "float16": "float32",
    "complex128": "complex64",
}
_Size = Annotated[int, msgspec.Meta(ge=0, le=MAX_FILE_BYTES)]


class _Quantisation(msgspec.Struct):
    dtype: Literal["uint8", "uint16", "float16"]
    min: float | None = None
    scale: float | None = None


class _Entry(msgspec.Struct):
    name: str
    shape: Annotated[list[_Size], msgspec.Meta(max_length=MAX_RANK)]
    dtype: Literal["float32", "int32", "bool", "complex64", "string", "uint8", "uint16"]
    quantization: _Quantisation | None = None

    def __post_init__(self) -> None:
        if math.prod(filter(None, self.shape)) > MAX_FILE_BYTES:
            raise ValueError(f"{self.name} has an impossible shape")
        if (rule := self.quantization) is None:
            return
        is_half = rule.dtype == "float16"
        if self.dtype not in (("float32",) if is_half else ("float32", "int32")):
            raise ValueError(f"{self.name} is {self.dtype}, and cannot be stored as {rule.dtype}")
        if not is_half and None in (rule.min, rule.scale):
            raise ValueError(f"{self.name} is quantised, but lacks its min or scale")

    @property
    def stored_dtype(self) -> str:
        return self.quantization.dtype if self.quantization else self.dtype


class Group(msgspec.Struct):
    """Weights that lie end to end, in bytes that are cut into shards at any point."""

    paths: list[str]
    weights: list[_Entry]


class _Weight(NamedTuple):
    entry: _Entry
    data: memoryview


class Weights:
    """All of a model's, by name. As in TensorFlow.js, the last of a name counts."""

    def __init__(self, folder: Path, groups: list[Group]) -> None:
        self.faults: list[str] = []  # why constants were left unreadable
        self.notes: list[str] = []
        self._folder = folder.resolve()
        self._found: dict[str, _Weight | str] = {}  # or why it cannot be had
        self._bytes_read = self._bytes_filled = 0
        for group in groups:
            try:
                for weight in self._read(group):
                    self._add(weight)
            except FileError as error:
                # Which shard lost bytes is only a guess, and all that follows it is out of place.
                self._found.update({entry.name: error.message for entry in group.weights})

    def fill(self, node: Proto) -> None:
        """Give a constant its value. Other nodes stay as they are."""
        if role_of(node) is not Role.CONSTANT:
            return
        check_cancelled()
        tensor = node.attr["value"].tensor
        found = self._found.get(node.name)
        if found is None and _is_complete(tensor):
            return
        found = found or f"The manifest has no weight named {node.name}. Convert the model again."
        if isinstance(found, _Weight):
            dtype, entry = dtypes.from_enum(tensor.dtype or node.attr["dtype"].type), found.entry
            if entry.dtype in (dtype, STORED_AS.get(dtype)):
                self._bytes_filled += _least_bytes(entry, dtype) + len(found.data) * (
                    dtype == "string"
                )
                _check_total(self._bytes_filled)
                tensor.CopyFrom(encode_tensor(_decode(found, dtype)))
                if entry.quantization and entry.dtype == "float32":
                    node.attr[STORED_AS_ATTRIBUTE].s = entry.stored_dtype.encode()
                return
            found = f"{node.name} is {dtype}, but is stored as {entry.dtype}. Convert it again."
        self.faults.append(found)
        mark_unreadable(tensor, f"Its value is missing. {found}")

    def _add(self, weight: _Weight) -> None:
        name = weight.entry.name
        if self._found.get(name, weight) != weight:
            self.notes.append(
                f"Two weights are named {name}. As in TensorFlow.js, the last serves for both."
            )
        self._found[name] = weight

    def _read(self, group: Group) -> list[_Weight]:
        joined = bytearray()
        sizes = [self._append(name, joined) for name in group.paths]
        data, weights, start = memoryview(joined), [], 0
        for entry in group.weights:
            end = _end_of(entry, data, start)
            if end > len(data):
                raise FileError(_describe_short(group.paths, sizes))
            weights.append(_Weight(entry, data[start:end]))
            start = end
        if start < len(data):
            self.notes.append(
                f"The manifest describes {start:,} of the {len(data):,} bytes in "
                f"{listed(group.paths, 2)}. Check that both come from the same conversion."
            )
        return weights

    def _append(self, name: str, joined: bytearray) -> int:
        try:
            path = (self._folder / name).resolve()
            is_inside = path.is_relative_to(self._folder)
            is_there = is_inside and path.is_file()
        except (OSError, RuntimeError, ValueError):  # no valid path, or a circle of links
            is_inside, is_there = True, False
        if not is_inside:
            raise FileError(
                f"The shard {name} lies outside the model's folder, so it is not read. "
                "Put the file itself beside the model."
            )
        if not is_there:
            raise FileError(f"The shard {name} is not in the model's folder. {_AGAIN}")
        start = len(joined)
        with opened(path) as file:
            self._bytes_read += (size := size_of(file))
            _check_total(self._bytes_read)
            for block in blocks(file, size):
                joined += block
        if joined.startswith(LFS_POINTER, start):
            raise FileError(
                f"The shard {name} is a Git LFS pointer. Run `git lfs pull` in its repository."
            )
        return len(joined) - start


def _check_total(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(
            f"The weights take over {format_bytes(MAX_FILE_BYTES)}, which is the limit for a "
            "TensorFlow.js model. Open the SavedModel that it was converted from."
        )


def _describe_short(names: list[str], sizes: list[int]) -> str:
    if not names:
        return "The manifest names no shard for its weights. Convert the model again."
    full = max(sizes)  # all but the last are of one size
    name = next((name for name, size in zip(names, sizes, strict=True) if size < full), names[-1])
    return f"The shard {name} is cut short, or comes from another conversion. {_AGAIN}"


def _is_complete(tensor: Proto) -> bool:
    """Whether the graph itself states the elements, where the converter would take them out."""
    stated = {field.name for field, _ in tensor.ListFields()}
    is_empty = any(dim.size == 0 for dim in tensor.tensor_shape.dim)
    return is_empty or bool(stated - {"dtype", "tensor_shape", "version_number"})


def _least_bytes(entry: _Entry, dtype: str) -> int:
    width = LENGTH_BYTES if dtype == "string" else dtypes.to_numpy(dtype).itemsize
    return math.prod(entry.shape) * width


def _end_of(entry: _Entry, data: memoryview, start: int) -> int:
    end = start + _least_bytes(entry, entry.stored_dtype)
    if entry.dtype == "string" and end <= len(data):
        end += sum(map(len, _strings(data[start:], math.prod(entry.shape))))
    return end


def _strings(data: memoryview, count: int) -> list[range]:
    """Where each one's bytes are, or would be if the data were long enough."""
    places, end = [], 0
    for _ in range(count):
        check_cancelled()
        start = end + LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        places.append(range(start, end))
    return places


def _decode(weight: _Weight, dtype: str) -> Array:
    entry, data = weight
    if dtype == "string":
        places = _strings(data, math.prod(entry.shape))
        return np.array([bytes(data[it.start : it.stop]) for it in places], object).reshape(
            entry.shape
        )
    values: Array = np.frombuffer(data, "uint8" if dtype == "bool" else entry.stored_dtype)
    with np.errstate(all="ignore"):
        if (rule := entry.quantization) and rule.dtype != "float16":
            # In double precision, with halves rounded up, as JavaScript does it.
            levels = np.arange(int(values.max(initial=0)) + 1) * (rule.scale or 0.0) + (
                rule.min or 0
            )
            levels = np.floor(levels + 0.5) if entry.dtype == "int32" else levels
            values = levels.astype(entry.dtype)[values]
        return values.astype(dtypes.to_numpy(dtype), copy=False).reshape(entry.shape)
