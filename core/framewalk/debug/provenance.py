"""What a recorded value was made from, through frames, calls, array slots and variables."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.debug.logs import ResourceLog
from framewalk.debug.steps import Output, Step
from framewalk.dtypes import Array
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import PASSING_ON, Role, Trait
from framewalk.ops.state.tensor_list import TensorList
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


def value_of(origin: Origin) -> Value:
    """A handle to a variable that this run has not written stands for the variable's value."""
    return origin.contents_at(origin.position) if isinstance(origin, Output) else origin.value


def passes_on(origin: Origin) -> bool:
    """Whether a value is another one's, unchanged, or a row of one."""
    step = origin.step
    if isinstance(origin, Write):
        return origin.log.kind != "variable" or Trait.ASSIGNS in step.traits
    if step.is_feed:
        return False
    if step.role in PASSING_ON or step.site.body.calls_functions(step.site.node):
        return True
    copies = Trait.COPIES in step.traits or Trait.READS_VARIABLE in step.traits
    return copies or len(slots_read(origin) or ()) == 1


def sources(origin: Origin) -> list[Origin]:
    step = origin.step
    if isinstance(origin, Write):
        if origin.log.kind != "variable":
            return _written(origin)
        return used_by(step)[-1:] if Trait.ASSIGNS in step.traits else used_by(step)
    if step.has_failed or step.is_feed:
        return used_by(step)
    if step.site.body.calls_functions(step.site.node):
        return [result] if (result := step.result_of_call(origin.port)) else []
    if step.role not in PASSING_ON and (read := slots_read(origin)):
        return [write for write in read if write]
    inputs = step.inputs()
    if Trait.COPIES in step.traits:
        inputs = inputs[origin.port : origin.port + 1]
    elif step.role is Role.SWITCH:
        inputs = inputs[:1]
    elif step.role is Role.MERGE:
        inputs = [next((source for source in inputs if source and source.is_live), None)]
    return [as_of(step.index, source) for source in inputs if source]


def trace(origin: Origin) -> Iterator[Origin]:
    """`origin`, and back from it to the step that computed its value."""
    yield origin
    while passes_on(origin) and (earlier := sources(origin)):
        check_cancelled()
        origin = earlier[-1]
        yield origin


def maker(origin: Origin) -> Origin:
    """Where a value was computed."""
    return deque(trace(origin), maxlen=1)[0]


def used_by(step: Step) -> list[Origin]:
    return [as_of(step.index, source) for source in step.inputs() if source]


def arguments(step: Step) -> dict[str, Origin]:
    """A step's inputs, by their names in the op's signature. Of a list, the last."""
    named = zip(step.site.node.input_args(), step.inputs(), strict=False)
    return {arg.name: as_of(step.index, source) for arg, source in named if source}


def as_of(position: int, source: Output) -> Origin:
    """A variable's value comes from its latest write, not from the edge that names it."""
    log = source.resource
    if log is None or log.kind != "variable":
        return source
    return _last_write(source.step, log, 0, position) or source


def slots_read(origin: Output) -> list[Write | None] | None:
    """If a value was read from slots, what each held, in order. None stands for an unset one."""
    step = origin.step
    if Trait.POPS in step.traits and origin.port == 0:
        return None  # the shorter list
    for log in step.recording.touched_by(step.index):
        events = log.events_of(step.index)
        if slots := [it.slot for it in events if it.access in (Access.READ, Access.CLEAR)]:
            return _last_writes(step, log, slots, step.index)
    if Trait.READS_LIST not in step.traits or step.has_failed:
        return None
    # The log of a list follows its newest version, so a read of an older one is not in it.
    items = used_by(step)[0]
    wanted = _slots_named(step)
    if wanted is None:
        wanted = list(range(len(items.value)))[-1 if Trait.POPS in step.traits else 0 :]
    return items_of(items, wanted)


def items_of(items: Origin, slots: list[int]) -> list[Write | None]:
    """The writes that some slots of a list hold."""
    step = maker(items).step
    logs = step.recording.touched_by(step.index)
    return _last_writes(step, logs[-1], slots, step.position) if logs else [None] * len(slots)


def is_row_wise(step: Step) -> bool:
    """Whether the items that a container op stores or reads lie one after another in the tensor."""
    attrs = step.site.node.attrs
    is_cut_unevenly = "keepdims" in attrs and len(used_by(step)) > 1
    return not (attrs.get("axis") or attrs.get("reverse") or is_cut_unevenly)


def start_within(write: Write, source: Origin) -> int:
    """Where a slot's elements begin among those of the tensor that was stored."""
    named, whole = arguments(write.step), value_of(source)
    if not isinstance(whole, np.ndarray) or not whole.size:
        return 0
    if source not in used_by(write.step):  # a slot of an earlier list
        return 0
    if "lengths" in named:
        row = int(value_of(named["lengths"])[: write.slot].sum())
    elif whole.shape == write.value.shape:
        return 0
    elif (slots := _slots_named(write.step)) is not None:
        row = len(slots) - 1 - slots[::-1].index(write.slot)
    else:
        row = write.slot
    return row * (whole.size // len(whole))


def _last_write(step: Step, log: ResourceLog, slot: int, position: int) -> Write | None:
    index = log.last_write(position, slot)
    return None if index is None else Write(Step(step.recording, index), log, slot)


def _last_writes(
    step: Step, log: ResourceLog, slots: list[int], position: int
) -> list[Write | None]:
    if len(slots) == 1:
        return [_last_write(step, log, slots[0], position)]
    held = dict(enumerate(log.writes(position)))  # one pass over the log, not one for each slot
    return [
        Write(Step(step.recording, write[0]), log, slot) if (write := held.get(slot)) else None
        for slot in slots
    ]


def _slots_named(step: Step) -> list[int] | None:
    named = arguments(step)
    given = named.get("index") or named.get("indices")
    return None if given is None else np.ravel(value_of(given)).tolist()


def _written(write: Write) -> list[Origin]:
    """The input that holds what a container op stored."""
    if write.step.site.node.dialect is not TENSORFLOW:
        return _written_by_value(write)
    named = arguments(write.step)
    stored = [it for name, it in named.items() if name in ("value", "item", "tensor", "elem")]
    before = named.get("input_handle")
    if before is None or not isinstance(before.value, TensorList):
        return stored
    # A list that branches off from another logs all of its items again, changed or not.
    if stored and write.slot in (_slots_named(write.step) or [len(before.value)]):
        return stored
    return [it for it in items_of(before, [write.slot]) if it]


def _written_by_value(write: Write) -> list[Origin]:
    """An item that was given, one of an earlier list that has moved, or a part of a tensor."""
    inputs, slot = used_by(write.step), write.slot
    is_new = isinstance(value_of(inputs[0]), np.ndarray)
    moved = (items_of(inputs[0], [at])[0] for at in (slot, slot - 1, slot + 1) if at >= 0)
    for origin in inputs[slot : slot + 1] if is_new else chain(inputs[1:2], moved):
        if origin and _are_same(value_of(origin), write.value):
            return [origin]
    return inputs[:is_new]


def _are_same(first: Value, second: Array) -> bool:
    is_alike = isinstance(first, np.ndarray) and first.shape == second.shape
    return is_alike and bool(((first == second) | ((first != first) & (second != second))).all())
