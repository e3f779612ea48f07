"""The strips above and below the view: where the selection is, and what the colours mean."""

from html import escape

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QSizePolicy

from framewalk.layout import Aside, ColourBy, Flow, Kind, Picture, group_title
from framewalk.wording import shortened
from framewalk_app.gui.canvas.marks import MarkedScene
from framewalk_app.gui.canvas.scene import FLOWS, Scene, name_of
from framewalk_app.gui.canvas.style import level_colour
from framewalk_app.gui.theme import Theme

_MAX_CRUMBS = 6
_NOTHING_TO_COLOUR = {
    ColourBy.TIME: "Run the graph to see where its time goes",
    ColourBy.MEMORY: "No size is known yet. Run the graph to measure them",
    ColourBy.ERROR: "Compare values with another model or run to see the error",
    ColourBy.INFLUENCE: "Ask what drives an element to see each node's influence",
    ColourBy.DEVICE: "No node names a device",
}
_SCALES = {  # what one measures, and what a box with no colour is
    ColourBy.ERROR: ("Error up to", "unpaired"),
    ColourBy.INFLUENCE: ("Gradient's size up to", "not measured"),
}


class _Links(QLabel):
    """Rich text that we write ourselves. All that comes from a file is escaped."""

    chosen = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self._targets: list[object] = []
        self.setAccessibleName(name)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.LinksAccessibleByMouse)
        self.setContentsMargins(8, 3, 8, 3)
        self.linkActivated.connect(self._follow)

    def _follow(self, link: str) -> None:
        self.chosen.emit(self._targets[int(link)])

    def _link(self, text: str, target: object, colour: str) -> str:
        self._targets.append(target)
        style = f"color:{colour};text-decoration:none"
        return f"<a href='{len(self._targets) - 1}' style='{style}'>{escape(text)}</a>"


class Breadcrumbs(_Links):
    """`chosen` gives a group's key, or "" for the whole graph."""

    def __init__(self) -> None:
        super().__init__("Breadcrumbs")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._crumbs: list[str] = []
        self._colour = ""

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        """The first crumbs give way, since the last say the most."""
        for first in range(len(self._crumbs)):
            shown = [*["…"] * bool(first), *self._crumbs[first:]]
            self.setText(f"<span style='color:{self._colour}'>{' › '.join(shown)}</span>")
            if self.sizeHint().width() <= self.width():
                return

    def show_place(self, marked: MarkedScene | None, theme: Theme) -> None:
        self._targets = []
        key = marked.scene.hierarchy.naming.key if marked else ""
        crumbs = [self._link(shortened(key, 28) or "Graph", "", theme.accent)]
        if marked is not None and marked.selected:
            hierarchy = marked.scene.hierarchy
            *around, item = marked.selected[-1].item.lineage()[1:]
            lineage = [*(group for group in around if group.kind is not Kind.PART), item]
            crumbs += ["…"] * (len(lineage) > _MAX_CRUMBS)
            for each in lineage[-_MAX_CRUMBS:]:
                title = group_title(each, hierarchy) if each.is_group else each.title or each.name
                colour = theme.text if each is item else theme.accent
                crumbs.append(self._link(shortened(title, 28), name_of(each), colour))
                if iteration := marked.iteration(each):  # its header may be out of sight
                    crumbs[-1] += f" <b style='color:{theme.loop}'>{escape(iteration)}</b>"
        self._crumbs, self._colour = crumbs, theme.muted
        self._fit()


class Notices(_Links):
    """What is left out. `chosen` gives an Aside to turn on or off, or None to end a trace."""

    def __init__(self) -> None:
        super().__init__("Left out")

    def show_picture(self, picture: Picture | None, theme: Theme) -> None:
        self._targets = []
        text = ""
        if picture is not None and picture.focus is not None:
            verb = "Isolated" if picture.focus.isolates else "Highlighted"
            undo = self._link("Clear", None, theme.accent)
            text = f"{verb}: {picture.focus.kind.value.lower()} · {undo}"
        elif picture is not None:
            hierarchy = picture.hierarchy
            roles = {*hierarchy.aside_counts, *[Aside.REST] * bool(hierarchy.wrappers)}
            if Aside.REST not in hierarchy.aside and (key := hierarchy.naming.key):
                text = self._link(f"Show only {shortened(key, 28)}", Aside.REST, theme.accent)
            elif roles:
                ordered = sorted(roles, key=lambda role: role.value)
                links = [self._link(role.value.lower(), role, theme.accent) for role in ordered]
                text = f"Set aside: {', '.join(links)}"
        self.setToolTip("Click one to show it" if text.startswith("Set") else "")
        self.setText(f"<span style='color:{theme.muted}'>{text}</span>")


class Legend(_Links):
    """Says what each colour of the canvas means."""

    def __init__(self) -> None:
        super().__init__("Legend")
        self.setWordWrap(True)

    def show_scene(self, scene: Scene | None, theme: Theme) -> None:
        entries = []
        if scene is not None:
            shading = scene.picture.shading
            entries = [
                _entry("■", level_colour(theme, level, shading.is_heat), name)
                for level, name in shading.legend.items()
            ]
            if not entries and shading.colour_by in _NOTHING_TO_COLOUR:
                entries.append(_NOTHING_TO_COLOUR[shading.colour_by])
            if shading.legend and shading.colour_by in _SCALES:  # in half the usual width
                lead, blank = _SCALES[shading.colour_by]
                entries = [lead, *entries, _entry("□", theme.edge, blank)]
            else:
                edges = (
                    (Flow.BACK, _entry("– –", theme.loop, "Back edge")),
                    (Flow.CONTROL, _entry("····", theme.edge, "Control edge")),
                )
                entries += [it for flow, it in edges if FLOWS.index(flow) in scene.geometry.flows]
        self.setText(f"<small style='color:{theme.muted}'>{' &nbsp; '.join(entries)}&nbsp;</small>")


def _entry(sign: str, colour: str, name: str) -> str:
    sign, name = (escape(text).replace(" ", "&nbsp;") for text in (sign, shortened(name)))
    return f"<nobr><b style='color:{colour}'>{sign}</b>&nbsp;{name}</nobr>"
