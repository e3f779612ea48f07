"""Lists a checkpoint's tensors, and reads them one at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, LimitError, UnsupportedError
from framewalk.formats.checkpoints import bundle
from framewalk.formats.checkpoints.slices import Slice
from framewalk.formats.checkpoints.table import read_table
from framewalk.formats.reading import blocks, file_errors, opened, size_of
from framewalk.formats.wrong_files import LFS_POINTER
from framewalk.graph.attrs import as_bytes, as_text
from framewalk.graph.tensors import TensorLiteral, encode_shape
from framewalk.graph.types import TensorType, format_shape
from framewalk.limits import check_tensor_size
from framewalk.schemas import Proto, message_class

_V1_SHARDS = "-?????-of-?????"


class _Piece(NamedTuple):
    """One stored region of a tensor."""

    region: Slice
    read: Callable[[], Array]  # raises ValueError if it is corrupt


class _Stored(NamedTuple):
    """A tensor of a checkpoint, not yet read."""

    dtype: str
    shape: tuple[int, ...]
    pieces: list[_Piece]


class Checkpoint:
    """Opening one reads only its index. `resolve` vets each file before it is touched."""

    def __init__(self, prefix: Path | bytes, resolve: bundle.Resolver = bundle.unconfined) -> None:
        self._prefix = os.fsencode(prefix)
        self._resolve = resolve
        self._stored: dict[str, _Stored] = {}
        self._shard_count = 0
        self._shard_ends: dict[int, int] = {}
        index = resolve(bundle.index_name(self._prefix))
        with file_errors(index):
            v1_files = [] if index.exists() else list(find_v1_files(self._prefix, resolve))
        for file in v1_files:
            self._list_v1(file)
        if not v1_files:
            self._list_bundle(index)
        self.tensors = {
            name: TensorType(stored.dtype, stored.shape)
            for name, stored in sorted(self._stored.items())
        }

    def __str__(self) -> str:
        return os.fsdecode(self._prefix)

    def read(self, name: str, region: Slice | None = None) -> Array:
        """A whole tensor, or a region that may span several saved slices."""
        if name not in self._stored:
            raise FileError(
                f"The checkpoint {self} has no tensor {name}. Use the one saved from this graph."
            )
        stored = self._stored[name]
        region = region or Slice.whole(stored.shape)
        if region.full_shape != stored.shape:
            raise FileError(
                f"{name} has shape {format_shape(stored.shape)} in the checkpoint {self}, not "
                f"{format_shape(region.full_shape)}. Use the checkpoint saved from this graph."
            )
        try:
            return _assemble(stored, region)
        except ValueError as error:
            raise FileError(
                f"{name} is corrupt in the checkpoint {self}: {error}. Copy the checkpoint again."
            ) from error
        except (FileError, LimitError, UnsupportedError) as error:
            raise type(error)(f"Cannot read {name}. {error.message}") from error

    def shard_faults(self) -> Iterator[str]:
        """What is wrong with the data files, as far as can be told without reading them."""
        for shard, end in sorted(self._shard_ends.items()):
            try:
                with self._shard(shard, end):
                    pass
            except FileError as error:
                yield error.message

    def _list_bundle(self, index: Path) -> None:
        self._shard_count, entries = bundle.read_index(index)
        for key, entry in entries.items():
            check_cancelled()
            if not entry.slices:
                end = max(self._shard_ends.get(entry.shard_id, 0), entry.offset + entry.size)
                self._shard_ends[entry.shard_id] = end
            if key.startswith(b"\0"):
                continue  # a slice, which its tensor's entry lists
            dtype, shape = dtypes.from_enum(entry.dtype), bundle.shape_of(entry)
            regions = [Slice.from_proto(proto, shape) for proto in entry.slices]
            parts = [(region, entries.get(region.key(key))) for region in regions]
            pieces = [
                _Piece(region, partial(self._read_entry, part, dtype, region))
                for region, part in parts or [(Slice.whole(shape), entry)]
                if part is not None
            ]
            self._stored[as_text(key)] = _Stored(dtype, shape, pieces)

    def _read_entry(self, entry: Proto, dtype: str, region: Slice) -> Array:
        if min(entry.offset, entry.size) < 0:
            raise ValueError("its place in the data file is impossible")
        with self._shard(entry.shard_id, entry.offset + entry.size) as file:
            file.seek(entry.offset)
            return bundle.decode(blocks(file, entry.size), dtype, region.shape, entry)

    @contextmanager
    def _shard(self, shard: int, end: int) -> Iterator[BinaryIO]:
        path = self._resolve(bundle.shard_name(self._prefix, shard, self._shard_count))
        if not os.path.exists(path):  # noqa: PTH110 (unlike Path.exists, it never raises)
            raise FileError(f"The shard {path} is missing. Copy it beside the .index file.")
        with opened(path) as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise FileError(
                    f"{path} is a Git LFS pointer. Run `git lfs pull` in its repository."
                )
            if end > size_of(file):
                raise FileError(f"The shard {path} is cut short. Download or copy it again.")
            yield file

    def _list_v1(self, path: Path) -> None:
        """In the first version, each file is a table that holds the values themselves."""
        table = read_table(path)
        try:
            listing = message_class("SavedTensorSlices").FromString(table[bundle.HEADER_KEY])
        except (DecodeError, KeyError) as error:
            raise FileError(f"The checkpoint file {path} is damaged. Copy it again.") from error
        for tensor in listing.meta.tensor:
            empty = _Stored(dtypes.from_enum(tensor.type), bundle.shape_of(tensor), [])
            dtype, shape, pieces = self._stored.setdefault(tensor.name, empty)
            for region in (Slice.from_proto(proto, shape) for proto in tensor.slice):
                if record := table.get(region.key(as_bytes(tensor.name))):
                    pieces.append(_Piece(region, partial(_decode_v1, record, dtype, region)))


def find_v1_files(prefix: bytes, resolve: bundle.Resolver = bundle.unconfined) -> Iterator[Path]:
    """A first-version checkpoint is one file, or the shards that a pattern matches."""
    path = resolve(prefix)
    if path.is_file():
        yield path
    elif path.parent.is_dir():
        patterns = (path.name, path.name + _V1_SHARDS)
        for file in sorted(path.parent.iterdir()):
            if file != path and any(fnmatchcase(file.name, pattern) for pattern in patterns):
                yield resolve(os.fsencode(file))


def _decode_v1(record: bytes, dtype: str, region: Slice) -> Array:
    try:
        proto = message_class("SavedTensorSlices").FromString(record).data.data
    except DecodeError as error:
        raise ValueError("its record cannot be parsed") from error
    proto.dtype = dtypes.to_enum(dtype)
    proto.tensor_shape.CopyFrom(encode_shape(region.shape))
    proto.ClearField("tensor_content")
    return TensorLiteral(proto).array


def _assemble(stored: _Stored, wanted: Slice) -> Array:
    if not all(region.is_valid for region in (wanted, *(piece.region for piece in stored.pieces))):
        raise ValueError("its shape or a slice is impossible")
    itemsize = dtypes.to_numpy(stored.dtype).itemsize
    check_tensor_size(wanted.shape, 0)
    whole = next((it for it in stored.pieces if it.region.bounds == wanted.bounds), None)
    if whole is None or 0 in wanted.shape:  # a piece's own reader maps it or checks its size
        check_tensor_size(filter(None, wanted.shape), itemsize)
    if whole is not None:
        return whole.read()
    array = np.empty(wanted.shape, dtypes.to_numpy(stored.dtype))
    covered = np.zeros(wanted.shape, bool)
    for region, read in stored.pieces:
        if covered[target := wanted.overlap(region)].size:
            array[target] = read()[region.overlap(wanted)]
            covered[target] = True
    if not covered.all():
        raise ValueError("some of its slices were not saved")
    return array
