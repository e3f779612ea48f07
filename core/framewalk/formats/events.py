"""The graph in a TensorBoard event file."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from framewalk.errors import FileError
from framewalk.formats.records import DamagedRecord, records_in
from framewalk.schemas import Proto, message_class

# tf.summary.trace_export logs a RunMetadata, which holds the graph two fields down.
_TRACE_PLUGINS = ("graph_run_metadata", "graph_run_metadata_graph")
_FUNCTION_GRAPHS, _UNOPTIMISED_GRAPH = 4, 2


def read_event_graph(file: BinaryIO, path: Path) -> Proto:
    """The last GraphDef or MetaGraphDef that was logged, which is the one TensorBoard shows."""
    found, is_log, is_whole = None, False, False
    file.seek(0)
    with suppress(DamagedRecord):  # a log that is being written ends in half a record
        for record in records_in(file, path):
            with suppress(DecodeError):
                event = message_class("Event").FromString(record)
                is_log = is_log or event.WhichOneof("what") is not None
                for graph in _graphs(event):
                    found = graph
        is_whole = True
    if found:
        with suppress(DecodeError):
            return message_class(found[0]).FromString(found[1])
    if found or not is_whole:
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
