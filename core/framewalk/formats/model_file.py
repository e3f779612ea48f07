"""What a model's files hold, whatever their format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from framewalk.formats.converted import Format
from framewalk.formats.graph_defs import read_graph
from framewalk.formats.sandbox import SideFiles
from framewalk.graph.graph import Graph
from framewalk.graph.naming import ModelSignature
from framewalk.schemas import Proto

INITIALISER_MARK = "_runs_at_startup"  # the attribute of the NoOp that initialises a built graph


@dataclass(frozen=True)
class InitialiserRun:
    """A run that readies the model: restoring its variables, or filling its tables."""

    targets: tuple[str, ...]
    feeds: Mapping[str, bytes]


@dataclass(frozen=True)
class ModelFile:
    """What a reader makes of a model's files."""

    graph: Graph
    format: str = "GraphDef"
    path: Path | None = None  # the file that holds the graph; None for one built in memory
    signatures: Mapping[str, ModelSignature] = field(default_factory=dict)  # the default first
    checkpoint: Path | None = None  # its prefix
    initialisers: tuple[InitialiserRun, ...] = ()
    notes: tuple[str, ...] = ()  # what the user should know, such as that weights are missing
    tags: tuple[str, ...] = ()  # of the SavedModel's graph that was chosen
    other_tags: tuple[tuple[str, ...], ...] = ()  # of its other graphs
    missing_weights: str = ""  # why variables cannot be restored; also among the notes
    objects: Proto | None = None  # a TF2 SavedModel's SavedObjectGraph
    is_restored_by_object: bool = False  # alone, since the graph has no restore op
    meta_graph: Proto | None = None  # the MetaGraphDef that `graph` was read from
    other_meta_graphs: tuple[Proto, ...] = ()  # a SavedModel's, in the order of `other_tags`
    side_files: SideFiles | None = None  # if its weights may be in other files
    metadata: Mapping[str, str] = field(default_factory=dict)  # an ONNX file's own keys and values
    converted: Format | None = None  # unless its nodes are TensorFlow's

    @property
    def is_conversion(self) -> bool:
        """Whether TensorFlow itself could not have written it."""
        return self.converted is not None or self.format.startswith("TensorFlow.js")


def from_graph_def(message: Proto, format: str = "GraphDef", path: Path | None = None) -> ModelFile:
    graph = read_graph(message)
    marked = [
        n.name for n in graph.nodes.values() if n.op == "NoOp" and INITIALISER_MARK in n.attrs
    ]
    initialisers = (InitialiserRun(tuple(marked), {}),) if marked else ()
    return ModelFile(graph, format, path, initialisers=initialisers)
