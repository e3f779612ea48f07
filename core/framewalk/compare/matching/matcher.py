"""Goes through B's tensors, and finds for each the tensor of A that holds the same numbers.

Each one that agrees replaces its counterpart in a replay of A. So the next is judged on B's own
inputs, and errors do not build up. One that agrees with nothing is only a doubt, since converters
have tensors of their own. It is a fault if the doubt reaches an output, or if the next tensor that
agrees is better explained with the doubtful values in A than without them.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from math import hypot, isclose, sqrt
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.matching.candidates import (
    Lookalikes,
    downstream,
    layers_in,
    made_from,
    since,
    unmoved,
)
from framewalk.compare.matching.likeness import Distance, Layout, Observed, laid_out, sample
from framewalk.compare.matching.noise import Noise
from framewalk.compare.matching.replaying import Replay
from framewalk.compare.matching.traces import Computed, RunTrace, TensorTrace
from framewalk.compare.matching.weighing import other_weights, weights_of
from framewalk.dtypes import Array

MARGIN = 4  # times the expected noise, within which two tensors agree
CLIPPING = 0.15  # of a tensor's spread, which values beyond its calibration may cost it
_GAIN = 2  # how much an op is taken to magnify an error that reaches it
_ALIKE = 0.7  # of its spread, within which a tensor is plainly a version of another
_EXPLAINED = 0.8  # what is left of an error, at most, when a doubt accounts for it
_MAX_HOPS = 16  # from a match, beyond which the graphs' edges are no guide
_MAX_DOUBTS, _MAX_GUESSES, _MAX_NEAREST, _MAX_WITNESSES = 4, 3, 2, 6
_MAX_BLIND_LAYERS = 2
_CLOSE = 0.1  # of its spread
_MAX_LOOKBACK = 256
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
        return self.distance.clipped > max(self.allowed, CLIPPING * self.spread)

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
        return max(self.spread, self.allowed / MARGIN) or 1.0

    @property
    def added(self) -> float:
        return min(self.distance.whole / self.scale, 1.0)

    def supply(self) -> Array:
        return laid_out(self.second.real(), self.layout)


@dataclass
class _Doubt:
    """One of B's tensors that has no counterpart so far."""

    start: Computed | None  # the latest of A's tensors that a match before it has
    hops: int  # from that match
    noise: float = 0.0  # relative to its magnitude
    origins: tuple[Computed, ...] = ()  # the first doubts on the way to it that have guesses
    guesses: list[Fit] = field(default_factory=list)  # at what it is a wrong version of


class Matcher:
    """`ends` gives A's tensor for each of B's inputs and outputs."""

    def __init__(
        self,
        first: RunTrace,
        second: TensorTrace,
        ends: Mapping[Computed, Computed],
        tolerance: float,
    ) -> None:
        self.matches: dict[Computed, Fit] = {}  # by B's tensor, and with the faults
        self.faults: dict[Computed, Fit] = {}
        self.doubts: dict[Computed, _Doubt] = {}
        self._observe = lru_cache(_OBSERVED_KEPT)(Observed)
        self.replay, self.noise = Replay(first), Noise(second, self._observe)
        self._first, self._second, self._ends, self._tolerance = first, second, ends, tolerance
        self._lookalikes, self._first_noise = Lookalikes(first), Noise(first, self._observe)
        self._holders: dict[Computed, list[Fit]] = {}  # by A's tensor, the one in force last
        self._covered: set[Computed] = set()  # what A made on the way to those
        self._blamed: set[tuple[str, str]] = set()  # need no witness in other iterations
        self._progress = 0  # the index of A's tensor that was matched last

    def match_all(self, presumed: Fit | None = None) -> None:
        """`presumed` is taken to be a fault."""
        for tensor in self._second.tensors:
            if presumed and tensor is presumed.second:
                self._blame(presumed)
            else:
                self._judge(tensor)

    def forgive(self, tensors: Iterable[Computed]) -> None:
        """Go again through some doubts. Each that is a wrong version of one of A's takes its place,
        so that the rest can be judged."""
        for tensor in sorted(tensors, key=lambda it: it.index):
            if self.doubts.pop(tensor, None):
                self._judge(tensor, is_forgiving=True)

    def against(self, tensor: Computed, first: Computed) -> Fit | None:
        """With no choice of counterpart, as at an output. None if their sizes differ."""
        if not tensor.size or tensor.size != first.size:
            return None
        seen, match = self._observe(tensor), self.matches.get(tensor)
        allowed = match.allowed if match else self._allowed(seen, self._noise(seen))
        return match if match and match.first is first else self._fit(seen, first, allowed)

    def misplaced_before(self, fault: Computed) -> list[Fit]:
        """Guesses at earlier ops that put elements in the wrong places, the latest first.

        Such elements still agree with something in A, so the effect only shows later.
        """
        before = sorted(since(fault, lambda _: False, _MAX_LOOKBACK), key=lambda it: -it.index)
        doubts = (self.doubts[it] for it in before if it in self.doubts and it.only_moves)
        guesses = (guess for doubt in doubts for guess in doubt.guesses[:1])
        return [it for it in guesses if it.first.only_moves and it.first.shape == it.second.shape]

    def _judge(self, tensor: Computed, is_forgiving: bool = False) -> None:
        check_cancelled()
        doubt = self._inherited(tensor)
        if not tensor.size or tensor.is_random:
            self.doubts[tensor] = doubt
            return
        seen = self._observe(tensor)
        noise = self._noise(seen)
        allowed = self._allowed(seen, noise)
        candidates = self._candidates(seen, doubt, allowed, is_forgiving)
        fit, misses = self._search(seen, candidates, allowed)
        is_clear = not any(it in self.doubts for it in tensor.sources)
        if fit and (is_clear or self._is_proof(fit)):
            if not is_forgiving:
                self._test(doubt.origins, fit, seen)
            self._accept(fit)
            return
        doubt.noise = noise / seen.magnitude if seen.magnitude else 0.0
        self.doubts[tensor] = doubt
        if not fit and (is_forgiving or len(doubt.origins) < _MAX_DOUBTS):
            doubt.guesses = self._guesses(seen, misses, allowed, doubt.start)
            doubt.origins += (tensor,) * bool(doubt.guesses)
        if is_forgiving and not fit:
            if skipped := self._skipped_op(tensor):
                self._blame(skipped)
                self.forgive([tensor])
            elif guess := self._best_borne_out(doubt.guesses):
                self._blame(guess)

    def _is_proof(self, fit: Fit) -> bool:
        """The noise that is allowed grows with each layer that has no counterpart, until anything
        would agree. So after several, it must also be plainly close."""
        is_blind = layers_in(since(fit.second, self.matches.__contains__)) > _MAX_BLIND_LAYERS
        return fit.is_telling and not (is_blind and fit.distance.whole > _CLOSE * fit.spread)

    def _inherited(self, tensor: Computed) -> _Doubt:
        matched = [self.matches[it].first for it in tensor.sources if it in self.matches]
        earlier = [self.doubts[it] for it in tensor.sources if it in self.doubts]
        starts = [(it, 0) for it in matched] + [(it.start, it.hops) for it in earlier if it.start]
        start, hops = max(starts, key=lambda it: (it[0].index, it[1]), default=(None, 0))
        origins = dict.fromkeys(origin for it in earlier for origin in it.origins)
        return _Doubt(
            start,
            hops + 1,
            origins=tuple(sorted(origins, key=lambda it: it.index)[:_MAX_DOUBTS]),
        )

    # What is allowed

    def _noise(self, seen: Observed) -> float:
        tensor = seen.tensor
        carried = max(map(self._carried, tensor.sources), default=0.0)
        is_first = not any(it in self.doubts and self.doubts[it].hops > 1 for it in tensor.sources)
        gain = _GAIN if is_first and not tensor.only_moves else 1
        return hypot(self.noise.own(seen), gain * carried * seen.magnitude)

    def _carried(self, source: Computed) -> float:
        """The relative error by which A's replay and B may differ there."""
        if source in self.doubts:
            return self.doubts[source].noise
        holders = self._holders[self.matches[source].first] if source in self.matches else []
        if not holders or holders[-1].second is source or not holders[-1].spread:
            return 0.0
        return holders[-1].distance.whole / holders[-1].spread

    def _allowed(self, seen: Observed, noise: float) -> float:
        return MARGIN * noise + self._tolerance * seen.magnitude * seen.tensor.is_inexact

    def _first_allowance(self, first: Computed, seen: Observed) -> float:
        """If A is quantised too, its own ops since the last matches have erred as well."""
        total, pending = 0.0, [first]
        for tensor in islice(pending, _MAX_HOPS):
            if tensor.size and self._first_noise.is_coarse(tensor):
                theirs = self._observe(tensor)
                total = hypot(total, self._first_noise.own(theirs) / (theirs.magnitude or 1))
            if tensor not in self._holders:
                pending += [it for it in tensor.sources if it not in pending]
        return MARGIN * total * seen.magnitude

    # Searching

    def _candidates(
        self, seen: Observed, doubt: _Doubt, allowed: float, is_forgiving: bool
    ) -> Iterator[Computed]:
        tensor = seen.tensor
        if tensor.sources and doubt.start and doubt.hops <= _MAX_HOPS:
            yield from downstream(doubt.start, tensor.size, doubt.hops + 1, self._progress)
        if (end := self._ends.get(tensor)) and end.size == tensor.size:
            yield end
        if seen.spread > allowed and not is_forgiving and not tensor.is_feed:
            yield from self._lookalikes.of(seen)

    def _search(
        self, seen: Observed, candidates: Iterable[Computed], allowed: float
    ) -> tuple[Fit | None, list[Computed]]:
        """The best of those that agree, and the others that were tried."""
        tried: list[Computed] = []
        for first in candidates:
            if first not in tried and not first.is_random:
                tried.append(first)
                fit = self._fit(seen, first, allowed, is_hasty=True)
                if fit and fit.agrees and (fit.is_telling or self._is_in_place(fit)):
                    return self._improved(seen, fit, allowed), tried
        return None, tried

    def _is_in_place(self, fit: Fit) -> bool:
        """Whether the two graphs' edges also make them a pair."""
        inputs = made_from(fit.second, self.matches.__contains__)
        is_same = {self.matches[it].first for it in inputs or ()} == {fit.first}
        is_end = self._ends.get(fit.second) is fit.first
        return is_end or is_same or self._has_inputs(fit.first, inputs) is not False

    def _fit(
        self, seen: Observed, first: Computed, allowed: float, is_hasty: bool = False
    ) -> Fit | None:
        """If hasty, None where a sample is far out."""
        expected = first.real(self.replay.value(first))
        allowed += self._first_allowance(first, seen)
        layout, estimate = seen.nearest_layout(expected)
        if is_hasty and estimate > 3 * allowed:
            return None
        distance = seen.distance(expected, layout)
        return Fit(first, seen.tensor, layout, distance, allowed, seen.spread)

    def _improved(self, seen: Observed, best: Fit, allowed: float) -> Fit:
        """A fused op also holds the bias or the activation that follows, however little it does."""
        pending = [best]
        if not best.is_telling and best.first not in self._holders:
            return best
        for fit in islice(pending, _MAX_HOPS):
            for reader in fit.first.readers[:_MAX_HOPS]:
                is_near = all(map(self.replay.is_at_hand, reader.sources))
                is_free = best.first in self._holders or not reader.is_heavy
                if reader.size != seen.tensor.size or reader.is_random or not (is_near and is_free):
                    continue
                later = self._fit(seen, reader, allowed, is_hasty=True)
                if later and later.agrees:
                    pending.append(later)
                    best = later if self._is_better(later, best) else best
        return best

    def _is_better(self, fit: Fit, best: Fit) -> bool:
        by_chance = min(max(0.02, 1.5 / sqrt(fit.second.size)), 0.5)
        if not isclose(fit.distance.whole, best.distance.whole, rel_tol=by_chance):
            return fit.distance.whole < best.distance.whole
        has_shape = fit.first.shape == fit.second.shape != best.first.shape
        return fit.first not in self._holders and (best.first in self._holders or has_shape)

    def _accept(self, fit: Fit) -> None:
        self.doubts.pop(fit.second, None)
        self._covered.update(since(fit.first, self._holders.__contains__))
        self.matches[fit.second] = fit
        self._holders.setdefault(fit.first, []).append(fit)
        self._progress = fit.first.index
        self.replay.give(fit.first, fit.supply)

    # Faults

    def _guesses(
        self, seen: Observed, tried: list[Computed], allowed: float, start: Computed | None
    ) -> list[Fit]:
        """Those made from the same inputs, by how like their values are, and the nearest ones."""
        ranked, inputs = [], made_from(seen.tensor, self.matches.__contains__)
        layers = layers_in(since(seen.tensor, self.matches.__contains__))
        for first in tried:
            expected = first.real(self.replay.value(first))
            layout, estimate = seen.nearest_layout(expected)
            is_alike = estimate < _ALIKE * seen.spread or self._ends.get(seen.tensor) is first
            if not is_alike:  # then by the distribution of its values
                layout = self._likely_layout(seen, first)
                ours, theirs = sample(seen.beside(expected, layout)), sample(expected)
                estimate = float(np.abs(np.sort(ours) - np.sort(theirs)).mean())
            is_parallel = False if first in self._holders else self._has_inputs(first, inputs)
            if is_alike or is_parallel is not False or first is start:
                is_deeper = layers_in(since(first, self._holders.__contains__)) != layers
                rank = not is_parallel, first in self._covered, not is_alike, is_deeper, estimate
                ranked.append((*rank, first.index, first, layout))
        nearest = sorted((it for it in ranked if not any(it[:2])), key=lambda it: it[-3])[
            :_MAX_NEAREST
        ]
        return [
            self._guess(seen, it, layout, allowed)
            for *_, it, layout in dict.fromkeys(sorted(ranked)[:_MAX_GUESSES] + nearest)
        ]

    def _guess(self, seen: Observed, first: Computed, layout: Layout, allowed: float) -> Fit:
        distance = self._distance(seen, first, layout)
        return Fit(first, seen.tensor, layout, distance, allowed, seen.spread)

    def _has_inputs(self, first: Computed, inputs: list[Computed] | None) -> bool | None:
        """Whether A makes it from the counterparts of these tensors of B's, if that is known."""
        theirs = made_from(first, self._holders.__contains__)
        if theirs is None or inputs is None:
            return None if theirs is None or len(theirs) > _MAX_DOUBTS else False
        return set(map(unmoved, theirs)) == {unmoved(self.matches[it].first) for it in inputs}

    def _distance(self, seen: Observed, first: Computed, layout: Layout) -> Distance:
        return seen.distance(first.real(self.replay.value(first)), layout)

    def _likely_layout(self, seen: Observed, first: Computed) -> Layout:
        fitting = seen.fitting(first.shape) or seen.layouts[:1]
        before = (self.matches[it].layout for it in seen.tensor.sources if it in self.matches)
        return next((it for it in before if it in fitting), fitting[0])

    def _test(self, origins: Iterable[Computed], fit: Fit, seen: Observed) -> None:
        """`fit` agrees despite these doubts. One that still shows in it was a fault, though."""
        for origin in origins:
            if origin in self.faults or not fit.distance.whole:
                return
            for guess in self.doubts[origin].guesses:
                with self.replay.supposing(guess.first, guess.supply):
                    left = self._distance(seen, fit.first, fit.layout).whole
                if left < _EXPLAINED * fit.distance.whole and _is_gross(guess):
                    self.faults[origin] = guess
                    return

    def _best_borne_out(self, guesses: list[Fit]) -> Fit | None:
        """The one with which, in A's place, most of the next things that B computes agree."""
        for guess in guesses:
            is_cut = (
                guess.is_clipped and guess.distance.within_range <= guess.allowed < guess.spread
            )
            if (
                is_cut
                or self._ends.get(guess.second) is guess.first
                or _paths(guess) in self._blamed
            ):
                return guess
        votes = list(map(self._votes, guesses))
        if any(votes):
            return guesses[votes.index(max(votes))]
        return next(filter(self._has_other_weights, guesses), None)

    def _has_other_weights(self, guess: Fit) -> bool:
        """Then it needs no witness, and there is none if the next layer has other weights too."""
        ours = since(guess.first, self._holders.__contains__)
        theirs = since(guess.second, self.matches.__contains__)
        inputs = made_from(guess.second, self.matches.__contains__)
        if not (
            layers_in(ours) == layers_in(theirs) == 1 and self._has_inputs(guess.first, inputs)
        ):
            return False
        return bool(other_weights(weights_of(self._first, ours), weights_of(self._second, theirs)))

    def _votes(self, guess: Fit) -> int:
        with self.replay.supposing(guess.first, guess.supply):
            return sum(self._follows(it, guess, hops) for it, hops in _witnesses(guess.second))

    def _follows(self, tensor: Computed, guess: Fit, hops: int) -> bool:
        seen = self._observe(tensor)
        allowed = self._allowed(seen, self.noise.own(seen) * hops)
        near = downstream(guess.first, tensor.size, hops + 1, self._progress)
        fit, _ = self._search(seen, near, allowed)
        if fit and self._ends.get(tensor) is fit.first:
            return True
        return bool(
            fit and fit.is_telling and not tensor.only_moves and fit.first is not guess.first
        )

    def _skipped_op(self, tensor: Computed) -> Fit | None:
        """A source that agrees with A only before an op, such as an activation, that B lacks."""
        pending = list(tensor.sources)
        for source in islice(pending, _MAX_WITNESSES):
            if source.only_moves:
                pending += source.sources
            if not (match := self.matches.get(source)) or source in self.faults:
                continue
            for first in islice(downstream(match.first, source.size, 0, self._progress), 1, 4):
                is_next = first.shape == match.first.shape and self._has_inputs(first, [source])
                if is_next and first not in self._holders:
                    distance = self._distance(self._observe(source), first, match.layout)
                    guess = match._replace(first=first, distance=distance)
                    with self.replay.supposing(first, guess.supply):
                        if not guess.agrees and self._follows(tensor, guess, 2):
                            return guess
        return None

    def _blame(self, fit: Fit) -> None:
        self.faults[fit.second] = fit
        self._blamed.add(_paths(fit))
        self._accept(fit)


def _paths(fit: Fit) -> tuple[str, str]:
    return fit.first.path, fit.second.path


def _is_gross(fit: Fit) -> bool:
    """Whether it is too far out to be an unusual rounding."""
    return fit.is_clipped or fit.distance.within_range > max(1.5 * fit.allowed, 1e-3 * fit.spread)


def _witnesses(tensor: Computed) -> Iterator[tuple[Computed, int]]:
    pending = [(reader, 1) for reader in tensor.readers[:_MAX_WITNESSES]]
    for reader, hops in islice(pending, _MAX_WITNESSES):
        pending += [(it, hops + 1) for it in reader.readers[:_MAX_WITNESSES]]
        if reader.size and not reader.is_random:
            yield reader, hops
