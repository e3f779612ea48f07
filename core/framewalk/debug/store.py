"""An ever longer sequence of values, of which only the newest stay in memory."""

import sys
from array import array
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy import ndarray

from framewalk.debug.spill import LARGE_BYTES, ByIdentity, Extent, SpillFile
from framewalk.dtypes import Array
from framewalk.ops.state.tensor_list import CHUNK, TensorList
from framewalk.ops.values import Ref, Value

# What Python and NumPy take beside an array's elements, with their allocators' rounding.
_ARRAY_BYTES = 160
_AXES_BYTES = 48
_STRING_BYTES = 48
_OBJECT_BYTES = 100

_MAX_PAGE_BYTES = 2**19
MAX_PAGE_VALUES = 2**14
_PAGES_PER_BUDGET = 8
_OBJECT = np.dtype(object)
BARE = object()  # starts an entry that is one value, and not a tuple of them


class ValueStore:
    """Pages leave memory whole and oldest first, so a slice cannot long keep its base alive.

    A page holds its entries' values end to end. A tuple for each would double the memory of a
    small step, and set off Python's collector every few hundred steps.
    """

    def __init__(self, budget: int, keep: Callable[[Value], Value]) -> None:
        self.budget = budget
        self.page: list[Value] = []
        self.ends = array("I", [0])  # entry n of the page is from ends[n] to ends[n + 1]
        self.resident_bytes = 0
        self._page_limit = min(budget // _PAGES_PER_BUDGET, _MAX_PAGE_BYTES)
        self._starts = [0]  # the first entry of each page
        self._pages: list[tuple[list[Value], array[int]] | Extent] = [(self.page, self.ends)]
        self._sizes: list[int] = []  # of the closed pages
        self._spilled = 0  # how many of those are in the file
        self._counted = ByIdentity()
        self._file = SpillFile(keep)
        self._read_page = lru_cache(4)(self._file.read_page)
        self.page_room = self._page_limit  # for the values themselves

    def __len__(self) -> int:
        return self._starts[-1] + len(self.ends) - 1

    def add(self, entry: Value) -> None:
        """Store a step's outputs, or a tuple of what it wrote."""
        if type(entry) is not tuple:
            entry = BARE, entry
        size = 0
        for value in entry:
            if type(value) is ndarray:
                if (count := value.nbytes) >= LARGE_BYTES or value.dtype is _OBJECT:
                    count = self._new_bytes(value)
                size += count + (_ARRAY_BYTES + _AXES_BYTES if value.ndim else _ARRAY_BYTES)
            elif type(value) is TensorList:  # what one version does not share with others
                size += 3 * _OBJECT_BYTES + 8 * (CHUNK + len(value.chunks))
            elif isinstance(value, tuple | slice | Ref):
                size += _OBJECT_BYTES
        self.page_room -= size
        page = self.page
        page += entry
        self.ends.append(len(page))

    def truncate(self, length: int) -> None:
        """Forget the entries from `length` on, and any half-added one. All are in the open page."""
        del self.ends[length - self._starts[-1] + 1 :]
        del self.page[self.ends[-1] :]

    def _new_bytes(self, array: Array) -> int:
        if array.nbytes >= LARGE_BYTES:
            if self._counted.get(array):
                return 0
            self._counted.set(array, True)
        if array.dtype.hasobject:
            return array.nbytes + _STRING_BYTES * array.size + sum(map(len, array.flat))
        return array.nbytes + 4 * _OBJECT_BYTES  # for its note

    def pin(self, value: Value) -> None:
        """Exempt from the budget a value that is in memory anyway, such as a constant."""
        if isinstance(value, ndarray) and value.nbytes >= LARGE_BYTES:
            self._counted.set(value, True)
            self._file.pin(value)

    def reserve(self, size: int) -> None:
        """Count memory that cannot move to the file, so that values make way for it."""
        self.resident_bytes += size

    @property
    def is_page_full(self) -> bool:
        return self.page_room < 0 or len(self.page) > MAX_PAGE_VALUES

    @property
    def is_over_budget(self) -> bool:
        can_spill = self._spilled < len(self._sizes)
        return can_spill and self.resident_bytes + self._page_limit > self.budget

    def turn_page(self) -> None:
        """Close the page, and spill as needed. If that fails, all is still in memory."""
        if len(self.ends) > 1:
            start, size = len(self), self._page_limit - self.page_room
            size += sys.getsizeof(self.page) + sys.getsizeof(self.ends)
            self.page, self.ends, self.page_room = [], array("I", [0]), self._page_limit
            self._pages.append((self.page, self.ends))
            self._starts.append(start)
            self._sizes.append(size)
            self.resident_bytes += size
        while self.is_over_budget:
            oldest = self._pages[self._spilled]
            assert not isinstance(oldest, Extent)
            self._pages[self._spilled] = self._file.write_page(*oldest)
            self.resident_bytes -= self._sizes[self._spilled]
            self._spilled += 1

    def give_way(self) -> None:
        """Move every value to the file, now and from now on, since the computer needs the room."""
        self.budget = 0
        self.turn_page()

    def get(self, index: int, with_elements: bool = True) -> Value:
        """Without `with_elements`, a spilled array may come back as zeros of the right type."""
        number = bisect_right(self._starts, index) - 1
        offset, page = index - self._starts[number], self._pages[number]
        if isinstance(page, Extent):
            values = self._read_page(page)(offset, with_elements)
        else:
            values = page[0][page[1][offset] : page[1][offset + 1]]
        return values[1] if values and values[0] is BARE else tuple(values)
