"""The Bits panel: a Bitcast's input and output over the bytes that they share."""

from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QFrame, QScrollArea

from framewalk.dtypes import Array
from framewalk.graph import Site, TensorType, Trait
from framewalk.presentation import BitView
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.bit_strip import BitStrip
from framewalk_app.gui.widgets.controls import ElidedLabel, Pane, row, side_by_side, spin_box
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table

_COLUMNS = Column("Word", 50), Column("Input", 110), Column("Output")
_MAX_LISTED = 1_000_000  # the box reaches the words beyond these


class BitsPanel(Panel):
    """Shows the `BitView` of the last Bitcast to be selected."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._site: Site | None = None  # the last Bitcast to be selected
        self.title = ElidedLabel("strong", Qt.TextElideMode.ElideLeft)
        self.number = spin_box("Word")
        self.number.setPrefix("word ")
        self.number.valueChanged.connect(self.invalidate)
        self.table = Table("Words")
        self.table.chosen.connect(lambda number, _: self.number.setValue(number))
        self.strip = BitStrip()
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setBackgroundRole(QPalette.ColorRole.Base)
        scroll.setWidget(self.strip)
        self.body.addWidget(
            side_by_side(
                (Pane(row(self.title, self.number, stretch=self.title), self.table), 1), (scroll, 2)
            )
        )
        self.follow(document.selection_changed, document.position_changed, document.types_changed)

    @property
    def _name(self) -> str:
        return self.naming.name(self._site.path) if self._site else ""

    def refresh(self) -> None:
        site = self.session.model.site(self.session.selection.node or "")
        self._site = site if site and Trait.REINTERPRETS in site.node.traits else self._site
        if self._site is None:
            self.show_hint("Select a Bitcast node to see its input and output over the same bytes.")
            return
        source, result = self._values(self._site)
        if not isinstance(source, np.ndarray) or not isinstance(result, np.ndarray):
            self.show_hint(f"{self._name} has no value here. Run to it, and its bits appear.")
        elif not source.size:
            self.show_hint(f"{self._name} has no elements, and so no bits.")
        elif source.nbytes != result.nbytes or source.dtype.hasobject:
            self.show_hint(f"The output of {self._name} was replaced, so its bytes differ.")
        else:
            self.title.say(self._name)
            self._show_words(source, result)

    def _values(self, site: Site) -> tuple[Any, Any]:
        """From the run, or else as far as they are constant."""
        run, types = self.session.run, self.session.analysis.types
        if step := run.now.last_step(site.path) if run else None:
            source, result = next(iter(step.inputs()), None), next(iter(step.outputs()), None)
            return source and source.value_at(step.index), result and result.value
        names = [site.body.prefix + str(tensor) for tensor in site.node.inputs[:1]]
        known = [types.fact(name).value for name in (*names, site.path) if name in types]
        return (known[0], known[1]) if len(known) == 2 else (None, None)

    def _show_words(self, source: Array, result: Array) -> None:
        words = BitView(source, result)

        def cell(number: int, column: int) -> Cell:
            if column == 0:
                return Cell(f"{number:,}", current_theme().muted)
            word = words.word(number)
            return Cell(
                ", ".join(
                    reading.text
                    for reading in reversed(word.source if column == 1 else word.result)
                )
            )

        count = words.word_count
        self.number.setMaximum(count - 1)
        number = self.number.value()
        self.table.show_cells(_COLUMNS, min(count, _MAX_LISTED), cell)
        self.table.mark_row(number if number < _MAX_LISTED else None)
        labels = TensorType.of(source).label, TensorType.of(result).label
        self.strip.show_word(words.word(number), labels)
