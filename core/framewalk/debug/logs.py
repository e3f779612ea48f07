"""What has happened to each TensorArray, list, stack and variable, stamped with the step."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from framewalk.debug.store import ValueStore
from framewalk.debug.versions import Versions
from framewalk.dtypes import Array
from framewalk.ops.values import Access, Patch, Resource, Value, Variable


class SlotState(IntEnum):
    """What has last happened to one slot of an array."""

    UNWRITTEN = 0
    WRITTEN = 1
    READ = 2
    CLEARED = 3


class LoggedAccess(NamedTuple):
    """One thing that a step did to a resource."""

    step: int
    access: Access
    slot: int


class ResourceLog:
    """Stands for its resource wherever the debugger shows a handle. A variable has one slot."""

    def __init__(self, resource: Resource, store: ValueStore, initial: Value = None) -> None:
        self.name = resource.name  # of the node that made it, or of the variable
        self.kind = resource.kind
        self.is_variable = isinstance(resource, Variable)
        self.dtype: str | None = getattr(resource, "dtype", None)
        self.initial = initial  # a variable's value before the run
        self.created_at = -1  # the step; -1 for what was there before the run
        self.initial_size = 0
        self.steps = array("q")
        self.accesses = array("b")
        self.slots = array("q")
        self._values = array("q")  # indices in the store, for writes
        self._store = store
        self.versions = Versions(store, initial) if self.is_variable else None  # one for each row

    def __repr__(self) -> str:
        return f"{self.kind} {self.name}"

    def append(
        self, step: int, access: Access, slot: int, value: Value, patch: Patch | None = None
    ) -> bool:
        """`patch` is how a variable came by its value. Returns whether that alone was kept."""
        if access is Access.CREATE:
            self.created_at, self.initial_size = step, slot
            return False
        self.steps.append(step)
        self.accesses.append(access)
        self.slots.append(slot)
        if self.versions is not None:
            return self.versions.add(value, patch)
        self._values.append(len(self._store))
        if access is Access.WRITE:
            self._store.add((value,))
        return False

    def forget(self, step: int) -> None:
        """Take back what the last step did."""
        count = bisect_left(self.steps, step)
        for column in (self.steps, self.accesses, self.slots, self._values):
            del column[count:]
        if self.versions is not None:
            self.versions.truncate(count)

    def version_at(self, position: int) -> int:
        """The number of a variable's version. Only writes to a variable are logged."""
        return bisect_left(self.steps, position) - 1

    def _columns(self, position: int) -> tuple[Array, Array]:
        """The accesses and slots before a position."""
        count = bisect_left(self.steps, position)
        return np.array(self.accesses[:count]), np.array(self.slots[:count])

    def events(self, position: int, slot: int | None = None) -> list[LoggedAccess]:
        """Everything before a position, or only what touched one slot."""
        accesses, slots = self._columns(position)
        chosen = (accesses != Access.CLOSE) & (slot is None or slots == slot)
        return [self._event(row) for row in np.flatnonzero(chosen).tolist()]

    def events_of(self, step: int) -> Iterator[LoggedAccess]:
        return map(
            self._event, range(bisect_left(self.steps, step), bisect_left(self.steps, step + 1))
        )

    def _event(self, row: int) -> LoggedAccess:
        return LoggedAccess(self.steps[row], Access(self.accesses[row]), self.slots[row])

    def states(self, position: int) -> Array:
        """The `SlotState` of each slot."""
        accesses, slots = self._columns(position)
        touches = accesses != Access.CLOSE
        states = np.zeros(max(self.initial_size, slots[touches].max(initial=-1) + 1), np.int8)
        states[slots[touches]] = accesses[touches]  # the two enums agree, and the last one wins
        is_written = np.zeros(len(states), bool)
        is_written[slots[accesses == Access.WRITE]] = True
        states[~is_written] = SlotState.UNWRITTEN  # even if it has been read, as zeros
        if not touches.all():
            states[states > 0] = SlotState.CLEARED
        return states

    def last_write(self, position: int, slot: int = 0) -> int | None:
        """The step that last wrote a slot."""
        row = self._last_write_row(position, slot)
        return None if row is None else self.steps[row]

    def _last_write_row(self, position: int, slot: int) -> int | None:
        last = bisect_left(self.steps, position) - 1
        if last < 0:
            return None
        if (self.accesses[last], self.slots[last]) == (Access.WRITE, slot):
            return last  # always so for a variable
        accesses, slots = self._columns(position)
        rows = np.flatnonzero((slots == slot) & (accesses == Access.WRITE))
        return int(rows[-1]) if len(rows) else None

    def value(self, position: int, slot: int = 0, with_elements: bool = True) -> Value:
        """What a slot last held, even if a read has cleared it since; None if nothing."""
        row = self._last_write_row(position, slot)
        return self.initial if row is None else self._written(row, with_elements)

    def writes(self, position: int) -> list[tuple[int, int] | None]:
        """For each slot, the step of its last write and that write's row in the log."""
        found: list[tuple[int, int] | None] = [None] * len(self.states(position))
        for row in np.flatnonzero(self._columns(position)[0] == Access.WRITE).tolist():
            found[self.slots[row]] = self.steps[row], row
        return found

    def values(self, position: int) -> list[Value]:
        return [write and self._written(write[1]) for write in self.writes(position)]

    def _written(self, row: int, with_elements: bool = True) -> Value:
        if self.versions is not None:
            return self.versions.get(row, with_elements)
        return self._store.get(self._values[row], with_elements)[0]
