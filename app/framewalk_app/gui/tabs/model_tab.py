"""One tab of the window: a file that is loading, has failed to, or is on show."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QPoint, Qt, QTimer, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from framewalk.edit import Edit
from framewalk.errors import FramewalkError
from framewalk.session import Job
from framewalk.session.workspaces import (
    Draft,
    Drafts,
    ModelNotFound,
    Opened,
    Workspace,
    WorkspaceStore,
)
from framewalk_app.gui import settings
from framewalk_app.gui.tabs.loading import Loaded, known_as, prepared, read
from framewalk_app.gui.tabs.model_view import ModelView
from framewalk_app.gui.tabs.notices import Banner, OpeningPage
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.worker import Worker

_LARGE_RUN_BYTES = 2**25
_DRAFT_DELAY_MS = 1000


class ModelTab(QWidget):
    """Loads one file, watches it on disk, and keeps its workspace."""

    changed = Signal()  # anything that the commands or the status bar depend on
    opened = Signal()  # `view` is new
    menu_wanted = Signal(QPoint)
    panel_menu_wanted = Signal(list, QPoint)
    command_wanted = Signal(str)
    close_wanted = Signal()
    memory_released = Signal()

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._tags: tuple[str, ...] = ()
        self._moved_to: Path | None = None  # where the user has found a workspace's model
        self.store: WorkspaceStore | None = None
        self.view: ModelView | None = None
        self.banner = Banner()  # for the files of the model
        self.draft_banner = Banner()
        self.opening = OpeningPage()
        self.opening.retry.clicked.connect(self.load)
        self.opening.locate.clicked.connect(self._locate_model)
        self.opening.leave.clicked.connect(self.close_wanted)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(self.banner)
        self._layout.addWidget(self.draft_banner)
        self._layout.addWidget(self.opening, 1)
        self._loader = Worker(self)
        self._loader.changed.connect(self.changed)
        self._drafting = QTimer(self, singleShot=True, interval=_DRAFT_DELAY_MS)
        self._drafting.timeout.connect(self._write_draft)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._offer_reload)
        self._watcher.directoryChanged.connect(self._offer_reload)

    @property
    def path(self) -> Path:
        """The model's, or the workspace's once there is one."""
        return self.store.path if self.store else self._path

    @property
    def title(self) -> str:
        return known_as(self.path).name

    @property
    def needs_saving(self) -> bool:
        return self.store is not None and self.store.has_file and self.store.is_modified

    @property
    def activity(self) -> str:
        """What is being done off the UI thread, if anything."""
        if self._loader.status or self.view is None:
            return self._loader.status
        return self.view.document.worker.status or (
            "Laying out…" if self.view.graphs.is_busy else ""
        )

    def load(self) -> None:
        """Read the file. A model that is on show stays until the new one is ready."""
        self._loader.cancel()
        self.banner.hide()
        self.opening.show_progress(self.title)
        edits = self.store.opened.fresh.edits if self.store else None
        reading = partial(read, self.path, self._tags, self._moved_to, edits)
        self._loader.submit(Job("Opening", reading, self._show, self._refuse))

    def _edit(self, edits: Sequence[Edit]) -> None:
        """Show the model with these edits in place of the present one, and keep the work."""
        assert self.store is not None
        opened = self.store.opened
        self._change_model(lambda: opened.with_edits(edits))

    def _change_model(
        self, make: Callable[[], Opened], then: Callable[[], None] = lambda: None
    ) -> None:
        def show(loaded: Loaded) -> None:
            self._show(loaded)
            then()
            self._write_draft()
            if self.view is not None:
                self.view.document.panel_wanted.emit("edits")
                if self.isVisible():  # what had the keyboard went with the old view
                    self.view.show()
                    self.view.canvas.setFocus()

        def refuse(error: FramewalkError) -> None:
            assert self.store is not None
            text = self.store.opened.model.naming.in_text(str(error))
            dialogs.tell(self, "The model was not changed", text)

        if self._loader.jobs:  # the list was made from a model that is about to go
            dialogs.tell(
                self, "The model was not changed", "Wait for the last change, and try again."
            )
        else:
            self._loader.submit(Job("Editing", lambda: prepared(make()), show, refuse))

    def choose_graph(self, tags: tuple[str, ...]) -> None:
        """Show another of a SavedModel's graphs."""
        self._tags = tags
        self.load()

    def cancel(self) -> None:
        """Stop whatever is going on."""
        self._loader.cancel()
        if self.view is None:
            self.opening.show_failure(self.title, "It was stopped.")
        else:
            self.view.graphs.cancel()
            self.view.document.session.stop()

    def shutdown(self) -> None:
        self._loader.close()
        self._write_draft()
        if self.view is not None:
            self.view.shutdown()

    def save(self, path: Path) -> None:
        assert self.store is not None
        self.store.save(path, self._capture())
        self.changed.emit()

    def _capture(self) -> Workspace:
        assert self.store is not None and self.view is not None
        return self.store.capture(self.view.canvas.open_groups)

    def _open_groups(self, workspace: Workspace) -> None:
        if workspace.open_groups and self.view is not None:
            self.view.canvas.open_groups = workspace.open_groups

    def _write_draft(self) -> None:
        self._drafting.stop()
        if self.store is not None:
            self.store.write_draft(self._capture())

    def _write_draft_soon(self) -> None:
        if not self._drafting.isActive():
            self._drafting.start()

    def _refuse(self, error: FramewalkError) -> None:
        if self.view is None:
            self.opening.show_failure(
                self.title, str(error), is_lost=isinstance(error, ModelNotFound)
            )
        else:
            self._watch()
            self.banner.offer(str(error), ("T&ry again", self.load))

    def _show(self, loaded: Loaded) -> None:
        carried = self._capture() if self.store else None
        kernels = self.view.document.session.kernels if self.view else None
        if self.view is not None:
            loaded.opened.model.writable = self.view.document.session.model.writable
            self.view.areas.save()
            self.view.shutdown()
            self.view.hide()
            self.view.deleteLater()
            self.memory_released.emit()
        self.view = ModelView(loaded)
        session, drafts = self.view.document.session, settings.drafts_folder()
        if kernels is not None:
            session.kernels.take_over(kernels)
        store = WorkspaceStore(session, loaded.opened, self.path, drafts)
        if self.store is not None:
            store.take_over(self.store)
        self.store = store
        self.opening.hide()
        self._layout.addWidget(self.view, 1)
        self.setFocusProxy(self.view)
        self._connect(self.view)
        self._watch()
        self.opened.emit()
        self.view.document.session.analysis.refresh()
        if workspace := carried or loaded.opened.saved:
            self._open_groups(workspace)
            store.restore(workspace)
            if workspace.inquiry and not carried:
                self.view.document.panel_wanted.emit("explain")
        self._offer_draft()

    def _connect(self, view: ModelView) -> None:
        document = view.document
        for signal in (
            document.busy_changed,
            document.position_changed,
            document.selection_changed,
            document.setup_changed,
            document.breakpoints_changed,
            document.watches_changed,
            document.result_choices_changed,
            document.notes_changed,
            document.variables_changed,
            document.types_changed,
            document.comparison_changed,
            document.counterpart_changed,
            view.graphs.changed,
            view.areas.changed,
        ):
            signal.connect(self.changed)
        for signal in (
            document.setup_changed,
            document.breakpoints_changed,
            document.watches_changed,
            document.result_choices_changed,
            document.notes_changed,
            document.position_changed,
        ):
            signal.connect(self._write_draft_soon)
        view.areas.menu_wanted.connect(self.panel_menu_wanted)
        document.command_wanted.connect(self.command_wanted)
        document.run_dropped.connect(self._note_dropped)
        # Queued, since it replaces the view, and with it whichever widget asked.
        document.edits_wanted.connect(self._edit, Qt.ConnectionType.QueuedConnection)
        view.canvas.context_requested.connect(self._request_menu)

    def _note_dropped(self, size: int) -> None:
        if size >= _LARGE_RUN_BYTES:
            self.memory_released.emit()

    def _request_menu(self, _path: str, point: QPoint) -> None:
        self.menu_wanted.emit(point)

    def _watch(self) -> None:
        """Needed after each change, since a file that is replaced is no longer watched."""
        watched = {*self._watcher.files(), *self._watcher.directories()}
        places = map(str, self.store.opened.on_disk.places() if self.store else ())
        if new := [place for place in places if place not in watched]:
            self._watcher.addPaths(new)

    def _offer_reload(self) -> None:
        self._watch()
        if self.store is not None and self.store.opened.on_disk.take_change():
            text = "The model has changed on disk. Reloading keeps your inputs and breakpoints."
            self.banner.offer(text, ("&Reload", self.load))

    def _offer_draft(self) -> None:
        """One at a time, for as long as any is left."""
        draft = next(self.store.drafts.left_over(), None) if self.store else None
        if draft is not None:
            self.draft_banner.offer(
                "There is unsaved work from an earlier time that this was open.",
                ("Re&store", partial(self._restore_draft, draft)),
                ("Dis&card", partial(self._discard_draft, draft)),
            )

    def _restore_draft(self, draft: Draft) -> None:
        assert self.store is not None
        opened, old = self.store.opened, draft.workspace.edits
        edits = (*old, *(it for it in opened.fresh.edits if it not in old))
        if edits == opened.fresh.edits:
            self._restore_work(draft)
        else:
            restore = partial(self._restore_work, draft)
            self._change_model(partial(opened.with_stored_edits, edits), restore)

    def _restore_work(self, draft: Draft) -> None:
        assert self.store is not None
        self.draft_banner.hide()
        self._open_groups(draft.workspace)
        self.store.restore_draft(draft)
        if not draft.file.exists():
            self._offer_draft()

    def _discard_draft(self, draft: Draft) -> None:
        Drafts.remove(draft.file)
        self._offer_draft()

    def _locate_model(self) -> None:
        if path := dialogs.choose_file(self, "Where is the model now?", "All files (*)"):
            self._moved_to = path
            self.load()
