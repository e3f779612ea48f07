"""The Compare panel: what differs from another model or run, and where the values first part."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from framewalk.compare import (
    Change,
    ConversionComparison,
    Divergence,
    LayerError,
    RunComparison,
    StructureComparison,
    error_text,
    parse_tolerance,
)
from framewalk.errors import FramewalkError
from framewalk.wording import counted, listed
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
from framewalk_app.gui.widgets.text import muted_label, plain_label

if TYPE_CHECKING:
    from framewalk_app.gui.widgets.plots import Plot

_PLOTTED_POINTS = 2000
_NOTHING_CHOSEN = (
    "Drop another model on the window, or choose Tools › Compare with Another Model, "
    "or Keep This Run to Compare."
)
_CHANGES = (Column("Change", 80), Column("Node", 280, has_names=True), Column("A → B"))
_VALUES = (
    Column("Error", 80, "The largest relative difference of an element, up to 1"),
    Column("Node", 230, has_names=True),
    Column("Iteration", 70, "In which it first differs"),
    Column("A against B"),
)
_SUSPECTS = (
    Column("Error", 80, "The root mean square of the difference, over the tensor's spread"),
    Column("Node", 190, "B's suspects, the likeliest first", has_names=True),
    Column("Iteration", 70, "In which it is first wrong"),
    Column("What is wrong"),
)
_LAYERS = tuple(
    Column(title.capitalize(), width, tip, has_names=not tip)
    for title, (width, tip) in zip(
        LayerError.HEADINGS,
        (
            (380, ""),
            (90, "On its own inputs, relative to the tensor's spread"),
            (90, "The share of its elements at an end of its range"),
            (90, "The share of its range that its values span"),
            (120, "For a layer that adds much"),
        ),
        strict=True,
    )
)


class ComparePanel(Panel):
    """Shows the session's `Comparison`."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.comparison = self.session.comparison
        self._structure: StructureComparison | None = None  # the last that was shown
        self._had_values = False
        self.view = ChoiceButtons("Structure", "Values", "Layers")
        self.view.changed.connect(self.invalidate)
        self.summary, self.error, self.note = ElidedLabel("muted"), ErrorLine(), centred_note()
        self.verdict, self.notes = plain_label(wrap=True), muted_label()
        for line in (self.verdict, self.notes):
            line.setContentsMargins(6, 0, 6, 3)
            line.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.tolerance = QLineEdit()
        self.tolerance.setAccessibleName("Tolerance")
        self.tolerance.setMaximumWidth(70)
        self.tolerance.returnPressed.connect(self.compare_values)
        self.run = button("Compare Values", self.compare_values, "Run both on the present inputs")
        self.table = Table("Differences")
        caption = ElidedLabel("muted")
        caption.say("The error at each step of A. Click to go there.")
        self._beside = Pane(row(caption))
        label = muted_label("Tolerance", wrap=False)
        self.body.addLayout(
            row(self.view, self.summary, label, self.tolerance, self.run, stretch=self.summary)
        )
        for widget in (self.verdict, self.notes, self.error):
            self.body.addWidget(widget)
        self._results = side_by_side((self.table, 2), (self._beside, 1))
        self.body.addWidget(self._results, 1)
        self.body.addWidget(self.note, 1)
        self.follow(document.comparison_changed, document.position_changed, document.setup_changed)
        self.follow(document.busy_changed)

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
        comparison, values = self.comparison, self.comparison.values
        if not comparison.has_other:
            self.table.clear()
            self.show_hint(comparison.error or _NOTHING_CHOSEN)
            return
        self._choose_view()
        if not self.tolerance.isModified():
            self.tolerance.setText(f"{comparison.tolerance:g}")
        is_structure = self.view.title == "Structure"
        shown = comparison.structure if is_structure else values
        left_out = [f"Could not compare: {it}" for it in shown.not_compared] if shown else []
        self.error.say("\n".join(filter(None, [comparison.error, *left_out])))
        self.summary.say(f"A is this one, and B is {comparison.title}.")
        self.notes.setText("" if is_structure else " ".join(comparison.notes))
        self.notes.setVisible(bool(self.notes.text()))
        self.verdict.setVisible(values is not None and not is_structure)
        self._beside.setVisible(self.view.title == "Values")
        if is_structure and comparison.structure:
            self._show_changes(comparison.structure)
        elif values is not None:
            self._show_values(values)
        else:
            self.table.clear()
            self._say(self._next_step())

    def _choose_view(self) -> None:
        """Turn to whatever is new."""
        comparison, values = self.comparison, self.comparison.values
        has_layers = isinstance(values, ConversionComparison) and bool(values.layers)
        if comparison.structure is not self._structure:
            self.view.choose("Values" if comparison.needs_values else "Structure")
        has_lost_layers = self.view.title == "Layers" and not has_layers
        if comparison.structure is None or has_lost_layers or (values and not self._had_values):
            self.view.choose("Values")
        self._structure, self._had_values = comparison.structure, values is not None
        self.view.buttons["Structure"].setEnabled(comparison.structure is not None)
        self.view.buttons["Layers"].setVisible(has_layers)

    def _next_step(self) -> str:
        if self.comparison.is_busy:
            return "Comparing. Press Shift+F5 to stop."
        if blank := self.session.inputs.blank():
            names = listed([self.session.model.public_name(it, is_input=True) for it in blank])
            return f"Give a value to {names} in the Inputs form, then choose Compare Values."
        if self.comparison.structure is None:
            return "The run is kept. Change an input or a value, then choose Compare Values."
        return "Compare Values runs both on the inputs in the Inputs form."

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
        link = self.comparison.link
        self._say("")
        is_earlier = link is None or self.session.runs.is_stale
        self.verdict.setText(f"{'In an earlier run: ' * is_earlier}{self._verdict(values)}")
        if not isinstance(values, ConversionComparison):
            self._show_divergences(values)
        elif self.view.title == "Layers":
            self._show_rows(_LAYERS, list(map(self._layer, values.layers)))
        else:
            faults = {it.node: it for it in reversed(values.divergences)}
            rows = [self._suspect(it, faults.get(it)) for it in values.suspects]
            self._show_rows(_SUSPECTS, [*rows[:1], *self._ends(values), *rows[1:]])
        wrong = np.array([it.position for it in values.divergences[:1]])
        self.plot.show_errors(id(values), *values.curve(_PLOTTED_POINTS), wrong)
        self.plot.mark_place(self.session.run.position if link and self.session.run else None)

    def _verdict(self, values: RunComparison) -> str:
        if isinstance(values, ConversionComparison) or not values.divergences:
            return values.verdict
        count = counted(len(values.divergences), "node")  # the table has the first one's name
        return f"Differs from {self.comparison.title} (B) at {count}, earliest first."

    def _show_rows(self, columns: Sequence[Column], rows: list[list[Cell]]) -> None:
        self.table.show_cells(columns, len(rows), lambda number, column: rows[number][column])

    def _show_divergences(self, values: RunComparison) -> None:
        rows = [*map(self._divergence, values.divergences[:1]), *self._ends(values)]
        rest = values.divergences[1:]

        def cell(number: int, column: int) -> Cell:
            later = number - len(rows)
            return (rows[number] if later < 0 else self._divergence(rest[later]))[column]

        self.table.show_cells(_VALUES, len(rows) + len(rest), cell)

    def _ends(self, values: RunComparison) -> list[list[Cell]]:
        theme, rows = current_theme(), []
        if not values.end_alike or not values.outputs:
            names = "This run (A)", f"{self.comparison.title} (B)"
            for name, outcome in zip(names, values.outcomes, strict=True):
                rows.append([Cell(), Cell(name), Cell(), Cell(outcome)])
        for name, gap in values.outputs:
            error = Cell(error_text(gap.error), theme.warning if gap.text else theme.success)
            title = self._link(name)._replace(text=f"Output {self.session.model.public_name(name)}")
            rows.append([error, title, Cell(), Cell(gap.text or "agrees")])
        return rows

    def _node_of_other(self, path: str) -> Cell:
        name, go = self.comparison.name(path), partial(self.comparison.go_to_suspect, path)
        return Cell(name, current_theme().accent, f"Go to {name}", go)

    def _suspect(self, path: str, fault: Divergence | None) -> list[Cell]:
        if fault is None:
            reason = Cell("may be the cause", current_theme().muted)
            return [Cell(), self._node_of_other(path), Cell(), reason]
        error, _, *rest = self._divergence(fault)
        return [error, self._node_of_other(path), *rest]

    def _layer(self, layer: LayerError) -> list[Cell]:
        colour = current_theme().warning if layer.advice else ""
        return [self._node_of_other(layer.node), *(Cell(it, colour) for it in layer.cells[1:])]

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
        if self.comparison.link:
            go_to(self.document, found.position)
        self.session.selection.select(found.node)

    def _pick(self, place: tuple[int, ...]) -> None:
        """Go to the nearest step that is drawn."""
        values = self.comparison.values
        if values is not None and self.comparison.link:
            positions = values.curve(_PLOTTED_POINTS)[0]
            go_to(self.document, int(positions[np.abs(positions - place[0]).argmin()]))
