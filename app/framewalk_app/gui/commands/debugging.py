"""The Debug menu."""

from collections.abc import Callable

from framewalk.debug import Breakpoint, Iteration, Run
from framewalk.session import Move
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model, has_node, has_run, is_idle, is_running
from framewalk_app.gui.widgets import dialogs


def _run(context: Context) -> Run | None:
    """The one that a step moves, which is B's while that graph leads."""
    if not has_model(context):
        return None
    link = context.session.comparison.stepped_link
    return link.other_run if link else context.session.run


def _mover(context: Context, own: Callable[[Move], None]) -> Callable[[Move], None]:
    link = context.session.comparison.stepped_link
    return link.move if link else own


def _loop(context: Context) -> Iteration | None:
    run = _run(context)
    return run.now.iteration.loop if run else None


def _can_advance(context: Context) -> bool:
    run = _run(context)
    return is_idle(context) and (run is None or not run.at_end or context.session.runs.is_stale)


def _can_go_back(context: Context) -> bool:
    run = _run(context)
    return run is not None and run.position > 0


def _is_in_frame(context: Context) -> bool:
    run = _run(context)
    return run is not None and bool(run.now.iteration.frames) and not run.at_end


def _has_next_iteration(context: Context) -> bool:
    return _loop(context) is not None and _is_in_frame(context)


def _has_previous_iteration(context: Context) -> bool:
    loop = _loop(context)
    return loop is not None and loop.number > 0


def _can_stop(context: Context) -> bool:
    return has_run(context) or (context.tab is not None and bool(context.tab.activity))


def _advance(move: Move) -> Callable[[Context], None]:
    return lambda context: _mover(context, context.session.runs.advance)(move)


def _move(move: Move) -> Callable[[Context], None]:
    return lambda context: _mover(context, context.session.runs.move)(move)


def _run_to_node(context: Context) -> None:
    path, runs = str(context.session.selection.node), context.session.runs
    (runs.advance if _can_advance(context) else runs.start)(lambda run: run.run_to(path))


def _go_to_iteration(context: Context) -> None:
    loop = _loop(context)
    assert loop is not None
    dialogs.ask_number(
        context.parent,
        "Go to an iteration",
        f"Iteration of {loop.visit.title}, counting from 0:",
        loop.number,
        lambda number: _move(lambda run: run.go_to_iteration(number))(context),
    )


def _show_current(context: Context) -> None:
    run, link = _run(context), context.session.comparison.stepped_link
    if run is not None and (step := run.now.step):
        (link or context.session.selection).select(step.path)


def _toggle_breakpoint(context: Context) -> None:
    context.session.runs.toggle_breakpoint(str(context.session.selection.node))


def _toggle_nan_breakpoint(context: Context) -> None:
    others = [point for point in context.session.runs.breakpoints if point.kind != "nan"]
    context.session.runs.set_breakpoints(
        others if _stops_at_nan(context) else [*others, Breakpoint("nan")]
    )


def _stops_at_nan(context: Context) -> bool:
    return has_model(context) and any(
        p.kind == "nan" and p.enabled for p in context.session.runs.breakpoints
    )


COMMANDS = (
    Command(
        "run", "&Run or Continue", "Debug", lambda c: c.session.runs.resume(), "F5", is_idle, "run"
    ),
    Command(
        "pause", "&Pause", "Debug", lambda c: c.session.runs.pause(), "F6", is_running, "pause"
    ),
    Command("stop", "&Stop", "Debug", lambda c: c.open_tab.cancel(), "Shift+F5", _can_stop, "stop"),
    Command(
        "restart",
        "Restar&t",
        "Debug",
        lambda c: c.session.runs.start(Run.resume),
        "Ctrl+Shift+F5",
        lambda c: has_run(c) or is_running(c),
        "restart",
    ),
    Command(
        "step",
        "St&ep",
        "Debug",
        _advance(Run.step_live),
        "F11",
        _can_advance,
        "step",
        starts_group=True,
    ),
    Command(
        "step-over",
        "Step &Over",
        "Debug",
        _advance(Run.step_over),
        "F10",
        _can_advance,
        "step-over",
    ),
    Command(
        "step-over-layer",
        "Step Over a &Layer",
        "Debug",
        lambda c: c.session.runs.step_over_layer(),
        "Alt+F10",
        _can_advance,
    ),
    Command(
        "step-out",
        "Step O&ut",
        "Debug",
        _move(Run.step_out),
        "Shift+F11",
        _is_in_frame,
        "step-out",
    ),
    Command(
        "run-to",
        "Run to This &Node",
        "Debug",
        _run_to_node,
        "Ctrl+F10",
        lambda c: is_idle(c) and has_node(c),
    ),
    Command(
        "step-back",
        "Step &Back",
        "Debug",
        _move(lambda run: run.step_live(backwards=True)),
        "F7",
        _can_go_back,
        "step-back",
        starts_group=True,
    ),
    Command(
        "run-back",
        "Run Back&wards",
        "Debug",
        _move(Run.resume_back),
        "Shift+F7",
        _can_go_back,
        "run-back",
    ),
    Command(
        "next-iteration",
        "Next &Iteration",
        "Debug",
        _move(Run.next_iteration),
        "F8",
        _has_next_iteration,
        "next-iteration",
        starts_group=True,
    ),
    Command(
        "previous-iteration",
        "Pre&vious Iteration",
        "Debug",
        _move(Run.previous_iteration),
        "Shift+F8",
        _has_previous_iteration,
        "previous-iteration",
    ),
    Command(
        "go-to-iteration",
        "&Go to Iteration…",
        "Debug",
        _go_to_iteration,
        "Ctrl+G",
        lambda c: _loop(c) is not None,
    ),
    Command(
        "show-current", "Show the &Current Node", "Debug", _show_current, "Ctrl+.", _can_go_back
    ),
    Command(
        "toggle-breakpoint",
        "Toggle Brea&kpoint",
        "Debug",
        _toggle_breakpoint,
        "F9",
        has_node,
        "breakpoint",
        starts_group=True,
    ),
    Command(
        "stop-at-nan",
        "Stop at a New NaN or In&finity",
        "Debug",
        _toggle_nan_breakpoint,
        "",
        has_model,
        checked=_stops_at_nan,
    ),
    Command(
        "clear-breakpoints",
        "Remove &All Breakpoints",
        "Debug",
        lambda c: c.session.runs.set_breakpoints(()),
        "Ctrl+Shift+F9",
        lambda c: has_model(c) and bool(c.session.runs.breakpoints),
    ),
)
