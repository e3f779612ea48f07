"""The commands that cut out a part of the graph, or a step of the run with its inputs."""

import shlex
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt

from framewalk import extract
from framewalk.errors import FramewalkError
from framewalk.session import Job, Message
from framewalk.session.setup import InputSource, RunSetup
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model
from framewalk_app.gui.commands.extract_dialog import ExtractDialog, choose_file
from framewalk_app.gui.commands.reduce_dialog import ReduceDialog
from framewalk_app.gui.tabs.model_tab import ModelTab
from framewalk_app.gui.tabs.model_view import ModelView
from framewalk_app.gui.widgets import dialogs


def _extract_selection(context: Context) -> None:
    view, document = context.view, context.document

    def announce(part: extract.Part, path: Path) -> None:
        setup = RunSetup(tuple(it for it in part.outputs if it not in part.targets), part.targets)
        _announce(context, view, path, [f"Wrote {path}.", *part.notes], setup)

    def ask(boundary: extract.Boundary) -> None:
        dialog = ExtractDialog(view, document, boundary)
        dialog.written.connect(announce)
        dialog.open()

    work = partial(extract.boundary_of, document.session.model.root, view.canvas.selection)
    document.worker.submit(Job("Extracting", work, ask, partial(_refuse, view)))


def _export(reproduce: Callable[..., extract.Reproducer], context: Context) -> None:
    view, document, run = context.view, context.document, context.session.run
    model = context.session.model
    path = choose_file(view, "Export a reproducer", "reproducer", model)
    if path is None:
        return

    def work() -> extract.Reproducer:
        extract.check_destination(path, model)
        reproducer = reproduce(run, model.file.converted)
        reproducer.write(path)
        return reproducer

    def announce(reproducer: extract.Reproducer) -> None:
        wrote = f"Wrote {path}, with its inputs beside it in {path.stem}.npz."
        source = InputSource("file", path=extract.inputs_file(path))
        setup = RunSetup(reproducer.fetches, inputs=dict.fromkeys(reproducer.feeds, source))
        _announce(context, view, path, [wrote, *reproducer.notes], setup)
        document.session.events.log(
            Message(shlex.join(["framewalk", *reproducer.arguments(path)]), "result")
        )

    refuse = partial(_refuse, view)
    document.worker.submit(Job("Exporting", work, announce, refuse, uses_run=True))


def _reduce(context: Context) -> None:
    dialog = ReduceDialog(context.view, context.session.model)
    dialog.open_asked.connect(partial(_open_afresh, context))
    dialog.show()


def _refuse(view: ModelView, error: FramewalkError) -> None:
    dialogs.tell(view, "Nothing was written", str(error))


def _announce(
    context: Context, view: ModelView, path: Path, lines: Iterable[str], setup: RunSetup
) -> None:
    text = " ".join(lines)
    view.document.session.events.alert(Message(text))
    dialogs.offer(view, "Open it?", text, {"Open": partial(_open, context, path, setup)})


def _open_afresh(context: Context, path: Path) -> ModelTab:
    """A tab that has this file shows what it held before."""
    for stale in (tab for tab in context.shell.all_tabs() if tab.path == path.absolute()):
        context.shell.close_tab(stale)
    return context.shell.open(path)


def _open(context: Context, path: Path, setup: RunSetup) -> None:
    tab = _open_afresh(context, path)

    def set_up() -> None:
        assert tab.view is not None
        tab.view.document.session.inputs.set_setup(setup)

    if tab.view is None:
        tab.opened.connect(set_up, Qt.ConnectionType.SingleShotConnection)
    else:
        set_up()


def _is_at_node(context: Context) -> bool:
    run = context.session.run if has_model(context) else None
    return run is not None and run.position > 0


def _is_in_loop(context: Context) -> bool:
    run = context.session.run if has_model(context) else None
    return run is not None and extract.current_loop(run) is not None


COMMANDS = (
    Command(
        "extract",
        "E&xtract the Selection…",
        "Tools",
        _extract_selection,
        "Ctrl+Shift+X",
        lambda c: has_model(c) and bool(c.canvas.selection),
        starts_group=True,
    ),
    Command(
        "export-node",
        "Export the Current &Node with Its Inputs…",
        "Tools",
        partial(_export, extract.reproduce_node),
        enabled=_is_at_node,
    ),
    Command(
        "export-loop",
        "Export the Current &Loop with Its Inputs…",
        "Tools",
        partial(_export, extract.reproduce_loop),
        enabled=_is_in_loop,
    ),
    Command("reduce", "&Reduce While a Command Fails…", "Tools", _reduce, enabled=has_model),
)
