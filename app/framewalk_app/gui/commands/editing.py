"""The Edit menu: changing the model, and saving the result as a new file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from framewalk import edit
from framewalk.errors import FramewalkError, UsageError
from framewalk.graph import Role, Site, format_shape
from framewalk.presentation.graphs import attribute_texts
from framewalk.presentation.text import literal_text
from framewalk.session.setup import parse_shape
from framewalk_app.gui import settings
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import (
    has_model,
    has_node,
    has_tensor,
    is_converted,
    selected_site,
)
from framewalk_app.gui.tabs.loading import known_as
from framewalk_app.gui.widgets import dialogs


def _site(context: Context) -> Site:
    site = selected_site(context)
    assert site is not None
    return site


def _name(context: Context) -> str:
    return context.session.model.naming.name(str(context.session.selection.name))


def _guarded(context: Context, act: Callable[[], object]) -> None:
    try:
        act()
    except FramewalkError as error:
        text = context.session.model.naming.in_text(str(error))
        dialogs.tell(context.parent, "The model was not changed", text)


def _ask(
    context: Context, title: str, prompt: str, text: str, make: Callable[[str], edit.Edit]
) -> None:
    editing = context.session.editing

    def accept(typed: str) -> None:
        editing.typed[title, prompt] = typed
        _guarded(context, lambda: editing.add(make(typed)))

    dialogs.ask_text(context.view, title, prompt, editing.typed.get((title, prompt), text), accept)


def _set_value(context: Context) -> None:
    session, tensor = context.session, str(context.session.selection.tensor)
    model, site = session.model, _site(context)
    is_input = site.node.role in (Role.INPUT, Role.INPUT_WITH_DEFAULT)
    effect = "It becomes a constant, and dead branches are dropped. " * is_input
    like = edit.type_of_value(model, tensor)
    can_fill = like.shape and all(isinstance(size, int) for size in like.shape)
    filling = ", or one number to fill it" if can_fill else ""
    prompt = f"{_name(context)} is {like.label}. {effect}Type a literal{filling}:"
    now = literal_text(session.analysis.constant(tensor))
    _ask(
        context,
        "Set a value",
        prompt,
        now,
        lambda it: edit.set_value(model, tensor, edit.EditValue(it)),
    )


def _set_attribute(context: Context) -> None:
    site = _site(context)
    stated = [f"{name} = {text[:40]}" for name, text, _ in attribute_texts(site.node)]

    def make(typed: str) -> edit.Edit:
        name, sign, text = map(str.strip, typed.partition("="))
        if not (name and sign):
            raise UsageError("Type a name, = and a value, such as padding = SAME.")
        return edit.SetAttribute(site.path, name, text or None)

    prompt = "\n".join([*stated[:20], "", "Type NAME = VALUE, or NAME = to remove one:"])
    _ask(context, f"Set an attribute of {_name(context)}", prompt, "", make)


def _set_shape(context: Context) -> None:
    site = _site(context)

    def make(typed: str) -> edit.Edit:
        sizes = (size if isinstance(size, int) else None for size in parse_shape(typed))
        return edit.SetInputShape(site.path, tuple(sizes))

    prompt = f"The shape of {_name(context)}, with ? for an open axis. Sizes after it follow:"
    now = format_shape(site.node.declared_shape).strip("[]")
    _ask(context, "Change an input's shape", prompt, now, make)


def _rename(context: Context) -> None:
    tensor, name = str(context.session.selection.tensor), _name(context)
    rename = partial(edit.RenameOutput, tensor)
    _ask(
        context, "Rename an output", f"A new name for {name}:", name, lambda it: rename(it.strip())
    )


def _keep(context: Context) -> None:
    tensor = str(context.session.selection.tensor)
    _guarded(context, lambda: context.session.editing.keep_trial_value(tensor))


def _save(context: Context, suffix: str) -> None:
    view, stem = context.view, known_as(context.session.model.file.path or Path("model")).stem
    title = "Save as a frozen graph" if suffix else "Name the SavedModel's new folder"
    filters = "Graphs (*.pb *.pbtxt)" if suffix else "All files (*)"
    path = dialogs.choose_destination(view, title, Path(f"{stem}-edited{suffix}"), filters)
    if path is None:
        return

    def announce(report: edit.SaveReport) -> None:
        choices = {"Open": partial(context.shell.open, path)}
        dialogs.offer(view, "Open it?", f"Saved {path}.\n\n{report}", choices)

    def refuse(error: FramewalkError) -> None:
        dialogs.tell(view, "Nothing was written", str(error))

    context.session.editing.save(path, flatten=settings.flattens(), saved=announce, failed=refuse)


def _is_input(context: Context) -> bool:
    site = selected_site(context)
    return site is not None and site.node.role in (Role.INPUT, Role.INPUT_WITH_DEFAULT)


def _is_output(context: Context) -> bool:
    return has_tensor(context) and (
        context.session.selection.tensor in context.session.inputs.setup.outputs
    )


def _has_trial_value(context: Context) -> bool:
    return has_tensor(context) and context.session.editing.has_trial_value(
        str(context.session.selection.tensor)
    )


def _for_tensorflow(command: Command) -> Command:
    def is_enabled(context: Context) -> bool:
        return command.enabled(context) and not is_converted(context)

    return replace(command, enabled=is_enabled)


_COMMANDS = (
    Command(
        "undo-edit",
        "&Undo the Last Edit",
        "Edit",
        lambda c: c.session.editing.undo(),
        "Ctrl+Z",
        lambda c: has_model(c) and bool(c.session.editing.edits),
    ),
    Command(
        "redo-edit",
        "&Redo",
        "Edit",
        lambda c: c.session.editing.redo(),
        "Ctrl+Shift+Z",
        lambda c: has_model(c) and c.session.editing.can_redo,
    ),
    Command(
        "set-value",
        "Set Its &Value…",
        "Edit",
        lambda c: _guarded(c, partial(_set_value, c)),
        "Ctrl+E",
        has_tensor,
        starts_group=True,
    ),
    Command("set-attribute", "Set an &Attribute…", "Edit", _set_attribute, "", has_node),
    Command(
        "bypass",
        "&Bypass It",
        "Edit",
        lambda c: c.session.editing.add(edit.Bypass(_site(c).path)),
        "",
        lambda c: has_tensor(c) and bool(_site(c).node.inputs),
    ),
    Command("set-shape", "Change the Input's S&hape…", "Edit", _set_shape, "", _is_input),
    Command("keep-value", "&Keep Its Stand-in or What-if", "Edit", _keep, "", _has_trial_value),
    Command("rename-output", "Re&name the Output…", "Edit", _rename, "", _is_output),
    Command(
        "save-model",
        "Save as a &SavedModel…",
        "Edit",
        partial(_save, suffix=""),
        "",
        has_model,
        starts_group=True,
    ),
    Command(
        "save-frozen",
        "Save as a &Frozen Graph…",
        "Edit",
        partial(_save, suffix=".pb"),
        "",
        has_model,
    ),
    Command(
        "flatten",
        "F&latten When Saving",
        "Edit",
        lambda _: settings.set_flattens(not settings.flattens()),
        checked=lambda _: settings.flattens(),
    ),
)
COMMANDS = tuple(map(_for_tensorflow, _COMMANDS))
