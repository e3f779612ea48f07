"""The Difference panel: the selected tensor in A and in B, and what lies between them."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from framewalk.compare import Counterpart, Which, error_text
from framewalk.errors import FramewalkError
from framewalk.graph import TensorRef
from framewalk.presentation import Viewed
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import ElidedLabel, FlowLayout, Pane, row, side_by_side
from framewalk_app.gui.widgets.tensor_view import TensorView


class DifferencePanel(Panel):
    """Shows the `Counterpart` of the selection in three views, under one set of controls."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.comparison = self.session.comparison
        self.body.addLayout(bar := FlowLayout())
        self._unused = QWidget(self)  # holds the controls of the views that follow
        self._unused.hide()
        self._unused.setLayout(unused := FlowLayout())
        self.views = [TensorView(bar=it) for it in (bar, unused, unused)]
        self.titles = [ElidedLabel("strong") for _ in self.views]
        self.names = [ElidedLabel("muted", Qt.TextElideMode.ElideLeft) for _ in self.views]
        for follower in self.views[1:]:
            self.views[0].lead(follower)
        self.views[0].share_scale(self.views[1])
        panes = [
            Pane(row(title, name, stretch=name), view)
            for title, name, view in zip(self.titles, self.names, self.views, strict=True)
        ]
        for title, text, pane in zip(self.titles, ("A", "B", "B − A"), panes, strict=True):
            title.say(text)
            pane.column.setStretch(1, 1)
        self.body.addWidget(side_by_side(*((pane, 1) for pane in panes)), 1)
        self.follow(document.selection_changed, document.position_changed)
        self.follow(document.comparison_changed, document.counterpart_changed)

    def refresh(self) -> None:
        link = self.comparison.link
        if link is None:
            self._say("Compare Values, in the Compare panel, pairs this run's tensors with B's.")
        elif link.pair is not None:
            try:
                self._show(link.pair)
            except FramewalkError as error:
                self._say(error.message)
        elif link.place or self.session.selection.node:
            self._say("The selected node has no counterpart. Select one that is coloured.")
        else:
            self._say("Select a node to see its tensor beside its counterpart.")

    def _say(self, hint: str) -> None:
        for view in self.views:
            view.show_message("")
        self.show_hint(hint)

    def _show(self, pair: Counterpart) -> None:
        port = TensorRef.parse(self.session.selection.tensor or "").port
        first, second = pair.values(port)
        names = self.naming.name(pair.path(Which.A)), self.comparison.name(pair.path(Which.B))
        for which, value in zip(Which, (first, second), strict=True):
            step = pair.steps[which]
            loop = step.iteration.loop if step else None
            op, when = (
                f" ({step.op})" if step else "",
                f", iteration {loop.number:,}" if loop else "",
            )
            self.names[which].say(f"{names[which]}{op}{when}")
            self.views[which].show_tensor(f"{which.name} {names[which]}", value)
        added = f", and {error_text(pair.match.added)} on equal inputs" if pair.match else ""
        self.names[-1].say(f"error {error_text(pair.error)}{added}")
        if Viewed.can_subtract(first, second):
            self.views[-1].show_difference(f"{names[Which.A]} difference", second, first, "A")
        else:
            self.views[-1].show_message("They are not numbers of one type and shape.")
