"""Goes through B's tensors, and finds for each the tensor of A that holds the same numbers.

Each one that agrees replaces its counterpart in a replay of A. So the next is judged on B's own
inputs, and errors do not build up. One that agrees with nothing is only a doubt, since converters
have tensors of their own. It is a fault if the doubt reaches an output, or if the next tensor that
agrees is better explained with the doubtful values in A than without them.
"""

from collections.abc import Iterable

from framewalk.cancellation import check_cancelled
from framewalk.compare.matching.blaming import Blamer
from framewalk.compare.matching.candidates import layers_in
from framewalk.compare.matching.ledger import Doubt, Fit, Ledger
from framewalk.compare.matching.search import Search
from framewalk.compare.matching.traces import Computed

_MAX_DOUBTS = 4  # in a row, for which guesses are made
_MAX_BLIND_LAYERS = 2
_CLOSE = 0.1  # of a tensor's spread


class Matcher:
    """Fills a ledger."""

    def __init__(self, ledger: Ledger, tolerance: float) -> None:
        self._ledger = ledger
        self.search = Search(ledger, tolerance)
        self.blamer = Blamer(ledger, self.search)

    def match_all(self, presumed: Fit | None = None) -> None:
        """`presumed` is taken to be a fault."""
        for tensor in self._ledger.second.tensors:
            if presumed and tensor is presumed.second:
                self.blamer.blame(presumed)
            else:
                self._judge(tensor)

    def forgive(self, tensors: Iterable[Computed]) -> None:
        """Go again through some doubts. Each that is a wrong version of one of A's takes its place,
        so that the rest can be judged."""
        for tensor in sorted(tensors, key=lambda it: it.index):
            if self._ledger.doubts.pop(tensor, None):
                self._judge(tensor, is_forgiving=True)

    def against(self, tensor: Computed, first: Computed) -> Fit | None:
        """With no choice of counterpart, as at an output. None if their sizes differ."""
        if not tensor.size or tensor.size != first.size:
            return None
        seen, match = self._ledger.observe(tensor), self._ledger.matches.get(tensor)
        if match and match.first is first:
            return match
        search = self.search
        allowed = match.allowed if match else search.allowed(seen, search.expected_noise(seen))
        return search.fit(seen, first, allowed)

    def _judge(self, tensor: Computed, is_forgiving: bool = False) -> None:
        check_cancelled()
        ledger, search, blamer = self._ledger, self.search, self.blamer
        doubt = self._inherited(tensor)
        if not tensor.size or tensor.is_random:
            ledger.doubts[tensor] = doubt
            return
        seen = ledger.observe(tensor)
        allowed = search.allowed(seen, noise := search.expected_noise(seen))
        candidates = search.candidates(seen, doubt, allowed, is_forgiving)
        fit, misses = search.among(seen, candidates, allowed)
        is_clear = not any(it in ledger.doubts for it in tensor.sources)
        if fit and (is_clear or self._is_proof(fit)):
            if not is_forgiving:
                blamer.test(doubt.origins, fit, seen)
            ledger.accept(fit)
            return
        doubt.noise = noise / seen.magnitude if seen.magnitude else 0.0
        ledger.doubts[tensor] = doubt
        if not fit and (is_forgiving or len(doubt.origins) < _MAX_DOUBTS):
            doubt.guesses = blamer.guesses(seen, misses, allowed, doubt.start)
            doubt.origins += (tensor,) * bool(doubt.guesses)
        if is_forgiving and not fit:
            if skipped := blamer.skipped_op(tensor):
                blamer.blame(skipped)
                self.forgive([tensor])
            elif guess := blamer.best_borne_out(doubt.guesses):
                blamer.blame(guess)

    def _is_proof(self, fit: Fit) -> bool:
        """The noise that is allowed grows with each layer that has no counterpart, until anything
        would agree. So after several, it must also be plainly close."""
        is_blind = layers_in(self._ledger.stretch_in_second(fit.second)) > _MAX_BLIND_LAYERS
        return fit.is_telling and not (is_blind and fit.distance.whole > _CLOSE * fit.spread)

    def _inherited(self, tensor: Computed) -> Doubt:
        matches, doubts = self._ledger.matches, self._ledger.doubts
        earlier = [doubts[it] for it in tensor.sources if it in doubts]
        starts = [(matches[it].first, 0) for it in tensor.sources if it in matches]
        starts += [(it.start, it.hops) for it in earlier if it.start]
        start, hops = max(starts, key=lambda it: (it[0].index, it[1]), default=(None, 0))
        origins = sorted(
            {origin for it in earlier for origin in it.origins}, key=lambda it: it.index
        )
        return Doubt(start, hops + 1, origins=tuple(origins[:_MAX_DOUBTS]))
