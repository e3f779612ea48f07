"""What the reader and the writer of a bundle share: its file names, index and tensor encoding."""

import io
import math
import mmap
import os
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from framewalk import dtypes
from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError
from framewalk.formats.checkpoints.table import read_table, varint
from framewalk.formats.checksums import masked_crc, masked_crc_of_stream
from framewalk.graph.tensors import read_varint
from framewalk.limits import MAX_UNMAPPED_BYTES, check_tensor_size, tensor_limit
from framewalk.schemas import Proto, message_class

# Turns the name of a file into its path, or raises if that file must not be touched.
Resolver: TypeAlias = Callable[[bytes], Path]

HEADER_KEY = b""
MAX_SHARDS = 99_999  # what five digits can count
_CRC_BYTES = 4


def unconfined(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def index_name(prefix: bytes) -> bytes:
    return prefix + b".index"


def shard_name(prefix: bytes, shard: int, count: int) -> bytes:
    return b"%s.data-%05d-of-%05d" % (prefix, shard, count)


def read_index(path: Path) -> tuple[int, dict[bytes, Proto]]:
    """The number of shards, and a BundleEntryProto for each tensor and slice."""
    table = read_table(path)
    damaged = FileError(f"The checkpoint file {path} has a damaged entry. Copy it again.")
    try:
        header = message_class("BundleHeaderProto").FromString(table.pop(HEADER_KEY))
        parse = message_class("BundleEntryProto").FromString
        entries = {key: parse(value) for key, value in table.items()}
    except (DecodeError, KeyError) as error:
        raise damaged from error
    if not 0 <= header.num_shards <= MAX_SHARDS:
        raise damaged
    if header.endianness != header.LITTLE:
        raise FileError(f"{path} is big-endian. Save it again on a little-endian machine.")
    return header.num_shards, entries


def shape_of(entry: Proto) -> tuple[int, ...]:
    return tuple([dim.size for dim in entry.shape.dim])


def encode(array: Array) -> tuple[bytes, int]:
    """The bytes of a tensor in a shard, and their checksum."""
    if array.dtype != object:
        data = array.tobytes()
        return data, masked_crc(data)
    strings = array.ravel().tolist()
    lengths = [len(string) for string in strings]
    packed = _as_uint32s(lengths)
    rest = masked_crc(packed).to_bytes(_CRC_BYTES, "little") + b"".join(strings)
    return b"".join(map(varint, lengths)) + rest, masked_crc(packed, rest)


def decode(stored: Iterable[bytes], dtype: str, shape: tuple[int, ...], entry: Proto) -> Array:
    """From the blocks of a shard. Raises ValueError if they are not those that were saved."""
    count, held = math.prod(shape), dtypes.to_numpy(dtype)
    if dtype == "string":
        check_tensor_size((entry.size,), 1)
        return _decode_strings(b"".join(stored), count, entry.crc32c).reshape(shape)
    if entry.size != count * held.itemsize:
        raise ValueError("its size does not match its shape")
    if entry.size > min(MAX_UNMAPPED_BYTES, tensor_limit()):
        return np.frombuffer(_mapped(stored, entry.crc32c), held).reshape(shape)
    data = io.BytesIO()
    _verify(entry.crc32c, _copied(stored, data))
    return np.frombuffer(data.getvalue(), held).reshape(shape)


def _mapped(stored: Iterable[bytes], checksum: int) -> mmap.mmap:
    """Of a private copy, made as it is checked. A map of the shard itself would change if that
    were overwritten, and would kill the process if that were cut short.
    """
    try:
        with tempfile.TemporaryFile() as copy:
            _verify(checksum, _copied(stored, copy))
            copy.flush()
            return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise FileError(
            f"A tensor this large is mapped from a temporary copy, which failed: {error.strerror}. "
            "Free some space, or set TMPDIR to a folder on a larger disk."
        ) from error


def _copied(blocks: Iterable[bytes], file: IO[bytes]) -> Iterator[bytes]:
    for block in blocks:
        file.write(block)
        yield block


def _decode_strings(data: bytes, count: int, checksum: int) -> Array:
    lengths, offset = [], 0
    for _ in range(count):
        check_cancelled()
        length, offset = read_varint(data, offset)
        lengths.append(length)
    if offset + _CRC_BYTES + sum(lengths) != len(data):
        raise ValueError("the lengths of its strings do not match its size")
    _verify(checksum, (_as_uint32s(lengths), data[offset:]))
    offset += _CRC_BYTES
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        check_cancelled()
        strings[index] = data[offset : offset + length]
        offset += length
    return strings


def _as_uint32s(lengths: list[int]) -> bytes:
    """Lengths are stored as varints, but checksummed in this form."""
    return struct.pack(f"<{len(lengths)}I", *lengths)


def _verify(checksum: int, parts: Iterable[bytes]) -> None:
    if masked_crc_of_stream(parts) != checksum:
        raise ValueError("it fails its checksum")
