"""The picture of the graph."""

from framewalk.layout import Aside, ColourBy, Trace
from framewalk_app.gui.canvas.overlay import RunOverlay
from framewalk_app.gui.canvas.widget import GraphCanvas

__all__ = ["Aside", "ColourBy", "GraphCanvas", "RunOverlay", "Trace"]
