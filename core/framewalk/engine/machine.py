"""The one executor. A plain run and the debugger differ only in having a recorder."""

import sys
import zlib
from collections.abc import Callable, Container
from pathlib import Path
from typing import Protocol

import numpy as np

from framewalk.cancellation import Cancelled, current_token
from framewalk.engine.activations import (
    Activation,
    CallActivation,
    LoopActivation,
    new_slots,
    open_call,
)
from framewalk.engine.allocator import tune_allocator
from framewalk.engine.binding import Outputs, dereferenced
from framewalk.engine.code import Call, FrameCode, Instruction
from framewalk.engine.delegation import with_offer
from framewalk.engine.overwriting import Overwriter
from framewalk.engine.request import Request
from framewalk.engine.state import Sandbox, State
from framewalk.errors import FramewalkError, LimitError, OpError
from framewalk.ops.context import R
from framewalk.ops.pool import computing
from framewalk.ops.subnormals import NOT_FLUSHED_NOTE, can_flush_subnormals
from framewalk.ops.values import DEAD, Access, Resource, Value


class Recorder(Protocol):
    """What the machine tells of a run, as it goes."""

    def step(self, instruction: Instruction, outputs: Outputs | None) -> bool:
        """Note a step, whose outputs are None if it failed. True asks the machine to stop."""

    def open_frame(self, name: str, is_loop: bool) -> None: ...

    def next_iteration(self) -> None: ...

    def close_frame(self) -> None: ...

    def access(self, resource: Resource, access: Access, slot: int, value: Value) -> None: ...

    def printed(self, text: str) -> None: ...

    def delegated(self, runtime: str) -> None: ...

    def start_clock(self) -> None: ...


class Machine:
    """One run, which can stop after any step and go on later. It is its kernels' `RunContext`."""

    def __init__(
        self, request: Request, state: State, sandbox: Sandbox, recorder: Recorder | None = None
    ) -> None:
        tune_allocator()
        self.request = request
        self.state = state
        self.sandbox = sandbox
        self.recorder = recorder
        self.replaying = False
        self.fault: FramewalkError | None = None
        self.computed_by: dict[str, str] = {}  # the runtime of each node that another computed
        self._top = Activation("", request.routine.code, new_slots(request.routine, request.feeds))
        self._stack = [self._top]
        self._overwriter, self._may_overwrite = Overwriter(), True
        self._current: Instruction | None = None
        self._outputs: Outputs = ()  # of the step after which it last stopped

    @property
    def is_over(self) -> bool:
        return not self._stack or self.fault is not None

    def advance(self, steps: int = sys.maxsize, stops: Container[str] = ()) -> None:
        """Run until `steps` are done, a node in `stops` is, the run ends, or it sets `fault`.

        If it is cancelled, it can go on later from the step that it gave up.
        """
        computing(lambda: self._advance(steps, stops))

    def _advance(self, steps: int, stops: Container[str]) -> None:
        try:
            if self._current is None and not can_flush_subnormals():
                self.emit(NOT_FLUSHED_NOTE)
            while steps and self._stack and self.fault is None:
                steps = self._run_code(self._stack[-1], steps, stops)
        except Exception as error:
            self._fail(error)

    def _run_code(self, frame: Activation, steps: int, stops: Container[str]) -> int:
        """The hot loop. Returns how many steps may still be done."""
        code, slots = frame.code, frame.slots
        record = self.recorder.step if self.recorder is not None else None
        token = current_token()
        for index in range(frame.next, len(code)):
            if token.is_cancelled:
                frame.next = index
                raise Cancelled
            item = code[index]
            if type(item) is not Instruction:
                frame.next = index  # planning its function may be cancelled
                self._open(item, slots)  # type: ignore[arg-type]
                frame.next = index + 1
                return steps
            self._current = item
            if item.stretch is not None and record is None:
                frame.next = index  # in case it is cancelled
                if done := item.stretch(slots, self, self.computed_by):
                    frame.next += done
                    return steps
            outputs: Outputs
            for gate in item.gates:
                if slots[gate] is DEAD:
                    outputs = DEAD
                    break
            else:
                inputs = []  # a comprehension would cost a call
                for slot, port in item.inputs:
                    inputs.append(slots[slot][port])
                try:
                    outputs = item.execute(inputs, self)
                except (Cancelled, KeyboardInterrupt):
                    frame.next = index
                    raise
            slots[item.slot] = outputs
            for slot in item.frees:
                slots[slot] = None
            if record is not None:
                steps -= 1
                if record(item, outputs) or not steps or item.path in stops:
                    frame.next, self._outputs = index + 1, outputs
                    if frame is self._top and frame.next == len(code):
                        self._stack.pop()
                    return 0
        self._end_of_code(frame)
        return steps

    def _open(self, item: FrameCode | Call, slots: list[Value]) -> None:
        opened: Activation | None
        if isinstance(item, FrameCode):
            opened = LoopActivation(item, slots)
        else:
            self._current = item.step
            opened = open_call(item, slots)
            for slot in item.frees:
                slots[slot] = None
        if opened is not None:
            self._stack.append(opened)
            if self.recorder is not None:
                self.recorder.open_frame(opened.name, opened.is_loop)

    def _end_of_code(self, frame: Activation) -> None:
        if isinstance(frame, CallActivation):
            self._current = frame.call.step
        iteration, frame.next = frame.iteration, len(frame.code)  # in case it is cancelled
        if not frame.carry_on():
            self._stack.pop()
            if self.recorder is not None and frame is not self._top:
                self.recorder.close_frame()
        elif self.recorder is not None and frame.iteration != iteration:
            self.recorder.next_iteration()

    def _fail(self, error: Exception) -> None:
        assert self._current is not None
        if isinstance(error, FramewalkError):
            self.fault = with_offer(error, self._current.site.node)
        else:  # NumPy's own refusals
            self.fault = (
                LimitError("The computer has run out of memory. Try smaller inputs.")
                if isinstance(error, MemoryError)
                else OpError(f"{self._current.site.node.op} failed on these inputs: {error}")
            )
            self.fault.__cause__ = error
        self.fault.node = self.fault.node or self._current.path
        if self.recorder is not None:
            self.recorder.step(self._current, None)

    def repeat(self, instruction: Instruction, inputs: list[Value]) -> Outputs:
        """Do a step that changes no state on other inputs, outside any run. They stay whole."""
        self._current, self._may_overwrite = instruction, False
        return computing(lambda: instruction.execute(inputs, self))

    def replace_output(self, port: int, value: Value) -> Outputs:
        """Change one output of the step just done. Returns all of its outputs."""
        assert self._current is not None and isinstance(self._outputs, tuple)
        self._outputs = (*self._outputs[:port], value, *self._outputs[port + 1 :])
        frame = self._stack[-1] if self._stack else self._top
        frame.slots[self._current.slot] = self._outputs
        return self._outputs

    def results(self) -> list[Value]:
        """The fetched values of a run that is over."""
        if self.fault is not None:
            raise self.fault
        values = []
        for tensor, address in zip(self.request.fetches, self.request.routine.returns, strict=True):
            assert address is not None
            value = self._top.slots[address[0]][address[1]]
            if value is DEAD or value is None:  # None comes from another branch of an If
                end = "the Merge below it" if value is DEAD else "a result of the conditional"
                message = (
                    "This output is dead: it lies in a branch that was not taken. "
                    f"Fetch {end}, or change the predicate's inputs."
                )
                raise OpError(message, tensor.node)
            try:
                values.append(dereferenced(value))
            except OpError as error:
                raise OpError(error.message, tensor.node) from None
        return values

    @property
    def overwriter(self) -> Overwriter | None:
        """None if there is a recorder, which is shown every value."""
        if self.recorder is not None or self._current is None or not self._may_overwrite:
            return None
        self._overwriter.spare_inputs = self._current.spare_inputs
        self._overwriter.is_continued = self._current.is_continued
        return self._overwriter

    # RunContext

    @property
    def node(self) -> str:
        assert self._current is not None
        return self._current.path

    @property
    def iteration(self) -> int:
        return self._stack[-1].iteration if self._stack else 0

    @property
    def is_loading(self) -> bool:
        return self.state.is_loading

    def shared(self, name: str, create: Callable[[], R]) -> R:
        if name in self.state.unready:
            raise OpError(self.state.unready[name])
        if name not in self.state.resources:
            self.state.resources[name] = create()
        return self.state.resources[name]  # type: ignore[return-value]

    def log(self, resource: Resource, access: Access, slot: int = 0, value: Value = None) -> None:
        if self.recorder is not None:
            self.recorder.access(resource, access, slot, value)

    def random(self, *seeds: int) -> np.random.Generator:
        place = [zlib.crc32(self.node.encode()), *(frame.iteration for frame in self._stack)]
        return np.random.default_rng([self.state.runs, *place, *(seed % 2**64 for seed in seeds)])

    def readable(self, path: bytes) -> Path:
        return self.sandbox.readable(path)

    def writable(self, path: bytes) -> Path:
        return self.sandbox.writable(path)

    def note_runtime(self, name: str) -> None:
        self.computed_by[self.node] = name
        if self.recorder is not None:
            self.recorder.delegated(name)

    def start_clock(self) -> None:
        if self.recorder is not None:
            self.recorder.start_clock()

    def emit(self, text: str) -> None:
        if self.recorder is not None:
            self.recorder.printed(text)
        else:
            print(text, file=sys.stderr)
