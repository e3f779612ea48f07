"""Runs two models on the same inputs, and compares what they compute."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from framewalk.analysis.interface import required_inputs
from framewalk.compare import pairing
from framewalk.compare.conversions import (
    CONVERSION_TOLERANCE,
    ConversionComparison,
    Side,
    compare_converted,
)
from framewalk.compare.dumps import Dump, compare_with_dump
from framewalk.compare.interfaces import adapted, end_of, inputs_of, outputs_of, pair_ends
from framewalk.compare.matching.likeness import Observed
from framewalk.compare.matching.traces import RunTrace
from framewalk.compare.pairing import Pair, is_conversion
from framewalk.compare.runs import TOLERANCE, RunComparison, compare_runs
from framewalk.debug.run import Run
from framewalk.errors import FramewalkError, UsageError
from framewalk.loaded_model import LoadedModel

_MAX_LETTERS = 60


def default_tolerance(first: LoadedModel, second: LoadedModel | Dump) -> float:
    is_converted = isinstance(second, Dump) or is_conversion(first, second)
    return CONVERSION_TOLERANCE if is_converted else TOLERANCE


def compare_values(
    first: LoadedModel,
    second: LoadedModel | Dump,
    feeds: Mapping[str, Any],
    second_feeds: Mapping[str, Any] | None = None,
    fetches: Iterable[str] = (),
    tolerance: float | None = None,
) -> RunComparison:
    """Feeds go by "path:port", and each also goes to its counterpart in the other model.

    A fetch may go by its name in either. By default they are the likely outputs that both have.
    """
    tolerance = default_tolerance(first, second) if tolerance is None else tolerance
    if isinstance(second, Dump):
        ends = list(map(first.tensor_name, fetches)) or outputs_of(first)
        run = _start("A", first, ends, second.feeds_for(first) | dict(feeds))
        return compare_with_model(first, run, second, tolerance)
    wanted = [_in_first(name, first, second) for name in fetches]
    ours, theirs = dict(feeds), dict(second_feeds or {})
    if is_conversion(first, second):
        ends = wanted or outputs_of(first)
        ours = _carried(second, theirs, first, ends, [])[0] | ours
        run = _start("A", first, ends, ours)
        return _compare_across(first, run, second, tolerance, theirs, bool(wanted))
    outputs = pairing.pair_outputs(first, second, wanted)
    our_ends, their_ends = zip(*outputs, strict=True)
    for tensor, value in theirs.items():
        if found := pairing.counterpart(tensor, second, first, is_input=True):
            ours.setdefault(found, value)
    for tensor, other in pairing.pair_inputs(first, second, ours, their_ends):
        theirs.setdefault(other, ours[tensor])
    runs = _start("A", first, our_ends, ours), _start("B", second, their_ends, theirs)
    return _compare_alike(first, second, runs, tolerance, outputs)


def compare_with_model(
    first: LoadedModel, run: Run, second: LoadedModel | Dump, tolerance: float
) -> RunComparison:
    """`second` is given the inputs of a run of `first`."""
    if isinstance(second, Dump):
        return compare_with_dump(first, side_of(first, run), second, tolerance)
    for path in run.spec.request.stand_ins:
        raise UsageError("Its stand-in cannot go to another model. Feed a tensor instead.", path)
    if is_conversion(first, second):
        is_chosen = not set(outputs_of(first)) <= set(map(str, run.spec.request.fetches))
        return _compare_across(first, run, second, tolerance, {}, is_chosen)
    other, outputs = pairing.same_run(first, run.spec.request, second)
    return _compare_alike(first, second, (run, other), tolerance, outputs)


def side_of(model: LoadedModel, run: Run) -> Side:
    run.record_all()
    return Side(RunTrace(run), partial(_node_name, model), model.public_name)


def _node_name(model: LoadedModel, path: str) -> str:
    site = model.site(path)
    is_input = site is not None and not site.node.inputs
    key = model.signature_key(f"{path}:0", is_input=True) if is_input else None
    name = key or model.naming.name(path)
    is_fused = len(name) > _MAX_LETTERS and ";" in name  # TensorFlow Lite lists all that it fused
    return f"{name.partition(';')[0]};…" if is_fused else name


def _compare_alike(
    first: LoadedModel,
    second: LoadedModel,
    runs: tuple[Run, Run],
    tolerance: float,
    outputs: list[Pair],
) -> RunComparison:
    """By their paths. Where those show nothing before a wrong output, the nodes were renamed."""
    found = compare_runs(*runs, tolerance, outputs)
    ends = {name.rpartition(":")[0] for name, _ in outputs}
    is_wrong = any(gap.text for _, gap in found.outputs)
    if not is_wrong or any(it.node not in ends for it in found.divergences):
        return found
    fed = list(map(str, runs[0].spec.request.fed))
    inputs = pairing.pair_inputs(first, second, fed, [other for _, other in outputs])
    sides = side_of(first, runs[0]), side_of(second, runs[1])
    matched = compare_converted(*sides, inputs, outputs, max(tolerance, CONVERSION_TOLERANCE))
    if not matched.divergences or matched.suspects[0] in found.suspects:
        return found
    suspects = list(dict.fromkeys([*matched.suspects, *found.suspects]))
    return replace(found, suspects=suspects, finding=matched.finding, by_values=matched)


def _compare_across(
    first: LoadedModel,
    run: Run,
    second: LoadedModel,
    tolerance: float,
    second_feeds: Mapping[str, Any],
    is_chosen: bool,
) -> ConversionComparison:
    """If A's outputs were chosen, B's others are not missed."""
    request, notes = run.spec.request, list[str]()
    fetches, ends = list(map(str, request.fetches)), outputs_of(second)
    inner = (first.naming.name(it) for it in fetches if it not in outputs_of(first))
    ends += [second.tensor_name(it) for it in inner if second.requests.has(it)]
    fed = dict(zip(map(str, request.fed), request.feeds, strict=True))
    feeds, inputs = _carried(first, fed, second, ends, notes)
    other = _start("B", second, list(dict.fromkeys(ends)), feeds | dict(second_feeds))
    sides = side_of(first, run), side_of(second, other)
    ours, theirs = (
        [end_of(m, it, False) for it in names]
        for m, names in ((first, fetches), (second, dict.fromkeys(ends)))
    )
    named, guessed = pair_ends(ours, theirs)
    guessed = _by_values(guessed, *sides)
    names = {it.tensor: it.name for it in ours}, {it.tensor: it.name for it in theirs}
    if len(theirs) > 1:
        notes += [f"The output {names[0][a]} is taken to be B's {names[1][b]}." for a, b in guessed]
    outputs = named + guessed
    if not outputs:
        raise UsageError("The models share no likely output. Choose outputs that both have.")
    spare = [
        [it for it in names[side] if it not in [pair[side] for pair in outputs]] for side in (0, 1)
    ]
    notes += [f"B has no output for {names[0][it]}." for it in spare[0]]
    unpaired = [f"B's output {names[1][it]} is like none of A's." for it in spare[1]]
    return compare_converted(*sides, inputs, outputs, tolerance, notes, unpaired * (not is_chosen))


def _carried(
    home: LoadedModel,
    feeds: Mapping[str, Any],
    other: LoadedModel,
    outputs: Iterable[str],
    notes: list[str],
) -> tuple[dict[str, Any], list[Pair]]:
    """One model's feeds as the other needs them, and which input went to which."""
    order = inputs_of(home, outputs_of(home)) if feeds else []
    listed = dict.fromkeys([*(it for it in order if it in feeds), *feeds])
    ours = {it: end_of(home, it, True, np.asarray(feeds[it])) for it in listed}
    theirs = {it: end_of(other, it, True) for it in inputs_of(other, outputs)}
    named, guessed = pair_ends(ours.values(), theirs.values())
    carried = {}
    for name, found in (*named, *guessed):
        carried[found], note = adapted(np.asarray(feeds[name]), ours[name], theirs[found])
        notes += filter(None, [note])
    return carried, named + guessed


def _by_values(pairs: list[Pair], first: Side, second: Side) -> list[Pair]:
    """Converters reorder outputs, so two of one size change places if they then agree better."""

    def error(name: str, other: str) -> float:
        ours, theirs = first.trace.named(name), second.trace.named(other)
        if not (ours and theirs and ours.size == theirs.size > 0):
            return float("inf")
        return Observed(theirs).nearest_layout(ours.real())[1]

    pairs = list(pairs)
    for i, j in combinations(range(len(pairs)), 2):
        (a, b), (c, d) = pairs[i], pairs[j]
        if error(a, d) + error(c, b) < error(a, b) + error(c, d):
            pairs[i], pairs[j] = (a, d), (c, b)
    return pairs


def _start(side: str, model: LoadedModel, ends: Sequence[str], feeds: Mapping[str, Any]) -> Run:
    try:
        model.refuse_missing(required_inputs(model.graph, ends, feeds))
        return model.debug(ends, feeds)
    except FramewalkError as error:
        error.message = f"In {side}: {error.message}"
        raise


def _in_first(name: str, first: LoadedModel, second: LoadedModel) -> str:
    if pairing.is_only_in(second, first, name):
        name = pairing.counterpart(name, second, first) or name
    return first.tensor_name(name)
