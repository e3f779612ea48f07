"""The Arrays panel: each TensorArray, TensorList and stack, slot by slot."""

from functools import partial

import numpy as np
from PySide6.QtWidgets import QStackedWidget

from framewalk.debug import Moment, ResourceLog, SlotState, Step
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError
from framewalk.presentation import Form, SlotChart, SlotHistory
from framewalk.wording import counted, shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import go_to, step_cell, typed_cell
from framewalk_app.gui.widgets import slot_chart
from framewalk_app.gui.widgets.controls import (
    ChoiceButtons,
    ElidedLabel,
    Pane,
    narrow_combo,
    row,
    side_by_side,
)
from framewalk_app.gui.widgets.slot_chart import SlotChartView, state_colour
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table
from framewalk_app.gui.widgets.tensor_view import TensorView
from framewalk_app.gui.widgets.text import tooltip

_COLUMNS = (
    Column("Slot", 44),
    Column("State", 88),
    Column("Value", 196),
    Column("Written by", 92, "The last write, with its iteration. Click to go there."),
    Column("Read by", 80, "The last read, with its iteration. Click to go there."),
)
_SIGNS = "○●◉⊘"  # by SlotState
CHART, STACKED, SLOT = "Chart", "Stacked", "Slot"


class ArraysPanel(Panel):
    """Lists the slots of one array, beside a chart or a view of their values."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._wanted: str | None = None  # the user's choice, even at steps where it is absent
        self._names: list[str] = []
        self._charted: tuple[ResourceLog, int, SlotChart] | None = None
        self._followed: tuple[ResourceLog, int] | None = None
        self.arrays = narrow_combo("Array")
        self.arrays.activated.connect(self._choose_array)
        self.summary = ElidedLabel("muted")
        self.mode = ChoiceButtons(CHART, STACKED, SLOT)
        self.mode.changed.connect(self.invalidate)
        self.table = Table("Slots", lambda: not document.session.runs.is_busy)
        self.table.chosen.connect(self._choose_slot)
        self.chart = SlotChartView()
        self.chart.sought.connect(partial(go_to, document))
        self.stack, self.slot = TensorView(form=Form.HEAT_MAP), TensorView()
        self._details = QStackedWidget()
        for widget in (self.chart, self.stack, self.slot):
            self._details.addWidget(widget)
        listing = Pane(
            row(self.arrays, self.mode, stretch=self.arrays), self.table, row(self.summary)
        )
        self.body.addWidget(side_by_side((listing, 11), (self._details, 9)))
        self.follow(document.position_changed, document.selection_changed)

    def _choose_array(self, index: int) -> None:
        self._wanted = self._names[index]
        self.invalidate()

    def _choose_slot(self, slot: int, column: int) -> None:
        if column < 3:
            self.mode.choose(SLOT)
        self.invalidate()

    def refresh(self) -> None:
        run = self.session.run
        containers = run.now.containers() if run else []
        logs = [log for log in containers if not log.is_variable]
        if run is None or not logs:
            self._charted = self._followed = None
            self.table.clear()
            made = "This run has made no TensorArray, TensorList or stack so far."
            self.show_hint(
                made
                if run
                else "During a run, each TensorArray, TensorList and stack appears here."
            )
            return
        now = run.now
        log = self._list(logs, now)
        self._show_slots(log, now)
        self._details.setCurrentIndex(self.mode.index)
        show = {CHART: self._show_chart, STACKED: self._show_stack, SLOT: self._show_slot}
        try:
            show[self.mode.title](log, now.position)
        except FramewalkError as error:
            (self.stack if self.mode.title == STACKED else self.slot).show_message(error.message)

    def _list(self, logs: list[ResourceLog], now: Moment) -> ResourceLog:
        """Until the user chooses, show the selected node's array, or else the one last written."""
        names = [log.name for log in logs]
        if names != self._names:
            self._names = names
            self.arrays.clear()
            self.arrays.addItems(
                [f"{shortened(self.naming.name(log.name), 36)}  ({log.kind})" for log in logs]
            )
        node = self.session.selection.node or ""
        step = now.last_step(node)
        is_picked = step is not None and step != now.step  # and not just followed by the selection
        touched = now.recording.touched_by(step.index) if step and is_picked else []
        wanted = (self._wanted, node, *(log.name for log in touched))
        name = next((name for name in wanted if name in names), None)
        log = (
            logs[names.index(name)]
            if name
            else max(logs, key=lambda it: SlotHistory(it).last_filled(now.position))
        )
        self.arrays.setCurrentIndex(logs.index(log))
        self.arrays.setToolTip(tooltip(log.name))
        return log

    def _show_slots(self, log: ResourceLog, now: Moment) -> None:
        states = log.states(now.position)
        writes = SlotHistory(log).last_writes(now.position, len(states))
        reads = SlotHistory(log).last_reads(now.position, len(states))

        def cell(slot: int, column: int) -> Cell:
            state = SlotState(states[slot])
            if column == 0:
                return Cell(f"{slot:,}")
            if column == 1:
                return Cell(
                    f"{_SIGNS[state]} {state.name.lower()}", state_colour(state, current_theme())
                )
            step = int((reads if column == 4 else writes)[slot])
            if step < 0:
                return Cell()
            if column == 2:
                return typed_cell(log.value(step + 1, slot))
            return step_cell(self.document, Step(now.recording, step))

        self.table.show_cells(_COLUMNS, len(states), cell)
        counts = np.bincount(states, minlength=len(SlotState))
        parts = [f"{counts[state]:,} {state.name.lower()}" for state in SlotState if counts[state]]
        self.summary.say("  ·  ".join([f"{counted(len(states), 'slot')} of {log.dtype}", *parts]))
        self._follow_latest(log, np.maximum(writes, reads))

    def _follow_latest(self, log: ResourceLog, last_steps: Array) -> None:
        """Select the slot that was last used, unless the user is looking at another."""
        if last_steps.max(initial=-1) < 0:
            return
        latest = log, int(last_steps.argmax())
        if latest != self._followed and not self._holds_slot():
            self._followed = latest
            self.table.mark_row(latest[1])

    def _holds_slot(self) -> bool:
        chosen = self.table.current_row
        return (
            self.mode.title == SLOT
            and chosen is not None
            and self._followed is not None
            and chosen != self._followed[1]
        )

    def _show_chart(self, log: ResourceLog, position: int) -> None:
        if self._charted is None or self._charted[:2] != (log, len(log.steps)):
            self._charted = (
                log,
                len(log.steps),
                SlotHistory(log).chart(slot_chart.ROWS, slot_chart.COLUMNS),
            )
        self.chart.show_chart(self._charted[2], position)

    def _show_stack(self, log: ResourceLog, position: int) -> None:
        stack, is_blank = SlotHistory(log).stacked(position)
        self.stack.show_tensor(log.name, stack, is_blank=is_blank)

    def _show_slot(self, log: ResourceLog, position: int) -> None:
        slot = self.table.current_row
        value = None if slot is None else log.value(position, slot)
        if slot is None or value is None:
            self.slot.show_message(
                "Choose a slot." if slot is None else f"Slot {slot:,} is unwritten."
            )
        else:
            before = log.value(position, slot - 1) if slot else None
            self.slot.show_tensor(
                f"{log.name}_{slot}", value, before, f"slot {slot - 1:,}" if slot else ""
            )
