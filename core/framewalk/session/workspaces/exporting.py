"""Makes a workspace of a model and a run that a program holds, whose inputs are only tensors."""

import hashlib
import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.dtypes import Array
from framewalk.edit import edit_as_json
from framewalk.edit.applying import EditedModel, edits_of
from framewalk.errors import FramewalkError, UsageError
from framewalk.extract.writing import write_graph
from framewalk.files import atomic_write
from framewalk.formats.graph_defs import library_of
from framewalk.formats.numpy_files import write_npy
from framewalk.formats.reading import file_errors
from framewalk.loaded_model import LoadedModel
from framewalk.ops.values import Value
from framewalk.presentation.text import literal_text
from framewalk.session.feeding import read_input
from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.workspaces.file import SUFFIX, Workspace, is_workspace
from framewalk.session.workspaces.identity import DiskState, hash_of, weights_hash


class ModelOrigin:
    """Where a program's model came from, so that a workspace names the same one."""

    def __init__(self, model: LoadedModel, picked: Path | None = None) -> None:
        self._model = model.source if isinstance(model, EditedModel) else model
        self._picked = picked.absolute() if picked else self._model.file.path
        self._on_disk, self._has_changed = DiskState(self._model.file), False

    def workspace(self, model: LoadedModel, path: Path) -> Workspace:
        """To save at `path`, for this model or an edit of it. One in memory is written there."""
        if not is_workspace(path):
            raise UsageError(f"A workspace cannot be named {path.name}. End it with {SUFFIX}.")
        self._has_changed |= self._on_disk.take_change()
        if self._has_changed:
            raise UsageError(f"{self._picked} has changed since it was loaded. Load it again.")
        file = self._model.file
        graph_file = file.path or _files_of(path) / "graph.pb"
        if file.path is None:
            write_graph(library_of(file.graph).graph_def, graph_file)
        setup = RunSetup.suggested(model.file).feeding_iterators(model.graph)
        return Workspace(
            self._picked or graph_file,
            hash_of(graph_file),
            setup.calling(model.graph, model.naming.signature) if model.naming.key else setup,
            tags=file.tags if file.other_tags else (),
            weights_hash=weights_hash(file),
            edits=tuple(map(edit_as_json, edits_of(model))),
        )


def _files_of(workspace: Path) -> Path:
    folder = workspace.with_suffix(".files")
    with file_errors(folder):
        folder.mkdir(exist_ok=True)
    return folder


def setup_of(model: LoadedModel, run: Run, stand_ins: Mapping[str, Array], path: Path) -> RunSetup:
    """For a workspace at `path`. Inputs that are too long to type become files beside it."""
    request = run.spec.request
    feeds = dict(zip(map(str, request.fed), request.feeds, strict=True))
    inputs, replaced = (
        {tensor: _source(model, tensor, it, path) for tensor, it in values.items()}
        for values in (feeds, stand_ins)
    )
    return RunSetup(tuple(map(str, request.fetches)), request.targets, inputs, replaced)


def _source(model: LoadedModel, tensor: str, value: Array, workspace: Path) -> InputSource:
    if not isinstance(value, np.ndarray):
        raise UsageError(f"A workspace holds only tensors, and this is a {value}.", tensor)
    with suppress(FramewalkError):
        typed = InputSource(text=literal_text(value))
        if _are_same(read_input(model, tensor, typed), value):
            return typed
    write_npy(content := io.BytesIO(), value)
    # Named by content, so that a save which fails part way leaves the old workspace whole.
    digest = hashlib.sha256(content.getbuffer()).hexdigest()[:12]
    place = _files_of(workspace) / f"input-{digest}.npy"
    with atomic_write(place) as file:
        file.write(content.getbuffer())
    return InputSource("file", path=place)


def check_repeatable(model: LoadedModel, run: Run) -> None:
    """A workspace repeats a first run, which must not pass for one that went otherwise."""
    spec, loaded = run.spec, model.loaded_state
    if spec.changes:
        raise UsageError(
            "A workspace cannot hold a what-if. Use the original debugger, or write a report."
        )
    if spec.state is loaded:
        return
    before, now = (
        {key: it.value for key, it in each.variables.items()} for each in (loaded, spec.state)
    )
    if all(_are_same(before.get(key), it) for key, it in now.items()):
        sandbox = replace(spec.sandbox, granted_folder=None)
        first = Run(replace(spec, state=loaded, sandbox=sandbox), run.requests)
        first.seek(count := len(run.recording))
        if len(first.recording) == count and all(map(_are_same, _values(first), _values(run))):
            return
    raise UsageError(
        "This run went on from variables, tables or random streams that an earlier run changed, "
        "and a workspace cannot hold those. Call model.reset() and debug again, or write a report."
    )


def _values(run: Run) -> Iterator[Value]:
    for index in range(len(run.recording)):
        yield from (output.value for output in Step(run.recording, index).outputs())


def _are_same(one: Value, other: Value) -> bool:
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return type(one) is type(other)
    if one is other or (one.dtype, one.shape) != (other.dtype, other.shape):
        return one is other
    return bool(np.all((one == other) | ((one != one) & (other != other))))
