"""Registers Framewalk with the current user's desktop: its launcher, icon and file types."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Protocol, cast

from framewalk.errors import FileError

_MODULES = {"win32": "windows", "darwin": "macos"}


class Desktop(Protocol):
    """What the module for each system offers. Either call may be repeated."""

    def install(self) -> list[str]:
        """Returns a line for each step that is left to the user."""

    def uninstall(self) -> None: ...


@contextmanager
def this_desktop() -> Iterator[Desktop]:
    try:
        yield cast(Desktop, import_module(f"{__name__}.{_MODULES.get(sys.platform, 'linux')}"))
    except OSError as error:
        raise FileError(
            f"Cannot change {error.filename or 'the desktop settings'}: {error.strerror or error}. "
            "Check that it is yours to write, and run the command again."
        ) from error
