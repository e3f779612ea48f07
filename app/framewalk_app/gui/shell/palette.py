"""The command palette and the list of shortcuts: two views of the table of commands."""

from PySide6.QtCore import QCoreApplication, QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QDialog,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from framewalk_app.gui.shell.actions import MENUS, Actions

_ID = Qt.ItemDataRole.UserRole
_LIST_KEYS = (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)


class _CommandList(QDialog):
    def __init__(self, parent: QWidget, actions: Actions, ids: list[str], prompt: str) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.query = QLineEdit(placeholderText=prompt)
        self.query.setAccessibleName(prompt)
        self.query.textChanged.connect(self._filter)
        self.query.installEventFilter(self)
        self.rows = QTreeWidget(columnCount=2)
        self.rows.setHeaderHidden(True)
        self.rows.setRootIsDecorated(False)
        self.rows.setAccessibleName("Commands")
        self.rows.header().setStretchLastSection(False)
        self.rows.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.rows.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        menus = [title.replace("&", "") for title in MENUS]
        for id in sorted(ids, key=lambda id: menus.index(actions.commands[id].menu.split("/")[0])):
            command = actions.commands[id]
            title = f"{command.menu.rpartition('/')[2]}: {actions[id].text().replace('&', '')}"
            row = QTreeWidgetItem(self.rows, [title, actions.keys(id)])
            row.setData(0, _ID, id)
            row.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 8, 8, 8)
        layout.addWidget(self.query)
        layout.addWidget(self.rows)
        self._filter("")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() in _LIST_KEYS:
            return QCoreApplication.sendEvent(self.rows, event)
        return False

    def _filter(self, text: str) -> None:
        words = text.lower().split()
        rows = self.rows.findItems("", Qt.MatchFlag.MatchContains)
        for row in rows:
            searched = f"{row.text(0)} {row.text(1)}".lower()
            row.setHidden(not all(word in searched for word in words))
        shown = [row for row in rows if not row.isHidden()]
        begun = [row for row in shown if f": {' '.join(words)}" in row.text(0).lower()]
        if shown:
            self.rows.setCurrentItem((begun or shown)[0])


class CommandPalette(_CommandList):
    """Type part of a command's name and press Enter."""

    def __init__(self, parent: QWidget, actions: Actions) -> None:
        ids = [id for id in actions.commands if actions[id].isEnabled()]
        super().__init__(parent, actions, ids, "Type a command")
        self._actions = actions
        self.setWindowFlags(Qt.WindowType.Popup)
        self.setAccessibleName("Command palette")
        self.resize(560, 380)
        top = parent.mapToGlobal(parent.rect().topLeft())
        self.move(top.x() + (parent.width() - self.width()) // 2, top.y() + 64)
        self.query.returnPressed.connect(self._run)
        self.rows.itemClicked.connect(self._run)
        self.rows.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.query.setFocus()

    def _run(self) -> None:
        row = self.rows.currentItem()
        if row is not None and not row.isHidden():
            action = self._actions[row.data(0, _ID)]
            self.accept()
            action.trigger()


class ShortcutList(_CommandList):
    """Every command that has a key."""

    def __init__(self, parent: QWidget, actions: Actions) -> None:
        ids = [id for id, command in actions.commands.items() if command.shortcut]
        super().__init__(parent, actions, ids, "Filter by command or key")
        self.setWindowTitle("Keyboard shortcuts")
        self.resize(560, 600)
