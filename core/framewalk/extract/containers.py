"""Nodes that remake recorded values as they stood at one position of a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framewalk.debug.logs import ResourceLog
from framewalk.debug.recording import Recording
from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.dtypes import Array
from framewalk.errors import UnsupportedError
from framewalk.extract.draft import PartDraft
from framewalk.extract.state import add_unset_list, add_value, contents_of, fill, forward, stacked
from framewalk.formats.graph_defs import proto_of
from framewalk.graph.nodes import Node
from framewalk.ops.state.tensor_list import TensorList
from framewalk.ops.strings.tables import LookupTable, MutableTable
from framewalk.ops.values import Access, Resource, Value, Variable
from framewalk.schemas import message_class

_TABLE_WRITES = ("InitializeTable", "LookupTableImport", "LookupTableInsert", "LookupTableRemove")


def array_version(log: ResourceLog, recording: Recording) -> str:
    """The ending of the ops that work on a TensorArray."""
    return "V2" if Step(recording, log.created_at).op.endswith("V2") else "V3"


class Remaker:
    """Each resource is made once, and its handle is given out only when it is filled."""

    def __init__(self, draft: PartDraft, run: Run, position: int) -> None:
        self.feeds: dict[str, Array] = {}
        self.handles: dict[ResourceLog, str] = {}
        self._draft = draft
        self._run = run
        self._recording = run.recording
        self._position = position

    def fed(self, name: str, value: Array, dtype: str) -> str:
        """A placeholder with exactly this name."""
        self.feeds[f"{name}:0"] = value
        return self._draft.placeholder(name, dtype, value.shape)

    def value(self, name: str, value: Value, dtype: str) -> str:
        if isinstance(value, Resource):  # a gradient's stack may hold arrays
            value = self._recording.log_of(value)
        if isinstance(value, ResourceLog):
            return self.handle(value, is_ref=False)
        if isinstance(value, TensorList):
            slots = [slot for slot, item in enumerate(value) if item is not None]
            if (items := stacked([value[slot] for slot in slots])) is not None:
                return self._draft.add(
                    "TensorListScatterIntoExistingList",
                    f"{name}/list",
                    add_unset_list(self._draft, name, value),
                    self.fed(self._draft.fresh(f"{name}/items"), items, value.dtype),
                    self._draft.constant(f"{name}/slots", slots, "int32"),
                    element_dtype=value.dtype,
                )
        return add_value(self._draft, name, value, dtype)

    def handle(self, log: ResourceLog, is_ref: bool) -> str:
        if log in self.handles:
            return self.handles[log]
        if log.kind == "TensorArray":
            self._array_family(log)
            return self.handles[log]
        if log.kind == "variable":
            handle, after = self._variable(log, is_ref)
        elif log.kind == "table":
            handle, after = self._table(log)
        elif log.kind == "stack":
            handle, after = self._stack(log)
        else:
            raise UnsupportedError(f"A graph cannot remake {log}. Export another node.")
        self.handles[log] = forward(self._draft, f"{handle}/ready", handle, after)
        return self.handles[log]

    def _name(self, log: ResourceLog) -> str:
        """Shared names may hold letters that the name of a node may not."""
        letters = (it if it.isascii() and (it.isalnum() or it in "_./") else "_" for it in log.name)
        return "before/" + "".join(letters)

    def _like(self, node: Node, name: str, *inputs: str, after: Sequence[str] = ()) -> str:
        proto = message_class("NodeDef")(name=self._draft.fresh(name), op=node.op)
        proto.input[:] = [*inputs, *(f"^{it}" for it in after)]
        for key in (key for key in proto_of(node).attr if not key.startswith("_")):
            proto.attr[key].CopyFrom(proto_of(node).attr[key])
        return self._draft.put(proto)

    def _again(self, step: Step, name: str, *given: str, after: Sequence[str] = ()) -> str:
        """A step's node, with `given` as its first inputs and the recorded values as the rest."""
        node = step.site.node
        rest = [
            self.value(f"{name}/input_{index}", source.value_at(step.index), dtype or "")
            for index, (source, dtype) in enumerate(
                zip(step.inputs(), node.input_dtypes, strict=True)
            )
            if source and index >= len(given)
        ]
        return self._like(node, name, *given, *rest, after=after)

    def _variable(self, log: ResourceLog, is_ref: bool) -> tuple[str, list[str]]:
        value, dtype = log.value(self._position), log.dtype or ""
        known = self._run.state.variables.get(log.name)
        shape = value.shape if isinstance(value, np.ndarray) else known.shape if known else None
        op = "VariableV2" if is_ref else "VarHandleOp"
        handle = self._draft.add(
            op, self._name(log), dtype=dtype, shape=shape, shared_name=log.name
        )
        if value is None:
            return handle, []
        return handle, [fill(self._draft, handle, Variable(log.name, dtype, shape, value))]

    def _table(self, log: ResourceLog) -> tuple[str, list[str]]:
        """A recording has no log of a table's entries, so the graph repeats the writes."""
        resources = self._run.state.resources
        key, table = next(
            (key, it)
            for key, it in resources.items()
            if isinstance(it, LookupTable) and it.name == log.name
        )
        key_dtype, value_dtype, value_shape = table.declared
        shape: dict[str, Any] = {"value_shape": value_shape} if value_shape else {}
        op = "MutableHashTable" if isinstance(table, MutableTable) else "HashTable"
        handle = self._draft.add(
            op + "OfTensors" * bool(value_shape) + "V2" * (table.handle_shape == ()),
            self._name(log),
            key_dtype=key_dtype,
            value_dtype=value_dtype,
            **shape,
        )
        initial = self._recording.initial.resources.get(key)
        after = [fill(self._draft, handle, initial)] if initial and contents_of(initial) else []
        for index, instruction in enumerate(self._recording.instructions[: self._position]):
            if instruction.site.node.op.startswith(_TABLE_WRITES):
                step = Step(self._recording, index)
                target = step.inputs()[0]
                if not step.is_dead and target and target.resource is log:
                    after = [self._again(step, f"{handle}/step_{index}", handle, after=after)]
        return handle, after

    def _stack(self, log: ResourceLog) -> tuple[str, list[str]]:
        made = Step(self._recording, log.created_at)
        handle, after = self._again(made, self._name(log)), list[str]()
        version, dtype = made.op.removeprefix("Stack"), log.dtype or ""
        events = log.events(self._position)
        depth = sum(1 if event.access is Access.WRITE else -1 for event in events)
        for slot, value in enumerate(log.values(self._position)[:depth]):
            item = self.value(f"{handle}/item_{slot}", value, dtype)
            push = f"StackPush{version}", f"{handle}/push_{slot}", handle, item
            after = [self._draft.add(*push, after=after, T=dtype)]
        if self._is_closed(log):
            after = [
                self._draft.add(f"StackClose{version}", f"{handle}/close", handle, after=after)
            ]
        return handle, after

    def _is_closed(self, log: ResourceLog) -> bool:
        pairs = zip(log.steps, log.accesses, strict=True)
        return any(access == Access.CLOSE and step < self._position for step, access in pairs)

    def _forward_array(self, log: ResourceLog) -> ResourceLog | None:
        """The array that this one holds the gradients of."""
        made = Step(self._recording, log.created_at)
        source = made.inputs()[0] if made.op.startswith("TensorArrayGrad") else None
        return source.resource if source else None

    def _array_family(self, log: ResourceLog) -> None:
        """An array and its gradient arrays, which the graph finds through it."""
        while first := self._forward_array(log):
            log = first
        later = [
            (it, self._forward_array(it))
            for it in self._recording.logs
            if it.kind == "TensorArray" and log.created_at < it.created_at < self._position
        ]
        made = {log: self._again(Step(self._recording, log.created_at), self._name(log))}
        flow = self._fill_array(
            log, made[log], self._draft.constant(f"{made[log]}/flow", 0, "float32")
        )
        for gradient, source in later:
            if source in made:
                step = Step(self._recording, gradient.created_at)
                made[gradient] = self._again(step, self._name(gradient), made[source], flow)
                flow = self._fill_array(gradient, made[gradient], flow)
        for member, handle in made.items():
            self.handles[member] = forward(self._draft, f"{handle}/ready", handle, [flow])

    def _fill_array(self, log: ResourceLog, handle: str, flow: str) -> str:
        """Repeat the writes and then the reads, which clear slots. Returns the last flow."""
        draft, dtype, version = self._draft, log.dtype or "", array_version(log, self._recording)
        values = {i: it for i, it in enumerate(log.values(self._position)) if it is not None}
        if (items := stacked(list(values.values()))) is not None:
            slots = draft.constant(f"{handle}/slots", list(values), "int32")
            source = self.fed(draft.fresh(f"{handle}/items"), items, dtype)
            inputs = handle, slots, source, flow
            flow = draft.add(f"TensorArrayScatter{version}", f"{handle}/scatter", *inputs, T=dtype)
        for slot, value in values.items() if items is None else ():
            index = draft.constant(f"{handle}/index_{slot}", slot, "int32")
            inputs = handle, index, self.value(f"{handle}/item_{slot}", value, dtype), flow
            flow = draft.add(
                f"TensorArrayWrite{version}", f"{handle}/write_{slot}", *inputs, T=dtype
            )
        after = []
        for slot in sorted({e.slot for e in log.events(self._position) if e.access > Access.WRITE}):
            index = draft.constant(f"{handle}/read_index_{slot}", slot, "int32")
            read = f"TensorArrayRead{version}", f"{handle}/read_{slot}", handle, index, flow
            after.append(draft.add(*read, dtype=dtype))
        if self._is_closed(log):
            close = f"TensorArrayClose{version}", f"{handle}/close", handle
            after = [draft.add(*close, after=[flow, *after])]
        return draft.add("Identity", f"{handle}/filled", flow, after=after, T="float32")
