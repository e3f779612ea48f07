"""A table of every tensor, with what inference knows of it."""

from PySide6.QtWidgets import QHBoxLayout, QLineEdit

from framewalk.graph import format_shape
from framewalk.limits import format_bytes
from framewalk.presentation.graphs import TensorRow, tensor_rows
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.text import muted_label

_COLUMNS = (
    Column("Tensor", 320, has_names=True),
    Column("Op", 140),
    Column("Dtype", 80),
    Column("Shape", 140),
    Column("Bytes", 90, is_numeric=True),
    Column("Frame"),
)


def _cell(row: TensorRow, column: int) -> Cell:
    if _COLUMNS[column].is_numeric:
        return Cell(format_bytes(row.size) if row.size >= 0 else "", number=row.size)
    if column == 3:
        return Cell(format_shape(row.type.shape))
    return Cell((row.name, row.op, row.type.dtype or "?", "", "", row.frame)[column])


class AllTensorsPanel(Panel):
    """Lists the tensors, to filter, sort and select."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.filter = QLineEdit(clearButtonEnabled=True)
        self.filter.setAccessibleName("Filter the tensors")
        self.filter.setPlaceholderText("Filter by name, op, dtype, shape or frame")
        self.filter.textChanged.connect(self._filter)
        self.count = muted_label(wrap=False)
        self.table = Table("All tensors", sorts=True)
        self.table.chosen.connect(self._go_to)
        bar = QHBoxLayout()
        bar.setContentsMargins(6, 4, 8, 4)
        bar.setSpacing(8)
        bar.addWidget(self.filter)
        bar.addWidget(self.count)
        self.body.addLayout(bar)
        self.body.addWidget(self.table)
        self.rows: list[TensorRow] = []
        self.follow(document.types_changed)

    def refresh(self) -> None:
        rows = self.rows = list(tensor_rows(self.session.model.root, self.session.analysis.types))
        self.table.show_cells(_COLUMNS, len(rows), lambda row, column: _cell(rows[row], column))
        self._show_count()
        if not rows:
            self.show_hint("Every tensor is listed here once the shapes have been inferred.")

    def _filter(self, text: str) -> None:
        self.table.set_filter(text)
        self._show_count()

    def _show_count(self) -> None:
        self.count.setText(f"{len(self.table.rows):,} of {len(self.rows):,}")

    def _go_to(self, row: int) -> None:
        self.session.selection.select(self.rows[row].name)
        self.document.panel_wanted.emit("inspector")
