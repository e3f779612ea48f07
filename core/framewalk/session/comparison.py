"""Compares a session's model with another, or one of its runs with another."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from framewalk.compare.conversions import CONVERSION_TOLERANCE, ConversionComparison
from framewalk.compare.counterparts import Counterparts, Which
from framewalk.compare.dumps import Dump
from framewalk.compare.models import compare_with_model, default_tolerance
from framewalk.compare.pairing import is_conversion
from framewalk.compare.runs import TOLERANCE, RunComparison, compare_runs
from framewalk.compare.structure import StructureComparison, compare_structure
from framewalk.debug.run import Run
from framewalk.errors import FramewalkError
from framewalk.formats.feeds import FILLS
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events
from framewalk.session.inputs import Inputs
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.linking import LinkedRuns
from framewalk.session.runs import Runs
from framewalk.session.selection import Selection
from framewalk.session.setup import InputSource


class _Chosen(NamedTuple):
    other: LoadedModel | Dump | Run | None
    structure: StructureComparison | None = None
    types: Mapping[str, TensorType] = {}


def _title(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


class Comparison:
    """A is always the session's own model and run. B is a model, a dump, or a run that was kept."""

    def __init__(
        self,
        model: LoadedModel,
        events: Events,
        scheduler: Scheduler,
        inputs: Inputs,
        runs: Runs,
        selection: Selection,
    ) -> None:
        self._model, self._events, self._scheduler = model, events, scheduler
        self._inputs, self._runs, self._selection = inputs, runs, selection
        self._other: LoadedModel | Dump | Run | None = None
        self._link: LinkedRuns | None = None
        self._job: Job | None = None
        self._made_up: list[str] = []  # the inputs that were fills
        self.title = ""  # of B
        self.tolerance = TOLERANCE
        self.structure: StructureComparison | None = None  # None for a kept run
        self.types: Mapping[str, TensorType] = {}  # B's
        self.values: RunComparison | None = None
        self.leader = Which.A  # whose run a step moves
        self.error = ""
        runs.holders.append(self._let_go)

    @property
    def has_other(self) -> bool:
        return self._other is not None

    @property
    def model(self) -> LoadedModel | None:
        """B, if it has a graph of its own."""
        return self._other if isinstance(self._other, LoadedModel) else None

    @property
    def needs_values(self) -> bool:
        """Whether the structures are expected to differ, so that only a run can tell."""
        other = self.model
        return is_conversion(self._model, other) if other else self.has_other

    @property
    def is_busy(self) -> bool:
        return self._job is not None and self._job in self._scheduler.jobs

    @property
    def link(self) -> LinkedRuns | None:
        """None unless `values` tells of the run on show."""
        run, link = self._runs.current, self._link
        return link if link and link.pairs.runs[Which.A] is run else None

    @property
    def stepped_link(self) -> LinkedRuns | None:
        """The link, if a step is to move B."""
        return self.link if self.leader is Which.B and not self._runs.is_stale else None

    @property
    def own_title(self) -> str:
        return _title(path) if (path := self._model.file.path) else "this model"

    @property
    def notes(self) -> list[str]:
        """What must be known to read a conversion's verdict."""
        if not isinstance(self.values, ConversionComparison):
            return []
        return self.values.notes_given(self._made_up)

    @property
    def findings(self) -> list[str]:
        """For a report. There are none unless they tell of the run on show."""
        if self.values is None or self.link is None:
            return []
        return [f"A is this model, and B is {self.title}.", self.values.verdict, *self.notes]

    def name(self, path: str) -> str:
        """Of one of B's nodes."""
        if isinstance(self._other, Dump):
            return path
        return (self.model or self._model).naming.name(path)

    def lead_with(self, side: Which) -> None:
        if side is not self.leader:
            self.leader = side
            self._events.emit(Event.COUNTERPART)

    def choose_model(self, path: Path) -> None:
        def work() -> _Chosen:
            if Dump.is_at(path):
                dump = Dump.read(path)
                return _Chosen(dump, compare_structure(self._model, dump))
            other, tags = LoadedModel.read(path), self._model.file.tags
            if tags in other.file.other_tags:
                other = LoadedModel.read(path, tags=tags)
            _ = other.layers  # cached, so that its picture need not wait
            return _Chosen(other, compare_structure(self._model, other), other.infer({}))

        def show(chosen: _Chosen) -> None:
            self._choose(_title(path), chosen)
            if self.model is not None:
                file = self.model.file  # missing weights are told of with what was not compared
                self.error = " ".join(note for note in file.notes if note != file.missing_weights)
            if isinstance(chosen.other, Dump):
                self._feed_from(chosen.other, path)
            has_run = self._runs.current is not None and not self._runs.is_stale
            if has_run or self.needs_values:
                self.compare_values()

        self._submit(f"Comparing with {path.name}", work, show)

    def _feed_from(self, dump: Dump, path: Path) -> None:
        """A dump's own inputs take the place of any that the user has not given."""
        inputs = self._inputs
        for tensor in dump.feeds_for(self._model):
            if tensor not in inputs.setup.inputs or inputs.source_of(tensor).is_blank:
                inputs.set_source(tensor, InputSource("file", path=path))

    def keep_run(self) -> None:
        if (run := self._runs.current) is not None:
            self._choose("the kept run", _Chosen(run))
            self._events.emit(Event.COMPARISON)

    def end(self) -> None:
        """Let go of B."""
        self._scheduler.cancel(lambda job: job is self._job)
        self._choose("", _Chosen(None))
        self._events.emit(Event.COMPARISON)

    def end_helper(self) -> None:
        if self.model and self.model.own_runtime:
            self.model.own_runtime.close()

    def compare_values(self) -> None:
        if blank := self._inputs.blank():
            self._events.emit(Event.INPUT_NEEDED, blank[0])
        elif self._other is not None:
            self._runs.with_run(self._compare)

    def go_to_suspect(self, path: str) -> None:
        """One of B's nodes, in the iteration where it is first wrong."""
        if self.link and self.values:
            self.link.go_to(
                path, next((it for it in self.values.divergences if it.node == path), None)
            )

    def _let_go(self) -> None:
        """Of both recordings. What was found in them stays, to be read."""
        self._link = None
        if self._job and self._job.uses_run:
            self._job = None
        self.values = self.values and self.values.without_runs()

    def _choose(self, title: str, chosen: _Chosen) -> None:
        self.end_helper()
        self.title, self.error, self.leader = title, "", Which.A
        self._other, self.structure, self.types = chosen
        self.values = self._link = self._job = None
        if self.tolerance in (TOLERANCE, CONVERSION_TOLERANCE):  # and not the user's own
            self.tolerance = TOLERANCE
            if isinstance(self._other, LoadedModel | Dump):
                self.tolerance = default_tolerance(self._model, self._other)

    def _compare(self, run: Run) -> None:
        other, tolerance = self._other, self.tolerance
        assert other is not None

        def work() -> tuple[RunComparison, Counterparts]:
            if isinstance(other, Run):
                values = compare_runs(run, other, tolerance)
            else:
                values = compare_with_model(self._model, run, other, tolerance)
            values = values.by_values or values
            return values, Counterparts(run, values)

        def show(found: tuple[RunComparison, Counterparts]) -> None:
            (values, pairs), self.error = found, ""
            self.values = values
            self._link = LinkedRuns(pairs, self.model, self._events, self._runs, self._selection)
            self._events.emit(Event.POSITION)  # since the run is now recorded to its end
            self._go_to_finding(run, values)

        self._made_up = [
            self._model.public_name(it, is_input=True)
            for it in self._inputs.needed()
            if self._inputs.source_of(it).kind in FILLS and it not in self._inputs.setup.sampled
        ]
        self.values = self._link = None  # they hold both of the last runs
        self._events.emit(Event.COMPARISON)
        self._submit("Comparing the runs", work, show, uses_run=True)

    def _go_to_finding(self, run: Run, values: RunComparison) -> None:
        if isinstance(values, ConversionComparison) and values.suspects:
            self.go_to_suspect(values.suspects[0])
        elif values.divergences:
            self._runs.seek(values.divergences[0].position)
        elif run.position == 0:
            self._runs.seek(len(run.recording))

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
                self._events.emit(Event.POSITION)
            self._events.emit(Event.COMPARISON)

        self._scheduler.cancel(lambda job: job is self._job)
        self._job = Job(title, work, done, failed, uses_run=uses_run)
        self._scheduler.submit(self._job)
