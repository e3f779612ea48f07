"""Which step of one run stands for which step of the other, to look up from either side."""

import sys
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.conversions import ConversionComparison, Match
from framewalk.compare.matching.traces import Computed
from framewalk.compare.runs import RunComparison
from framewalk.debug.numerics import results_of
from framewalk.debug.provenance import trace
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
            self._errors = np.array([it.error for it in self._matches])
            positions = [[_position(_tensor(it, side)) for it in self._matches] for side in Which]
        self._positions = positions
        self._orders = [np.argsort(it, kind="stable") for it in positions]
        self._by_path: list[dict[str, list[int]]] = [defaultdict(list), defaultdict(list)]
        self._ahead: list[dict[str, list[int]]] = [defaultdict(list), defaultdict(list)]
        for side in Which:
            self._index(side)
        self._at_outputs = [dict(self._output_errors(side)) for side in Which]

    def __len__(self) -> int:
        return len(self._positions[Which.A])

    def __getitem__(self, number: int) -> Counterpart:
        match = self._matches[number] if self._matches else None
        first, other = self.runs
        ours, theirs = (it[number] - 1 for it in self._positions)
        steps = Step(first.recording, ours), Step(other.recording, theirs) if other else None
        return Counterpart(steps, float(self._errors[number]), match)

    def _index(self, side: Which) -> None:
        seen = {_tensor(match, side) for match in self._matches}
        for number in self._orders[side].tolist():
            check_cancelled()
            pair = self[number]
            self._by_path[side][pair.path(side)].append(number)
            pending = [_tensor(pair.match, side)] if pair.match else []
            for tensor in pending:  # back through the ops that were fused into it
                fresh = [it for it in tensor.sources if it not in seen]
                seen.update(fresh)
                pending += fresh
                for it in fresh:
                    self._ahead[side][it.path].append(number)

    def _output_errors(self, side: Which) -> Iterator[tuple[str, float]]:
        """An output's own node often only hands the result on."""
        run = self.runs[side]
        for tensor in run.spec.request.fetches if run else ():
            if tensor.port == 0 and (pair := self._handed_on(side, tensor.node, sys.maxsize)):
                yield tensor.node, pair.error

    def latest(self, side: Which, position: int) -> Counterpart | None:
        """The last pair that one side has reached."""
        order = self._orders[side]
        count = bisect_right(order, position, key=self._positions[side].__getitem__)
        return self[order[count - 1]] if count else None

    def of_node(self, side: Which, path: str, position: int) -> Counterpart | None:
        """For its latest step, or else its first. One with no counterpart gives the pair that it
        hands on, or else the next that it goes into."""
        run, places = self.runs[side], self._positions[side]
        if numbers := self._by_path[side].get(path):
            return self[self._at_step(side, numbers, position)[-1]]
        if run and (numbers := self._ahead[side].get(path)):
            step = run.recording.last_step(path, position) or 0
            count = bisect_right(numbers, step, key=places.__getitem__)
            return self[numbers[min(count, len(numbers) - 1)]]
        return self._handed_on(side, path, position)

    def _handed_on(self, side: Which, path: str, position: int) -> Counterpart | None:
        run = self.runs[side]
        if run is None or not (steps := run.recording.steps_of(path)):
            return None
        step = Step(run.recording, steps[max(bisect_left(steps, position), 1) - 1])
        output = next((it for it in step.outputs() if it.is_live), None)
        for origin in trace(output) if output else ():
            if numbers := self._by_path[side].get(origin.step.path):
                return self[self._at_step(side, numbers, origin.step.position)[-1]]
        return None

    def node_errors(self, side: Which, position: int) -> dict[str, float]:
        """By path, for each node's latest step, or else its first."""
        return self._at_outputs[side] | {
            path: float(max(self._errors[it] for it in self._at_step(side, numbers, position)))
            for path, numbers in self._by_path[side].items()
        }

    def _at_step(self, side: Which, numbers: list[int], position: int) -> list[int]:
        """Of one node's pairs, those of its latest step, or else of its first."""
        if len(numbers) == 1:
            return numbers
        place_of = self._positions[side].__getitem__
        place = place_of(numbers[max(bisect_right(numbers, position, key=place_of), 1) - 1])
        start = bisect_left(numbers, place, key=place_of)
        return numbers[start : bisect_right(numbers, place, start, key=place_of)]

    def worst_of(self, path: str) -> Counterpart | None:
        """Of one of B's nodes: where it is first at fault, or else where it adds the most."""
        pairs = [self[it] for it in self._by_path[Which.B].get(path, ())]
        worst = max(pairs, key=lambda it: it.match.added if it.match else it.error, default=None)
        return next((it for it in pairs if it.is_fault), worst)


def _tensor(match: Match, side: Which) -> Computed:
    return match.first if side is Which.A else match.second


def _position(tensor: Computed) -> int:
    return tensor.step.position if tensor.step else 0
