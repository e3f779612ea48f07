"""A run from end to end: its frames as spans, and the places worth a mark."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import NamedTuple, Self

from framewalk.debug import survey
from framewalk.debug.breakpoints import Breakpoint
from framewalk.debug.run import Run
from framewalk.debug.visits import Visit
from framewalk.wording import is_wrapper_name

MAX_DEPTH = 6
_MAX_NESTING = 24  # with wrappers, which a recursive function has without end
_SHORTEST_STRETCH = 16  # steps
_STRETCH_SECONDS = 0.001


class Span(NamedTuple):
    """The steps of one visit to a frame."""

    visit: Visit
    depth: int
    start: int
    end: int

    @classmethod
    def inside(
        cls, visit: Visit, steps: range, grain: int, depth: int = 0, nesting: int = 0
    ) -> Iterator[Self]:
        """The frames in a visit that meet `steps`, but for wrappers. In one `grain`, the first."""
        children = visit.children if nesting < _MAX_NESTING else []
        index = max(bisect_left(children, steps.start, key=_start) - 1, 0)
        while depth < MAX_DEPTH and index < len(children) and children[index].start < steps.stop:
            child = children[index]
            start, end = (
                max(child.start, steps.start),
                min(steps.stop if child.end is None else child.end, steps.stop),
            )
            if start < end:
                is_shown = child.is_loop or not is_wrapper_name(child.name.rpartition("/")[2])
                if is_shown:
                    yield cls(child, depth, start, end)
                yield from cls.inside(
                    child, range(start, end), grain, depth + is_shown, nesting + 1
                )
            index = bisect_left(children, child.start + grain, index + 1, key=_start)


def _start(visit: Visit) -> int:
    return visit.start


class TimelineMarks:
    """The first NaN and the breakpoint hits. The search goes on from where it last got to."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.first_nan: int | None = None
        self.hits: list[int] = []
        self._breakpoints: list[Breakpoint] = []
        self._nan_searched = self._hits_searched = 0

    def search(self) -> Iterator[None]:
        """Yields every few milliseconds, so that it can share a thread."""
        run, recording = self.run, self.run.recording
        if run.breakpoints != self._breakpoints:
            self._breakpoints = list(run.breakpoints)
            self.hits, self._hits_searched = [], 0
        for steps in _stretches(self._hits_searched, len(recording), self._wants_hits):
            self.hits += survey.breakpoint_hits(run, steps)
            self._hits_searched = steps.stop
            yield
        for steps in _stretches(self._nan_searched, len(recording), lambda: self.first_nan is None):
            self.first_nan = survey.first_nan(recording, steps)
            self._nan_searched = steps.stop
            yield

    def _wants_hits(self) -> bool:
        return bool(self._breakpoints) and len(self.hits) < survey.MAX_MARKED_HITS


def _stretches(start: int, stop: int, is_wanted: Callable[[], bool]) -> Iterator[range]:
    """Longer or shorter ones, according to how long the caller took over the last."""
    length = _SHORTEST_STRETCH
    while start < stop and is_wanted():
        began = perf_counter()
        yield range(start, min(start + length, stop))
        start += length
        is_quick = perf_counter() - began < _STRETCH_SECONDS
        length = length * 2 if is_quick else max(length // 2, _SHORTEST_STRETCH)
