"""What a command is, and the little that it may know of the window."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from PySide6.QtWidgets import QWidget

from framewalk.session import Session
from framewalk_app.gui.canvas import GraphCanvas
from framewalk_app.gui.document import Document
from framewalk_app.gui.tabs.model_tab import ModelTab
from framewalk_app.gui.tabs.model_view import ModelView


class Shell(Protocol):
    """What commands may ask of the main window."""

    def all_tabs(self) -> list[ModelTab]: ...

    def open(self, path: Path) -> ModelTab: ...

    def close_tab(self, tab: ModelTab) -> None: ...

    def turn_tab(self, step: int) -> None: ...

    def set_theme(self, name: str) -> None: ...

    def show_palette(self) -> None: ...

    def show_shortcuts(self) -> None: ...


@dataclass(frozen=True)
class Context:
    """What a command acts on. Its `enabled` must make sure of the parts that its `run` uses."""

    shell: Shell
    parent: QWidget  # for dialogs
    tab: ModelTab | None

    @property
    def open_tab(self) -> ModelTab:
        assert self.tab is not None
        return self.tab

    @property
    def view(self) -> ModelView:
        assert self.open_tab.view is not None
        return self.open_tab.view

    @property
    def canvas(self) -> GraphCanvas:
        return self.view.canvas

    @property
    def front_canvas(self) -> GraphCanvas:
        """Of two graphs side by side, the one that the user has turned to."""
        return self.view.graphs.front

    @property
    def document(self) -> Document:
        return self.view.document

    @property
    def session(self) -> Session:
        return self.view.document.session


@dataclass(frozen=True)
class Command:
    """A menu item, its shortcut and its palette entry."""

    id: str
    title: str
    menu: str  # "Debug", or "View/Theme" for a submenu
    run: Callable[[Context], object]
    shortcut: str = ""  # alternatives are separated by "; "
    enabled: Callable[[Context], bool] = lambda _: True
    icon: str = ""
    checked: Callable[[Context], bool] | None = None
    starts_group: bool = False  # a separator goes above it
    shown: Callable[[Context], bool] = lambda _: True  # False if it is for another format
    retitled: Callable[[Context], str] | None = None  # for the model on show
