"""What a tab says above its model, or in place of it."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QFrame, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.text import plain_label, scaled

Choice = tuple[str, Callable[[], object]]  # a button's text, and what it does
_MESSAGE_WIDTH = 600


class Banner(QFrame):
    """A line above the canvas that offers something without getting in the way."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.setVisible(False)
        self.label = plain_label(wrap=True)
        self.accept = QPushButton()
        self.decline = QPushButton()
        self._actions: dict[object, Callable[[], object]] = {}
        self.accept.clicked.connect(self._answer)
        self.decline.clicked.connect(self._answer)
        row = QHBoxLayout(self)
        row.setContentsMargins(10, 4, 6, 4)
        row.addWidget(self.label, 1)
        row.addWidget(self.accept)
        row.addWidget(self.decline)

    def offer(
        self, text: str, accept: Choice, decline: Choice = ("&Not now", lambda: None)
    ) -> None:
        self.label.setText(text)
        for button, (title, action) in ((self.accept, accept), (self.decline, decline)):
            button.setText(title)
            self._actions[button] = action
        self.show()

    def _answer(self) -> None:
        self.hide()
        self._actions[self.sender()]()


class OpeningPage(QWidget):
    """Fills a tab whose file is being read, or could not be."""

    def __init__(self) -> None:
        super().__init__()
        self.setAutoFillBackground(True)
        self.setBackgroundRole(QPalette.ColorRole.AlternateBase)
        self._badge = QLabel()
        self.title = scaled(plain_label(wrap=True), 1.4, bold=True)
        self.message = plain_label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.retry = QPushButton("Try again", autoDefault=True)
        self.locate = QPushButton("Locate the model…", autoDefault=True)
        self.leave = QPushButton(autoDefault=True)
        buttons = QHBoxLayout()
        buttons.addWidget(self.locate)
        buttons.addWidget(self.retry)
        buttons.addWidget(self.leave)
        buttons.addStretch()
        column = QVBoxLayout(words := QWidget())
        words.setFixedWidth(_MESSAGE_WIDTH)
        column.setSpacing(12)
        column.addStretch(2)
        for widget in (self._badge, self.title, self.message):
            column.addWidget(widget)
        column.addLayout(buttons)
        column.addStretch(3)
        QHBoxLayout(self).addWidget(words)

    def show_progress(self, name: str) -> None:
        self._show(f"Opening {name}…", "")

    def show_failure(self, name: str, reason: str, *, is_lost: bool = False) -> None:
        self._badge.setPixmap(icon("warning", QColor(current_theme().warning)).pixmap(36, 36))
        self._show(f"{name} was not opened", reason)
        self.locate.setVisible(is_lost)

    def _show(self, title: str, reason: str) -> None:
        self.title.setText(title)
        self.message.setText(reason)
        self.locate.hide()
        self.leave.setText("Close" if reason else "Cancel")
        for widget in (self._badge, self.message, self.retry):
            widget.setVisible(bool(reason))
