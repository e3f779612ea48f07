"""Runs two models on the same inputs, and compares what they compute."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from framewalk.analysis.interface import required_inputs
from framewalk.compare import pairing
from framewalk.compare.runs import TOLERANCE, RunComparison, compare_runs
from framewalk.debug.run import Run
from framewalk.errors import FramewalkError
from framewalk.loaded_model import LoadedModel


def compare_values(
    first: LoadedModel,
    second: LoadedModel,
    feeds: Mapping[str, Any],
    second_feeds: Mapping[str, Any] | None = None,
    fetches: Iterable[str] = (),
    tolerance: float = TOLERANCE,
) -> RunComparison:
    """Feeds go by "path:port", and each also goes to its counterpart in the other model.

    A fetch may go by its name in either. By default they are the likely outputs that both have.
    """
    wanted = [_in_first(name, first, second) for name in fetches]
    outputs = pairing.pair_outputs(first, second, wanted)
    our_ends, their_ends = zip(*outputs, strict=True)
    ours, theirs = dict(feeds), dict(second_feeds or {})
    for tensor, value in theirs.items():
        if found := pairing.counterpart(tensor, second, first, is_input=True):
            ours.setdefault(found, value)
    for tensor, other in pairing.pair_inputs(first, second, ours, their_ends):
        theirs.setdefault(other, ours[tensor])
    runs = _start("A", first, our_ends, ours), _start("B", second, their_ends, theirs)
    return compare_runs(*runs, tolerance, outputs)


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
