"""The graph in a TensorBoard event file."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from framewalk.errors import FileError
from framewalk.formats.checksums import masked_crc
from framewalk.formats.reading import read_next, size_of
from framewalk.limits import MAX_FILE_BYTES
from framewalk.schemas import Proto, message_class

_HEADER = struct.Struct("<QI")  # a record's length, and the checksum of that length
_CRC_BYTES = 4
# tf.summary.trace_export logs a RunMetadata, which holds the graph two fields down.
_TRACE_PLUGINS = ("graph_run_metadata", "graph_run_metadata_graph")
_FUNCTION_GRAPHS, _UNOPTIMISED_GRAPH = 4, 2


def starts_with_record(head: bytes) -> bool:
    return len(head) >= _HEADER.size and _HEADER.unpack_from(head)[1] == masked_crc(head[:8])


def read_event_graph(file: BinaryIO, path: Path) -> Proto:
    """The last GraphDef or MetaGraphDef that was logged, which is the one TensorBoard shows."""
    found, is_log = None, False
    for record in _records(file):
        with suppress(DecodeError):
            event = message_class("Event").FromString(record)
            is_log = is_log or event.WhichOneof("what") is not None
            for graph in _graphs(event):
                found = graph
    if found:
        with suppress(DecodeError):
            return message_class(found[0]).FromString(found[1])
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


def _graphs(event: Proto) -> Iterator[tuple[str, bytes]]:
    """The name of each graph's message, and its bytes."""
    if event.graph_def:
        yield "GraphDef", event.graph_def
    if event.meta_graph_def:
        yield "MetaGraphDef", event.meta_graph_def
    for value in event.summary.value:
        if value.metadata.plugin_data.plugin_name in _TRACE_PLUGINS:
            functions = _fields(value.tensor.string_val, _FUNCTION_GRAPHS)
            yield from (("GraphDef", graph) for graph in _fields(functions, _UNOPTIMISED_GRAPH))


def _fields(messages: Iterable[bytes], number: int) -> Iterator[bytes]:
    """One field of messages whose schema is not at hand."""
    for message in messages:
        fields: Proto = UnknownFieldSet(Empty.FromString(message))
        for field in fields:
            if field.field_number == number and isinstance(field.data, bytes):
                yield field.data


def _records(file: BinaryIO) -> Iterator[bytes]:
    """Stops before the first bad record, since a log that is being written ends in half of one."""
    size, start = size_of(file), 0
    file.seek(0)
    while starts_with_record(header := file.read(_HEADER.size)):
        length = _HEADER.unpack(header)[0]
        end = start + _HEADER.size + length + _CRC_BYTES
        if end > size or length > MAX_FILE_BYTES:
            break
        record = read_next(file, length)
        if int.from_bytes(file.read(_CRC_BYTES), "little") != masked_crc(record):
            break
        yield record
        start = end
    file.seek(start)
