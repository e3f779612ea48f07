"""A session's watches. One over large tensors is worked out by a job, so no view waits for it."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from framewalk.debug.expressions import Expression, TooSlow, watched
from framewalk.debug.moment import Moment
from framewalk.debug.recording import Recording
from framewalk.errors import FramewalkError
from framewalk.limits import MAX_QUICK_ELEMENTS
from framewalk.ops.values import Value
from framewalk.session.events import Event, Events
from framewalk.session.jobs import Job, Scheduler

PENDING = "working it out…"

_ANSWERS_KEPT = 64
_ANSWER_BYTES_KEPT = 2**28

_Key = tuple[str, int]  # an expression and a position


class Watches:
    """The watch expressions, and their values at any moment of any run."""

    def __init__(self, events: Events, scheduler: Scheduler) -> None:
        self._events, self._scheduler = events, scheduler
        self.expressions: tuple[str, ...] = ()
        # The slow ones of each run, oldest first: a job, or what came of it.
        self._slow: WeakKeyDictionary[Recording, dict[_Key, Value]] = WeakKeyDictionary()

    def set(self, expressions: Iterable[str]) -> None:
        self.expressions = tuple(expressions)
        self._events.emit(Event.WATCHES)

    def value(self, text: str, moment: Moment) -> Value:
        """`PENDING` while a job works it out. `Event.WATCH_VALUE` tells when to ask again."""
        slow, key = self._slow.setdefault(moment.recording, {}), (text, moment.position)
        if key not in slow or (isinstance(slow[key], Job) and slow[key].token.is_cancelled):
            try:
                return watched(text, moment, MAX_QUICK_ELEMENTS)
            except TooSlow:
                self._submit(slow, key, Expression(text, moment))
        if isinstance(slow[key], FramewalkError):
            raise slow[key]
        return PENDING if isinstance(slow[key], Job) else slow[key]

    def _submit(self, slow: dict[_Key, Value], key: _Key, expression: Expression) -> None:
        def keep(answer: Value) -> None:
            slow[key] = answer
            self._events.emit(Event.WATCH_VALUE)

        while len(slow) >= _ANSWERS_KEPT or _bytes_of(slow.values()) > _ANSWER_BYTES_KEPT:
            oldest = slow.pop(next(iter(slow)))
            self._scheduler.cancel(lambda job, oldest=oldest: job is oldest)  # type: ignore[misc]
        slow[key] = Job("Working out a watch", expression.shown, keep, keep, is_deferred=True)
        self._scheduler.submit(slow[key])


def _bytes_of(answers: Iterable[Value]) -> int:
    return sum(getattr(answer, "nbytes", 0) for answer in answers)
