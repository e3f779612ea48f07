"""A session's edits. Each change of them gives a new model, which gets a session of its own."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from framewalk import edit
from framewalk.analysis.problems import Problem
from framewalk.errors import FramewalkError, UsageError
from framewalk.loaded_model import LoadedModel
from framewalk.session.events import Event, Events, Message
from framewalk.session.feeding import read_input
from framewalk.session.inputs import Inputs
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs

Edits = tuple[edit.Edit, ...]


class Editing:
    """Proposes edits, by `Event.EDITS_WANTED`, and saves the model as they have left it."""

    def __init__(
        self, model: LoadedModel, events: Events, scheduler: Scheduler, inputs: Inputs, runs: Runs
    ) -> None:
        self._model, self._events, self._scheduler = model, events, scheduler
        self._inputs, self._runs = inputs, runs
        self.edits: Edits = ()
        self._source = model
        if isinstance(model, edit.EditedModel):
            self.edits, self._source = model.edits, model.source
        self._undone: Edits = ()  # the next to redo is first
        # The answer to each question, to correct if it is refused. A new model starts without any.
        self.typed: dict[tuple[str, str], str] = {}
        self._cures: dict[Problem, edit.Cure | None] = {}

    @property
    def is_possible(self) -> bool:
        """Only TensorFlow's graphs are edited and saved."""
        return self._model.file.converted is None

    def take_over(self, earlier: "Editing") -> None:
        """From the session that this one replaces, so that what was undone can be redone."""
        history = earlier.edits + earlier._undone
        if history[: len(self.edits)] == self.edits:
            self._undone = history[len(self.edits) :]

    @cached_property
    def descriptions(self) -> list[str]:
        return [edit.describe(each, self._source) for each in self.edits]

    def of_node(self, path: str) -> list[str]:
        described = zip(self.edits, self.descriptions, strict=True)
        return [text for each, text in described if path in edit.touched(each)]

    @property
    def touched(self) -> list[str]:
        return [path for each in self.edits for path in edit.touched(each)]

    # Changing them

    def add(self, *edits: edit.Edit) -> None:
        self._events.emit(Event.EDITS_WANTED, self.edits + edits)

    def undo(self) -> None:
        self._events.emit(Event.EDITS_WANTED, self.edits[:-1])

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def redo(self) -> None:
        self.add(*self._undone[:1])

    def cure_for(self, problem: Problem) -> edit.Cure | None:
        if problem not in self._cures:
            self._cures[problem] = edit.cure_for(self._model, problem)
        return self._cures[problem]

    def has_trial_value(self, tensor: str) -> bool:
        """Whether a stand-in or the what-if on show gives this tensor another value."""
        return tensor in self._inputs.setup.stand_ins or tensor in self._runs.what_if_values

    def keep_trial_value(self, tensor: str) -> None:
        """Make that value part of the model, for each time that the node runs."""
        value = self._runs.what_if_values.get(tensor)
        if value is None:
            if (source := self._inputs.setup.stand_ins.get(tensor)) is None:
                raise UsageError("It has no stand-in or what-if. Give it one first.", tensor)
            value = read_input(self._model, tensor, source)
        self.add(edit.KeepValue(tensor, edit.EditValue.of(value)))

    # Saving

    def save(
        self,
        destination: Path,
        *,
        flatten: bool = False,
        saved: Callable[[edit.SaveReport], None] = lambda _: None,
        failed: Callable[[FramewalkError], None] | None = None,
    ) -> None:
        """Write the model, and compare the file with the source on the present inputs."""
        model, inputs = self._model, self._inputs
        filled = [tensor for tensor in inputs.needed() if tensor not in inputs.blank()]
        sources = {tensor: inputs.source_of(tensor) for tensor in filled}
        trials = self._runs.replaced

        def work() -> edit.SaveReport:
            is_frozen = edit.is_graph_name(destination)
            notes = edit.save_model(model, destination, frozen=is_frozen, flatten=flatten)
            notes += _left_out(map(model.naming.name, trials))
            feeds = {}
            for tensor, source in sources.items():
                try:
                    feeds[tensor] = read_input(model, tensor, source)
                except FramewalkError as error:  # the file is written, so this is no failure
                    notes.append(str(error))
            return edit.save_report(model, destination, feeds, notes)

        def show(report: edit.SaveReport) -> None:
            self._events.log(Message("Saved", "heading"))  # a heading is shown in capitals
            for line in (str(destination), *str(report).splitlines()):
                self._events.log(Message(line))
            saved(report)

        self._scheduler.submit(Job("Saving the model", work, show, failed))


def _left_out(names: Iterable[str]) -> list[str]:
    return [f"The value that you tried for {name} is not in the file." for name in names]
