"""The Source panel: the Python that made the selected node."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QAbstractItemView

from framewalk.errors import FramewalkError
from framewalk.session import SourceLine
from framewalk.wording import counted
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import Pane, button, narrow_combo, row, side_by_side
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table

_CODE = Column("Line", 56, is_numeric=True), Column("Made", 80), Column("Code")
_NODES = Column("Node", 200, has_names=True), Column("Op")


class SourcePanel(Panel):
    """The file of one frame of the node's stack, and the nodes of one of its lines."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.stack = narrow_combo("Frame of the stack")
        self.stack.activated.connect(self.show_frame)
        self.locate = button("Locate the File…", self._locate, "Choose your copy of this file")
        self.code, self.nodes = Table("Source code"), Table("Nodes of the line")
        self.code.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.code.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.code.chosen.connect(self._choose_line)
        self.nodes.chosen.connect(lambda number: self._select(self._listed[number]))
        listing = Pane(row(self.stack, self.locate, stretch=self.stack), self.code)
        self.body.addWidget(side_by_side((listing, 2), (self.nodes, 1)))
        self._frames: list[SourceLine] = []
        self._line = SourceLine("", 0, "")
        self._made: dict[int, list[str]] = {}
        self._listed: list[str] = []
        self.follow(document.selection_changed, document.sources_changed)

    def refresh(self) -> None:
        sources = self.session.sources
        frames = sources.stack_of(self.session.selection.node or "")
        if not sources.are_known:
            self.show_hint(
                "This file does not say which Python made its nodes. "
                "Export it with tf.saved_model.SaveOptions(save_debug_info=True)."
            )
        elif not frames:
            self.show_hint("Select a node that Python code made, to see its stack.")
        else:
            self._frames = frames
            self.stack.clear()
            self.stack.addItems([frame.title for frame in frames])
            ranks = [(it[:2] == self._line[:2], it.file in sources.texts) for it in frames]
            self.show_frame(ranks.index(max(ranks)))

    def show_frame(self, number: int) -> None:
        self.stack.setCurrentIndex(number)
        line = self._frames[number]
        made = self._made = self.session.sources.nodes_by_line(line.file)
        text = self.session.sources.texts.get(line.file)
        lines = [] if text is None else text.expandtabs().split("\n")

        def cell(index: int, column: int) -> Cell:
            if text is None:
                return Cell(f"Locate {line.file} to see its code." * (column == 2))
            count = counted(len(made[index + 1]), "node") if index + 1 in made else ""
            colour = (current_theme().muted, current_theme().accent, "")[column]
            return Cell((str(index + 1), count, lines[index])[column], colour)

        self.code.show_cells(_CODE, len(lines) or 1, cell)
        self._show_line(line)
        if 0 < line.number <= len(lines):
            place = self.code.model().index(line.number - 1, 0)
            self.code.scrollTo(place, QAbstractItemView.ScrollHint.EnsureVisible)

    def _show_line(self, line: SourceLine) -> None:
        self._line, paths = line, self._made.get(line.number, [])
        self._listed, model = paths, self.session.model
        self.code.mark_row(line.number - 1 if line.file in self.session.sources.texts else None)

        def cell(index: int, column: int) -> Cell:
            site = model.site(paths[index])
            return Cell(site.node.op if column and site else model.naming.name(paths[index]))

        self.nodes.show_cells(_NODES, len(paths), cell)

    def _choose_line(self, index: int) -> None:
        if self._line.file in self.session.sources.texts:
            self._show_line(self._line._replace(number=index + 1))
            if self._listed:
                self._select(self._listed[0])

    def _select(self, path: str) -> None:
        self.session.selection.select(path)

    def _locate(self) -> None:
        file = self._line.file
        if here := dialogs.choose_file(self, f"Locate {file}", "Python (*.py);;All files (*)"):
            try:
                self.session.sources.locate(file, here)
            except FramewalkError as error:
                dialogs.tell(self, "This file cannot be shown", error.message)
