"""The File and Help menus."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from framewalk.errors import FramewalkError
from framewalk.tools.workspace import SUFFIX
from framewalk_app.gui import dialogs, settings
from framewalk_app.gui.actions import Command
from framewalk_app.gui.commands.conditions import has_model, has_tab
from framewalk_app.gui.palette import CommandPalette, ShortcutList
from framewalk_app.gui.text import caption

if TYPE_CHECKING:
    from framewalk_app.gui.window import MainWindow

_MODELS = (
    "Models and workspaces (*.pb *.pbtxt *.meta *.index *.framewalk *tfevents*);;All files (*)"
)
_PICTURES = "Pictures (*.png *.svg *.pdf)"


def _open(window: "MainWindow") -> None:
    if path := dialogs.choose_file(window, "Open a model", _MODELS):
        window.open(path)


def _open_folder(window: "MainWindow") -> None:
    if path := dialogs.choose_folder(window, "Open a SavedModel or checkpoint folder"):
        window.open(path)


def _choose_graph(window: "MainWindow") -> None:
    file, tab = window.document.model.file, window.open_tab
    text = f"This is the graph tagged {', '.join(file.tags)}. Which one should take its place?"
    choices = {caption(", ".join(it)): partial(tab.choose_graph, it) for it in file.other_tags}
    dialogs.offer(window, "Choose a graph", text, choices)


def _save(window: "MainWindow", *, asks: bool = False) -> None:
    keeper = window.open_tab.keeper
    assert keeper is not None
    path: Path | None = keeper.path
    if asks or not keeper.has_file:
        name = keeper.path.with_name(f"{keeper.path.stem}{SUFFIX}")
        path = dialogs.choose_destination(
            window, "Save the workspace", name, f"Workspaces (*{SUFFIX})"
        )
    if path is None:
        return
    if path.suffix.lower() != SUFFIX:  # it would not open again, and it may be the model itself
        dialogs.tell(window, "The workspace was not saved", f"Its name must end in {SUFFIX}.")
        return
    try:
        keeper.save(path)
    except FramewalkError as error:
        dialogs.tell(window, "The workspace was not saved", str(error))
    else:
        settings.add_recent_file(path)


def _export_picture(window: "MainWindow") -> None:
    name = Path(f"{Path(window.open_tab.title).stem}.png")
    if path := dialogs.choose_destination(window, "Export the picture", name, _PICTURES):
        try:
            window.canvas.export(path)
        except FramewalkError as error:
            dialogs.tell(window, "The picture was not exported", str(error))


def _about(window: "MainWindow") -> None:
    text = (
        f"Framewalk {version('framewalk')}\n\n"
        "A debugger for TensorFlow graphs, under the Apache 2.0 licence."
    )
    dialogs.tell(window, "About Framewalk", text, is_warning=False)


COMMANDS = (
    Command("open", "&Open…", "File", _open, "Ctrl+O", icon="open"),
    Command("open-folder", "Open &Folder…", "File", _open_folder, "Ctrl+Shift+O"),
    Command("reload", "Re&load", "File", lambda w: w.open_tab.load(), "Ctrl+R", has_tab),
    Command(
        "choose-graph",
        "Choose a Graph by Its &Tags…",
        "File",
        _choose_graph,
        "",
        lambda w: has_model(w) and bool(w.document.model.file.other_tags),
    ),
    Command("save", "&Save Workspace", "File", _save, "Ctrl+S", has_model, "save"),
    Command(
        "save-as",
        "Save Workspace &As…",
        "File",
        lambda w: _save(w, asks=True),
        "Ctrl+Shift+S",
        has_model,
    ),
    Command("export-picture", "Export &Picture…", "File", _export_picture, "", has_model),
    Command(
        "close",
        "&Close",
        "File",
        lambda w: w.close_tab(w.open_tab),
        "Ctrl+W",
        has_tab,
        starts_group=True,
    ),
    Command("quit", "&Quit", "File", lambda w: w.close(), "Ctrl+Q"),
    Command(
        "palette",
        "&Command Palette…",
        "Help",
        lambda w: CommandPalette(w, w.commands).show(),
        "Ctrl+Shift+P",
        icon="commands",
    ),
    Command(
        "shortcuts",
        "&Keyboard Shortcuts",
        "Help",
        lambda w: ShortcutList(w, w.commands).show(),
        "F1",
    ),
    Command("about", "&About Framewalk", "Help", _about, starts_group=True),
)
