"""Variables in one form, whether they are in a run, a loaded model or a checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from framewalk.debug.moment import Moment
from framewalk.debug.steps import Step
from framewalk.engine.state import State
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.locating import checkpoint_prefix
from framewalk.graph.calls import Body, Site
from framewalk.graph.traits import Role
from framewalk.graph.types import TensorType
from framewalk.ops.state.variables import name_at
from framewalk.ops.values import Value, Variable

_UNSET = "Nothing has initialised it. Run its initialiser first, or feed its value."


@dataclass(frozen=True, eq=False)
class VariableEntry:
    """One line of a list of variables."""

    name: str
    type: TensorType
    value: Callable[[], Value]
    why_missing: str = ""
    written_by: Step | None = None  # the last step of the run to write it
    initial: Value = None  # before the run, if it has been written since
    is_on_disk: bool = False  # so that `value` is slow

    checkpoint_prefix = staticmethod(checkpoint_prefix)

    def matches(self, words: list[str]) -> bool:
        states = f"{'missing' * bool(self.why_missing)} {'changed' * bool(self.written_by)}".split()
        return all(word in states or word in self.name.lower() for word in words)

    @classmethod
    def in_state(cls, state: State, root: Body) -> "list[VariableEntry]":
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

    @classmethod
    def at(cls, moment: Moment) -> "list[VariableEntry]":
        recording = moment.recording
        entries = {
            entry.name: entry for entry in cls.in_state(recording.initial, moment.requests.root)
        }
        for log in recording.logs:
            if log.kind == Variable.kind and (step := log.last_write(moment.position)) is not None:
                outline = log.value(moment.position, with_elements=False)
                kind = TensorType(log.dtype, getattr(outline, "shape", None))
                value = partial(log.value, moment.position)
                entries[log.name] = cls(
                    log.name, kind, value, "", Step(recording, step), log.initial
                )
        return list(entries.values())

    @classmethod
    def in_checkpoint(cls, prefix: Path) -> "list[VariableEntry]":
        checkpoint = Checkpoint(prefix)
        return [
            cls(name, kind, partial(checkpoint.read, name), is_on_disk=True)
            for name, kind in checkpoint.tensors.items()
        ]


def _entry(variable: Variable) -> VariableEntry:
    value = variable.value
    shape = value.shape if isinstance(value, np.ndarray) else variable.shape
    why_missing = (variable.why_missing or _UNSET) if value is None else ""
    return VariableEntry(
        variable.name, TensorType(variable.dtype, shape), lambda: value, why_missing
    )
