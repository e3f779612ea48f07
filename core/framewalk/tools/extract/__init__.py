"""Cuts a part out of a model, or a step out of a run, as a GraphDef that stands alone."""

from framewalk.tools.extract.part import Part, extract
from framewalk.tools.extract.reproducer import (
    Reproducer,
    current_loop,
    reproduce_loop,
    reproduce_node,
)
from framewalk.tools.extract.selection import Boundary, boundary_of
from framewalk.tools.extract.writing import check_destination

__all__ = [
    "Boundary",
    "Part",
    "Reproducer",
    "boundary_of",
    "check_destination",
    "current_loop",
    "extract",
    "reproduce_loop",
    "reproduce_node",
]
