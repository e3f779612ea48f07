"""Compares a session's model with another, or one of its runs with another."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from framewalk.compare.conversions import CONVERSION_TOLERANCE
from framewalk.compare.dumps import Dump
from framewalk.compare.models import compare_with_model, default_tolerance
from framewalk.compare.runs import TOLERANCE, RunComparison, compare_runs
from framewalk.compare.structure import StructureComparison, compare_structure
from framewalk.debug.run import Run
from framewalk.debug.runner import RunSpec
from framewalk.errors import FramewalkError
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs


class Comparison:
    """A is always the session's own model and run. B is another model, or a run that was kept."""

    def __init__(
        self, model: LoadedModel, events: Events, scheduler: Scheduler, runs: Runs
    ) -> None:
        self._model, self._events, self._scheduler, self._runs = model, events, scheduler, runs
        self._other: LoadedModel | Dump | Run | None = None
        self._compared: RunSpec | None = None  # of the run that `values` tells of
        self.title = ""  # of B
        self.tolerance = TOLERANCE
        self.structure: StructureComparison | None = None  # None unless B is another model
        self.values: RunComparison | None = None
        self.error = ""

    @property
    def has_other(self) -> bool:
        return self._other is not None

    @property
    def is_of_run_on_show(self) -> bool:
        """Whether the positions in `values` are those of the run on show."""
        run = self._runs.current
        return run is not None and run.spec is self._compared

    def choose_model(self, path: Path) -> None:
        def work() -> tuple[LoadedModel | Dump, StructureComparison]:
            other = Dump.read(path) if Dump.is_at(path) else LoadedModel.read(path)
            tags = self._model.file.tags
            if isinstance(other, LoadedModel) and tags in other.file.other_tags:
                other = LoadedModel.read(path, tags=tags)
            return other, compare_structure(self._model, other)

        def show(found: tuple[LoadedModel | Dump, StructureComparison]) -> None:
            self._choose(f"{path.parent.name}/{path.name}", *found)
            self.error = ""
            if isinstance(found[0], LoadedModel):
                file = found[0].file  # missing weights are told of with what was not compared
                self.error = " ".join(note for note in file.notes if note != file.missing_weights)
            if self._runs.current is not None and not self._runs.is_stale:
                self.compare_values()

        self._submit(f"Comparing with {path.name}", work, show)

    def keep_run(self) -> None:
        if (run := self._runs.current) is not None:
            self._choose("the kept run", run, None)
            self.error = ""
            self._events.emit(Event.COMPARISON)

    def compare_values(self) -> None:
        if self._other is not None:
            self._runs.with_run(self._compare)

    def _choose(
        self, title: str, other: LoadedModel | Dump | Run, structure: StructureComparison | None
    ) -> None:
        self.title, self._other, self.structure = title, other, structure
        self.values = self._compared = None
        if self.tolerance in (TOLERANCE, CONVERSION_TOLERANCE):  # and not the user's own
            self.tolerance = TOLERANCE
            if not isinstance(other, Run):
                self.tolerance = default_tolerance(self._model, other)

    def _compare(self, run: Run) -> None:
        other, tolerance = self._other, self.tolerance
        assert other is not None

        def work() -> RunComparison:
            if isinstance(other, Run):
                return compare_runs(run, other, tolerance)
            return compare_with_model(self._model, run, other, tolerance)

        def show(values: RunComparison) -> None:
            self.values, self._compared, self.error = values, run.spec, ""
            self._events.emit(Event.POSITION)  # since the run is now recorded to its end

        self._submit("Comparing the runs", work, show, uses_run=True)

    def _submit(
        self,
        title: str,
        work: Callable[[], Any],
        show: Callable[[Any], None],
        uses_run: bool = False,
    ) -> None:
        def done(result: Any) -> None:
            show(result)
            self._events.emit(Event.COMPARISON)

        def failed(error: FramewalkError) -> None:
            self.error = f"{title} failed. {error}"
            if uses_run:
                self.values = None
                self._events.emit(Event.POSITION)
            self._events.emit(Event.COMPARISON)

        self._scheduler.submit(Job(title, work, done, failed, uses_run=uses_run))
