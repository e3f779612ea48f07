"""The Graph menu: what can be done with the selected node."""

from typing import TYPE_CHECKING

from PySide6.QtGui import QGuiApplication

from framewalk.graph.nodes import EXITS, MERGES, PLACEHOLDERS, SWITCHES
from framewalk_app.gui.actions import Command
from framewalk_app.gui.canvas import Trace
from framewalk_app.gui.commands.conditions import has_model, has_node, has_tensor, selected_site
from framewalk_app.gui.panels.inspector import InspectorPanel

if TYPE_CHECKING:
    from framewalk_app.gui.window import MainWindow


def _is_top_level(window: "MainWindow") -> bool:
    site = selected_site(window)
    return site is not None and window.document.model.requests.is_top_level(site)


def _is_computed(window: "MainWindow") -> bool:
    site = selected_site(window)
    return site is not None and has_tensor(window) and site.node.op not in PLACEHOLDERS


def _can_stand_in(window: "MainWindow") -> bool:
    site = selected_site(window)
    return (
        site is not None and _is_computed(window) and site.node.op not in EXITS | MERGES | SWITCHES
    )


def _is_input(window: "MainWindow") -> bool:
    return has_tensor(window) and window.document.tensor in window.document.setup.chosen_inputs(
        window.document.graph
    )


def _has_stand_in(window: "MainWindow") -> bool:
    return has_tensor(window) and window.document.tensor in window.document.setup.stand_ins


def _is_fetched(window: "MainWindow") -> bool:
    if not has_node(window):
        return False
    document = window.document
    return document.tensor in document.setup.outputs or document.node in document.setup.targets


def _toggle_source(window: "MainWindow", *, is_stand_in: bool) -> None:
    document, tensor = window.document, str(window.document.tensor)
    if (_has_stand_in if is_stand_in else _is_input)(window):
        document.set_source(tensor, None, is_stand_in=is_stand_in)
    else:
        document.ask_for_value(tensor, is_stand_in=is_stand_in)


def _toggle_output(window: "MainWindow") -> None:
    document = window.document
    document.set_fetched(str(document.tensor or document.node), not _is_fetched(window))
    document.panel_wanted.emit("inputs")


def _explain_shape(window: "MainWindow") -> None:
    inspector = window.view.areas.panel("inspector")
    assert isinstance(inspector, InspectorPanel)
    inspector.explain_shape(window.document.tensor)
    window.view.areas.bring_forward("inspector")


def _copy_name(window: "MainWindow") -> None:
    QGuiApplication.clipboard().setText(str(window.document.tensor or window.document.node))


def _tracing(kind: Trace, *, isolates: bool) -> Command:
    verb = "isolate" if isolates else "highlight"
    return Command(
        f"{verb}-{kind.name.lower()}",
        f"{verb} {kind.value}".title(),
        "Graph",
        lambda w: w.canvas.isolate(kind) if isolates else w.canvas.highlight(kind),
        enabled=lambda w: has_model(w) and w.canvas.can_trace(kind),
        starts_group=kind is Trace.UPSTREAM,
    )


COMMANDS = (
    Command(
        "toggle-input",
        "Use as an &Input",
        "Graph",
        lambda w: _toggle_source(w, is_stand_in=False),
        "Ctrl+Alt+I",
        lambda w: _is_top_level(w) and _is_computed(w),
        checked=_is_input,
    ),
    Command(
        "toggle-output",
        "Use as an &Output",
        "Graph",
        _toggle_output,
        "Ctrl+Alt+O",
        _is_top_level,
        checked=_is_fetched,
    ),
    Command(
        "toggle-stand-in",
        "Give It a &Stand-in",
        "Graph",
        lambda w: _toggle_source(w, is_stand_in=True),
        "",
        _can_stand_in,
        checked=_has_stand_in,
    ),
    Command(
        "why-shape",
        "&Why This Shape?",
        "Graph",
        _explain_shape,
        "Ctrl+Shift+Y",
        has_tensor,
        starts_group=True,
    ),
    Command("copy-name", "&Copy Its Name", "Graph", _copy_name, "Ctrl+Shift+C", has_node),
    *(_tracing(kind, isolates=isolates) for isolates in (False, True) for kind in Trace),
    Command(
        "clear-trace",
        "Show the Whole &Graph",
        "Graph",
        lambda w: w.canvas.clear_trace(),
        "",
        lambda w: has_model(w) and w.canvas.is_tracing,
    ),
    Command(
        "check",
        "Chec&k the Graph",
        "Graph",
        lambda w: w.document.analyse(),
        "",
        has_model,
        starts_group=True,
    ),
)
