"""Runs the application on FOLDER/endless.pb, and quits it once it is "Opening" or "Running"."""

import sys
import threading
from pathlib import Path

from PySide6.QtCore import QSettings, QTimer
from PySide6.QtWidgets import QApplication

from framewalk_app.gui import launch
from framewalk_app.gui.shell.window import MainWindow
from framewalk_app.gui.tabs import model_tab


def main(folder, busy_with):
    def look():
        (window,) = (it for it in qt.topLevelWidgets() if isinstance(it, MainWindow))
        if window.tab.activity.startswith(busy_with):
            timer.stop()
            sys.stdout.write(f"{busy_with}\n")
            window.commands["quit"].trigger()
        else:
            window.commands["run"].trigger()

    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, folder)
    if busy_with == "Opening":
        model_tab.read = lambda *_: threading.Event().wait()
    qt = QApplication(["framewalk", "-platform", "offscreen"])
    timer = QTimer(interval=50)
    timer.timeout.connect(look)
    timer.start()
    return launch([Path(folder, "endless.pb")])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
