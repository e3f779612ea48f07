"""Readies a model for its first run, by restoring its variables and filling its tables.

TensorFlow gives up at the first fault. Here a fault travels on in place of the value, and
marks the variable or table that it reaches, so that it fails only a run that needs that one.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.engine.binding import Execute, any_dead
from framewalk.engine.code import Call, Code, FrameCode, Instruction, Routine
from framewalk.engine.machine import Machine
from framewalk.engine.request import Requests
from framewalk.engine.state import Sandbox, State
from framewalk.errors import FramewalkError, LimitError, OpError
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.model_file import ModelFile
from framewalk.formats.object_graphs import checkpoint_keys
from framewalk.graph.calls import Body
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Role, Trait
from framewalk.limits import MAX_RESTORING_STEPS
from framewalk.ops.context import RunContext
from framewalk.ops.files import restored
from framewalk.ops.state.variables import variable_name
from framewalk.ops.strings.tables import MutableTable
from framewalk.ops.values import Ref, Resource, Value, Variable
from framewalk.runtimes.runtime import Runtime

NOT_SAVED = "The checkpoint does not hold it. Run its initialiser first, or feed its value."


@dataclass(frozen=True)
class _Fault:
    """Stands for one value that could not be had, or for all the outputs of a node."""

    reason: str

    def __getitem__(self, _port: int) -> "_Fault":
        return self


class _ReadOnly(Sandbox):
    """A sandbox that grants no writing."""

    def writable(self, name: bytes) -> Path:
        raise OpError("Loading a model writes no file. Run this op yourself if you want it to.")


def loaded_state(
    file: ModelFile, root: Body, sandbox: Sandbox, runtime: Runtime | None = None
) -> State:
    restorer = _Restorer(file, Requests(root, runtime=runtime), sandbox)
    reason = file.missing_weights
    variables = [node.name for node in file.graph.nodes.values() if node.role is Role.VARIABLE]
    if file.is_restored_by_object:  # first, since the init op may read them
        restorer.run(variables, {})
        restorer.restore_by_object(file)
        restorer.restore_tables(file)
    for run in file.initialisers:
        reason = restorer.run(run.targets, run.feeds) or reason
    if file.initialisers or file.is_restored_by_object or reason:
        restorer.run(variables, {})
        if not reason:
            restorer.restore_by_object(file)
        for variable in restorer.state.variables.values():
            if variable.value is None:
                variable.why_missing = variable.why_missing or reason or NOT_SAVED
    restorer.state.is_loading = False
    return restorer.state


class _Restorer:
    """Does a model's initialising runs, and marks what each fault leaves unready."""

    def __init__(self, file: ModelFile, requests: Requests, sandbox: Sandbox) -> None:
        self.state = State(is_loading=True)
        self._missing_weights = file.missing_weights
        self._requests = requests  # not the model's, since their plans are changed
        self._sandbox = _ReadOnly(sandbox.model_folder, sandbox.granted_folder)
        self._steps = count()
        # An old graph has a restore op for each variable, which must not each parse the index.
        self._open = cache(partial(Checkpoint, resolve=self._sandbox.readable))

    def run(self, targets: Iterable[str], feeds: Mapping[str, bytes]) -> str:
        """Why the run as a whole could not be done, if so."""
        self._steps = count()
        try:
            request = self._requests.make((), feeds, targets)
            self._make_tolerant(request.routine.code)
            machine = Machine(request, self.state, self._sandbox)
            machine.advance()
            machine.results()
        except FramewalkError as error:
            return f"Loading the model failed: {error}"
        return ""

    def restore_by_object(self, file: ModelFile) -> None:
        """Fill the variables that the restore op never came to."""
        variables = self.state.variables.items()
        missed = {name: it for name, it in variables if it.value is None and not it.why_missing}
        for name, key in self._keys(file).items() if missed else ():
            node = file.graph.nodes.get(name)
            if (
                node is None
                or node.role is not Role.VARIABLE
                or node.output_dtypes != ("resource",)
            ):
                continue
            shared = variable_name(name, node.attrs["container"], node.attrs["shared_name"])
            if variable := missed.get(shared):
                try:
                    variable.value = self._saved(file, key, variable.dtype)
                except FramewalkError as error:
                    variable.why_missing = error.message

    def restore_tables(self, file: ModelFile) -> None:
        """Fill the mutable tables, which would otherwise pass for empty."""
        keys = self._keys(file)
        for node in file.graph.nodes.values():
            is_handle = file.graph.output_dtypes(node) == ("resource",)
            if not is_handle or node.role not in (Role.TABLE, Role.COMPUTE):
                continue
            table = None
            try:
                machine = Machine(self._requests.make([node.name], {}), self.state, self._sandbox)
                machine.advance()
                (table,) = machine.results()
                if not isinstance(table, MutableTable):
                    continue
                if node.name not in keys:
                    raise OpError("Its entries cannot be read. Copy the checkpoint again.")
                table.fill(
                    self._saved(file, f"{keys[node.name]}-keys", table.declared.key_dtype),
                    self._saved(file, f"{keys[node.name]}-values", table.declared.value_dtype),
                )
            except FramewalkError as error:
                self._mark(table, error.message)

    def _keys(self, file: ModelFile) -> dict[str, str]:
        with suppress(FramewalkError):
            if file.objects and file.checkpoint:
                checkpoint = self._open(os.fsencode(file.checkpoint))
                return checkpoint_keys(file.graph, file.objects, checkpoint)
        return {}

    def _saved(self, file: ModelFile, key: str, dtype: str) -> Array:
        return restored(self._open(os.fsencode(file.checkpoint or "")), key.encode(), b"", dtype)

    def _make_tolerant(self, code: Code) -> None:
        for item in code:
            if isinstance(item, FrameCode):
                self._make_tolerant(item.code)
            elif isinstance(item, Call):
                item.routine = cache(partial(self._tolerant_routine, item.routine))
            elif not item.site.body.calls_functions(item.site.node):
                item.execute = partial(self._step, item, item.execute)

    def _tolerant_routine(self, plan: Callable[[int], Routine], callee: int) -> Routine:
        routine = plan(callee)
        self._make_tolerant(routine.code)
        return routine

    def _step(
        self, step: Instruction, execute: Execute, inputs: list[Value], context: RunContext
    ) -> Any:
        if next(self._steps) > MAX_RESTORING_STEPS:
            raise LimitError(
                f"It takes over {MAX_RESTORING_STEPS:,} steps. Check for an endless loop."
            )
        node = step.site.node
        fault = next((value for value in inputs if isinstance(value, _Fault)), None)
        if fault is not None and node.role is Role.SWITCH and fault is inputs[1]:
            raise OpError(fault.reason)  # neither branch is right, and a loop would never end
        if fault is None:
            try:
                if Trait.RESTORES in node.traits and not any_dead(inputs) and not step.is_feed:
                    return self._restore(node, *inputs)
                return execute(inputs, context)
            except FramewalkError as error:
                fault = _Fault(f"Loading it failed at {step.path}: {error.message}")
        has_outputs = node.signature is not None and node.signature.outputs
        if inputs and (Trait.CHANGES_VARIABLE in node.traits or not has_outputs):
            self._mark(inputs[0], fault.reason)
        return fault

    def _restore(self, node: Node, prefix: Value, names: Value, specs: Value = b"") -> list[Value]:
        values: list[Value] = []
        wanted = zip(np.ravel(names), np.ravel(specs), node.output_dtypes, strict=True)
        for name, spec, dtype in wanted:
            try:
                values.append(restored(self._open(prefix.item()), name, spec, dtype or ""))
            except FramewalkError as error:
                values.append(_Fault(self._missing_weights or error.message))
        return values

    def _mark(self, target: Value, reason: str) -> None:
        resource = target.resource if isinstance(target, Ref) else target
        if isinstance(resource, Variable):
            resource.value, resource.why_missing = None, reason
        elif isinstance(resource, Resource):
            for name, held in self.state.resources.items():
                if held is resource:
                    self.state.unready[name] = f"The {resource} is not ready. {reason}"
