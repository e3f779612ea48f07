"""A document's canvas and, while it is compared with another model, that one's beside it."""

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QSplitter, QWidget

from framewalk.compare import Which
from framewalk.session import LoadedModel, Message
from framewalk_app.gui.canvas import ColourBy, GraphCanvas
from framewalk_app.gui.document import Document
from framewalk_app.gui.tabs.run_overlay import overlay
from framewalk_app.gui.widgets.controls import ElidedLabel, Pane, button, row, set_text_colour
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.style import current_theme


class _Titled(Pane):
    """A canvas under a line that says whose it is, and whether it leads."""

    def __init__(self, canvas: GraphCanvas, *controls: QWidget) -> None:
        self.canvas = canvas
        self.errors: dict[str, float] = {}  # that it has been given
        self.title = ElidedLabel("strong", Qt.TextElideMode.ElideMiddle)
        self.role = ElidedLabel("muted")
        self.heading = Pane(row(self.title, self.role, *controls, stretch=self.title))
        super().__init__(self.heading, canvas)
        self.column.setStretchFactor(canvas, 1)


class Graphs(QSplitter):
    """Shows a session's `Comparison` on both canvases. The document's own is A."""

    changed = Signal()  # either picture, or whether it is being laid out

    def __init__(self, document: Document, canvas: GraphCanvas) -> None:
        super().__init__(childrenCollapsible=False)
        self._session, self._comparison = document.session, document.session.comparison
        self.sides: list[_Titled] = []
        self._model: LoadedModel | None = None  # B's, as drawn
        self._has_values = False
        self._place = ""  # what is selected in B's picture
        self._add(_Titled(canvas))
        self.sides[Which.A].heading.hide()
        self.setFocusProxy(canvas)
        # A move of B's run moves A's on the way, and only where both end up is worth showing.
        self._following = QTimer(self, singleShot=True, interval=0)
        self._following.timeout.connect(self._follow)
        document.comparison_changed.connect(self._show_comparison)
        for signal in (
            document.position_changed,
            document.selection_changed,
            document.counterpart_changed,
            document.busy_changed,
        ):
            signal.connect(self._following.start)

    @property
    def front(self) -> GraphCanvas:
        return self.sides[self._comparison.leader if self._model else Which.A].canvas

    @property
    def other(self) -> GraphCanvas:
        return self.sides[Which.B].canvas

    @property
    def is_busy(self) -> bool:
        return any(side.canvas.is_busy for side in self.sides)

    def cancel(self) -> None:
        for side in self.sides:
            side.canvas.cancel()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FocusIn, QEvent.Type.MouseButtonPress):
            is_own = watched is self.sides[Which.A].canvas.view
            self._comparison.lead_with(Which.A if is_own else Which.B)
        return False

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._model:
            self._following.start()

    def _add(self, side: _Titled) -> None:
        self.sides.append(side)
        self.addWidget(side)
        side.canvas.view.installEventFilter(self)
        side.canvas.changed.connect(self.changed)
        side.canvas.busy.connect(self.changed)

    def _show_comparison(self) -> None:
        if self._comparison.model is not self._model:
            self._show_model(self._comparison.model)
        values = self._comparison.values
        if (values is not None) != self._has_values:
            self._has_values = values is not None
            for canvas in (side.canvas for side in self.sides):
                if values or canvas.colour_by is ColourBy.ERROR:
                    canvas.set_colour_by(ColourBy.ERROR if values else ColourBy.FAMILY)
        if self._model:
            wrong = values.divergences[:1] if values else ()
            self.other.set_problems({it.node: "error" for it in wrong})
        self._following.start()

    def _show_model(self, model: LoadedModel | None) -> None:
        if self._model is not None:
            gone = self.sides.pop()
            gone.canvas.view.removeEventFilter(self)
            gone.canvas.shutdown()
            gone.hide()
            gone.deleteLater()
        self._model, self._place = model, ""
        self.sides[Which.A].heading.setVisible(model is not None)
        if model is None:
            return
        canvas = GraphCanvas()
        canvas.view.setAccessibleName("Graph of B")
        canvas.selected.connect(self._pick)
        canvas.failed.connect(self._report_layout)
        self.closer = button("", self._comparison.end, "End the comparison")
        self.closer.setAccessibleName("End the comparison")
        self._add(_Titled(canvas, self.closer))
        self.setSizes([self.width()] * self.count())  # the last B may not be deleted yet
        canvas.set_graph(model.root, None, model.naming, model.layers)
        canvas.set_types(self._comparison.types)

    def _pick(self, path: str) -> None:
        self._place = path
        if link := self._comparison.link:
            link.select(path, self.other.selection if path else ())
            if self._session.selection.place is None:
                self.sides[Which.A].canvas.select("")

    def _report_layout(self, text: str) -> None:
        self._session.events.alert(Message(f"In B: {text}", "error"))

    def _follow(self) -> None:
        comparison, link = self._comparison, self._comparison.link
        for which, side in zip(Which, self.sides, strict=False):
            errors = link.node_errors(which) if link else {}
            if errors != side.errors and not self._session.runs.is_busy:
                side.errors = errors
                side.canvas.set_errors(errors)
        if self._model is None:
            return
        self._show_headings()
        if self._session.runs.is_busy:  # B stays where it is until A has arrived
            return
        self.other.set_run_state(
            overlay(lambda: comparison.link.other_run if comparison.link else None)
        )
        if link is not None and (link.place or "") != self._place:
            self._place = link.place or ""
            self.other.select(self._place)

    def _show_headings(self) -> None:
        theme, comparison = current_theme(), self._comparison
        if self.other.view.theme is not theme:
            self.other.set_theme(theme)
        self.closer.setIcon(icon("close"))
        titles = comparison.own_title, comparison.title
        for which, side, title in zip(Which, self.sides, titles, strict=True):
            leads = comparison.link is not None and which is comparison.leader
            side.title.say(f"{which.name}  {title}")
            set_text_colour(side.title, theme.accent if leads else theme.text)
            side.role.say("leads" if leads else "follows" if comparison.link else "")
            side.role.setToolTip("Steps go through the graph that you clicked last")
            side.heading.setFixedHeight(self.sides[Which.B].heading.sizeHint().height())
