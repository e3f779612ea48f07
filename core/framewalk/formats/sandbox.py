"""The part of the disk that a model may touch."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from framewalk.errors import AccessRefused, OpError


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


class SideFiles:
    """The files that a model names for its weights, which are read only when they are needed."""

    def __init__(self, folder: Path, names: Iterable[str] = ()) -> None:
        self._folder, self.names = folder, set(names)
        self.granted: Path | None = None
        self.are_named = False  # until the reader meets a weight that is in one

    def path_of(self, name: bytes) -> Path:
        joined = os.path.join(os.fsencode(self._folder), name)  # noqa: PTH118 (bytes)
        return Sandbox(self._folder, self.granted).readable(joined)

    def present(self) -> Iterator[Path]:
        for name in self.names:
            with suppress(OpError, AccessRefused, OSError, ValueError):
                if (path := self.path_of(os.fsencode(name))).is_file():
                    yield path


def _resolve(name: bytes) -> Path:
    if b"\0" in name:
        raise OpError("A file name cannot hold a zero byte.")
    return Path(os.path.realpath(os.fsdecode(name)))


def _is_inside(path: Path, folder: Path | None) -> bool:
    return folder is not None and path.is_relative_to(os.path.realpath(folder))
