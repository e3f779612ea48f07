"""A recorded run, worked out again from other values at some of its tensors."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.matching.traces import Computed, RunTrace
from framewalk.debug.provenance import (
    Origin,
    Write,
    as_of,
    is_row_wise,
    slots_read,
    sources,
    start_within,
    value_of,
)
from framewalk.debug.steps import Output
from framewalk.dtypes import Array
from framewalk.engine.machine import Machine
from framewalk.engine.state import Sandbox
from framewalk.errors import FramewalkError
from framewalk.graph.traits import Role
from framewalk.ops.values import Value

_BYTES_KEPT = 64 * 2**20
_VALUES_KEPT = 4096

Supply = Callable[[], Array]  # gives real numbers in the tensor's order, so none need be kept


class Replay:
    """Loops and branches go as they did. An op that has state, or now fails, gives what it gave."""

    def __init__(self, trace: RunTrace) -> None:
        self._trace, spec = trace, trace.run.spec
        self._machine = Machine(spec.request, spec.state.copy(), Sandbox())
        self._given: dict[Computed, Supply] = {}
        self._derived: set[Computed] = set()  # worked out, and not outdated since
        self._kept: OrderedDict[Computed, Value] = OrderedDict()
        self._bytes = 0

    def give(self, tensor: Computed, supply: Supply | None) -> None:
        if supply is None:
            self._given.pop(tensor, None)
        else:
            self._given[tensor] = supply
        pending = [tensor]
        for outdated in pending:
            self._forget(outdated)
            self._derived.discard(outdated)
            later = [it for it in outdated.readers if it in self._derived]
            self._derived.difference_update(later)
            pending += later

    @contextmanager
    def supposing(self, tensor: Computed, supply: Supply | None) -> Iterator[None]:
        before = self._given.get(tensor)
        self.give(tensor, supply)
        try:
            yield
        finally:
            self.give(tensor, before)

    def is_at_hand(self, tensor: Computed) -> bool:
        return tensor in self._given or tensor in self._derived

    def value(self, wanted: Computed) -> Value:
        values: dict[Computed, Value] = {}
        uses, needed = {wanted: 1}, [wanted]
        for tensor in needed:
            if tensor in self._kept:
                self._kept.move_to_end(tensor)
                values[tensor] = self._kept[tensor]
            elif tensor not in self._given:
                needed += [it for it in tensor.sources if it not in uses]
                uses.update({it: uses.get(it, 0) + 1 for it in tensor.sources})
        for tensor in sorted((it for it in needed if it not in values), key=lambda it: it.index):
            check_cancelled()
            if supply := self._given.get(tensor):
                values[tensor] = tensor.stored(supply())
            else:
                values[tensor] = self._derive(tensor, values)
                self._derived.add(tensor)
                for source in tensor.sources:
                    uses[source] -= 1
                    if not uses[source]:
                        del values[source]
            self._keep(tensor, values[tensor])
        return values[wanted]

    def _derive(self, tensor: Computed, values: dict[Computed, Value]) -> Value:
        if tensor.sources and tensor.dtype and not isinstance(tensor.origin, np.ndarray):
            with suppress(FramewalkError, ValueError, IndexError):
                value = self._again(tensor.origin, partial(self._input, values))
                if isinstance(value, np.ndarray) and value.size == np.prod(tensor.shape):
                    return value.reshape(tensor.shape)
        return tensor.recorded()

    def _again(self, origin: Origin, read: Callable[[Origin], Value]) -> Value:
        step = origin.step
        if isinstance(origin, Write):
            if origin.log.kind == "variable" or not is_row_wise(step):
                return None
            whole = sources(origin)[-1]
            start = start_within(origin, whole)
            return read(whole).reshape(-1)[start : start + origin.value.size]
        if slots := slots_read(origin):
            if not is_row_wise(step):
                return None
            return np.concatenate([read(it).reshape(-1) for it in slots if it])
        signature = step.site.node.signature
        if step.recording.touched_by(step.index) or (signature and signature.is_stateful):
            return None
        inputs = [read(as_of(step.index, it)) for it in step.inputs() if it]
        if not all(isinstance(it, np.ndarray) for it in inputs):
            return None
        return self._machine.repeat(step.recording.instructions[step.index], inputs)[origin.port]

    def _input(self, values: dict[Computed, Value], origin: Origin) -> Value:
        tensor = self._trace.of(origin)
        if tensor in values and tensor.dtype and isinstance(origin, Output):
            return values[tensor].reshape(origin.value_at(origin.position, False).shape)
        if tensor in values:
            return values[tensor]
        if origin.step.role is Role.CONSTANT and isinstance(origin, Output):
            # The array itself and not a view, since a kernel knows its weights by identity.
            return (origin.step.recording.outputs(origin.step.index) or ())[origin.port]
        return value_of(origin)

    def _keep(self, tensor: Computed, value: Value) -> None:
        self._kept[tensor] = value
        self._bytes += getattr(value, "nbytes", 0)
        while len(self._kept) > _VALUES_KEPT or (self._bytes > _BYTES_KEPT and len(self._kept) > 4):
            self._forget(next(iter(self._kept)))

    def _forget(self, tensor: Computed) -> None:
        self._bytes -= getattr(self._kept.pop(tensor, None), "nbytes", 0)
