"""Where in A to look for the counterpart of one of B's tensors, at a cost that stays bounded."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.matching.likeness import Observed, sample, standardised
from framewalk.compare.matching.traces import Computed, TensorTrace
from framewalk.dtypes import Array

_MAX_VISITED = 64
_MAX_READERS = 16  # a tensor that a loop reads has some for each iteration
_WINDOW = 256
_MAX_LOOKALIKES = 3
ALIKE = 0.7  # of its spread, within which a tensor is plainly a version of another
_CORRELATED = 0.85


def downstream(start: Computed, size: int, layers: int, progress: int) -> Iterator[Computed]:
    """`start` and the next few after it that have this size, through at most so many layers."""
    pending, met = [(start.index, 0, start)], {start}
    for _ in range(_MAX_VISITED):
        if not pending:
            return
        _, crossed, tensor = heappop(pending)
        if tensor.size == size:
            yield tensor
        readers = tensor.readers
        if len(readers) > _MAX_READERS:
            first = max(bisect_left(readers, progress, key=lambda it: it.index) - 4, 0)
            readers = readers[first : first + _MAX_READERS]
        for reader in readers:
            if reader not in met and crossed + reader.is_heavy <= layers:
                met.add(reader)
                heappush(pending, (reader.index, crossed + reader.is_heavy, reader))


def made_from(tensor: Computed, is_known: Callable[[Computed], bool]) -> list[Computed] | None:
    """The nearest known tensors before it. None if they are too far back to list."""
    between = since(tensor, is_known)
    known = dict.fromkeys(it for each in between for it in each.sources if is_known(it))
    return None if len(between) + len(known) > _MAX_VISITED else list(known)


def since(
    tensor: Computed, is_known: Callable[[Computed], bool], most: int = _MAX_VISITED
) -> list[Computed]:
    """It and what lies between it and the nearest known tensors, or the last part of that."""
    found = [tensor]
    for each in found:
        if len(found) <= most:
            found += [it for it in each.sources[:_MAX_VISITED] if not (is_known(it) or it in found)]
    return found


def layers_in(tensors: Iterable[Computed]) -> int:
    return sum(it.is_heavy for it in tensors)


def unmoved(tensor: Computed) -> Computed:
    """Where its numbers were made, before they were reshaped, turned or cast."""
    for _ in range(_MAX_READERS):
        if tensor.only_moves and [it.size for it in tensor.sources] == [tensor.size]:
            tensor = tensor.sources[0]
    return tensor


class _Shelf(NamedTuple):
    """The tensors of one size, in the order of their magnitudes."""

    tensors: list[Computed]
    magnitudes: Array
    samples: Array


class Lookalikes:
    """Finds a run's tensors by their recorded values alone, as after a whole loop that is fused."""

    def __init__(self, trace: TensorTrace) -> None:
        self._by_size: dict[int, list[Computed]] = {}
        for tensor in trace.tensors:
            self._by_size.setdefault(tensor.size, []).append(tensor)
        self._shelves: dict[int, _Shelf] = {}

    def of(self, seen: Observed) -> list[Computed]:
        """The most alike first."""
        if seen.tensor.size not in self._by_size:
            return []
        shelf = self._shelf(seen.tensor.size)
        first = max(int(shelf.magnitudes.searchsorted(seen.magnitude)) - _WINDOW // 2, 0)
        theirs, ours = shelf.samples[first : first + _WINDOW], seen.samples
        squares = np.square(theirs).sum(1)[:, None] - 2 * theirs @ ours.T + np.square(ours).sum(1)
        errors = np.sqrt(squares.min(1).clip(0) / ours.shape[1])
        nearest = np.argsort(errors, kind="stable")[:_MAX_LOOKALIKES]
        return [shelf.tensors[first + at] for at in nearest if errors[at] < ALIKE * seen.spread]

    def correlated(self, seen: Observed) -> Computed | None:
        """The most alike, whatever the scale and the offset."""
        shelf = self._shelf(seen.tensor.size)
        found = (standardised(shelf.samples) @ standardised(seen.samples).T).max(1)
        return shelf.tensors[int(found.argmax())] if found.max() > _CORRELATED else None

    def _shelf(self, size: int) -> _Shelf:
        if size not in self._shelves:
            tensors, magnitudes, samples = self._by_size[size], [], []
            for tensor in tensors:
                check_cancelled()
                values = tensor.real()
                samples.append(sample(values))
                magnitudes.append(Observed(tensor).magnitude if len(tensors) > _WINDOW else 0.0)
            order = np.argsort(magnitudes, kind="stable")
            shelf = (
                [tensors[at] for at in order],
                np.take(magnitudes, order, 0),
                np.take(samples, order, 0),
            )
            self._shelves[size] = _Shelf(*shelf)
        return self._shelves[size]
