"""Which steps depend on some chosen values, and whether a gradient can come back that way.

So the sweep computes no gradient that nobody asked for, and an op with no rule matters only if
it lies between the two ends.
"""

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
from framewalk.debug.steps import Output, Step
from framewalk.graph.traits import PASSING_ON, Role, Trait

# A value's dependence is one number, and that of a result is the largest among its inputs'.
# Between these two, it is n + 1 if step n made it flat. Above SMOOTH, it is SMOOTH + n + 1 if
# the way back leads through step n, whose gradient is not known.
INDEPENDENT, SMOOTH = 0, 2**40


class Dependence:
    """Filled in one step at a time, in the order of the run."""

    def __init__(
        self, recording: Recording, steps: range, replaced: Collection[tuple[int, int]]
    ) -> None:
        self.conduct = cache(conduct_of)
        self._recording, self._start, self._replaced = recording, steps.start, replaced
        self._of_steps = array("q", [INDEPENDENT]) * len(steps)
        self._of_logs: dict[ResourceLog, int] = {}
        self._chosen: set[Holder] = set()
        self.ever_smooth: set[ResourceLog] = set()

    def choose(self, holder: Holder) -> None:
        """From now on, follow what depends on this."""
        if isinstance(holder, ResourceLog):
            self._of_logs[holder] = max(self._of_logs.get(holder, INDEPENDENT), SMOOTH)
            self.ever_smooth.add(holder)
        else:
            self._chosen.add(holder)

    def of(self, output: Output | None) -> int:
        if output is None:
            return INDEPENDENT
        holder = holder_of(output)
        if isinstance(holder, ResourceLog):
            return self._of_logs.get(holder, INDEPENDENT)
        found = INDEPENDENT if holder in self._replaced else self._of_output(output)
        return max(found, SMOOTH) if holder in self._chosen else found

    def _of_output(self, output: Output) -> int:
        step, port = output.step, output.port
        if step.index < self._start:
            return INDEPENDENT
        conduct = self.conduct(self._recording.instructions[step.index])
        if (
            conduct.hands_on
            and (port or step.role not in PASSING_ON)
            and step.role is not Role.SWITCH
        ):
            return self.of(handed_on(step, port))  # each of its outputs has its own source
        found = self._of_steps[step.index - self._start]
        if found >= SMOOTH and port in conduct.flat_ports and not step.runtime:
            return step.index + 1
        return found

    def note(self, step: Step) -> None:
        conduct = self.conduct(self._recording.instructions[step.index])
        if not conduct.hands_on:
            found = self._computed(step, conduct) if conduct.is_smooth_in else INDEPENDENT
        elif step.role in PASSING_ON:
            found = self.of(handed_on(step, 0))
        else:
            return
        self._of_steps[step.index - self._start] = found

    def _computed(self, step: Step, conduct: Conduct) -> int:
        if Trait.MEASURES in step.traits:
            return INDEPENDENT
        found, inputs = INDEPENDENT, step.inputs()
        for source, is_smooth in zip(inputs, conduct.is_smooth_in, strict=True):
            given = self.of(source)
            found = max(found, given if is_smooth or given < SMOOTH else step.index + 1)
        if found and Trait.REINTERPRETS in step.traits:
            found = SMOOTH  # integers may be the bytes of floats
        if found >= SMOOTH and (conduct.rule is None or step.runtime):
            found = SMOOTH + step.index + 1
            for log in (source.resource for source in inputs if source):
                if log and not log.is_variable and Trait.ONLY_READS not in step.traits:
                    self._of_logs[log] = found  # such as a table, whose changes are not logged
        if log := changed_by(step):
            self._of_logs[log] = found
            if found >= SMOOTH:
                self.ever_smooth.add(log)
        return found

    def is_wanted(self, output: Output, holder: Holder) -> bool:
        """Once all is noted: whether a gradient here could reach a chosen value."""
        if isinstance(holder, ResourceLog):
            return holder in self.ever_smooth
        return self.of(output) >= SMOOTH

    def step_of(self, dependence: int) -> Step:
        """The step that made a value flat, or whose gradient is not known."""
        return Step(self._recording, dependence % SMOOTH - 1)
