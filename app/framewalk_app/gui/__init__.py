"""The window. Importing this package loads no Qt; calling `launch` does."""

import os
import sys
import threading
from pathlib import Path


def launch(paths: list[Path]) -> int:
    """Show the window with each of `paths` in a tab. Returns the exit status when it closes."""
    from framewalk_app.gui.shell.system_libraries import check_system_libraries

    check_system_libraries()
    from framewalk_app.gui.application import run

    status = run(paths)
    if threading.active_count() > 1:
        # A thread may be inside BLAS or a parser, whose clean-up at exit would hang or crash.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)
    return status


def main() -> int:
    """`framewalk-gui`, which on Windows has no console and so nowhere to print."""
    return launch([Path(word) for word in sys.argv[1:]])
