"""Every panel. A record here gives one its tab, and its command in the Window menu."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

from PySide6.QtWidgets import QWidget

from framewalk_app.gui.document import Document
from framewalk_app.gui.panels import finding
from framewalk_app.gui.panels.all_tensors import AllTensorsPanel
from framewalk_app.gui.panels.arrays import ArraysPanel
from framewalk_app.gui.panels.bits import BitsPanel
from framewalk_app.gui.panels.breakpoints import BreakpointsPanel
from framewalk_app.gui.panels.compare import ComparePanel
from framewalk_app.gui.panels.difference import DifferencePanel
from framewalk_app.gui.panels.edits import EditsPanel
from framewalk_app.gui.panels.explain import ExplainPanel
from framewalk_app.gui.panels.frames import FramesPanel
from framewalk_app.gui.panels.inputs import InputsPanel
from framewalk_app.gui.panels.inspector import InspectorPanel
from framewalk_app.gui.panels.loop import LoopPanel
from framewalk_app.gui.panels.notes import NotesPanel
from framewalk_app.gui.panels.output import OutputPanel
from framewalk_app.gui.panels.problems import ProblemsPanel
from framewalk_app.gui.panels.profile import ProfilePanel
from framewalk_app.gui.panels.results import ResultsPanel
from framewalk_app.gui.panels.saliency import SaliencyPanel
from framewalk_app.gui.panels.samples import SamplesPanel
from framewalk_app.gui.panels.source import SourcePanel
from framewalk_app.gui.panels.tensor import TensorPanel
from framewalk_app.gui.panels.timeline import TimelinePanel
from framewalk_app.gui.panels.variables import VariablesPanel
from framewalk_app.gui.panels.watches import WatchesPanel
from framewalk_app.gui.panels.what_if import WhatIfPanel


class Area(Enum):
    """Where a panel lies until the user moves it."""

    LEFT = "Left"
    LOWER_LEFT = "Lower left"
    RIGHT = "Right"
    BOTTOM = "Bottom"
    STRIP = "Strip"  # along the foot of the tab, with no title and at its own height


@dataclass(frozen=True)
class PanelRecord:
    """What the window must know of a panel before it is made."""

    id: str
    title: str
    area: Area
    create: Callable[[Document], QWidget]  # called when the panel is first shown
    shortcut: str = ""
    icon: str = ""


FIRST_PANELS = ("outline", "search", "inputs", "inspector")  # the others open when wanted
PANELS = (
    PanelRecord("outline", "Outline", Area.LEFT, finding.outline, "Ctrl+Shift+E"),
    PanelRecord("search", "Search", Area.LEFT, finding.search, "Ctrl+F", "search"),
    PanelRecord("frames", "Frames", Area.LOWER_LEFT, FramesPanel, "Ctrl+Shift+R"),
    PanelRecord("breakpoints", "Breakpoints", Area.LOWER_LEFT, BreakpointsPanel, "Alt+9"),
    PanelRecord("timeline", "Timeline", Area.STRIP, TimelinePanel, "Alt+0"),
    PanelRecord("inputs", "Inputs", Area.RIGHT, InputsPanel, "Ctrl+I", "inputs"),
    PanelRecord("inspector", "Inspector", Area.RIGHT, InspectorPanel, "Ctrl+Shift+I"),
    PanelRecord("results", "Results", Area.BOTTOM, ResultsPanel, "Ctrl+Shift+A"),
    PanelRecord("tensor", "Tensor", Area.BOTTOM, TensorPanel, "Alt+1"),
    PanelRecord("arrays", "Arrays", Area.BOTTOM, ArraysPanel, "Alt+2"),
    PanelRecord("loop", "Loop", Area.BOTTOM, LoopPanel, "Alt+3"),
    PanelRecord("explain", "Explain", Area.BOTTOM, ExplainPanel, "Alt+4"),
    PanelRecord("saliency", "Saliency", Area.BOTTOM, SaliencyPanel),
    PanelRecord("watches", "Watches", Area.BOTTOM, WatchesPanel, "Alt+5"),
    PanelRecord("variables", "Variables", Area.BOTTOM, VariablesPanel, "Alt+6"),
    PanelRecord("what-if", "What If", Area.BOTTOM, WhatIfPanel, "Alt+7"),
    PanelRecord("bits", "Bits", Area.BOTTOM, BitsPanel, "Alt+8"),
    PanelRecord("samples", "Samples", Area.BOTTOM, SamplesPanel, "Ctrl+Shift+L"),
    PanelRecord("profile", "Profile", Area.BOTTOM, ProfilePanel),
    PanelRecord("output", "Output", Area.BOTTOM, OutputPanel, "Ctrl+Shift+U"),
    PanelRecord("problems", "Problems", Area.BOTTOM, ProblemsPanel, "Ctrl+Shift+M"),
    PanelRecord("notes", "Notes", Area.BOTTOM, NotesPanel),
    PanelRecord("edits", "Edits", Area.BOTTOM, EditsPanel),
    PanelRecord("compare", "Compare", Area.BOTTOM, ComparePanel),
    PanelRecord("difference", "Difference", Area.BOTTOM, DifferencePanel),
    PanelRecord("all-tensors", "All Tensors", Area.BOTTOM, AllTensorsPanel),
    PanelRecord("source", "Source", Area.BOTTOM, SourcePanel),
)
