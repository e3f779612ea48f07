"""The View and Window menus."""

from collections.abc import Callable

from framewalk_app.gui import settings
from framewalk_app.gui.canvas import Aside, ColourBy, GraphCanvas
from framewalk_app.gui.commands.command import Command, Context
from framewalk_app.gui.commands.conditions import has_model
from framewalk_app.gui.panels.catalogue import PANELS, Area, PanelRecord
from framewalk_app.gui.tabs.docks import PanelDocks


def _on_canvas(
    id: str,
    title: str,
    method: Callable[[GraphCanvas], None],
    keys: str,
    icon: str = "",
    *,
    starts_group: bool = False,
) -> Command:
    return Command(
        id,
        title,
        "View",
        lambda c: method(c.front_canvas),
        keys,
        has_model,
        icon,
        starts_group=starts_group,
    )


def _aside(role: Aside) -> Command:
    return Command(
        f"aside-{role.name.lower()}",
        role.value,
        "View/Set Aside",
        lambda c: c.front_canvas.set_aside(role, role not in c.front_canvas.aside),
        enabled=has_model,
        checked=lambda c: has_model(c) and role in c.front_canvas.aside,
    )


def _colouring(colour_by: ColourBy) -> Command:
    return Command(
        f"colour-by-{colour_by.name.lower()}",
        colour_by.value,
        "View/Colour By",
        lambda c: c.front_canvas.set_colour_by(colour_by),
        enabled=has_model,
        checked=lambda c: has_model(c) and c.front_canvas.colour_by is colour_by,
    )


def _theme(name: str) -> Command:
    return Command(
        f"theme-{name}",
        name.capitalize(),
        "View/Theme",
        lambda c: c.shell.set_theme(name),
        checked=lambda _: settings.theme() == name,
    )


def _panel(record: PanelRecord) -> Command:
    return Command(
        f"show-{record.id}",
        record.title,
        "Window/Panel",
        lambda c: c.view.areas.focus(record.id),
        record.shortcut,
        has_model,
        record.icon,
    )


def _area(area: Area, keys: str) -> Command:
    return Command(
        f"toggle-{area.name.lower()}",
        f"{area.value} Panels",
        "Window",
        lambda c: c.view.areas.toggle(area),
        keys,
        has_model,
        checked=lambda c: has_model(c) and c.view.areas.is_shown(area),
        starts_group=area is Area.LEFT,
    )


def _on_panel(id: str, title: str, act: Callable[[PanelDocks, str], None], keys: str) -> Command:
    def run(context: Context) -> None:
        if panel := context.view.areas.active:
            act(context.view.areas, panel)

    return Command(id, title, "Window", run, keys, has_model, starts_group=id == "split-panel")


def _move(area: Area, keys: str) -> Command:
    name = area.name.lower()
    title = f"Move the Panel to the {area.value}"
    return _on_panel(f"move-{name}", title, lambda docks, id: docks.move_to(id, area), keys)


def _has_tabs(context: Context) -> bool:
    return len(context.shell.all_tabs()) > 1


COMMANDS = (
    _on_canvas("fit", "&Fit the Graph", GraphCanvas.fit, "Ctrl+0", "fit"),
    _on_canvas("zoom-in", "Zoom &In", GraphCanvas.zoom_in, "Ctrl+=; Ctrl++"),
    _on_canvas("zoom-out", "Zoom &Out", GraphCanvas.zoom_out, "Ctrl+-"),
    _on_canvas("reset-zoom", "&Actual Size", GraphCanvas.reset_zoom, "Ctrl+1"),
    Command(
        "back",
        "Go &Back",
        "View",
        lambda c: c.front_canvas.back(),
        "Alt+Left",
        lambda c: has_model(c) and c.front_canvas.can_go_back,
        starts_group=True,
    ),
    Command(
        "forward",
        "Go For&ward",
        "View",
        lambda c: c.front_canvas.forward(),
        "Alt+Right",
        lambda c: has_model(c) and c.front_canvas.can_go_forward,
    ),
    _on_canvas("expand-all", "&Expand All", GraphCanvas.expand_all, "Ctrl+]", starts_group=True),
    _on_canvas("collapse-all", "&Collapse All", GraphCanvas.collapse_all, "Ctrl+["),
    Command(
        "raw",
        "&Raw Nodes",
        "View",
        lambda c: c.front_canvas.set_raw(not c.front_canvas.raw),
        "Ctrl+T",
        has_model,
        checked=lambda c: has_model(c) and c.front_canvas.raw,
    ),
    *map(_aside, Aside),
    *map(_colouring, ColourBy),
    *map(_theme, ("system", "light", "dark")),
    *map(_panel, PANELS),
    Command(
        "show-canvas",
        "Canvas",
        "Window",
        lambda c: c.view.areas.focus_canvas(),
        "Ctrl+L",
        has_model,
    ),
    _on_panel("split-panel", "&Split the Panel Off", PanelDocks.split, "Ctrl+\\"),
    _on_panel("join-panel", "&Join Another Group", PanelDocks.join_next, "Ctrl+Shift+J"),
    _move(Area.LEFT, "Alt+Shift+L"),
    _move(Area.RIGHT, "Alt+Shift+R"),
    _move(Area.BOTTOM, "Alt+Shift+B"),
    _on_panel(
        "float-panel", "&Float or Dock the Panel", PanelDocks.toggle_floating, "Ctrl+Shift+F"
    ),
    Command(
        "maximise",
        "&Maximise",
        "Window",
        lambda c: c.view.areas.toggle_maximised(c.view.areas.focused),
        "F12",
        has_model,
        checked=lambda c: has_model(c) and c.view.areas.is_maximised,
    ),
    _on_panel("close-panel", "&Close the Panel", PanelDocks.close_panel, "Shift+Esc"),
    _area(Area.LEFT, "Ctrl+B"),
    _area(Area.RIGHT, "Ctrl+Shift+B"),
    _area(Area.BOTTOM, "Ctrl+J"),
    Command(
        "reset-layout", "Reset the Layout", "Window", lambda c: c.view.areas.reset(), "", has_model
    ),
    Command(
        "next-model",
        "Next Model",
        "Window",
        lambda c: c.shell.turn_tab(1),
        "Ctrl+PgDown",
        _has_tabs,
        starts_group=True,
    ),
    Command(
        "previous-model",
        "Previous Model",
        "Window",
        lambda c: c.shell.turn_tab(-1),
        "Ctrl+PgUp",
        _has_tabs,
    ),
)
