"""What outlives a run, and the part of the disk that a run may touch."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from framewalk.errors import AccessRefused, OpError
from framewalk.ops.values import Resource, Variable


@dataclass
class State:
    """The variables and tables that outlive a run."""

    resources: dict[str, Resource] = field(default_factory=dict)
    runs: int = 0  # seeds the random ops, so that each run draws anew
    unready: dict[str, str] = field(default_factory=dict)  # why a table failed to load, by name
    is_loading: bool = False

    def copy(self) -> "State":
        resources = {name: item.copy() for name, item in self.resources.items()}
        return State(resources, self.runs, self.unready)

    @property
    def variables(self) -> dict[str, Variable]:
        return {name: item for name, item in self.resources.items() if isinstance(item, Variable)}


@dataclass(frozen=True)
class Sandbox:
    """The folders in which a model's ops may read and write."""

    model_folder: Path | None = None
    granted_folder: Path | None = None

    def readable(self, name: bytes) -> Path:
        path = _resolve(name)
        if not _is_inside(path, self.model_folder) and not _is_inside(path, self.granted_folder):
            message = (
                f"It wants to read {path}, which is outside the model's folder. "
                "Put the file beside the model, or grant its folder (in a shell: --allow-write)."
            )
            raise AccessRefused(message, path, is_write=False)
        return path

    def writable(self, name: bytes) -> Path:
        path = _resolve(name)
        if not _is_inside(path, self.granted_folder):
            granted = self.granted_folder
            reason = (
                f"it is outside the granted folder {granted}" if granted else "no folder is granted"
            )
            message = (
                f"It may not write {path}: {reason}. "
                "To allow it, grant its folder (in a shell: --allow-write)."
            )
            raise AccessRefused(message, path, is_write=True)
        return path


def _resolve(name: bytes) -> Path:
    if b"\0" in name:
        raise OpError("A file name cannot hold a zero byte.")
    return Path(os.path.realpath(os.fsdecode(name)))


def _is_inside(path: Path, folder: Path | None) -> bool:
    return folder is not None and path.is_relative_to(os.path.realpath(folder))
