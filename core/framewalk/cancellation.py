"""How long work is stopped.

An operation takes one token, and runs under it. Whatever it calls asks `check_cancelled` now and
then, so the token need not be handed down through every reader, kernel and layout stage.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

_T = TypeVar("_T")


class Cancelled(BaseException):
    """The work is no longer wanted. Like KeyboardInterrupt, it passes every handler of errors."""


class CancellationToken:
    """The wish to stop one operation. Any thread may cancel it."""

    __slots__ = ("is_cancelled",)

    def __init__(self) -> None:
        self.is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True

    def run(self, work: Callable[[], _T]) -> _T:
        """Do `work` on this thread, with this as the token that it obeys."""
        outer = _current.set(self)
        try:
            return work()
        finally:
            _current.reset(outer)


_NEVER_CANCELLED = CancellationToken()
_current = ContextVar("cancellation token", default=_NEVER_CANCELLED)
current_token = _current.get


def check_cancelled() -> None:
    if current_token().is_cancelled:
        raise Cancelled
