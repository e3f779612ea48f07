"""The picture of the graph."""

from framewalk.layout.aside import Aside
from framewalk.layout.shading import ColourBy
from framewalk.layout.tracing import Trace
from framewalk_app.gui.canvas.overlay import RunOverlay
from framewalk_app.gui.canvas.widget import GraphCanvas

__all__ = ["Aside", "ColourBy", "GraphCanvas", "RunOverlay", "Trace"]
