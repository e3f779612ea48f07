"""What the panels show, worked out with no widgets: one class for each view of a value or a run.

`text` puts values in words, `pictures` arranges them as images, and `graphs` tells of a model.
"""

from framewalk.presentation.bits import BitField, BitReading, BitView, Word
from framewalk.presentation.elements import Viewed
from framewalk.presentation.forms import Form, ViewChoices
from framewalk.presentation.lookup import TensorReading
from framewalk.presentation.loops import LoopColumn, LoopTable
from framewalk.presentation.slicing import AxisRole, Slicing
from framewalk.presentation.slots import SlotChart, SlotHistory
from framewalk.presentation.statistics import Statistics
from framewalk.presentation.timeline import Span, TimelineMarks
from framewalk.presentation.variables import VariableEntry

__all__ = [
    "AxisRole",
    "BitField",
    "BitReading",
    "BitView",
    "Form",
    "LoopColumn",
    "LoopTable",
    "Slicing",
    "SlotChart",
    "SlotHistory",
    "Span",
    "Statistics",
    "TensorReading",
    "TimelineMarks",
    "VariableEntry",
    "ViewChoices",
    "Viewed",
    "Word",
]
