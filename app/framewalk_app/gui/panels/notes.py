"""The Notes panel: what the user has written about nodes and steps."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QLineEdit

from framewalk.limits import MAX_NOTE_LETTERS
from framewalk.session import Note
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import button, named, row
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.table import Cell, Column, Table

_COLUMNS = Column("About", 460), Column("Note")


class NotesPanel(Panel):
    """Lists, adds, edits and removes the session's notes."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.entry = named(QLineEdit(maxLength=MAX_NOTE_LETTERS), "Note")
        self.setFocusProxy(self.entry)
        self.entry.returnPressed.connect(self._add_to_node)
        self.entry.textChanged.connect(self.invalidate)
        self.to_node = button("Add to Node", self._add_to_node, "About the selection (Enter)")
        self.to_step = button("Add to Step", self._add_to_step, "About the current step")
        self.edit = button("Edit", self._edit)
        self.remove = button("Remove", self._remove, "Remove the note (Delete)")
        self.table = Table("Notes", wraps=True)
        self.table.chosen.connect(self._go_to)
        self.table.doubleClicked.connect(self._edit)
        QShortcut(
            QKeySequence.StandardKey.Delete,
            self.table,
            self._remove,
            context=Qt.ShortcutContext.WidgetShortcut,
        )
        self.body.addLayout(row(self.entry, self.to_node, self.to_step, self.edit, self.remove))
        self.body.addWidget(self.table, 1)
        self._listed: tuple[Note, ...] = ()
        self.follow(document.notes_changed, document.selection_changed, document.position_changed)

    @property
    def _chosen(self) -> Note | None:
        number = self.table.current_row
        return None if number is None else self._listed[number]

    def refresh(self) -> None:
        run, node = self.session.run, self.session.selection.node
        notes = self._listed = self.session.notes.all
        self.table.show_cells(_COLUMNS, len(notes), lambda n, column: self._cell(notes[n], column))
        prompt = f"A note on {self.naming.name(node)}" if node else "Select a node to write about"
        self.entry.setPlaceholderText(prompt)
        has_text = bool(self.entry.text().strip())
        self.to_node.setEnabled(has_text and node is not None)
        self.to_step.setEnabled(has_text and run is not None and run.position > 0)
        for each in (self.edit, self.remove):
            each.setEnabled(self._chosen is not None)

    def _cell(self, note: Note, column: int) -> Cell:
        if column:
            return Cell(note.text)
        place = ", ".join(
            filter(None, (self.naming.name(note.node), self.naming.in_text(note.when)))
        )
        return Cell(place, current_theme().accent)

    def _add_to_node(self) -> None:
        if (node := self.session.selection.node) and (text := self.entry.text().strip()):
            self.session.notes.add(Note(text, node))
            self.entry.clear()

    def _add_to_step(self) -> None:
        run, text = self.session.run, self.entry.text().strip()
        if run and run.now.step and text:
            self.session.notes.add(Note.on_step(text, run.now.step))
            self.entry.clear()

    def _go_to(self, number: int) -> None:
        self.session.go_to_note(self._listed[number])
        self.invalidate()

    def _edit(self) -> None:
        def change(text: str) -> None:
            if note and text.strip():
                self.session.notes.replace(note, replace(note, text=text[:MAX_NOTE_LETTERS]))

        if note := self._chosen:
            dialogs.ask_text(self, "Edit the note", self._cell(note, 0).text, note.text, change)

    def _remove(self) -> None:
        if note := self._chosen:
            self.session.notes.remove(note)
