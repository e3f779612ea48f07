"""Putting what was cut out in a file."""

from pathlib import Path

from google.protobuf import text_format

from framewalk.errors import LimitError, UsageError
from framewalk.files import atomic_write
from framewalk.limits import MAX_FILE_BYTES, format_bytes
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import Proto


def check_destination(path: Path, model: LoadedModel) -> None:
    """Refuse a file that would not open as a GraphDef, or that holds the model itself."""
    if path.suffix.lower() not in (".pb", ".pbtxt"):
        raise UsageError(f"A graph's name ends in .pb or .pbtxt. Name it {path.stem}.pb.")
    if path.stem == "saved_model":
        raise UsageError(f"{path.name} would be taken for a SavedModel. Choose another name.")
    if model.file.path and path.resolve() == model.file.path.resolve():
        raise UsageError(f"{path} is the model itself. Choose another name.")


def write_graph(graph_def: Proto, path: Path) -> None:
    """As text if the name ends in .pbtxt, and otherwise in binary."""
    pieces = (*graph_def.node, *graph_def.library.function)
    if (size := sum(piece.ByteSize() for piece in pieces)) > MAX_FILE_BYTES:
        raise LimitError(
            f"The graph would take {format_bytes(size)}, and a GraphDef holds at most "
            f"{format_bytes(MAX_FILE_BYTES)}. Choose a smaller part."
        )
    with atomic_write(path) as file:
        if path.suffix.lower() == ".pbtxt":
            file.write(text_format.MessageToString(graph_def).encode())
        else:
            file.write(graph_def.SerializeToString(deterministic=True))
