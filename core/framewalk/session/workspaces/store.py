"""Carries a session to a workspace and back, and keeps a draft of what is not saved."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from framewalk.edit import KeepValue, RenameOutput
from framewalk.errors import FileError
from framewalk.presentation import ResultChoices
from framewalk.session.events import Message
from framewalk.session.session import Session
from framewalk.session.setup import InputSource
from framewalk.session.workspaces.drafts import Draft, Drafts
from framewalk.session.workspaces.file import Workspace, save_workspace
from framewalk.session.workspaces.identity import hash_of
from framewalk.session.workspaces.opening import Opened


class WorkspaceStore:
    """Saves and restores one session. A draft outlasts a crash, so closing never has to ask."""

    def __init__(self, session: Session, opened: Opened, path: Path, drafts_folder: Path) -> None:
        self._session, self.opened, self._drafts_folder = session, opened, drafts_folder
        self._saved = opened.saved or (opened.unedited or opened).fresh
        self.path = path  # of the workspace file, or of the model while there is none
        self.has_file = opened.saved is not None
        self.drafts = Drafts(drafts_folder, path)
        self._file_hash = self._hash_on_disk()
        self._has_warned = False

    def take_over(self, earlier: "WorkspaceStore") -> None:
        """Go on from the store of the same file before a reload, whose work is still the user's."""
        self.drafts, self._file_hash = earlier.drafts, earlier._file_hash
        self._session.editing.take_over(earlier._session.editing)
        if earlier.has_file:
            self._saved, self.has_file = earlier._saved, True

    @property
    def is_modified(self) -> bool:
        """Merely looking around, or stepping, is not work that could be lost."""
        now, saved = self._session, self._saved
        if (now.kernels.kernel_set, self._result_choices) != (saved.kernel_set, saved.results):
            return True
        if now.notes.all != saved.notes:
            return True
        work = (
            now.inputs.setup,
            now.runs.breakpoints,
            now.watches.expressions,
            self.opened.fresh.model,
            self.opened.fresh.edits,
        )
        return work != (saved.setup, saved.breakpoints, saved.watches, saved.model, saved.edits)

    @property
    def _result_choices(self) -> ResultChoices | None:
        choices = self._session.results.choices
        return None if choices == ResultChoices() else choices

    @property
    def has_changed_on_disk(self) -> bool:
        """Whether something else has written the workspace since it was opened or saved here."""
        return self._hash_on_disk() not in (None, self._file_hash)

    def _hash_on_disk(self) -> str | None:
        with suppress(FileError):
            return hash_of(self.path) if self.has_file else None
        return None

    def capture(self, open_groups: Iterable[str] = ()) -> Workspace:
        session = self._session
        finding = session.finding if session.runs.is_repeatable else None
        return replace(
            self.opened.fresh,
            setup=session.inputs.setup,
            breakpoints=session.runs.breakpoints,
            watches=session.watches.expressions,
            kernel_set=session.kernels.kernel_set,
            results=self._result_choices,
            notes=session.notes.all,
            inquiry=finding.inquiry if finding else None,
            open_groups=tuple(open_groups),
            selection=session.selection.name,
            position=session.run.position if session.run and session.runs.is_repeatable else None,
        )

    def restore(self, workspace: Workspace) -> None:
        """As much of it as still fits the model. The run is repeated up to its position."""
        session = self._session
        fitted, warnings = self.opened.fitted(workspace)
        for warning in warnings:
            session.events.alert(Message(warning, "warning"))
        session.runs.stop()
        session.kernels.restore(fitted.kernel_set)
        kept = {it.tensor for it in session.editing.edits if isinstance(it, KeepValue)}
        stand_ins = {name: it for name, it in fitted.setup.stand_ins.items() if name not in kept}
        outputs = fitted.setup.outputs
        for edit in session.editing.edits:  # a graph without signatures gets a node of that name
            if isinstance(edit, RenameOutput) and not session.model.file.signatures:
                outputs = tuple(f"{edit.name}:0" if it == edit.tensor else it for it in outputs)
        session.inputs.set_setup(replace(fitted.setup, outputs=outputs, stand_ins=stand_ins))
        session.runs.set_breakpoints(fitted.breakpoints)
        session.watches.set(fitted.watches)
        session.results.set_choices(fitted.results or ResultChoices())
        session.notes.set(fitted.notes)
        session.selection.select(fitted.selection)
        if (position := fitted.position) is not None:
            session.repeat(position, fitted.inquiry)

    def save(self, path: Path, workspace: Workspace) -> None:
        save_workspace(path, workspace)
        self.drafts.remove_own()
        self._saved, self.path, self.has_file = workspace, path, True
        self.drafts, self._file_hash = Drafts(self._drafts_folder, path), self._hash_on_disk()

    def write_draft(self, workspace: Workspace) -> bool:
        """Returns whether the work is safe."""
        try:
            if self.is_modified:
                self.drafts.write(workspace)
            else:
                self.drafts.remove_own()
        except FileError as error:
            if not self._has_warned:
                self._has_warned = True
                text = f"Unsaved work would not survive a crash. {error}"
                self._session.events.alert(Message(text, "warning"))
            return False
        return True

    def restore_draft(self, draft: Draft) -> None:
        """Whatever the user has done since opening is kept on top of it."""
        now, saved, old = self.capture(), self._saved, draft.workspace
        setup = replace(
            old.setup,
            inputs={**old.setup.inputs, **_edited(now.setup.inputs, saved.setup.inputs)},
            stand_ins={
                **old.setup.stand_ins,
                **_edited(now.setup.stand_ins, saved.setup.stand_ins),
            },
        )
        points = [it for it in now.breakpoints if it not in saved.breakpoints + old.breakpoints]
        watches = [it for it in now.watches if it not in saved.watches + old.watches]
        kernel_set = old.kernel_set if now.kernel_set == saved.kernel_set else now.kernel_set
        merged = replace(
            old,
            kernel_set=kernel_set,
            results=old.results if now.results == saved.results else now.results,
            setup=setup,
            breakpoints=(*old.breakpoints, *points),
            watches=(*old.watches, *watches),
            notes=(*old.notes, *(it for it in now.notes if it not in saved.notes)),
            position=old.position if setup == old.setup else None,
        )
        self.restore(merged)
        if self.write_draft(self.capture(old.open_groups)):
            Drafts.remove(draft.file)


def _edited(
    now: Mapping[str, InputSource], before: Mapping[str, InputSource]
) -> dict[str, InputSource]:
    return {name: source for name, source in now.items() if source != before.get(name)}
