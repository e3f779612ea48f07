"""Finds and starts the Python that has another runtime."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from framewalk.errors import FramewalkError

_LAST_LETTERS = 400  # of what a failed process printed
_SETTINGS = {"TF_CPP_MIN_LOG_LEVEL": "2", "TF_ENABLE_ONEDNN_OPTS": "0"}
_OFFLINE = {"ORT_DISABLE_TELEMETRY": "1"}  # or ONNX Runtime reports its use to Microsoft


class NoTensorFlow(FramewalkError):
    """The chosen Python does not exist, or has no TensorFlow that works."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause} This needs a Python with TensorFlow. Make one with "
            "`python3 -m venv tf` and `tf/bin/pip install tensorflow`."
        )


def find_python(name: str = "") -> str:
    """`name` is a command, a path or an environment's folder. Links are kept, as a venv is one."""
    if not name and not getattr(sys, "frozen", False):
        return sys.executable
    places = ["python3", "python"]
    if name:
        path = os.path.expanduser(name)  # noqa: PTH111 (Path would drop a leading ./)
        places = [
            path,
            *(f"{path}/{it}" for it in ("bin/python", "Scripts/python.exe", "python.exe")),
        ]
    for found in filter(None, map(shutil.which, places)):
        return str(Path(found).absolute())
    raise NoTensorFlow(f"{name} is not a Python." if name else "No Python was found.")


def start_python(
    command: Sequence[str], folder: Path, log: IO[bytes], *, has_pipes: bool = False
) -> subprocess.Popen[bytes]:
    """One with pipes ends when they close, so it leaves the terminal and Ctrl+C spares it."""
    try:
        return subprocess.Popen(
            command,
            cwd=folder,
            env={**_SETTINGS, **os.environ, **_OFFLINE},
            stdin=subprocess.PIPE if has_pipes else subprocess.DEVNULL,
            stdout=subprocess.PIPE if has_pipes else log,
            stderr=log,
            start_new_session=has_pipes,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise NoTensorFlow(f"{command[0]} cannot be started: {error.strerror}.") from error


def last_words(log: bytes) -> str:
    lines = log.decode("utf-8", "replace").strip().splitlines() or ["nothing"]
    return lines[-1][-_LAST_LETTERS:]
