"""Two models on a data set: the outputs of every sample, and the whole runs of the worst."""

from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from framewalk.analysis.interface import required_inputs
from framewalk.compare.agreement import Rival, SampleGap, agreement_text, worst_first
from framewalk.compare.dumps import Dump
from framewalk.compare.interfaces import inputs_of, outputs_of
from framewalk.compare.models import compare_values, default_tolerance
from framewalk.compare.runs import RunComparison
from framewalk.engine.request import Request
from framewalk.errors import UsageError
from framewalk.formats.series import Series
from framewalk.loaded_model import LoadedModel
from framewalk.session.samples.sampler import Sampler

_EXAMINED = 3  # of the worst samples, op by op


class Agreement(NamedTuple):
    """`values` is of the sample `examined`: the worst that has a fault, or else the worst."""

    gaps: list[SampleGap]  # the worst first
    summary: str
    unread: list[str]  # why each of the other samples was not compared
    examined: int
    values: RunComparison
    title: Callable[[int], str]


def free_inputs(model: LoadedModel, fetches: Iterable[str], fed: Container[str]) -> list[str]:
    """Those that the fetches, or else the likely outputs, need and that have no feed."""
    ends = list(map(model.tensor_name, fetches)) or outputs_of(model)
    return [it for it in inputs_of(model, ends) if it not in fed]


def compare_samples(
    first: LoadedModel,
    second: LoadedModel | Dump,
    series: Mapping[str, Series],
    feeds: Mapping[str, Any],
    second_feeds: Mapping[str, Any] | None = None,
    fetches: Iterable[str] = (),
    tolerance: float | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Agreement:
    if isinstance(second, Dump):
        raise UsageError("A dump holds one run. Compare it with that run's inputs alone.")
    ends = list(map(first.tensor_name, fetches := list(fetches))) or outputs_of(first)
    first.refuse_missing(required_inputs(first.graph, ends, [*feeds, *series]))
    sampler = Sampler(
        first, series, lambda it: first.requests.make(ends, {**feeds, **it}), first.loaded_state
    )
    tolerance = default_tolerance(first, second) if tolerance is None else tolerance
    rival, gaps, unread = Rival(first, second, tolerance, second_feeds), [], []
    with closing(sampler.turns()) as turns:
        for turn in turns:
            fault = sampler.compute(turn)
            if isinstance(turn.request, Request):
                gaps.append(rival.gap(turn.number, turn.request, None if fault else turn.outputs))
            else:
                unread.append(f"In {sampler.title(turn.number)}: {fault}")
            progress(turn.number + 1, sampler.count)
    if not gaps:
        raise UsageError(f"No sample could be read. {unread[0]}")
    summary, gaps = agreement_text(gaps, tolerance), worst_first(gaps)

    def examine(gap: SampleGap) -> Agreement:
        request = sampler.debug(gap.number).spec.request
        fed = dict(zip(map(str, request.fed), request.feeds, strict=True))
        values = compare_values(first, second, fed, second_feeds, fetches, tolerance)
        return Agreement(gaps, summary, unread, gap.number, values, sampler.title)

    worst = examine(gaps[0])
    others = (examine(it) for it in gaps[1:_EXAMINED] if it.error > tolerance)
    return (
        worst if worst.values.differs else next((it for it in others if it.values.differs), worst)
    )
