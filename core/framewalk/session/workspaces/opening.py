"""Reads a model, or a workspace with its model, and fits the one to the other."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from framewalk.analysis.interface import suggested_outputs, suggested_targets
from framewalk.analysis.training_graphs import network_outputs
from framewalk.debug.breakpoints import Breakpoint
from framewalk.debug.targets import resolved
from framewalk.edit import Edit, edit_as_json, edit_from_json, edited
from framewalk.errors import FileError, FramewalkError, UsageError
from framewalk.loaded_model import LoadedModel
from framewalk.session.setup import RunSetup
from framewalk.session.workspaces.file import Workspace, is_workspace, load_workspace
from framewalk.session.workspaces.identity import DiskState, hash_of, weights_hash
from framewalk.wording import listed


class ModelNotFound(FileError):
    """A workspace's model is in none of the places that it names."""


@dataclass(frozen=True)
class Opened:
    """A model, or a workspace with its model, as just read."""

    model: LoadedModel
    fresh: Workspace  # how the model starts when nothing is known of the user's wishes
    saved: Workspace | None  # what the file held, if it was a workspace
    on_disk: DiskState
    unedited: "Opened | None" = None  # the same, before its edits
    lost_edits: tuple[str, ...] = ()  # why each of those that no longer fit was left out

    @classmethod
    def read(
        cls,
        path: Path,
        tags: str | Iterable[str] | None = None,
        moved_to: Path | None = None,
        edits: Iterable[object] | None = None,
    ) -> "Opened":
        """`moved_to` is where a workspace's model is now, and `edits` replace its own."""
        saved = load_workspace(path) if is_workspace(path) else None
        # The path that was picked, as it may name one checkpoint of several that share a graph.
        picked = moved_to or (saved.model if saved else path)
        if saved and not any(os.path.exists(f"{picked}{it}") for it in ("", ".index", ".meta")):  # noqa: PTH110
            raise ModelNotFound(
                f"Its model {picked} is not there any more. Put it back, or open the workspace "
                "in the window and locate the model."
            )
        model = LoadedModel.read(picked, tags=tags or (saved.tags if saved else ()))
        file = model.file
        fresh = Workspace(
            picked,
            hash_of(file.path or path),
            RunSetup.suggested(file).feeding_iterators(file.graph),
            tags=file.tags if file.other_tags else (),
            weights_hash=weights_hash(file),
        )
        stored = (saved.edits if saved else ()) if edits is None else edits
        return cls(model, fresh, saved, DiskState(file)).with_stored_edits(stored)

    def with_edits(self, edits: Sequence[Edit]) -> "Opened":
        """The model as it was read, with these edits. Raises if they do not fit."""
        source = self.unedited or self
        if not edits:
            return source
        model = edited(source.model, edits)
        stored = tuple(map(edit_as_json, edits))
        fresh = replace(source.fresh, setup=RunSetup.suggested(model.file), edits=stored)
        return replace(source, model=model, fresh=fresh, unedited=source)

    def with_stored_edits(self, stored: Iterable[object]) -> "Opened":
        """With as many as still fit the model, which may have changed since they were made."""
        stored = list(stored)
        with suppress(FramewalkError):
            return self.with_edits(list(map(edit_from_json, stored)))
        kept: list[Edit] = []
        opened, lost = self.with_edits(()), []
        for number, data in enumerate(stored, 1):
            try:
                opened = self.with_edits([*kept, edit := edit_from_json(data)])
                kept.append(edit)
            except FramewalkError as error:
                lost.append(f"Edit {number} does not fit the model, and was left out. {error}")
        return replace(opened, lost_edits=tuple(lost))

    @cached_property
    def suggested_outputs(self) -> list[str]:
        """Tensors, and then nodes to run for their effect."""
        graph = self.model.graph
        return [*network_outputs(graph), *suggested_outputs(graph), *suggested_targets(graph)]

    def fitted(self, workspace: Workspace) -> tuple[Workspace, list[str]]:
        """As much of it as still fits the model, and a warning for each part that does not."""
        warnings = list(self.lost_edits)
        position = workspace.position if workspace.edits == self.fresh.edits else None
        setup, missing = workspace.setup.within(self.model.root)
        if missing:
            warnings.append(f"The graph has no {', '.join(missing)}, so that was left out.")
            setup = setup if setup.outputs + setup.targets else self.fresh.setup
        lost = [it for it in workspace.breakpoints if it.enabled and not self._can_hit(it)]
        if lost:
            names = listed([point.target for point in lost])
            warnings.append(f"The graph has no {names}, so a breakpoint there was turned off.")
        points = (replace(it, enabled=False) if it in lost else it for it in workspace.breakpoints)
        if change := self._change_since(workspace):
            warnings.append(change + " Its run was not repeated." * (position is not None))
            position = None
        fitted = replace(workspace, setup=setup, breakpoints=tuple(points), position=position)
        return fitted, warnings

    def _can_hit(self, point: Breakpoint) -> bool:
        if point.kind == "node":
            return self.model.site(point.target) is not None
        try:
            resolved(self.model.requests, point.kind, point.target)
        except UsageError:
            return False
        return True

    def _change_since(self, workspace: Workspace) -> str:
        fresh = self.fresh
        if (workspace.model_hash, workspace.tags) != (fresh.model_hash, fresh.tags):
            return "The model has changed."
        is_same = workspace.weights_hash in ("", fresh.weights_hash)
        return "" if is_same else "The model's weights have changed."
