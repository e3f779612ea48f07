"""Writing the files that start Framewalk and tell of it."""

import io
import shlex
import sys
from pathlib import Path

from framewalk.files import atomic_write
from framewalk_app.desktop.identity import ICON_PNG, is_bundled


def write_file(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(
            content.encode(errors="surrogateescape") if isinstance(content, str) else content
        )


def write_script(path: Path) -> None:
    """A shell script that opens its arguments in this installation's window."""
    # Without -P, a numpy.py beside the double-clicked file would be imported.
    options = [] if is_bundled() else ["-P", "-m", "framewalk_app"]
    write_file(path, f'#!/bin/sh\nexec {shlex.join([sys.executable, *options])} "$@"\n')
    path.chmod(0o755)


def write_icon(path: Path) -> None:
    """An .ico or an .icns, with every size that the format holds."""
    from PIL import Image

    converted = io.BytesIO()
    with Image.open(ICON_PNG) as image:
        image.save(converted, path.suffix.removeprefix("."))
    write_file(path, converted.getvalue())
