"""Names the system libraries that Qt lacks on Linux, where Qt would abort and blame another."""

import ctypes
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from framewalk.errors import UsageError


def check_system_libraries() -> None:
    platform = os.environ.get("QT_QPA_PLATFORM") or os.environ.get("WAYLAND_DISPLAY") or "xcb"
    spec = find_spec("PySide6") if sys.platform == "linux" and platform == "xcb" else None
    if spec is None or spec.origin is None:
        return
    plugin = Path(spec.origin).parent / "Qt" / "plugins" / "platforms" / "libqxcb.so"
    try:
        ctypes.CDLL(str(plugin))
    except OSError:
        listing = subprocess.run(["ldd", plugin], capture_output=True, text=True).stdout
        if missing := sorted(set(re.findall(r"(\S+) => not found", listing))):
            raise UsageError(
                f"The window needs system libraries that are missing: {', '.join(missing)}. On "
                f"Debian or Ubuntu, run: sudo apt install {' '.join(map(_package, missing))}"
            ) from None


def _package(library: str) -> str:
    """Debian's name for the package of a library."""
    name, _, version = library.lower().replace("_", "-").replace("b-2", "b2").partition(".so.")
    return f"{name}{'-' * name[-1].isdigit()}{version}"
