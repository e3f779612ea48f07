"""Where the PyInstaller application starts."""

import os
import sys

from framewalk_app import cli, gui

if sys.platform == "linux":
    # The loader has read this already. Left as it is, it would make the programs that Framewalk
    # starts, such as the user's Python, load the bundle's libraries in place of their own.
    os.environ.pop("LD_LIBRARY_PATH", None)
    if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
        os.environ["LD_LIBRARY_PATH"] = original

has_console = sys.stdout is not None
sys.exit(cli.main() if has_console else gui.main())
