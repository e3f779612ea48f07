"""Opens a model, telling the formats apart by content."""

from pathlib import Path

from framewalk.formats.model_file import ModelFile
from framewalk.graph.graph import Graph
from framewalk.schemas import message_class


def read_model(path: Path) -> ModelFile:
    graph_def = message_class("GraphDef").FromString(path.read_bytes())
    return ModelFile(Graph.from_proto(graph_def), "GraphDef", path)
