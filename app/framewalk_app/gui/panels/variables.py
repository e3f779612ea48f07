"""The Variables panel: their values at the position or as loaded, and what a checkpoint holds."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from framewalk.errors import FramewalkError
from framewalk.presentation import VariableEntry
from framewalk.session import Job
from framewalk.wording import counted
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import step_cell, value_cell
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import (
    ElidedLabel,
    Pane,
    button,
    filter_field,
    narrow_combo,
    row,
    side_by_side,
)
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.tensor_view import TensorView
from framewalk_app.gui.worker import Worker

_COLUMNS = (
    Column("Name", 190, has_names=True),
    Column("Type", 125),
    Column("Value", 135),
    Column("Changed by", 90),
)
_CHECKPOINT_COLUMNS = Column("Name", 400, has_names=True), Column("Type")


class VariablesPanel(Panel):
    """Lists variables beside the value of the chosen one."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.entries: list[VariableEntry] = []  # those that pass the filter
        own = document.session.model.file.checkpoint
        self._prefixes: list[Path | None] = [None, own] if own else [None]  # None is the model
        self._listings: dict[Path | None, list[VariableEntry] | FramewalkError] = {}
        self._loading: Job | None = None
        self._chosen: str | None = None
        self._read: tuple[VariableEntry, Any] | None = None  # from a checkpoint
        self._reader = Worker(self)
        self.source = narrow_combo("Variables of")
        self.source.addItems(["The model", *(["Its checkpoint"] if own else [])])
        self.source.currentIndexChanged.connect(self.invalidate)
        self.filter = filter_field("A name, changed or missing")
        self.filter.textChanged.connect(self.invalidate)
        self.browse = button("Open a checkpoint…", self._browse)
        self.table = Table("Variables", lambda: not document.session.runs.is_busy)
        self.table.chosen.connect(self._choose)
        self.summary = ElidedLabel("muted")
        self.view = TensorView()
        listing = Pane(row(self.source, self.filter, self.browse), self.table, row(self.summary))
        self.body.addWidget(side_by_side((listing, 3), (self.view, 2)))
        self.follow(document.position_changed)

    def open_checkpoint(self, path: Path) -> None:
        prefix = VariableEntry.checkpoint_prefix(path)
        self._listings.pop(prefix, None)
        if prefix not in self._prefixes:
            self._prefixes.append(prefix)
            self.source.addItem(prefix.name)
        self.source.setCurrentIndex(self._prefixes.index(prefix))
        self.invalidate()

    def _browse(self) -> None:
        if path := dialogs.choose_file(
            self, "Open a checkpoint", "Checkpoints (*.index *.ckpt *.ckpt-*);;All files (*)"
        ):
            self.open_checkpoint(path)

    def _choose(self, number: int) -> None:
        self._chosen = self.entries[number].name
        self.invalidate()

    def refresh(self) -> None:
        prefix, run = self._prefixes[self.source.currentIndex()], self.session.run
        listing = VariableEntry.at(run.now) if run and prefix is None else self._listing(prefix)
        everything = listing if isinstance(listing, list) else []
        words = self.filter.text().lower().split()
        entries = self.entries = [entry for entry in everything if entry.matches(words)]
        self.table.show_cells(
            _CHECKPOINT_COLUMNS if prefix else _COLUMNS,
            len(entries),
            lambda number, column: self._cell(entries[number], column),
        )
        where = "in the checkpoint" if prefix else "at this position" if run else "as loaded"
        self.summary.say(_summary(everything, where) if everything else "")
        chosen = next((entry for entry in entries if entry.name == self._chosen), None)
        number = None if chosen is None else entries.index(chosen)
        if number != self.table.current_row:
            self.table.mark_row(number)
        if not isinstance(listing, list):
            self.view.show_message("Reading…" if listing is None else str(listing))
        elif chosen is None:
            self.view.show_message(
                "Choose one to see its value."
                if listing
                else "There are no variables here. You can still browse a checkpoint."
            )
        else:
            self._show_value(chosen)

    def _listing(self, prefix: Path | None) -> list[VariableEntry] | FramewalkError | None:
        """None while it is being read. The model's wait their turn with its runs."""
        model, worker = self.session.model, self.document.worker
        if prefix not in self._listings and self._loading not in worker.jobs:
            work: Callable[[], list[VariableEntry]] = (
                (lambda: VariableEntry.in_checkpoint(prefix))
                if prefix
                else (lambda: VariableEntry.in_state(model.loaded_state, model.root))
            )
            keep = partial(self._keep_listing, prefix)
            self._loading = Job("Reading the variables", work, keep, keep)
            worker.submit(self._loading)
        return self._listings.get(prefix)

    def _keep_listing(
        self, prefix: Path | None, listing: list[VariableEntry] | FramewalkError
    ) -> None:
        self._listings[prefix] = listing
        self.invalidate()

    def _cell(self, entry: VariableEntry, column: int) -> Cell:
        theme = current_theme()
        if column == 0:
            return Cell(entry.name)
        if column == 1:
            return Cell(entry.type.label, theme.muted)
        if column == 3:
            return step_cell(self.document, entry.written_by) if entry.written_by else Cell()
        if entry.why_missing:
            return Cell("⚠ missing", theme.warning, entry.why_missing)
        return value_cell(entry.value())

    def _show_value(self, entry: VariableEntry) -> None:
        if entry.why_missing:
            self.view.show_message(f"{entry.name} has no value. {entry.why_missing}")
        elif not entry.is_on_disk:
            self.view.show_tensor(
                entry.name,
                entry.value(),
                entry.initial,
                "the start of the run" if entry.written_by else "",
            )
        elif self._read is None or self._read[0] is not entry:
            self.view.show_message("Reading…")
            keep = partial(self._keep_value, entry)
            self._reader.cancel()
            self._reader.submit(Job("Reading a tensor", entry.value, keep, keep))
        elif isinstance(self._read[1], FramewalkError):
            self.view.show_message(str(self._read[1]))
        else:
            self.view.show_tensor(entry.name, self._read[1])

    def _keep_value(self, entry: VariableEntry, value: Any) -> None:
        self._read = entry, value
        self.invalidate()


def _summary(entries: list[VariableEntry], where: str) -> str:
    counts = {
        "changed": sum(entry.written_by is not None for entry in entries),
        "missing": sum(bool(entry.why_missing) for entry in entries),
    }
    parts = [f"{count:,} {state}" for state, count in counts.items() if count]
    return "  ·  ".join([f"{counted(len(entries), 'variable')} {where}", *parts])
