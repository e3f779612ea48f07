"""The runs of a data set, as Python programs see them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats.series import Series, as_sample, series_of
from framewalk.library.debugger import Debugger
from framewalk.library.window import Exporter
from framewalk.loaded_model import LoadedModel, PathLike
from framewalk.session import Session, free_inputs
from framewalk.session.data_set import DataSet
from framewalk.session.feeding import plain_feeds
from framewalk.session.samples.opening import check_feedback, inputs_for, open_judge, open_series
from framewalk.session.samples.results import SampleResults
from framewalk.session.samples.rows import SampleResult
from framewalk.session.samples.sampler import Sampler

Each: TypeAlias = PathLike | Mapping[str, Any]


def open_results(
    session: Session,
    fetches: Iterable[str],
    each: Each,
    feeds: Mapping[str, Any],
    data: DataSet,
    carries: bool,
    expected: Any,
    labels: Path | None,
) -> SampleResults:
    """With no rows yet. All tensors go by the caller's names, those of `data` too."""
    if isinstance(fetches, str):
        raise UsageError('Give fetches as a list of names, such as ["out:0"].')
    model, names = copy(session.model), list(fetches)  # a copy may follow to another signature
    model.follow([*names, *feeds])
    as_input = partial(model.tensor_name, is_input=True)
    outputs = {name: model.tensor_name(name) for name in names}
    fed = {as_input(name): it for name, it in plain_feeds(model, feeds).items()}
    feedback = {as_input(name): model.tensor_name(it) for name, it in data.feedback.items()}
    check_feedback(model, feedback, ends := list(outputs.values()))
    free = free_inputs(model, ends, fed | feedback)
    series, state = series_for(model, each, free, data), session.variables.snapshot()
    sampler = Sampler(
        model, series, lambda it: model.requests.make(ends, fed | it), state, carries, feedback, fed
    )
    judge = open_judge(sampler, ends, replace(data, judged=next(iter(ends), "")), labels, expected)
    return SampleResults(sampler, outputs, judge)


def series_for(
    model: LoadedModel, each: Each, free: Sequence[str], data: DataSet | None = None
) -> dict[str, Series]:
    """By input. A path with no name goes to some of the `free` inputs."""
    if isinstance(each, str | os.PathLike):
        given = dict.fromkeys(inputs_for(model, Path(each), free)[0], each)
    elif isinstance(each, Mapping):
        given = {model.tensor_name(name, is_input=True): it for name, it in each.items()}
    else:
        raise UsageError('Give the samples as a path, or by input, such as {"x": array}.')
    return {tensor: _series(model, tensor, it, data or DataSet()) for tensor, it in given.items()}


def _series(model: LoadedModel, tensor: str, given: Any, data: DataSet) -> Series:
    if isinstance(given, str | os.PathLike):
        return open_series(model, tensor, replace(data, files={tensor: Path(given)}))
    if not isinstance(given, Sequence) and not np.ndim(given):
        raise UsageError("Give a list or an array of samples, or a path.", tensor)
    wanted = model.declared_type(tensor)

    def read(item: Any) -> Array:
        try:
            return as_sample(np.asarray(item, object if wanted.dtype == "string" else None), wanted)
        except ValueError as error:
            raise UsageError(f"The value is not a regular tensor: {error}") from None

    return series_of(given if isinstance(given, Sequence) else np.asarray(given), read)


class SampleRuns:
    """A row for each sample. `Model.run_each` gives one.

    A row has `number`, `name`, `outputs`, `fault`, `non_finite` and `is_right`.
    """

    def __init__(self, results: SampleResults, exporter: Exporter) -> None:
        self._results, self._exporter = results, exporter

    def __repr__(self) -> str:
        return f"<{self._results.summary}>"

    def __len__(self) -> int:
        return len(self._results.rows)

    def __getitem__(self, number: int) -> SampleResult:
        return self._results.rows[number]

    def __iter__(self) -> Iterator[SampleResult]:
        return iter(self._results.rows)

    def stacked(self, name: str) -> Array:
        """One output on a new first axis. A sample that failed has NaN, or zeros."""
        return self._results.stacked(name)

    def save(self, path: PathLike) -> None:
        """The stacked outputs as .npz, or the blocks of a sound joined up as .wav."""
        self._results.save(Path(path))

    def debug(self, number: int) -> Debugger:
        """A debugger at the start of that sample's run, with the state that it began with."""
        return Debugger(self._results.sampler.debug(self[number].number), self._exporter, {})
