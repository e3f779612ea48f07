"""One tab of the window: a file that is loading, has failed to, or is on show."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QFileSystemWatcher, QPoint, Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from framewalk.errors import FramewalkError
from framewalk_app.gui.loading import Loaded, read
from framewalk_app.gui.model_view import ModelView
from framewalk_app.gui.text import plain_label
from framewalk_app.gui.worker import Job, Worker
from framewalk_app.gui.workspaces import Keeper

_MESSAGE_WIDTH = 560


class _Banner(QFrame):
    """A line above the canvas that offers something without getting in the way."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setVisible(False)
        self.label = plain_label(wrap=True)
        self.accept = QPushButton()
        self.dismiss = QPushButton("Dismiss")
        self._action: Callable[[], object] = self.hide
        self.accept.clicked.connect(self._accept)
        self.dismiss.clicked.connect(self.hide)
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 4, 6, 4)
        row.addWidget(self.label, 1)
        row.addWidget(self.accept)
        row.addWidget(self.dismiss)

    def offer(self, text: str, button: str, action: Callable[[], object]) -> None:
        self.label.setText(text)
        self.accept.setText(button)
        self._action = action
        self.show()

    def _accept(self) -> None:
        self.hide()
        self._action()


class ModelTab(QWidget):
    changed = Signal()  # anything that the commands or the status bar depend on
    opened = Signal()  # `view` is new
    menu_wanted = Signal(QPoint)

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self.keeper: Keeper | None = None
        self.view: ModelView | None = None
        self.banner = _Banner()
        self.message = plain_label(wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setFixedWidth(_MESSAGE_WIDTH)
        self.retry = QPushButton("Try again")
        self.retry.setVisible(False)
        self.retry.clicked.connect(self.load)
        self._waiting = QWidget()
        column = QVBoxLayout(self._waiting)
        column.setSpacing(16)
        column.addStretch(2)
        for widget in (self.message, self.retry):
            column.addWidget(widget, alignment=Qt.AlignmentFlag.AlignHCenter)
        column.addStretch(3)
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(self.banner)
        self._layout.addWidget(self._waiting, 1)
        self._loader = Worker(self)
        self._loader.changed.connect(self.changed)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self._offer_reload)

    @property
    def path(self) -> Path:
        """The model's, or the workspace's once there is one."""
        return self.keeper.path if self.keeper else self._path

    @property
    def title(self) -> str:
        """Every SavedModel's file has the same name, so it goes by its folder."""
        return self.path.parent.name if self.path.stem == "saved_model" else self.path.name

    @property
    def needs_saving(self) -> bool:
        return self.keeper is not None and self.keeper.has_file and self.keeper.is_modified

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
        self.retry.hide()
        self.message.setText(f"Opening {self.title}…")
        self._loader.submit(Job("Opening", partial(read, self.path), self._show, self._refuse))

    def cancel(self) -> None:
        """Stop whatever is going on."""
        self._loader.cancel()
        if self.view is None:
            self._say(f"{self.title} was not opened.")
        else:
            self.view.canvas.cancel()
            self.view.document.runs.stop()
            self.view.document.worker.cancel()

    def shutdown(self) -> None:
        self._loader.close()
        if self.keeper is not None:
            self.keeper.write_draft()
        if self.view is not None:
            self.view.shutdown()

    def _say(self, text: str) -> None:
        self.message.setText(text)
        self.retry.show()

    def _refuse(self, error: FramewalkError) -> None:
        if self.view is None:
            self._say(str(error))
        else:
            self._watch()
            self.banner.offer(str(error), "Try again", self.load)

    def _show(self, loaded: Loaded) -> None:
        carried = self.keeper.capture() if self.keeper else None
        if self.view is not None:
            loaded.model.writable = self.view.document.model.writable
            self.view.areas.save()
            self.view.shutdown()
            self.view.hide()
            self.view.deleteLater()
        self.view = ModelView(loaded)
        keeper = self.keeper = Keeper(self.view, loaded, self.path)
        self._waiting.hide()
        self._layout.addWidget(self.view, 1)
        self.setFocusProxy(self.view)
        self._connect(self.view, keeper)
        self._watch()
        self.opened.emit()
        self.view.document.analyse()
        if workspace := carried or loaded.saved:
            keeper.restore(workspace)
        if carried is None and (draft := keeper.unsaved_work()):
            text = "There is unsaved work from the last time that this was open."
            self.banner.offer(text, "Restore", partial(keeper.restore, draft))

    def _connect(self, view: ModelView, keeper: Keeper) -> None:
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
            keeper.changed,
        ):
            signal.connect(self.changed)
        view.canvas.busy.connect(self._note_change)
        view.canvas.context_requested.connect(self._request_menu)

    def _note_change(self) -> None:
        self.changed.emit()

    def _request_menu(self, _path: str, point: QPoint) -> None:
        self.menu_wanted.emit(point)

    def _watch(self) -> None:
        """Needed after each change, since a file that is replaced is no longer watched."""
        path = self.view.document.model.file.path if self.view else None
        if path is not None and str(path) not in self._watcher.files() and path.exists():
            self._watcher.addPath(str(path))

    def _offer_reload(self) -> None:
        self._watch()
        text = "The model has changed on disk. Reloading keeps your inputs and breakpoints."
        self.banner.offer(text, "Reload", self.load)
