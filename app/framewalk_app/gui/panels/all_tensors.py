"""A table of every tensor, with what inference knows of it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtWidgets import QHBoxLayout, QLineEdit

from framewalk import dtypes
from framewalk.graph.calls import Body
from framewalk.graph.types import TensorType, format_shape
from framewalk.inference import Types
from framewalk.limits import format_bytes
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.table import Column, Table
from framewalk_app.gui.widgets.text import muted_label


class TensorRow(NamedTuple):
    name: str
    op: str
    type: TensorType
    frame: str

    @property
    def size(self) -> int:
        """In bytes; -1 where that is not known."""
        dtype, shape = self.type.dtype or "", self.type.shape
        sizes = [dim for dim in shape or () if isinstance(dim, int)]
        if (
            shape is None
            or len(sizes) < len(shape)
            or dtype not in dtypes.NUMPY
            or dtype == "string"
        ):
            return -1
        return math.prod(sizes) * dtypes.NUMPY[dtype].itemsize


def _rows(root: Body, types: Types) -> Iterator[TensorRow]:
    for body in root.walk():
        frames = body.schedule.frame_of if body.has_loops else {}
        for name, node in body.graph.nodes.items():
            loop = frames[name].name if name in frames else ""
            frame = (body.prefix + loop).removesuffix("/")
            for port, fact in enumerate(types.facts.get(body.prefix + name, ())):
                known = TensorType(fact.dtype, fact.shape)
                yield TensorRow(f"{body.prefix}{name}:{port}", node.op, known, frame)


_COLUMNS: list[Column[TensorRow]] = [
    Column("Tensor", lambda row: row.name, 320),
    Column("Op", lambda row: row.op, 140),
    Column("Dtype", lambda row: row.type.dtype or "?", 80),
    Column("Shape", lambda row: format_shape(row.type.shape), 140),
    Column(
        "Bytes",
        lambda row: format_bytes(row.size) if row.size >= 0 else "",
        90,
        key=lambda row: row.size,
    ),
    Column("Frame", lambda row: row.frame),
]


class AllTensorsPanel(Panel):
    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.filter = QLineEdit(clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the tensors")
        self.filter.setPlaceholderText("Filter by name, op, dtype, shape or frame")
        self.filter.textChanged.connect(self._filter)
        self.count = muted_label(wrap=False)
        self.table = Table("All tensors", _COLUMNS)
        self.table.chosen.connect(self._go_to)
        bar = QHBoxLayout()
        bar.setContentsMargins(6, 4, 8, 4)
        bar.setSpacing(8)
        bar.addWidget(self.filter)
        bar.addWidget(self.count)
        self.body.addLayout(bar)
        self.body.addWidget(self.table)
        self._total = 0
        self.follow(document.types_changed)

    def refresh(self) -> None:
        rows = list(_rows(self.session.model.root, self.session.analysis.types))
        self._total = len(rows)
        self.table.set_rows(rows)
        self._show_count()
        if not rows:
            self.show_hint("Every tensor is listed here once the shapes have been inferred.")

    def _filter(self, text: str) -> None:
        self.table.set_filter(text)
        self._show_count()

    def _show_count(self) -> None:
        self.count.setText(f"{len(self.table.rows):,} of {self._total:,}")

    def _go_to(self, row: TensorRow) -> None:
        self.session.selection.select(row.name)
        self.document.panel_wanted.emit("inspector")
