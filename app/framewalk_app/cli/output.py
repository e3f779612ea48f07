"""Printing. Text from a file goes through here, so that it cannot steer the terminal."""

import errno
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from framewalk.errors import FileError

_MAX_COLUMN_WIDTH = 60  # a longer cell pushes its own row along, and not every other
_PROGRESS_SECONDS = 0.2
_READER_GONE = (errno.EPIPE, errno.EINVAL)  # Windows gives the second
_PLAIN = str.maketrans({"…": "...", "→": "->", "×": "x", "›": ">", "−": "-"})


class _GuardedStream:
    """Takes any text. Once its reader has gone it drops the rest, and the command goes on."""

    def __init__(self, stream: TextIO | None, *, must_arrive: bool) -> None:
        self._stream, self._must_arrive = stream, must_arrive

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._guard():
            if self._stream is None or self._stream.closed:
                raise OSError(errno.EBADF, "It is closed")
            try:
                self._stream.write(text)
            except UnicodeEncodeError:
                encoding = self._stream.encoding
                plain = text.translate(_PLAIN).encode(encoding, "backslashreplace")
                self._stream.write(plain.decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._guard():
            if self._stream is not None and not self._stream.closed:
                self._stream.flush()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if self._stream is not None:  # or Python would try its buffer again on the way out
                with suppress(OSError, ValueError), open(os.devnull, "w") as nowhere:  # noqa: PTH123
                    os.dup2(nowhere.fileno(), self._stream.fileno())
            if self._must_arrive and error.errno not in _READER_GONE:
                message = f"The output cannot be written: {error.strerror}. Send it elsewhere."
                raise FileError(message) from error


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Whatever is printed meanwhile, by anything, raises nothing but a FileError."""
    out = _GuardedStream(sys.stdout, must_arrive=True)
    errors = _GuardedStream(sys.stderr, must_arrive=False)
    with redirect_stdout(out), redirect_stderr(errors):
        try:
            yield
        finally:
            errors.flush()
            out.flush()


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str = "") -> None:
    print(printable(text))


def say_error(text: str) -> None:
    print(f"framewalk: {printable(text)}", file=sys.stderr)


def say_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say_error(f"note: {note}")


def say_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


def say_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    table = list(rows)
    widths = [min(max(map(len, column)), _MAX_COLUMN_WIDTH) for column in zip(*table, strict=True)]
    for row in table:
        say(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def progress_line() -> Iterator[Callable[[int, int], None]]:
    """Only on a terminal. Each call shows how many are done, and the next line writes over it."""
    due, blank = 0.0, f"{'':24}\r"

    def show(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + _PROGRESS_SECONDS
            print(f"{done:,} of {total:,}\r", end="", file=sys.stderr, flush=True)

    is_terminal = getattr(sys.stderr, "isatty", bool)()
    try:
        yield show if is_terminal else lambda done, total: None
    finally:
        print(blank * is_terminal, end="", file=sys.stderr)
