"""A TensorArray, list or stack over the whole of its life."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from framewalk.debug.logs import ResourceLog, SlotState
from framewalk.dtypes import Array
from framewalk.errors import LimitError, UsageError
from framewalk.limits import MAX_STACKED_BYTES, MAX_STACKED_SLOTS, format_bytes
from framewalk.ops.values import Access
from framewalk.presentation.elements import are_comparable


class SlotChart(NamedTuple):
    """Slots against steps, thinned to a size that can be drawn."""

    states: Array  # a `SlotState` for each band of slots (rows) and stretch of steps (columns)
    steps: range  # from the making of the array to just after its last use
    slots: int
    marks: Array  # (step, slot, the `SlotState` that it leaves) of accesses, thinned to one a cell


@dataclass(frozen=True)
class SlotHistory:
    """What has happened to the slots of one TensorArray, list or stack."""

    log: ResourceLog

    def chart(self, rows: int, columns: int) -> SlotChart:
        steps, slots, accesses = (
            np.array(self.log.steps),
            np.array(self.log.slots),
            np.array(self.log.accesses),
        )
        first = max(self.log.created_at, 0)
        span = range(first, int(steps.max(initial=first)) + 2)
        is_close = accesses == Access.CLOSE
        count = max(self.log.initial_size, int(slots[~is_close].max(initial=0)) + 1)
        rows, columns = min(rows, count), min(columns, len(span))
        row, column = slots * rows // count, (steps - first) * columns // len(span)
        first_write = np.full(count, span.stop)
        np.minimum.at(first_write, slots[accesses == Access.WRITE], steps[accesses == Access.WRITE])
        used = np.flatnonzero(~is_close)
        held = used[steps[used] >= first_write[slots[used]]]  # reading zeros changes nothing
        latest = np.full((rows, columns), -1)
        latest[row[held], column[held]] = held
        latest = np.maximum.accumulate(latest, axis=1)
        states = np.append(accesses, SlotState.UNWRITTEN).astype(np.int8)[latest]
        if is_close.any():
            after = states[:, column[is_close][0] :]
            after[after > 0] = SlotState.CLEARED
        cells = (row[used] * columns + column[used]) * len(Access) + accesses[used]
        kept = used[np.unique(cells, return_index=True)[1]]
        return SlotChart(states, span, count, np.stack([steps, slots, accesses], axis=1)[kept])

    def last_writes(self, position: int, slots: int) -> Array:
        return self._last_steps(position, slots, Access.WRITE)

    def last_reads(self, position: int, slots: int) -> Array:
        return self._last_steps(position, slots, Access.READ, Access.CLEAR)

    def _last_steps(self, position: int, slots: int, *accesses: Access) -> Array:
        """For each slot, the last step that accessed it in one of these ways, or -1."""
        count = bisect_left(self.log.steps, position)
        chosen = np.isin(np.array(self.log.accesses[:count]), accesses)
        found = np.full(slots, -1)
        found[np.array(self.log.slots[:count])[chosen]] = np.array(self.log.steps[:count])[chosen]
        return found

    def stacked(self, position: int) -> tuple[Array, Array]:
        """The slots along a new first axis, and which of them are unwritten and so hold zeros."""
        is_blank = self.log.states(position) == SlotState.UNWRITTEN
        if is_blank.all():
            raise UsageError("No slot is written yet. Step on, and they are stacked here.")
        first = self.log.value(position, int(is_blank.argmin()))
        if not isinstance(first, np.ndarray):
            raise UsageError("The slots do not hold plain tensors, so they cannot be stacked.")
        if len(is_blank) > MAX_STACKED_SLOTS or first.nbytes * len(is_blank) > MAX_STACKED_BYTES:
            raise LimitError(
                f"At most {MAX_STACKED_SLOTS:,} slots and {format_bytes(MAX_STACKED_BYTES)} are "
                "stacked. Choose one slot to see it."
            )
        stack = np.full(
            (len(is_blank), *first.shape), b"" if first.dtype.hasobject else 0, first.dtype
        )
        for slot, value in enumerate(self.log.values(position)):
            if value is not None:
                if not are_comparable(value, first):
                    raise UsageError("The slots differ in shape. Choose one slot to see it.")
                stack[slot, ...] = value
        return stack, is_blank

    def writes_before(self, position: int) -> int:
        return (
            self.log.accesses[: bisect_left(self.log.steps, position)].tobytes().count(Access.WRITE)
        )

    def last_filled(self, position: int) -> int:
        """The step of the last write to any slot, or else of the array's making."""
        row = (
            self.log.accesses[: bisect_left(self.log.steps, position)].tobytes().rfind(Access.WRITE)
        )
        return self.log.created_at if row < 0 else self.log.steps[row]
