"""Makes scenes off the UI thread. Only the latest request counts."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import QObject, Signal

from framewalk.errors import FramewalkError
from framewalk.layout import Picture, PictureRequest, compose
from framewalk.session import Job
from framewalk_app.gui.canvas.scene import Scene
from framewalk_app.gui.worker import Worker


class SceneBuilder(QObject):
    """Turns the latest `PictureRequest` into a `Scene`."""

    finished = Signal(object, bool)  # a Scene, and whether it answers the latest request
    failed = Signal(str)
    busy = Signal(bool)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.request: PictureRequest | None = None
        self.is_busy = False
        self._last: Scene | None = None
        self._worker = Worker(self)
        self._worker.changed.connect(self._report)

    def start(self, request: PictureRequest, prepared: Picture | None) -> None:
        """Whatever still holds of a `prepared` picture is not worked out again."""
        self._worker.cancel()
        self.request, self._last = request, Scene(prepared) if prepared else None
        self._submit()

    def change(self, **changes: Any) -> None:
        """Ask for the same picture but for `changes`, which are fields of Request."""
        if self.request is None:
            return
        is_restyling = changes.keys() <= {"types", "costs", "errors", "influences", "colour_by"}
        self.request = replace(self.request, **changes)
        if not self._worker.jobs:
            self._submit()
        elif self._last is not None and not is_restyling:
            self._worker.cancel()
            self._submit()
        # Otherwise the work under way is worth keeping, and `_finish` follows it up.

    def cancel(self) -> None:
        """Give up, and go back to the request for what is on show."""
        self._worker.cancel()
        if self._last is not None:
            self._settle(self._last)

    def close(self) -> None:
        self._worker.close()
        self.request = self._last = None

    def _submit(self) -> None:
        request, last = self.request, self._last
        assert request is not None

        def work() -> Scene:
            return Scene(compose(request, last.picture if last else None), last)

        def done(scene: Scene) -> None:
            self._finish(request, scene)

        self._worker.submit(Job("Laying out", work, done, self._fail))

    def _finish(self, request: PictureRequest, scene: Scene) -> None:
        self._last = scene
        is_latest = request is self.request
        if is_latest:
            self._settle(scene)
        self.finished.emit(scene, is_latest)
        if not is_latest and not self._worker.jobs and self.request is not None:
            self._submit()

    def _settle(self, scene: Scene) -> None:
        """Replace what was asked once, such as a reveal, by what came of it."""
        assert self.request is not None
        picture = scene.picture
        self.request = replace(
            self.request,
            raw=picture.hierarchy.raw,
            aside=picture.hierarchy.aside,
            opened=picture.opened,
            expand_all=False,
            reveal=(),
            focus=picture.focus,
        )

    def _fail(self, error: FramewalkError) -> None:
        self.cancel()
        self.failed.emit(str(error))

    def _report(self) -> None:
        if self.is_busy != bool(self._worker.jobs):
            self.is_busy = not self.is_busy
            self.busy.emit(self.is_busy)
