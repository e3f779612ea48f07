"""From a graph to geometry: `compose` answers a `PictureRequest` with a `Picture` of boxes."""

from framewalk.layout.aside import DEFAULT_ASIDE, Aside, changed_aside
from framewalk.layout.captions import group_title
from framewalk.layout.composer import Focus, Picture, PictureRequest, compose
from framewalk.layout.diagram import Box, Diagram
from framewalk.layout.edges import Edge
from framewalk.layout.hierarchy import FIRST_VIEW_BOXES
from framewalk.layout.items import ALWAYS_OPEN, ROWS, Flow, Item, Kind
from framewalk.layout.shading import ColourBy, NodeCosts
from framewalk.layout.tracing import Trace

__all__ = [
    "ALWAYS_OPEN",
    "DEFAULT_ASIDE",
    "FIRST_VIEW_BOXES",
    "ROWS",
    "Aside",
    "Box",
    "ColourBy",
    "Diagram",
    "Edge",
    "Flow",
    "Focus",
    "Item",
    "Kind",
    "NodeCosts",
    "Picture",
    "PictureRequest",
    "Trace",
    "changed_aside",
    "compose",
    "group_title",
]
