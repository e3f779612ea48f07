"""The Profile panel: where a run's time and memory went, by node and by frame."""

from functools import partial

from PySide6.QtCore import Qt

from framewalk.debug import Cost
from framewalk.limits import format_bytes
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import ChoiceButtons, ElidedLabel, filter_field, row
from framewalk_app.gui.widgets.table import Cell, Column, Table

NODES, FRAMES = "Nodes", "Frames"
_TIME_COLUMN = 3


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


_COLUMNS = (
    Column("Name", 330, has_names=True),
    Column("Op", 150),
    Column("Passes", 80, is_numeric=True),
    Column("Time", 90, is_numeric=True),
    Column("Share", 70, is_numeric=True),
    Column("Memory", 90, is_numeric=True),
)


class ProfilePanel(Panel):
    """Shows the session's `RunCosts`."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.by = ChoiceButtons(NODES, FRAMES)
        self.by.changed.connect(self.invalidate)
        self.filter = filter_field()
        self.filter.setMaximumWidth(220)
        self.summary = ElidedLabel("muted")
        self.table = Table("Time and memory", sorts=True)
        self.table.sortByColumn(_TIME_COLUMN, Qt.SortOrder.DescendingOrder)
        self.table.chosen.connect(self._choose)
        self.filter.textChanged.connect(self.table.set_filter)
        self.body.addLayout(row(self.by, self.filter, self.summary, stretch=self.summary))
        self.body.addWidget(self.table)
        self._listed: dict[str, Cost] = {}
        self._names: list[str] = []
        self.follow(document.position_changed, document.costs_changed)

    def refresh(self) -> None:
        costs = self.session.costs
        self.document.request_costs()
        if self.session.run is None or not costs.nodes:
            self.show_hint("During a run, the time and memory of each node and frame appear here.")
            return
        listed = costs.nodes if self.by.title == NODES else costs.frames
        if listed is not self._listed:
            self._listed, total = listed, costs.frames[""]
            self._names = list(listed)
            self.table.show_cells(_COLUMNS, len(listed), partial(self._cell, total.seconds))
            self.summary.say(
                f"{_duration(total.seconds)} in Framewalk's engine, recording included. "
                "Memory is the size of the latest outputs."
            )

    def _cell(self, total: float, row: int, column: int) -> Cell:
        name = self._names[row]
        if column == 0:
            return Cell(self.naming.name(name) or "Top level", brief=self.naming.brief(name))
        if column == 1:
            return Cell(self._op(name))
        cost = self._listed[name]
        return (
            Cell(f"{cost.runs:,}", number=cost.runs),
            Cell(_duration(cost.seconds), number=cost.seconds),
            Cell(f"{cost.seconds / (total or 1):.1%}", number=cost.seconds),
            Cell(format_bytes(cost.bytes), number=cost.bytes),
        )[column - 2]

    def _op(self, path: str) -> str:
        site = self.session.model.site(path)
        return site.node.label if site else "loop" * bool(path)

    def _choose(self, row: int) -> None:
        if self.session.model.site(self._names[row]):
            self.session.selection.select(self._names[row])
