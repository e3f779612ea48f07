"""Unsaved work, kept on disk. Each opening of a file has its own draft, so none is overwritten."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from framewalk.errors import FramewalkError
from framewalk.formats.locating import locate
from framewalk.formats.reading import file_errors
from framewalk.session.workspaces.file import (
    SUFFIX,
    Workspace,
    is_workspace,
    load_workspace,
    save_workspace,
)

_DRAFTS_KEPT = 100


class Draft(NamedTuple):
    """Work that was left unsaved, and the file that holds it."""

    file: Path
    workspace: Workspace


class Drafts:
    """The drafts of one model or workspace, by whichever of its paths it is opened."""

    def __init__(self, folder: Path, opened: Path) -> None:
        self._folder = folder
        real = opened
        with suppress(FramewalkError, OSError):
            real = opened if is_workspace(opened) else locate(opened.absolute()).graph_file
        # The first release named a draft after the path as it was opened.
        paths = [Path(os.path.realpath(real)), real, opened]
        paths += [real.parent] if real.stem == "saved_model" else []
        self._keys = list(dict.fromkeys(_key(path) for path in paths))
        self._own = folder / f"{self._keys[0]}-{secrets.token_hex(4)}{SUFFIX}"
        self._written: Workspace | None = None

    def left_over(self) -> Iterator[Draft]:
        """Those of other openings, the newest first."""
        files = [path for key in self._keys for path in self._folder.glob(f"{key}*{SUFFIX}")]
        for path in reversed(_oldest_first(files)):
            with suppress(FramewalkError):
                if path != self._own:
                    yield Draft(path, load_workspace(path))

    def write(self, workspace: Workspace) -> None:
        if workspace == self._written:
            return
        with file_errors(self._folder):
            self._folder.mkdir(parents=True, exist_ok=True)
        save_workspace(self._own, workspace)
        self._written = workspace
        for old in _oldest_first(list(self._folder.glob(f"*{SUFFIX}")))[:-_DRAFTS_KEPT]:
            self.remove(old)

    def remove_own(self) -> None:
        self._written = None
        self.remove(self._own)

    @staticmethod
    def remove(file: Path) -> None:
        with suppress(OSError):
            file.unlink()


def _key(path: Path) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def _oldest_first(files: list[Path]) -> list[Path]:
    with suppress(OSError):  # another window may be tidying up
        return sorted(files, key=lambda path: path.stat().st_mtime_ns)
    return []
