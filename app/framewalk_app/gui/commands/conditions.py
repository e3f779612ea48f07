"""When commands apply."""

from typing import TYPE_CHECKING

from framewalk.graph.calls import Site

if TYPE_CHECKING:
    from framewalk_app.gui.window import MainWindow


def has_tab(window: "MainWindow") -> bool:
    return window.tab is not None


def has_model(window: "MainWindow") -> bool:
    return window.tab is not None and window.tab.view is not None


def is_running(window: "MainWindow") -> bool:
    return has_model(window) and window.document.is_running


def is_idle(window: "MainWindow") -> bool:
    return has_model(window) and not window.document.is_running


def has_run(window: "MainWindow") -> bool:
    """Whether there is a debugger, and it is free to be read."""
    return has_model(window) and window.document.debugger is not None


def has_node(window: "MainWindow") -> bool:
    return has_model(window) and window.document.node is not None


def has_tensor(window: "MainWindow") -> bool:
    return has_model(window) and window.document.tensor is not None


def selected_site(window: "MainWindow") -> Site | None:
    return window.document.site(window.document.node or "") if has_node(window) else None
