"""Carries a view's state to a workspace and back, and keeps a draft of what is not saved."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from framewalk.errors import FileError, FramewalkError
from framewalk.formats.reading import file_errors
from framewalk.tools.workspace import SUFFIX, Workspace, load_workspace, save_workspace
from framewalk_app.gui import settings
from framewalk_app.gui.loading import Loaded
from framewalk_app.gui.messages import Message
from framewalk_app.gui.model_view import ModelView

_DRAFT_DELAY_MS = 1000
_DRAFTS_KEPT = 100


def draft_path(opened: Path) -> Path:
    """Where unsaved work on a model or a workspace is kept."""
    return settings.drafts_folder() / (
        hashlib.sha256(os.fsencode(opened)).hexdigest()[:32] + SUFFIX
    )


class Keeper(QObject):
    """A draft outlasts a crash and a careless close alike, so closing never has to ask."""

    changed = Signal()

    def __init__(self, view: ModelView, loaded: Loaded, path: Path) -> None:
        super().__init__(view)
        self._view, self._document = view, view.document
        self._fresh = loaded.fresh
        self._saved = loaded.saved or loaded.fresh
        self.path = path  # of the workspace file, or of the model while there is none
        self.has_file = loaded.saved is not None
        self._draft: Workspace | None = None  # the last one written from here
        self._has_warned = False
        self._timer = QTimer(self, singleShot=True, interval=_DRAFT_DELAY_MS)
        self._timer.timeout.connect(self.write_draft)
        document = view.document
        for signal in (
            document.setup_changed,
            document.breakpoints_changed,
            document.watches_changed,
            document.position_changed,
        ):
            signal.connect(self._write_draft_soon)

    @property
    def is_modified(self) -> bool:
        """Merely looking around, or stepping, is not work that could be lost."""
        now, saved = self._document, self._saved
        return (now.setup, now.breakpoints, now.watches) != (
            saved.setup,
            saved.breakpoints,
            saved.watches,
        )

    def capture(self) -> Workspace:
        document, debugger = self._document, self._document.debugger
        return replace(
            self._fresh,
            setup=document.setup,
            breakpoints=document.breakpoints,
            watches=document.watches,
            open_groups=tuple(self._view.canvas.open_groups),
            selection=document.tensor or document.node,
            position=debugger.position if debugger and document.runs.is_repeatable else None,
        )

    def restore(self, workspace: Workspace) -> None:
        """As much of it as still fits the model. The run is repeated up to its position."""
        document = self._document
        setup, missing = workspace.setup.within(document.model.root)
        if missing:
            document.report(
                Message(f"The graph has no {', '.join(missing)}, so that was left out.", "warning")
            )
        document.runs.stop()
        document.set_setup(
            self._fresh.setup if missing and not setup.outputs + setup.targets else setup
        )
        document.set_breakpoints(workspace.breakpoints)
        document.set_watches(workspace.watches)
        if workspace.open_groups:
            self._view.canvas.open_groups = workspace.open_groups
        document.select(workspace.selection)
        position = workspace.position
        is_same = (workspace.model_hash, workspace.tags) == (
            self._fresh.model_hash,
            self._fresh.tags,
        )
        if position is not None and not is_same:
            document.report(
                Message("The model has changed, so its run was not repeated. Press F5.", "warning")
            )
        elif position is not None:
            document.runs.start(lambda debugger: debugger.seek(position))

    def save(self, path: Path) -> None:
        workspace = self.capture()
        save_workspace(path, workspace)
        self.remove_draft()
        self._saved, self.path, self.has_file = workspace, path, True
        self.remove_draft()
        self.changed.emit()

    def unsaved_work(self) -> Workspace | None:
        """The draft that was left when this file was last open."""
        with suppress(FramewalkError):
            return load_workspace(draft_path(self.path))
        return None

    def write_draft(self) -> None:
        self._timer.stop()
        if not self.is_modified:
            if self._draft is not None:
                self.remove_draft()
        elif (workspace := self.capture()) != self._draft:
            try:
                _write_draft(draft_path(self.path), workspace)
                self._draft = workspace
            except FileError as error:
                if not self._has_warned:
                    self._has_warned = True
                    self._document.report(
                        Message(f"Unsaved work would not survive a crash. {error}", "warning")
                    )

    def _write_draft_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def remove_draft(self) -> None:
        self._draft = None
        with suppress(OSError):
            draft_path(self.path).unlink()


def _write_draft(path: Path, workspace: Workspace) -> None:
    with file_errors(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    save_workspace(path, workspace)
    with suppress(OSError):  # another window may be tidying up too
        drafts = sorted(path.parent.glob(f"*{SUFFIX}"), key=lambda draft: draft.stat().st_mtime)
        for draft in drafts[:-_DRAFTS_KEPT]:
            draft.unlink()
