"""A file or a folder as one value after another, for an input that is run on each in turn."""

import math
import os
import re
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats import audio, feeds, fitting, numpy_files
from framewalk.formats.columns import TABLE_SUFFIXES, NamedTable, NoColumns, match_names
from framewalk.formats.examples import ExampleFeature, encoded, encoded_row, feature_table
from framewalk.formats.images import IMAGE_SUFFIXES
from framewalk.formats.literals import parse_json
from framewalk.formats.reading import opened
from framewalk.formats.records import DamagedRecord, holds_records, read_records
from framewalk.formats.spreadsheets import table_rows
from framewalk.graph.types import TensorType, format_shape
from framewalk.limits import MAX_SAMPLES

Reader = Callable[[], Array]  # an error that it raises is the fault of that sample alone

_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


class Blocks(NamedTuple):
    """How a sound was cut."""

    size: int
    hop: int
    length: int  # of the whole
    rate: int


@dataclass(frozen=True)
class Series:
    """The samples of one input. None is read until it is asked for."""

    count: int
    readers: Callable[[int], Generator[Reader]]  # from the sample with this number on
    files: Sequence[str] = ()  # of a folder, within it
    blocks: Blocks | None = None
    note: str = ""  # on how it is read

    def name(self, number: int) -> str:
        if self.blocks:
            return f"{number * self.blocks.hop / self.blocks.rate:.3f} s"
        return self.files[number] if self.files else ""


def series_of(items: Sequence[Any] | Array, read: Callable[[Any], Array]) -> Series:
    def readers(start: int) -> Generator[Reader]:
        return (partial(read, items[at]) for at in range(start, len(items)))

    return Series(len(items), readers)


def as_sample(value: Array, wanted: TensorType) -> Array:
    """As a batch of one, if the input takes a batch."""
    if wanted.shape and fitting.matches((1, *value.shape), wanted.shape):
        return value[None]
    return fitting.fit_shape(value, wanted)


def files_in(folder: Path, left_out: Container[Path | None] = ()) -> list[str]:
    """At any depth, and with 2 before 10. Hidden files and those of the system are left out."""

    def is_sample(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in _SYSTEM_FILES

    def order(name: str) -> tuple[list[Any], str]:
        parts = re.split(r"([0-9]+)", name.casefold())
        return [int(it) if at % 2 else it for at, it in enumerate(parts)], name

    found: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = filter(is_sample, folders)
        paths = (Path(parent, it) for it in filter(is_sample, files))
        found += (it.relative_to(folder).as_posix() for it in paths if it not in left_out)
        if len(found) > MAX_SAMPLES:
            break
    return sorted(found, key=order)


def folder_series(
    folder: Path, read: Callable[[Path], Array], left_out: Container[Path | None] = ()
) -> Series:
    files = files_in(folder, left_out)
    return Series(len(files), series_of(files, lambda it: read(folder / it)).readers, files)


def names_in(path: Path, inputs: Mapping[str, TensorType]) -> tuple[list[str], list[str]]:
    """The inputs that its arrays or columns are named after, and the names that are left over."""
    is_folder = path.is_dir()
    path = path / next(iter(files_in(path)), "") if is_folder else path
    if path.suffix.lower() == ".npz":
        with feeds.naming(path), opened(path) as file:
            given = numpy_files.npz_names(file)
            found = match_names(given, list(inputs))
        return list(found), [it for at, it in enumerate(given) if at not in found.values()]
    if path.suffix.lower() in feeds.JSON_SUFFIXES and not is_folder:
        with suppress(FramewalkError):  # a bad line is the fault of one sample
            first = (
                feeds.read_json(path)
                if path.suffix.lower() == ".json"
                else parse_json("".join(_lines(path)[:1]))
            )
            first = first[0] if isinstance(first, list) and first else first
            keys = list(first) if isinstance(first, dict) else []
            return [it for it in inputs if it in keys], [it for it in keys if it not in inputs]
    table = _named_table(path, inputs) if path.suffix.lower() in TABLE_SUFFIXES else None
    return (list(table.columns), table.ignored) if table else ([], [])


def sound_series(
    sound: audio.Sound, wanted: TensorType, options: audio.AudioOptions, size: int, hop: int
) -> Series:
    """Blocks of `size` samples, one every `hop`. Zero stands for what the input takes."""
    fitted = audio.fitted(audio.Sound(sound.samples[:1], sound.rate), options, wanted.shape)
    stated, channels = fitted.samples.shape
    if not size and stated == 1:
        raise UsageError(
            "The input takes a sound of any length. Give a block size, or a folder of sounds."
        )
    size = size or stated
    hop = hop or size
    whole = audio.converted(sound, audio.AudioOptions(options.rate, channels))
    length = len(whole.samples)

    def block(start: int) -> Array:
        part = audio.Sound(whole.samples[start : start + size], whole.rate)
        return audio.as_tensor(audio.converted(part, audio.AudioOptions(length=size)), wanted)

    fitting.check_shape(block(0), wanted)
    count = min(1 + max(math.ceil((length - size) / hop), 0), math.ceil(length / hop))
    note = f"{whole}, in blocks of {size:,} that start every {hop:,}"
    readers = series_of(range(0, count * hop, hop), block).readers
    return Series(count, readers, (), Blocks(size, hop, length, whole.rate), note)


def file_series(
    path: Path, wanted: TensorType, name: str, features: Sequence[ExampleFeature] = ()
) -> Series:
    """The rows of an array or a table, the items of a JSON list, or a file's records or lines.

    With `features`, a table's row or a JSON object becomes a tf.Example.
    """
    suffix = path.suffix.lower()

    def item(nested: Any) -> Array:
        is_record = features and isinstance(nested, dict)
        nested = encoded(nested, features) if is_record else feeds.named_in(nested, name)
        return as_sample(fitting.from_nested(nested, wanted.dtype), wanted)

    with feeds.naming(path):
        if suffix in (".npy", ".npz"):
            return _array_series(path, wanted, name)
        if holds_records(path):
            return _record_series(path, wanted)
        if suffix in IMAGE_SUFFIXES or audio.is_sound(path):
            raise UsageError("This is one sample. Give a folder of such files.")
        if suffix == ".json":
            if not isinstance(items := feeds.read_nested(path, name), list):
                raise UsageError("It holds one value. Give a list with an item for each sample.")
            return series_of(items, item)
        if suffix in feeds.JSON_SUFFIXES:
            return series_of(_lines(path), lambda line: item(parse_json(line)))
        if wanted.dtype == "string" and suffix not in (".csv", ".tsv"):
            return series_of(_lines(path), item)
        if table := _named_table(path, {name: wanted}):
            return lazy_series(table.rows, partial(table.value, name=name))
        if features:
            records = feature_table(path, features)
            return lazy_series(records.rows, lambda row: item(encoded_row(records, row, features)))
        if wanted.dtype == "string":
            raise UsageError(f"No column is named after the input. Head one {name}.")
        return series_of(table_rows(feeds.read_text(path), wanted), lambda read: read())


def _lines(path: Path) -> list[str]:
    return [line for line in feeds.read_text(path).split("\n") if line.strip()]


def lazy_series(items: Callable[[], Iterable[Any]], read: Callable[[Any], Array]) -> Series:
    """Of a file that can only be read from its start."""

    def readers(start: int) -> Generator[Reader]:
        return (partial(read, it) for it in islice(items(), start, None))

    return Series(sum(1 for _ in islice(items(), MAX_SAMPLES + 1)), readers)


def _named_table(path: Path, inputs: Mapping[str, TensorType]) -> NamedTable | None:
    with suppress(NoColumns):
        return NamedTable(path, inputs)
    return None


def _array_series(path: Path, wanted: TensorType, name: str) -> Series:
    def rows(start: int) -> Generator[Array]:
        with feeds.naming(path), opened(path) as file:
            yield from numpy_files.read_rows(file, name, wanted.dtype, start)

    def read(row: Array) -> Array:
        return as_sample(fitting.fit_dtype(row, wanted.dtype), wanted)

    def readers(start: int) -> Generator[Reader]:
        with closing(rows(start)) as found:
            yield from (partial(read, it) for it in found)

    with opened(path) as file:
        shape = numpy_files.read_shape(file, name)
    if not shape:
        raise UsageError("It holds one value. Give an array with a sample in each row.")
    try:
        as_sample(np.broadcast_to(0, shape[1:]), wanted)
    except UsageError:
        raise UsageError(
            f"Its rows have shape {format_shape(shape[1:])}, but {name} takes "
            f"{format_shape(wanted.shape)}. Stack the samples on a new first axis."
        ) from None
    return Series(shape[0], readers)


def _record_series(path: Path, wanted: TensorType) -> Series:
    if wanted.dtype != "string":
        raise UsageError(f"Records are strings, and the input takes {wanted}. Use a .npy file.")

    def records() -> Iterator[bytes | DamagedRecord]:
        try:
            yield from read_records(path)
        except DamagedRecord as error:
            yield error

    def read(record: bytes | DamagedRecord) -> Array:
        if isinstance(record, DamagedRecord):
            raise record
        return as_sample(np.array(record, object), wanted)

    return lazy_series(records, read)
