"""How a session tells its view what has changed, and what it has to say to the user."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple
from weakref import ReferenceType

from framewalk.debug.run import Run
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError


class Event(Enum):
    """Something that has happened in a session. Some come with one detail, noted here."""

    TYPES = auto()  # the types and problems are new
    SETUP = auto()
    SIGNATURE = auto()  # another is chosen, so other nodes and names are on show
    SELECTION = auto()
    BREAKPOINTS = auto()
    WATCHES = auto()
    NOTES = auto()
    WATCH_VALUE = auto()  # of one that was pending
    POSITION = auto()  # the run on show has moved, or has come or gone
    VARIABLES = auto()  # what the last run did to them, or what the next starts from
    RESULTS = auto()  # have been read
    RESULT_CHOICES = auto()
    SAMPLES = auto()  # the data set, or its results
    GRADIENTS = auto()  # the question of what drives a value, or a part of its answer
    STREAM = auto()  # its joined output is among the results, or no longer is
    COSTS = auto()
    FIGURES = auto()  # of all tensors
    SOURCES = auto()  # a Python file has been located
    COMPARISON = auto()
    COUNTERPART = auto()  # B's position or selection has changed by itself, or the side that leads
    MESSAGE = auto()
    ALERT = auto()  # the last message must not be missed
    REVEAL = auto()  # a node's path: it should be brought into sight
    MOVING = auto()  # a move has begun
    STOPPED = auto()  # short of a good end, with the id of the question that this raises, or ""
    RUN_DROPPED = auto()  # its bytes. Whatever holds a part of its recording must let go
    EDITS_WANTED = auto()  # all of them. The view opens the model with those, in a new session
    OUTPUT_NEEDED = auto()
    INPUT_NEEDED = auto()  # a tensor
    FOLDER_NEEDED = auto()  # the AccessRefused that stopped the run


@dataclass(eq=False)
class RunResult:
    """What a line of the log keeps of the run that it tells of, which it outlives."""

    run: ReferenceType[Run]
    title: str  # such as "run 2"
    value: Array | None = None  # of an output, for as long as there is room


class Message(NamedTuple):
    """A line of a session's log."""

    text: str
    kind: Literal["heading", "info", "result", "warning", "error"] = "info"
    subject: str = ""  # the node or tensor that the line is about
    result: RunResult | None = None


class Events:
    """The one listener of a session, and its log. All of it happens on the session's own thread."""

    def __init__(self) -> None:
        self.listener: Callable[..., None] | None = None
        self.messages: list[Message] = []

    def emit(self, event: Event, *detail: object) -> None:
        if self.listener is not None:
            self.listener(event, *detail)

    def log(self, message: Message) -> None:
        self.messages.append(message)
        self.emit(Event.MESSAGE)

    def alert(self, message: Message) -> None:
        self.log(message)
        self.emit(Event.ALERT)

    def alert_error(self, error: FramewalkError, lead: str = "") -> None:
        self.alert(Message(f"{lead}{error.message}", "error", error.node or ""))
