"""From the matches between two runs to the ops where B goes wrong, the likeliest first."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from framewalk.compare.matching.ledger import Fit, Ledger
from framewalk.compare.matching.likeness import laid_out
from framewalk.compare.matching.relations import relation
from framewalk.compare.matching.traces import Computed
from framewalk.compare.matching.weighing import other_weights, weights_of

_MAX_SUSPECTS = 8  # for one fault
_MAX_FAULTS = 50


class Lapse(NamedTuple):
    """A place where B is wrong although its inputs are right."""

    suspects: list[Computed]  # more than one where B has tensors that A has not
    fit: Fit | None  # of the first tensor from there on that has a counterpart
    how: str


def behind(ends: Iterable[Computed], among: Container[Computed]) -> list[Computed]:
    """Those of `among` that lead to the ends through one another, in their order."""
    found = dict.fromkeys(it for it in ends if it in among)
    pending = list(found)
    for tensor in pending:
        earlier = [it for it in tensor.sources if it in among and it not in found]
        found.update(dict.fromkeys(earlier))
        pending += earlier
    return sorted(found, key=lambda it: it.index)


def lapses(ledger: Ledger, wrong: dict[Computed, Fit | None]) -> list[Lapse]:
    """One for each node, at its first wrong iteration. `wrong` has the outputs that still are."""
    places: dict[str, tuple[Computed, Fit | None]] = {}
    for tensor, fit in sorted({**wrong, **ledger.faults}.items(), key=lambda it: it[0].index):
        places.setdefault(tensor.path, (tensor, fit))
    for tensor, doubt in ledger.doubts.items():  # it may have been wrong before that had an effect
        later, fit = places.get(tensor.path, (tensor, None))
        for guess in doubt.guesses if fit and tensor.index < later.index else ():
            if fit and guess.first.path == fit.first.path:
                places[tensor.path] = tensor, guess
    found = [_lapse(ledger, *it) for it in list(places.values())[:_MAX_FAULTS]]
    # A converter may move a factor along, and then only a later op shows that it is made good.
    return sorted(found, key=lambda it: _is_factor_beside(it, found))


def _is_factor_beside(lapse: Lapse, found: list[Lapse]) -> bool:
    return lapse.how.startswith("is scaled") and len(found) > 1 and lapse.suspects[0].is_heavy


def _lapse(ledger: Ledger, tensor: Computed, fit: Fit | None) -> Lapse:
    stretch = behind(tensor.sources, ledger.doubts)
    computing = [it for it in stretch if not it.only_moves and it.size]
    leader, how = next(iter(computing), tensor), ""
    if fit is not None:
        theirs = list(weights_of(ledger.first, ledger.stretch_in_first(fit.first)))
        weighed = (
            (it, other_weights(theirs, weights_of(ledger.second, [it])))
            for it in (*computing[:2], tensor)
        )
        holder, weights = next((it for it in weighed if it[1]), (tensor, ""))
        with ledger.replay.supposing(fit.first, None):
            expected = ledger.expected(fit.first)
        found = laid_out(tensor.real(), fit.layout).reshape(expected.shape)
        if how := relation(expected, found, fit.allowed, weights):
            leader = holder if how == weights else tensor
    rest = [*stretch[:3], tensor, *_unchecked(ledger, [*stretch[:1], tensor]), *stretch[3:]]
    by_path: dict[str, Computed] = {}
    for each in (leader, *rest):
        by_path.setdefault(each.path, each)
    return Lapse(list(by_path.values())[:_MAX_SUSPECTS], fit, how)


def _unchecked(ledger: Ledger, tensors: Iterable[Computed]) -> list[Computed]:
    """Matches just before them that would also agree if they had the wrong shape or axes."""
    found = [it for tensor in tensors for it in tensor.sources]
    found += [it for tensor in found if tensor.only_moves for it in tensor.sources]
    return [it for it in found if it in ledger.matches and it.only_moves]
