"""The question "what drives this?" about the run on show, and the gradients that answer it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

from framewalk.debug.steps import Output
from framewalk.errors import FramewalkError, UsageError
from framewalk.explain.influence.question import USUAL_STEPS, Influence, Measurement
from framewalk.loaded_model import LoadedModel
from framewalk.presentation import Saliency, TensorReading
from framewalk.session.events import Event, Events
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs

_T = TypeVar("_T")
_STOPPED = "It was stopped."


class Gradients:
    """One question at a time, which lasts as long as its run. `Event.GRADIENTS` tells of news."""

    def __init__(
        self, model: LoadedModel, events: Events, scheduler: Scheduler, runs: Runs
    ) -> None:
        self._model, self._events, self._scheduler, self._runs = model, events, scheduler, runs
        self.method, self.steps = "gradient", USUAL_STEPS
        self._question: Influence | None = None
        self._wrt: Output | None = None  # None leaves the choice to the question
        self._is_traced = False
        self.places: dict[str, Output] = {}  # by name: the inputs, and any other that was chosen
        self.saliency: Saliency | None = None
        self._error: FramewalkError | None = None
        self._job: Job | None = None  # for the saliency
        # For each purpose, the last thing that was asked for, with its job and its outcome.
        self._asides: dict[str, tuple[Hashable, Job, list[Any]]] = {}
        runs.holders.append(self.forget)

    @property
    def question(self) -> Influence | None:
        """None also while another run is on show, as a what-if may be."""
        question, runs = self._question, self._runs
        return question if question and (runs.is_busy or runs.current is question.run) else None

    @property
    def place(self) -> int:
        """Which of `places` the saliency is for; -1 until that is known."""
        wrt = self._wrt or (self._question.wrt if self._question and self._is_traced else None)
        return [*self.places.values()].index(wrt) if wrt else -1

    @property
    def sizes(self) -> Mapping[str, float]:
        """Of the gradient at each node between the input and the element."""
        return self.question.sizes if self.question and self._is_traced else {}

    @property
    def measurement(self) -> Measurement | None:
        """At the tensor that the saliency is shown on."""
        return self.question.measurement if self.question and self._is_traced else None

    @property
    def share_done(self) -> float | None:
        """None unless the saliency is being worked out."""
        is_working = self._job in self._scheduler.jobs
        return self._question.share_done if self._question and is_working else None

    @property
    def trouble(self) -> FramewalkError | None:
        """Why there is no saliency, and none on its way."""
        if self.question and self.saliency is None and self.share_done is None:
            return self._error or UsageError(_STOPPED)
        return None

    @property
    def was_stopped(self) -> bool:
        return self.trouble is not None and self._error is None

    def ask(self, tensor: str, index: Sequence[int] | None = None) -> None:
        """About an element of the value that a "path:port" shows, or else about its sum."""
        if (run := self._runs.current) is None:
            raise UsageError("There is no run to ask about. Run the graph first.")
        reading = TensorReading.at(run.now, tensor)
        question = Influence(
            run, (reading and reading.output) or run.now.required_output(tensor), index
        )
        self._question, self._asides = question, {}
        self.places = {self._name(it): it for it in question.inputs()}
        self._wrt, self._is_traced = None, False
        self.choose("gradient" if self.method == "integrated" else self.method)  # which is slow

    def show_on(self, wrt: Output) -> None:
        """Another input, or any earlier tensor."""
        if self.question is not None:
            self.places[self._name(wrt)] = wrt
            self._wrt, self._is_traced = wrt, False
            self.choose()

    def _name(self, output: Output) -> str:
        return self._model.public_name(output.name, is_input=True).removesuffix(":0")

    def choose(self, method: str | None = None, steps: int | None = None) -> None:
        """One of `METHODS`, and the steps of integrated gradients. It is worked out afresh."""
        self.method, self.steps = method or self.method, steps or self.steps
        if (question := self.question) is None:
            return
        self.stop()
        wrt, is_traced, method, steps = self._wrt, self._is_traced, self.method, self.steps
        sources = self._runs.sources

        def work() -> Saliency:
            assert question.driver is not None
            source = sources.get(name := question.driver.name)
            image = source.image_options(self._model.declared_type(name)) if source else None
            return question.saliency(method, steps, image=image)

        def take(found: Saliency | FramewalkError | None) -> None:
            if job is not self._job:
                return
            if found is None:
                self._is_traced = True
                self._events.emit(Event.GRADIENTS)  # while the run can still be read
                self.choose()
                return
            if isinstance(found, FramewalkError):
                self._error = _bare(found)
            else:
                self.saliency = found
            self._events.emit(Event.GRADIENTS)

        self.saliency = self._error = None
        job = self._job = _job(question, work if is_traced else lambda: question.trace(wrt), take)
        self._scheduler.submit(job)
        self._events.emit(Event.GRADIENTS)

    def stop(self) -> None:
        """The run stays, and so does the question."""
        if self._job is not None:
            self._job.token.cancel()

    def forget(self) -> None:
        for job in (self._job, *(job for _, job, _ in self._asides.values())):
            if job is not None:
                job.token.cancel()  # and not dropped, since it has the run until it ends
        had_one = self._question is not None
        self._question = self._wrt = self.saliency = self._error = self._job = None
        self.places, self._asides = {}, {}
        if had_one:
            self._events.emit(Event.GRADIENTS)

    # The same gradient elsewhere. Each is None until a job has found it, or raises why it has not.

    def at(self, output: Output) -> Measurement | None:
        return self._aside("tensor", output, lambda question: question.measure(output))

    def sizes_at(self, outputs: Sequence[Output]) -> list[float] | None:
        return self._aside("loop", tuple(outputs), lambda question: question.sizes_at(outputs))

    def retry(self) -> None:
        """Let those that were stopped be asked for again."""
        self._asides = {key: it for key, it in self._asides.items() if it[2]}

    def _aside(self, purpose: str, key: Hashable, work: Callable[[Influence], _T]) -> _T | None:
        if (question := self.question) is None:
            return None
        if purpose not in self._asides or self._asides[purpose][0] != key:

            def keep(found: object) -> None:
                outcome.append(_bare(found) if isinstance(found, FramewalkError) else found)
                self._events.emit(Event.GRADIENTS)

            outcome: list[Any] = []
            job = _job(question, lambda: work(question), keep)
            self._asides[purpose] = key, job, outcome
            self._scheduler.submit(job)
        _, job, outcome = self._asides[purpose]
        if not outcome and job.token.is_cancelled:
            raise UsageError(f"{_STOPPED} Choose the gradient again to go on.")
        if outcome and isinstance(outcome[0], FramewalkError):
            raise _bare(outcome[0])
        return outcome[0] if outcome else None


def _job(question: Influence, work: Callable[[], object], take: Callable[[Any], None]) -> Job:
    """`take` is given its result, or its error."""

    def progress() -> str:
        return f"{question.share_done:.0%}"

    return Job("Taking the gradient", work, take, take, progress, uses_run=True)


def _bare(error: FramewalkError) -> FramewalkError:
    """Without its traceback, which would keep the recordings of an integral."""
    return UsageError(error.message, error.node)
