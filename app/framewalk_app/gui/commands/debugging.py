"""The Debug menu."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from framewalk.debug.breakpoints import Breakpoint
from framewalk.debug.debugger import Debugger
from framewalk.debug.visits import Iteration
from framewalk_app.gui import dialogs
from framewalk_app.gui.actions import Command
from framewalk_app.gui.commands.conditions import has_model, has_node, has_run, is_idle, is_running
from framewalk_app.gui.runs import Move
from framewalk_app.gui.whereabouts import loop_name

if TYPE_CHECKING:
    from framewalk_app.gui.window import MainWindow


def _debugger(window: "MainWindow") -> Debugger | None:
    return window.document.debugger if has_model(window) else None


def _loop(window: "MainWindow") -> Iteration | None:
    debugger = _debugger(window)
    return debugger.now.iteration.loop if debugger else None


def _can_advance(window: "MainWindow") -> bool:
    debugger = _debugger(window)
    return is_idle(window) and (
        debugger is None or not debugger.at_end or window.document.runs.is_stale
    )


def _can_go_back(window: "MainWindow") -> bool:
    debugger = _debugger(window)
    return debugger is not None and debugger.position > 0


def _is_in_frame(window: "MainWindow") -> bool:
    debugger = _debugger(window)
    return debugger is not None and bool(debugger.now.iteration.frames) and not debugger.at_end


def _has_next_iteration(window: "MainWindow") -> bool:
    return _loop(window) is not None and _is_in_frame(window)


def _has_previous_iteration(window: "MainWindow") -> bool:
    loop = _loop(window)
    return loop is not None and loop.number > 0


def _can_stop(window: "MainWindow") -> bool:
    return has_run(window) or (window.tab is not None and bool(window.tab.activity))


def _advance(move: Move) -> "Callable[[MainWindow], None]":
    return lambda window: window.document.runs.advance(move)


def _move(move: Move) -> "Callable[[MainWindow], None]":
    return lambda window: window.document.runs.move(move)


def _run_to_node(window: "MainWindow") -> None:
    path, runs = str(window.document.node), window.document.runs
    (runs.advance if _can_advance(window) else runs.start)(lambda debugger: debugger.run_to(path))


def _go_to_iteration(window: "MainWindow") -> None:
    loop, runs = _loop(window), window.document.runs
    assert loop is not None
    dialogs.ask_number(
        window,
        "Go to an iteration",
        f"Iteration of {loop_name(loop.visit)}, counting from 0:",
        loop.number,
        lambda number: runs.move(lambda debugger: debugger.go_to_iteration(number)),
    )


def _show_current(window: "MainWindow") -> None:
    debugger = _debugger(window)
    if debugger is not None and (step := debugger.now.step):
        window.document.select(step.path)


def _toggle_breakpoint(window: "MainWindow") -> None:
    window.document.toggle_breakpoint(str(window.document.node))


def _toggle_nan_breakpoint(window: "MainWindow") -> None:
    others = [point for point in window.document.breakpoints if point.kind != "nan"]
    window.document.set_breakpoints(
        others if _stops_at_nan(window) else [*others, Breakpoint("nan")]
    )


def _stops_at_nan(window: "MainWindow") -> bool:
    return has_model(window) and any(
        p.kind == "nan" and p.enabled for p in window.document.breakpoints
    )


COMMANDS = (
    Command(
        "run", "&Run or Continue", "Debug", lambda w: w.document.runs.resume(), "F5", is_idle, "run"
    ),
    Command(
        "pause", "&Pause", "Debug", lambda w: w.document.runs.pause(), "F6", is_running, "pause"
    ),
    Command("stop", "&Stop", "Debug", lambda w: w.open_tab.cancel(), "Shift+F5", _can_stop, "stop"),
    Command(
        "restart",
        "Restar&t",
        "Debug",
        lambda w: w.document.runs.start(Debugger.resume),
        "Ctrl+Shift+F5",
        lambda w: has_run(w) or is_running(w),
        "restart",
    ),
    Command(
        "step",
        "St&ep",
        "Debug",
        _advance(Debugger.step_live),
        "F11",
        _can_advance,
        "step",
        starts_group=True,
    ),
    Command(
        "step-over",
        "Step &Over",
        "Debug",
        _advance(Debugger.step_over),
        "F10",
        _can_advance,
        "step-over",
    ),
    Command(
        "step-out",
        "Step O&ut",
        "Debug",
        _move(Debugger.step_out),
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
        lambda w: is_idle(w) and has_node(w),
    ),
    Command(
        "step-back",
        "Step &Back",
        "Debug",
        _move(lambda debugger: debugger.step_live(backwards=True)),
        "F7",
        _can_go_back,
        "step-back",
        starts_group=True,
    ),
    Command(
        "run-back",
        "Run Back&wards",
        "Debug",
        _move(Debugger.resume_back),
        "Shift+F7",
        _can_go_back,
        "run-back",
    ),
    Command(
        "next-iteration",
        "Next &Iteration",
        "Debug",
        _move(Debugger.next_iteration),
        "F8",
        _has_next_iteration,
        "next-iteration",
        starts_group=True,
    ),
    Command(
        "previous-iteration",
        "Pre&vious Iteration",
        "Debug",
        _move(Debugger.previous_iteration),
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
        lambda w: _loop(w) is not None,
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
        lambda w: w.document.set_breakpoints(()),
        "Ctrl+Shift+F9",
        lambda w: has_model(w) and bool(w.document.breakpoints),
    ),
)
