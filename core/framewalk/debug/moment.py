"""The state of a run at one position. Every panel of the window shows the same one."""

from dataclasses import dataclass, replace
from typing import Literal

from framewalk.debug.logs import ResourceLog
from framewalk.debug.recording import Recording
from framewalk.debug.steps import Output, Step, latest, live_outputs, read_only
from framewalk.debug.visits import Iteration
from framewalk.engine.request import Requests
from framewalk.errors import UsageError
from framewalk.graph.nodes import TensorRef
from framewalk.ops.state.tensor_list import TensorList
from framewalk.ops.values import Value, Variable


@dataclass(frozen=True)
class VariableState:
    """A variable as it stands at one moment of a run."""

    name: str
    dtype: str | None
    written_at: int | None  # the step of this run that last changed it
    why_missing: str
    _initial: Value
    _log: ResourceLog | None

    @property
    def value(self) -> Value:
        """None if it has none."""
        if self._log is None or self.written_at is None:
            return read_only(self._initial)
        return read_only(self._log.value(self.written_at + 1))


@dataclass(frozen=True)
class Moment:
    """A recording as it stood at one position."""

    recording: Recording
    requests: Requests
    position: int

    @property
    def step(self) -> Step | None:
        """The current step, which is the last one done."""
        return Step(self.recording, self.position - 1) if self.position else None

    @property
    def iteration(self) -> Iteration:
        return self.recording.top.innermost_at(self.position - 1)

    def _tensor(self, name: str) -> tuple[str, int]:
        path, port = TensorRef.parse(name)
        is_named = name in self.requests.public_names or name in self.requests.root.stated_names
        if self.recording.steps_of(path) and not is_named:
            return path, port
        site, port = self.requests.find(name)
        return site.path, port

    def output(self, name: str) -> Output | None:
        """The last time that a tensor was produced, dead or alive."""
        return latest(self.recording, *self._tensor(name), self.position)

    def last_output(self, tensor: str) -> Output | None:
        """As `output`, by "path:port" alone. None also for a node that the run knows nothing of."""
        return latest(self.recording, *TensorRef.parse(tensor), self.position)

    def telling(self, path: str) -> "Moment":
        """When to look at a node. That is now, unless its loop has been left: the final test of a
        TF1 loop leaves the whole body dead, so the iteration before has more to tell."""
        moment = self
        while (step := moment.last_step(path)) and step.is_dead:
            around = step.iteration.outwards()
            left = (it for it in around if not it.visit.contains(self.position - 1))
            test = next((it for it in left if it.number and it.is_final_test), None)
            if test is None:
                break
            moment = replace(moment, position=test.start)
        return moment

    def live_output(self, name: str) -> Output | None:
        return next(live_outputs(self.recording, *self._tensor(name), self.position), None)

    def value(self, name: str) -> Value:
        return self.required_output(name).contents_at(self.position)

    def required_output(self, name: str) -> Output:
        output = self.live_output(name)
        if output is None:
            path, _ = self._tensor(name)
            advice = "Step on, or check that the outputs need it and that its branch is taken."
            raise UsageError(f"It has had no value up to position {self.position}. {advice}", path)
        return output

    def history(self, name: str) -> list[Output]:
        return list(live_outputs(self.recording, *self._tensor(name), self.position))[::-1]

    def last_step(self, path: str) -> Step | None:
        index = self.recording.last_step(path, self.position)
        return None if index is None else Step(self.recording, index)

    def status(self, path: str) -> Literal["waiting", "done", "dead", "failed"]:
        """How a node stands. In a frame that is open, only the current iteration counts."""
        step = self.last_step(path)
        if step is None:
            return "waiting"
        for current in self.iteration.outwards():
            if current.visit.start <= step.index < current.start:
                return "waiting"
        return "failed" if step.has_failed else "dead" if step.is_dead else "done"

    def containers(self) -> list[ResourceLog]:
        """Each TensorArray, list and stack. Of those made by one node, only the latest."""
        made = (log for log in self.recording.logs if 0 <= log.created_at < self.position)
        return list({log.name: log for log in made}.values())

    def array(self, name: str) -> list[Value]:
        path, _ = self._tensor(name)
        log = next((log for log in self.containers() if log.name == path), None)
        held = log or self.value(name)
        if isinstance(held, TensorList):
            return list(map(read_only, held))
        if not isinstance(held, ResourceLog) or held.created_at < 0:
            raise UsageError("It is not a TensorArray, a list or a stack. Ask for its value.", path)
        return list(map(read_only, held.values(self.position)))

    def variables(self) -> list[VariableState]:
        before = self.recording.initial.variables
        logs = {log.name: log for log in self.recording.logs if log.kind == Variable.kind}
        states = []
        for name in sorted(before.keys() | logs.keys()):
            variable, log = before.get(name), logs.get(name)
            written_at = log.last_write(self.position) if log else None
            if variable is not None:
                details = variable.dtype, written_at, variable.why_missing, variable.value
                states.append(VariableState(name, *details, log))
            elif log is not None and written_at is not None:
                states.append(VariableState(name, log.dtype, written_at, "", None, log))
        return states

    def printed(self) -> list[str]:
        return [text for step, text in self.recording.printed_lines if step < self.position]
