"""How a session reads the outputs of its runs as answers."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple
from weakref import ref

from framewalk.debug.run import Run
from framewalk.engine.request import Request
from framewalk.errors import FramewalkError
from framewalk.formats.audio import Sound, read_sound
from framewalk.formats.labels import Labels, labels_within
from framewalk.loaded_model import LoadedModel
from framewalk.ops.values import Value
from framewalk.presentation import ResultChoices, ResultReading, RunValues, read_results
from framewalk.session.events import Event, Events
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs
from framewalk.session.setup import InputSource

_Join = Callable[[], tuple[str, Sound, list[str]]]  # an output's name, its sound, and notes
_MADE_UP = ("random", "generated")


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
        [model.public_name(it, is_input=True) for it in read if read[it].kind in _MADE_UP],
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
        self._stream: _Join | None = None

    @cached_property
    def _own_labels(self) -> list[Labels]:
        return labels_within(self._model.file)

    def choose(self, **changes: Any) -> None:
        """Set fields of `ResultChoices`. A label file that is chosen again is read again."""
        self.set_choices(replace(self.choices, **changes))

    def set_choices(self, choices: ResultChoices) -> None:
        self.choices, self._subject = choices, None
        self._events.emit(Event.RESULT_CHOICES)

    def set_stream(self, join: _Join | None) -> None:
        """A stream's joined output, which is shown while there is no run."""
        self._stream = join
        self._events.emit(Event.STREAM)

    @property
    def is_of_stream(self) -> bool:
        return self._stream is not None and self._runs.current is None and not self._runs.is_busy

    @property
    def exist(self) -> bool:
        """Whether there is a stream, or the run on show has ended well, at whatever position."""
        run = self._runs.current
        return self.is_of_stream or (run is not None and run.is_over and run.final_fault is None)

    def shown(self) -> ShownResults | None:
        """None unless they exist and have been read. `Event.RESULTS` tells when to ask again."""
        if not self.exist:
            if not self._runs.is_busy:
                self._subject = self._shown = None
            return None
        run = self._runs.current
        subject = self._stream if run is None else ref(run)
        if self._subject != subject or (self._job and self._job.token.is_cancelled):
            self._read(subject, self._stream_reader() if run is None else self._run_reader(run))
        return self._shown

    def _run_reader(self, run: Run) -> Callable[[], ShownResults]:
        model, request, results = self._model, run.spec.request, run.results()
        sources, choices = self._runs.sources, self.choices
        return lambda: nearest_reading(
            run_values(model, request, results, sources, self._own_labels), choices
        )

    def _stream_reader(self) -> Callable[[], ShownResults]:
        join, choices = self._stream, replace(self.choices, view=self.choices.view or "waveform")
        assert join is not None

        def read() -> ShownResults:
            name, sound, notes = join()
            values = RunValues({f"{name}, joined": sound.samples[None]}, rate=sound.rate)
            reading, trouble = nearest_reading(values, choices)
            return ShownResults(replace(reading, notes=[*notes, *reading.notes]), trouble)

        return read

    def _read(self, subject: object, work: Callable[[], ShownResults]) -> None:
        def show(shown: ShownResults) -> None:
            if self._subject is subject:
                self._shown, self._job = shown, None
                self._events.emit(Event.RESULTS)

        self._subject, self._shown = subject, None
        self._job = Job("Reading the results", work, show)
        self._scheduler.submit(self._job)


def nearest_reading(values: RunValues, choices: ResultChoices) -> ShownResults:
    """Labels or a view that do not fit must not hide the outputs."""
    try:
        return ShownResults(read_results(values, choices))
    except FramewalkError as error:
        simpler = replace(choices, labels=None) if choices.labels else ResultChoices(view="values")
        reading, trouble = nearest_reading(values, simpler)
        return ShownResults(reading, trouble or error.message)
