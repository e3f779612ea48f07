"""Runs the user's command on one model, and says whether it failed."""

import mmap
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from framewalk.cancellation import check_cancelled
from framewalk.errors import UsageError

DEFAULT_TIMEOUT = 300.0
_MAX_OUTPUT_BYTES = 2**28
_EXCERPT_BYTES = 1000
_POLL_SECONDS = 0.05
_FIELD = re.compile(r"\{(|inputs|outputs)\}")


class TryResult(NamedTuple):
    """How one try ended."""

    fails: bool
    status: int | None  # None if it was cut off
    excerpt: str  # the line that holds the text to match, or else the last lines


def split_command(line: str) -> list[str]:
    """As a shell splits it, but with nothing expanded."""
    try:
        if sys.platform == "win32":  # where a backslash is part of a path
            line = line.replace("\\", "\\\\")
        return shlex.split(line)
    except ValueError as error:
        raise UsageError(f"The command cannot be read. {error}. Check its quotes.") from error


class Judge:
    """The command, and what it means for it to fail."""

    def __init__(self, command: Sequence[str], match: str | None, timeout: float) -> None:
        if not any("{}" in word for word in command):
            raise UsageError("The command has no {}. Put that where it takes the model.")
        if match == "":
            raise UsageError("Every output holds an empty text. Give some of the error to match.")
        if not timeout > 0:
            raise UsageError(f"A try cannot be limited to {timeout:g} s. Give a time above 0.")
        self._command, self._match, self._timeout = command, match, timeout
        self._status: int | None = None  # of the first try

    def first(self, fields: Mapping[str, str]) -> TryResult:
        """Refuses a command that does not fail on the whole model."""
        verdict = self.judge(fields)
        self._status = verdict.status
        if verdict.fails or (self._match is None and verdict.status):
            return verdict
        if verdict.status is None:
            reason = (
                f"It was stopped, after {self._timeout:g} s or for printing without end. "
                "Allow it more time, or make it exit with an error if it takes too long."
            )
        elif self._match is None:
            reason = "It exits with 0. If it only prints an error, give some of that to match."
        else:
            reason = f'It exits with {verdict.status} and never prints "{self._match}".'
        ending = f" Its output ends:\n{verdict.excerpt}" if verdict.excerpt else ""
        raise UsageError(f"The command does not fail on the whole model. {reason}{ending}")

    def judge(self, fields: Mapping[str, str]) -> TryResult:
        """`fields` has what stands for {}, {inputs} and {outputs}."""
        words = [_FIELD.sub(lambda it: fields[it[1]], word) for word in self._command]
        # Files, since a pipe would stay open for as long as any of its children lived.
        with TemporaryFile() as output, TemporaryFile() as errors:
            status = _run(words, output, errors, self._timeout)
            streams = [it for it in (errors, output) if _size(it)]
            for stream in streams:
                if self._match and (line := _line_with(self._match, stream)) is not None:
                    return TryResult(True, status, line)
            fails = self._match is None and bool(status) and status == self._status
            return TryResult(fails, status, _ending(streams[0]) if streams else "")


def _run(words: list[str], output: IO[bytes], errors: IO[bytes], timeout: float) -> int | None:
    try:
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, start_new_session=True
        )
    except OSError as error:
        message = f"{words[0]} cannot be started: {error.strerror}. Check its name and path."
        raise UsageError(message) from error
    try:
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline and _size(output) + _size(errors) < _MAX_OUTPUT_BYTES:
            check_cancelled()
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
        return None
    finally:
        _kill_with_children(process)


def _kill_with_children(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # they have all ended
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    process.wait()


def _size(stream: IO[bytes]) -> int:
    return os.fstat(stream.fileno()).st_size


def _line_with(text: str, stream: IO[bytes]) -> str | None:
    with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if (at := data.find(os.fsencode(text))) < 0:
            return None
        before = data[max(at - _EXCERPT_BYTES, 0) : at].rpartition(b"\n")[2]
        after = data[at : at + _EXCERPT_BYTES].partition(b"\n")[0]
    return (before + after).decode(errors="replace").strip()


def _ending(stream: IO[bytes]) -> str:
    stream.seek(max(_size(stream) - _EXCERPT_BYTES, 0))
    return "\n".join(stream.read().decode(errors="replace").strip().splitlines()[-3:])
