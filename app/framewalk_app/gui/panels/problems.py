"""The Problems panel: what is wrong with the graph before it runs."""

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QComboBox, QPushButton

from framewalk.edit import Cure
from framewalk.graph import Naming
from framewalk.session import Problem
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import named, row
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.text import muted_label, plain_label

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
        self.target = named(QComboBox(), "Check for", "Add what a converter or a server refuses")
        self.target.addItem("The graph alone")
        for name, label in self.session.analysis.targets.items():
            self.target.addItem(f"For {label}", name)
        self.target.currentIndexChanged.connect(self.invalidate)
        self.verdict = muted_label()
        self.body.addLayout(row(self.target, self.verdict, stretch=self.verdict))
        self.target.setVisible(self.target.count() > 1)
        self.body.addWidget(self.table)
        self.fix = QPushButton("Fix")
        self.fix.clicked.connect(self._fix)
        self.remedy = plain_label(wrap=True)
        self.body.addLayout(row(self.fix, self.remedy, stretch=self.remedy))
        self._rows: list[Problem] = []
        self._cure: Cure | None = None
        self.follow(document.types_changed)

    def refresh(self) -> None:
        rows, verdict = self._findings()
        self._rows = rows
        self.verdict.setText(verdict)
        self.table.show_cells(
            _COLUMNS, len(rows), lambda row, column: _cell(rows[row], column, self.naming)
        )
        self._offer_cure(0)

    def _offer_cure(self, number: int) -> None:
        cure = self._cure = (
            self.session.editing.cure_for(self._rows[number]) if self._rows else None
        )
        self.fix.setVisible(bool(cure and cure.edits))
        self.remedy.setVisible(cure is not None)
        if cure is not None:
            self.table.mark_row(number)
            self.remedy.setText(cure.text or f"It cannot be fixed here. {cure.why_not}")

    def _fix(self) -> None:
        if self._cure is not None:
            self.session.editing.add(*self._cure.edits)

    def _findings(self) -> tuple[list[Problem], str]:
        analysis = self.session.analysis
        if target := self.target.currentData():
            return analysis.report_for(target) or ([], "Checking…")
        if analysis.problems is None:
            return [], "The graph has not been checked yet. Choose Graph › Check the Graph."
        if rows := self.session.model.of_signature(analysis.problems):
            return rows, ""
        if analysis.problems:
            return [], "This signature has no problems, but another part of the file has."
        if not analysis.has_checked_weights:
            return [], "No problems were found in the graph. Its weights are not checked yet."
        return [], "No problems were found in this graph."

    def _go_to(self, row: int) -> None:
        problem = self._rows[row]
        self._offer_cure(row)
        if problem.node:
            self.session.selection.select(problem.node)
            self.document.panel_wanted.emit("inspector")
