"""The debugging session, of which the window, the commands and the library are views."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from framewalk.analysis.caveats import model_notes
from framewalk.cancellation import Cancelled
from framewalk.debug.run import Run
from framewalk.debug.runner import RunSpec
from framewalk.dtypes import Array
from framewalk.engine.machine import Machine
from framewalk.engine.request import Request
from framewalk.errors import FramewalkError, UsageError
from framewalk.explain.answers import Link
from framewalk.explain.findings import Finding, Inquiry
from framewalk.explain.questions import QUESTIONS
from framewalk.graph.calls import Site
from framewalk.graph.traits import Role
from framewalk.loaded_model import LoadedModel
from framewalk.ops.state.variables import name_at
from framewalk.ops.values import Value
from framewalk.session.analysis import Analysis
from framewalk.session.comparison import Comparison
from framewalk.session.costs import RunCosts
from framewalk.session.editing import Editing
from framewalk.session.events import Events, Message
from framewalk.session.figures import TensorFigures
from framewalk.session.gradients import Gradients
from framewalk.session.inputs import Inputs
from framewalk.session.jobs import InlineScheduler, Job, Scheduler
from framewalk.session.kernels import Kernels
from framewalk.session.notes import Note, Notes
from framewalk.session.results import Results
from framewalk.session.runs import Runs
from framewalk.session.samples.running import Samples
from framewalk.session.selection import Selection
from framewalk.session.setup import RunSetup
from framewalk.session.sources import Sources
from framewalk.session.variables import CarriedVariables
from framewalk.session.watches import Watches
from framewalk.session.what_if import WhatIf
from framewalk.verify import Verdict, verify_model

if TYPE_CHECKING:
    from framewalk.session.pages.report import Report


class Session:
    """One model being debugged: its inputs, runs, variables, what-ifs, breakpoints and watches.

    Long operations go to the `scheduler` as jobs. By default each is done before its call returns.
    """

    def __init__(
        self, model: LoadedModel, setup: RunSetup | None = None, scheduler: Scheduler | None = None
    ) -> None:
        self.model = model
        jobs = self.scheduler = scheduler or InlineScheduler()
        events = self.events = Events()
        self.selection = Selection(model, events)
        self.inputs = Inputs(model, events, setup or RunSetup())
        self.analysis = Analysis(model, events, jobs, self.inputs)
        self.variables = CarriedVariables(model, events)
        self.runs = Runs(model, events, jobs, self.inputs, self.variables, self.selection)
        self.kernels = Kernels(model, events, self.runs)
        self.editing = Editing(model, events, jobs, self.inputs, self.runs)
        self.what_if = WhatIf(model, events, jobs, self.runs, self.selection)
        self.comparison = Comparison(model, events, jobs, self.inputs, self.runs, self.selection)
        self.costs = RunCosts(events, jobs, self.runs)
        self.figures = TensorFigures(events, jobs, self.runs)
        self.results = Results(model, events, jobs, self.runs)
        self.gradients = Gradients(model, events, jobs, self.runs)
        self.sources = Sources(model, events)
        self.watches = Watches(events, jobs)
        self.notes = Notes(events)
        self._findings: WeakKeyDictionary[Run, Finding] = WeakKeyDictionary()
        self.samples = Samples(
            model, events, jobs, self.inputs, self.runs, self.watches, self.results, self.comparison
        )
        self.caveats = model_notes(model.graph)  # what anybody who runs it must be told
        for note in (*model.file.notes, *self.caveats):
            events.log(Message(note, "warning"))

    @property
    def run(self) -> Run | None:
        """The run on show. None when there is none, and while a job has it."""
        return self.runs.current

    def stop(self) -> None:
        """Drop the run and every job, and end the helper."""
        self.runs.stop()
        self.scheduler.cancel()
        self.kernels.end_helper()
        self.comparison.end_helper()

    def weight_value(self, site: Site) -> Value:
        """A constant's value, or a variable's at the position. None until the weights are read."""
        if site.node.role is Role.CONSTANT:
            with suppress(FramewalkError):  # a damaged one is among the problems
                return self.analysis.constant(f"{site.path}:0")
        elif self.run is not None:
            held = (it for it in self.run.now.variables() if it.name == name_at(site))
            return next((variable.value for variable in held), None)
        elif self.analysis.has_checked_weights:
            return getattr(self.model.loaded_state.variables.get(name_at(site)), "value", None)
        return None

    # Runs that are not put on show. They go on from the carried variables.

    def compute(self, request: Request) -> list[Array]:
        """Run without recording, which is quicker. What it does to the variables lasts."""
        state = self.variables.state
        machine = Machine(request, state, self.model.sandbox)
        self.kernels.computed_by = machine.computed_by
        machine.advance()
        state.runs += 1
        return request.arrays(machine.results())

    def record(self, request: Request, memory_budget: int) -> Run:
        """A run at its start, which leaves the variables as they are."""
        spec = RunSpec(request, self.variables.snapshot(), self.model.sandbox, memory_budget)
        ends = [*map(str, request.fetches + request.fed), *request.targets]
        return Run(spec, self.model.requests.running(ends))

    # Questions about the run on show

    def can_ask(self, question: str) -> bool:
        run = self.run
        return run is not None and QUESTIONS[question].applies(run, self.selection.name_in_run)

    @property
    def finding(self) -> Finding | None:
        """The last answer about the run on show."""
        return self._findings.get(self.run) if self.run else None

    def ask(self, question: str, answered: Callable[[list[Link]], None]) -> None:
        """Ask one of `QUESTIONS` about the selection."""
        if (run := self.run) is None:
            return
        inquiry = Inquiry(question, self.selection.name_in_run, run.position)

        def keep(finding: Finding) -> None:
            self._findings[run] = finding
            answered(list(finding.links))

        job = Job("Looking for the cause", lambda: inquiry.answered(run), keep, uses_run=True)
        self.scheduler.submit(job)

    def show_finding(self, finding: Finding) -> None:
        """An answer about the run on show that was found in another way, as a gradient's is."""
        if (run := self.run) is not None:
            self._findings[run] = finding

    def repeat(self, position: int, inquiry: Inquiry | None) -> None:
        """Begin a run, go to a position, and answer again what had been asked."""

        def move(run: Run) -> None:
            run.seek(position)
            with suppress(Cancelled, UsageError):  # it was paused, or the subject has gone
                if inquiry is not None:
                    if inquiry.question == "fault":
                        run.record_all()
                    self._findings[run] = inquiry.answered(run)

        self.runs.start(move)

    def go_to_note(self, note: Note) -> None:
        """To its node, and to its step if the run on show has that or may yet come to it."""
        run, position = self.run, note.position
        if run is not None and position is not None:
            if note.step_in(run) or (position > len(run.recording) and not run.is_over):
                self.runs.seek(position)
            else:
                text = f"This run does not have the note's {note.when}. It was about another run."
                self.events.alert(Message(text, "warning", note.node))
        self.selection.select(note.node)

    def report(self, open_groups: Iterable[str] = ()) -> "Report":
        """Of the session as it stands. Writing it is slow, and uses the run."""
        from framewalk.session.pages.report import Report  # with the layout, which few runs need

        run, inputs = self.run, self.inputs
        sources = self.runs.sources if run else {it: inputs.source_of(it) for it in inputs.needed()}
        work = self.finding, self.notes.all, sources, self.results.choices
        return Report(
            self.model,
            run,
            *work,
            tuple(open_groups),
            self.runs.data_set,
            saliency=self.gradients.saliency if self.gradients.question else None,
            comparison=self.comparison.findings,
        )

    def verify(self, python: str, failed: Callable[[FramewalkError], None] | None = None) -> None:
        """Log whether its own runtime, or the TensorFlow at `python`, agrees with the run."""

        def begin(run: Run) -> None:
            spec, runtime = run.spec, self.model.own_runtime
            oracle = runtime.name if runtime else "TensorFlow"
            self.events.log(Message("Verifying", "heading"))
            if spec.changes:
                text = f"{oracle} cannot take a what-if, so the original is checked."
                self.events.log(Message(text))

            def work() -> Verdict:
                return verify_model(self.model, spec.request, spec.state, python)

            self.scheduler.submit(Job(f"Verifying in {oracle}", work, self._show_verdict, failed))

        self.runs.with_run(begin)

    def _show_verdict(self, verdict: Verdict) -> None:
        self.events.alert(Message(verdict.text, "result" if verdict.agrees else "error"))
        for note in verdict.notes:
            self.events.log(Message(note))
        if verdict.node:
            self.selection.select(verdict.node)
