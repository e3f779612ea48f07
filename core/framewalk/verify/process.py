"""Has another Python run a graph in its TensorFlow. Only protobufs and JSON pass between them."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.errors import FileError, FramewalkError, LimitError, OpError
from framewalk.graph.tensors import TensorLiteral
from framewalk.limits import MAX_FILE_BYTES, format_bytes
from framewalk.runtimes.pythons import NoTensorFlow, last_words, start_python
from framewalk.runtimes.tensorflow_errors import tensorflow_fault
from framewalk.schemas import Proto, message_class

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class TensorFlowJob:
    """What the user's TensorFlow is asked to run."""

    graph_def: Proto
    setup: Sequence[str]  # nodes to run first
    fetches: Sequence[str]
    targets: Sequence[str]
    inputs: Sequence[str]  # the tensors that stand for feeds
    outputs: Sequence[str]  # all that the default session fetches, as a fetch hinders optimising


@dataclass(frozen=True)
class Answer:
    """It lasts as long as its folder, from which each value is read when it is asked for."""

    version: str
    fault: OpError | None
    folder: Path
    prefix: str = ""  # of its files

    @property
    def optimised(self) -> "Answer | None":
        """That of a default session, or None if the process did not live to give it."""
        with suppress(OSError, ValueError):
            return _answer_in(self.folder, "optimised-")
        return None

    def value(self, index: int) -> Array:
        data = (self.folder / f"{self.prefix}{index}.tensor").read_bytes()
        return TensorLiteral(message_class("TensorProto").FromString(data)).array


@contextmanager
def ask_tensorflow(job: TensorFlowJob, python: str) -> Iterator[Answer]:
    with tempfile.TemporaryDirectory(prefix="framewalk-verify-") as name:
        folder = Path(name)
        _write(job, folder)
        status = _run(python, folder)
        yield _read_answer(python, folder, status)


def _write(job: TensorFlowJob, folder: Path) -> None:
    if job.graph_def.ByteSize() > MAX_FILE_BYTES:
        raise LimitError(
            f"With its variables and inputs the graph is over {format_bytes(MAX_FILE_BYTES)}, "
            "which TensorFlow cannot import. Verify an earlier output."
        )
    names = {key: value for key, value in vars(job).items() if key != "graph_def"}
    try:
        # A copy, since Python would otherwise find this package's modules beside the script.
        (folder / "child.py").write_bytes(files(__package__).joinpath("child.py").read_bytes())
        (folder / "graph.pb").write_bytes(job.graph_def.SerializeToString())
        (folder / "job.json").write_text(json.dumps(names))
    except OSError as error:
        raise FileError(f"{folder} cannot be written: {error.strerror}. Make room.") from error


def _run(python: str, folder: Path) -> int:
    with (folder / "log").open("wb") as log:
        process = start_python([python, "child.py"], folder, log)
    try:
        while True:
            check_cancelled()
            with suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
    finally:
        process.kill()
        process.wait()


def _read_answer(python: str, folder: Path, status: int) -> Answer:
    try:
        answer = _answer_in(folder, "")
    except (OSError, ValueError):
        raise FramewalkError(
            f"{python} ended with status {status} and no answer. It last said: "
            f"{last_words((folder / 'log').read_bytes())}\nCheck that it can import tensorflow, "
            "and that there is enough memory."
        ) from None
    if not answer.version:
        raise NoTensorFlow(f"{python} has no TensorFlow.")
    return answer


def _answer_in(folder: Path, prefix: str) -> Answer:
    said = json.loads((folder / f"{prefix}answer.json").read_text())
    fault = tensorflow_fault(said["fault"], said["node"]) if "fault" in said else None
    return Answer(said.get("version", ""), fault, folder, prefix)
