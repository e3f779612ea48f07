"""The immutable graph: nodes, op signatures, frames and call paths. These name its parts."""

from framewalk.graph.calls import Body, Site
from framewalk.graph.layers import Layer, Layers
from framewalk.graph.loop_names import argument_name
from framewalk.graph.naming import Naming, is_wrapper, is_wrapping
from framewalk.graph.nodes import TensorRef
from framewalk.graph.quantisation import Quantisation, QuantisedType, RangeEnds, is_real, percentage
from framewalk.graph.traits import Role, Trait
from framewalk.graph.types import TensorType, format_shape

__all__ = [
    "Body",
    "Layer",
    "Layers",
    "Naming",
    "Quantisation",
    "QuantisedType",
    "RangeEnds",
    "Role",
    "Site",
    "TensorRef",
    "TensorType",
    "Trait",
    "argument_name",
    "format_shape",
    "is_real",
    "is_wrapper",
    "is_wrapping",
    "percentage",
]
