"""What the panels show, worked out with no widgets: one class for each view of a value or a run.

`text` puts values in words, `pictures` arranges them as images, and `graphs` tells of a model.
"""

from framewalk.formats.labels import read_labels
from framewalk.presentation.bits import BitField, BitReading, BitView, Word
from framewalk.presentation.elements import Viewed
from framewalk.presentation.forms import Form, ViewChoices
from framewalk.presentation.lookup import TensorReading
from framewalk.presentation.loops import LoopColumn, LoopTable
from framewalk.presentation.results.choices import RESULT_OPTIONS, ResultChoices
from framewalk.presentation.results.reading import ResultReading
from framewalk.presentation.results.run_values import RunValues
from framewalk.presentation.results.views import read_results
from framewalk.presentation.saliency.drawing import colour_of_strength
from framewalk.presentation.saliency.reading import METHODS, Saliency
from framewalk.presentation.slicing import AxisRole, Slicing
from framewalk.presentation.slots import SlotChart, SlotHistory
from framewalk.presentation.statistics import Statistics, largest_at
from framewalk.presentation.timeline import Span, TimelineMarks
from framewalk.presentation.variables import VariableEntry

__all__ = [
    "METHODS",
    "RESULT_OPTIONS",
    "AxisRole",
    "BitField",
    "BitReading",
    "BitView",
    "Form",
    "LoopColumn",
    "LoopTable",
    "ResultChoices",
    "ResultReading",
    "RunValues",
    "Saliency",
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
    "colour_of_strength",
    "largest_at",
    "read_labels",
    "read_results",
]
