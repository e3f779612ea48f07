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
from framewalk.debug.spill import ByIdentity
from framewalk.debug.store import MAX_PAGE_ENTRIES, ValueStore
from framewalk.debug.versions import Versions
from framewalk.debug.visits import Iteration, Visit
from framewalk.dtypes import Array
from framewalk.engine.binding import Outputs
from framewalk.engine.code import Instruction
from framewalk.engine.request import Request
from framewalk.engine.state import State
from framewalk.graph.traits import Role
from framewalk.ops.values import Access, Patch, Ref, Resource, Value, Variable

_DROPPED_BYTES = 2**14

# What stays in memory whatever the budget, with the room that a column keeps to grow in.
_STEP_BYTES = 16
_ITERATION_BYTES = 9
_ACCESS_BYTES = 60
_VISIT_BYTES = 400
_LOG_BYTES = 1200
_LINE_BYTES = 150


class Alias(NamedTuple):
    """A recorded ref edge. What it reads as depends on when it is read."""

    log: ResourceLog


class Dropped(NamedTuple):
    """A large result of a cheap op, which is worked out again from its inputs when asked for."""

    shape: tuple[int, ...]
    dtype: str


class Version(NamedTuple):
    """A read of a patched variable. To keep the array would make the next patch copy it."""

    variable: int  # a place in a list, since its log would put the store in a cycle
    number: int


def _dropped(outputs: Outputs | None) -> Outputs | None:
    if type(outputs) is tuple:
        (value,) = outputs
        if type(value) is np.ndarray and value.nbytes >= _DROPPED_BYTES and value.dtype.kind == "f":
            return (Dropped(value.shape, dtypes.name_of(value.dtype)),)
    return outputs


class Recording:
    """The `Recorder` of a machine. Step n takes the debugger from position n to n + 1."""

    def __init__(self, request: Request, initial: State, memory_budget: int) -> None:
        self.request = request
        self.initial = initial
        self.instructions: list[Instruction] = []
        self.top = Visit("", False, 0, None)
        self.logs: list[ResourceLog] = []
        self.printed_lines: list[tuple[int, str]] = []
        # Weakly, so that a recording's memory goes as soon as its debugger does.
        self.store = ValueStore(memory_budget, partial(Recording.recorded_form, proxy(self)))
        self.is_readable = True  # until a search has lacked the memory to read a value
        self.wants_stop = False  # makes the machine stop after its next step
        self.watched: Visit | None = None  # sets `wants_stop` when one of its iterations ends
        self._write_steps = array("q")  # in the store, a step's writes come before its outputs
        self._seconds = array("f")  # of the steps that compute
        self._indexed = 0  # how many steps are in `_steps_of`
        self._steps_of: dict[Instruction, array[int]] = {}
        self._by_path: dict[tuple[str, bool], Instruction] = {}
        self._log_of: WeakKeyDictionary[Resource, ResourceLog] = WeakKeyDictionary()
        self._touched_steps = array("q")
        self._touched_logs: list[ResourceLog] = []
        self._patched = ByIdentity()  # the `Version` of each array that a patch has made
        self._patched_variables: list[Versions] = []
        self.delegated_steps: dict[str, array[int]] = {}  # by the runtime that computed them
        self._open = self.top
        self._fed = set(request.fed)
        self._clock = perf_counter()

    def __len__(self) -> int:
        return len(self.instructions)

    # Recorder

    def step(self, instruction: Instruction, outputs: Outputs | None) -> bool:
        """The hot path. Whatever can be done for many steps at once is left to `catch_up`."""
        store = self.store
        try:
            if self._patched_variables and type(outputs) is tuple:
                outputs = self._patched.replaced(outputs)
            if not instruction.computes:  # most steps of a loop: they are neither sized nor timed
                store.page.append(outputs)
                self.instructions.append(instruction)
                return self.wants_stop
            if instruction.is_feed:
                self._pin(outputs)
            store.add(_dropped(outputs) if instruction.is_repeatable else outputs)
            before = self._clock
            self._clock = now = perf_counter()
            self._seconds.append(now - before)
            self.instructions.append(instruction)
        except MemoryError:
            self._forget_step()
            raise
        return self.wants_stop or store.page_room < 0

    def _forget_step(self) -> None:
        """Take back the step that was being noted, so that the columns agree when it has failed."""
        step = len(self.instructions)
        first = bisect_left(self._touched_steps, step)
        for log in self._touched_logs[first:]:
            log.forget(step)
        del self._touched_steps[first:], self._touched_logs[first:]
        del self._write_steps[bisect_left(self._write_steps, step) :]
        self.store.truncate(step + len(self._write_steps))

    def _pin(self, outputs: Outputs | None) -> None:
        for value in outputs if type(outputs) is tuple else ():
            self.store.pin(value)

    def open_frame(self, name: str, is_loop: bool) -> None:
        parent = Iteration(self._open, len(self._open.starts) - 1)
        self._open = Visit(name, is_loop, len(self), parent)
        parent.visit.children.append(self._open)
        self.store.reserve(_VISIT_BYTES)

    def next_iteration(self) -> None:
        self._open.starts.append(len(self.instructions))
        store = self.store
        store.resident_bytes += _ITERATION_BYTES
        if self._open is self.watched or len(store.page) > MAX_PAGE_ENTRIES:
            self.wants_stop = True

    def close_frame(self) -> None:
        assert self._open.parent is not None
        self._open.end = len(self)
        if self._open is self.watched:
            self.wants_stop = True
        self._open = self._open.parent.visit

    def access(self, resource: Resource, access: Access, slot: int, value: Value) -> None:
        log, step = self.log_of(resource), len(self.instructions)
        patch = None
        if type(value) is Patch and isinstance(resource, Variable):
            patch, value = value, resource.value
        try:
            if self._touched_logs[-1:] != [log] or self._touched_steps[-1] != step:
                self._touched_steps.append(step)
                self._touched_logs.append(log)
            if log.append(step, access, slot, value, patch) and log.versions:
                self._patched.set(
                    value, Version(self._place_of(log.versions), len(log.versions) - 1)
                )
            if access is Access.WRITE:
                self._write_steps.append(step)
        except MemoryError:
            self._forget_step()
            raise
        self.store.reserve(_ACCESS_BYTES)

    def _place_of(self, versions: Versions) -> int:
        if versions not in self._patched_variables:
            self._patched_variables.append(versions)
        return self._patched_variables.index(versions)

    def printed(self, text: str) -> None:
        self.printed_lines.append((len(self), text))
        self.store.reserve(_LINE_BYTES + len(text))

    def delegated(self, runtime: str) -> None:
        self.delegated_steps.setdefault(runtime, array("I")).append(len(self))

    def start_clock(self) -> None:
        self._clock = perf_counter()

    # For the debugger

    def catch_up(self) -> None:
        """Add the newest steps to their instructions' lists."""
        first, steps_of = self._indexed, self._steps_of
        step = first
        try:
            for instruction in self.instructions[first:]:
                try:
                    steps_of[instruction].append(step)
                except KeyError:
                    self._meet(instruction, step)
                step += 1
        finally:
            self._indexed = step
            self.store.reserve(_STEP_BYTES * (step - first))

    def _meet(self, instruction: Instruction, step: int) -> None:
        if instruction.is_feed or instruction.site.node.role is Role.CONSTANT:
            self._pin(self._stored(step, with_elements=True))
        self._by_path[instruction.path, instruction.is_feed] = instruction
        self._steps_of[instruction] = array("I", [step])

    def make_room(self) -> None:
        """Move values to the file, if that is due."""
        self.catch_up()
        if self.store.is_page_full or self.store.is_over_budget:
            self.store.turn_page()

    @property
    def seconds(self) -> Array:
        """What each step took. One that only hands values on counts towards the next."""
        is_timed = np.zeros(len(self), bool)
        for instruction, steps in self._steps_of.items():
            is_timed[steps] = instruction.computes
        seconds = np.zeros(len(self))
        seconds[is_timed] = self._seconds[: np.count_nonzero(is_timed)]
        return seconds

    def replace_last(self, outputs: Outputs) -> None:
        self.store.truncate(len(self.store) - 1)
        self.store.add(outputs)

    def log_of(self, resource: Resource) -> ResourceLog:
        log = self._log_of.get(resource)
        if log is None:
            before = self.initial.resources.get(resource.name)
            initial = before.value if isinstance(before, Variable) else None
            self.store.pin(initial)
            log = self._log_of[resource] = ResourceLog(resource, self.store, initial)
            self.logs.append(log)
            self.store.reserve(_LOG_BYTES)
        return log

    def recorded_form(self, value: Value) -> Value:
        """A handle becomes its log, which knows the past and does not hold values in memory."""
        if type(value) is Ref:
            return Alias(self.log_of(value.resource))
        return self.log_of(value) if isinstance(value, Resource) else value

    def outputs(self, step: int, with_elements: bool = True) -> Outputs | None:
        """None for a step that failed. A port that was not computed holds None."""
        outputs = self._stored(step, with_elements)
        if type(outputs) is tuple and type(outputs[0] if outputs else None) is Dropped:
            shape, dtype = outputs[0]
            return outputs if with_elements else (np.broadcast_to(dtypes.zeros((), dtype), shape),)
        if type(outputs) is not tuple:
            return outputs
        return tuple(
            [
                self._patched_variables[it.variable].get(it.number, with_elements)
                if type(it) is Version
                else self.recorded_form(it)
                for it in outputs
            ]
        )

    def _stored(self, step: int, with_elements: bool) -> Outputs | None:
        return self.store.get(step + bisect_right(self._write_steps, step), with_elements)

    def resource_of(self, step: int, port: int) -> ResourceLog | None:
        """What an output is a handle or a ref to."""
        outputs = self._stored(step, with_elements=False)
        if type(outputs) is not tuple or port >= len(outputs) or type(outputs[port]) is np.ndarray:
            return None
        value = self.recorded_form(outputs[port])
        return value.log if type(value) is Alias else value if type(value) is ResourceLog else None

    def has_values(self, step: int) -> bool:
        """False for a step that is dead or has failed."""
        return type(self._stored(step, with_elements=False)) is tuple

    def version_of(self, step: int, port: int, position: int) -> tuple[Versions, int] | None:
        """The version of a variable that an output reads as at a position, if it is kept as one."""
        outputs = self._stored(step, with_elements=False)
        if type(outputs) is not tuple or port >= len(outputs):
            return None
        value = self.recorded_form(outputs[port])
        if type(value) is Version:
            return self._patched_variables[value.variable], value.number
        if type(value) is Alias and value.log.versions is not None:
            return value.log.versions, value.log.version_at(position)
        return None

    def touched_by(self, step: int) -> list[ResourceLog]:
        steps = self._touched_steps
        return self._touched_logs[bisect_left(steps, step) : bisect_left(steps, step + 1)]

    def steps_of(self, path: str, port: int | None = None) -> Sequence[int]:
        """Each step that ran a node, dead or alive, or that supplied one of its outputs."""
        instruction = self._by_path.get((path, (path, port) in self._fed))
        if instruction is None and port is None:
            instruction = self._by_path.get((path, True))
        return self._steps_of[instruction] if instruction else ()

    def last_step(self, path: str, position: int, port: int | None = None) -> int | None:
        steps = self.steps_of(path, port)
        count = bisect_left(steps, position)
        return steps[count - 1] if count else None

    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for path, _ in self._by_path))
