"""The Explain panel: a question, answered by a chain of links that ends at the cause."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QGuiApplication,
    QIcon,
    QKeySequence,
    QPainter,
    QPixmap,
    QShortcut,
)
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from framewalk.explain import QUESTIONS, Finding, Link
from framewalk.graph import Naming
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.run_links import go_to
from framewalk_app.gui.widgets.controls import ElidedLabel, button, centred_note, named, row
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.text import tooltip

_MAX_LETTERS = 600  # of one link
_BADGE_PIXELS = 64


class ExplainPanel(Panel):
    """A button for each question, and the latest answer."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._finding: Finding | None = None
        self.buttons = {
            id: button(question.title, partial(document.ask, id), checkable=True)
            for id, question in QUESTIONS.items()
        }
        questions = QVBoxLayout()
        questions.setContentsMargins(4, 4, 8, 4)
        questions.setSpacing(1)
        for each in self.buttons.values():
            each.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Maximum)
            questions.addWidget(each)
        questions.addStretch()
        self.heading, self.note = ElidedLabel("muted"), centred_note()
        self.chain = named(QListWidget(), "From the effect to the cause")
        self.chain.setWordWrap(True)
        self.chain.setSpacing(1)
        self.chain.setIconSize(QSize(1, 1) * (self.fontMetrics().height() + 3))
        self.chain.setFrameShape(QFrame.Shape.NoFrame)
        self.chain.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.chain.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.chain.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.chain.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.chain.itemClicked.connect(self._follow)
        self.chain.itemActivated.connect(self._follow)
        self.copy = button("Copy", self._copy, "Copy the whole explanation")
        QShortcut(
            QKeySequence.StandardKey.Copy,
            self.chain,
            self._copy,
            context=Qt.ShortcutContext.WidgetShortcut,
        )
        answer = QVBoxLayout()
        answer.addLayout(row(self.heading, self.copy, stretch=self.heading))
        answer.addWidget(self.chain, 1)
        answer.addWidget(self.note, 1)
        both = QHBoxLayout(page := QWidget())
        both.setContentsMargins(0, 0, 0, 0)
        both.addLayout(questions)
        both.addLayout(answer, 1)
        self.body.addWidget(page)
        self.follow(document.position_changed, document.selection_changed, document.question_asked)

    @property
    def links(self) -> Sequence[Link]:
        return self._finding.links if self._finding else ()

    def refresh(self) -> None:
        document, run = self.document, self.session.run
        asked, document.question = document.question, ""
        if run is not None and asked and self.session.can_ask(asked):
            self.session.ask(asked, lambda _: self.invalidate())
        if self._finding is not self.session.finding:
            self._finding = self.session.finding
            self.chain.clear()
        inquiry = self._finding.inquiry if self._finding else None
        for id, question in QUESTIONS.items():
            can_ask = self.session.can_ask(id)
            self.buttons[id].setEnabled(can_ask)
            self.buttons[id].setToolTip("" if can_ask else question.needs)
            self.buttons[id].setChecked(inquiry is not None and inquiry.question == id)
        self._show_answer()

    def _copy(self) -> None:
        if self._finding:
            QGuiApplication.clipboard().setText(self._finding.text(self.naming))

    def _show_answer(self) -> None:
        for widget in (self.heading, self.copy, self.chain):
            widget.setVisible(bool(self.links))
        self.note.setVisible(not self.links)
        if self._finding:
            self.note.setText("There is nothing to trace here. The Output panel has any messages.")
            self.heading.say("From the effect back to the cause. Click a line to go there.")
        elif self.session.run is None:
            self.note.setText("Run the graph, select a node, and ask a question about it.")
        else:
            self.note.setText(
                "Choose a question. The answer is a chain of links that ends at the cause."
            )
        is_new = not self.chain.count()
        if is_new:
            for number, link in enumerate(self.links, 1):
                self.chain.addItem(_item(link, self.naming, is_cause=1 < number == len(self.links)))
        for number in range(self.chain.count()):
            self.chain.item(number).setIcon(_badge(number + 1, self.font()))
        if is_new:
            self.chain.scrollToBottom()  # the cause matters most

    def _follow(self, item: QListWidgetItem) -> None:
        link = self.links[self.chain.row(item)]
        if link.position is not None:
            go_to(self.document, link.position)
        self.session.selection.select(link.tensor or link.node)
        self.document.panel_wanted.emit("inspector")


def _badge(number: int, font: QFont) -> QIcon:
    theme, pixmap = current_theme(), QPixmap(_BADGE_PIXELS, _BADGE_PIXELS)
    pixmap.fill(Qt.GlobalColor.transparent)
    font.setPixelSize(_BADGE_PIXELS * 3 // 5)
    font.setBold(True)
    with QPainter(pixmap) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(theme.accent))
        painter.drawEllipse(pixmap.rect())
        painter.setFont(font)
        painter.setPen(QColor(theme.surface))
        painter.drawText(pixmap.rect(), Qt.AlignmentFlag.AlignCenter, str(number))
    return QIcon(pixmap)


def _item(link: Link, naming: Naming, *, is_cause: bool) -> QListWidgetItem:
    text = naming.in_text(link.text)
    item = QListWidgetItem(f"{text[:_MAX_LETTERS]}{'…' * (len(text) > _MAX_LETTERS)}")
    place = link.node if link.position is None else f"{link.node}, at step {link.position:,}"
    item.setToolTip(tooltip(f"Go to {naming.in_text(place)}"))
    font = item.font()
    font.setBold(is_cause)
    item.setFont(font)
    return item
