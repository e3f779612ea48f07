"""An ever longer sequence of values, of which only the newest stay in memory."""

import sys
from array import array
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, chain

import numpy as np
from numpy import ndarray

from framewalk.debug.spill import LARGE_BYTES, ByIdentity, FileSpan, SpillFile
from framewalk.dtypes import Array
from framewalk.ops.state.tensor_list import CHUNK, TensorList
from framewalk.ops.values import Ref, Value

# What Python and NumPy take beside an array's elements, with their allocators' rounding.
_ARRAY_BYTES = 160
_AXES_BYTES = 48
_STRING_BYTES = 48
_OBJECT_BYTES = 100

_MAX_PAGE_BYTES = 2**19
MAX_PAGE_ENTRIES = 2048
_PAGES_PER_BUDGET = 8
_OBJECT = np.dtype(object)
_BARE = object()  # starts an entry that is one value, and not a tuple of them


class ValueStore:
    """Pages leave memory whole and oldest first, so a slice cannot long keep its base alive.

    A closed page holds its entries' values end to end. A tuple for each would double the memory
    of a small step, and give Python's collector ever more to look through.
    """

    def __init__(self, budget: int, keep: Callable[[Value], Value]) -> None:
        self.budget = budget
        self.page: list[Value] = []
        self.resident_bytes = 0
        self._page_limit = min(budget // _PAGES_PER_BUDGET, _MAX_PAGE_BYTES)
        self._starts = [0]  # the first entry of each page
        self._pages: list[tuple[list[Value], array[int]] | FileSpan] = []  # values and their ends
        self._sizes: list[int] = []  # of the closed pages
        self._spilled = 0  # how many of those are in the file
        self._counted = ByIdentity()
        self._file = SpillFile(keep)
        self._read_page = lru_cache(4)(self._file.read_page)
        self.page_room = self._page_limit  # for the values themselves

    def __len__(self) -> int:
        return self._starts[-1] + len(self.page)

    def add(self, entry: Value) -> None:
        """Store a step's outputs, or a tuple of what it wrote."""
        size = 0
        for value in entry if type(entry) is tuple else ():
            if type(value) is ndarray:
                if (count := value.nbytes) >= LARGE_BYTES or value.dtype is _OBJECT:
                    count = self._new_bytes(value)
                size += count + (_ARRAY_BYTES + _AXES_BYTES if value.ndim else _ARRAY_BYTES)
            elif type(value) is TensorList:  # what one version does not share with others
                size += 3 * _OBJECT_BYTES + 8 * (CHUNK + len(value.chunks))
            elif isinstance(value, tuple | slice | Ref):
                size += _OBJECT_BYTES
        self.page_room -= size
        self.page.append(entry)

    def truncate(self, length: int) -> None:
        """Forget the entries from `length` on, which are all in the open page."""
        del self.page[length - self._starts[-1] :]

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
        return self.page_room < 0 or len(self.page) > MAX_PAGE_ENTRIES

    @property
    def is_over_budget(self) -> bool:
        can_spill = self._spilled < len(self._sizes)
        return can_spill and self.resident_bytes + self._page_limit > self.budget

    def turn_page(self) -> None:
        """Close the page, and spill as needed. If that fails, all is still in memory."""
        if self.page:
            entries = [it if type(it) is tuple else (_BARE, it) for it in self.page]
            values = list(chain.from_iterable(entries))
            ends = array("I", list(accumulate(map(len, entries), initial=0)))
            size = self._page_limit - self.page_room + sys.getsizeof(values) + sys.getsizeof(ends)
            self._pages.append((values, ends))
            self._starts.append(len(self))
            self.page, self.page_room = [], self._page_limit
            self._sizes.append(size)
            self.resident_bytes += size
        while self.is_over_budget:
            oldest = self._pages[self._spilled]
            assert not isinstance(oldest, FileSpan)
            self._pages[self._spilled] = self._file.write_page(*oldest)
            self.resident_bytes -= self._sizes[self._spilled]
            self._spilled += 1

    def give_way(self) -> None:
        """Move every value to the file, now and from now on, since the computer needs the room."""
        self.budget = 0
        self.turn_page()

    def get(self, index: int, with_elements: bool = True) -> Value:
        """Without `with_elements`, a spilled array may come back as zeros of the right type."""
        if index >= self._starts[-1]:
            return self.page[index - self._starts[-1]]
        number = bisect_right(self._starts, index) - 1
        offset, page = index - self._starts[number], self._pages[number]
        if isinstance(page, FileSpan):
            values = self._read_page(page)(offset, with_elements)
        else:
            values = page[0][page[1][offset] : page[1][offset + 1]]
        return values[1] if values and values[0] is _BARE else tuple(values)
