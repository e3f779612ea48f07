"""The commands that cut out a part of the graph, or a step of the run with its inputs."""

import shlex
import threading
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from framewalk.errors import FramewalkError
from framewalk.tools import extract
from framewalk.tools.run_setup import RunSetup
from framewalk_app.gui import dialogs
from framewalk_app.gui.actions import Command
from framewalk_app.gui.commands.conditions import has_model
from framewalk_app.gui.extract_dialog import GRAPHS, ExtractDialog
from framewalk_app.gui.messages import Message
from framewalk_app.gui.worker import Job, checker

if TYPE_CHECKING:
    from framewalk_app.gui.model_view import ModelView
    from framewalk_app.gui.window import MainWindow


def _extract_selection(window: "MainWindow") -> None:
    view, document = window.view, window.document

    def announce(part: extract.Part, path: Path) -> None:
        targets = tuple(name for name in part.outputs if ":" not in name)
        outputs = tuple(name for name in part.outputs if name not in targets)
        _announce(window, view, path, [f"Wrote {path}.", *part.notes], RunSetup(outputs, targets))

    def ask(boundary: extract.Boundary) -> None:
        dialog = ExtractDialog(view, document, boundary)
        dialog.written.connect(announce)
        dialog.open()

    work = partial(extract.boundary_of, document.model.root, view.canvas.selection)
    document.worker.submit(Job("Extracting", work, ask, partial(_refuse, view)))


def _export(reproduce: Callable[..., extract.Reproducer], window: "MainWindow") -> None:
    view, document, debugger = window.view, window.document, window.document.debugger
    path = dialogs.choose_destination(view, "Export a reproducer", Path("reproducer.pb"), GRAPHS)
    if path is None:
        return
    model, cancelled = document.model, threading.Event()

    def work() -> extract.Reproducer:
        extract.check_destination(path, model)
        reproducer = reproduce(debugger, checker(cancelled))
        reproducer.write(path)
        return reproducer

    def announce(reproducer: extract.Reproducer) -> None:
        wrote = f"Wrote {path}, with its inputs beside it in {path.stem}.npz."
        _announce(window, view, path, [wrote, *reproducer.notes], reproducer.setup(path))
        document.log(Message(shlex.join(["framewalk", *reproducer.arguments(path)]), "result"))

    refuse = partial(_refuse, view)
    document.worker.submit(
        Job("Exporting", work, announce, refuse, uses_debugger=True, cancelled=cancelled)
    )


def _refuse(view: "ModelView", error: FramewalkError) -> None:
    dialogs.tell(view, "Nothing was written", str(error))


def _announce(
    window: "MainWindow", view: "ModelView", path: Path, lines: Iterable[str], setup: RunSetup
) -> None:
    text = " ".join(lines)
    view.document.report(Message(text))
    dialogs.offer(view, "Open it?", text, {"Open": partial(_open, window, path, setup)})


def _open(window: "MainWindow", path: Path, setup: RunSetup) -> None:
    """Afresh, since a tab that has this file shows what it held before."""
    for stale in (tab for tab in window.all_tabs() if tab.path == path.absolute()):
        window.close_tab(stale)
    tab = window.open(path)

    def set_up() -> None:
        assert tab.view is not None
        tab.view.document.set_setup(setup)

    if tab.view is None:
        tab.opened.connect(set_up, Qt.ConnectionType.SingleShotConnection)
    else:
        set_up()


def _is_at_node(window: "MainWindow") -> bool:
    debugger = window.document.debugger if has_model(window) else None
    return debugger is not None and debugger.position > 0


def _is_in_loop(window: "MainWindow") -> bool:
    debugger = window.document.debugger if has_model(window) else None
    return debugger is not None and extract.current_loop(debugger) is not None


COMMANDS = (
    Command(
        "extract",
        "E&xtract the Selection…",
        "Tools",
        _extract_selection,
        "Ctrl+Shift+X",
        lambda w: has_model(w) and bool(w.canvas.selection),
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
)
