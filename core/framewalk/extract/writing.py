"""Putting what was cut out in a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from google.protobuf import text_format

from framewalk.dtypes import Array
from framewalk.errors import LimitError, UsageError
from framewalk.files import atomic_write
from framewalk.formats.exports import save_npz
from framewalk.graph.types import TensorType
from framewalk.limits import MAX_FILE_BYTES, format_bytes
from framewalk.loaded_model import LoadedModel
from framewalk.schemas import Proto


@dataclass(frozen=True)
class Part:
    """A piece of a model, cut out as a graph of its own."""

    contents: Proto | bytes  # a GraphDef, or a file of the model's own format
    inputs: Mapping[str, TensorType]  # the placeholders
    outputs: tuple[str, ...]  # tensors, and nodes that have none
    notes: tuple[str, ...]
    targets: tuple[str, ...] = ()  # those nodes

    def write(self, path: Path) -> None:
        write_graph(self.contents, path)


@dataclass(frozen=True)
class Reproducer:
    """A small graph and the recorded inputs with which it repeats part of a run."""

    contents: Proto | bytes
    feeds: Mapping[str, Array]
    fetches: tuple[str, ...]
    notes: tuple[str, ...]

    def write(self, path: Path) -> None:
        """The graph, and beside it the feeds, in an .npz file of the same name."""
        inputs = inputs_file(path)
        if inputs.exists() and not path.exists():  # then the user has not agreed to lose it
            raise UsageError(f"The inputs would replace {inputs}. Choose another name.")
        write_graph(self.contents, path)
        save_npz(inputs, self.feeds)

    def arguments(self, path: Path) -> list[str]:
        """What follows `framewalk` in the command that runs it."""
        feeds = (("--feed", f"{name}={inputs_file(path)}") for name in self.feeds)
        fetches = (("--fetch", name) for name in self.fetches)
        return ["run", str(path), *(word for pair in (*feeds, *fetches) for word in pair)]


def inputs_file(graph: Path) -> Path:
    return graph.with_suffix(".npz")


def suffixes_for(model: LoadedModel) -> tuple[str, ...]:
    """How the name of a part of this model may end, the usual way first."""
    return (model.file.converted.suffix,) if model.file.converted else (".pb", ".pbtxt")


def check_destination(path: Path, model: LoadedModel) -> None:
    """Refuse a file that would not open again, or that holds the model itself."""
    if path.suffix.lower() not in (suffixes := suffixes_for(model)):
        advice = f"Name it {path.stem}{suffixes[0]}."
        raise UsageError(f"A graph's name ends in {' or '.join(suffixes)}. {advice}")
    if path.stem == "saved_model":
        raise UsageError(f"{path.name} would be taken for a SavedModel. Choose another name.")
    if model.file.path and path.resolve() == model.file.path.resolve():
        raise UsageError(f"{path} is the model itself. Choose another name.")


def write_graph(contents: Proto | bytes, path: Path) -> None:
    data = contents if isinstance(contents, bytes) else encoded_graph(contents, path)
    with atomic_write(path) as file:
        file.write(data)


def encoded_graph(graph_def: Proto, path: Path) -> bytes:
    """As text if the name ends in .pbtxt, and otherwise in binary."""
    pieces = (*graph_def.node, *graph_def.library.function)
    if (size := sum(piece.ByteSize() for piece in pieces)) > MAX_FILE_BYTES:
        raise LimitError(
            f"The graph would take {format_bytes(size)}, and a GraphDef holds at most "
            f"{format_bytes(MAX_FILE_BYTES)}. Choose a smaller part."
        )
    if path.suffix.lower() == ".pbtxt":
        return text_format.MessageToString(graph_def).encode()
    return graph_def.SerializeToString(deterministic=True)
