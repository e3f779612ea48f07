import gc
import subprocess
import sys
import threading
import weakref
from collections import Counter

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent, QGuiApplication
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QWidget,
)

from framewalk_app.gui import model_tab, settings
from framewalk_app.gui.application import report_exceptions_in
from framewalk_app.gui.panels.catalogue import PANELS
from framewalk_app.gui.style import current_theme
from framewalk_app.gui.worker import wait_for_jobs
from framewalk_resources import FOLDER
from tests.gui import graphs


def test_importing_the_package_loads_no_qt():
    code = "import sys, framewalk_app.gui; sys.exit('PySide6' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_models_open_in_tabs_and_the_welcome_page_returns(user):
    first = user.open_graph(graphs.doubler(), "a & b.pb")
    user.open_example("counter")
    assert user.open(first.path) is first and user.window.tabs.count() == 2
    assert user.window.tabs.tabText(0) == "a && b.pb"
    user.press("Ctrl+W", "Ctrl+W")
    assert user.window.welcome.isVisible() and not user.window.commands["run"].isEnabled()
    assert settings.recent_files() == [user.folder / "a & b.pb"]


def test_a_dropped_file_opens(user):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(FOLDER / "examples" / "counter.pb")])
    arguments = Qt.DropAction.CopyAction, dropped, Qt.MouseButton.LeftButton
    user.window.dropEvent(QDropEvent(QPointF(), *arguments, Qt.KeyboardModifier.NoModifier))
    user.settle()
    assert "sum" in user.document.graph.nodes


def test_a_bad_file_is_explained_in_its_tab(user):
    path = user.folder / "page.pb"
    path.write_text("<!DOCTYPE html><html>Not found</html>")
    tab = user.open(path)
    assert "is a web page" in tab.opening.message.text() and settings.recent_files() == []
    graphs.doubler().write(path)
    user.click(tab.opening.retry)
    assert "twice" in user.document.graph.nodes


def test_no_two_commands_share_a_shortcut(user):
    actions = user.window.commands
    keys = Counter(k.toString() for id in actions.commands for k in actions[id].shortcuts())
    assert [key for key, count in keys.items() if count > 1 or not key] == []


def test_the_palette_runs_a_command(user):
    user.open_example("counter")
    user.press("Ctrl+Shift+P")
    user.type("Type a command", "run cont")
    user.press("Return")
    assert user.debugger.at_end


def test_the_theme_and_the_layout_are_remembered(user):
    user.open_example("counter")
    user.choose("theme-dark")
    user.press("Ctrl+J")
    user.relaunch()
    user.open_example("rnn")
    assert current_theme().is_dark and user.window.canvas.view.theme.is_dark
    assert not user.window.commands["toggle-bottom"].isChecked()


def test_every_panel_fits_a_small_screen_and_names_its_fields(user):
    user.open_example("rnn")
    user.find("rnn/write")
    user.press("F9", "F5")
    for record in PANELS:
        panel = user.panel(record.id)
        assert user.window.size().toTuple() == (1280, 720)
        for field in panel.findChildren(QWidget):
            is_field = isinstance(
                field, QLineEdit | QComboBox | QAbstractSpinBox | QAbstractItemView
            )
            is_part = isinstance(field.parent(), QAbstractSpinBox | QAbstractItemView | QLineEdit)
            is_bare = isinstance(field, QAbstractButton) and not field.text()
            if (is_field or is_bare) and field.isVisible() and not is_part:
                assert field.accessibleName(), (record.id, field)


def test_markup_in_a_name_stays_text(user):
    name = "<b>bold</b><img src='x'>"
    path = user.folder / "graph.pbtxt"
    path.write_text(
        f'node {{ name: "{name}" op: "Placeholder" }}'
        f'node {{ name: "out" op: "<b>Op" input: "{name}" }}'
    )
    user.open(path)
    user.press("F5")
    assert name in user.panel("output").page.toPlainText()
    user.document.select("out")
    assert "<b>Op" in user.panel("inspector").page.toPlainText()
    for record in PANELS:
        user.panel(record.id)
    for widget in user.window.findChildren(QWidget):
        assert "<img" not in widget.toolTip()
        if isinstance(widget, QLabel) and "<img" in widget.text():
            assert widget.textFormat() == Qt.TextFormat.PlainText


@pytest.mark.qt_no_exception_capture
def test_an_unexpected_exception_is_reported_and_the_window_lives_on(user, monkeypatch):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    report_exceptions_in(user.window)
    QTimer.singleShot(0, lambda: 1 / 0)
    user.wait_until(user.window.crash_report.isVisible)
    user.window.crash_report.copy()
    assert "ZeroDivisionError" in QGuiApplication.clipboard().text()
    user.window.crash_report.close()
    user.activate()
    user.open_example("counter")
    user.press("F5")
    assert user.debugger.at_end


def test_closing_during_a_run_ends_its_thread(user):
    user.open_graph(graphs.endless())
    user.press("F5", wait=False)
    user.wait_until(lambda: "steps" in user.status)
    user.window.close()
    assert wait_for_jobs(60)


def test_closing_a_tab_does_not_wait_for_its_load(user, monkeypatch):
    may_finish, read = threading.Event(), model_tab.read
    monkeypatch.setattr(model_tab, "read", lambda path: may_finish.wait(60) and read(path))
    user.window.open(FOLDER / "examples" / "rnn.pb")
    assert user.status == "Opening…"
    user.press("Ctrl+W")
    may_finish.set()
    assert wait_for_jobs(60)
    user.settle()
    assert user.window.welcome.isVisible()


def test_closed_models_leave_nothing_behind(user):
    def visit():
        user.open_example("rnn")
        user.press("F5", "F7")
        for record in PANELS:
            user.panel(record.id)
        held = weakref.ref(user.document.model), weakref.ref(user.debugger)
        user.press("Ctrl+W")
        gc.collect()
        user.flush()
        gc.collect()
        return held

    visit()
    widgets = len(QApplication.allWidgets())
    assert [ref() for _ in range(3) for ref in visit()] == [None] * 6
    assert len(QApplication.allWidgets()) == widgets
