"""The time and memory of a session's run, added up only when a view asks."""

from weakref import ref

from framewalk.debug.recording import Recording
from framewalk.debug.survey import Cost, frame_costs, node_costs
from framewalk.session.events import Event, Events
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs


class RunCosts:
    """What each node and frame of the run on show has cost."""

    def __init__(self, events: Events, scheduler: Scheduler, runs: Runs) -> None:
        self._events, self._scheduler, self._runs = events, scheduler, runs
        self.nodes: dict[str, Cost] = {}
        self.frames: dict[str, Cost] = {}  # the top level is ""
        self._counted: tuple[ref[Recording], int] | None = None

    def refresh(self) -> None:
        """Add them up again, if the run has changed."""
        run = self._runs.current
        counted = (ref(run.recording), len(run.recording)) if run else None
        if self._runs.is_busy or counted == self._counted:
            return

        def show(costs: tuple[dict[str, Cost], dict[str, Cost]]) -> None:
            self._counted, (self.nodes, self.frames) = counted, costs
            self._events.emit(Event.COSTS)

        if run is None:
            show(({}, {}))
            return

        def work() -> tuple[dict[str, Cost], dict[str, Cost]]:
            return node_costs(run.recording), frame_costs(run.recording)

        self._scheduler.submit(Job("Adding up costs", work, show, uses_run=True))
