"""Looks among A's tensors for one that agrees with one of B's, within the noise that is due."""

from collections.abc import Iterable, Iterator
from itertools import islice
from math import hypot, isclose, sqrt

from framewalk.compare.matching.candidates import Lookalikes, downstream, unmoved
from framewalk.compare.matching.ledger import MARGIN, Doubt, Fit, Ledger
from framewalk.compare.matching.likeness import Observed
from framewalk.compare.matching.noise import Noise
from framewalk.compare.matching.traces import Computed

_GAIN = 2  # how much an op is taken to magnify an error that reaches it
_MAX_SLACK = 0.25  # of a tensor's spread
_MAX_HOPS = 16  # from a match, beyond which the graphs' edges are no guide


class Search:
    """Says what is allowed for one of B's tensors, and what lies within that."""

    def __init__(self, ledger: Ledger, tolerance: float) -> None:
        self._ledger, self._tolerance = ledger, tolerance
        self.noise = Noise(ledger.second, ledger.observe)
        self._first_noise = Noise(ledger.first, ledger.observe)
        self._is_first_coarse = any(map(self._first_noise.is_coarse, ledger.first.tensors))
        self._lookalikes = Lookalikes(ledger.first)

    def has_coarse_tensors(self) -> bool:
        return self._is_first_coarse or any(map(self.noise.is_coarse, self._ledger.second.tensors))

    def expected_noise(self, seen: Observed) -> float:
        """Its op's own, and what reaches it from tensors that have no counterparts."""
        tensor, doubts = seen.tensor, self._ledger.doubts
        carried = max(map(self._carried, tensor.sources), default=0.0)
        is_first = not any(it in doubts and doubts[it].hops > 1 for it in tensor.sources)
        gain = _GAIN if is_first and not tensor.only_moves else 1
        return hypot(self.noise.own(seen), gain * carried * seen.magnitude)

    def allowed(self, seen: Observed, noise: float) -> float:
        noise = max(noise, self.noise.lost_in_sum(seen))
        return MARGIN * noise + self._tolerance * seen.magnitude * seen.tensor.is_inexact

    def candidates(
        self, seen: Observed, doubt: Doubt, allowed: float, by_edges_only: bool
    ) -> Iterator[Computed]:
        tensor, ledger = seen.tensor, self._ledger
        if tensor.sources and doubt.start and doubt.hops <= _MAX_HOPS:
            yield from downstream(doubt.start, tensor.size, doubt.hops + 1, ledger.progress)
        if (end := ledger.ends.get(tensor)) and end.size == tensor.size:
            yield end
        if seen.spread > allowed and not by_edges_only and not tensor.is_feed:
            yield from self._lookalikes.of(seen)

    def among(
        self, seen: Observed, candidates: Iterable[Computed], allowed: float
    ) -> tuple[Fit | None, list[Computed]]:
        """The best of those that agree, and all that were tried."""
        tried: list[Computed] = []
        for first in candidates:
            if first not in tried and not first.is_random:
                tried.append(first)
                fit = self.fit(seen, first, allowed, is_hasty=True)
                if fit and fit.agrees and (fit.is_telling or self._is_in_place(fit)):
                    return self._improved(seen, fit, allowed), tried
        return self._continued(seen) or self._from_twins(seen, tried, allowed), tried

    def fit(
        self, seen: Observed, first: Computed, allowed: float, is_hasty: bool = False
    ) -> Fit | None:
        """In the layout that suits best. If hasty, None where a sample is far out."""
        allowed += self._first_allowance(first, seen) if self._is_first_coarse else 0
        layout, estimate = seen.nearest_layout(self._ledger.expected(first))
        if is_hasty and estimate > 3 * allowed:
            return None
        return self._ledger.fit(seen, first, layout, allowed)

    def _from_twins(self, seen: Observed, tried: list[Computed], allowed: float) -> Fit | None:
        """The noise in its inputs stays, if A goes on from its own twins of them.

        A fused LSTM has two outputs that are one, and a converter computes a repeated op once.
        """
        ledger = self._ledger
        inputs = ledger.matched_inputs(seen.tensor)
        errors = (ledger.roughness(each) for it in inputs or () for each in (it, unmoved(it)))
        slack = min(_GAIN * max(errors, default=0.0) * seen.magnitude, _MAX_SLACK * seen.spread)
        if slack < allowed / MARGIN:
            return None
        free = (it for it in tried if it not in ledger.holders)
        fits = (self.fit(seen, it, allowed + slack, is_hasty=True) for it in free)
        close = (it for it in fits if it and it.agrees and it.distance.whole <= slack)
        found = (it for it in close if ledger.has_inputs(it.first, inputs) is False)
        return min(found, key=lambda it: it.distance.whole, default=None)

    def _carried(self, source: Computed) -> float:
        """The relative error by which A's replay and B may differ there."""
        ledger = self._ledger
        if source in ledger.doubts:
            return ledger.doubts[source].noise
        return ledger.drift_since(source) if source in ledger.matches else 0.0

    def _continued(self, seen: Observed) -> Fit | None:
        """B may take two ops for one of A's, and the first may already be within the noise."""
        ledger = self._ledger
        for match in filter(None, map(ledger.matches.get, seen.tensor.sources)):
            is_rough = match.distance.whole > self._tolerance * match.spread
            if is_rough and match.agrees and match.first.size == seen.tensor.size:
                with ledger.replay.supposing(match.first, None):
                    fit = self.fit(seen, match.first, match.allowed, is_hasty=True)
                if fit and fit.agrees and fit.distance.whole < match.distance.whole:
                    return fit
        return None

    def _first_allowance(self, first: Computed, seen: Observed) -> float:
        """If A is quantised too, its own ops since the last matches have erred as well."""
        total, pending = 0.0, [first]
        for tensor in islice(pending, _MAX_HOPS):
            if tensor.size and self._first_noise.is_coarse(tensor):
                theirs = self._ledger.observe(tensor)
                total = hypot(total, self._first_noise.own(theirs) / (theirs.magnitude or 1))
            if tensor not in self._ledger.holders:
                pending += [it for it in tensor.sources if it not in pending]
        return MARGIN * total * seen.magnitude

    def _is_in_place(self, fit: Fit) -> bool:
        """Whether the two graphs' edges also make them a pair."""
        ledger = self._ledger
        inputs = ledger.matched_inputs(fit.second)
        is_same = {ledger.matches[it].first for it in inputs or ()} == {fit.first}
        is_end = ledger.ends.get(fit.second) is fit.first
        return is_end or is_same or ledger.has_inputs(fit.first, inputs) is not False

    def _improved(self, seen: Observed, best: Fit, allowed: float) -> Fit:
        """A fused op also holds the bias or the activation that follows, however little it does."""
        pending, holders = [best], self._ledger.holders
        if not best.is_telling and best.first not in holders:
            return best
        for fit in islice(pending, _MAX_HOPS):
            for reader in fit.first.readers[:_MAX_HOPS]:
                is_near = all(map(self._ledger.replay.is_at_hand, reader.sources))
                is_free = best.first in holders or not reader.is_heavy
                if reader.size != seen.tensor.size or reader.is_random or not (is_near and is_free):
                    continue
                later = self.fit(seen, reader, allowed, is_hasty=True)
                if later and later.agrees:
                    pending.append(later)
                    best = later if self._is_better(later, best) else best
        return best

    def _is_better(self, fit: Fit, best: Fit) -> bool:
        by_chance = min(max(0.02, 1.5 / sqrt(fit.second.size)), 0.5)
        if not isclose(fit.distance.whole, best.distance.whole, rel_tol=by_chance):
            return fit.distance.whole < best.distance.whole
        has_shape, holders = (
            fit.first.shape == fit.second.shape != best.first.shape,
            self._ledger.holders,
        )
        return fit.first not in holders and (best.first in holders or has_shape)
