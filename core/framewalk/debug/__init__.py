"""A run is a recording, and debugging is moving through it. These are what a view reads it by."""

from framewalk.debug.breakpoints import Breakpoint, BreakpointKind
from framewalk.debug.gradients import Backpropagation
from framewalk.debug.logs import ResourceLog, SlotState
from framewalk.debug.moment import Moment
from framewalk.debug.range_ends import saturation
from framewalk.debug.run import Run
from framewalk.debug.steps import Output, Step
from framewalk.debug.survey import Cost
from framewalk.debug.visits import Iteration, Visit

__all__ = [
    "Backpropagation",
    "Breakpoint",
    "BreakpointKind",
    "Cost",
    "Iteration",
    "Moment",
    "Output",
    "ResourceLog",
    "Run",
    "SlotState",
    "Step",
    "Visit",
    "saturation",
]
