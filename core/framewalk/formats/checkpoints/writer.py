"""Writes and merges bundles. A checkpoint is several files, which change together or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FileError, OpError
from framewalk.files import atomic_write
from framewalk.formats.checkpoints import bundle
from framewalk.formats.checkpoints.bundle import Resolver
from framewalk.formats.checkpoints.slices import Slice
from framewalk.formats.checkpoints.table import build_table
from framewalk.graph.attrs import as_text
from framewalk.graph.tensors import encode_shape
from framewalk.schemas import Proto, message_class


class SavedTensor(NamedTuple):
    """A tensor, or a region of one, to write to a checkpoint."""

    name: bytes
    dtype: str
    array: Array
    region: Slice | None = None  # where it lies, if it is part of a larger tensor


def write_checkpoint(prefix: bytes, tensors: Iterable[SavedTensor], resolve: Resolver) -> None:
    index = resolve(bundle.index_name(prefix))
    shard = resolve(bundle.shard_name(prefix, 0, 1))
    entries: dict[bytes, Proto] = {}
    with _transaction(index, resolve) as change:
        with change.draft(shard) as file:
            for tensor in tensors:
                _append(tensor, file, entries)
        with change.draft(index) as file:
            file.write(_index_bytes(entries, shard_count=1))


def merge_checkpoints(prefixes: Sequence[bytes], merged: bytes, resolve: Resolver) -> None:
    """Join the indexes, and move and renumber the shards. The merged checkpoints are used up."""
    indexes = [resolve(bundle.index_name(prefix)) for prefix in prefixes]
    shards: list[Path] = []
    entries: dict[bytes, Proto] = {}
    for prefix, index in zip(prefixes, indexes, strict=True):
        count, more = bundle.read_index(index)
        for key, entry in more.items():
            if not 0 <= entry.shard_id < count:
                raise FileError(f"The checkpoint file {index} is damaged. Save it again.")
            entry.shard_id += 0 if entry.slices else len(shards)
            _add_entry(entries, key, entry)
        shards += [resolve(bundle.shard_name(prefix, shard, count)) for shard in range(count)]
    targets = [resolve(bundle.shard_name(merged, n, len(shards))) for n in range(len(shards))]
    merged_index = resolve(bundle.index_name(merged))
    with _transaction(merged_index, resolve) as change:
        for shard, target in zip(shards, targets, strict=True):
            change.move(shard, target)
        with change.draft(merged_index) as file:
            file.write(_index_bytes(entries, len(shards)))
        for index in indexes:
            change.delete(index)


def copy_checkpoint(source: bytes, copy: bytes, changed: Iterable[SavedTensor]) -> None:
    """Into a new folder. Only the `changed` tensors are touched, so the rest may be of any kind."""
    count, entries = bundle.read_index(bundle.unconfined(bundle.index_name(source)))
    shards = [bundle.shard_name(copy, shard, count) for shard in range(count)]
    for shard, target in enumerate(shards):
        shutil.copyfile(bundle.shard_name(source, shard, count), target)
    for name, _, array, region in changed:
        is_part = region is not None and region.shape != region.full_shape
        entry = entries.get(region.key(name) if region and is_part else name)
        if entry is None or entry.slices or not 0 <= entry.shard_id < count:
            raise FileError(
                f"The checkpoint does not hold {as_text(name)} in the pieces that the graph reads. "
                "Save as a frozen graph instead."
            )
        data, entry.crc32c = bundle.encode(array)
        with bundle.unconfined(shards[entry.shard_id]).open("r+b") as file:
            if len(data) != entry.size:
                entry.offset, entry.size = file.seek(0, os.SEEK_END), len(data)
                entry.shape.CopyFrom(encode_shape(array.shape))
            file.seek(entry.offset)
            file.write(data)
    bundle.unconfined(bundle.index_name(copy)).write_bytes(_index_bytes(entries, count))


def _append(tensor: SavedTensor, file: BinaryIO, entries: dict[bytes, Proto]) -> None:
    key, dtype, array, region = tensor
    if key == bundle.HEADER_KEY:
        raise OpError("A saved tensor has an empty name. Give it one.")
    if region is not None and region.shape != region.full_shape:
        listing = _entry(dtype, region.full_shape)
        region.fill_proto(listing.slices.add())
        _add_entry(entries, key, listing)
        key = region.key(key)
    entry = _entry(dtype, array.shape)
    data, entry.crc32c = bundle.encode(array)
    entry.offset, entry.size = file.tell(), len(data)
    _add_entry(entries, key, entry)
    file.write(data)


def _entry(dtype: str, shape: tuple[int, ...]) -> Proto:
    return message_class("BundleEntryProto")(dtype=dtypes.to_enum(dtype), shape=encode_shape(shape))


def _add_entry(entries: dict[bytes, Proto], key: bytes, entry: Proto) -> None:
    if key not in entries:
        entries[key] = entry
        return
    known = entries[key]
    name = as_text(key.lstrip(b"\0").partition(b"\0")[0])
    if not (known.slices and entry.slices):
        raise OpError(f"{name} is saved twice. Give each tensor its own name, or its own slice.")
    if (known.dtype, known.shape) != (entry.dtype, entry.shape):
        raise OpError(f"The slices of {name} differ in dtype or full shape. Make them agree.")
    known.slices.extend(entry.slices)


def _index_bytes(entries: dict[bytes, Proto], shard_count: int) -> bytes:
    header = message_class("BundleHeaderProto")(num_shards=shard_count, version={"producer": 1})
    messages = {bundle.HEADER_KEY: header, **entries}
    return build_table({key: message.SerializeToString() for key, message in messages.items()})


class _Change:
    """Files to replace and delete. Until `commit`, nothing outside `scratch` is touched."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._taken: list[tuple[Path, Path]] = []  # into the scratch folder
        self._placed: list[tuple[Path, Path]] = []  # out of it
        self._done: list[tuple[Path, Path]] = []

    def _spare_name(self) -> Path:
        return self._scratch / secrets.token_hex(8)

    @contextmanager
    def draft(self, target: Path) -> Iterator[BinaryIO]:
        self._placed.append((draft := self._spare_name(), target))
        with atomic_write(draft) as file:
            yield file

    def move(self, source: Path, target: Path) -> None:
        self._taken.append((source, spare := self._spare_name()))
        self._placed.append((spare, target))

    def delete(self, path: Path) -> None:
        self._taken.append((path, self._spare_name()))

    def commit(self) -> None:
        for source, spare in self._taken:
            self._rename(source, spare)
        for spare, target in self._placed:
            if target.exists():
                self._rename(target, self._spare_name())
            self._rename(spare, target)

    def undo(self) -> None:
        for source, target in reversed(self._done):
            target.rename(source)

    def _rename(self, source: Path, target: Path) -> None:
        if source.is_dir():  # it would be deleted with the scratch folder
            raise OSError(f"{source} is a folder")
        source.rename(target)
        self._done.append((source, target))


@contextmanager
def _transaction(index: Path, resolve: Resolver) -> Iterator[_Change]:
    scratch = resolve(os.fsencode(index.parent / f".{secrets.token_hex(8)}.tmp"))
    change = _Change(scratch)
    try:
        scratch.mkdir(parents=True)
        yield change
        change.commit()
    except BaseException as error:
        _abandon(change, scratch, index)
        cause = error.__cause__ if isinstance(error, FileError) else error
        if not isinstance(cause, OSError):
            raise
        raise FileError(
            f"Cannot write the checkpoint {index.with_suffix('')}: {cause.strerror or cause}. "
            "Nothing was changed. Free some space or choose another place, and try again."
        ) from error
    shutil.rmtree(scratch, ignore_errors=True)


def _abandon(change: _Change, scratch: Path, index: Path) -> None:
    try:
        change.undo()
    except OSError as error:
        raise FileError(
            f"Cannot write the checkpoint {index.with_suffix('')}, nor put its old files back: "
            f"{error.strerror}. Recover them from {scratch}."
        ) from error
    with suppress(OSError):
        shutil.rmtree(scratch)
