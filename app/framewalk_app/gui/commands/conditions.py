"""When commands apply."""

from framewalk.graph import Site
from framewalk_app.gui.commands.command import Context


def has_tab(context: Context) -> bool:
    return context.tab is not None


def has_model(context: Context) -> bool:
    return context.tab is not None and context.tab.view is not None


def is_converted(context: Context) -> bool:
    """Whether the model is a TensorFlow Lite or an ONNX file."""
    return has_model(context) and context.session.model.file.converted is not None


def is_running(context: Context) -> bool:
    return has_model(context) and context.session.runs.is_busy


def is_idle(context: Context) -> bool:
    return has_model(context) and not context.session.runs.is_busy


def has_run(context: Context) -> bool:
    """Whether there is a debugger, and it is free to be read."""
    return has_model(context) and context.session.run is not None


def has_node(context: Context) -> bool:
    return has_model(context) and context.session.selection.node is not None


def has_tensor(context: Context) -> bool:
    return has_model(context) and context.session.selection.tensor is not None


def selected_site(context: Context) -> Site | None:
    return context.session.selection.site if has_model(context) else None
