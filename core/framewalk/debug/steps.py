"""One recorded step, and the steps that its inputs came from."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from framewalk.debug.logs import ResourceLog
from framewalk.debug.recording import Alias, Dropped, Recording
from framewalk.debug.spill import reading_back
from framewalk.debug.visits import Frames, Iteration
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role, Trait
from framewalk.ops.context import RunContext
from framewalk.ops.pool import computing
from framewalk.ops.values import DEAD, Value, Variable


@dataclass(frozen=True)
class Step:
    """One run of one node, in a recording."""

    recording: Recording
    index: int

    def __repr__(self) -> str:
        return f"<Step {self.index}: {self.path}>"

    @property
    def position(self) -> int:
        """The position just after this step."""
        return self.index + 1

    @property
    def site(self) -> Site:
        return self.recording.instructions[self.index].site

    @property
    def path(self) -> str:
        return self.recording.instructions[self.index].path

    @property
    def op(self) -> str:
        return self.site.node.op

    @property
    def role(self) -> Role:
        return self.site.node.role

    @property
    def traits(self) -> frozenset[Trait]:
        return self.site.node.traits

    @property
    def is_feed(self) -> bool:
        return self.recording.instructions[self.index].is_feed

    @property
    def runtime(self) -> str | None:
        """The other runtime that computed it, such as "TensorFlow 2.22.0"."""
        for name, steps in self.recording.delegated_steps.items():
            place = bisect_left(steps, self.index)
            if place < len(steps) and steps[place] == self.index:
                return name
        return None

    @property
    def iteration(self) -> Iteration:
        return self.recording.top.innermost_at(self.index)

    @property
    def is_dead(self) -> bool:
        return self.recording.outputs(self.index, with_elements=False) is DEAD

    @property
    def has_failed(self) -> bool:
        return self.recording.outputs(self.index, with_elements=False) is None

    def outputs(self) -> "list[Output]":
        outputs = self.recording.outputs(self.index, with_elements=False)
        count = len(outputs) if isinstance(outputs, tuple) else 0
        if outputs is DEAD:
            count = len(self.site.body.graph.output_dtypes(self.site.node))
        return [Output(self, port) for port in range(count)]

    def inputs(self) -> "list[Output | None]":
        """None where nothing arrived, as at the side of a loop's Merge that is not in use."""
        body, node = self.site
        if self.is_feed:
            return []
        if node.role is Role.PARAMETER and body.caller:
            return [self._argument(body, body.caller, node.attrs["index"])]
        return [self._source(body, tensor) for tensor in node.inputs]

    def input(self, place: int) -> "Output | None":
        body, node = self.site
        if node.role is Role.PARAMETER or self.is_feed:
            return next(iter(self.inputs()), None)
        return self._source(body, node.inputs[place])

    def control_inputs(self) -> "list[Step]":
        body, node = self.site
        found = (self.recording.last_step(body.prefix + n, self.index) for n in node.control_inputs)
        return [Step(self.recording, index) for index in found if index is not None]

    def _source(self, body: Body, tensor: TensorRef) -> "Output | None":
        producer = body.graph.nodes[tensor.node]
        path, before = body.prefix + tensor.node, self.index
        if self.role is Role.EXIT:  # it takes its value from whichever iteration had one
            last = latest(self.recording, path, tensor.port, before)
            loop = last and last.step.iteration.visit
            live = next(live_outputs(self.recording, path, tensor.port, before), None)
            return live if live and loop and loop.contains(live.step.index) else last
        if producer.role is Role.NEXT_ITERATION:
            if self.iteration.number == 0:
                return None
            before = self.iteration.start
        enters_once = producer.role is Role.ENTER and not producer.attrs.get("is_constant")
        if enters_once and self.iteration.number > 0:
            return None
        return latest(self.recording, path, tensor.port, before)

    def _argument(self, body: Body, caller: Site, index: int) -> "Output | None":
        iteration = self.iteration
        if iteration.number == 0:
            tensor = caller.node.inputs[index + body.first_argument]
            return latest(self.recording, caller.body.prefix + tensor.node, tensor.port, self.index)
        return _returned(
            self.recording, caller.body.callees(caller.node)[1], index, iteration.start
        )

    def result_of_call(self, port: int) -> "Output | None":
        """For the step of a While, If, Case or call: where an output was made inside it."""
        body, node = self.site
        callees = body.callees(node)
        if node.role is Role.WHILE:
            assert callees[0].function is not None
            parameter = callees[0].prefix + callees[0].function.parameters[port]
            return latest(self.recording, parameter, 0, self.index)
        found = (_returned(self.recording, callee, port, self.index) for callee in callees)
        return max(filter(None, found), key=lambda output: output.step.index, default=None)


@dataclass(frozen=True)
class Output:
    """One value of one tensor. It is fetched when asked for, so it takes no memory."""

    step: Step
    port: int

    def __repr__(self) -> str:
        return f"<{self.name} at position {self.position}>"

    @property
    def name(self) -> str:
        return f"{self.step.path}:{self.port}"

    @property
    def position(self) -> int:
        return self.step.position

    @property
    def frames(self) -> Frames:
        return self.step.iteration.frames

    @property
    def value(self) -> Value:
        """An array, DEAD, a TensorList, the `ResourceLog` of a handle, or None if it failed."""
        return self.value_at(self.position)

    def value_at(self, position: int, with_elements: bool = True) -> Value:
        """The same at any later position, except for a TF1 variable, which shows through."""
        value = self._recorded(with_elements)
        if isinstance(value, Alias):
            log = value.log
            value = log.value(position, 0, with_elements) if log.kind == "variable" else log
        return read_only(value)

    def contents_at(self, position: int) -> Value:
        """As `value_at`, but a handle to a variable stands for what the variable holds then."""
        log = self.resource
        is_variable = log is not None and log.kind == Variable.kind
        return read_only(log.value(position)) if log and is_variable else self.value_at(position)

    @property
    def is_live(self) -> bool:
        value = self._recorded(with_elements=False)
        return value is not None and value is not DEAD

    @property
    def resource(self) -> ResourceLog | None:
        """What this is a handle or a ref to."""
        return self.step.recording.resource_of(self.step.index, self.port)

    def _recorded(self, with_elements: bool) -> Value:
        outputs = self.step.recording.outputs(self.step.index, with_elements)
        if not isinstance(outputs, tuple):
            return outputs
        value = outputs[self.port] if self.port < len(outputs) else None
        return self._repeated() if isinstance(value, Dropped) else value

    def _repeated(self) -> Value:
        step = self.step
        inputs = [source and source.value_at(step.index) for source in step.inputs()]
        execute = step.recording.instructions[step.index].execute
        context = cast(RunContext, None)  # a pure kernel takes none
        with reading_back():
            return computing(lambda: execute(inputs, context))[0]


def read_only(value: Value) -> Value:
    """So that a caller cannot change the past."""
    if hasattr(value, "flags"):
        value = value.view()
        value.flags.writeable = False
    return value


def latest(recording: Recording, path: str, port: int, position: int) -> Output | None:
    """The last time before a position that a tensor was produced, dead or alive."""
    index = recording.last_step(path, position, port)
    return None if index is None else Output(Step(recording, index), port)


def live_outputs(recording: Recording, path: str, port: int, position: int) -> Iterator[Output]:
    """The newest first."""
    steps = recording.steps_of(path, port)
    for number in reversed(range(bisect_left(steps, position))):
        if (output := Output(Step(recording, steps[number]), port)).is_live:
            yield output


def _returned(recording: Recording, callee: Body, port: int, position: int) -> Output | None:
    assert callee.function is not None
    tensor = callee.function.returns[port]
    return latest(recording, callee.prefix + tensor.node, tensor.port, position)
