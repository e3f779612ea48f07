"""Opens a model, telling the formats apart by content. Nothing is written, and nothing runs."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from framewalk.errors import FileError, UsageError
from framewalk.formats import events, meta_graphs, onnx, protos, records
from framewalk.formats.graph_defs import read_graph
from framewalk.formats.locating import Location, checkpoint_for, locate
from framewalk.formats.model_file import ModelFile, from_graph_def
from framewalk.formats.notes import notes_on
from framewalk.formats.reading import file_errors, opened, read_bytes
from framewalk.formats.wrong_files import describe_wrong_file
from framewalk.schemas import Proto

_HEAD_BYTES = 12


class Reader(NamedTuple):
    """How to tell one kind of file by its first bytes, and how to read it."""

    recognises: Callable[[bytes], bool]
    read: Callable[[Location, Collection[str] | None], ModelFile]  # given the tags, if any


def read_model(path: Path, tags: Collection[str] | None = None) -> ModelFile:
    """Read the model that a file or folder belongs to. `tags` choose a SavedModel's graph."""
    with file_errors(path):
        location = locate(path.absolute())
        with opened(location.graph_file) as file:
            head = file.read(_HEAD_BYTES)
        model = next(it for it in READERS if it.recognises(head)).read(location, tags)
    if tags and set(tags) != set(model.tags):
        raise UsageError(f"{path} has only one graph, and not with these tags. Leave them out.")
    return replace(model, notes=(*model.notes, *notes_on(model.graph)))


def _from_event(location: Location, _tags: Collection[str] | None) -> ModelFile:
    path = location.graph_file
    with opened(path) as file:
        message = events.read_event_graph(file, path)
    if message.DESCRIPTOR.name == "GraphDef":
        model = ModelFile(read_graph(message), "Event file", path)
    else:
        model = meta_graphs.from_meta_graph(message, path, "Event file")
    return meta_graphs.without_weights(
        model, "An event file holds only the graph. Open the run's checkpoint to get them."
    )


def _starts_as_json(head: bytes) -> bool:
    """A GraphDef starts with the exception if its first node takes 123 bytes, and its name 34."""
    return re.match(rb'(?!\n\{\n")(\xef\xbb\xbf)?\s*\{\s*("|\Z)', head) is not None


def _from_json(location: Location, _tags: Collection[str] | None) -> ModelFile:
    from framewalk.formats.tfjs.reader import read_tfjs

    return read_tfjs(location.graph_file)


def _from_tflite(location: Location, _tags: Collection[str] | None) -> ModelFile:
    from framewalk.formats.tflite.reader import read_tflite  # a TensorFlow graph does without

    return read_tflite(location.graph_file)


def _from_protobuf(location: Location, tags: Collection[str] | None) -> ModelFile:
    path = location.graph_file
    if path.suffix == ".cpb":
        raise FileError(
            f"{path} is a chunked SavedModel, which neither Framewalk nor the public "
            "tf.saved_model.load reads. Save it again without experimental_image_format."
        )
    message, encoding = _parse(path)
    match message.DESCRIPTOR.name:
        case "SavedModel":
            return meta_graphs.from_saved_model(message, path, f"SavedModel{encoding}", tags)
        case "MetaGraphDef":
            model = meta_graphs.from_meta_graph(message, path, f"MetaGraph{encoding}")
            prefix = location.checkpoint or checkpoint_for(path)
            if prefix.name != path.stem and path.suffix:
                note = f"The graph comes from {path.name}, and the weights from {prefix.name}."
                model = replace(model, notes=(note,))
            return meta_graphs.with_checkpoint(model, message, prefix, {})
        case _:
            return from_graph_def(message, f"GraphDef{encoding}", path)


def _parse(path: Path) -> tuple[Proto, str]:
    """The message, and what to add to its format's name."""
    data = read_bytes(path)
    if (message := protos.parse_binary(data)) is not None:
        return message, ""
    if (message := protos.parse_text(data, path)) is None:
        raise FileError(f"{path} {describe_wrong_file(data)}")
    if not any(graph.node or graph.library.function for graph in protos.graph_defs(message)):
        raise FileError(f"{path} is a graph with no nodes. Export it again.")
    return message, " (text)"


# The first that recognises a file reads it. A protobuf has no mark, so its reader comes last, and
# says what a file is when it is no model.
READERS = (
    Reader(records.starts_with_record, _from_event),
    Reader(_starts_as_json, _from_json),
    Reader(lambda head: head[4:8] == b"TFL3", _from_tflite),
    Reader(onnx.is_onnx, onnx.read_onnx),
    Reader(lambda _head: True, _from_protobuf),
)
