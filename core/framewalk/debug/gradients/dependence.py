"""Which steps depend on some chosen values, and whether a gradient can come back that way.

So the sweep computes no gradient that nobody asked for, and an op with no rule matters only if
it lies between the two ends.
"""

import sys
from array import array
from collections.abc import Collection
from functools import cache

from framewalk.debug.gradients.tape import (
    Conduct,
    Holder,
    changed_by,
    conduct_of,
    handed_on,
    holder_of,
)
from framewalk.debug.logs import ResourceLog
from framewalk.debug.recording import Recording
from framewalk.debug.steps import Step
from framewalk.graph.traits import Trait

# A value's dependence is one number, and that of a result is the largest among its inputs'.
# Between these two, it is n + 1 if step n made it flat. Above SMOOTH, it is SMOOTH + n + 1 if
# the way back leads through step n, whose gradient is not known.
INDEPENDENT, SMOOTH = 0, 2**40
_PORTS = 2**24
_UNWANTED = -1


class Dependence:
    """Filled in one step at a time, in the order of the run. It keeps the edges that matter."""

    def __init__(
        self, recording: Recording, steps: range, replaced: Collection[tuple[int, int]]
    ) -> None:
        self.conduct = cache(conduct_of)
        self._recording, self._start, self._replaced = recording, steps.start, replaced
        self._of_steps = array("q", [INDEPENDENT]) * len(steps)
        self._of_logs: dict[ResourceLog, int] = {}
        self._chosen: set[Holder] = set()
        self._edges = array("q")  # an output's step and port, or below _UNWANTED, a log's number
        self._edge_ends = array("I", [0])  # for each step
        self._logs: list[ResourceLog] = []
        self._log_numbers: dict[ResourceLog, int] = {}

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(map(sys.getsizeof, (self._of_steps, self._edges, self._edge_ends)))

    def choose(self, holder: Holder) -> None:
        """From now on, follow what depends on this."""
        if isinstance(holder, ResourceLog):
            self._of_logs[holder] = max(self._of_logs.get(holder, INDEPENDENT), SMOOTH)
        else:
            self._chosen.add(holder)

    def of(self, holder: Holder | None) -> int:
        if holder is None:
            return INDEPENDENT
        if isinstance(holder, ResourceLog):
            return self._of_logs.get(holder, INDEPENDENT)
        if holder[0] < self._start:
            return INDEPENDENT
        found = INDEPENDENT if holder in self._replaced else self._of_output(*holder)
        return max(found, SMOOTH) if holder in self._chosen else found

    def _of_output(self, index: int, port: int) -> int:
        conduct = self.conduct(self._recording.instructions[index])
        if conduct.is_bundle:
            source = handed_on(Step(self._recording, index), port)
            return self.of(holder_of(source) if source else None)
        found = self._of_steps[index - self._start]
        if found >= SMOOTH and port in conduct.flat_ports:
            return found if Step(self._recording, index).runtime else index + 1
        return found

    def note(self, index: int) -> None:
        recording = self._recording
        conduct = self.conduct(recording.instructions[index])
        passes = conduct.hands_on and not conduct.is_bundle
        if (passes or conduct.is_smooth_in) and recording.has_values(index):
            step = Step(recording, index)
            found = self._passed(step) if passes else self._computed(step, conduct)
            self._of_steps[index - self._start] = found
        self._edge_ends.append(len(self._edges))

    def _passed(self, step: Step) -> int:
        source = handed_on(step, 0)
        holder = holder_of(source) if source else None
        found = self.of(holder)
        if holder is not None and found >= SMOOTH:
            self._edges.append(self._encoded(holder))
        return found

    def _computed(self, step: Step, conduct: Conduct) -> int:
        if Trait.MEASURES in step.traits:
            return INDEPENDENT
        found, edges = INDEPENDENT, []
        holders = [holder_of(source) if source else None for source in step.inputs()]
        for holder, is_smooth in zip(holders, conduct.is_smooth_in, strict=True):
            given = self.of(holder)
            if given >= SMOOTH and not is_smooth:
                given = step.index + 1
            found = max(found, given)
            edges.append(self._encoded(holder) if holder and given >= SMOOTH else _UNWANTED)
        if found and Trait.REINTERPRETS in step.traits:
            found = SMOOTH  # integers may be the bytes of floats
        if found >= SMOOTH:
            self._edges.extend(edges)
            if conduct.rule is None or step.runtime:
                found = self._blocked(step, holders)
        if log := changed_by(step):
            self._of_logs[log] = found
        return found

    def _blocked(self, step: Step, holders: list[Holder | None]) -> int:
        found = SMOOTH + step.index + 1
        if Trait.ONLY_READS not in step.traits:
            for log in holders:
                if isinstance(log, ResourceLog) and not log.is_variable:
                    self._of_logs[log] = found  # such as a table, whose changes are not logged
        return found

    def _encoded(self, holder: Holder) -> int:
        if isinstance(holder, tuple):
            return holder[0] * _PORTS + holder[1]
        if holder not in self._log_numbers:
            self._log_numbers[holder] = len(self._logs)
            self._logs.append(holder)
        return _UNWANTED - 1 - self._log_numbers[holder]

    def wanted(self, index: int) -> dict[int, Holder]:
        """The inputs of a step from which a gradient could reach a chosen value, by place."""
        ends, row = self._edge_ends, index - self._start
        return {
            place: divmod(edge, _PORTS) if edge >= 0 else self._logs[_UNWANTED - 1 - edge]
            for place, edge in enumerate(self._edges[ends[row] : ends[row + 1]])
            if edge != _UNWANTED
        }

    def step_of(self, dependence: int) -> Step:
        """The step that made a value flat, or whose gradient is not known."""
        return Step(self._recording, dependence % SMOOTH - 1)
