"""After saving: what changed, and how the file's outputs compare with its source's."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.analysis.interface import default_feed, required_inputs
from framewalk.compare import TOLERANCE, error_text
from framewalk.compare.gaps import Gap, gap_between
from framewalk.compare.pairing import counterpart
from framewalk.dtypes import Array
from framewalk.edit.applying import EditedModel, edited, edits_of
from framewalk.edit.describing import describe
from framewalk.edit.kinds import FixInput, MakeInput, RenameOutput
from framewalk.edit.plain import computed
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats.feeds import filled
from framewalk.graph.nodes import TensorRef, canonical
from framewalk.loaded_model import LoadedModel
from framewalk.wording import listed


@dataclass(frozen=True)
class SaveReport:
    """What a saved file changed. `outputs` is empty if the two could not be compared."""

    changes: list[str]  # a sentence for each edit
    outputs: list[tuple[str, Gap]]  # by their names in the source
    notes: list[str]  # on the file, on the inputs that were made up, and on a run that failed

    @property
    def differs(self) -> bool | None:
        return any(gap.text for _, gap in self.outputs) if self.outputs else None

    @property
    def comparison(self) -> list[str]:
        """A sentence for each output."""
        return [f"{name} {_verdict(gap)}." for name, gap in self.outputs]

    def __str__(self) -> str:
        return "\n".join([*(self.changes or ["No edits."]), *self.notes, *self.comparison])


def _verdict(gap: Gap) -> str:
    if gap.text:
        return f"changed: {gap.text}"
    return f"agrees, with an error of {error_text(gap.error)}" if gap.error else "is the same"


def save_report(
    model: LoadedModel,
    destination: Path,
    feeds: Mapping[str, Any] | None = None,
    notes: Iterable[str] = (),
) -> SaveReport:
    """Compare the unedited source of `model` with the file that `model` was saved as.

    Feeds go by `model`'s names, and an input without one gets seeded random values. `notes` are
    those of `save_model`. A run that fails is reported, and raises nothing.
    """
    source = model.source if isinstance(model, EditedModel) else model
    changes, said = [describe(edit, source) for edit in edits_of(model)], list(notes)
    try:
        outputs = _compare(source, model, _reopened(model, destination), feeds or {}, said)
    except FramewalkError as error:
        outputs = []
        said.append(f"The outputs were not compared. {model.naming.in_text(str(error))}")
    return SaveReport(changes, outputs, said)


def _reopened(model: LoadedModel, destination: Path) -> LoadedModel:
    has_others = model.file.other_tags and destination.is_dir()
    saved = LoadedModel.read(destination, tags=model.file.tags if has_others else ())
    if model.naming.key in saved.file.signatures:
        saved.choose_signature(model.naming.key)
    return saved


def _compare(
    source: LoadedModel,
    model: LoadedModel,
    saved: LoadedModel,
    feeds: Mapping[str, Any],
    notes: list[str],
) -> list[tuple[str, Gap]]:
    source = _with_signature(source, model.naming.key)
    names = source.default_fetches()
    later = [_renamed(source, model, name) for name in names]
    values = {model.tensor_name(name, is_input=True): it for name, it in feeds.items()}
    lacking = required_inputs(model.graph, map(model.tensor_name, later), values)
    values |= {tensor: _made_up(source, model, tensor) for tensor in lacking}
    if lacking:
        made = listed([model.public_name(it, is_input=True) for it in lacking])
        notes.append(f"The comparison uses seeded random values for {made}.")
    fixed = {f"{it.path}:0": it.value for it in edits_of(model) if isinstance(it, FixInput)}
    theirs = {
        found: value
        for tensor, value in values.items()
        if tensor not in fixed and (found := counterpart(tensor, model, saved, is_input=True))
    }
    after = _run("The saved model", saved, later, theirs)
    ours = {tensor: value.array(source.declared_type(tensor)) for tensor, value in fixed.items()}
    ours |= {
        _in_source(source, model, it): value for it, value in values.items() if it not in fixed
    }
    for tensor in required_inputs(source.graph, map(source.tensor_name, names), ours):
        ours[tensor] = _made_up(source, source, tensor)  # one that the edits left unused
    counts = _repeat_samples(source, ours)
    before = _run("The saved model runs, but the source", source, names, ours)
    if counts:
        notes.append("The source takes another batch size, so the first samples are compared.")
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            if old.ndim and new.ndim and (len(old), len(new)) in counts:
                before[index], after[index] = old[: len(new)], new[: len(old)]
    gaps = (gap_between(old, new, TOLERANCE) for old, new in zip(before, after, strict=True))
    return list(zip((it.removesuffix(":0") for it in names), gaps, strict=True))


def _repeat_samples(source: LoadedModel, feeds: dict[str, Any]) -> set[tuple[int, int]]:
    """Give each value the source's batch size. Returns the sizes, with those that were given."""
    counts = set()
    for tensor, value in feeds.items():
        shape, (size, *_) = np.shape(value), source.declared_type(tensor).shape or (None,)
        if shape and isinstance(size, int) and 0 != shape[0] != size:
            feeds[tensor] = np.asarray(value)[np.arange(size) % shape[0]]
            counts.add((size, shape[0]))
    return counts


def _with_signature(model: LoadedModel, key: str) -> LoadedModel:
    """Without changing which one the caller's model has chosen."""
    model = copy(model)
    model.choose_signature(key)
    return model


def _renamed(source: LoadedModel, model: LoadedModel, name: str) -> str:
    """What an output of the source is called after the edits."""
    if not source.file.signatures or name in model.naming.signature.outputs:
        return name
    edits = edits_of(model)
    for count, edit in enumerate(edits):
        if isinstance(edit, RenameOutput):
            earlier = edited(source, edits[:count]) if count else source
            name = edit.name if earlier.signature_key(canonical(edit.tensor)) == name else name
    return name


def _in_source(source: LoadedModel, model: LoadedModel, tensor: str) -> str:
    """The source's tensor that an input stands for, which may have been a later output."""
    for made in (TensorRef.parse(it.tensor) for it in edits_of(model) if isinstance(it, MakeInput)):
        if tensor == f"{made.node}_{made.port}:0":
            return str(made)
    return tensor


def _made_up(source: LoadedModel, model: LoadedModel, tensor: str) -> Array:
    """Of a shape that suits both models, if there is one."""
    wanted = model.declared_type(tensor)
    old = source.declared_type(tensor).shape or ()
    if wanted.shape is not None and len(old) == len(wanted.shape):
        pairs = zip(wanted.shape, old, strict=True)
        wanted = replace(
            wanted, shape=tuple(new if isinstance(new, int) else was for new, was in pairs)
        )
    if (value := default_feed(model.graph, tensor, wanted)) is not None:
        return value
    if wanted.shape is None:
        name = model.public_name(tensor, is_input=True)
        raise UsageError(f"The shape of {name} is not known. Give it a value to compare them.")
    return filled("random", wanted, [it if isinstance(it, int) else 1 for it in wanted.shape])


def _run(who: str, model: LoadedModel, fetches: list[str], feeds: Mapping[str, Any]) -> list[Array]:
    try:
        return computed(model, fetches, feeds)
    except FramewalkError as error:
        raise UsageError(f"{who} fails on these inputs: {error}") from error
