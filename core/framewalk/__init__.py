"""Load, run, type and debug TensorFlow graphs, without TensorFlow."""

from framewalk.analysis.problems import Problem
from framewalk.builder import GraphBuilder
from framewalk.errors import FramewalkError
from framewalk.graph.types import TensorType
from framewalk.library.debugger import Debugger
from framewalk.library.difference import diff
from framewalk.library.model import Model, load

__all__ = [
    "Debugger",
    "FramewalkError",
    "GraphBuilder",
    "Model",
    "Problem",
    "TensorType",
    "diff",
    "load",
]
