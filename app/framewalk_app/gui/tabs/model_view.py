"""A document on show: its canvas, kept in step with it, and its panels."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QVBoxLayout, QWidget

from framewalk.errors import AccessRefused
from framewalk.presentation import LoopTable
from framewalk.session import Message
from framewalk_app.gui.canvas import Aside, ColourBy, GraphCanvas
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.inputs import InputsPanel
from framewalk_app.gui.tabs.docks import PanelDocks
from framewalk_app.gui.tabs.graphs import Graphs
from framewalk_app.gui.tabs.loading import Loaded
from framewalk_app.gui.tabs.results_lead import ResultsLead
from framewalk_app.gui.tabs.run_overlay import overlay
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.worker import Worker


class ModelView(QWidget):
    """Joins a `Document` to the canvas and the panels that show it."""

    def __init__(self, loaded: Loaded) -> None:
        super().__init__()
        document = self.document = Document(loaded.opened, self)
        canvas = self.canvas = GraphCanvas()
        canvas.set_theme(current_theme())
        model = document.session.model
        canvas.set_graph(model.root, loaded.picture, model.naming, model.layers)
        self.graphs = Graphs(document, canvas)
        self.areas: PanelDocks = PanelDocks(document, self.graphs)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.areas, 1)
        layout.addWidget(self.areas.strip)
        self.areas.strip.hide()
        self._offered: set[str] = set()
        self._influences: Mapping[str, float] = {}
        self._colours_before = ColourBy.FAMILY
        self._results_lead = ResultsLead(document, self.areas)
        self.setFocusProxy(canvas)
        canvas.changed.connect(self._request_costs)
        canvas.changed.connect(self._share_coverage)
        document.signature_changed.connect(self._show_signature)
        canvas.selected.connect(self._pick)
        canvas.failed.connect(self._report_layout)
        document.selection_changed.connect(self._show_selection)
        document.reveal_wanted.connect(canvas.select)
        document.types_changed.connect(self._show_types)
        document.types_changed.connect(self._show_problems)
        document.breakpoints_changed.connect(self._show_breakpoints)
        document.position_changed.connect(self._offer_panels)
        document.position_changed.connect(self._show_run)
        document.costs_changed.connect(self._show_costs)
        document.gradients_changed.connect(self._show_influences)
        document.position_changed.connect(self._show_influences)
        document.comparison_changed.connect(self._offer_difference)
        document.panel_wanted.connect(self._show_panel)
        document.input_wanted.connect(self._focus_input)
        document.folder_wanted.connect(self._ask_for_folder)

    def shutdown(self) -> None:
        self.document.close()
        self.canvas.shutdown()
        for worker in self.findChildren(Worker):
            worker.close()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self.canvas.set_theme(current_theme())

    def _pick(self, path: str) -> None:
        self.document.session.selection.select(path, reveal=False)
        if self.document.session.selection.place is not None:
            self._show_panel("inspector")

    def _show_panel(self, id: str) -> None:
        """Every click and step wants the Inspector, so it stays away once it is put away."""
        (self.areas.turn_to if id == "inspector" else self.areas.bring_forward)(id)

    def _offer_panels(self) -> None:
        """Open those that the run has given something to show, but each only once."""
        if (run := self.document.session.run) is None:
            return
        self.areas.strip.show()
        is_in_loop = any(visit.is_loop for visit, _ in run.now.iteration.outwards())
        for id in ("tensor", "frames", "arrays", "loop") if is_in_loop else ("tensor",):
            if id not in self._offered:
                self._offered.add(id)
                self.areas.add_tab(id)

    def _offer_difference(self) -> None:
        if self.document.session.comparison.values and "difference" not in self._offered:
            self._offered.add("difference")
            self.areas.add_tab("difference")

    def _show_selection(self) -> None:
        if name := self.document.session.selection.place:
            self.canvas.select(name, reveal=False)

    def _show_signature(self) -> None:
        model = self.document.session.model
        self.canvas.set_signature(model.naming, model.layers)

    def _share_coverage(self) -> None:
        self.document.cover_whole_file(Aside.REST not in self.canvas.aside)

    def _show_types(self) -> None:
        self.canvas.set_types(self.document.session.analysis.types)

    def _show_problems(self) -> None:
        errors_last = sorted(
            self.document.session.analysis.problems or (), key=lambda p: p.severity == "error"
        )
        count = f" ({len(errors_last):,})" if errors_last else ""
        self.areas.set_title("problems", f"Problems{count}")
        edited = dict.fromkeys(self.document.session.editing.touched, "edit")
        self.canvas.set_problems(edited | {p.node: p.severity for p in errors_last if p.node})

    def _show_breakpoints(self) -> None:
        points = self.document.session.runs.breakpoints
        self.canvas.set_breakpoints(p.target for p in points if p.kind == "node" and p.enabled)

    def _show_run(self) -> None:
        self.canvas.set_run_state(overlay(lambda: self.document.session.run))
        self._request_costs()

    def _request_costs(self) -> None:
        if self.canvas.colour_by in (ColourBy.TIME, ColourBy.MEMORY):
            self.document.request_costs()

    def _show_costs(self) -> None:
        costs = self.document.session.costs.nodes.items()
        self.canvas.set_costs({p: c.seconds for p, c in costs}, {p: c.bytes for p, c in costs})

    def _show_influences(self) -> None:
        """A new answer takes over the colours, and gives them back when it goes."""
        canvas, sizes = self.canvas, self.document.session.gradients.sizes
        if sizes is self._influences or not (sizes or self._influences):
            return
        self._influences = sizes
        canvas.set_influences(sizes)
        run = self.document.session.run
        if sizes and run and "loop" not in self._offered and LoopTable.loops_near(run.now):
            self._offered.add("loop")
            self.areas.add_tab("loop")
        if sizes and canvas.colour_by is not ColourBy.INFLUENCE:
            self._colours_before = canvas.colour_by
            canvas.set_colour_by(ColourBy.INFLUENCE)
        elif not sizes and canvas.colour_by is ColourBy.INFLUENCE:
            canvas.set_colour_by(self._colours_before)

    def _focus_input(self, tensor: str) -> None:
        self.areas.focus("inputs")
        form = self.areas.panel("inputs")
        assert isinstance(form, InputsPanel)
        form.focus_input(tensor)

    def _report_layout(self, text: str) -> None:
        self.document.session.events.alert(Message(text, "error"))

    def _ask_for_folder(self, refusal: AccessRefused) -> None:
        verb = "write" if refusal.is_write else "read"
        message = (
            f"The graph wants to {verb} {refusal.path}.\n\n"
            "It may read and write only in a folder that you choose. The run then starts again."
        )
        dialogs.offer(
            self, f"Let the graph {verb} files?", message, {"Choose a folder…": self._grant_folder}
        )

    def _grant_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "Folder that the graph may use"):
            self.document.session.inputs.grant_folder(folder)
            self.document.session.runs.resume()
