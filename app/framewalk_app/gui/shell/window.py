"""The main window: a tab for each model, under one set of commands."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, QSize, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QGuiApplication,
)
from PySide6.QtWidgets import (
    QMainWindow,
    QMenu,
    QStackedWidget,
    QTabBar,
    QTabWidget,
    QToolButton,
)

from framewalk.limits import set_tensor_limit
from framewalk.session import examples
from framewalk.session.workspaces import is_workspace
from framewalk.wording import shortened
from framewalk_app.gui import commands, settings
from framewalk_app.gui.commands.checking import compare_with
from framewalk_app.gui.commands.command import Context
from framewalk_app.gui.shell.actions import Actions
from framewalk_app.gui.shell.drop_zones import DropZones
from framewalk_app.gui.shell.palette import CommandPalette, ShortcutList
from framewalk_app.gui.shell.status_bar import StatusBar
from framewalk_app.gui.shell.welcome import Welcome
from framewalk_app.gui.tabs.loading import known_as
from framewalk_app.gui.tabs.model_tab import ModelTab
from framewalk_app.gui.widgets import style
from framewalk_app.gui.widgets.dialogs import CrashReport
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.text import caption, tooltip

_FIRST_SIZE = QSize(1440, 900)
_FRAME_ROOM = QSize(20, 60)  # for the title bar and borders, whose size is unknown until shown
_CLOSE_SIDE = QTabBar.ButtonPosition.RightSide


def _local_files(event: QDropEvent) -> list[Path]:
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


class MainWindow(QMainWindow):
    """The menus, the toolbar and the tabs. It is its commands' `Shell`."""

    memory_released = Signal()  # a model or a large run has become garbage

    def __init__(self) -> None:
        super().__init__()
        if size := settings.tensor_limit():
            set_tensor_limit(size)
        self.setAcceptDrops(True)
        self.setWindowIcon(icon("framewalk"))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.crash_report = CrashReport(self)
        self.welcome = Welcome()
        self.tabs = QTabWidget(movable=True, tabBarAutoHide=True)
        self.tabs.tabBar().setAccessibleName("Open models")
        # It would hand the focus to its hidden tab bar, and the Tab key would stick there.
        self.tabs.setFocusProxy(None)  # type: ignore[arg-type]
        self.tabs.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._pages = QStackedWidget()
        self._pages.addWidget(self.welcome)
        self._pages.addWidget(self.tabs)
        self.setCentralWidget(self._pages)
        self.status = StatusBar()
        self.setStatusBar(self.status)
        self.commands: Actions = Actions(self, commands.COMMANDS, lambda: self.context)
        toolbar = self.commands.toolbar(commands.TOOLBAR)
        self.addToolBar(toolbar)
        self.panels_button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.panels_button.setText("Panels")
        self.panels_button.setToolButtonStyle(toolbar.toolButtonStyle())
        self.panels_button.setMenu(panels := QMenu(self))
        self.commands.fill(panels, commands.PANEL_LIST)
        toolbar.addSeparator()
        toolbar.addWidget(self.panels_button)
        self.status.problems.clicked.connect(self.commands["show-problems"].trigger)
        self.context_menu = QMenu(self)
        self.drop_zones = DropZones(self)
        self._add_file_lists()
        self.welcome.browse_requested.connect(self.commands["open"].trigger)
        self.welcome.open_requested.connect(self.open)
        self.tabs.currentChanged.connect(self._switch_tab)
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self._apply_theme()
        if not self.restoreGeometry(settings.layout("window")):
            self.resize(_FIRST_SIZE.boundedTo(self.screen().availableSize() - _FRAME_ROOM))
            if self.size() != _FIRST_SIZE:
                self.setWindowState(Qt.WindowState.WindowMaximized)
        self.refresh()

    @property
    def tab(self) -> ModelTab | None:
        current = self.tabs.currentWidget()
        return current if isinstance(current, ModelTab) else None

    @property
    def context(self) -> Context:
        return Context(self, self, self.tab)

    # Tabs

    def all_tabs(self) -> list[ModelTab]:
        pages = (self.tabs.widget(index) for index in range(self.tabs.count()))
        return [page for page in pages if isinstance(page, ModelTab)]

    def open(self, path: Path) -> ModelTab:
        """Show a model, in the tab that already has it or else in a new one."""
        path = path.absolute()
        for tab in self.all_tabs():
            if tab.path == path and tab.view is not None:
                self.tabs.setCurrentWidget(tab)
                return tab
        self._save_layout()
        tab = ModelTab(path)
        tab.changed.connect(self.refresh)
        tab.opened.connect(self._note_opened)
        tab.menu_wanted.connect(self._show_context_menu)
        tab.panel_menu_wanted.connect(self._show_panel_menu)
        tab.command_wanted.connect(self._run_command)
        tab.memory_released.connect(self.memory_released)
        tab.close_wanted.connect(self._close_current_tab)
        index = self.tabs.addTab(tab, "")
        close = QToolButton()
        close.setObjectName("close")
        close.setIcon(icon("close"))
        close.setAccessibleName("Close the model")
        close.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        close.clicked.connect(self._close_by_button)
        self.tabs.tabBar().setTabButton(index, _CLOSE_SIDE, close)
        self.tabs.setCurrentIndex(index)
        tab.load()
        return tab

    def close_tab(self, tab: ModelTab) -> None:
        self._save_layout()
        tab.shutdown()
        self.tabs.removeTab(self.tabs.indexOf(tab))
        tab.deleteLater()
        self.memory_released.emit()

    def turn_tab(self, step: int) -> None:
        self.tabs.setCurrentIndex((self.tabs.currentIndex() + step) % self.tabs.count())

    def refresh(self) -> None:
        """Bring the commands, the titles and the status bar up to date."""
        tab = self.tab
        self._pages.setCurrentWidget(self.tabs if tab else self.welcome)
        for index, each in enumerate(self.all_tabs()):
            self.tabs.setTabText(index, caption(shortened(self._label(each), 40)))
            self.tabs.setTabToolTip(index, tooltip(str(each.path)))
        name = self._label(tab).replace("[*]", "[*][*]") if tab else ""  # Qt's own placeholder
        self.setWindowTitle(f"{name} – Framewalk" if tab else "Framewalk")
        self.status.show_tab(tab)
        self.panels_button.setEnabled(bool(tab and tab.view))
        self.commands.update()

    def _label(self, tab: ModelTab) -> str:
        """Its name, with its folder if another tab has that name too."""
        place = known_as(tab.path)
        twins = (other for other in self.all_tabs() if known_as(other.path).name == place.name)
        folder = f"{place.parent.name}/" if any(twin.path != tab.path for twin in twins) else ""
        return f"{folder}{place.name}{' •' * tab.needs_saving}"

    def _switch_tab(self) -> None:
        self.refresh()
        if self.tab is not None and not self.tabs.tabBar().hasFocus():
            self.tab.setFocus()

    def _close_current_tab(self) -> None:
        self.close_tab(self.context.open_tab)

    def _close_by_button(self) -> None:
        for index, tab in enumerate(self.all_tabs()):
            if self.tabs.tabBar().tabButton(index, _CLOSE_SIDE) is self.sender():
                self.close_tab(tab)
                return

    def _run_command(self, id: str) -> None:
        self.commands[id].trigger()

    def _note_opened(self) -> None:
        tab = self.sender()
        if isinstance(tab, ModelTab) and all(tab.path != example.path for example in examples()):
            settings.add_recent_file(tab.path)
        self._switch_tab()

    # Menus

    def show_palette(self) -> None:
        CommandPalette(self, self.commands).show()

    def show_shortcuts(self) -> None:
        ShortcutList(self, self.commands).show()

    def _add_file_lists(self) -> None:
        menu, before = self.commands.menu("File"), self.commands["reload"]
        self.recent_menu, bundled = QMenu("Open &Recent", menu), QMenu("Open &Example", menu)
        self.recent_menu.aboutToShow.connect(self._list_recent_files)
        for example in examples():
            bundled.addAction(caption(example.title), partial(self.open, example.path))
        menu.insertMenu(before, self.recent_menu)
        menu.insertMenu(before, bundled)
        menu.insertSeparator(before)

    def _list_recent_files(self) -> None:
        menu, paths = self.recent_menu, settings.recent_files()
        menu.clear()
        for path in paths:
            menu.addAction(caption(shortened(str(path), 70)), partial(self.open, path))
        menu.addSeparator()
        menu.addAction("Clear the List", self._clear_recent_files).setEnabled(bool(paths))

    def _clear_recent_files(self) -> None:
        settings.clear_recent_files()
        self.welcome.rebuild()

    def _show_context_menu(self, point: QPoint) -> None:
        menu = self.context_menu
        menu.clear()
        ids = commands.NODE_MENU if self.context.canvas.selection else commands.CANVAS_MENU
        self.commands.fill(menu, [id for id in ids if not id or self.commands[id].isEnabled()])
        menu.popup(point)

    def _show_panel_menu(self, panels: list[str], point: QPoint) -> None:
        self.context_menu.clear()
        self.commands.update()
        ids = [*(f"show-{id}" for id in panels), "", *commands.PANEL_MENU]
        self.commands.fill(self.context_menu, ids)
        self.context_menu.popup(point)

    # Theme and layout

    def set_theme(self, name: str) -> None:
        settings.set_theme(name)
        self._apply_theme()

    def _apply_theme(self) -> None:
        theme = style.theme_named(settings.theme())
        style.apply_palette(theme)
        self.setStyleSheet(style.style_sheet(theme))
        self.commands.update_icons(theme)
        self.panels_button.setIcon(icon("panels"))
        for button in self.tabs.tabBar().findChildren(QToolButton, "close"):
            button.setIcon(icon("close"))

    def _save_layout(self) -> None:
        if self.tab is not None and self.tab.view is not None:
            self.tab.view.areas.save()

    # Events

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if paths := _local_files(event):
            event.acceptProposedAction()
            if self._can_compare(paths):
                view = self.context.view  # the panels stay clear, since some take files too
                area = view.graphs if view.graphs.isVisible() else view
                self.drop_zones.cover(area, self.context.open_tab.title, paths[0])

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        self.drop_zones.point_at(event.position().toPoint())

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.drop_zones.hide()

    def dropEvent(self, event: QDropEvent) -> None:
        paths, compares = _local_files(event), self.drop_zones.compares(event.position().toPoint())
        self.drop_zones.hide()
        if compares and self._can_compare(paths):
            compare_with(self.context, paths[0])
        else:
            for path in paths:
                self.open(path)

    def _can_compare(self, paths: list[Path]) -> bool:
        is_model = len(paths) == 1 and not is_workspace(paths[0])
        return is_model and self.commands["compare-model"].isEnabled()

    def closeEvent(self, event: QCloseEvent) -> None:
        settings.set_layout("window", self.saveGeometry())
        self._save_layout()
        for tab in self.all_tabs():
            tab.shutdown()
        super().closeEvent(event)
