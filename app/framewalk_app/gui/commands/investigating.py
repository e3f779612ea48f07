"""The commands that ask why, watch a tensor, or try another value."""

from functools import partial
from typing import TYPE_CHECKING

from framewalk.debug.viewing.watches import watch_for
from framewalk_app.gui.actions import Command
from framewalk_app.gui.commands.conditions import has_model, has_run, has_tensor
from framewalk_app.gui.panels.breakpoint_editor import BreakpointEditor
from framewalk_app.gui.questions import QUESTIONS, Question

if TYPE_CHECKING:
    from framewalk_app.gui.window import MainWindow


def _add_breakpoint(window: "MainWindow") -> None:
    """The selected node's own breakpoint is edited, not doubled."""
    document = window.document
    own = (
        point
        for point in document.breakpoints
        if (point.kind, point.target) == ("node", document.node)
    )
    BreakpointEditor(window.view, document, next(own, None)).open()


def _watch(window: "MainWindow") -> None:
    document = window.document
    document.set_watches(dict.fromkeys([*document.watches, watch_for(str(document.tensor))]))
    document.panel_wanted.emit("watches")


def _ask(question: Question, window: "MainWindow") -> None:
    window.document.ask(question.id)


def _can_ask(question: Question, window: "MainWindow") -> bool:
    return has_model(window) and question.can_ask(window.document)


def _has_what_if(window: "MainWindow") -> bool:
    return has_run(window) and window.document.branches.altered is not None


COMMANDS = (
    Command(
        "add-breakpoint",
        "Breakpoint with a Con&dition…",
        "Debug",
        _add_breakpoint,
        "Shift+F9",
        has_model,
    ),
    Command(
        "watch",
        "Watc&h This Tensor",
        "Debug",
        _watch,
        "Ctrl+Shift+W",
        has_tensor,
        starts_group=True,
    ),
    *(
        Command(
            f"explain-{id}",
            question.title,
            "Debug/Explain",
            partial(_ask, question),
            f"Ctrl+Alt+{number}",
            partial(_can_ask, question),
        )
        for number, (id, question) in enumerate(QUESTIONS.items(), 1)
    ),
    Command(
        "what-if",
        "Change This Value…",
        "Debug/What If",
        lambda w: w.view.areas.focus("what-if"),
        "F2",
        lambda w: has_run(w) and has_tensor(w),
    ),
    Command(
        "switch-run",
        "Switch Between the What-If and the Original",
        "Debug/What If",
        lambda w: w.document.branches.switch(),
        "Shift+F2",
        _has_what_if,
    ),
    Command(
        "discard-what-if",
        "Discard the What-If",
        "Debug/What If",
        lambda w: w.document.branches.discard(),
        "",
        _has_what_if,
    ),
)
