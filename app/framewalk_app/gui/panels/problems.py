"""The Problems panel: what is wrong with the graph before it runs."""

from PySide6.QtGui import QColor, QIcon
from PySide6.QtWidgets import QHeaderView

from framewalk.analysis.problems import Problem
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Column, Table


def _badge(problem: Problem) -> QIcon:
    return icon(problem.severity, QColor(current_theme().severity(problem.severity)))


class ProblemsPanel(Panel):
    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        columns: list[Column[Problem]] = [
            Column("Severity", lambda problem: problem.severity.capitalize(), 90, icon=_badge),
            Column("Node", lambda problem: problem.node, 200),
            Column("Cause and next step", lambda problem: problem.message),
        ]
        self.table = Table("Problems", columns)
        self.table.setWordWrap(True)
        self.table.setVerticalScrollMode(Table.ScrollMode.ScrollPerPixel)
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().sectionResized.connect(self.table.resizeRowsToContents)
        self.table.chosen.connect(self._go_to)
        self.body.addWidget(self.table)
        self.follow(document.types_changed)

    def refresh(self) -> None:
        problems = self.session.analysis.problems
        self.table.set_rows(problems or [])
        if problems is None:
            self.show_hint("The graph has not been checked yet. Choose Graph › Check the Graph.")
        elif not problems:
            self.show_hint("No problems were found in this graph.")

    def _go_to(self, problem: Problem) -> None:
        if problem.node:
            self.session.selection.select(problem.node)
            self.document.panel_wanted.emit("inspector")
