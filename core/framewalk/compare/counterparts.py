"""Which step of one run stands for which step of the other, to look up from either side."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.conversions import ConversionComparison, Match
from framewalk.compare.matching.traces import Computed
from framewalk.compare.runs import RunComparison
from framewalk.debug.numerics import results_of
from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.ops.values import Value


class Which(IntEnum):
    """One of the two things compared, as an index into a pair."""

    A = 0
    B = 1


class Counterpart(NamedTuple):
    """A step of A and one of B that compute the same thing."""

    steps: tuple[Step, Step | None]  # a tensor from a dump has none
    error: float
    match: Match | None = None  # None if they were paired by their paths

    def path(self, side: Which) -> str:
        step = self.steps[side]
        return step.path if step else self.match.second.path if self.match else ""

    def position(self, side: Which) -> int:
        step = self.steps[side]
        return step.position if step else 0

    @property
    def is_fault(self) -> bool:
        return self.match is not None and self.match.is_fault

    def values(self, port: int = 0) -> tuple[Value, Value]:
        """Matched tensors are real numbers of one type, in A's shape."""
        if self.match is not None:
            first, second = self.match.values()
            common = np.result_type(first, second)
            return first.astype(common, copy=False), second.astype(common, copy=False)
        pairs = list(zip(*(results_of(it) for it in self.steps if it), strict=False))
        return pairs[min(port, len(pairs) - 1)]


class Counterparts:
    """The pairs of one comparison. Each goes by its number, and is made when asked for."""

    def __init__(self, run: Run, values: RunComparison) -> None:
        self.runs = run, values.other
        self._errors, self._matches = values.errors, list[Match]()
        positions: Sequence[Sequence[int]] = values.positions.tolist(), values.other_positions
        if isinstance(values, ConversionComparison):
            # Of several that share a step, the last is the one to show.
            self._matches = sorted(values.matches, key=lambda it: (it.is_fault, -it.second.index))
            positions = [[_position(_tensor(it, side)) for it in self._matches] for side in Which]
        self._positions = positions
        self._orders = [np.argsort(it, kind="stable") for it in positions]
        self._by_path: list[dict[str, list[int]]] = [defaultdict(list), defaultdict(list)]
        self._ahead: list[dict[str, list[int]]] = [defaultdict(list), defaultdict(list)]
        self.node_errors: list[dict[str, float]] = [{}, {}]  # the worst, by side and path
        for side in Which:
            self._index(side)

    def __len__(self) -> int:
        return len(self._positions[Which.A])

    def __getitem__(self, number: int) -> Counterpart:
        match = self._matches[number] if self._matches else None
        first, other = self.runs
        ours, theirs = (it[number] - 1 for it in self._positions)
        steps = Step(first.recording, ours), Step(other.recording, theirs) if other else None
        return Counterpart(steps, match.error if match else float(self._errors[number]), match)

    def _index(self, side: Which) -> None:
        worst = self.node_errors[side]
        seen = {_tensor(match, side) for match in self._matches}
        for number in self._orders[side].tolist():
            check_cancelled()
            pair = self[number]
            path = pair.path(side)
            self._by_path[side][path].append(number)
            worst[path] = max(worst.get(path, 0.0), pair.error)
            pending = [_tensor(pair.match, side)] if pair.match else []
            for tensor in pending:  # back through the ops that were fused into it
                fresh = [it for it in tensor.sources if it not in seen]
                seen.update(fresh)
                pending += fresh
                for it in fresh:
                    self._ahead[side][it.path].append(number)

    def latest(self, side: Which, position: int) -> Counterpart | None:
        """The last pair that one side has reached."""
        order = self._orders[side]
        count = bisect_right(order, position, key=self._positions[side].__getitem__)
        return self[order[count - 1]] if count else None

    def of_node(self, side: Which, path: str, position: int) -> Counterpart | None:
        """For its latest step, or else its first. One with no counterpart gives the next pair that
        it goes into."""
        run, places = self.runs[side], self._positions[side]
        if numbers := self._by_path[side].get(path):
            count = bisect_right(numbers, position, key=places.__getitem__)
            first = bisect_right(numbers, places[numbers[0]], key=places.__getitem__)
            return self[numbers[max(count, first) - 1]]
        if run and (numbers := self._ahead[side].get(path)):
            step = run.recording.last_step(path, position) or 0
            count = bisect_right(numbers, step, key=places.__getitem__)
            return self[numbers[min(count, len(numbers) - 1)]]
        return None

    def worst_of(self, path: str) -> Counterpart | None:
        """Of one of B's nodes: where it is first at fault, or else where it adds the most."""
        pairs = [self[it] for it in self._by_path[Which.B].get(path, ())]
        worst = max(pairs, key=lambda it: it.match.added if it.match else it.error, default=None)
        return next((it for it in pairs if it.is_fault), worst)


def _tensor(match: Match, side: Which) -> Computed:
    return match.first if side is Which.A else match.second


def _position(tensor: Computed) -> int:
    return tensor.step.position if tensor.step else 0
