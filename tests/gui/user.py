"""Works the main window as a person would, by its keys and buttons."""

from PySide6.QtCore import QCoreApplication, QEvent, QPoint, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QTabBar, QToolButton, QWidget

from framewalk_app.gui.shell.window import MainWindow
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.worker import Worker
from framewalk_resources import FOLDER

PATIENCE_MS = 60_000


class User:
    def __init__(self, qtbot, folder, monkeypatch):
        self.qtbot, self.folder, self._monkeypatch = qtbot, folder, monkeypatch
        self._launch()

    def _launch(self):
        self.window = MainWindow()
        self.window.setWindowState(Qt.WindowState.WindowNoState)
        self.window.resize(1280, 720)
        self.window.show()
        self.activate()

    def activate(self):
        self.window.activateWindow()
        self.wait_until(self.window.isActiveWindow)

    def quit(self):
        self.window.close()
        self.window.deleteLater()
        self.flush()

    def relaunch(self):
        self.quit()
        self._launch()

    # Looking

    @property
    def document(self):
        return self.window.context.document

    @property
    def session(self):
        return self.document.session

    @property
    def run(self):
        return self.session.run

    @property
    def status(self):
        return self.window.status.state.text()

    @property
    def output(self):
        return "\n".join(f"{line.subject} {line.text}" for line in self.session.events.messages)

    def panel(self, id):
        """Click its tab, or open it if it has none, and return it."""
        areas = self.window.context.view.areas
        slot = areas.panel(id).parent()
        for bar in areas.findChildren(QTabBar):
            for index in range(bar.count()):
                if bar.isVisible() and bar.tabText(index) == slot.title:
                    self.click(bar, bar.tabRect(index).center())
        areas.bring_forward(id)
        self.settle()
        return areas.panel(id)

    def field(self, accessible_name):
        widgets = self.window.findChildren(QWidget)
        (found,) = (w for w in widgets if w.accessibleName() == accessible_name and w.isVisible())
        return found

    # Waiting

    def wait_until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def flush(self):
        QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def settle(self):
        """Until no job is left, and the panels have caught up."""
        quiet = 0
        while quiet < 3:
            self.flush()
            is_idle = self._is_idle()
            quiet = quiet + 1 if is_idle else 0
            if not is_idle:
                self.wait_until(self._is_idle)

    def _is_idle(self):
        return not any(worker.jobs for worker in self.window.findChildren(Worker))

    # Doing

    def open(self, path):
        tab = self.window.open(path)
        self.settle()
        return tab

    def open_example(self, name):
        return self.open(FOLDER / "examples" / f"{name}.pb")

    def open_graph(self, builder, name="graph.pb"):
        builder.write(self.folder / name)
        return self.open(self.folder / name)

    def press(self, *keys, wait=True):
        for each in keys:
            target = QApplication.activePopupWidget() or QApplication.activeWindow()
            target = target or self.window
            QTest.keySequence(target.focusWidget() or target, QKeySequence(each))
            if wait:
                self.settle()

    def type(self, field, text):
        """Replace the text of a field, given by its accessible name."""
        widget = self.field(field)
        widget.setFocus()
        widget.selectAll()
        QTest.keyClick(widget, Qt.Key.Key_Backspace)
        QTest.keyClicks(widget, text)
        self.settle()

    def click(self, widget, point=None, button=Qt.MouseButton.LeftButton):
        QTest.mouseClick(widget, button, pos=point or widget.rect().center())
        self.settle()

    def click_button(self, id):
        """Click a command's button in the toolbar."""
        buttons = self.window.findChildren(QToolButton)
        (button,) = (b for b in buttons if b.defaultAction() is self.window.commands[id])
        assert button.isVisible() and button.isEnabled()
        self.click(button)

    def click_link(self, page, text):
        cursor = page.document().find(text)
        while not cursor.isNull() and not cursor.charFormat().isAnchor():
            cursor = page.document().find(text, cursor)
        assert not cursor.isNull(), page.toPlainText()
        cursor.setPosition(cursor.selectionStart())
        page.setTextCursor(cursor)
        self.click(page.viewport(), page.cursorRect(cursor).center() + QPoint(3, 0))

    def choose(self, id):
        """Choose a command from its menu."""
        assert self.window.commands[id].isEnabled()
        self.window.commands[id].trigger()
        self.settle()

    def find(self, name):
        """Select a node by the Search panel."""
        self.press("Ctrl+F")
        self.type("Search nodes", name)
        self.press("Return")
        self.wait_until(lambda: name in (self.session.selection.node or ""))
        self.settle()

    def will_pick(self, path):
        """The answer to the file choosers, which the platform may supply."""
        for chooser in ("choose_file", "choose_folder", "choose_destination"):
            self._monkeypatch.setattr(dialogs, chooser, lambda *_: path)
