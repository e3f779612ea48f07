"""Tells whether a model is still the same one: its graph, its weights and its assets."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from framewalk.cancellation import check_cancelled
from framewalk.formats.checkpoints.reader import find_v1_files
from framewalk.formats.locating import beside
from framewalk.formats.model_file import ModelFile
from framewalk.formats.reading import opened
from framewalk.limits import MAX_FILE_BYTES

_BLOCK_BYTES = 2**24


def hash_of(*files: Path) -> str:
    digest = hashlib.sha256()
    for path in files:
        with opened(path) as file:
            while block := file.read(_BLOCK_BYTES):
                check_cancelled()
                digest.update(block)
    return f"sha256:{digest.hexdigest()}"


def weights_hash(model: ModelFile) -> str:
    """A checkpoint's index holds a checksum of each tensor, so its shards need not be read."""
    files = [path for path in _weight_files(model) if ".data-" not in path.name]
    if model.side_files and sum(path.stat().st_size for path in files) > MAX_FILE_BYTES:
        return ""  # opening would take too long
    return hash_of(*(path for path in files if os.access(path, os.R_OK)))


def _weight_files(model: ModelFile) -> list[Path]:
    if model.path is None:
        return []
    if model.side_files is not None:
        return sorted(model.side_files.present())
    files = list((model.path.parent / "assets").glob("*")) if model.signatures else []
    if (prefix := model.checkpoint) is not None:
        shards = (it for it in prefix.parent.glob("*.data-*") if it.stem == prefix.name)
        files += [beside(prefix, ".index"), *shards, *find_v1_files(os.fsencode(prefix))]
    return sorted(path for path in files if path.is_file())


class DiskState:
    """A model's files as they were when it was read, to notice a change without reading them."""

    def __init__(self, model: ModelFile) -> None:
        self._model = model
        self._stamps = _stamps(self._files())

    def _files(self) -> list[Path]:
        with suppress(OSError):
            return list(filter(None, [self._model.path, *_weight_files(self._model)]))
        return []

    def places(self) -> list[Path]:
        """What to watch. A file that is moved away with its folder gives no sign of its own."""
        files = self._files()
        return list(dict.fromkeys([*files, *(path.parent for path in files)]))

    def take_change(self) -> bool:
        """Whether the files have changed since this was last asked."""
        before, self._stamps = self._stamps, _stamps(self._files())
        return self._stamps != before


def _stamps(files: Iterable[Path]) -> dict[Path, tuple[int, int, int]]:
    stamps = {}
    for path in files:
        with suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_ino, status.st_size, status.st_mtime_ns
    return stamps
