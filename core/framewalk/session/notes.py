"""What the user has written about nodes and steps."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Self

import msgspec

from framewalk.debug.run import Run
from framewalk.debug.steps import Step
from framewalk.errors import LimitError, UsageError
from framewalk.limits import MAX_NOTE_LETTERS
from framewalk.session.events import Event, Events


@dataclass(frozen=True)
class Note:
    """Text about a node or, if it has a position, about one step of that node."""

    text: str
    node: str  # its path
    position: Annotated[int, msgspec.Meta(ge=1)] | None = None  # just after the step
    frames: str = ""  # around the step, such as "iteration 3 of while"

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not self.text.strip():
            raise UsageError("A note needs some text. Write it, or remove the note.")
        if len(self.text) > MAX_NOTE_LETTERS:
            raise LimitError(f"A note takes at most {MAX_NOTE_LETTERS:,} letters. Shorten it.")

    @classmethod
    def on_step(cls, text: str, step: Step) -> Self:
        return cls(text, step.path, step.position, step.iteration.description)

    @property
    def when(self) -> str:
        """Such as "step 40, in iteration 3 of while"; empty if it is about a node."""
        if self.position is None:
            return ""
        return f"step {self.position:,}" + f", in {self.frames}" * bool(self.frames)

    def step_in(self, run: Run) -> Step | None:
        """None if the run has not got there, or other inputs have put another step there."""
        if self.position is None or self.position > len(run.recording):
            return None
        step = Step(run.recording, self.position - 1)
        return step if (step.path, step.iteration.description) == (self.node, self.frames) else None


class Notes:
    """A session's notes, oldest first. They outlast its runs."""

    def __init__(self, events: Events) -> None:
        self._events = events
        self.all: tuple[Note, ...] = ()

    def set(self, notes: Iterable[Note]) -> None:
        self.all = tuple(dict.fromkeys(notes))
        self._events.emit(Event.NOTES)

    def add(self, note: Note) -> None:
        self.set([*self.all, note])

    def remove(self, note: Note) -> None:
        self.set(it for it in self.all if it != note)

    def replace(self, old: Note, new: Note) -> None:
        self.set(new if it == old else it for it in self.all)
