"""Dtypes, shapes and constants, to a fixed point."""

from framewalk.inference.solver import infer
from framewalk.inference.types import Types
from framewalk.inference.why import Reason, why_this_shape

__all__ = ["Reason", "Types", "infer", "why_this_shape"]
