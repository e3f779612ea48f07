"""The Compare panel: what differs from another model or run, and where the values first part."""

from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QLineEdit

from framewalk.compare import (
    Change,
    Divergence,
    RunComparison,
    StructureComparison,
    error_text,
    parse_tolerance,
)
from framewalk.errors import FramewalkError
from framewalk.wording import counted
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import go_to
from framewalk_app.gui.widgets.controls import (
    ChoiceButtons,
    ElidedLabel,
    ErrorLine,
    Pane,
    button,
    centred_note,
    row,
    side_by_side,
)
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.text import muted_label

if TYPE_CHECKING:
    from framewalk_app.gui.widgets.plots import Plot

_PLOTTED_POINTS = 2000
_CHANGES = (Column("Change", 80), Column("Node", 280, has_names=True), Column("A → B"))
_VALUES = (
    Column("Error", 80, "The largest relative difference of an element, up to 1"),
    Column("Node", 230, has_names=True),
    Column("Iteration", 70, "In which it first differs"),
    Column("A against B"),
)


class ComparePanel(Panel):
    """Shows the session's `Comparison`."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.comparison = self.session.comparison
        self._shown: RunComparison | None = None
        self.view = ChoiceButtons("Structure", "Values")
        self.view.changed.connect(self.invalidate)
        self.summary, self.error, self.note = ElidedLabel(), ErrorLine(), centred_note()
        self.tolerance = QLineEdit()
        self.tolerance.setAccessibleName("Tolerance")
        self.tolerance.setMaximumWidth(70)
        self.tolerance.setText(f"{self.comparison.tolerance:g}")
        self.tolerance.returnPressed.connect(self.compare_values)
        self.run = button("Compare Values", self.compare_values, "Run both on the present inputs")
        self.table = Table("Differences")
        caption = ElidedLabel("muted")
        caption.say("The error at each step of the run")
        self._beside = Pane(row(caption))
        label = muted_label("Tolerance", wrap=False)
        self.body.addLayout(
            row(self.view, self.summary, label, self.tolerance, self.run, stretch=self.summary)
        )
        self.body.addWidget(self.error)
        self._results = side_by_side((self.table, 2), (self._beside, 1))
        self.body.addWidget(self._results, 1)
        self.body.addWidget(self.note, 1)
        self.follow(document.comparison_changed, document.position_changed)

    @cached_property
    def plot(self) -> "Plot":
        from framewalk_app.gui.widgets.plots import Plot

        plot = Plot("Error along the run")
        plot.picked.connect(self._pick)
        self._beside.column.addWidget(plot, 1)
        return plot

    def compare_values(self) -> None:
        try:
            self.comparison.tolerance = parse_tolerance(self.tolerance.text())
        except FramewalkError as error:
            self.error.say(error.message)
            return
        self.view.choose("Values")
        if not self.session.runs.is_busy:
            self.comparison.compare_values()

    def refresh(self) -> None:
        comparison = self.comparison
        if not comparison.has_other:
            self.show_hint(
                comparison.error
                or "Choose Tools › Compare with Another Model, or Keep This Run to Compare."
            )
            return
        if comparison.structure is None or (
            comparison.values and comparison.values is not self._shown
        ):
            self.view.choose("Values")
        self._shown = comparison.values
        self.view.buttons["Structure"].setEnabled(comparison.structure is not None)
        shown = comparison.structure if self.view.title == "Structure" else comparison.values
        left_out = [f"Could not compare: {it}" for it in shown.not_compared] if shown else []
        self.error.say("\n".join(filter(None, [comparison.error, *left_out])))
        self.summary.say(f"A is this one, and B is {comparison.title}.")
        self._beside.setVisible(self.view.title == "Values")
        if self.view.title == "Structure" and comparison.structure:
            self._show_changes(comparison.structure)
        elif comparison.values is not None:
            self._show_values(comparison.values)
        elif comparison.structure is None:
            self._say("The run is kept. Change an input or a value, then choose Compare Values.")
        else:
            self._say("Compare Values runs both models on the inputs in the Inputs form.")

    def _say(self, note: str) -> None:
        """In place of the results; or, with no text, make way for them."""
        self.note.setText(note)
        self.note.setVisible(bool(note))
        self._results.setVisible(not note)

    def _show_changes(self, structure: StructureComparison) -> None:
        changes = structure.changes
        self._say("" if changes else f"The models are {structure.sameness}")
        self.summary.say(f"{counted(len(changes), 'change')} in {self.comparison.title} (B).")
        self.table.show_cells(
            _CHANGES, len(changes), lambda number, column: self._change(changes[number])[column]
        )

    def _change(self, change: Change) -> list[Cell]:
        theme = current_theme()
        colours = {"added": theme.success, "removed": theme.error, "weights": theme.warning}
        is_here = change.subject == "node" and change.kind != "added"
        return [
            Cell(change.kind.capitalize(), colours.get(change.kind, theme.text)),
            self._link(change.name) if is_here else Cell(change.name),
            Cell(change.text),
        ]

    def _link(self, name: str) -> Cell:
        return Cell(name, current_theme().accent, "", partial(self.session.selection.select, name))

    def _show_values(self, values: RunComparison) -> None:
        theme, is_current = current_theme(), self.comparison.is_of_run_on_show
        self._say("")
        verdict = values.verdict
        if values.divergences:  # the table has room for the first one's name
            count = counted(len(values.divergences), "node")
            verdict = f"Differs from {self.comparison.title} (B) at {count}, earliest first."
        self.summary.say(verdict if is_current else f"In an earlier run: {verdict}")
        rows = [self._divergence(it) for it in values.divergences[:1]]
        if not values.end_alike or not values.outputs:
            names = "This run (A)", f"{self.comparison.title} (B)"
            for name, outcome in zip(names, values.outcomes, strict=True):
                rows.append([Cell(), Cell(name), Cell(), Cell(outcome)])
        for name, gap in values.outputs:
            error = Cell(error_text(gap.error), theme.warning if gap.text else theme.success)
            title = Cell(f"Output {self.session.model.public_name(name)}")
            rows.append([error, title, Cell(), Cell(gap.text or "agrees")])
        rest = values.divergences[1:]

        def cell(number: int, column: int) -> Cell:
            later = number - len(rows)
            return (rows[number] if later < 0 else self._divergence(rest[later]))[column]

        self.table.show_cells(_VALUES, len(rows) + len(rest), cell)
        run = self.session.run
        current = run.position if run and is_current else None
        self.plot.show_series(id(values), *values.curve(_PLOTTED_POINTS))
        self.plot.mark_place(current)

    def _divergence(self, found: Divergence) -> list[Cell]:
        theme = current_theme()
        tip = f"Go to {self.naming.name(found.node)}{found.when}"
        return [
            Cell(error_text(found.gap.error), theme.warning),
            Cell(self.naming.name(found.node), theme.accent, tip, partial(self._go_to, found)),
            Cell(", ".join(map(str, found.iterations)), "", found.when.strip()),
            Cell(found.gap.text),
        ]

    def _go_to(self, found: Divergence) -> None:
        if self.comparison.is_of_run_on_show:
            go_to(self.document, found.position)
        self.session.selection.select(found.node)

    def _pick(self, place: tuple[int, ...]) -> None:
        """Go to the nearest step that is drawn."""
        values = self.comparison.values
        if values is not None and self.comparison.is_of_run_on_show:
            positions = values.curve(_PLOTTED_POINTS)[0]
            go_to(self.document, int(positions[np.abs(positions - place[0]).argmin()]))
