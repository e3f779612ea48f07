"""Turns a set-up's data set into samples that can be run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from framewalk.dtypes import Array
from framewalk.engine.request import Request
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats import audio, series
from framewalk.formats.labels import read_labels
from framewalk.formats.series import Series
from framewalk.graph.quantisation import QuantisedType
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.ops.shapes import compatible
from framewalk.session.data_set import DataSet
from framewalk.session.feeding import features_of, read_input
from framewalk.session.inputs import Inputs
from framewalk.session.samples.expected import SampleJudge, read_expected
from framewalk.session.samples.sampler import Sampler
from framewalk.session.setup import InputSource, RunSetup
from framewalk.wording import listed


def inputs_for(model: LoadedModel, path: Path, open_inputs: Sequence[str]) -> tuple[list[str], str]:
    """The inputs that a file or a folder is for, if none is named, and a note on what it leaves."""
    tensors = {model.public_name(it, is_input=True): it for it in open_inputs}
    types = {name: model.declared_type(it) for name, it in tensors.items()}
    named, ignored = series.names_in(path, types)
    if named:
        note = f"No input is named {listed(ignored)}, so that is ignored." if ignored else ""
        return [tensors[it] for it in named], note
    if len(tensors) == 1:
        return list(open_inputs), ""
    if not tensors:
        raise UsageError(f"No input is left for {path.name}. Fetch an output that needs one.")
    raise UsageError(
        f"Nothing in {path.name} is named after an input. "
        f"Say which of {listed(list(tensors))} it is for."
    )


def sample_type(model: LoadedModel, tensor: str) -> TensorType:
    """A quantised input takes integers or floats, which a request tells apart."""
    wanted = model.declared_type(tensor)
    return TensorType(None, wanted.shape) if isinstance(wanted, QuantisedType) else wanted


def first_source(path: Path, old: InputSource | None = None) -> InputSource:
    """For a folder's first file, or the file itself. Its options serve all of the samples."""
    first = path / next(iter(series.files_in(path)), "") if path.is_dir() else path
    return replace(old or InputSource(), kind="file", path=first, by_name=False, is_whole=False)


def open_series(
    model: LoadedModel, tensor: str, data: DataSet, source: InputSource | None = None
) -> Series:
    """`source` has the options by which pictures and sounds are read."""
    path, name = data.files[tensor], model.public_name(tensor, is_input=True)
    source, wanted = (
        replace(source or InputSource(), kind="file", by_name=False),
        sample_type(model, tensor),
    )
    try:
        if path.is_dir():
            return _folder_series(model, tensor, data, source)
        if audio.is_sound(path) and wanted.dtype != "string":
            options = source.audio or audio.AudioOptions()
            return series.sound_series(
                audio.read_sound(path), wanted, options, data.block, data.hop
            )
        return series.file_series(path, source.narrowed(wanted), name, features_of(model, tensor))
    except FramewalkError as error:
        raise UsageError(error.message, name) from error


def _folder_series(model: LoadedModel, tensor: str, data: DataSet, source: InputSource) -> Series:
    folder, wanted = data.files[tensor], model.declared_type(tensor)
    name = model.public_name(tensor, is_input=True)

    def read(path: Path) -> Array:
        return replace(source, path=path).value(model.graph, tensor, wanted, name)

    found = series.folder_series(folder, read, {data.expected})
    first = replace(source, path=folder / next(iter(found.files), ""))
    if image := first.image_options(wanted):
        return replace(found, note=f"pictures are read as {image.channel_order}, {image.scale}")
    note = (story := first.sound_story(wanted)) and f"the first sound has {story}"
    return replace(found, note=note)


def sources_of(setup: RunSetup, sampler: Sampler) -> dict[str, InputSource]:
    """The files that the open sample came from, with the options by which they were read."""
    data, sources = setup.data_set or DataSet(), {}
    for tensor, path in data.files.items():
        files = sampler.series[tensor].files
        file = path / files[data.opened or 0] if files else path
        sources[tensor] = replace(setup.inputs.get(tensor, InputSource()), kind="file", path=file)
    return sources


def check_feedback(model: LoadedModel, feedback: Mapping[str, str], outputs: Sequence[str]) -> None:
    for tensor, output in feedback.items():
        name, source = model.public_name(tensor, is_input=True), model.output_name(output)
        if output not in outputs:
            raise UsageError(f"{source} is fed back to {name}, but is not an output. Fetch it too.")
        if not can_feed_back(model, output, tensor):
            ours, theirs = model.declared_type(output), model.declared_type(tensor)
            raise UsageError(
                f"{source} is {ours}, but {name} takes {theirs}. Feed back another output."
            )


def can_feed_back(model: LoadedModel, output: str, tensor: str) -> bool:
    ours, theirs = sample_type(model, output), sample_type(model, tensor)
    has_dtype = None in (ours.dtype, theirs.dtype) or ours.dtype == theirs.dtype
    return has_dtype and compatible(theirs.shape, ours.shape)


def open_judge(
    sampler: Sampler,
    outputs: Sequence[str],
    data: DataSet,
    labels: Path | None = None,
    given: Any = None,
) -> SampleJudge | None:
    """`given` are expected values that are in no file. With only labels, it names top classes."""
    model, is_expected = sampler.model, data.expected is not None or given is not None
    free = [it for it in outputs if it not in sampler.feedback.values()]
    if not (is_expected or (labels and free)):
        return None
    tensor = data.judged or (free[0] if len(free) == 1 or not is_expected else "")
    if tensor not in outputs:
        names = listed(list(map(model.output_name, free)) or ["the outputs"])
        raise UsageError(f"Say which of {names} the expected values are for.")
    wanted = model.declared_type(tensor)
    if data.expected is not None:
        files = next((it.files for it in sampler.series.values() if it.files), ())
        name = model.output_name(tensor)
        given = read_expected(data.expected, name, wanted.dtype == "string", sampler.count, files)
    read = read_labels(labels) if labels else None
    return SampleJudge(given, outputs.index(tensor), data.tolerance, read, wanted)


def _open_sampler(model: LoadedModel, setup: RunSetup, fed: Mapping[str, InputSource]) -> Sampler:
    data = setup.data_set or DataSet()
    check_feedback(model, data.feedback, setup.outputs)
    found = {it: open_series(model, it, data, setup.inputs.get(it)) for it in data.files}
    first = {it: setup.inputs[it] for it in data.feedback if it in setup.inputs}
    fixed, stand_ins, first_values = (
        {it: read_input(model, it, source) for it, source in sources.items() if not source.is_blank}
        for sources in (fed, setup.stand_ins, first)
    )
    requests = model.requests

    def make_request(values: dict[str, Any]) -> Request:
        return requests.make(setup.outputs, fixed | values, setup.targets, stand_ins)

    state, carries = model.loaded_state, setup.carry_variables
    return Sampler(model, found, make_request, state, carries, data.feedback, first_values)


class Samplers:
    """The sampler of the present set-up, which is kept for the states that it holds."""

    def __init__(self, model: LoadedModel, inputs: Inputs) -> None:
        self._model, self._inputs = model, inputs
        self._kept: tuple[object, Callable[[], Sampler]] | None = None

    @property
    def key(self) -> object:
        """All that the samples' results depend on, but for what the files hold."""
        setup = self._inputs.setup
        data = setup.data_set and replace(setup.data_set, opened=None)
        return replace(setup, data_set=data), self._model.requests.runtime, self._model.writable

    def opener(self, *, is_fresh: bool = False) -> Callable[[], Sampler]:
        """The slow work that gives it. A fresh one reads the files again."""
        if is_fresh or self._kept is None or self._kept[0] != self.key:
            inputs, data = self._inputs, self._inputs.setup.data_set or DataSet()
            fed = {it: inputs.source_of(it) for it in inputs.needed() if it not in data.inputs}
            self._kept = self.key, cache(partial(_open_sampler, self._model, inputs.setup, fed))
        return self._kept[1]
