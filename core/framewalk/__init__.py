"""Load, run, type and debug TensorFlow graphs, without TensorFlow."""

from framewalk.analysis.problems import Problem
from framewalk.builder import GraphBuilder
from framewalk.errors import FramewalkError
from framewalk.graph.types import TensorType
from framewalk.model import Model, load

__all__ = ["FramewalkError", "GraphBuilder", "Model", "Problem", "TensorType", "load"]
