"""Cuts a part out of a model, or a step out of a run, as a GraphDef that stands alone."""

from framewalk.extract.part import Part, extract
from framewalk.extract.reproducer import (
    Reproducer,
    current_loop,
    inputs_file,
    reproduce_loop,
    reproduce_node,
)
from framewalk.extract.selection import Boundary, boundary_of
from framewalk.extract.writing import check_destination

__all__ = [
    "Boundary",
    "Part",
    "Reproducer",
    "boundary_of",
    "check_destination",
    "current_loop",
    "extract",
    "inputs_file",
    "reproduce_loop",
    "reproduce_node",
]
