"""Carries a session to a workspace and back, and keeps a draft of what is not saved."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from framewalk.analysis.interface import suggested_outputs, suggested_targets
from framewalk.errors import FileError, FramewalkError
from framewalk.formats.reading import file_errors
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Message
from framewalk.session.session import Session
from framewalk.session.setup import RunSetup
from framewalk.session.workspaces.file import (
    SUFFIX,
    Workspace,
    hash_of,
    load_workspace,
    save_workspace,
)

_DRAFTS_KEPT = 100


def is_workspace(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


@dataclass(frozen=True)
class Opened:
    """A model, or a workspace with its model, as just read."""

    model: LoadedModel
    fresh: Workspace  # how the model starts when nothing is known of the user's wishes
    saved: Workspace | None  # what the file held, if it was a workspace

    @classmethod
    def read(cls, path: Path, tags: str | Iterable[str] | None = None) -> Self:
        saved = load_workspace(path) if is_workspace(path) else None
        # The path that was picked, as it may name one checkpoint of several that share a graph.
        picked = saved.model if saved else path
        model = LoadedModel.read(picked, tags=tags or (saved.tags if saved else ()))
        file = model.file
        fresh = Workspace(
            picked,
            hash_of(file.path or path),
            RunSetup.suggested(file),
            tags=file.tags if file.other_tags else (),
        )
        return cls(model, fresh, saved)

    @cached_property
    def suggested_outputs(self) -> list[str]:
        """Tensors, and then nodes to run for their effect."""
        return [*suggested_outputs(self.model.graph), *suggested_targets(self.model.graph)]

    def fitted_setup(self, workspace: Workspace) -> tuple[RunSetup, str]:
        """As much of its set-up as still fits the model, and a warning if that is not all."""
        setup, missing = workspace.setup.within(self.model.root)
        if not missing:
            return setup, ""
        warning = f"The graph has no {', '.join(missing)}, so that was left out."
        return setup if setup.outputs + setup.targets else self.fresh.setup, warning


def draft_path(folder: Path, opened: Path) -> Path:
    """Where unsaved work on a model or a workspace is kept."""
    return folder / (hashlib.sha256(os.fsencode(opened)).hexdigest()[:32] + SUFFIX)


class WorkspaceStore:
    """Saves and restores one session. A draft outlasts a crash, so closing never has to ask."""

    def __init__(self, session: Session, opened: Opened, path: Path, drafts: Path) -> None:
        self._session, self._opened, self._drafts = session, opened, drafts
        self._saved = opened.saved or opened.fresh
        self.path = path  # of the workspace file, or of the model while there is none
        self.has_file = opened.saved is not None
        self._draft: Workspace | None = None  # the last one written from here
        self._has_warned = False

    @property
    def is_modified(self) -> bool:
        """Merely looking around, or stepping, is not work that could be lost."""
        now, saved = self._session, self._saved
        work = now.inputs.setup, now.runs.breakpoints, now.watches
        return work != (saved.setup, saved.breakpoints, saved.watches)

    def capture(self, open_groups: Iterable[str] = ()) -> Workspace:
        session = self._session
        return replace(
            self._opened.fresh,
            setup=session.inputs.setup,
            breakpoints=session.runs.breakpoints,
            watches=session.watches,
            open_groups=tuple(open_groups),
            selection=session.selection.name,
            position=session.run.position if session.run and session.runs.is_repeatable else None,
        )

    def restore(self, workspace: Workspace) -> None:
        """As much of it as still fits the model. The run is repeated up to its position."""
        session, fresh, position = self._session, self._opened.fresh, workspace.position
        setup, warning = self._opened.fitted_setup(workspace)
        if warning:
            session.events.alert(Message(warning, "warning"))
        session.runs.stop()
        session.inputs.set_setup(setup)
        session.runs.set_breakpoints(workspace.breakpoints)
        session.set_watches(workspace.watches)
        session.selection.select(workspace.selection)
        if position is None:
            return
        if (workspace.model_hash, workspace.tags) == (fresh.model_hash, fresh.tags):
            session.runs.start(lambda run: run.seek(position))
        else:
            text = "The model has changed, so its run was not repeated. Press F5."
            session.events.alert(Message(text, "warning"))

    def save(self, path: Path, workspace: Workspace) -> None:
        save_workspace(path, workspace)
        self.remove_draft()
        self._saved, self.path, self.has_file = workspace, path, True
        self.remove_draft()

    # The draft

    def unsaved_work(self) -> Workspace | None:
        """The draft that was left when this file was last open."""
        with suppress(FramewalkError):
            return load_workspace(draft_path(self._drafts, self.path))
        return None

    def write_draft(self, workspace: Workspace) -> None:
        if not self.is_modified:
            if self._draft is not None:
                self.remove_draft()
        elif workspace != self._draft:
            try:
                _write_draft(draft_path(self._drafts, self.path), workspace)
                self._draft = workspace
            except FileError as error:
                if not self._has_warned:
                    self._has_warned = True
                    text = f"Unsaved work would not survive a crash. {error}"
                    self._session.events.alert(Message(text, "warning"))

    def remove_draft(self) -> None:
        self._draft = None
        with suppress(OSError):
            draft_path(self._drafts, self.path).unlink()


def _write_draft(path: Path, workspace: Workspace) -> None:
    with file_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    save_workspace(path, workspace)
    with suppress(OSError):  # another window may be tidying up too
        drafts = sorted(path.parent.glob(f"*{SUFFIX}"), key=lambda draft: draft.stat().st_mtime)
        for draft in drafts[:-_DRAFTS_KEPT]:
            draft.unlink()
