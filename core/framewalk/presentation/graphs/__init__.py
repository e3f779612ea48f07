"""A graph as the panels list it: its outline, search results, tensors and attributes."""

from framewalk.presentation.graphs.attributes import attribute_texts
from framewalk.presentation.graphs.outline import OutlineEntry, outline_of
from framewalk.presentation.graphs.searching import Hit, Matcher, containing, search
from framewalk.presentation.graphs.tensors import TensorRow, tensor_rows

__all__ = [
    "Hit",
    "Matcher",
    "OutlineEntry",
    "TensorRow",
    "attribute_texts",
    "containing",
    "outline_of",
    "search",
    "tensor_rows",
]
