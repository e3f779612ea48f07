"""The graph in a TensorBoard event file."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError

from framewalk.errors import FileError
from framewalk.formats.checksums import masked_crc
from framewalk.formats.reading import size_of
from framewalk.limits import MAX_FILE_BYTES
from framewalk.schemas import Proto, message_class

_HEADER = struct.Struct("<QI")  # a record's length, and the checksum of that length
_CRC_BYTES = 4
_GRAPH_FIELDS = {"graph_def": "GraphDef", "meta_graph_def": "MetaGraphDef"}


def starts_with_record(head: bytes) -> bool:
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == masked_crc(head[:8])


def read_event_graph(file: BinaryIO, path: Path) -> Proto:
    """The last GraphDef or MetaGraphDef that was logged, which is the one TensorBoard shows."""
    found, is_log = None, False
    try:
        for record in _records(file):
            event = message_class("Event").FromString(record)
            kind = event.WhichOneof("what")
            is_log = is_log or kind is not None
            if kind in _GRAPH_FIELDS:
                found = kind, getattr(event, kind)
        if found:
            return message_class(_GRAPH_FIELDS[found[0]]).FromString(found[1])
    except DecodeError:
        pass
    if found or file.tell() < size_of(file):
        cause = "is damaged or cut short, and has no whole graph. Copy it again."
    elif is_log:
        cause = (
            "is an event file with no graph. Open another event file of the same run, "
            "or log the graph with tf.summary.graph."
        )
    else:
        cause = "is a TFRecord file of data, with no graph. Open the model that reads it."
    raise FileError(f"{path} {cause}")


def _records(file: BinaryIO) -> Iterator[bytes]:
    """Stops before the first bad record, since a log that is being written ends in half of one."""
    size, start = size_of(file), 0
    file.seek(0)
    while starts_with_record(header := file.read(_HEADER.size)):
        length = _HEADER.unpack(header)[0]
        end = start + _HEADER.size + length + _CRC_BYTES
        if end > size or length > MAX_FILE_BYTES:
            break
        record = file.read(length)
        if int.from_bytes(file.read(_CRC_BYTES), "little") != masked_crc(record):
            break
        yield record
        start = end
    file.seek(start)
