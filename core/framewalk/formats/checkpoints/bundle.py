"""What the reader and the writer of a bundle share: its file names, index and tensor encoding."""

import math
import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FileError
from framewalk.formats.checkpoints.table import read_table, varint
from framewalk.formats.checksums import masked_crc
from framewalk.graph.tensors import read_varint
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


def decode(data: bytes, dtype: str, shape: tuple[int, ...], checksum: int) -> Array:
    """Raises ValueError if the bytes are not those that were saved."""
    if dtype == "string":
        return _decode_strings(data, math.prod(shape), checksum).reshape(shape)
    held = dtypes.to_numpy(dtype)
    if len(data) != math.prod(shape) * held.itemsize:
        raise ValueError("its size does not match its shape")
    _verify(checksum, data)
    return np.frombuffer(data, held).reshape(shape)


def _decode_strings(data: bytes, count: int, checksum: int) -> Array:
    lengths, offset = [], 0
    for _ in range(count):
        length, offset = read_varint(data, offset)
        lengths.append(length)
    if offset + _CRC_BYTES + sum(lengths) != len(data):
        raise ValueError("the lengths of its strings do not match its size")
    _verify(checksum, _as_uint32s(lengths), data[offset:])
    offset += _CRC_BYTES
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        strings[index] = data[offset : offset + length]
        offset += length
    return strings


def _as_uint32s(lengths: list[int]) -> bytes:
    """Lengths are stored as varints, but checksummed in this form."""
    return struct.pack(f"<{len(lengths)}I", *lengths)


def _verify(checksum: int, *parts: bytes) -> None:
    if masked_crc(*parts) != checksum:
        raise ValueError("it fails its checksum")
