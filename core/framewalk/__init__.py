"""Load, run, type and debug TensorFlow graphs, without TensorFlow."""

from framewalk.errors import FramewalkError
from framewalk.graph.types import TensorType
from framewalk.model import Model, load

__all__ = ["FramewalkError", "Model", "TensorType", "load"]
