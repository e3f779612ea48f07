"""Keeps B's position and selection in step with the session's own, and the other way round."""

from collections.abc import Iterable
from typing import NamedTuple

from framewalk.compare.counterparts import Counterpart, Counterparts, Which
from framewalk.compare.runs import Divergence, iterations_of
from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events
from framewalk.session.runs import Move, Runs
from framewalk.session.selection import Selection


class _Own(NamedTuple):
    """What the user did on B's side. It holds for as long as A stays as it was then left."""

    of_first: tuple[int, str | None]  # A's position and selection
    position: int
    place: str | None
    pair: Counterpart | None


class LinkedRuns:
    """B has no state of its own until the user acts on it: it follows from where A stands."""

    def __init__(
        self,
        pairs: Counterparts,
        other: LoadedModel | None,
        events: Events,
        runs: Runs,
        selection: Selection,
    ) -> None:
        self.pairs = pairs
        self._other, self._events, self._runs, self._selection = other, events, runs, selection
        self._run, self._other_run = pairs.runs
        self._own: _Own | None = None

    @property
    def position(self) -> int:
        """B's."""
        if self._own and self._own.of_first[0] == self._run.position:
            return self._own.position
        self._own = None
        if self._other_run and self._run.at_end:
            return len(self._other_run.recording)
        pair = self.pairs.latest(Which.A, self._run.position)
        return pair.position(Which.B) if pair else 0

    @property
    def other_run(self) -> Run | None:
        """At its position. None unless B is a model."""
        if self._other is None or self._other_run is None:
            return None
        self._other_run.seek(self.position)
        return self._other_run

    @property
    def pair(self) -> Counterpart | None:
        """That of the selection, in the iteration at which the runs stand."""
        if own := self._own_choice():
            return own.pair
        node = self._selection.node
        return self.pairs.of_node(Which.A, node, self._run.position) if node else None

    @property
    def place(self) -> str | None:
        """What is selected in B."""
        if own := self._own_choice():
            return own.place
        return pair.path(Which.B) if (pair := self.pair) else None

    def node_errors(self, side: Which) -> dict[str, float]:
        """By path, in the iteration at which that side stands."""
        return self.pairs.node_errors(
            side, self.position if side is Which.B else self._run.position
        )

    def _own_choice(self) -> _Own | None:
        is_in_force = self._own and self._own.of_first == self._of_first()
        return self._own if is_in_force else None

    def _of_first(self) -> tuple[int, str | None]:
        return self._run.position, self._selection.name

    # Acting on B

    def select(self, place: str, inside: Iterable[str] = ()) -> None:
        """One of B's nodes, or a group with the nodes `inside` it, which goes by its last pair."""
        position = self.position
        node = self._other.root.tensor_at(place).node if self._other and place else place
        found = (self.pairs.of_node(Which.B, it, position) for it in (*inside, node))
        pairs = filter(None, found)
        pair = max(pairs, key=lambda it: it.position(Which.B), default=None)
        self._selection.select(pair.path(Which.A) if pair else None)
        self._keep(position, place or None, pair)

    def move(self, move: Move) -> None:
        """B's run is recorded to its end, so no move of it takes long."""
        if run := self.other_run:
            move(run)
            self._stand_at(run.position, self.pairs.latest(Which.B, run.position), run.at_end)

    def go_to(self, path: str, fault: Divergence | None = None) -> None:
        """Take both runs to one of B's nodes: where it is at fault, or else at its worst."""
        if pair := self.pairs.worst_of(path):
            self._runs.seek(pair.position(Which.A))
            self._selection.select(pair.path(Which.A))
            self._keep(pair.position(Which.B), path, pair)
            return
        recording = self._other_run.recording if self._other_run else None
        steps = [Step(recording, it) for it in recording.steps_of(path)] if recording else []
        wanted = (it for it in steps if fault is None or iterations_of(it) == fault.iterations)
        if step := next(wanted, None):
            self._stand_at(step.position, self.pairs.latest(Which.B, step.position))
        else:
            self.select(path)

    def _stand_at(self, position: int, reached: Counterpart | None, at_end: bool = False) -> None:
        assert self._other_run is not None
        ours = reached.position(Which.A) if reached else 0
        self._runs.seek(len(self._run.recording) if at_end else ours)
        step = self._other_run.at(position).step
        place = step.path if step else None
        pair = self.pairs.of_node(Which.B, place, position) if place else None
        if pair:
            self._selection.select(pair.path(Which.A))
        self._keep(position, place, pair)

    def _keep(self, position: int, place: str | None, pair: Counterpart | None) -> None:
        self._own = _Own(self._of_first(), position, place, pair)
        self._events.emit(Event.COUNTERPART)
