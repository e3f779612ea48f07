"""Starts Qt, shows the window, and keeps it alive until the user closes it."""

import signal
import sys
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication

from framewalk.errors import LimitError
from framewalk_app.desktop.identity import ID
from framewalk_app.gui.shell.garbage import Collector
from framewalk_app.gui.shell.single_instance import SingleInstance, channel_for
from framewalk_app.gui.shell.window import MainWindow
from framewalk_app.gui.worker import wait_for_jobs

_SWITCH_SECONDS = 0.0005  # the UI thread waits this long for the interpreter at each call from Qt
_PATIENCE_SECONDS = 0.3


def run(paths: list[Path]) -> int:
    application = QApplication.instance() or QApplication(["framewalk"])
    QApplication.setApplicationName(ID)
    QApplication.setDesktopFileName(ID)
    instance = SingleInstance(channel_for(QApplication.platformName()))
    if instance.hand_over(paths):
        return 0
    sys.setswitchinterval(_SWITCH_SECONDS)
    window = MainWindow()
    report_exceptions_in(window)
    window.memory_released.connect(Collector(window).request_all)
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window.close))
    window.show()
    for path in paths:
        window.open(path)
    instance.requested.connect(lambda more: _bring_forward(window, more))
    if sys.platform == "darwin":  # elsewhere the filter would only slow every event
        application.installEventFilter(instance)
    status = application.exec()
    instance.close()
    wait_for_jobs(_PATIENCE_SECONDS)
    return status


def _bring_forward(window: MainWindow, paths: list[Path]) -> None:
    for path in paths:
        window.open(path)
    window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
    window.raise_()
    window.activateWindow()


def report_exceptions_in(window: MainWindow) -> None:
    """Qt hands an exception from a slot to `sys.excepthook`, and then carries on."""

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        sys.__excepthook__(kind, error, trace)
        # Later, since the exception may have come from the middle of a paint.
        QTimer.singleShot(0, window, lambda: show(error))

    def show(error: BaseException) -> None:
        if isinstance(error, LimitError | MemoryError):  # no fault of ours
            window.status.showMessage(str(error) or "The computer has run out of memory.")
        else:
            window.crash_report.add(error)

    sys.excepthook = report
