"""One tab of the window: a file that is loading, has failed to, or is on show."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QPoint, QTimer, Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from framewalk.errors import FramewalkError
from framewalk.session import Job
from framewalk.session.workspaces import Workspace, WorkspaceStore
from framewalk_app.gui import settings
from framewalk_app.gui.tabs.loading import Loaded, known_as, read
from framewalk_app.gui.tabs.model_view import ModelView
from framewalk_app.gui.tabs.notices import Banner, OpeningPage
from framewalk_app.gui.worker import Worker

_LARGE_RUN_BYTES = 2**25
_DRAFT_DELAY_MS = 1000


class ModelTab(QWidget):
    """Loads one file, watches it on disk, and keeps its workspace."""

    changed = Signal()  # anything that the commands or the status bar depend on
    opened = Signal()  # `view` is new
    menu_wanted = Signal(QPoint)
    close_wanted = Signal()
    memory_released = Signal()

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._tags: tuple[str, ...] = ()
        self.store: WorkspaceStore | None = None
        self.view: ModelView | None = None
        self.banner = Banner()
        self.opening = OpeningPage()
        self.opening.retry.clicked.connect(self.load)
        self.opening.leave.clicked.connect(self.close_wanted)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(self.banner)
        self._layout.addWidget(self.opening, 1)
        self._loader = Worker(self)
        self._loader.changed.connect(self.changed)
        self._drafting = QTimer(self, singleShot=True, interval=_DRAFT_DELAY_MS)
        self._drafting.timeout.connect(self._write_draft)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._offer_reload)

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
            "Laying out…" if self.view.canvas.is_busy else ""
        )

    def load(self) -> None:
        """Read the file. A model that is on show stays until the new one is ready."""
        self._loader.cancel()
        self.banner.hide()
        self.opening.show_progress(self.title)
        reading = partial(read, self.path, self._tags)
        self._loader.submit(Job("Opening", reading, self._show, self._refuse))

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
            self.view.canvas.cancel()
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

    def _restore(self, workspace: Workspace) -> None:
        assert self.store is not None and self.view is not None
        if workspace.open_groups:
            self.view.canvas.open_groups = workspace.open_groups
        self.store.restore(workspace)

    def _write_draft(self) -> None:
        self._drafting.stop()
        if self.store is not None:
            self.store.write_draft(self._capture())

    def _write_draft_soon(self) -> None:
        if not self._drafting.isActive():
            self._drafting.start()

    def _refuse(self, error: FramewalkError) -> None:
        if self.view is None:
            self.opening.show_failure(self.title, str(error))
        else:
            self._watch()
            self.banner.offer(str(error), ("T&ry again", self.load))

    def _show(self, loaded: Loaded) -> None:
        carried = self._capture() if self.store else None
        if self.view is not None:
            loaded.opened.model.writable = self.view.document.session.model.writable
            self.view.areas.save()
            self.view.shutdown()
            self.view.hide()
            self.view.deleteLater()
            self.memory_released.emit()
        self.view = ModelView(loaded)
        session, drafts = self.view.document.session, settings.drafts_folder()
        store = self.store = WorkspaceStore(session, loaded.opened, self.path, drafts)
        self.opening.hide()
        self._layout.addWidget(self.view, 1)
        self.setFocusProxy(self.view)
        self._connect(self.view)
        self._watch()
        self.opened.emit()
        self.view.document.session.analysis.refresh()
        if workspace := carried or loaded.opened.saved:
            self._restore(workspace)
        if carried is None and (draft := store.unsaved_work()):
            text = "There is unsaved work from the last time that this was open."
            restore = partial(self._restore, draft)
            self.banner.offer(text, ("&Restore", restore), ("Dis&card", store.remove_draft))

    def _connect(self, view: ModelView) -> None:
        document = view.document
        for signal in (
            document.busy_changed,
            document.position_changed,
            document.selection_changed,
            document.setup_changed,
            document.breakpoints_changed,
            document.watches_changed,
            document.variables_changed,
            view.canvas.changed,
        ):
            signal.connect(self.changed)
        for signal in (
            document.setup_changed,
            document.breakpoints_changed,
            document.watches_changed,
            document.position_changed,
        ):
            signal.connect(self._write_draft_soon)
        document.run_dropped.connect(self._note_dropped)
        view.canvas.busy.connect(self._note_change)
        view.canvas.context_requested.connect(self._request_menu)

    def _note_change(self) -> None:
        self.changed.emit()

    def _note_dropped(self, size: int) -> None:
        if size >= _LARGE_RUN_BYTES:
            self.memory_released.emit()

    def _request_menu(self, _path: str, point: QPoint) -> None:
        self.menu_wanted.emit(point)

    def _watch(self) -> None:
        """Needed after each change, since a file that is replaced is no longer watched."""
        path = self.view.document.session.model.file.path if self.view else None
        if path is not None and str(path) not in self._watcher.files() and path.exists():
            self._watcher.addPath(str(path))

    def _offer_reload(self) -> None:
        self._watch()
        text = "The model has changed on disk. Reloading keeps your inputs and breakpoints."
        self.banner.offer(text, ("&Reload", self.load))
