import gc
import re
import subprocess
import sys
import threading
import weakref
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDropEvent, QGuiApplication, QKeySequence
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QLabel,
    QLineEdit,
    QMenu,
    QWidget,
)

from framewalk_app.gui import settings
from framewalk_app.gui.application import report_exceptions_in
from framewalk_app.gui.panels.catalogue import PANELS
from framewalk_app.gui.tabs import model_tab
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.worker import wait_for_jobs
from framewalk_resources import FOLDER
from tests.formats import tfjs_samples
from tests.gui import graphs

ROOT = Path(__file__).parents[2]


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


def drop(user, path):
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(path)])
    arguments = Qt.DropAction.CopyAction, dropped, Qt.MouseButton.LeftButton
    user.window.dropEvent(QDropEvent(QPointF(), *arguments, Qt.KeyboardModifier.NoModifier))
    user.settle()


def test_a_dropped_file_opens(user):
    drop(user, FOLDER / "examples" / "counter.pb")
    assert "sum" in user.session.model.graph.nodes


def test_a_dropped_tensorflow_js_model_goes_by_its_folder(user):
    (user.folder / "web").mkdir()
    drop(user, tfjs_samples.write_prelu(user.folder / "web"))
    assert user.window.tabs.tabText(0) == "web"
    assert user.session.model.graph.nodes["y"].op == "Prelu"


def test_a_bad_file_is_explained_in_its_tab(user):
    path = user.folder / "page.pb"
    path.write_text("<!DOCTYPE html><html>Not found</html>")
    tab = user.open(path)
    assert "is a web page" in tab.opening.message.text() and settings.recent_files() == []
    graphs.doubler().write(path)
    user.click(tab.opening.retry)
    assert "twice" in user.session.model.graph.nodes


def test_no_two_commands_share_a_shortcut(user):
    actions = user.window.commands
    keys = Counter(k.toString() for id in actions.commands for k in actions[id].shortcuts())
    assert [key for key, count in keys.items() if count > 1 or not key] == []


def test_the_palette_runs_a_command(user):
    user.open_example("counter")
    user.press("Ctrl+Shift+P")
    user.type("Type a command", "run cont")
    user.press("Return")
    assert user.run.at_end


def test_the_theme_and_the_layout_are_remembered(user):
    user.open_example("counter")
    user.choose("theme-dark")
    user.press("Ctrl+B")
    user.relaunch()
    user.open_example("rnn")
    assert current_theme().is_dark and user.window.context.canvas.view.theme.is_dark
    assert not user.window.commands["toggle-left"].isChecked()
    assert user.window.commands["toggle-right"].isChecked()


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
    user.session.selection.select("out")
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
    assert user.run.at_end


def test_closing_during_a_run_ends_its_thread(user):
    user.open_graph(graphs.endless())
    user.press("F5", wait=False)
    user.wait_until(lambda: "steps" in user.status)
    user.window.close()
    assert wait_for_jobs(60)


def test_closing_a_tab_does_not_wait_for_its_load(user, monkeypatch):
    may_finish, read = threading.Event(), model_tab.read
    monkeypatch.setattr(model_tab, "read", lambda *asked: may_finish.wait(60) and read(*asked))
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
        held = weakref.ref(user.session.model), weakref.ref(user.run)
        user.press("Ctrl+W")
        gc.collect()
        user.flush()
        gc.collect()
        return held

    visit()
    widgets = len(QApplication.allWidgets())
    assert [ref() for _ in range(3) for ref in visit()] == [None] * 6
    assert len(QApplication.allWidgets()) == widgets


@pytest.mark.no_qt_log  # which would keep a record of each of the platform's warnings
def test_fifty_models_leave_no_object_and_no_thread(user):
    def count_after(visits):
        for _ in range(visits):
            user.open_example("counter")
            user.press("F5", "Ctrl+W")
        assert wait_for_jobs(60)
        gc.collect()
        user.flush()
        gc.collect()
        return len(gc.get_objects()), threading.active_count()

    objects, threads = count_after(5)
    more_objects, more_threads = count_after(45)
    assert more_threads <= threads
    assert more_objects - objects < 45 * 10  # one open model has thousands


@pytest.mark.parametrize("busy_with", ["Opening", "Running"])
def test_the_process_exits_cleanly_while_it_is_busy(tmp_path, busy_with):
    graphs.endless().write(tmp_path / "endless.pb")
    script = [sys.executable, "-m", "tests.gui.quit_while_busy", tmp_path, busy_with]
    ended = subprocess.run(script, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stdout) == (0, f"{busy_with}\n"), ended.stderr
    assert "Traceback" not in ended.stderr and "QThread" not in ended.stderr


def test_tabs_of_the_same_name_show_their_folders(user):
    for folder in ("old", "new"):
        (user.folder / folder).mkdir()
        user.open_graph(graphs.doubler(), f"{folder}/graph.pb")
    assert [user.window.tabs.tabText(i) for i in (0, 1)] == ["old/graph.pb", "new/graph.pb"]
    user.press("Ctrl+PgUp")
    assert user.window.windowTitle() == "old/graph.pb – Framewalk"


def test_a_recent_file_opens_from_the_welcome_page_by_the_keyboard(user):
    user.open_graph(graphs.doubler(), "mine.pb")
    user.relaunch()
    for _ in range(30):
        if not user.field("mine.pb").hasFocus():
            user.press("Tab")
    user.press("Return")
    assert "twice" in user.session.model.graph.nodes


def test_the_shortcut_list_and_the_tooltips_give_the_keys(user):
    assert user.window.commands["step-over"].toolTip() == "Step Over (F10)"
    user.press("F1")
    user.type("Filter by command or key", "shift+f11")
    row = user.field("Commands").currentItem()
    assert (row.text(0), row.text(1)) == ("Debug: Step Out", "Shift+F11")


def test_no_two_items_of_a_menu_share_a_letter(user):
    for menu in user.window.menuBar().findChildren(QMenu):
        letters = Counter(QKeySequence.mnemonic(it.text()).toString() for it in menu.actions())
        assert [key for key, count in letters.items() if key and count > 1] == [], menu.title()


def test_a_right_click_on_the_canvas_offers_what_applies(user):
    user.open_graph(graphs.doubler())
    user.find("twice")
    user.window.context.canvas.context_requested.emit("twice", user.window.rect().center())
    offered = [action.objectName() for action in user.window.context_menu.actions()]
    assert "toggle-output" in offered and "explain-origin" not in offered
    user.press("Escape")


def test_the_tab_key_goes_round_the_whole_window(user):
    user.open_example("rnn")
    user.find("rnn/write")
    user.press("F9", "F5")
    for record in PANELS:
        panel, visited = user.panel(record.id), set()
        user.window.context.view.areas.focus(record.id)
        for _ in range(60):
            user.press("Tab", wait=False)
            visited.add(user.window.focusWidget())
        assert user.window.context.canvas.view in visited, record.id
        fields = [it for it in panel.findChildren(QLineEdit) if it.isVisible() and it.isEnabled()]
        assert all((field.focusProxy() or field) in visited for field in fields), record.id


def test_every_key_in_the_manual_has_a_command(user):
    tables = (ROOT / "docs" / "window.md").read_text("utf-8").partition("## Keys")[2]
    cells = re.findall(r"\| ((?:Ctrl|Alt|Shift|F\d)[^|]*) \|$", tables, re.MULTILINE)
    listed = {key for cell in cells for key in re.split("; | to ", cell)}
    actions = user.window.commands
    known = {key.toString() for id in actions.commands for key in actions[id].shortcuts()}
    assert "F5" in listed and listed <= known


def test_a_picture_is_packed_and_written_by_a_job(user):
    user.open_graph(graphs.doubler())
    user.will_pick(user.folder / "graph.png")
    user.choose("export-picture")
    with Image.open(user.folder / "graph.png") as picture:
        assert len(picture.getcolors(2**16)) > 10 and "Wrote" in user.output
