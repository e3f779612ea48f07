"""The File and Help menus."""

from functools import partial
from importlib.metadata import version
from pathlib import Path

from framewalk.errors import FramewalkError
from framewalk.session import Job, Message
from framewalk.session.workspaces import SUFFIX
from framewalk_app.gui import settings
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model, has_tab, is_idle
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.text import caption

_MODELS = f"Models and workspaces ({dialogs.MODEL_FILES} *{SUFFIX});;All files (*)"
_PAGES = "Web pages (*.html)"
_PICTURES = "Pictures (*.png *.svg *.pdf)"


def _open(context: Context) -> None:
    if path := dialogs.choose_file(context.parent, "Open a model", _MODELS):
        context.shell.open(path)


def _open_folder(context: Context) -> None:
    if path := dialogs.choose_folder(context.parent, "Open a model's folder"):
        context.shell.open(path)


def _choose_graph(context: Context) -> None:
    file, tab = context.session.model.file, context.open_tab
    text = f"This is the graph tagged {', '.join(file.tags)}. Which one should take its place?"
    choices = {caption(", ".join(it)): partial(tab.choose_graph, it) for it in file.other_tags}
    dialogs.offer(context.parent, "Choose a graph", text, choices)


def _save(context: Context, *, asks: bool = False) -> None:
    store = context.open_tab.store
    assert store is not None
    path: Path | None = store.path
    if asks or not store.has_file:
        name = store.path.with_name(f"{store.path.stem}{SUFFIX}")
        path = dialogs.choose_destination(
            context.parent, "Save the workspace", name, f"Workspaces (*{SUFFIX})"
        )
    if path is None:
        return
    if path.suffix.lower() != SUFFIX:  # it would not open again, and it may be the model itself
        dialogs.tell(
            context.parent, "The workspace was not saved", f"Its name must end in {SUFFIX}."
        )
    elif path == store.path and not asks and store.has_changed_on_disk:
        text = f"Something else has changed {path.name} since it was opened or saved here."
        choices = {
            "Save &As…": partial(_save, context, asks=True),
            "&Overwrite": partial(_write, context, path),
        }
        dialogs.offer(context.parent, "Overwrite the workspace?", text, choices)
    else:
        _write(context, path)


def _write(context: Context, path: Path) -> None:
    try:
        context.open_tab.save(path)
    except FramewalkError as error:
        dialogs.tell(context.parent, "The workspace was not saved", str(error))
    else:
        settings.add_recent_file(path)


def _export_picture(context: Context) -> None:
    def refuse(error: FramewalkError) -> None:
        dialogs.tell(context.parent, "The picture was not exported", str(error))

    def announce(_: None) -> None:
        context.session.events.alert(Message(f"Wrote {path}."))

    name = Path(f"{Path(context.open_tab.title).stem}.png")
    if path := dialogs.choose_destination(context.parent, "Export the picture", name, _PICTURES):
        try:
            picture = context.canvas.draw(path)
        except FramewalkError as error:
            refuse(error)
        else:
            context.session.scheduler.submit(Job("Exporting", picture.write, announce, refuse))


def _export_report(context: Context) -> None:
    def refuse(error: FramewalkError) -> None:
        dialogs.tell(context.parent, "The report was not exported", str(error))

    def announce(_: None) -> None:
        session.events.alert(Message(f"Wrote {path}."))

    session, name = context.session, Path(f"{Path(context.open_tab.title).stem}.html")
    if path := dialogs.choose_destination(context.parent, "Export a report", name, _PAGES):
        write = partial(session.report(context.canvas.open_groups).write, path)
        session.scheduler.submit(Job("Exporting", write, announce, refuse, uses_run=True))


def _about(context: Context) -> None:
    text = (
        f"Framewalk {version('framewalk')}\n\n"
        "A debugger for TensorFlow graphs and their conversions, under the Apache 2.0 licence."
    )
    dialogs.tell(context.parent, "About Framewalk", text, is_warning=False)


COMMANDS = (
    Command("open", "&Open…", "File", _open, "Ctrl+O", icon="open"),
    Command("open-folder", "Open &Folder…", "File", _open_folder, "Ctrl+Shift+O"),
    Command("reload", "Re&load", "File", lambda c: c.open_tab.load(), "Ctrl+R", has_tab),
    Command(
        "choose-graph",
        "Choose a Graph by Its &Tags…",
        "File",
        _choose_graph,
        "",
        lambda c: has_model(c) and bool(c.session.model.file.other_tags),
    ),
    Command("save", "&Save Workspace", "File", _save, "Ctrl+S", has_model, "save"),
    Command(
        "save-as",
        "Save Workspace &As…",
        "File",
        lambda c: _save(c, asks=True),
        "Ctrl+Shift+S",
        has_model,
    ),
    Command("export-picture", "Export &Picture…", "File", _export_picture, "", has_model),
    Command("export-report", "E&xport Report…", "File", _export_report, "", is_idle),
    Command(
        "close",
        "&Close",
        "File",
        lambda c: c.shell.close_tab(c.open_tab),
        "Ctrl+W",
        has_tab,
        starts_group=True,
    ),
    Command("quit", "&Quit", "File", lambda c: c.parent.close(), "Ctrl+Q"),
    Command(
        "palette",
        "&Command Palette…",
        "Help",
        lambda c: c.shell.show_palette(),
        "Ctrl+Shift+P",
        icon="commands",
    ),
    Command(
        "shortcuts",
        "&Keyboard Shortcuts",
        "Help",
        lambda c: c.shell.show_shortcuts(),
        "F1",
    ),
    Command("about", "&About Framewalk", "Help", _about, starts_group=True),
)
