"""How well two models' outputs agree, sample by sample."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from framewalk.analysis.interface import required_inputs
from framewalk.compare import pairing
from framewalk.compare.gaps import WHOLLY, error_text, gap_between
from framewalk.compare.interfaces import End, adapted, end_of, inputs_of, outputs_of, pair_ends
from framewalk.compare.pairing import Pair
from framewalk.dtypes import Array
from framewalk.engine.machine import Machine
from framewalk.engine.request import Request
from framewalk.errors import FramewalkError, UsageError
from framewalk.loaded_model import LoadedModel
from framewalk.ops.values import is_inexact
from framewalk.wording import counted


class SampleGap(NamedTuple):
    """How far apart the two models' outputs are for one sample."""

    number: int
    error: float  # of its worst output, from 0 to 1
    text: str  # which output that is, or which model failed
    same_top: bool | None = None  # None unless an output is a row of scores


class Rival:
    """B, which is run from its saved variables on the inputs of each of A's runs."""

    def __init__(
        self,
        first: LoadedModel,
        second: LoadedModel,
        tolerance: float,
        feeds: Mapping[str, Any] | None = None,
    ) -> None:
        """`feeds` are for inputs that only B has."""
        self._first, self._second, self._feeds = first, second, dict(feeds or {})
        self.tolerance = tolerance
        self._is_conversion = pairing.is_conversion(first, second)
        self._inputs: list[tuple[End, End]] = []
        self._outputs: list[Pair] = []
        self._guessed: list[int] = []  # the places in `_outputs` that no name settled

    def gap(self, number: int, request: Request, outputs: Sequence[Array] | None) -> SampleGap:
        """`outputs` are A's, or None if it failed."""
        fed = dict(zip(map(str, request.fed), request.feeds, strict=True))
        if not self._outputs:
            self._pair(list(map(str, request.fetches)), fed)
        try:
            theirs = self._run(fed)
        except FramewalkError as error:
            if outputs is None:
                return SampleGap(number, 0.0, "both fail")
            return SampleGap(number, WHOLLY, f"only B fails: {error}")
        if outputs is None:
            return SampleGap(number, WHOLLY, "only A fails")
        ours = _real(self._first, map(str, request.fetches), outputs)
        self._settle_guesses(ours, theirs)
        found = {a: self._compared(ours[a], theirs[b]) for a, b in self._outputs}
        worst = max(found, key=lambda it: found[it][0])
        tops = [same for _, same in found.values() if same is not None]
        text = f"in {self._first.output_name(worst)}" * bool(found[worst][0])
        text += ", with another top class" * (not all(tops))
        return SampleGap(number, found[worst][0], text, all(tops) if tops else None)

    def _pair(self, fetches: list[str], fed: Mapping[str, Array]) -> None:
        first, second = self._first, self._second
        if self._is_conversion:
            inner = (first.naming.name(it) for it in fetches if it not in outputs_of(first))
            ends = [
                *outputs_of(second),
                *map(second.tensor_name, filter(second.requests.has, inner)),
            ]
            named, guessed = pair_ends(
                [end_of(first, it, False) for it in fetches],
                [end_of(second, it, False) for it in dict.fromkeys(ends)],
            )
            outputs, self._guessed = guessed + named, list(range(len(guessed)))
            order = dict.fromkeys([*inputs_of(first, fetches), *fed])
            named, guessed = pair_ends(
                [end_of(first, it, True, fed[it]) for it in order if it in fed],
                [
                    end_of(second, it, True)
                    for it in inputs_of(second, ends)
                    if it not in self._feeds
                ],
            )
            inputs = named + guessed
        else:
            shared = [it for it in fetches if pairing.counterpart(it, first, second)]
            outputs = pairing.pair_outputs(first, second, shared or fetches)
            inputs = pairing.pair_inputs(first, second, fed, [it for _, it in outputs])
        if not outputs:
            raise UsageError("The models share no likely output. Choose outputs that both have.")
        given = {*self._feeds, *(it for _, it in inputs)}
        needed = required_inputs(second.graph, [it for _, it in outputs], given)
        second.refuse_missing(needed)
        self._inputs = [(end_of(first, a, True), end_of(second, b, True)) for a, b in inputs]
        self._outputs = outputs

    def _run(self, fed: Mapping[str, Array]) -> dict[str, Array]:
        second, ends = self._second, [it for _, it in self._outputs]
        feeds = {
            b.tensor: adapted(fed[a.tensor], a, b)[0] if self._is_conversion else fed[a.tensor]
            for a, b in self._inputs
        }
        request = second.requests.make(ends, feeds | self._feeds)
        machine = Machine(request, second.loaded_state.copy(), second.sandbox)
        machine.advance()
        return _real(second, ends, request.arrays(machine.results()))

    def _settle_guesses(self, ours: Mapping[str, Array], theirs: Mapping[str, Array]) -> None:
        """Converters reorder outputs, so two change places if they then agree better."""

        def error(*pairs: Pair) -> float:
            return sum(self._compared(ours[a], theirs[b])[0] for a, b in pairs)

        for i, j in combinations(self._guessed, 2):
            (a, b), (c, d) = self._outputs[i], self._outputs[j]
            if error((a, d), (c, b)) < error((a, b), (c, d)):
                self._outputs[i], self._outputs[j] = (a, d), (c, b)
        self._guessed = []

    def _compared(self, ours: Any, theirs: Any) -> tuple[float, bool | None]:
        """The error, and whether they have the same top class."""
        if not (isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray)):
            raise UsageError("An output is not a tensor. Fetch one that is read from it.")
        if ours.size != theirs.size:
            return WHOLLY, None
        if self._is_conversion:
            error = min(_distance(ours, it) for it in _layouts(theirs, ours.shape))
        else:
            error = gap_between(ours, theirs).error
        are_scores = ours.dtype.kind == "f" and ours.ndim <= 2 and 1 < ours.size == ours.shape[-1]
        return error, bool(ours.argmax() == theirs.argmax()) if are_scores else None


def _real(model: LoadedModel, tensors: Iterable[str], values: Sequence[Array]) -> dict[str, Array]:
    found = dict(zip(tensors, values, strict=True))
    for tensor, value in found.items():
        if (it := model.root.quantised_type(tensor)) and it.quantisation.applies_to(value):
            found[tensor] = it.quantisation.real(value)
    return found


def _layouts(value: Array, shape: tuple[int, ...]) -> list[Array]:
    """As it is, and with its channels moved to the front or the back."""
    turned = (np.moveaxis(value, *axes) for axes in ((1, -1), (-1, 1)) if value.ndim > 2)
    return [value.reshape(shape), *(it for it in turned if it.shape == shape)]


def _distance(ours: Array, theirs: Array) -> float:
    """The root mean square of the difference over that of the values, or the share that differ."""
    if not (is_inexact(ours) and is_inexact(theirs)):
        return float(np.mean(ours != theirs)) if ours.size else 0.0
    ours, theirs = (
        it.astype(complex if it.dtype.kind == "c" else float).ravel() for it in (ours, theirs)
    )
    is_finite = np.isfinite(ours) & np.isfinite(theirs)
    if not np.array_equal(ours[~is_finite], theirs[~is_finite], equal_nan=True):
        return WHOLLY
    ours, theirs = ours[is_finite], theirs[is_finite]
    size = max(np.linalg.norm(ours), np.linalg.norm(theirs))
    return min(float(np.linalg.norm(ours - theirs) / size), WHOLLY) if size else 0.0


def worst_first(gaps: Iterable[SampleGap]) -> list[SampleGap]:
    return sorted(gaps, key=lambda it: -it.error)


def agreement_text(gaps: Sequence[SampleGap], tolerance: float) -> str:
    errors = np.array([it.error for it in gaps])
    text = (
        f"{np.count_nonzero(errors <= tolerance):,} of {counted(len(gaps), 'sample')} agree to "
        f"{tolerance:g}. The median error is {error_text(float(np.median(errors)))}, and the "
        f"largest {error_text(float(errors.max()))}."
    )
    if tops := [bool(it.same_top) for it in gaps if it.same_top is not None]:
        text += f" The top class is the same in {sum(tops):,} ({sum(tops) / len(gaps):.1%})."
    return text
