"""Everything that a run has done so far, in columns with one row per step."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple
from weakref import WeakKeyDictionary, proxy

import numpy as np

from framewalk import dtypes
from framewalk.debug.logs import ResourceLog
from framewalk.debug.store import TUPLE_BYTES, ValueStore
from framewalk.debug.visits import Iteration, Visit
from framewalk.engine.binding import Outputs
from framewalk.engine.code import Instruction
from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role
from framewalk.ops.values import Access, Ref, Resource, Value, Variable

_DROPPED_BYTES = 2**14


class Alias(NamedTuple):
    """A recorded ref edge. What it reads as depends on when it is read."""

    log: ResourceLog


class Dropped(NamedTuple):
    """A large result of a cheap op, which is worked out again from its inputs when asked for."""

    shape: tuple[int, ...]
    dtype: str


def _dropped(outputs: Outputs | None) -> Outputs | None:
    if type(outputs) is tuple:
        (value,) = outputs
        if value.nbytes >= _DROPPED_BYTES and value.dtype.kind == "f":
            return (Dropped(value.shape, dtypes.name_of(value.dtype)),)
    return outputs


class Recording:
    """The `Recorder` of a machine. Step n takes the debugger from position n to n + 1."""

    def __init__(self, request: Request, initial: State, memory_budget: int) -> None:
        self.request = request
        self.initial = initial
        self.instructions: list[Instruction] = []
        self.seconds = array("f")
        self.top = Visit("", False, 0, None)
        self.logs: list[ResourceLog] = []
        self.printed_lines: list[tuple[int, str]] = []
        # Weakly, so that a recording's memory goes as soon as its debugger does.
        self.store = ValueStore(memory_budget, partial(Recording.recorded_form, proxy(self)))
        self.wants_stop = False  # makes the machine stop after its next step
        self.watched: Visit | None = None  # sets `wants_stop` when one of its iterations ends
        self._write_steps = array("q")  # in the store, a step's writes come before its outputs
        self._steps_of: dict[Instruction, array[int]] = {}
        self._by_path: dict[tuple[str, bool], Instruction] = {}
        self._log_of: WeakKeyDictionary[Resource, ResourceLog] = WeakKeyDictionary()
        self._touched_steps = array("q")
        self._touched_logs: list[ResourceLog] = []
        self._open = self.top
        self._fed = set(map(str, request.fed))
        self._clock = perf_counter()

    def __len__(self) -> int:
        return len(self.instructions)

    # Recorder

    def step(self, instruction: Instruction, outputs: Outputs | None) -> bool:
        instructions, store = self.instructions, self.store
        steps = self._steps_of.get(instruction) or self._meet(instruction, outputs)
        steps.append(len(instructions))
        instructions.append(instruction)
        if not instruction.computes:  # most steps of a loop, so they are neither sized nor timed
            store.page.append(outputs)
            store.page_room -= TUPLE_BYTES
            self.seconds.append(0.0)
        else:
            store.add(_dropped(outputs) if instruction.is_repeatable else outputs)
            before, self._clock = self._clock, perf_counter()
            self.seconds.append(self._clock - before)
        return self.wants_stop or store.page_room < 0

    def _meet(self, instruction: Instruction, outputs: Outputs | None) -> "array[int]":
        """Start the list of an instruction's steps."""
        self._by_path[instruction.path, instruction.is_feed] = instruction
        if type(outputs) is tuple and (
            instruction.is_feed or instruction.site.node.role is Role.CONSTANT
        ):
            for value in outputs:
                self.store.pin(value)
        return self._steps_of.setdefault(instruction, array("I"))

    def open_frame(self, name: str, is_loop: bool) -> None:
        parent = Iteration(self._open, len(self._open.starts) - 1)
        self._open = Visit(name, is_loop, len(self), parent)
        parent.visit.children.append(self._open)

    def next_iteration(self) -> None:
        self._open.starts.append(len(self.instructions))
        if self._open is self.watched:
            self.wants_stop = True

    def close_frame(self) -> None:
        assert self._open.parent is not None
        self._open.end = len(self)
        if self._open is self.watched:
            self.wants_stop = True
        self._open = self._open.parent.visit

    def access(self, resource: Resource, access: Access, slot: int, value: Value) -> None:
        log, step = self.log_of(resource), len(self.instructions)
        log.append(step, access, slot, value)
        if access is Access.WRITE:
            self._write_steps.append(step)
        if self._touched_logs[-1:] != [log] or self._touched_steps[-1] != step:
            self._touched_steps.append(step)
            self._touched_logs.append(log)

    def printed(self, text: str) -> None:
        self.printed_lines.append((len(self), text))

    # For the debugger

    def start_clock(self) -> None:
        self._clock = perf_counter()

    def replace_last(self, outputs: Outputs) -> None:
        self.store.page.pop()
        self.store.add(outputs)

    def log_of(self, resource: Resource) -> ResourceLog:
        log = self._log_of.get(resource)
        if log is None:
            before = self.initial.resources.get(resource.name)
            initial = before.value if isinstance(before, Variable) else None
            self.store.pin(initial)
            log = self._log_of[resource] = ResourceLog(resource, self.store, initial)
            self.logs.append(log)
        return log

    def recorded_form(self, value: Value) -> Value:
        """A handle becomes its log, which knows the past and does not hold values in memory."""
        if type(value) is Ref:
            return Alias(self.log_of(value.resource))
        return self.log_of(value) if isinstance(value, Resource) else value

    def outputs(self, step: int, with_elements: bool = True) -> Outputs | None:
        """None for a step that failed. A port that was not computed holds None."""
        outputs = self.store.get(step + bisect_right(self._write_steps, step), with_elements)
        if type(outputs) is tuple and type(outputs[0] if outputs else None) is Dropped:
            shape, dtype = outputs[0]
            return outputs if with_elements else (np.broadcast_to(dtypes.zeros((), dtype), shape),)
        return tuple(map(self.recorded_form, outputs)) if type(outputs) is tuple else outputs

    def touched_by(self, step: int) -> list[ResourceLog]:
        steps = self._touched_steps
        return self._touched_logs[bisect_left(steps, step) : bisect_left(steps, step + 1)]

    def steps_of(self, path: str, port: int | None = None) -> Sequence[int]:
        """Each step that ran a node, dead or alive, or that supplied one of its outputs."""
        is_fed = str(TensorRef(path, port)) in self._fed if port is not None else False
        instruction = self._by_path.get((path, is_fed))
        if instruction is None and port is None:
            instruction = self._by_path.get((path, True))
        return self._steps_of[instruction] if instruction else ()

    def last_step(self, path: str, position: int, port: int | None = None) -> int | None:
        steps = self.steps_of(path, port)
        count = bisect_left(steps, position)
        return steps[count - 1] if count else None

    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for path, _ in self._by_path))
