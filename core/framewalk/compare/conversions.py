"""Where a converted copy goes wrong, or how close it is. Tensors are matched by their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.compare.gaps import NO_GAP, WHOLLY, Gap, error_text, gap_between
from framewalk.compare.matching.layers import NOTABLE, LayerError, rank_layers
from framewalk.compare.matching.ledger import Fit, Ledger
from framewalk.compare.matching.likeness import Layout, Observed, laid_out
from framewalk.compare.matching.matcher import Matcher
from framewalk.compare.matching.suspects import Lapse, behind, lapses
from framewalk.compare.matching.traces import Computed, RunTrace, TensorTrace
from framewalk.compare.matching.weighing import OTHER_WEIGHTS
from framewalk.compare.pairing import Pair
from framewalk.compare.runs import Divergence, RunComparison, ending, iterations_of, obstacle
from framewalk.dtypes import Array
from framewalk.graph.nodes import TensorRef
from framewalk.wording import counted, listed

CONVERSION_TOLERANCE = 1e-4
_BLIND_HOPS = 4  # unmatched ops before an output that is mostly noise
_MAX_RETRIES = 2
_RETRAINED = 3  # layers

Namer = Callable[[str], str]


class Side(NamedTuple):
    """One of the two things compared."""

    trace: TensorTrace
    name: Namer  # for a node's path
    output_name: Namer = str


class Match(NamedTuple):
    """A tensor of A and one of B that hold the same thing."""

    first: Computed
    second: Computed
    layout: Layout
    error: float  # between the two runs: the root mean square, over the tensor's spread
    added: float  # the same, with A given B's inputs
    is_fault: bool

    def values(self) -> tuple[Array, Array]:
        """The real numbers of both, in A's shape."""
        second = laid_out(self.second.real(), self.layout)
        return self.first.real(), second.reshape(self.first.shape)


@dataclass(frozen=True)
class ConversionComparison(RunComparison):
    """Its divergences are B's ops that are wrong on their own inputs, with positions in A's run."""

    matches: list[Match]  # in B's order
    tensors: int  # how many B has
    layers: list[LayerError]
    is_quantised: bool  # either has fewer bits than a float32 somewhere
    notes: list[str]
    sides: tuple[Side, Side]

    def without_runs(self) -> "ConversionComparison":
        first, second = (it._replace(trace=TensorTrace()) for it in self.sides)
        return replace(self, other=None, matches=[], sides=(first, second), finding=self.verdict)

    def notes_given(self, made_up: Sequence[str]) -> list[str]:
        """With a warning if it looks sound, but these inputs were only filled."""
        if self.differs or not made_up:
            return self.notes
        doubt = (
            f"That is for made-up values of {listed(made_up)}. "
            "Try real data too, since a wrong range may show only on that."
        )
        return [doubt, *self.notes]

    def worst_matches(self) -> list[Match]:
        """One for each of B's nodes: that of the iteration and output with the largest error."""
        worst: dict[str, Match] = {}
        for match in self.matches:
            path = match.second.path
            worst[path] = max(worst.get(path, match), match, key=lambda it: it.error)
        return list(worst.values())

    @property
    def verdict(self) -> str:
        matched = f"{len(self.matches):,} of B's {counted(self.tensors, 'tensor')} matched"
        if self.finding:
            return self.finding
        if self.differs is None:
            return f"Could not compare the runs in full. Nothing is wrong so far ({matched})."
        if self.differs and not self.end_alike:
            ends = "A {}, but B {}".format(*(it.partition(": ")[0] for it in self.outcomes))
            return f"{ends}. No op before that was found to be wrong ({matched})."
        if self.differs:
            return f"No op was found to be wrong, but the outputs differ ({matched})."
        if self.both_failed:
            return f"No op is wrong up to where both fail ({matched})."
        if not (largest := max((gap.error for _, gap in self.outputs), default=0)):
            return f"The conversion is sound, and the outputs are the same ({matched})."
        if largest >= NOTABLE and (worst := next((it for it in self.layers if it.advice), None)):
            return (
                f"No wrong op was found, but quantising gives the outputs an error of up to "
                f"{error_text(largest)} ({matched}). {worst.name} adds the most, so {worst.advice}."
            )
        cause = "quantisation" if self.is_quantised else "rounding"
        return (
            f"The conversion is sound: the outputs have an error of up to {error_text(largest)}, "
            f"which {cause} explains ({matched})."
        )


def compare_converted(
    first: Side,
    second: Side,
    inputs: Sequence[Pair],
    outputs: Sequence[Pair],
    tolerance: float = CONVERSION_TOLERANCE,
    notes: Sequence[str] = (),
    not_compared: Sequence[str] = (),
) -> ConversionComparison:
    """`first` is of a run. The pairs go by "path:port", or by a dump's keys."""
    ours, theirs = first.trace, second.trace
    assert isinstance(ours, RunTrace)
    runs = [it.run if isinstance(it, RunTrace) else None for it in (ours, theirs)]
    faults = [run and run.final_fault for run in runs]
    outputs = () if any(faults) else outputs
    found = [(theirs.named(other), ours.named(name)) for name, other in (*inputs, *outputs)]
    ends = {b: a for b, a in found if a and b}
    judge = best = _Outputs(first, theirs, ends, outputs, tolerance)
    for guess in judge.misplaced()[:_MAX_RETRIES]:
        retry = _Outputs(first, theirs, ends, outputs, tolerance, guess)
        best = max(best, retry, key=lambda it: len(it.ledger.matches) - len(it.ledger.faults))
    judge, ledger, gaps = best, best.ledger, best.gaps
    wrong = lapses(ledger, judge.unexplained)
    left_out = [*not_compared, *judge.left_out]
    for side, run in zip("AB", runs, strict=True):
        left_out += obstacle(side, run) if run else []
    faulty = ledger.faults | {it.fit.second: it.fit for it in wrong if it.fit}
    fits = ledger.matches | faulty
    ordered = sorted(fits.values(), key=lambda it: it.second.index)
    matches = [_match(fit, fit.second in faulty) for fit in ordered]
    placed = sorted((it.first.step.position, it.error) for it in matches if it.first.step)
    if not (gaps or wrong or left_out or any(faults)):
        left_out.append("B has nothing like A's outputs. Compare up to a tensor that both have.")
    failed = [faults[1].node] if faults[1] and faults[1].node and not faults[0] else []
    suspects = [it.path for lapse in wrong for it in lapse.suspects]
    return ConversionComparison(
        tolerance,
        [_divergence(it, ledger) for it in wrong],
        gaps,
        (ending(ours.run), ending(runs[1]) if runs[1] else counted(len(theirs.tensors), "tensor")),
        all(faults) or not any(faults),
        np.array([position for position, _ in placed], np.int64),
        np.array([error for _, error in placed]),
        list(dict.fromkeys([*suspects, *failed, *judge.wrong_constants])),
        left_out,
        all(faults),
        matches,
        sum(bool(it.size) for it in theirs.tensors),
        rank_layers(ledger, judge.matcher.search.noise, second.name),
        judge.matcher.search.has_coarse_tensors(),
        list(notes),
        (first, second),
        finding=_sentence(wrong[0], first.name, second.name) + _also(wrong) if wrong else "",
        other=runs[1],
    )


class _Outputs:
    """Has the tensors matched, judges the outputs, and goes back to what leads to a wrong one."""

    def __init__(
        self,
        first: Side,
        second: TensorTrace,
        ends: dict[Computed, Computed],
        outputs: Sequence[Pair],
        tolerance: float,
        presumed: Fit | None = None,
    ) -> None:
        assert isinstance(first.trace, RunTrace)
        self._first, self._second = first.trace, second
        self._name, self._tolerance = first.output_name, tolerance
        self._wrong: dict[Computed, Computed] = {}  # with A's output
        self._unclear: dict[Computed, str] = {}
        self.wrong_constants: list[str] = []
        self.left_out: list[str] = []
        self.ledger = Ledger(first.trace, second, ends)
        self.matcher = Matcher(self.ledger, tolerance)
        self.matcher.match_all(presumed)
        self.gaps = [(name, gap) for name, other in outputs if (gap := self._gap(name, other))]
        self.unexplained = self._settle()

    def misplaced(self) -> list[Fit]:
        wrong = sorted([*self.ledger.faults, *self._wrong], key=lambda it: it.index)
        return self.matcher.blamer.misplaced_before(wrong[0]) if self._wrong else []

    def _gap(self, name: str, other: str) -> Gap | None:
        first, second = self._first.named(name), self._second.named(other)
        shown = self._name(name)
        if any(it and it.is_random for it in (first, second)):
            self.left_out.append(f"{shown} follows from a random op, so two runs need not agree.")
            return None
        values = self._first.result(name), self._second.result(other)
        if not all(isinstance(it, np.ndarray) for it in values):
            self.left_out.append(f"{shown} is not a tensor in both. Choose another output.")
            return None
        fit = self.matcher.against(second, first) if first and second else None
        if first and second and fit:
            if not fit.agrees:
                self._wrong[second] = first
            elif second in self.ledger.doubts:
                self._unclear[second] = shown
            match = _match(fit, False)
            is_wrong = not fit.agrees
            text = gap_between(*match.values(), self._tolerance).text if is_wrong else ""
            return Gap(match.error, text or "differs" * is_wrong)
        gap = _plain_gap(*values, self._tolerance)
        if gap.text and first and second:
            self._wrong[second] = first
        elif gap.text:
            self.wrong_constants.append(second.path if second else TensorRef.parse(other).node)
        return gap

    def _settle(self) -> dict[Computed, Fit | None]:
        """The outputs that no fault before them accounts for."""
        matcher, ledger = self.matcher, self.ledger
        # A wrong decision takes another branch, and has no edge to what it spoils.
        decisions = [it for it in ledger.doubts if it.dtype == "bool" and not it.readers]
        ends = [*self._wrong, *self._unclear, *decisions * bool(self._wrong)]
        if not isinstance(self._second, RunTrace):  # a dump need not go on to an output
            ends += ledger.doubts
        matcher.forgive(behind(ends, ledger.doubts))
        for tensor, name in self._unclear.items():
            is_blind = len(behind([tensor], ledger.doubts)) > _BLIND_HOPS
            if is_blind and not ledger.faults and matcher.search.has_coarse_tensors():
                self.left_out.append(
                    f"{name} is mostly noise on this input, and the ops before it have no "
                    "counterparts. Try another input."
                )
        fits = {second: matcher.against(second, first) for second, first in self._wrong.items()}
        return {it: fit for it, fit in fits.items() if not (fit and fit.agrees and ledger.faults)}


def _plain_gap(first: Array, second: Array, tolerance: float) -> Gap:
    if first.size == second.size and object not in (first.dtype, second.dtype):
        first, second = (it.astype(np.float64).reshape(first.shape) for it in (first, second))
    return gap_between(first, second, tolerance) if first.size or second.size else NO_GAP


def _match(fit: Fit, is_fault: bool) -> Match:
    check_cancelled()
    error = Observed(fit.second).distance(fit.first.real(), fit.layout).whole
    relative = min(error / fit.scale, WHOLLY) if error else 0.0
    return Match(fit.first, fit.second, fit.layout, relative, fit.added, is_fault)


def _divergence(lapse: Lapse, ledger: Ledger) -> Divergence:
    tensor, fit = lapse.suspects[0], lapse.fit
    before = (ledger.matches[it].first for it in tensor.sources if it in ledger.matches)
    place = fit.first if fit else next(before, None)
    step = tensor.step or (place and place.step)
    return Divergence(
        tensor.path,
        place.step.position if place and place.step else 0,
        iterations_of(step) if step else (),
        tensor.when,
        Gap(fit.added if fit else WHOLLY, _how(lapse)),
        fit.first.path if fit else None,
    )


def _how(lapse: Lapse) -> str:
    if lapse.fit is None:
        return "gives values that A has nowhere"
    return lapse.how or f"gives other values, with an error of {error_text(lapse.fit.added)}"


def _sentence(lapse: Lapse, first: Namer, second: Namer) -> str:
    tensor, fit = lapse.suspects[0], lapse.fit
    if fit and fit.first.is_feed and (tensor.is_feed or tensor.only_moves or fit.is_clipped):
        return f"The input {first(fit.first.path)} {_how(lapse)}."
    kind = "op" if tensor.step else "tensor"
    text = f"The first wrong {kind} is {_described(tensor, second)}{tensor.when}. It {_how(lapse)}."
    if fit is None:
        return text
    where = "Its counterpart" if fit.second is tensor else "The end of that stretch"
    when = fit.first.when * (not tensor.when)
    return f"{text} {where} in A is {_described(fit.first, first)}{when}."


def _also(wrong: list[Lapse]) -> str:
    count = sum(it.how == OTHER_WEIGHTS for it in wrong)
    if count < _RETRAINED:
        return ""
    return f" At least {count} layers have other weights, as if B came from another checkpoint."


def _described(tensor: Computed, name: Namer) -> str:
    step = tensor.step
    return f"{name(tensor.path)} ({step.site.node.label})" if step else tensor.path
