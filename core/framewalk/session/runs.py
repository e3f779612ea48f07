"""Starts a session's recorded runs, and moves the one on show."""

from collections.abc import Callable, Container, Iterable, Mapping

from framewalk.debug.breakpoints import Breakpoint, BreakpointKind
from framewalk.debug.layer_steps import is_at_end_of, step_over_layer
from framewalk.debug.reach import why_left_out
from framewalk.debug.run import Run
from framewalk.debug.runner import RunSpec
from framewalk.debug.targets import resolved, targets
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.graph.layers import Layer
from framewalk.graph.nodes import canonical
from framewalk.limits import RECORDING_BUDGET
from framewalk.loaded_model import LoadedModel
from framewalk.session import reporting
from framewalk.session.data_set import DataSet
from framewalk.session.events import Event, Events, Message
from framewalk.session.inputs import Inputs
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.samples.opening import Samplers, sources_of
from framewalk.session.selection import Selection
from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.variables import CarriedVariables
from framewalk.wording import counted, listed

Move = Callable[[Run], object]


class Runs:
    """The run on show, and the breakpoints, which outlast it."""

    def __init__(
        self,
        model: LoadedModel,
        events: Events,
        scheduler: Scheduler,
        inputs: Inputs,
        variables: CarriedVariables,
        selection: Selection,
    ) -> None:
        self._model, self._events, self._scheduler = model, events, scheduler
        self._inputs, self._variables, self._selection = inputs, variables, selection
        self.samplers = Samplers(model, inputs)
        self.breakpoints: tuple[Breakpoint, ...] = ()
        self.pair: tuple[Run, Run] | None = None  # an original and its what-if; one is on show
        self.holders: list[Callable[[], None]] = []  # each lets go of the run when it is dropped
        self._run: Run | None = None
        self._started_with: RunSetup | None = None
        self.sources: Mapping[str, InputSource] = {}  # of the inputs, when this run began
        self._began_afresh = True
        self._is_pausing = False
        self._resuming: Job | None = None  # the latest move, if it only runs on
        self._has_reported_end = False
        self._printed = 0  # of the run's lines that have been logged
        self._count = 0
        self._last_finished = 0  # the number of the run whose variables are kept

    @property
    def is_busy(self) -> bool:
        """Whether a job has the run."""
        return any(job.uses_run and not job.is_dropped for job in self._scheduler.jobs)

    @property
    def current(self) -> Run | None:
        """None when there is no run, and while a job has it."""
        return None if self.is_busy else self._run

    @property
    def is_stale(self) -> bool:
        """Whether the inputs or outputs have been changed since this run began."""
        return self._run is not None and self._started_with != self._inputs.setup

    @property
    def data_set(self) -> DataSet | None:
        """As it was when this run began."""
        return self._started_with.data_set if self._started_with else None

    @property
    def is_repeatable(self) -> bool:
        """Whether a first run with the present inputs would go the same way as this one."""
        run = self.current
        return run is not None and not run.spec.changes and self._began_afresh and not self.is_stale

    @property
    def carries_variables(self) -> bool:
        """Whether the next run starts from what an earlier one left."""
        return self._inputs.setup.carry_variables and not self._variables.are_as_loaded

    @property
    def what_if_values(self) -> dict[str, Array]:
        """By tensor, the last that the what-if on show has put in."""
        if (run := self.current) is None:
            return {}
        steps, changes = run.recording.instructions, run.spec.changes
        return {
            f"{steps[it.step].path}:{it.port}": it.value
            for it in changes
            if it.step < len(run.recording)
        }

    @property
    def replaced(self) -> list[str]:
        """The tensors whose values come from the user, although the graph could compute them."""
        setup = self._inputs.setup
        return [*setup.stand_ins, *setup.chosen_inputs(self._model.graph), *self.what_if_values]

    def inspect(self, line: Message) -> None:
        """Select what a line of the log is about, and never with the values of another run."""
        result, run = line.result, self._run
        if result is None or (result.run() is run if run else result.value is None):
            self._selection.select(line.subject)
        else:
            self._selection.look_back(line.subject, result)

    # Breakpoints

    def set_breakpoints(self, breakpoints: Iterable[Breakpoint]) -> None:
        old, self.breakpoints = self.breakpoints, tuple(breakpoints)
        self._warn_of(point for point in self.breakpoints if point not in old)
        if self._resuming is not None:  # it takes them up by pausing unseen, and going on
            self._resuming.token.cancel()
        self._events.emit(Event.BREAKPOINTS)

    def breakpoint_targets(self, kind: BreakpointKind) -> list[str]:
        return list(targets(self._model.naming, kind))

    def breakpoint_target(self, kind: BreakpointKind, typed: str) -> str:
        return resolved(self._model.requests, kind, typed)

    def why_never_hit(self, point: Breakpoint) -> str:
        """Empty if it may be. Before a run, only its signature can tell."""
        run, naming = self.current, self._model.naming
        if run is not None and not self.is_stale:
            return run.reach.why_never_hit(point, naming)
        site, setup = self._model.root.site_at(point.target), self._inputs.setup
        ends = {*map(canonical, naming.signature.outputs.values())}
        is_called = not setup.targets and ends.issuperset(setup.outputs)
        is_outside = site and point.kind not in ("op", "write") and not naming.holds(site)
        return why_left_out(site, naming) if site and is_called and is_outside else ""

    def _warn_of(self, points: Iterable[Breakpoint]) -> None:
        for point in points:
            if point.enabled and (reason := self.why_never_hit(point)):
                place = self._model.naming.in_text(str(point))
                text = f"This run cannot reach the breakpoint at {place}. {reason}"
                self._events.alert(Message(text, "warning"))

    def toggle_breakpoint(self, path: str) -> None:
        others = [it for it in self.breakpoints if (it.kind, it.target) != ("node", path)]
        is_new = len(others) == len(self.breakpoints)
        self.set_breakpoints([*others, Breakpoint("node", path)] if is_new else others)

    # Starting and stopping

    def resume(self) -> None:
        """Run on, or from the start if the run has ended."""
        has_ended = self.current is not None and self.current.at_end
        (self.start if has_ended else self.advance)(Run.resume)

    def advance(self, move: Move) -> None:
        """Move forwards, in a new run if there is none or its inputs have been changed."""
        self.with_run(lambda _: self.move(move))

    def start(self, move: Move) -> None:
        """Begin a new run with the inputs as they stand, and make a first move in it."""
        self._begin(lambda _: self.move(move))

    def with_run(self, use: Callable[[Run], None]) -> None:
        """Call `use` with the run of the present inputs, which is begun if there is none."""
        if self._run is None or self.is_stale:
            self._begin(use)
        else:
            use(self._run)

    def adopt(self, run: Run) -> None:
        """Show this run in place of the present one, as for a what-if."""
        self._run = run
        self._has_reported_end = run.is_over
        self._printed = len(run.recording.printed_lines)
        self._events.emit(Event.POSITION)

    def pause(self) -> None:
        """End the jobs that have the run. A move keeps the steps that it has done."""
        self._is_pausing = True
        for job in self._scheduler.jobs:
            if job.uses_run:
                job.token.cancel()

    def stop(self) -> None:
        dropped, self._run, self._resuming, self._is_pausing = self._run, None, None, False
        self.pair = None
        self._scheduler.cancel(lambda job: job.uses_run)
        for let_go in self.holders:
            let_go()
        self._events.emit(Event.POSITION)
        if dropped is not None:
            self._events.emit(Event.RUN_DROPPED, dropped.recording.store.resident_bytes)

    def _begin(self, use: Callable[[Run], None]) -> None:
        if not self.is_ready():
            return
        self.stop()
        model, setup, read_request = self._model, self._inputs.setup, self._inputs.reader()
        doubts, sources = self._inputs.doubts(), self._inputs.sources()
        sample = setup.data_set.opened if setup.data_set else None
        open_sampler = self.samplers.opener()
        carried = self._variables.snapshot() if self.carries_variables and sample is None else None

        def work() -> Run:
            if sample is not None:
                return open_sampler().debug(sample)
            request, state = read_request(), carried or model.loaded_state
            return Run(RunSpec(request, state, model.sandbox, RECORDING_BUDGET), model.requests)

        def begin(run: Run) -> None:
            self._started_with, self._began_afresh = setup, carried is None
            self._count += 1
            origin = f", with the variables of run {self._last_finished}" if carried else ""
            self.sources = sources
            if sample is not None:
                self.sources = sources | sources_of(setup, open_sampler())
                origin = f", of {open_sampler().title(sample)}"
            self._events.log(Message(f"Run {self._count}{origin}", "heading"))
            for tensor, doubt in (*doubts.items(), *run.spec.request.notes.items()):
                self._events.alert(Message(doubt, "warning", tensor))
            self.adopt(run)
            self._warn_of(self.breakpoints)
            if not self._is_pausing:
                use(run)

        self._scheduler.submit(Job("Preparing the run", work, begin, self._refuse, uses_run=True))

    def is_ready(self, given: Container[str] = ()) -> bool:
        """Tells the user what is lacking, if anything but the `given` inputs is."""
        events, setup = self._events, self._inputs.setup
        if not setup.outputs + setup.targets:
            text = "There is nothing to run. Tick an output in the Inputs form."
            events.alert(Message(text, "warning"))
            events.emit(Event.OUTPUT_NEEDED)
            return False
        if blank := [it for it in self._inputs.blank() if it not in given]:
            names = listed([self._model.public_name(tensor, is_input=True) for tensor in blank])
            text = f"Give a value to {names} in the Inputs form, and run again."
            events.alert(Message(text, "warning"))
            events.emit(Event.INPUT_NEEDED, blank[0])
        return not blank

    def _refuse(self, error: FramewalkError) -> None:
        self._events.alert_error(error)
        if error.node in (*self._inputs.needed(), *self._inputs.setup.stand_ins):
            self._events.emit(Event.INPUT_NEEDED, self._inputs.given_at(error.node))
        elif error.node:
            self._selection.select(error.node)

    # Moving

    def move(self, move: Move) -> None:
        """Call `move` with the run as a job, and then show where it has arrived."""
        run = self.current
        if run is None:
            return
        run.breakpoints = list(self.breakpoints)

        def end(result: object) -> None:
            if job.token.is_cancelled and not (self._is_pausing or run.hit or run.at_end):
                self.move(move)
            else:
                self._arrive(run)
                if isinstance(result, Layer):
                    self._selection.select(result.path)

        def fail(error: FramewalkError) -> None:
            self._arrive(run)
            self._events.alert_error(error)

        def progress() -> str:
            return counted(len(run.recording), "step")

        job = Job("Running", lambda: move(run), end, fail, progress, uses_run=True)
        self._resuming, self._is_pausing = job if move is Run.resume else None, False
        self._events.emit(Event.MOVING)
        self._scheduler.submit(job)

    def seek(self, position: int) -> None:
        """At once if the position is recorded, so that it suits a slider."""
        run = self.current
        if run is not None and position <= len(run.recording):
            run.seek(position)
            self._arrive(run, is_browsing=True)
        else:
            self.move(lambda run: run.seek(position))

    def step_over_layer(self) -> None:
        """Over the selected layer, or the next one if none is or the run stands at its end."""
        layers, chosen = self._model.layers, self._selection.layer

        def move(run: Run) -> Layer | None:
            is_ahead = chosen is not None and not is_at_end_of(chosen, run)
            return step_over_layer(run, layers, chosen if is_ahead else None)

        self.advance(move)

    def _arrive(self, run: Run, *, is_browsing: bool = False) -> None:
        step, fault = run.now.step, run.fault
        was_paused, self._is_pausing, self._resuming = self._is_pausing, False, None
        self._report(run)
        self._events.emit(Event.POSITION)
        if place := (fault and fault.node) or (step and step.path):
            # A SavedModel's run ends on one great call, which is no use to look at.
            is_call = step is not None and step.site.body.calls_functions(step.site.node)
            self._selection.select(place, reveal=bool(fault) or not (is_call and run.at_end))
        if not is_browsing and (fault or not run.at_end):
            may_be_endless = was_paused and run.now.iteration.loop
            self._events.emit(Event.STOPPED, "fault" if fault else "endless" * bool(may_be_endless))

    def _report(self, run: Run) -> None:
        lines = run.recording.printed_lines[self._printed :]
        self._printed += len(lines)
        reporting.report_printed(self._events, lines)
        if not run.at_end or self._has_reported_end:
            return
        self._has_reported_end = True
        title = f"{'a what-if of ' * bool(run.spec.changes)}run {self._count}"
        reporting.report_end(self._events, run, title)
        is_sample = self._started_with is not None and self._started_with.sampled
        if run.fault is None and not (run.spec.changes or is_sample):  # those are not carried on
            self._last_finished = self._count
            self._variables.keep(run.spec.state, run.state)
            are_carried = self._inputs.setup.carry_variables
            reporting.report_variables(self._events, self._variables, are_carried)
