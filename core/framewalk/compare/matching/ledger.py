"""What is known so far of each of B's tensors: its counterpart in A, or the doubt about it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from typing import NamedTuple

from framewalk.compare.matching.candidates import made_from, since, unmoved
from framewalk.compare.matching.likeness import Distance, Layout, Observed, laid_out
from framewalk.compare.matching.replaying import Replay
from framewalk.compare.matching.traces import Computed, RunTrace, TensorTrace
from framewalk.dtypes import Array

MARGIN = 4  # times the expected noise, within which two tensors agree
_CLIPPING = 0.15  # of a tensor's spread, which values beyond its calibration may cost it
_MASK_STEP = 1e4
_MANY_INPUTS = 4
_OBSERVED_KEPT = 6


class Fit(NamedTuple):
    """One of B's tensors, held against what A makes of the same inputs."""

    first: Computed
    second: Computed
    layout: Layout  # of the second's axes, to suit the first
    distance: Distance
    allowed: float
    spread: float

    @property
    def is_clipped(self) -> bool:
        return self.distance.clipped > max(self.allowed, _CLIPPING * self.spread)

    @property
    def agrees(self) -> bool:
        return self.distance.within_range <= self.allowed and not self.is_clipped

    @property
    def is_telling(self) -> bool:
        """Whether it could not agree by chance, or by being all noise."""
        return self.spread > 1.5 * self.allowed and (self.second.is_inexact or self.second.size > 4)

    @property
    def scale(self) -> float:
        """What an error is relative to. The spread of a tensor that is all noise would not do."""
        if self.is_swamped:
            return max(self.spread, self.distance.whole)
        return max(self.spread, self.allowed / MARGIN) or 1.0

    @property
    def is_swamped(self) -> bool:
        """Whether its range was stretched to a mask's huge number, and lost all else."""
        return self.allowed > _MASK_STEP * max(self.spread, self.distance.whole, 1) and bool(
            self.distance.whole
        )

    @property
    def added(self) -> float:
        return min(self.distance.whole / self.scale, 1.0)

    def supply(self) -> Array:
        return laid_out(self.second.real(), self.layout)


@dataclass
class Doubt:
    """One of B's tensors that has no counterpart so far."""

    start: Computed | None  # the latest of A's tensors that a match before it has
    hops: int  # from that match
    noise: float = 0.0  # relative to its magnitude
    origins: tuple[Computed, ...] = ()  # the first doubts on the way to it that have guesses
    guesses: list[Fit] = field(default_factory=list)  # at what it is a wrong version of


class Ledger:
    """Each match puts B's values in its counterpart's place, in a replay of A.

    `ends` gives A's tensor for each of B's that a name pairs, such as the inputs and outputs.
    """

    def __init__(
        self, first: RunTrace, second: TensorTrace, ends: Mapping[Computed, Computed]
    ) -> None:
        self.first, self.second, self.ends = first, second, ends
        self.matches: dict[Computed, Fit] = {}  # by B's tensor, and with the faults
        self.faults: dict[Computed, Fit] = {}
        self.doubts: dict[Computed, Doubt] = {}
        self.holders: dict[Computed, Fit] = {}  # by A's tensor, the match that is in force
        self.covered: set[Computed] = set()  # what A made on the way to those
        self._drifts: dict[Computed, float] = {}  # from what A made, over all matches with that
        self.progress = 0  # the index of A's tensor that was matched last
        self.replay = Replay(first)
        self.observe = lru_cache(_OBSERVED_KEPT)(Observed)

    def accept(self, fit: Fit) -> None:
        self.doubts.pop(fit.second, None)
        self.covered.update(self.stretch_in_first(fit.first))
        earlier = self.holders.get(fit.first)
        drift = (self._drifts[earlier.second] if earlier else 0) + fit.distance.whole * fit.agrees
        self._drifts[fit.second] = drift if drift < inf else 0.0
        self.matches[fit.second] = self.holders[fit.first] = fit
        self.progress = fit.first.index
        self.replay.give(fit.first, fit.supply)

    def drift_since(self, second: Computed) -> float:
        """How far from it a later match has put its counterpart, as by quantising it. Relative."""
        holder = self.holders[self.matches[second].first]
        return abs(self._drifts[holder.second] - self._drifts[second]) / (holder.spread or inf)

    def roughness(self, second: Computed) -> float:
        """The relative noise that B added in making it from its inputs."""
        fit = self.matches.get(second)
        return self._drifts[second] / fit.spread if fit and fit.is_telling else 0.0

    def expected(self, first: Computed) -> Array:
        """What A makes of B's values so far."""
        return first.real(self.replay.value(first))

    def fit(self, seen: Observed, first: Computed, layout: Layout, allowed: float) -> Fit:
        distance = seen.distance(self.expected(first), layout)
        return Fit(first, seen.tensor, layout, distance, allowed, seen.spread)

    def stretch_in_first(self, first: Computed) -> list[Computed]:
        return since(first, self.holders.__contains__)

    def stretch_in_second(self, second: Computed) -> list[Computed]:
        return since(second, self.matches.__contains__)

    def matched_inputs(self, second: Computed) -> list[Computed] | None:
        return made_from(second, self.matches.__contains__)

    def has_inputs(self, first: Computed, inputs: list[Computed] | None) -> bool | None:
        """Whether A makes it from the counterparts of these tensors of B's, if that is known."""
        theirs = made_from(first, self.holders.__contains__)
        if theirs is None or inputs is None:
            return None if theirs is None or len(theirs) > _MANY_INPUTS else False
        return set(map(unmoved, theirs)) == {unmoved(self.matches[it].first) for it in inputs}
