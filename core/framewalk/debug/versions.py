"""The values that a variable has had, each kept whole or as a patch to the one before."""

import threading
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from framewalk.debug.spill import reading_back
from framewalk.debug.store import ValueStore
from framewalk.dtypes import Array
from framewalk.ops.values import Overwritable, Patch, Value

Test = Callable[[Array], Array]  # np.isnan or np.isinf

INITIAL = -1  # the number of the version from before the run
_PATCH_BYTES = 1024  # what a patch costs beside its elements, in memory and in time to apply
_BLOCK_ELEMENTS = 2**20
_MAX_COUNTED = 16


def count_offending(value: Value, test: Test) -> int:
    """How many elements meet the test. It takes little memory, however large the value."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fcV":
        return 0
    if value.size <= _BLOCK_ELEMENTS:
        return int(np.count_nonzero(test(value)))
    parts = value if len(value) == 1 else np.array_split(value, 2)
    return sum(count_offending(part, test) for part in parts)


class Versions:
    """Numbered by write. A patched one is rebuilt from the nearest that is whole or at hand.

    Once the patches have cost as much as the variable, the next version is kept whole. That at
    most doubles the space, and keeps any version within a few copies' time.
    """

    def __init__(self, store: ValueStore, initial: Value) -> None:
        self._store, self._initial = store, initial
        self._entries = array("q")  # in the store
        self._whole = array("q", [INITIAL])
        self._room = getattr(initial, "nbytes", 0)  # for patches, until a whole version is due
        self._newest: tuple[int, Callable[[], Array | None]] = (INITIAL, lambda: None)
        self._rebuilt, self._rebuilt_number = Overwritable(), INITIAL
        self._counts: dict[tuple[Test, int], array[int]] = {}  # from a whole version onwards
        self._lock = threading.Lock()  # views on several threads share what is rebuilt

    def __len__(self) -> int:
        return len(self._entries)

    def add(self, value: Value, patch: Patch | None) -> bool:
        """Note the variable's new value. Returns whether the patch alone was kept."""
        number, entry = len(self._entries), len(self._store)
        room = self._room - 2 * patch.after.nbytes - _PATCH_BYTES if patch else 0
        if patch and room > 0:
            self._store.add((patch.before, patch.after, *patch.where))
            self._room, self._newest = room, (number, weakref.ref(value))
        else:
            self._store.add((value,))
            self._room = getattr(value, "nbytes", 0)
            self._whole.append(number)
        self._entries.append(entry)
        return room > 0

    def truncate(self, length: int) -> None:
        """Forget a write that could be only partly noted."""
        del self._entries[length:]
        del self._whole[bisect_right(self._whole, length - 1) :]

    def _last_whole(self, number: int) -> int:
        return self._whole[bisect_right(self._whole, number) - 1]

    def _patch(self, number: int) -> Patch:
        before, after, *where = self._store.get(self._entries[number])
        return Patch(tuple(where), before, after)

    def get(self, number: int, with_elements: bool = True) -> Value:
        """Without `with_elements`, it may be another version with the same type."""
        whole = self._last_whole(number)
        if number == whole or not with_elements:
            if whole == INITIAL:
                return self._initial
            return self._store.get(self._entries[whole], with_elements)[0]
        if number == self._newest[0] and (value := self._newest[1]()) is not None:
            return value
        with self._lock, reading_back():
            self._rebuild(number, whole)
            return self._rebuilt.value

    def _rebuild(self, number: int, whole: int) -> None:
        """Moves by one patch at a time, so that a scan in either direction costs only those."""
        if self._rebuilt.value is None or self._last_whole(self._rebuilt_number) != whole:
            self._rebuilt, self._rebuilt_number = Overwritable(self.get(whole)), whole
        while self._rebuilt_number < number:
            where, _, after = self._patch(self._rebuilt_number + 1)
            self._rebuilt.overwrite(where, after)
            self._rebuilt_number += 1
        while self._rebuilt_number > number:
            where, before, _ = self._patch(self._rebuilt_number)
            self._rebuilt.overwrite(where, before)
            self._rebuilt_number -= 1

    def offends(self, number: int, test: Test) -> bool:
        """Whether a version has an element that meets the test. Nothing is rebuilt to tell."""
        whole = self._last_whole(number)
        with self._lock:
            if (test, whole) not in self._counts:
                if len(self._counts) > _MAX_COUNTED:
                    self._counts.clear()
                self._counts[test, whole] = array("q", [count_offending(self.get(whole), test)])
            counts = self._counts[test, whole]
            while whole + len(counts) <= number:
                _, before, after = self._patch(whole + len(counts))
                change = count_offending(after, test) - count_offending(before, test)
                counts.append(counts[-1] + change)
            return counts[number - whole] > 0
