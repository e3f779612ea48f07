"""Does Framewalk's main job with whichever copy is installed. check_install.py runs it."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

import framewalk
from framewalk_app import gui
from framewalk_app.gui.shell.window import MainWindow
from framewalk_resources import FOLDER

EXAMPLE = FOLDER / "examples" / "counter.pb"
PATIENCE_MS = 120_000


def use_the_library() -> None:
    assert Path(framewalk.__file__).is_relative_to(sysconfig.get_path("purelib"))
    model = framewalk.load(EXAMPLE)
    assert model.run(["sum"], {"limit": 10}) == [45]
    assert model.infer()["sum:0"].dtype == "int32"
    debugger = model.debug(["sum"], {"limit": 4})
    debugger.resume()
    sums = debugger.history("count/add:0")
    assert [entry.value for entry in sums] == [0, 1, 3, 6]
    debugger.seek(sums[2].position)
    assert debugger.value("count/add:0") == 3


def use_the_commands() -> None:
    command = Path(sysconfig.get_path("scripts"), "framewalk")
    assert b"45" in subprocess.check_output([command, "run", EXAMPLE, "--feed", "limit=10"])
    subprocess.run([command, "render", EXAMPLE, "-o", "picture.png"], check=True)
    assert not QImage("picture.png").isNull()


def use_the_runtimes() -> None:
    subprocess.run([sys.executable, Path(__file__).with_name("small_models.py")], check=True)
    for path in Path().glob("negate.*"):
        assert framewalk.load(path).run(["y"], {"x": [1, -2]})[0].tolist() == [-1, 2]
        print(f"Ran {path}.")


def use_the_window() -> None:
    application = QApplication([])

    def close_once_loaded() -> None:
        for window in application.topLevelWidgets():
            if not isinstance(window, MainWindow):
                continue
            if window.crash_report.isVisible():
                application.exit(1)
            elif window.tab is not None and window.tab.view is not None:
                window.close()

    timer = QTimer(interval=500, timeout=close_once_loaded)
    timer.start()
    QTimer.singleShot(PATIENCE_MS, lambda: application.exit(1))
    sys.exit(gui.launch([EXAMPLE]))


if __name__ == "__main__":
    use_the_library()
    use_the_commands()
    use_the_runtimes()
    use_the_window()
