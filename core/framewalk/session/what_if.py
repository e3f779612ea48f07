"""A what-if run, kept beside the original from which it branched."""

from collections.abc import Callable

from framewalk.debug.expressions import altered
from framewalk.debug.run import Run
from framewalk.debug.steps import Output
from framewalk.errors import FramewalkError
from framewalk.loaded_model import LoadedModel
from framewalk.presentation.text import describe_when
from framewalk.session.events import Events, Message
from framewalk.session.jobs import Job, Scheduler
from framewalk.session.runs import Runs
from framewalk.session.selection import Selection

_LETTERS_NAMED = 60


class WhatIf:
    """An altered run and its original. Whatever changes here is announced as a new position."""

    def __init__(
        self,
        model: LoadedModel,
        events: Events,
        scheduler: Scheduler,
        runs: Runs,
        selection: Selection,
    ) -> None:
        self._model, self._events, self._scheduler = model, events, scheduler
        self._runs, self._selection = runs, selection
        self.descriptions: list[str] = []  # of the changes, oldest first

    @property
    def original(self) -> Run | None:
        return self._runs.pair and self._runs.pair[0]

    @property
    def altered(self) -> Run | None:
        return self._runs.pair and self._runs.pair[1]

    @property
    def is_on_show(self) -> bool:
        return self.altered is not None and self._runs.current is self.altered

    def change(
        self,
        output: Output,
        text: str,
        index: str = "",
        failed: Callable[[FramewalkError], None] | None = None,
    ) -> None:
        """Branch from the run on show, with an output, or its part at `index`, set to `text`.

        A change made in a what-if adds to its earlier ones.
        """
        run = self._runs.current
        if run is None:
            return
        earlier = self.descriptions if self.is_on_show else []
        name = self._model.brief_name(output.name) + (f"[{index}]" if index else "")
        description = f"{name} = {text.strip()[:_LETTERS_NAMED]}{describe_when(output.step)}"
        notes: list[str] = []

        def work() -> Run:
            return run.what_if(output.name, altered(run.now, output, text, index, notes.append))

        def show(branch: Run) -> None:
            self._runs.pair = self.original or run, branch
            self.descriptions = [*earlier[: len(branch.spec.changes) - 1], description]
            self._events.log(Message(f"What if {description}?"))
            for note in filter(None, notes):
                self._events.alert(Message(note, "warning", output.name))
            self._runs.adopt(branch)
            self._selection.select(output.name)

        self._scheduler.submit(Job("Replaying", work, show, failed, uses_run=True))

    def switch(self) -> None:
        """Show the other run, where it was left."""
        other = self.original if self.is_on_show else self.altered
        if other is not None and not self._runs.is_busy:
            self._runs.adopt(other)

    def discard(self) -> None:
        if (original := self.original) is not None and not self._runs.is_busy:
            self._runs.pair = None
            self._runs.adopt(original)
