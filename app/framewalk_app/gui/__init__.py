"""The window. Importing this package loads no Qt; calling `launch` does."""

import sys
from pathlib import Path


def launch(paths: list[Path]) -> int:
    """Show the window with each of `paths` in a tab. Returns the exit status when it closes."""
    from framewalk_app.gui.application import run

    return run(paths)


def main() -> int:
    """`framewalk-gui`, which on Windows has no console and so nowhere to print."""
    return launch([Path(word) for word in sys.argv[1:]])
