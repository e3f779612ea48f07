"""The Output panel: results, faults, and what the graph prints."""

from functools import partial

from framewalk.graph import Naming
from framewalk.session import Message
from framewalk.wording import counted, shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.page import Page, code, coloured, muted
from framewalk_app.gui.widgets.style import current_theme

_LINES_SHOWN = 500


class OutputPanel(Panel):
    """Shows the session's log."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.page = Page("Output")
        self.body.addWidget(self.page)
        self.follow(document.messages_changed)

    def refresh(self) -> None:
        messages = self.session.events.messages
        if not messages:
            self.show_hint("Press F5 to run. Results, faults and printed lines appear here.")
            return
        self.page.begin()
        if len(messages) > _LINES_SHOWN:
            self.page.paragraph(muted(f"{counted(len(messages) - _LINES_SHOWN, 'line')} above."))
        for message in messages[-_LINES_SHOWN:]:
            if message.kind == "heading":
                self.page.heading(message.text)
            else:
                self.page.paragraph(self._link(message), _styled(message, self.naming))
        self.page.end()
        self.page.moveCursor(self.page.textCursor().MoveOperation.End)

    def _link(self, message: Message) -> str:
        if not message.subject:
            return ""
        name = shortened(self.session.model.public_name(message.subject))
        return self.page.link(
            name, partial(self._inspect, message), self.session.model.file_name(message.subject)
        )

    def _inspect(self, message: Message) -> None:
        self.session.runs.inspect(message)
        self.document.panel_wanted.emit("tensor" if self.session.selection.earlier else "inspector")


def _styled(message: Message, naming: Naming) -> str:
    if message.kind == "result":
        return code(message.text)
    return coloured(naming.in_text(message.text), current_theme().severity(message.kind))
