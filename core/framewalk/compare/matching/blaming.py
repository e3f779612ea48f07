"""Guesses what a tensor with no counterpart is a wrong version of, and tests the guess.

A guess holds if, with B's values in its place, A goes on to compute what B does.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from framewalk.compare.matching.candidates import ALIKE, downstream, layers_in, since
from framewalk.compare.matching.ledger import Fit, Ledger
from framewalk.compare.matching.likeness import Layout, Observed, sample
from framewalk.compare.matching.search import Search
from framewalk.compare.matching.traces import Computed
from framewalk.compare.matching.weighing import other_weights, weights_of

_EXPLAINED = 0.8  # what is left of an error, at most, when a doubt accounts for it
_MAX_GUESSES, _MAX_NEAREST, _MAX_WITNESSES = 3, 2, 6
_MAX_LOOKBACK = 256


class Blamer:
    """Turns the ledger's doubts into faults where there is evidence."""

    def __init__(self, ledger: Ledger, search: Search) -> None:
        self._ledger, self._search = ledger, search
        self._blamed: set[tuple[str, str]] = set()  # need no witness in other iterations

    def blame(self, fit: Fit) -> None:
        self._ledger.faults[fit.second] = fit
        self._blamed.add(_paths(fit))
        self._ledger.accept(fit)

    def guesses(
        self, seen: Observed, tried: list[Computed], allowed: float, start: Computed | None
    ) -> list[Fit]:
        """Those made from the same inputs, by how like their values are, and the nearest ones."""
        ledger, ranked = self._ledger, []
        inputs = ledger.matched_inputs(seen.tensor)
        layers = layers_in(ledger.stretch_in_second(seen.tensor))
        for first in tried:
            expected = ledger.expected(first)
            layout, estimate = seen.nearest_layout(expected)
            is_alike = estimate < ALIKE * seen.spread or ledger.ends.get(seen.tensor) is first
            if not is_alike:  # then by the distribution of its values
                layout = self._likely_layout(seen, first)
                ours, theirs = sample(seen.beside(expected, layout)), sample(expected)
                estimate = float(np.abs(np.sort(ours) - np.sort(theirs)).mean())
            is_parallel = False if first in ledger.holders else ledger.has_inputs(first, inputs)
            if is_alike or is_parallel is not False or first is start:
                is_deeper = layers_in(ledger.stretch_in_first(first)) != layers
                rank = not is_parallel, first in ledger.covered, not is_alike, is_deeper, estimate
                ranked.append((rank, first.index, first, layout))
        free = (it for it in ranked if not any(it[0][:2]))
        nearest = sorted(free, key=lambda it: it[1])[:_MAX_NEAREST]
        chosen = dict.fromkeys(sorted(ranked)[:_MAX_GUESSES] + nearest)
        return [ledger.fit(seen, first, layout, allowed) for *_, first, layout in chosen]

    def test(self, origins: Iterable[Computed], fit: Fit, seen: Observed) -> None:
        """`fit` agrees despite these doubts. One that still shows in it was a fault, though."""
        ledger = self._ledger
        for origin in origins:
            if origin in ledger.faults or not fit.distance.whole:
                return
            for guess in filter(_is_gross, ledger.doubts[origin].guesses):
                if guess.first is fit.first:  # B got there after all
                    continue
                with ledger.replay.supposing(guess.first, guess.supply):
                    left = seen.distance(ledger.expected(fit.first), fit.layout).within_range
                if left < _EXPLAINED * fit.distance.within_range:
                    ledger.faults[origin] = guess
                    return

    def best_borne_out(self, guesses: list[Fit]) -> Fit | None:
        """The one with which, in A's place, most of the next things that B computes agree.

        Of equals it is the nearest, since the later iterations of a loop would do as well.
        """
        nearest_first = sorted(guesses, key=lambda it: it.first.index)
        for guess in nearest_first:
            is_cut = (
                guess.is_clipped and guess.distance.within_range <= guess.allowed < guess.spread
            )
            is_end = self._ledger.ends.get(guess.second) is guess.first
            if is_cut or is_end or _paths(guess) in self._blamed:
                return guess
        votes = list(map(self._votes, nearest_first))
        if any(votes):
            return nearest_first[votes.index(max(votes))]
        return next(filter(self._has_other_weights, guesses), None)

    def skipped_op(self, tensor: Computed) -> Fit | None:
        """A source that agrees with A only before an op, such as an activation, that B lacks."""
        ledger, pending = self._ledger, list(tensor.sources)
        for source in islice(pending, _MAX_WITNESSES):
            if source.only_moves:
                pending += source.sources
            if not (match := ledger.matches.get(source)) or source in ledger.faults:
                continue
            for first in islice(downstream(match.first, source.size, 0, ledger.progress), 1, 4):
                is_next = first.shape == match.first.shape and ledger.has_inputs(first, [source])
                if is_next and first not in ledger.holders:
                    guess = ledger.fit(ledger.observe(source), first, match.layout, match.allowed)
                    with ledger.replay.supposing(first, guess.supply):
                        if not guess.agrees and self._follows(tensor, guess, 2):
                            return guess
        return None

    def misplaced_before(self, fault: Computed) -> list[Fit]:
        """Guesses at earlier ops that put elements in the wrong places, the latest first.

        Such elements still agree with something in A, so the effect only shows later.
        """
        before = sorted(since(fault, lambda _: False, _MAX_LOOKBACK), key=lambda it: -it.index)
        doubts = filter(None, (self._ledger.doubts.get(it) for it in before if it.only_moves))
        guesses = (guess for doubt in doubts for guess in doubt.guesses[:1])
        return [it for it in guesses if it.first.only_moves and it.first.shape == it.second.shape]

    def _likely_layout(self, seen: Observed, first: Computed) -> Layout:
        fitting, matches = seen.fitting(first.shape) or seen.layouts[:1], self._ledger.matches
        before = (matches[it].layout for it in seen.tensor.sources if it in matches)
        return next((it for it in before if it in fitting), fitting[0])

    def _has_other_weights(self, guess: Fit) -> bool:
        """Then it needs no witness, and there is none if the next layer has other weights too."""
        ledger = self._ledger
        ours, theirs = ledger.stretch_in_first(guess.first), ledger.stretch_in_second(guess.second)
        is_parallel = ledger.has_inputs(guess.first, ledger.matched_inputs(guess.second))
        if not (is_parallel and layers_in(ours) == layers_in(theirs) == 1):
            return False
        return bool(
            other_weights(weights_of(ledger.first, ours), weights_of(ledger.second, theirs))
        )

    def _votes(self, guess: Fit) -> int:
        with self._ledger.replay.supposing(guess.first, guess.supply):
            witnesses = islice(self._witnesses(guess.second), _MAX_WITNESSES)
            return sum(self._follows(it, guess, hops) for it, hops in witnesses)

    def _witnesses(self, tensor: Computed) -> Iterator[tuple[Computed, int]]:
        """What B computes next, and in how many steps. An op that only moves would always agree."""
        pending = dict.fromkeys(tensor.readers[:_MAX_WITNESSES], 1)
        for reader in islice(order := list(pending), _MAX_WITNESSES**2):
            later = [it for it in reader.readers[:_MAX_WITNESSES] if it not in pending]
            pending |= dict.fromkeys(later, pending[reader] + (not reader.only_moves))
            order += later
            is_telling = not reader.only_moves or reader in self._ledger.ends
            if is_telling and reader.size and not reader.is_random:
                yield reader, pending[reader]

    def _follows(self, tensor: Computed, guess: Fit, hops: int) -> bool:
        ledger, search = self._ledger, self._search
        seen = ledger.observe(tensor)
        allowed = search.allowed(seen, search.noise.own(seen) * hops)
        near = downstream(guess.first, tensor.size, hops + 1, ledger.progress)
        if not (fit := search.among(seen, near, allowed)[0]):
            return False
        is_new = fit.is_telling and fit.first is not guess.first
        return is_new or ledger.ends.get(tensor) is fit.first


def _paths(fit: Fit) -> tuple[str, str]:
    return fit.first.path, fit.second.path


def _is_gross(fit: Fit) -> bool:
    """Whether it is too far out to be an unusual rounding."""
    return fit.is_clipped or fit.distance.within_range > max(1.5 * fit.allowed, 1e-3 * fit.spread)
