"""Ops that read and write files. The context vets each file, and a replay writes nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import FileError, OpError
from framewalk.files import atomic_write
from framewalk.formats.checkpoints.bundle import index_name
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.checkpoints.slices import Slice
from framewalk.formats.checkpoints.writer import SavedTensor, merge_checkpoints, write_checkpoint
from framewalk.formats.reading import read_as_tensor
from framewalk.graph.attrs import as_text
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op, type_only


@contextmanager
def _as_op_errors() -> Iterator[None]:
    """A bad file that the graph names is a fault of the run, not of the command that began it."""
    try:
        yield
    except FileError as error:
        raise OpError(error.message) from error


def scalars_type(*inputs: Fact) -> Shape:
    for scalar in inputs:
        shapes.with_rank(scalar.shape, 0, "Each input")
    return ()


@op("ShardedFilename", Category.IO, rule=scalars_type)
def sharded_filename(base: Array, shard: Array, count: Array) -> bytes:
    return b"%s-%05d-of-%05d" % (base.item(), shard.item(), count.item())


@op("ShardedFilespec", Category.IO, rule=scalars_type)
def sharded_filespec(base: Array, count: Array) -> bytes:
    return b"%s-?????-of-%05d" % (base.item(), count.item())


def _check_listing(prefix: Fact, names: Fact, specs: Fact, count: int) -> None:
    shapes.with_rank(prefix.shape, 0, "The prefix")
    shapes.merge(names.shape, (count,), "The shape of the names and the number of tensors")
    shapes.merge(specs.shape, (count,), "The shape of the slices and the number of tensors")


def save_type(prefix: Fact, names: Fact, specs: Fact, tensors: list[Fact]) -> list[Shape]:
    _check_listing(prefix, names, specs, len(tensors))
    return []


@op("SaveV2", Category.IO, rule=save_type)
def save(
    prefix: Array,
    names: Array,
    specs: Array,
    tensors: Sequence[Array],
    *,
    dtypes: tuple[str, ...],
    context: RunContext,
) -> None:
    saved = list(map(_saved_tensor, names, dtypes, tensors, specs))
    if not context.replaying:
        with _as_op_errors():
            write_checkpoint(prefix.item(), saved, context.writable)


def _saved_tensor(name: bytes, dtype: str, array: Array, spec: bytes) -> SavedTensor:
    if dtype in ("resource", "variant"):
        raise OpError(f"{as_text(name)} is a {dtype}, which Framewalk cannot save. Leave it out.")
    region = Slice.parse(spec)
    if region is not None and region.shape != array.shape:
        raise OpError(
            f"{as_text(name)} has shape {format_shape(array.shape)}, but its slice "
            f"{as_text(spec)!r} has shape {format_shape(region.shape)}. Make them agree."
        )
    return SavedTensor(name, dtype, array, region)


type_only("Save SaveSlices", Category.IO, rule=shapes.no_outputs)


def _slice_shape(spec: bytes) -> Shape:
    with suppress(OpError):
        if region := Slice.parse(spec):
            return region.shape
    return None


def restore_type(prefix: Fact, names: Fact, specs: Fact, *, dtypes: tuple[str, ...]) -> list[Shape]:
    _check_listing(prefix, names, specs, len(dtypes))
    return [None] * len(dtypes) if specs.value is None else list(map(_slice_shape, specs.value))


@op("RestoreV2", Category.IO, rule=restore_type)
def restore(
    prefix: Array, names: Array, specs: Array, *, dtypes: tuple[str, ...], context: RunContext
) -> list[Array]:
    with _as_op_errors():
        checkpoint = Checkpoint(prefix.item(), context.readable)
        return [restored(checkpoint, *wanted) for wanted in zip(names, specs, dtypes, strict=True)]


def restore_one_type(pattern: Fact, name: Fact, *spec: Fact) -> Shape:
    scalars_type(pattern, name, *spec)
    return _slice_shape(spec[0].value.item()) if spec and spec[0].value is not None else None


@op("Restore RestoreSlice", Category.IO, rule=restore_one_type, ignores=("preferred_shard",))
def restore_one(pattern: Array, name: Array, *spec: Array, dt: str, context: RunContext) -> Array:
    with _as_op_errors():
        checkpoint = Checkpoint(pattern.item(), context.readable)
        return restored(checkpoint, name.item(), spec[0].item() if spec else b"", dt)


def restored(checkpoint: Checkpoint, name: bytes, spec: bytes, dtype: str) -> Array:
    stored = checkpoint.tensors.get(as_text(name))
    if stored is not None and stored.dtype != dtype:
        raise OpError(
            f"{as_text(name)} is {stored.dtype} in the checkpoint {checkpoint}, not {dtype}. "
            "Use the checkpoint saved from this graph."
        )
    return checkpoint.read(as_text(name), Slice.parse(spec))


def merge_type(prefixes: Fact, merged: Fact) -> list[Shape]:
    shapes.with_rank(prefixes.shape, 1, "The list of prefixes")
    shapes.with_rank(merged.shape, 0, "The destination")
    return []


@op("MergeV2Checkpoints", Category.IO, rule=merge_type)
def merge(
    prefixes: Array,
    merged: Array,
    *,
    delete_old_dirs: bool,
    allow_missing_files: bool,
    context: RunContext,
) -> None:
    if context.replaying:
        return
    found = [
        prefix
        for prefix in prefixes
        if not allow_missing_files or context.writable(index_name(prefix)).exists()
    ]
    if not found:
        raise OpError("None of the checkpoints to merge exists. Run the ops that save them first.")
    with _as_op_errors():
        merge_checkpoints(found, merged.item(), context.writable)
    for prefix in prefixes if delete_old_dirs else ():
        with suppress(OSError, OpError):  # only a folder that is empty, and ours to change, goes
            context.writable(os.path.dirname(prefix) or b".").rmdir()  # noqa: PTH120 (bytes)


@op("ReadFile", Category.IO, rule=scalars_type)
def read_file(name: Array, *, context: RunContext) -> Array:
    with _as_op_errors():
        return np.array(read_as_tensor(context.readable(name.item())), object)


def write_type(name: Fact, contents: Fact) -> list[Shape]:
    scalars_type(name, contents)
    return []


@op("WriteFile", Category.IO, rule=write_type)
def write_file(name: Array, contents: Array, *, context: RunContext) -> None:
    if context.replaying:
        return
    path = context.writable(name.item())
    folder = context.writable(os.fsencode(path.parent))  # it holds the draft
    with suppress(OSError):  # the write that follows reports it
        folder.mkdir(parents=True, exist_ok=True)
    with _as_op_errors(), atomic_write(path) as file:
        file.write(contents.item())
