"""Turns the table of commands into menus, a toolbar and shortcuts."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QObject, QSize, Qt
from PySide6.QtGui import QAction, QColor, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QToolBar, QToolButton

from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.theme import Theme
from framewalk_app.gui.widgets.icons import icon

MENUS = ("&File", "&Edit", "&View", "&Graph", "&Debug", "&Tools", "&Window", "&Help")


class Actions(QObject):
    """One QAction for each command, by its id."""

    def __init__(
        self, window: QMainWindow, commands: Iterable[Command], context: Callable[[], Context]
    ) -> None:
        super().__init__(window)
        self._window, self._context = window, context
        self.commands = {command.id: command for command in commands}
        self._menus = {title.replace("&", ""): window.menuBar().addMenu(title) for title in MENUS}
        self._actions = {id: self._create(command) for id, command in self.commands.items()}
        for menu in self._menus.values():
            menu.menuAction().setVisible(not menu.isEmpty())

    def __getitem__(self, id: str) -> QAction:
        return self._actions[id]

    def menu(self, path: str) -> QMenu:
        if path not in self._menus:
            parent, _, title = path.rpartition("/")
            self._menus[path] = self.menu(parent).addMenu(title)
        return self._menus[path]

    def fill(self, target: QMenu | QToolBar, ids: Iterable[str]) -> None:
        """Add these commands; an empty id is a separator."""
        for id in ids:
            if id:
                target.addAction(self[id])
            else:
                target.addSeparator()

    def toolbar(self, labels: Iterable[tuple[str, str]]) -> QToolBar:
        """A toolbar of (id, label). A button without a label shows only its icon."""
        bar = QToolBar("Toolbar", self._window, movable=False)
        bar.setObjectName("toolbar")
        bar.setIconSize(QSize(18, 18))
        bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for id, label in labels:
            self.fill(bar, [id])
            button = bar.widgetForAction(self[id]) if id else None
            if isinstance(button, QToolButton):
                button.setAccessibleName(self[id].iconText())
                if label:
                    self[id].setIconText(label)
                else:
                    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
        return bar

    def update(self) -> None:
        context = self._context()
        for id, command in self.commands.items():
            self[id].setVisible(is_shown := command.shown(context))
            self[id].setEnabled(is_shown and command.enabled(context))
            if command.retitled is not None:
                self[id].setText(command.retitled(context))
            if command.checked is not None:
                self[id].setChecked(command.checked(context))
        for menu in self._menus.values():
            menu.menuAction().setVisible(not menu.isEmpty())

    def update_icons(self, theme: Theme) -> None:
        colours = {"run": theme.success, "stop": theme.error, "breakpoint": theme.error}
        for id, command in self.commands.items():
            if command.icon:
                self[id].setIcon(icon(command.icon, QColor(colours.get(command.icon, theme.text))))

    def keys(self, id: str) -> str:
        native = QKeySequence.SequenceFormat.NativeText
        return ", ".join(keys.toString(native) for keys in self[id].shortcuts())

    def _create(self, command: Command) -> QAction:
        action = QAction(command.title, self, checkable=command.checked is not None)
        action.setObjectName(command.id)
        action.setShortcuts(
            QKeySequence.listFromString(command.shortcut) if command.shortcut else []
        )
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{action.iconText()} ({keys})" if keys else action.iconText())
        action.triggered.connect(partial(self._run, command))
        if command.starts_group:
            is_first_of_submenu = command.menu not in self._menus
            self.menu(
                command.menu.rpartition("/")[0] if is_first_of_submenu else command.menu
            ).addSeparator()
        self.menu(command.menu).addAction(action)
        self._window.addAction(action)
        return action

    def _run(self, command: Command, _checked: bool = False) -> None:
        if command.enabled(context := self._context()):
            command.run(context)
        self.update()
