"""The table of commands. A record here gives one its menu item, shortcut and palette entry."""

from framewalk_app.gui.commands import (
    checking,
    debugging,
    editing,
    extracting,
    files,
    graph,
    investigating,
    kernels,
    viewing,
)
from framewalk_app.gui.panels.catalogue import PANELS

COMMANDS = (
    *files.COMMANDS,
    *editing.COMMANDS,
    *viewing.COMMANDS,
    *graph.COMMANDS,
    *debugging.COMMANDS,
    *investigating.COMMANDS,
    *extracting.COMMANDS,
    *checking.COMMANDS,
    *kernels.COMMANDS,
)

# By id, with the label to show beside the icon. An empty id is a separator.
TOOLBAR = (
    ("open", "Open"),
    ("show-inputs", "Inputs"),
    ("", ""),
    ("run", "Run"),
    ("pause", ""),
    ("stop", ""),
    ("restart", ""),
    ("", ""),
    ("step-back", "Back"),
    ("step", "Step"),
    ("step-over", "Over"),
    ("step-out", "Out"),
    ("", ""),
    ("previous-iteration", "Previous"),
    ("next-iteration", "Next iteration"),
    ("", ""),
    ("toggle-breakpoint", ""),
    ("fit", ""),
    ("show-search", ""),
    ("palette", ""),
)

PANEL_LIST = (*(f"show-{record.id}" for record in PANELS), "", "reset-layout")
# In the menu of a panel's title bar, under the panels of its group.
PANEL_MENU = (
    *("split-panel", "join-panel", "move-left", "move-right", "move-bottom", ""),
    *("float-panel", "maximise", "close-panel"),
)

# The canvas's context menus, which leave out what does not apply.
NODE_MENU = (
    *("toggle-breakpoint", "add-breakpoint", "run-to", ""),
    *("watch", "add-note", "what-if", "explain-origin", "explain-nan", "explain-dead", ""),
    *("toggle-input", "toggle-output", "toggle-stand-in", ""),
    *("set-value", "bypass", "set-shape", "keep-value", ""),
    *("why-shape", "copy-name", "extract", ""),
    *("highlight-upstream", "highlight-downstream", "highlight-between"),
    *("isolate-upstream", "isolate-downstream", "isolate-between", "clear-trace"),
)
CANVAS_MENU = ("fit", "expand-all", "collapse-all", "clear-trace", "", "export-picture")
