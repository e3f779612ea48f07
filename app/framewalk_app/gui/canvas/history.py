"""The places that the user has been, for Back and Forward."""

from typing import NamedTuple

from framewalk_app.gui.canvas.camera import Camera

_LENGTH = 200


class Viewpoint(NamedTuple):
    """What was selected, and where the view stood."""

    selection: tuple[str, ...]
    opened: frozenset[str]
    camera: Camera


class History:
    """A list of viewpoints, with a current one."""

    def __init__(self) -> None:
        self.past: list[Viewpoint] = []
        self.future: list[Viewpoint] = []

    def leave(self, place: Viewpoint) -> None:
        if self.past[-1:] != [place]:
            self.past = [*self.past[-_LENGTH:], place]
        self.future.clear()

    def travel(self, here: Viewpoint, step: int) -> Viewpoint | None:
        """Go one place back (-1) or forward (1), if there is one."""
        source, keeper = (self.past, self.future) if step < 0 else (self.future, self.past)
        if not source:
            return None
        keeper.append(here)
        return source.pop()
