"""Runs a long, pure kernel that cannot be split on a thread that the caller may abandon."""

import atexit
import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from framewalk.cancellation import CancellationToken, check_cancelled
from framewalk.ops.blas import uses_openblas
from framewalk.ops.pool import computing

_T = TypeVar("_T")
_POLL_SECONDS = 0.02
_NAME = "framewalk kernel"


def run_aside(work: Callable[[], _T]) -> _T:
    """If the caller is stopped, `work` goes on to its next check or its end, and is forgotten."""
    token = CancellationToken()
    outcome: Future[_T] = Future()

    def compute() -> None:
        try:
            outcome.set_result(computing(lambda: token.run(work)))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=compute, name=_NAME, daemon=True)
    try:
        thread.start()
        while not outcome.done():
            check_cancelled()
            with suppress(TimeoutError):
                outcome.exception(_POLL_SECONDS)
    finally:
        token.cancel()
    return outcome.result()


@atexit.register
def _leave_safely() -> None:
    """As it is unloaded, OpenBLAS frees the memory that an abandoned kernel is working in."""
    abandoned = [thread for thread in threading.enumerate() if thread.name == _NAME]
    if not abandoned or sys.platform == "win32":  # which ends threads before it unloads anything
        return
    library = ctypes.CDLL(None)
    if hasattr(library, "on_exit"):
        # Once Python has finished, glibc hands the status to _exit, and so unloads nothing.
        library.on_exit(library._exit, None)
    elif uses_openblas():
        for thread in abandoned:
            thread.join()
