"""The sorted table of keys and values in which a checkpoint keeps its index.

It is a run of data blocks, a block that lists them, and a footer that points to the list.
"""

import struct
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from framewalk.cancellation import check_cancelled
from framewalk.errors import FileError
from framewalk.formats.checksums import masked_crc
from framewalk.formats.reading import opened, read_bytes, size_of
from framewalk.formats.wrong_files import LFS_POINTER
from framewalk.graph.tensors import read_varint

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")

_FOOTER_BYTES = 48
_TRAILER = struct.Struct("<BI")  # after each block: its compression, and a checksum
_RAW, _SNAPPY = 0, 1
_BLOCK_BYTES = 2**18
# A small file must not unfold into a huge one. Snappy itself stays below 22.
_MAX_EXPANSION = 64


def is_table(path: Path) -> bool:
    with opened(path) as file:
        file.seek(max(size_of(file) - len(_MAGIC), 0))
        return file.read() == _MAGIC


def read_table(path: Path) -> dict[bytes, bytes]:
    data = read_bytes(path)
    if data.startswith(LFS_POINTER):
        raise FileError(f"{path} is a Git LFS pointer. Run `git lfs pull` in its repository.")
    try:
        return dict(parse_table(data))
    except ValueError as error:
        raise FileError(
            f"The checkpoint file {path} is damaged: {error}. Copy it again."
        ) from error


def parse_table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Raises ValueError where the table is damaged."""
    if len(data) < _FOOTER_BYTES or not data.endswith(_MAGIC):
        raise ValueError("it is cut short, or no checkpoint at all")
    footer = data[-_FOOTER_BYTES:]
    _, _, list_start, list_size = _read_varints(footer, 0, 4)[0]
    end = 0
    for _, handle in _entries(_read_block(data, list_start, list_size)):
        start, size = _read_varints(handle, 0, 2)[0]
        if start < end:
            raise ValueError("its blocks overlap")
        end = start + size + _TRAILER.size
        yield from _entries(_read_block(data, start, size))


def build_table(entries: Mapping[bytes, bytes]) -> bytes:
    table = bytearray()

    def append_block(items: Iterable[tuple[bytes, bytes]]) -> bytes:
        block = _build_block(items)
        handle = varint(len(table)) + varint(len(block))
        table.extend(block + _TRAILER.pack(_RAW, masked_crc(block, bytes([_RAW]))))
        return handle

    listed = [(items[-1][0], append_block(items)) for items in _batches(sorted(entries.items()))]
    handles = append_block(()) + append_block(listed)  # the first is for filters, which are unused
    return bytes(table) + handles.ljust(_FOOTER_BYTES - len(_MAGIC), b"\0") + _MAGIC


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _read_varints(data: bytes, offset: int, count: int) -> tuple[list[int], int]:
    numbers = []
    for _ in range(count):
        number, offset = read_varint(data, offset)
        numbers.append(number)
    return numbers, offset


def _read_block(data: bytes, start: int, size: int) -> bytes:
    end = start + size
    if end + _TRAILER.size > len(data):
        raise ValueError("a block lies beyond its end")
    block = data[start:end]
    compression, checksum = _TRAILER.unpack_from(data, end)
    if checksum != masked_crc(block, bytes([compression])):
        raise ValueError("a block fails its checksum")
    if compression not in (_RAW, _SNAPPY):
        raise ValueError("a block has an unknown compression")
    return _decompress(block) if compression == _SNAPPY else block


def _decompress(block: bytes) -> bytes:
    import cramjam

    if read_varint(block, 0)[0] > _MAX_EXPANSION * len(block):
        raise ValueError("a block claims an impossible size")
    try:
        return bytes(cramjam.snappy.decompress_raw(block))
    except cramjam.DecompressionError as error:
        raise ValueError("a block cannot be decompressed") from error


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key is stored as what it adds to the start of the one before."""
    restarts = int.from_bytes(block[-4:], "little")
    end = len(block) - 4 * (restarts + 1)
    if end < 0:
        raise ValueError("a block is too short")
    offset, key, budget = 0, b"", _MAX_EXPANSION * len(block)
    while offset < end:
        check_cancelled()
        (shared, added, size), start = _read_varints(block, offset, 3)
        offset = start + added + size
        budget -= shared
        if shared > len(key) or offset > end or budget < 0:
            raise ValueError("an entry does not fit its block")
        key = key[:shared] + block[start : start + added]
        yield key, block[start + added : offset]


def _batches(items: Iterable[tuple[bytes, bytes]]) -> Iterator[list[tuple[bytes, bytes]]]:
    batch, size = [], 0
    for key, value in items:
        batch.append((key, value))
        size += len(key) + len(value)
        if size >= _BLOCK_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _build_block(items: Iterable[tuple[bytes, bytes]]) -> bytes:
    """Every key is written in full, and so is a point where a search may restart."""
    block, starts = bytearray(), []
    for key, value in items:
        starts.append(len(block))
        block += varint(0) + varint(len(key)) + varint(len(value)) + key + value
    starts = starts or [0]
    return bytes(block) + struct.pack(f"<{len(starts) + 1}I", *starts, len(starts))
