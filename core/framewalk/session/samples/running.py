"""A session's data set: choosing it, running it, and opening one of its samples."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from framewalk.compare.agreement import Rival
from framewalk.debug.run import Run
from framewalk.errors import FramewalkError
from framewalk.limits import SAMPLE_OUTPUT_BUDGET
from framewalk.loaded_model import LoadedModel
from framewalk.session.comparison import Comparison
from framewalk.session.data_set import DataSet
from framewalk.session.events import Event, Events, Message
from framewalk.session.inputs import Inputs
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.results import Results
from framewalk.session.runs import Runs
from framewalk.session.samples.opening import can_feed_back, first_source, inputs_for, open_judge
from framewalk.session.samples.results import SampleResults
from framewalk.session.setup import InputSource
from framewalk.session.watches import Watches


class Samples:
    """`results` only gains rows while its job runs, so a view may read it meanwhile."""

    def __init__(
        self,
        model: LoadedModel,
        events: Events,
        scheduler: Scheduler,
        inputs: Inputs,
        runs: Runs,
        watches: Watches,
        readings: Results,
        comparison: Comparison,
    ) -> None:
        self._model, self._events, self._scheduler = model, events, scheduler
        self._inputs, self._runs, self._watches = inputs, runs, watches
        self._readings, self._comparison = readings, comparison
        self.results: SampleResults | None = None
        self.error = ""
        self.saved = ""  # what became of the outputs
        self._job: Job | None = None
        self._ran_with: object = None

    @property
    def data_set(self) -> DataSet:
        return self._inputs.setup.data_set or DataSet()

    @property
    def is_busy(self) -> bool:
        return self._job is not None and self._job in self._scheduler.jobs

    @property
    def is_stale(self) -> bool:
        """Whether `results` came of another set-up."""
        return self.results is not None and self._ran_with != self._runs.samplers.key

    @property
    def can_go_on(self) -> bool:
        return self.results is not None and not (self.results.is_complete or self.is_stale)

    # Choosing

    def change(self, **fields: Any) -> None:
        """Set some fields of the data set. That closes its open sample."""
        data = replace(replace(self.data_set, opened=None), **fields)
        self.error = ""
        self._inputs.set_setup(
            replace(self._inputs.setup, data_set=data if data != DataSet() else None)
        )
        self._events.emit(Event.SAMPLES)

    def choose(self, path: Path, tensor: str = "") -> None:
        """For that input, or else for those that it names, or the only one."""
        data, sources = self.data_set, self._inputs.setup.inputs
        free = [it for it in self._inputs.needed() if it not in data.feedback]

        def work() -> tuple[list[str], str, InputSource]:
            tensors, note = ([tensor], "") if tensor else inputs_for(self._model, path, free)
            return tensors, note, first_source(path, sources.get(tensors[0]))

        def use(found: tuple[list[str], str, InputSource]) -> None:
            tensors, note, first = found
            if note:
                self._events.log(Message(note))
            if first.is_sound or first.path != path:  # so that its options are on show
                for each in tensors:
                    self._inputs.set_source(each, first)
            kept = {it: file for it, file in data.files.items() if tensor and it in free}
            feedback = {it: output for it, output in data.feedback.items() if it != tensor}
            self.change(files=kept | dict.fromkeys(tensors, path), feedback=feedback)

        self._submit(Job("Reading the samples", work, use))

    def possible_feedback(self) -> list[tuple[str, str]]:
        """Each input that has no file, with each output that fits it."""
        free = [it for it in self._inputs.needed() if it not in self.data_set.files]
        outputs = self._inputs.setup.outputs
        return [(it, end) for it in free for end in outputs if can_feed_back(self._model, end, it)]

    def forget(self) -> None:
        self._scheduler.cancel(lambda job: job is self._job)
        self.results = None
        self._readings.set_stream(None)
        self.change(**vars(DataSet()))

    # Running

    def opener(
        self, outputs: Mapping[str, str] | None = None, budget: float = math.inf
    ) -> Callable[[], SampleResults]:
        """The slow work that gives results with no rows yet. `outputs` names the set-up's."""
        model, tensors, data = self._model, self._inputs.setup.outputs, self.data_set
        named = outputs or {model.output_name(it): it for it in tensors}
        open_sampler, watches = self._runs.samplers.opener(is_fresh=True), self._watches.expressions
        labels, other = self._readings.choices.labels, self._comparison.model
        tolerance = self._comparison.tolerance

        def work() -> SampleResults:
            sampler = open_sampler()
            judge = open_judge(sampler, tensors, data, labels)
            results = SampleResults(sampler, named, judge, watches, budget)
            if other and not sampler.carries:  # B has no variables to carry
                results.rival = Rival(model, other, tolerance)
            return results

        return work

    def run_all(self) -> None:
        def begin(results: SampleResults) -> None:
            self.results, self._ran_with = results, key
            self.go_on()

        if self._runs.is_ready(self.data_set.inputs):
            self._runs.stop()
            self.change()
            self._readings.set_stream(None)
            self.results, key = None, self._runs.samplers.key
            work = self.opener(budget=SAMPLE_OUTPUT_BUDGET)
            self._submit(Job("Reading the samples", work, begin, uses_run=True))

    def go_on(self) -> None:
        """After a pause or a breakpoint."""
        if (results := self.results) is None:
            return
        breakpoints = self._runs.breakpoints

        def end(_: object) -> None:
            self._events.log(Message("Samples", "heading"))
            for note in results.notes:
                self._events.log(Message(note))
            self._events.log(Message(results.summary, "result"))
            self._events.emit(Event.SAMPLES)
            if results.is_complete and results.is_sound:
                self._readings.set_stream(results.joined)
            if results.hit and not self.is_stale:
                self.open(len(results.rows) - 1)

        def progress() -> str:
            return f"{len(results.rows):,} of {results.sampler.count:,}"

        self._runs.stop()
        self._submit(
            Job(
                "Running the samples",
                lambda: results.run(breakpoints),
                end,
                None,
                progress,
                uses_run=True,
            )
        )

    def open(self, number: int) -> None:
        """Make it the run on show, and run that to a breakpoint or its end."""
        self.change(opened=number)
        self._runs.start(Run.resume)

    def save(self, path: Path) -> None:
        def tell(notes: list[str]) -> None:
            self.saved = " ".join([f"Saved {path}.", *notes])
            self._events.log(Message(self.saved))
            self._events.emit(Event.SAMPLES)

        if (results := self.results) is not None:
            self._submit(Job("Saving the outputs", lambda: results.save(path), tell))

    def _submit(self, job: Job) -> None:
        def fail(error: FramewalkError) -> None:
            self.error = str(error)
            self._events.emit(Event.SAMPLES)

        self.error, self.saved, self._job, job.failed = "", "", job, fail
        self._scheduler.submit(job)
        self._events.emit(Event.SAMPLES)
