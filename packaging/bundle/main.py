"""Where the PyInstaller application starts."""

import os
import runpy
import sys
from pathlib import Path

if sys.platform == "linux":
    # The loader has read this already. Left as it is, it would make the programs that Framewalk
    # starts, such as the user's Python, load the bundle's libraries in place of their own.
    os.environ.pop("LD_LIBRARY_PATH", None)
    if original := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
        os.environ["LD_LIBRARY_PATH"] = original
# So the helper, which is this program again, must find those libraries for itself.
os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"

HELPER = Path(sys._MEIPASS, "framewalk", "runtimes", "child", "serving.py")

if sys.argv[1:] and os.path.realpath(sys.argv[1]) == os.path.realpath(HELPER):
    del sys.argv[0]
    runpy.run_path(str(HELPER), run_name="__main__")
else:
    from framewalk_app import cli, gui

    has_console = sys.stdout is not None
    sys.exit(cli.main() if has_console else gui.main())
