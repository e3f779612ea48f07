"""The Breakpoints panel: every breakpoint, to enable, edit or remove."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QBrush, QColor, QKeySequence, QShortcut
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem

from framewalk.debug import Breakpoint
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.breakpoint_editor import BreakpointEditor
from framewalk_app.gui.widgets.controls import FlowLayout, button, centred_note, named
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.text import tooltip


class BreakpointsPanel(Panel):
    """Lists the session's breakpoints."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._listed: tuple[Breakpoint, ...] = ()
        self.add = button("Add…", lambda: BreakpointEditor(self, document).open())
        self.edit = button("Edit…", self._edit, "Change it, or give it a condition")
        self.remove = button("Remove", self._remove, "Remove the breakpoint (Delete)")
        self.points = named(QListWidget(), "Breakpoints")
        self.points.setFrameShape(QFrame.Shape.NoFrame)
        self.points.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.points.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.points.itemChanged.connect(self._tick)
        self.points.itemClicked.connect(self._reveal)
        self.points.itemDoubleClicked.connect(self._edit)
        self.points.currentRowChanged.connect(self._enable_buttons)
        QShortcut(
            QKeySequence.StandardKey.Delete,
            self.points,
            self._remove,
            context=Qt.ShortcutContext.WidgetShortcut,
        )
        self.note = centred_note()
        self.note.setText("Select a node and press F9, or add any other kind here.")
        self.body.addLayout(FlowLayout(self.add, self.edit, self.remove))
        self.body.addWidget(self.points, 1)
        self.body.addWidget(self.note, 1)
        self.follow(document.breakpoints_changed, document.position_changed, document.setup_changed)

    @property
    def _chosen(self) -> Breakpoint | None:
        number = self.points.currentRow()
        return self._listed[number] if 0 <= number < len(self._listed) else None

    def refresh(self) -> None:
        self._listed, run = self.session.runs.breakpoints, self.session.run
        with QSignalBlocker(self.points):
            while self.points.count() > len(self._listed):
                self.points.takeItem(self.points.count() - 1)
            self.points.addItems([""] * (len(self._listed) - self.points.count()))
            for number, point in enumerate(self._listed):
                item = self.points.item(number)
                self._describe(item, point, run is not None and run.hit == point)
                item.setCheckState(
                    Qt.CheckState.Checked if point.enabled else Qt.CheckState.Unchecked
                )
        self.points.setVisible(bool(self._listed))
        self.note.setVisible(not self._listed)
        self._enable_buttons()

    def _describe(self, item: QListWidgetItem, point: Breakpoint, is_hit: bool) -> None:
        text, reason = self.naming.in_text(str(point)), self.session.runs.why_never_hit(point)
        mark, note = ("▶ ", "The run has stopped here.") if is_hit else ("", reason)
        item.setText(f"{mark}{text}{' (not reached)' * bool(reason)}")
        item.setToolTip(tooltip(f"{text}\n{note}".strip()))
        item.setForeground(QColor(current_theme().warning) if reason else QBrush())

    def _enable_buttons(self) -> None:
        for each in (self.edit, self.remove):
            each.setEnabled(self._chosen is not None)

    def _tick(self, item: QListWidgetItem) -> None:
        ticked, enabled = (
            self._listed[self.points.row(item)],
            item.checkState() == Qt.CheckState.Checked,
        )
        self.session.runs.set_breakpoints(
            replace(point, enabled=enabled) if point == ticked else point
            for point in self.session.runs.breakpoints
        )

    def _reveal(self) -> None:
        if (point := self._chosen) and point.kind != "op" and self.session.model.site(point.target):
            self.session.selection.select(point.target)

    def _edit(self) -> None:
        if self._chosen is not None:
            BreakpointEditor(self, self.document, self._chosen).open()

    def _remove(self) -> None:
        self.session.runs.set_breakpoints(
            point for point in self.session.runs.breakpoints if point != self._chosen
        )
