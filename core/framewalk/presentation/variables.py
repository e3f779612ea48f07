"""Variables in one form, whether they are in a run, a loaded model or a checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from framewalk.debug.moment import Moment
from framewalk.debug.steps import Step
from framewalk.engine.state import State
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.graph.calls import Body, Site
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType
from framewalk.ops.state.variables import variable_name
from framewalk.ops.values import Value, Variable

_UNSET = "Nothing has initialised it. Run its initialiser first, or feed its value."


@dataclass(frozen=True, eq=False)
class VariableEntry:
    name: str
    type: TensorType
    value: Callable[[], Value]
    why_missing: str = ""
    written_by: Step | None = None  # the last step of the run to write it
    initial: Value = None  # before the run, if it has been written since
    is_on_disk: bool = False  # so that `value` is slow

    def matches(self, words: list[str]) -> bool:
        states = f"{'missing' * bool(self.why_missing)} {'changed' * bool(self.written_by)}".split()
        return all(word in states or word in self.name.lower() for word in words)


def name_at(site: Site) -> str:
    attrs = site.node.attrs
    return variable_name(
        site.path, str(attrs.get("container", "")), str(attrs.get("shared_name", ""))
    )


def in_state(state: State, root: Body) -> list[VariableEntry]:
    """Also those of the graph that the state has yet to meet."""
    declared = [
        Site(root, node) for node in root.graph.nodes.values() if node.role is Role.VARIABLE
    ]
    unmet = [
        Variable(name_at(site), str(site.node.attrs.get("dtype")), site.node.attrs.get("shape"))
        for site in declared
    ]
    by_name = {variable.name: variable for variable in unmet} | state.variables
    return [_entry(by_name[name]) for name in sorted(by_name)]


def _entry(variable: Variable) -> VariableEntry:
    value = variable.value
    shape = value.shape if isinstance(value, np.ndarray) else variable.shape
    why_missing = (variable.why_missing or _UNSET) if value is None else ""
    return VariableEntry(
        variable.name, TensorType(variable.dtype, shape), lambda: value, why_missing
    )


def at(moment: Moment) -> list[VariableEntry]:
    recording = moment.recording
    entries = {entry.name: entry for entry in in_state(recording.initial, moment.requests.root)}
    for log in recording.logs:
        if log.kind == Variable.kind and (step := log.last_write(moment.position)) is not None:
            outline = log.value(moment.position, with_elements=False)
            kind = TensorType(log.dtype, getattr(outline, "shape", None))
            value = partial(log.value, moment.position)
            entries[log.name] = VariableEntry(
                log.name, kind, value, "", Step(recording, step), log.initial
            )
    return list(entries.values())


def in_checkpoint(checkpoint: Checkpoint) -> list[VariableEntry]:
    return [
        VariableEntry(name, kind, partial(checkpoint.read, name), is_on_disk=True)
        for name, kind in checkpoint.tensors.items()
    ]
