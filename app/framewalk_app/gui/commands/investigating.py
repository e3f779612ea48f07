"""The commands that ask why, watch a tensor, make a note, or try another value."""

from functools import partial

import numpy as np

from framewalk.debug.expressions import watch_for
from framewalk.explain import QUESTIONS
from framewalk.presentation import TensorReading, largest_at
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model, has_node, has_run, has_tensor
from framewalk_app.gui.panels.breakpoint_editor import BreakpointEditor


def _add_breakpoint(context: Context) -> None:
    """The selected node's own breakpoint is edited, not doubled."""
    document = context.document
    own = (
        point
        for point in document.session.runs.breakpoints
        if (point.kind, point.target) == ("node", document.session.selection.node)
    )
    BreakpointEditor(context.view, document, next(own, None)).open()


def _watch(context: Context) -> None:
    document = context.document
    document.session.watches.set(
        dict.fromkeys(
            [
                *document.session.watches.expressions,
                watch_for(
                    document.session.model.brief_name(str(document.session.selection.tensor))
                ),
            ]
        )
    )
    document.panel_wanted.emit("watches")


def _ask(question: str, context: Context) -> None:
    context.document.ask(question)


def _can_ask(question: str, context: Context) -> bool:
    return has_model(context) and context.session.can_ask(question)


def _ask_what_drives(context: Context) -> None:
    run, tensor = context.session.run, str(context.session.selection.tensor)
    reading = TensorReading.at(run.now, tensor) if run else None
    value = reading.value if reading else None
    context.document.ask_what_drives(
        tensor, largest_at(value) if isinstance(value, np.ndarray) else None
    )


def _has_what_if(context: Context) -> bool:
    return has_run(context) and context.session.what_if.altered is not None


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
    Command(
        "add-note",
        "&Make a Note…",
        "Debug",
        lambda c: c.view.areas.focus("notes"),
        "Ctrl+Shift+N",
        has_node,
    ),
    *(
        Command(
            f"explain-{id}",
            question.title,
            "Debug/Explain",
            partial(_ask, id),
            f"Ctrl+Alt+{number}",
            partial(_can_ask, id),
        )
        for number, (id, question) in enumerate(QUESTIONS.items(), 1)
    ),
    Command(
        "what-drives",
        "What drives its largest element?",
        "Debug/Explain",
        _ask_what_drives,
        "Ctrl+Alt+G",
        lambda c: has_run(c) and has_tensor(c),
    ),
    Command(
        "what-if",
        "Change This Value…",
        "Debug/What If",
        lambda c: c.view.areas.focus("what-if"),
        "F2",
        lambda c: has_run(c) and has_tensor(c),
    ),
    Command(
        "switch-run",
        "Switch Between the What-If and the Original",
        "Debug/What If",
        lambda c: c.session.what_if.switch(),
        "Shift+F2",
        _has_what_if,
    ),
    Command(
        "discard-what-if",
        "Discard the What-If",
        "Debug/What If",
        lambda c: c.session.what_if.discard(),
        "",
        _has_what_if,
    ),
)
