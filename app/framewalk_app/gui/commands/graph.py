"""The Graph menu: what can be done with the selected node."""

from PySide6.QtGui import QGuiApplication

from framewalk.graph import Role
from framewalk_app.gui.canvas import Trace
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model, has_node, has_tensor, selected_site
from framewalk_app.gui.panels.inspector import InspectorPanel


def _runs_once(context: Context) -> bool:
    site = selected_site(context)
    return site is not None and context.session.model.requests.runs_once(site)


def _is_computed(context: Context) -> bool:
    site = selected_site(context)
    return site is not None and has_tensor(context) and site.node.role is not Role.INPUT


def _can_stand_in(context: Context) -> bool:
    site = selected_site(context)
    return (
        site is not None
        and _is_computed(context)
        and site.node.role not in (Role.EXIT, Role.MERGE, Role.SWITCH)
    )


def _is_input(context: Context) -> bool:
    return has_tensor(
        context
    ) and context.session.selection.tensor in context.session.inputs.setup.chosen_inputs(
        context.session.model.graph
    )


def _has_stand_in(context: Context) -> bool:
    return (
        has_tensor(context)
        and context.session.selection.tensor in context.session.inputs.setup.stand_ins
    )


def _is_fetched(context: Context) -> bool:
    if not has_node(context):
        return False
    document = context.document
    return (
        document.session.selection.tensor in document.session.inputs.setup.outputs
        or document.session.selection.node in document.session.inputs.setup.targets
    )


def _toggle_source(context: Context, *, is_stand_in: bool) -> None:
    document, tensor = context.document, str(context.session.selection.tensor)
    if (_has_stand_in if is_stand_in else _is_input)(context):
        document.session.inputs.set_source(tensor, None, is_stand_in=is_stand_in)
    else:
        document.session.inputs.ask_for_value(tensor, is_stand_in=is_stand_in)


def _toggle_output(context: Context) -> None:
    document = context.document
    document.session.inputs.set_fetched(
        str(document.session.selection.tensor or document.session.selection.node),
        not _is_fetched(context),
    )
    document.panel_wanted.emit("inputs")


def _explain_shape(context: Context) -> None:
    inspector = context.view.areas.panel("inspector")
    assert isinstance(inspector, InspectorPanel)
    inspector.explain_shape(context.session.selection.tensor)
    context.view.areas.bring_forward("inspector")


def _copy_name(context: Context) -> None:
    QGuiApplication.clipboard().setText(
        str(context.session.selection.tensor or context.session.selection.node)
    )


def _tracing(kind: Trace, *, isolates: bool) -> Command:
    verb = "isolate" if isolates else "highlight"
    return Command(
        f"{verb}-{kind.name.lower()}",
        f"{verb} {kind.value}".title(),
        "Graph",
        lambda c: c.canvas.isolate(kind) if isolates else c.canvas.highlight(kind),
        enabled=lambda c: has_model(c) and c.canvas.can_trace(kind),
        starts_group=kind is Trace.UPSTREAM,
    )


COMMANDS = (
    Command(
        "toggle-input",
        "Use as an &Input",
        "Graph",
        lambda c: _toggle_source(c, is_stand_in=False),
        "Ctrl+Alt+I",
        lambda c: _runs_once(c) and _is_computed(c),
        checked=_is_input,
    ),
    Command(
        "toggle-output",
        "Use as an &Output",
        "Graph",
        _toggle_output,
        "Ctrl+Alt+O",
        _runs_once,
        checked=_is_fetched,
    ),
    Command(
        "toggle-stand-in",
        "Give It a &Stand-in",
        "Graph",
        lambda c: _toggle_source(c, is_stand_in=True),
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
        lambda c: c.canvas.clear_trace(),
        "",
        lambda c: has_model(c) and c.canvas.is_tracing,
    ),
    Command(
        "check",
        "Chec&k the Graph",
        "Graph",
        lambda c: c.session.analysis.refresh(),
        "",
        has_model,
        starts_group=True,
    ),
)
