"""The canvas as the window sees it: a view with its bars, and a method for every command."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QPoint, Signal
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from framewalk.errors import UsageError
from framewalk.graph import Body, Layers, Naming, TensorRef, TensorType
from framewalk.layout import (
    DEFAULT_ASIDE,
    Aside,
    ColourBy,
    Focus,
    NodeCosts,
    Picture,
    PictureRequest,
    Trace,
    changed_aside,
)
from framewalk_app.gui.canvas.bars import Breadcrumbs, Legend, Notices
from framewalk_app.gui.canvas.export import DrawnPicture, draw_picture
from framewalk_app.gui.canvas.history import History, Viewpoint
from framewalk_app.gui.canvas.marks import MarkedScene, Marks
from framewalk_app.gui.canvas.minimap import Minimap
from framewalk_app.gui.canvas.overlay import RunOverlay
from framewalk_app.gui.canvas.scene import Scene, drift, name_of
from framewalk_app.gui.canvas.scene_builder import SceneBuilder
from framewalk_app.gui.canvas.view import ZOOM_STEP, GraphView
from framewalk_app.gui.theme import Theme


class GraphCanvas(QWidget):
    """The picture of a graph, with what is open, traced and marked in it."""

    selected = Signal(str)  # the path of a node or a scope, or "" for nothing
    context_requested = Signal(str, QPoint)  # the same, and a point on the screen
    busy = Signal(bool)
    failed = Signal(str)
    changed = Signal()  # the picture or the selection, and so which commands apply

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.view = GraphView()
        self.minimap = Minimap(self.view)
        self.breadcrumbs, self.notices, self.legend = Breadcrumbs(), Notices(), Legend()
        self.scene: Scene | None = None
        self._marks = Marks()
        self._history = History()
        self._scenes = SceneBuilder(self)
        self._arrival: Callable[[], None] | None = None  # moves the camera when the scene is ready
        self._arrange()
        self._connect()

    def _arrange(self) -> None:
        top = QHBoxLayout()
        top.addWidget(self.breadcrumbs, 1)
        top.addWidget(self.notices)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(top)
        column.addWidget(self.view, 1)
        column.addWidget(self.legend)
        self.setFocusProxy(self.view)

    def _connect(self) -> None:
        self._scenes.finished.connect(self._show_scene)
        self._scenes.busy.connect(self.busy)
        self._scenes.failed.connect(self.failed)
        self.view.picked.connect(self._pick)
        self.view.toggled.connect(self.toggle)
        self.view.menu_requested.connect(self._request_menu)
        self.view.escaped.connect(self._escape)
        self.view.travelled.connect(self._travel)
        self.breadcrumbs.chosen.connect(self._follow_crumb)
        self.notices.chosen.connect(self._follow_notice)

    # What is shown

    def set_graph(
        self,
        root: Body,
        prepared: Picture | None = None,
        naming: Naming | None = None,
        layers: Layers | None = None,
    ) -> None:
        """Starts afresh, but keeps the choice of raw nodes, colours and what is set aside."""
        request = PictureRequest(
            root, self.raw, self.aside, colour_by=self.colour_by, naming=naming, layers=layers
        )
        self.scene, self._marks, self._history, self._arrival = None, Marks(), History(), None
        self.view.message, self.view.is_untouched = "Laying out the graph…", True
        self._refresh()
        self._scenes.start(request, prepared)

    def set_signature(self, naming: Naming, layers: Layers) -> None:
        self._history, self.view.is_untouched = History(), True
        self._ask(None, naming=naming, layers=layers, focus=None, reveal=())

    def set_types(self, types: Mapping[str, TensorType]) -> None:
        self._mark(types=types)
        self._scenes.change(types=types)

    def set_costs(self, seconds: Mapping[str, float], bytes: Mapping[str, int]) -> None:
        self._scenes.change(costs=NodeCosts(seconds, bytes))

    def set_influences(self, influences: Mapping[str, float]) -> None:
        self._scenes.change(influences=influences)

    def set_errors(self, errors: Mapping[str, float]) -> None:
        self._scenes.change(errors=errors)

    def set_breakpoints(self, paths: Iterable[str]) -> None:
        self._mark(breakpoints=frozenset(paths))

    def set_problems(self, severities: Mapping[str, str]) -> None:
        self._mark(problems=dict(severities))

    def set_run_state(self, run: RunOverlay | None) -> None:
        before = self._marks.run
        self._mark(run=run)
        path = run and (run.failed or run.current)
        if path and path != (before and (before.failed or before.current)):
            self._bring_into_view(path)

    def set_theme(self, theme: Theme) -> None:
        self.view.theme = theme
        self._refresh()

    def draw(self, path: Path | str) -> DrawnPicture:
        """The whole picture as it is opened, for a .png, .svg or .pdf file."""
        if self.scene is None:
            raise UsageError("There is no picture yet. Wait for the layout, then export it.")
        marked = MarkedScene(self.scene, replace(self._marks, selection=()))
        return draw_picture(marked, self.view.theme, Path(path))

    @property
    def is_busy(self) -> bool:
        return self._scenes.is_busy

    def cancel(self) -> None:
        self._arrival = None
        if self.scene is not None:
            self._scenes.cancel()

    def shutdown(self) -> None:
        self._scenes.close()

    # The selection

    @property
    def selection(self) -> list[str]:
        """The paths of the selected nodes, and of all nodes in the selected groups."""
        if self.scene is None:
            return list(self._marks.selection)
        hierarchy, paths = self.scene.hierarchy, []
        for name in self._marks.selection:
            group = hierarchy.groups.get(name)
            paths += hierarchy.paths_in([group]) if group else [self._node_of(name)]
        return list(dict.fromkeys(paths))

    def select(self, path: str, reveal: bool = True) -> None:
        """Select a node, a tensor or a name scope, or with "", nothing. Emits no `selected`."""
        name, last = self._name_for(path), (self._marks.selection or ("",))[-1]
        if last and (self._path_of(last) in (path, name) or self._node_of(last) == path):
            name = last
        else:
            self._remember()
            self._mark(selection=(name,) if name else ())
            self.changed.emit()
        if reveal and name:
            self._bring_into_view(name)

    def reveal(self, path: str) -> None:
        """Open the groups around a node, and move to it."""
        self._remember()
        self._bring_into_view(self._name_for(path))

    def _node_of(self, name: str) -> str:
        """The box of a signature's output goes by its tensor."""
        find = self.scene.hierarchy.root.tensor_at if self.scene else TensorRef.parse
        return find(name).node

    def _name_for(self, path: str) -> str:
        if self.scene is None or not path or path in self.scene.hierarchy.groups:
            return path
        hierarchy, node = self.scene.hierarchy, self._node_of(path)
        if shown := next(filter(hierarchy.home, (path, node)), None):
            return shown
        item = hierarchy.find(node)
        return name_of(item) if item else node

    def _path_of(self, name: str) -> str:
        group = self.scene.hierarchy.groups.get(name) if self.scene else None
        return group.path if group else name

    def _pick(self, name: str, adds: bool) -> None:
        selection = self._marks.selection if adds else ()
        if name in selection:
            selection = tuple(other for other in selection if other != name)
        elif name:
            selection += (name,)
        if selection != self._marks.selection:
            self._remember()
        self._set_selection(selection)

    def _set_selection(self, selection: tuple[str, ...]) -> None:
        self._mark(selection=selection)
        self.selected.emit(self._path_of(selection[-1]) if selection else "")
        self.changed.emit()

    def _request_menu(self, name: str, point: QPoint) -> None:
        if name and name not in self._marks.selection:
            self._pick(name, False)
        self.context_requested.emit(self._path_of(name), point)

    def _escape(self) -> None:
        if self.is_busy:
            self.cancel()
        elif self.is_tracing:
            self.clear_trace()
        else:
            self._pick("", False)

    def _follow_crumb(self, name: str) -> None:
        self._pick(name, False)
        if name:
            self._bring_into_view(name)
        else:
            self.fit()

    def _follow_notice(self, role: Aside | None) -> None:
        if role is None:
            self.clear_trace()
        else:
            self.set_aside(role, role not in self.aside)

    # The camera

    def fit(self) -> None:
        self.view.fit()

    def zoom_in(self) -> None:
        self.view.zoom(ZOOM_STEP)

    def zoom_out(self) -> None:
        self.view.zoom(1 / ZOOM_STEP)

    def reset_zoom(self) -> None:
        self.view.zoom(1 / self.view.camera.scale)

    @property
    def can_go_back(self) -> bool:
        return bool(self._history.past)

    @property
    def can_go_forward(self) -> bool:
        return bool(self._history.future)

    def back(self) -> None:
        self._travel(-1)

    def forward(self) -> None:
        self._travel(1)

    def _place(self) -> Viewpoint:
        opened = self.scene.picture.opened if self.scene else frozenset()
        return Viewpoint(self._marks.selection, opened, self.view.camera)

    def _remember(self) -> None:
        if self.scene is not None:
            self._history.leave(self._place())

    def _travel(self, step: int) -> None:
        if place := self._history.travel(self._place(), step):
            self._set_selection(place.selection)
            self._ask(lambda: self.view.look(place.camera), opened=place.opened, focus=None)

    def _bring_into_view(self, name: str) -> None:
        def arrive() -> None:
            if self.scene and (box := self.scene.diagram.box_for(self.scene.hierarchy.find(name))):
                self.view.show_box(box)

        scene = self.scene
        if scene and not self.is_busy and scene.hierarchy.find(name) in scene.diagram.boxes:
            arrive()
        else:
            self._ask(arrive, reveal=(name,))

    # What is open

    @property
    def open_groups(self) -> list[str]:
        request = self._scenes.request
        return sorted(request.opened or ()) if request else []

    @open_groups.setter
    def open_groups(self, keys: Iterable[str]) -> None:
        self._ask(None, opened=frozenset(keys), expand_all=False)

    def toggle(self, key: str) -> None:
        """Open or close the group with this key, keeping its header where it is."""
        self.view.is_untouched = False
        self.open_groups = set(self.open_groups) ^ {key}

    def expand_all(self) -> None:
        self._remember()
        self._ask(None, expand_all=True)

    def collapse_all(self) -> None:
        self._remember()
        self._ask(self.view.look_at_start, opened=frozenset(), expand_all=False)

    @property
    def raw(self) -> bool:
        return self._scenes.request.raw if self._scenes.request else False

    def set_raw(self, raw: bool) -> None:
        """Show every node as the file has it, with nothing folded."""
        self._ask(None, raw=raw)

    @property
    def aside(self) -> frozenset[Aside]:
        return self._scenes.request.aside if self._scenes.request else DEFAULT_ASIDE

    def set_aside(self, role: Aside, is_aside: bool) -> None:
        self._ask(None, aside=changed_aside(self.aside, role, is_aside))

    @property
    def colour_by(self) -> ColourBy:
        return self._scenes.request.colour_by if self._scenes.request else ColourBy.FAMILY

    def set_colour_by(self, colour_by: ColourBy) -> None:
        self._scenes.change(colour_by=colour_by)

    @property
    def is_tracing(self) -> bool:
        return self._scenes.request is not None and self._scenes.request.focus is not None

    def can_trace(self, kind: Trace) -> bool:
        return len(self._marks.selection) >= (2 if kind is Trace.BETWEEN else 1)

    def highlight(self, kind: Trace) -> None:
        """Fade all but what is found from the selection."""
        if self.can_trace(kind):
            self._ask(None, focus=Focus(kind, self._marks.selection, isolates=False))

    def isolate(self, kind: Trace) -> None:
        """Show only what is found from the selection."""
        if self.can_trace(kind):
            self._remember()
            self._ask(self.fit, focus=Focus(kind, self._marks.selection, isolates=True))

    def clear_trace(self) -> None:
        self._ask(None, focus=None)

    # Keeping the widgets in step

    def _ask(self, arrival: Callable[[], None] | None, **changes: Any) -> None:
        self._arrival = arrival
        self._scenes.change(**changes)

    def _mark(self, **changes: Any) -> None:
        self._marks = replace(self._marks, **changes)
        self.view.marked = MarkedScene(self.scene, self._marks) if self.scene else None
        self.view.update()
        self.breadcrumbs.show_place(self.view.marked, self.view.theme)
        self.minimap.follow()

    def _refresh(self) -> None:
        self._mark()
        self.notices.show_picture(self.scene.picture if self.scene else None, self.view.theme)
        self.legend.show_scene(self.scene, self.view.theme)

    def _show_scene(self, scene: Scene, is_latest: bool) -> None:
        before, view = self.scene, self.view
        self.scene = scene
        view.message = "This graph has no nodes."
        self._marks = replace(
            self._marks, selection=tuple(map(self._name_for, self._marks.selection))
        )
        self._refresh()
        if before is None or (view.is_untouched and before.diagram is not scene.diagram):
            view.look_at_start()
        elif before.diagram is not scene.diagram:
            seen = view.camera.visible(view.extent)
            view.look(view.camera.moved(drift(before, scene, self._marks.selection, seen)))
        if is_latest and self._arrival is not None:
            arrival, self._arrival = self._arrival, None
            arrival()
        self.changed.emit()
