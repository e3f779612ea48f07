"""The Profile panel: where a run's time and memory went, by node and by frame."""

from typing import NamedTuple

from PySide6.QtCore import Qt

from framewalk.debug.survey import Cost
from framewalk.limits import format_bytes
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import Choice, ElidedLabel, filter_field, row
from framewalk_app.gui.widgets.table import Column, Table

NODES, FRAMES = "Nodes", "Frames"
_TIME_COLUMN = 3


class _CostRow(NamedTuple):
    name: str
    op: str
    cost: Cost
    share: float


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


_COLUMNS: list[Column[_CostRow]] = [
    Column("Name", lambda row: row.name or "Top level", 330),
    Column("Op", lambda row: row.op, 150),
    Column("Passes", lambda row: f"{row.cost.runs:,}", 80, lambda row: row.cost.runs),
    Column("Time", lambda row: _duration(row.cost.seconds), 90, lambda row: row.cost.seconds),
    Column("Share", lambda row: f"{row.share:.1%}", 70, lambda row: row.share),
    Column("Memory", lambda row: format_bytes(row.cost.bytes), 90, lambda row: row.cost.bytes),
]


class ProfilePanel(Panel):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.by = Choice(NODES, FRAMES)
        self.by.changed.connect(self.invalidate)
        self.filter = filter_field()
        self.filter.setMaximumWidth(220)
        self.summary = ElidedLabel("muted")
        self.table = Table("Time and memory", _COLUMNS)
        self.table.sortByColumn(_TIME_COLUMN, Qt.SortOrder.DescendingOrder)
        self.table.chosen.connect(self._choose)
        self.filter.textChanged.connect(self.table.set_filter)
        self.body.addLayout(row(self.by, self.filter, self.summary, stretch=self.summary))
        self.body.addWidget(self.table)
        self._listed: dict[str, Cost] | None = None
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
            self.table.set_rows(
                [
                    _CostRow(name, self._op(name), cost, cost.seconds / (total.seconds or 1))
                    for name, cost in listed.items()
                ]
            )
            self.summary.say(
                f"{_duration(total.seconds)} in Framewalk's engine, recording included. "
                "Memory is the size of the latest outputs."
            )

    def _op(self, path: str) -> str:
        site = self.session.model.site(path)
        return site.node.op if site else "loop" * bool(path)

    def _choose(self, chosen: _CostRow) -> None:
        if self.session.model.site(chosen.name):
            self.session.selection.select(chosen.name)
