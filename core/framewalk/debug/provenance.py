"""What a recorded value was made from, through frames, calls, array slots and variables."""

from collections.abc import Iterator
from dataclasses import dataclass

from framewalk.debug.logs import ResourceLog
from framewalk.debug.steps import Output, Step
from framewalk.graph.traits import PASSING_ON, Role, Trait
from framewalk.ops.values import Access, Value


@dataclass(frozen=True)
class Write:
    """A value that a step put in an array's slot or in a variable."""

    step: Step
    log: ResourceLog
    slot: int

    @property
    def value(self) -> Value:
        return self.log.value(self.step.position, self.slot)

    @property
    def place(self) -> str:
        return f"{self.log}" if self.log.kind == "variable" else f"slot {self.slot} of {self.log}"


Origin = Output | Write


def passes_on(origin: Origin) -> bool:
    """Whether a value is another one's, unchanged."""
    step = origin.step
    if isinstance(origin, Write):
        return origin.log.kind != "variable" or Trait.ASSIGNS in step.traits
    if step.is_feed:
        return False
    if step.role in PASSING_ON or step.site.body.calls_functions(step.site.node):
        return True
    copies = Trait.COPIES in step.traits or Trait.READS_VARIABLE in step.traits
    return copies or len(_slots_read(step)) == 1


def sources(origin: Origin) -> list[Origin]:
    step = origin.step
    if isinstance(origin, Write):
        return _written(step) if origin.log.kind != "variable" else _used_by(step)
    if step.has_failed or step.is_feed:
        return _used_by(step)
    if step.site.body.calls_functions(step.site.node):
        return [result] if (result := step.result_of_call(origin.port)) else []
    if read := _slots_read(step):
        return [write for log, slot in read if (write := last_write(step, log, slot))]
    inputs = step.inputs()
    if Trait.COPIES in step.traits:
        inputs = inputs[origin.port : origin.port + 1]
    elif step.role is Role.SWITCH:
        inputs = inputs[:1]
    elif step.role is Role.MERGE:
        inputs = [next((source for source in inputs if source and source.is_live), None)]
    return [_as_read_by(step, source) for source in inputs if source]


def trace(origin: Origin) -> Iterator[Origin]:
    """`origin`, and back from it to the step that computed its value."""
    yield origin
    while passes_on(origin) and (earlier := sources(origin)):
        origin = earlier[-1]
        yield origin


def last_write(step: Step, log: ResourceLog, slot: int) -> Write | None:
    index = log.last_write(step.index, slot)
    return None if index is None else Write(Step(step.recording, index), log, slot)


def _slots_read(step: Step) -> list[tuple[ResourceLog, int]]:
    return [
        (log, event.slot)
        for log in step.recording.touched_by(step.index)
        for event in log.events_of(step.index)
        if event.access in (Access.READ, Access.CLEAR)
    ]


def _used_by(step: Step) -> list[Origin]:
    return [_as_read_by(step, source) for source in step.inputs() if source]


def _as_read_by(step: Step, source: Output) -> Origin:
    """A variable's value comes from its latest write, not from the edge that names it."""
    log = source.resource
    is_variable = log is not None and log.kind == "variable"
    return (log and is_variable and last_write(step, log, 0)) or source


def _written(step: Step) -> list[Origin]:
    """The input that holds what a container op stored."""
    arguments = zip(step.site.node.input_args(), step.inputs(), strict=True)
    stored = (it for arg, it in arguments if arg.name in ("value", "item", "tensor", "elem"))
    return [_as_read_by(step, source) for source in stored if source]
