"""The page that shows when no model is open."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QPalette, QShowEvent
from PySide6.QtWidgets import (
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from framewalk.session import examples
from framewalk.session.workspaces import Drafts
from framewalk.wording import shortened
from framewalk_app.gui import settings
from framewalk_app.gui.tabs.loading import known_as
from framewalk_app.gui.widgets.icons import icon
from framewalk_app.gui.widgets.text import heading_label, muted_label, plain_label, scaled, tooltip

_COLUMN_WIDTH = 440
_RECENT_SHOWN = 6


def _title(path: Path) -> str:
    return shortened(known_as(path).name, 32) + (
        "  •  unsaved work" if any(Drafts(settings.drafts_folder(), path).left_over()) else ""
    )


class _Card(QPushButton):
    def __init__(self, title: str, detail: str) -> None:
        super().__init__()
        self.setObjectName("card")
        self.setAccessibleName(title)
        self.setAccessibleDescription(detail)
        self.setAutoDefault(True)  # so that Enter presses it
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        policy = QSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.setSizePolicy(policy)
        self._lines = QVBoxLayout(self)
        self._lines.setContentsMargins(12, 8, 12, 8)
        self._lines.setSpacing(2)
        self._lines.addWidget(scaled(plain_label(title), 1, bold=True))
        self._lines.addWidget(muted_label(detail))

    def sizeHint(self) -> QSize:
        return QSize(_COLUMN_WIDTH, self._lines.heightForWidth(_COLUMN_WIDTH))


class Welcome(QScrollArea):
    """Recent files and examples, to open with a click."""

    browse_requested = Signal()
    open_requested = Signal(Path)

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setAccessibleName("Welcome")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setBackgroundRole(QPalette.ColorRole.AlternateBase)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.rebuild()

    def rebuild(self) -> None:
        recent = [
            (_title(path), shortened(str(known_as(path).parent), 52), path)
            for path in settings.recent_files()[:_RECENT_SHOWN]
        ]
        bundled = [(example.title, example.description, example.path) for example in examples()]
        block = QVBoxLayout()
        block.setSpacing(24)
        block.addLayout(self._banner())
        columns = QHBoxLayout()
        columns.setSpacing(24)
        columns.addLayout(self._column("Examples", bundled))
        columns.addLayout(self._column("Recent", recent, "The models that you open appear here."))
        block.addLayout(columns)
        page = QWidget()
        outer = QVBoxLayout(page)
        centred = QHBoxLayout()
        for layout, inner, after in ((centred, block, 1), (outer, centred, 2)):
            layout.addStretch(1)
            layout.addLayout(inner)
            layout.addStretch(after)
        if (old := self.takeWidget()) is not None:
            old.deleteLater()
        self.setWidget(page)

    def _banner(self) -> QHBoxLayout:
        logo = QLabel(pixmap=icon("framewalk").pixmap(72, 72))
        words = QVBoxLayout()
        words.setSpacing(2)
        words.addWidget(scaled(plain_label("Framewalk"), 2.2, bold=True))
        words.addWidget(
            muted_label(
                "Run a TensorFlow, TensorFlow Lite or ONNX model, and step both ways.", wrap=False
            )
        )
        button = QPushButton("Open a model…", autoDefault=True)
        button.setObjectName("primary")
        button.setMinimumHeight(34)
        button.clicked.connect(self.browse_requested)
        opening = QVBoxLayout()
        opening.setSpacing(4)
        opening.addStretch()
        opening.addWidget(button)
        opening.addWidget(muted_label("or drop a file or folder here", wrap=False))
        banner = QHBoxLayout()
        banner.setSpacing(16)
        banner.addWidget(logo)
        banner.addLayout(words, 1)
        banner.addLayout(opening)
        return banner

    def _column(
        self, title: str, entries: list[tuple[str, str, Path]], if_empty: str = ""
    ) -> QVBoxLayout:
        column = QVBoxLayout()
        column.setSpacing(6)
        heading = heading_label(title)
        heading.setMinimumWidth(_COLUMN_WIDTH)
        column.addWidget(heading)
        for name, detail, path in entries:
            card = _Card(name, detail)
            card.setToolTip(tooltip(str(path)))
            card.clicked.connect(partial(self._open, path))
            column.addWidget(card)
        if not entries:
            column.addWidget(muted_label(if_empty))
        column.addStretch()
        return column

    def _open(self, path: Path, _checked: bool = False) -> None:
        self.open_requested.emit(path)
