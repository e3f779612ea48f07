"""An ever longer sequence of values, of which only the newest stay in memory."""

from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy import ndarray

from framewalk.debug.spill import LARGE_BYTES, ByIdentity, Extent, SpillFile
from framewalk.dtypes import Array
from framewalk.ops.state.tensor_list import CHUNK, TensorList
from framewalk.ops.values import Value

_MAX_PAGE_ENTRIES = 4096
TUPLE_BYTES = 64  # Python's own cost of an entry
_ENTRY_BYTES = 200  # and of one with a new array
_PAGES_PER_BUDGET = 8
_OBJECT = np.dtype(object)


class ValueStore:
    """Pages leave memory whole and oldest first, so a slice cannot long keep its base alive."""

    def __init__(self, budget: int, keep: Callable[[Value], Value]) -> None:
        self.budget = budget
        self.page: list[Value] = []
        self.page_start = 0
        self.resident_bytes = 0
        self._page_limit = min(budget // _PAGES_PER_BUDGET, _MAX_PAGE_ENTRIES * _ENTRY_BYTES)
        self._starts: list[int] = []
        self._spilled: list[Extent] = []
        self._resident: list[tuple[list[Value], int]] = []  # the later pages, with their bytes
        self._counted = ByIdentity()
        self._file = SpillFile(keep)
        self._read_page = lru_cache(4)(self._file.read_page)
        self.page_room = self._page_limit  # once this is negative, `turn_page` is due

    def __len__(self) -> int:
        return self.page_start + len(self.page)

    def add(self, entry: Value) -> None:
        """Store a step's outputs, or a tuple around a value that it wrote."""
        size = _ENTRY_BYTES
        if type(entry) is tuple:
            for value in entry:
                if type(value) is ndarray:
                    is_small = (count := value.nbytes) < LARGE_BYTES and value.dtype is not _OBJECT
                    size += count if is_small else self._new_bytes(value)
                elif type(value) is TensorList:  # what one version does not share with others
                    size += 8 * (CHUNK + len(value.chunks))
        self.page_room -= size
        self.page.append(entry)

    def _new_bytes(self, array: Array) -> int:
        if self._counted.get(array):
            return 0
        self._counted.set(array, True)
        return array.nbytes + (sum(map(len, array.flat)) if array.dtype.hasobject else 0)

    def pin(self, value: Value) -> None:
        """Exempt from the budget a value that is in memory anyway, such as a constant."""
        if isinstance(value, ndarray) and value.nbytes >= LARGE_BYTES:
            self._counted.set(value, True)
            self._file.pin(value)

    @property
    def is_over_budget(self) -> bool:
        return bool(self._resident) and self.resident_bytes + self._page_limit > self.budget

    def turn_page(self) -> None:
        """Close the page, and spill as needed. If that fails, all is still in memory."""
        if self.page:
            size = self._page_limit - self.page_room
            self._starts.append(self.page_start)
            self._resident.append((self.page, size))
            self.resident_bytes += size
            self.page_start += len(self.page)
            self.page, self.page_room = [], self._page_limit
        while self.is_over_budget:
            self._spilled.append(self._file.write_page(self._resident[0][0]))
            self.resident_bytes -= self._resident.pop(0)[1]

    def get(self, index: int, with_elements: bool = True) -> Value:
        """Without `with_elements`, a spilled array may come back as zeros of the right type."""
        if index >= self.page_start:
            return self.page[index - self.page_start]
        number = bisect_right(self._starts, index) - 1
        offset = index - self._starts[number]
        if number >= len(self._spilled):
            return self._resident[number - len(self._spilled)][0][offset]
        return self._read_page(self._spilled[number])(offset, with_elements)
