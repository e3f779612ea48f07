"""The Problems panel: what is wrong with the graph before it runs."""

from PySide6.QtGui import QColor

from framewalk.graph import Naming
from framewalk.session import Problem
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table

_COLUMNS = (
    Column("Severity", 90),
    Column("Node", 200, has_names=True),
    Column("Cause and next step"),
)


def _cell(problem: Problem, column: int, naming: Naming) -> Cell:
    if column:
        return Cell(naming.name(problem.node) if column == 1 else naming.in_text(problem.message))
    badge = icon(problem.severity, QColor(current_theme().severity(problem.severity)))
    return Cell(problem.severity.capitalize(), icon=badge)


class ProblemsPanel(Panel):
    """Lists the problems, each a link to its node."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.table = Table("Problems", sorts=True, wraps=True)
        self.table.chosen.connect(self._go_to)
        self.body.addWidget(self.table)
        self._rows: list[Problem] = []
        self.follow(document.types_changed)

    def refresh(self) -> None:
        problems = self.session.analysis.problems
        rows = self._rows = self.session.model.of_signature(problems or [])
        self.table.show_cells(
            _COLUMNS, len(rows), lambda row, column: _cell(rows[row], column, self.naming)
        )
        if problems is None:
            self.show_hint("The graph has not been checked yet. Choose Graph › Check the Graph.")
        elif problems and not rows:
            self.show_hint("This signature has no problems, but another part of the file has.")
        elif not problems and not self.session.analysis.has_checked_weights:
            self.show_hint("No problems were found in the graph. Its weights are not checked yet.")
        elif not problems:
            self.show_hint("No problems were found in this graph.")

    def _go_to(self, row: int) -> None:
        problem = self._rows[row]
        if problem.node:
            self.session.selection.select(problem.node)
            self.document.panel_wanted.emit("inspector")
