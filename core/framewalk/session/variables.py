"""The variables that one run leaves for the next."""

import numpy as np

from framewalk.debug.versions import count_offending
from framewalk.engine.state import State
from framewalk.loaded_model import LoadedModel
from framewalk.ops.values import Value
from framewalk.session.events import Event, Events

_BLOCK_ELEMENTS = 2**20


def _differ(new: Value, old: Value) -> bool:
    """In blocks, since either may be a table that is larger than the memory to spare."""
    if new is old:
        return False
    if getattr(new, "size", 0) <= _BLOCK_ELEMENTS or np.shape(old) != new.shape:
        return not np.array_equal(new, old)
    parts = (it if len(it) == 1 else np.array_split(it, 2) for it in (new, old))
    return any(map(_differ, *parts))


class CarriedVariables:
    """The variables, tables and random streams as the last finished run left them."""

    def __init__(self, model: LoadedModel, events: Events) -> None:
        self._model, self._events = model, events
        self._state: State | None = None
        self.changed: list[str] = []  # by the last recorded run

    @property
    def are_as_loaded(self) -> bool:
        return self._state is None

    @property
    def state(self) -> State:
        """For a run to change in place."""
        if self._state is None:
            self._state = self._model.loaded_state.copy()
        return self._state

    def snapshot(self) -> State:
        """A state that nothing will change, for a recording to start from."""
        return self._model.loaded_state if self._state is None else self._state.copy()

    def keep(self, before: State, after: State) -> None:
        self._state = after.copy()
        self._state.runs += 1
        old: dict[str, Value] = {name: it.value for name, it in before.variables.items()}
        pairs = ((name, it.value, old.get(name, ())) for name, it in after.variables.items())
        self.changed = [name for name, new, was in pairs if _differ(new, was)]
        self._events.emit(Event.VARIABLES)

    def changed_to_nan(self) -> list[str]:
        variables = self.state.variables
        return [it for it in self.changed if count_offending(variables[it].value, np.isnan)]

    def reset(self) -> None:
        self._state, self.changed = None, []
        self._events.emit(Event.VARIABLES)
