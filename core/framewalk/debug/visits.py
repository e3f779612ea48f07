"""The tree of frames that a run has been through."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from framewalk.wording import counted, short_path

Frames = tuple[tuple[str, int], ...]  # (frame name, iteration), outermost first


class Visit:
    """One stay in a frame, over a range of steps: all the iterations of a loop, or one call."""

    __slots__ = ("children", "end", "is_loop", "name", "parent", "starts")

    def __init__(self, name: str, is_loop: bool, start: int, parent: "Iteration | None") -> None:
        self.name = name  # a TF1 frame's name, the path of a calling node, or "" for the top level
        self.is_loop = is_loop
        self.parent = parent
        self.starts = array("q", [start])  # the first step of each iteration
        self.end: int | None = None  # the first step after it; None while it is open
        self.children: list[Visit] = []

    def __repr__(self) -> str:
        return f"<Visit {self.name or 'top level'}, {len(self.starts)} iterations>"

    @property
    def start(self) -> int:
        return self.starts[0]

    @property
    def path(self) -> str:
        """Its name, or for a TF1 loop its name scope."""
        return self.name.removesuffix("/while_context").rstrip("/")

    @property
    def title(self) -> str:
        return short_path(self.path)

    @property
    def extent(self) -> str:
        """How often a loop has gone round."""
        if self.end is None:
            return f"{counted(len(self.starts), 'iteration')} so far"
        return counted(len(self.starts) - 1, "iteration")

    def contains(self, step: int) -> bool:
        return self.start <= step and (self.end is None or step < self.end)

    def iteration_at(self, step: int) -> "Iteration":
        """The iteration of this visit that holds a step, directly or in a frame inside it."""
        return Iteration(self, max(bisect_right(self.starts, step) - 1, 0))

    def innermost_at(self, step: int) -> "Iteration":
        visit = self
        while index := bisect_right(visit.children, step, key=_start):
            if not visit.children[index - 1].contains(step):
                break
            visit = visit.children[index - 1]
        return visit.iteration_at(step)

    def children_between(self, start: int, end: int | None) -> "list[Visit]":
        """Those that begin in a range of steps."""
        last = None if end is None else bisect_left(self.children, end, key=_start)
        return self.children[bisect_left(self.children, start, key=_start) : last]

    def walk(self) -> "Iterator[Visit]":
        yield self
        for child in self.children:
            yield from child.walk()


def _start(visit: Visit) -> int:
    return visit.starts[0]


class Iteration(NamedTuple):
    """One pass through a frame. A TF1 loop's last pass only tests its condition."""

    visit: Visit
    number: int

    @property
    def start(self) -> int:
        return self.visit.starts[self.number]

    @property
    def end(self) -> int | None:
        starts = self.visit.starts
        return starts[self.number + 1] if self.number + 1 < len(starts) else self.visit.end

    @property
    def children(self) -> list[Visit]:
        return self.visit.children_between(self.start, self.end)

    def outwards(self) -> "Iterator[Iteration]":
        """This iteration and those around it, without the top level."""
        iteration = self
        while iteration.visit.parent is not None:
            yield iteration
            iteration = iteration.visit.parent

    @property
    def frames(self) -> Frames:
        return tuple([(it.visit.name, it.number) for it in self.outwards()][::-1])

    @property
    def loop(self) -> "Iteration | None":
        """The innermost loop's iteration."""
        return next((iteration for iteration in self.outwards() if iteration.visit.is_loop), None)

    @property
    def is_final_test(self) -> bool:
        """Whether this is the pass in which a loop finds its condition false."""
        return self.visit.end is not None and self.number == len(self.visit.starts) - 1

    @property
    def description(self) -> str:
        """Such as "iteration 3 of rnn/while"; empty outside every loop."""
        loops = (it for it in self.outwards() if it.visit.is_loop)
        return ", in ".join(f"iteration {number:,} of {visit.title}" for visit, number in loops)
