"""Every panel. A record here gives one its tab, and its command in the Window menu."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from PySide6.QtWidgets import QWidget

from framewalk_app.gui.document import Document
from framewalk_app.gui.panels import finding
from framewalk_app.gui.panels.all_tensors import AllTensorsPanel
from framewalk_app.gui.panels.arrays import ArraysPanel
from framewalk_app.gui.panels.frames import FramesPanel
from framewalk_app.gui.panels.inputs import InputsPanel
from framewalk_app.gui.panels.inspector import InspectorPanel
from framewalk_app.gui.panels.output import OutputPanel
from framewalk_app.gui.panels.problems import ProblemsPanel
from framewalk_app.gui.panels.tensor import TensorPanel


class Area(Enum):
    LEFT = "Left"
    LOWER_LEFT = "Lower left"
    RIGHT = "Right"
    BOTTOM = "Bottom"
    STRIP = "Strip"  # under the canvas, with no tab and at its own height


@dataclass(frozen=True)
class PanelRecord:
    id: str
    title: str
    area: Area
    create: Callable[[Document], QWidget]  # called when the panel is first shown
    shortcut: str = ""
    icon: str = ""


# Each area opens on its first.
PANELS = (
    PanelRecord("outline", "Outline", Area.LEFT, finding.outline, "Ctrl+Shift+E"),
    PanelRecord("search", "Search", Area.LEFT, finding.search, "Ctrl+F", "search"),
    PanelRecord("frames", "Frames", Area.LOWER_LEFT, FramesPanel, "Ctrl+Shift+R"),
    PanelRecord("inputs", "Inputs", Area.RIGHT, InputsPanel, "Ctrl+I", "inputs"),
    PanelRecord("inspector", "Inspector", Area.RIGHT, InspectorPanel, "Ctrl+Shift+I"),
    PanelRecord("tensor", "Tensor", Area.BOTTOM, TensorPanel, "Ctrl+1"),
    PanelRecord("arrays", "Arrays", Area.BOTTOM, ArraysPanel, "Ctrl+2"),
    PanelRecord("output", "Output", Area.BOTTOM, OutputPanel, "Ctrl+Shift+U"),
    PanelRecord("problems", "Problems", Area.BOTTOM, ProblemsPanel, "Ctrl+Shift+M"),
    PanelRecord("all-tensors", "All Tensors", Area.BOTTOM, AllTensorsPanel),
)
