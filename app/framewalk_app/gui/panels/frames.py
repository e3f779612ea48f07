"""The Frames panel: the loops and calls that the run has been through, as a tree."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QResizeEvent
from PySide6.QtWidgets import QFrame, QTreeWidget, QTreeWidgetItem

from framewalk.debug import Iteration, Visit
from framewalk.wording import is_wrapper_name
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.text import tooltip

_ROWS_PER_LEVEL = 100  # a longer loop is split into ranges, and those into ranges
_CALL_SUFFIX = re.compile(r"/(Stateful)?PartitionedCall$")  # the scope before it is the layer


class _Span(NamedTuple):
    """Some of a visit's iterations."""

    visit: Visit
    numbers: range

    def holds(self, step: int) -> bool:
        return self.visit.contains(step) and self.visit.iteration_at(step).number in self.numbers


class _FrameRow(QTreeWidgetItem):
    """Its children are made when it is first opened."""

    def __init__(self, span: _Span, text: str, *, is_iteration: bool) -> None:
        super().__init__([text])
        self.span, self.is_iteration, self._text = span, is_iteration, text
        if not is_iteration or any(_unwrapped(self._iteration)):
            self.setChildIndicatorPolicy(QTreeWidgetItem.ChildIndicatorPolicy.ShowIndicator)

    @property
    def _iteration(self) -> Iteration:
        return Iteration(self.span.visit, self.span.numbers[0])

    def mark(self, is_current: bool) -> None:
        """The current iteration names its loop, whose own row has often scrolled away."""
        visit = self.span.visit
        loop = f" of {visit.title}" if is_current and visit.is_loop else ""
        self.setText(0, self._text + loop)
        font = self.font(0)
        font.setBold(is_current)
        self.setFont(0, font)

    def rows(self) -> "list[_FrameRow]":
        if not self.childCount():
            self.addChildren(
                [_visit_row(*each) for each in _unwrapped(self._iteration)]
                if self.is_iteration
                else _parts(self.span)
            )
        children = (self.child(index) for index in range(self.childCount()))
        return [child for child in children if isinstance(child, _FrameRow)]


def _unwrapped(iteration: Iteration) -> Iterator[tuple[Visit, str]]:
    """Its visits and their titles. A wrapper gives way to what it holds."""
    for visit in iteration.children:
        own = visit.path.removeprefix(f"{iteration.visit.path}/")
        if is_wrapper_name(own):
            yield from _unwrapped(Iteration(visit, 0))
        else:
            yield visit, _CALL_SUFFIX.sub("", own)


def _visit_row(visit: Visit, own: str = "Top level") -> _FrameRow:
    name = visit.title
    text = f"{own}  ({visit.extent})" if visit.is_loop else own
    row = _FrameRow(_Span(visit, range(len(visit.starts))), text, is_iteration=not visit.is_loop)
    if visit.parent is not None:
        theme = current_theme()
        row.setIcon(
            0,
            icon("loop", QColor(theme.loop))
            if visit.is_loop
            else icon("call", QColor(theme.muted)),
        )
        row.setToolTip(0, tooltip(f"{name}\n{visit.extent}" if visit.is_loop else name))
    return row


def _parts(span: _Span) -> list[_FrameRow]:
    visit, numbers = span
    size = 1
    while len(numbers) > size * _ROWS_PER_LEVEL:
        size *= _ROWS_PER_LEVEL
    rows = []
    for start in range(0, len(numbers), size):
        part = numbers[start : start + size]
        text = f"iteration {part[0]:,}" if size == 1 else f"iterations {part[0]:,}–{part[-1]:,}"
        if size == 1 and Iteration(visit, part[0]).is_final_test:
            text = "final test"
        rows.append(_FrameRow(_Span(visit, part), text, is_iteration=size == 1))
    return rows


class FramesPanel(Panel):
    """A tree of visits and iterations, each a link to its place in the run."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(12)
        self.tree.setUniformRowHeights(True)
        self.tree.setAccessibleName("Frames")
        self.tree.setFrameShape(QFrame.Shape.NoFrame)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.tree.setRootIsDecorated(False)
        self.tree.setExpandsOnDoubleClick(False)
        self.tree.itemExpanded.connect(self._fill)
        self.tree.itemClicked.connect(self._go_to)
        self.tree.itemActivated.connect(self._go_to)
        self.body.addWidget(self.tree)
        self._top: _FrameRow | None = None
        self._current: _FrameRow | None = None
        self._drawn_for = (0, "")  # the recording's length, and the theme
        self.follow(document.position_changed)

    def refresh(self) -> None:
        run = self.session.run
        if self._current is not None:
            self._current.mark(False)
            self._current = None
        if run is None:
            self._top = None
            self.tree.clear()
            self.show_hint("During a run, its loops and calls appear here.")
            return
        recording = run.recording
        drawn_for = (len(recording), current_theme().name)
        if (
            self._top is None
            or self._top.span.visit is not recording.top
            or drawn_for != self._drawn_for
        ):
            self._top, self._drawn_for = _visit_row(recording.top), drawn_for
            self.tree.clear()
            self.tree.addTopLevelItem(self._top)
        self._show_step(self._top, run.position - 1)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._current is not None:
            self.tree.scrollToItem(self._current)

    def _show_step(self, row: _FrameRow, step: int) -> None:
        row.setExpanded(True)
        while inner := next((child for child in row.rows() if child.span.holds(step)), None):
            row.setExpanded(True)
            row = inner
        self._current = row
        row.mark(True)
        self.tree.setCurrentItem(row)
        self.tree.scrollToItem(row)

    def _fill(self, row: _FrameRow) -> None:
        if not self.session.runs.is_busy:
            row.rows()

    def _go_to(self, row: _FrameRow) -> None:
        visit, numbers = row.span
        if visit.is_loop:
            self.session.runs.move(lambda run: run.go_to_iteration(numbers[0], visit))
        else:
            self.session.runs.seek(visit.start + 1)
