"""How a session reads the outputs of its runs as answers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from weakref import ref

from framewalk.engine.request import Request
from framewalk.errors import FramewalkError
from framewalk.formats.audio import read_sound
from framewalk.formats.labels import Labels, labels_within
from framewalk.loaded_model import LoadedModel
from framewalk.ops.values import Value
from framewalk.presentation import ResultChoices, ResultReading, RunValues, read_results
from framewalk.session.events import Event, Events
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs
from framewalk.session.setup import InputSource


class ShownResults(NamedTuple):
    """A reading, and why it is not the one that the user asked for."""

    reading: ResultReading
    trouble: str = ""


def run_values(
    model: LoadedModel,
    request: Request,
    results: Sequence[Value],
    sources: Mapping[str, InputSource] | None = None,
    labels: Sequence[Labels] | None = None,
) -> RunValues:
    """`sources` tell how the inputs were read. `labels` are the model's own, if already known."""

    def real(tensor: str, value: Any) -> Any:
        quantised = model.root.quantised_type(tensor)
        is_quantised = quantised and quantised.quantisation.applies_to(value)
        return quantised.quantisation.real(value) if quantised and is_quantised else value

    outputs = zip(map(str, request.fetches), results, strict=True)
    fed = dict(zip(map(str, request.fed), request.feeds, strict=True))
    read = {tensor: it for tensor, it in (sources or {}).items() if tensor in fed}
    images = {tensor: it.image_options(model.declared_type(tensor)) for tensor, it in read.items()}
    return RunValues(
        {model.output_name(tensor): real(tensor, it) for tensor, it in outputs},
        {tensor: real(tensor, it) for tensor, it in fed.items() if hasattr(it, "dtype")},
        {tensor: options for tensor, options in images.items() if options},
        next(filter(None, map(_rate_of, read.values())), None),
        labels_within(model.file) if labels is None else labels,
    )


def _rate_of(source: InputSource) -> int | None:
    if not (source.is_sound and source.path):
        return None
    with suppress(FramewalkError):  # the file may have gone since the run
        return (source.audio and source.audio.rate) or read_sound(source.path).rate
    return None


class Results:
    """The user's choices, and the reading of the run on show, which a job makes when asked."""

    def __init__(
        self, model: LoadedModel, events: Events, scheduler: Scheduler, runs: Runs
    ) -> None:
        self._model, self._events, self._scheduler, self._runs = model, events, scheduler, runs
        self.choices = ResultChoices()
        self._subject: object = None  # of `_shown`, or of the job that is making it
        self._shown: ShownResults | None = None
        self._job: Job | None = None

    @cached_property
    def _own_labels(self) -> list[Labels]:
        return labels_within(self._model.file)

    def choose(self, **changes: Any) -> None:
        """Set fields of `ResultChoices`. A label file that is chosen again is read again."""
        self.set_choices(replace(self.choices, **changes))

    def set_choices(self, choices: ResultChoices) -> None:
        self.choices, self._subject = choices, None
        self._events.emit(Event.RESULT_CHOICES)

    @property
    def exist(self) -> bool:
        """Whether the run on show has ended well, wherever its position is."""
        run = self._runs.current
        return run is not None and run.is_over and run.final_fault is None

    def shown(self) -> ShownResults | None:
        """None unless they exist and have been read. `Event.RESULTS` tells when to ask again."""
        run = self._runs.current
        if run is None or not self.exist:
            if not self._runs.is_busy:
                self._subject = self._shown = None
            return None
        if self._subject != ref(run) or (self._job and self._job.token.is_cancelled):
            request, results, sources = run.spec.request, run.results(), self._runs.sources
            self._read(
                ref(run),
                lambda: run_values(self._model, request, results, sources, self._own_labels),
            )
        return self._shown

    def _read(self, subject: object, values: Callable[[], RunValues]) -> None:
        def show(shown: ShownResults) -> None:
            if self._subject is subject:
                self._shown, self._job = shown, None
                self._events.emit(Event.RESULTS)

        self._subject, self._shown, choices = subject, None, self.choices
        self._job = Job("Reading the results", lambda: nearest_reading(values(), choices), show)
        self._scheduler.submit(self._job)


def nearest_reading(values: RunValues, choices: ResultChoices) -> ShownResults:
    """Labels or a view that do not fit must not hide the outputs."""
    try:
        return ShownResults(read_results(values, choices))
    except FramewalkError as error:
        simpler = replace(choices, labels=None) if choices.labels else ResultChoices(view="values")
        reading, trouble = nearest_reading(values, simpler)
        return ShownResults(reading, trouble or error.message)
