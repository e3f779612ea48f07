"""A `.framewalk` file: how a model was being debugged. It is JSON, described in docs/workspaces.md.

The fields of these classes, and of `RunSetup`, `InputSource`, its options, `Breakpoint`, `Note`
and `Inquiry`, are the format. Renaming or removing one needs a new version and a migration.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from framewalk.debug.breakpoints import Breakpoint
from framewalk.errors import FileError, LimitError, UsageError
from framewalk.explain.findings import Inquiry
from framewalk.files import atomic_write
from framewalk.formats.reading import decode_text, read_bytes
from framewalk.limits import MAX_WORKSPACE_BYTES, format_bytes
from framewalk.presentation import ResultChoices
from framewalk.session.notes import Note
from framewalk.session.setup import RunSetup

SUFFIX = ".framewalk"
VERSION = 2
# Without these, a workspace is written as version 1.
_SINCE_VERSION_2 = ("edits", "kernel_set", "results", "notes")
_OF_INPUTS_SINCE_VERSION_2 = ("audio", "by_name", "is_whole")
_FORMAT = "framewalk workspace"


@dataclass(frozen=True)
class Workspace:
    """All that is kept of a session, and of how it was being looked at."""

    model: Path
    model_hash: str  # of the graph's file; if that has changed, `position` may mean another step
    setup: RunSetup = field(default_factory=RunSetup)
    breakpoints: tuple[Breakpoint, ...] = ()
    watches: tuple[str, ...] = ()
    open_groups: tuple[str, ...] = ()
    selection: str | None = None
    position: Annotated[int, msgspec.Meta(ge=0)] | None = None  # None if there was no run
    tags: tuple[str, ...] = ()  # of the graph, if the model has several
    weights_hash: str = ""  # of its checkpoint and assets; it may be absent
    edits: tuple[dict[str, Any], ...] = ()  # as `edit_as_json` gives them
    kernel_set: str = ""  # of LiteRT, unless it is the built-in one
    results: ResultChoices | None = None  # None if all is left to be suggested
    notes: tuple[Note, ...] = ()
    inquiry: Inquiry | None = None  # the last that was asked of the run


def is_workspace(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def save_workspace(path: Path, workspace: Workspace) -> None:
    folder = path.absolute().parent
    fields = msgspec.to_builtins(workspace, enc_hook=lambda target: _locations(target, folder))
    fields = {
        key: it for key, it in fields.items() if it or key not in (*_SINCE_VERSION_2, "inquiry")
    }
    # A reader of version 1 passes over keys that it does not know, so it must refuse these.
    version = VERSION if fields.keys() & _SINCE_VERSION_2 else 1
    for source in (*fields["setup"]["inputs"].values(), *fields["setup"]["stand_ins"].values()):
        for key in _OF_INPUTS_SINCE_VERSION_2:
            if source.get(key):  # msgspec leaves out what a loaded file left out
                version = VERSION
            else:
                source.pop(key, None)
    if workspace.setup.data_set:
        version = VERSION
    else:
        fields["setup"].pop("data_set", None)
    text = json.dumps({"format": _FORMAT, "version": version, **fields}, indent=2)
    if len(text) >= MAX_WORKSPACE_BYTES:
        raise FileError(
            f"The workspace would take more than its limit of {format_bytes(MAX_WORKSPACE_BYTES)}. "
            "Give large inputs as files, and save the model to keep edits with large values."
        )
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode())


def load_workspace(path: Path) -> Workspace:
    text = decode_text(read_bytes(path, MAX_WORKSPACE_BYTES), path)
    folder = path.absolute().parent
    try:
        fields = json.loads(text)
        _check_version(fields, path)
        return msgspec.convert(fields, Workspace, dec_hook=lambda _, found: _find(found, folder))
    except (ValueError, msgspec.ValidationError, RecursionError, UsageError, LimitError) as error:
        raise FileError(
            f"{path} is a damaged workspace: {error}. Correct it, or open its model instead."
        ) from error


def _check_version(fields: Any, path: Path) -> None:
    if not isinstance(fields, dict) or fields.get("format") != _FORMAT:
        raise FileError(f"{path} is not a Framewalk workspace. Open the model itself.")
    if fields.get("version") not in range(1, VERSION + 1):
        raise FileError(
            f"{path} has workspace version {fields.get('version')}, and this Framewalk reads "
            f"up to version {VERSION}. Install a newer Framewalk."
        )


def _locations(target: Path, folder: Path) -> list[str]:
    """Relative first, for a workspace that moves with its files; then absolute, for one alone."""
    places = [target.absolute().as_posix()]
    with suppress(ValueError):  # on another Windows drive
        places.insert(0, Path(os.path.relpath(target.resolve(), folder.resolve())).as_posix())
    return places


def _find(locations: Any, folder: Path) -> Path:
    names = msgspec.convert(locations, list[str])
    if not names or any("\0" in name for name in names):
        raise ValueError("a file has no usable path")
    places = [Path(os.path.normpath(Path(os.path.realpath(folder), name))) for name in names]
    return next(filter(os.path.exists, places), places[0])
