"""The records of a TFRecord file, which holds a data set or a TensorBoard log."""

import gzip
import struct
import zlib
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from itertools import count
from pathlib import Path
from typing import BinaryIO

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import FileError, LimitError, UsageError
from framewalk.formats.checksums import masked_crc
from framewalk.formats.fitting import fit_rows
from framewalk.formats.reading import blocks, opened
from framewalk.graph.types import TensorType
from framewalk.limits import MAX_BATCH_OF_RECORDS_BYTES, MAX_FILE_BYTES, format_bytes

RECORD_SUFFIXES = (".tfrecord", ".tfrecords", ".tfrec", ".record")

_HEADER = struct.Struct("<QI")  # a record's length, and the checksum of that length
_CRC_BYTES = 4
_BYTES_TO_HOLD_ONE = 64
_GZIP_MAGIC = b"\x1f\x8b"
_GZIP_ERRORS = (gzip.BadGzipFile, zlib.error, EOFError)


class DamagedRecord(FileError):
    """Nothing after it can be found, since each record tells where the next one starts."""


def starts_with_record(head: bytes) -> bool:
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == masked_crc(head[:8])


def holds_records(path: Path) -> bool:
    """By its name or its first bytes, since shards have names such as train-00001-of-00008."""
    if path.suffix.lower() in RECORD_SUFFIXES:
        return True
    with opened(path) as file:
        try:
            return starts_with_record(_unpacked(file).read(_HEADER.size))
        except _GZIP_ERRORS:
            return False


def read_records(path: Path) -> Iterator[bytes]:
    """One at a time, from a plain file or one compressed with GZIP."""
    with opened(path) as file:
        yield from records_in(_unpacked(file), path)


def as_batch(records: Iterable[bytes], wanted: TensorType) -> Array:
    kept, size = [], 0
    for record in records:
        kept.append(record)
        if (size := size + len(record) + _BYTES_TO_HOLD_ONE) > MAX_BATCH_OF_RECORDS_BYTES:
            raise LimitError(
                f"The records take more than {format_bytes(MAX_BATCH_OF_RECORDS_BYTES)}, which is "
                "the limit for one batch. Run each as a sample."
            )
    if not kept:
        raise UsageError("There is no record. Check that it is the right file.")
    return fit_rows(np.array(kept, object), wanted)


def _unpacked(file: BinaryIO) -> BinaryIO | BufferedIOBase:
    head = file.read(_HEADER.size)
    file.seek(0)
    is_packed = head.startswith(_GZIP_MAGIC) and not starts_with_record(head)
    return gzip.GzipFile(fileobj=file) if is_packed else file


def records_in(file: BinaryIO | BufferedIOBase, path: Path) -> Iterator[bytes]:
    for index in count():
        try:
            if not (header := file.read(_HEADER.size)):
                return
            record = _record_after(header, file)
        except _GZIP_ERRORS:
            header, record = b"", None
        if record is not None:
            yield record
        elif index == 0 and not starts_with_record(header):
            raise DamagedRecord(
                f"{path} is not a TFRecord file. Write it with tf.io.TFRecordWriter, "
                "uncompressed or as GZIP."
            )
        else:
            raise DamagedRecord(f"{path} is damaged or cut short at record {index}. Copy it again.")


def _record_after(header: bytes, file: BinaryIO | BufferedIOBase) -> bytes | None:
    if not starts_with_record(header) or (length := _HEADER.unpack(header)[0]) > MAX_FILE_BYTES:
        return None
    record = b"".join(blocks(file, length))
    checksum = masked_crc(record).to_bytes(_CRC_BYTES, "little")
    return record if file.read(_CRC_BYTES) == checksum else None
