"""Cuts a part out of a model, or a step out of a run, as a file that stands alone."""

from framewalk.extract.part import extract
from framewalk.extract.reproducer import current_loop, reproduce_loop, reproduce_node
from framewalk.extract.selection import Boundary, boundary_of
from framewalk.extract.writing import Part, Reproducer, check_destination, inputs_file, suffixes_for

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
    "suffixes_for",
]
