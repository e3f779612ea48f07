"""Opens the window from a program, as a process of its own."""

import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread

from framewalk.errors import FramewalkError, UsageError
from framewalk.session import Session
from framewalk.session.workspaces import SUFFIX, Workspace
from framewalk.session.workspaces.exporting import ModelOrigin

_STARTING_SECONDS = 3  # a window that cannot open says so by then
# Without -P, a numpy.py beside the notebook would be imported.
COMMAND = (sys.executable, "-P", "-m", "framewalk_app")


@dataclass(frozen=True)
class Exporter:
    """Hands a program's model to a workspace, or to the window."""

    session: Session
    origin: ModelOrigin

    def workspace(self, path: Path) -> Workspace:
        kernels = self.session.kernels
        if kernels.needs_tensorflow:
            text = "A workspace cannot start TensorFlow. Choose its kernels in the window again."
            warnings.warn(text, stacklevel=4)
        fresh = self.origin.workspace(self.session.model, path)
        return replace(fresh, kernel_set=kernels.kernel_set)

    def open_window(self, save: Callable[[Path], None]) -> None:
        """`save` writes the workspace to show. It is left for the window, which may outlive us."""
        folder = Path(tempfile.mkdtemp(prefix="framewalk-"))
        try:
            save(workspace := folder / f"from-python{SUFFIX}")
            _start(workspace, folder / "window.log")
        except FramewalkError:
            shutil.rmtree(folder, ignore_errors=True)
            raise


def _start(workspace: Path, log: Path) -> None:
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*COMMAND, workspace],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,  # interrupting a notebook's kernel signals its whole group
        )
    waiting = Thread(target=process.wait, daemon=True)
    waiting.start()
    waiting.join(_STARTING_SECONDS)
    if process.returncode:
        said = log.read_text(errors="replace").strip()[-600:].removeprefix("framewalk: ")
        raise UsageError(
            f"The window did not open. {said} "
            "On a server, write a report, or save a workspace and open it elsewhere."
        )
