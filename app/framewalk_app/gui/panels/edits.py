"""The Edits panel: what has been changed in the model, to undo or to save."""

from functools import partial

from framewalk import edit
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import FlowLayout, button
from framewalk_app.gui.widgets.table import Cell, Column, Table

_COLUMNS = (Column("Edit, oldest first"),)
_BUTTONS = {
    "undo-edit": "Undo",
    "save-model": "Save as a SavedModel…",
    "save-frozen": "Save as a Frozen Graph…",
}


class EditsPanel(Panel):
    """Lists the session's edits. The file that was opened is never changed."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.buttons = {
            id: button(title, partial(document.command_wanted.emit, id))
            for id, title in _BUTTONS.items()
        }
        self.table = Table("Edits", wraps=True)
        self.table.chosen.connect(self._go_to)
        self.body.addLayout(FlowLayout(*self.buttons.values()))
        self.body.addWidget(self.table, 1)

    def refresh(self) -> None:
        texts = self.session.editing.descriptions
        self.table.show_cells(_COLUMNS, len(texts), lambda row, _: Cell(texts[row]))
        if not texts:
            self.show_hint("Fix a problem, or change a node from the Edit menu. It is listed here.")

    def _go_to(self, row: int) -> None:
        self.session.selection.select(edit.touched(self.session.editing.edits[row])[0])
