"""Where a run should stop. A breakpoint hits just after its step, so that the result is on show."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from framewalk.debug import expressions
from framewalk.debug.moment import Moment
from framewalk.debug.numerics import creates_non_finite
from framewalk.debug.steps import Step
from framewalk.debug.visits import Visit
from framewalk.errors import UsageError
from framewalk.graph.calls import Body
from framewalk.ops.values import Access

BreakpointKind = Literal["node", "op", "enter", "exit", "iteration", "write", "nan"]


@dataclass(frozen=True)
class Breakpoint:
    """
    | kind      | target                               | number              |
    |-----------|--------------------------------------|---------------------|
    | node      | a node's path                        |                     |
    | op        | an op, such as MatMul                |                     |
    | enter     | a frame's name, or "" for any        |                     |
    | exit      | the same                             |                     |
    | iteration | a loop's name, or "" for any         | one, or None: each  |
    | write     | an array or variable, or "" for any  | a slot, or None     |
    | nan       |                                      |                     |
    """

    kind: BreakpointKind = "node"
    target: str = ""
    number: int | None = None
    condition: str = ""
    enabled: bool = True

    def __post_init__(self) -> None:
        if self.kind not in get_args(BreakpointKind):
            raise UsageError(
                f"A breakpoint's kind is one of {', '.join(get_args(BreakpointKind))}."
            )
        if self.condition:
            expressions.parse(self.condition)

    def __str__(self) -> str:
        frame, holder = self.target or "any frame", self.target or "any array or variable"
        nth = "Each iteration" if self.number is None else f"Iteration {self.number}"
        slot = "" if self.number is None else f"slot {self.number} of "
        place = {
            "node": self.target,
            "op": f"Every {self.target}",
            "enter": f"Entering {frame}",
            "exit": f"Leaving {frame}",
            "iteration": f"{nth} of {self.target or 'any loop'}",
            "write": f"A write to {slot}{holder}",
            "nan": "A new NaN or infinity",
        }[self.kind]
        return f"{place}, if {self.condition}" if self.condition else place

    def is_at(self, step: Step) -> bool:
        """Leaving the condition aside."""
        if self.kind in ("node", "op"):
            return (
                self.target == (step.path if self.kind == "node" else step.op) and not step.is_dead
            )
        if self.kind == "nan":
            return creates_non_finite(step)
        if self.kind == "write":
            return any(
                event.access is Access.WRITE and self.number in (None, event.slot)
                for log in step.recording.touched_by(step.index)
                if self.target in ("", log.name)
                for event in log.events_of(step.index)
            )
        if self.kind == "exit":
            before = step.recording.top.innermost_at(step.index - 1).outwards()
            return any(it.visit.end == step.index and self._names(it.visit) for it in before)
        begun = (it for it in step.iteration.outwards() if it.start == step.index)
        if self.kind == "enter":
            return any(it.number == 0 and self._names(it.visit) for it in begun)
        loops = (it for it in begun if it.visit.is_loop and self._names(it.visit))
        return any(self.number in (None, it.number) for it in loops)

    def _names(self, visit: Visit) -> bool:
        """A TF1 loop also goes by its name scope."""
        return self.target in ("", visit.name, visit.name.rpartition("/")[0])


class BreakpointMatcher:
    """The enabled breakpoints, arranged so that most steps need no look at all."""

    def __init__(self, breakpoints: Iterable[Breakpoint], root: Body) -> None:
        self.breakpoints = [point for point in breakpoints if point.enabled]
        self.paths = {point.target for point in self.breakpoints if point.kind == "node"}
        ops = {point.target for point in self.breakpoints if point.kind == "op"}
        if ops:
            self.paths.update(site.path for site in root.sites() if site.node.op in ops)
        self.sees_every_step = any(p.kind not in ("node", "op") for p in self.breakpoints)

    def hit(self, moment: Moment, most: float = math.inf) -> Breakpoint | None:
        """Raises TooSlow if a condition needs a tensor of more than `most` elements."""
        step = moment.step
        for point in self.breakpoints:
            is_here = step is not None and point.is_at(step)
            if is_here and (
                not point.condition or expressions.holds(point.condition, moment, most)
            ):
                return point
        return None
