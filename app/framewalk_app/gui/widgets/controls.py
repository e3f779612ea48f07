"""The small parts that the debugging panels share."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLayoutItem,
    QLineEdit,
    QSizePolicy,
    QSpinBox,
    QSplitter,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from framewalk_app.gui.widgets.text import muted_label, scaled, tooltip

_GAP = 6
_Widget = TypeVar("_Widget", bound=QWidget)


class ElidedLabel(QLabel):
    """One line of plain text that gives way when there is no room, and never widens a panel."""

    def __init__(
        self, style: str = "", elide: Qt.TextElideMode = Qt.TextElideMode.ElideRight
    ) -> None:
        super().__init__()
        self.setObjectName(style)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self._elide = elide
        if style == "strong":
            scaled(self, 1, bold=True)

    def say(self, text: str) -> None:
        self.setText(" ".join(text.splitlines()))
        self.setToolTip(tooltip(text) if text else "")

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            room = self.contentsRect()
            text = self.fontMetrics().elidedText(self.text(), self._elide, room.width() + 1)
            painter.drawText(room, self.alignment(), text)


class ErrorLine(QLabel):
    """Says what is wrong with what was typed, and takes no room otherwise."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True, margin=_GAP // 2, indent=_GAP)
        self.setObjectName("error")
        self.hide()
        self.setTextFormat(Qt.TextFormat.PlainText)

    def say(self, text: str) -> None:
        self.setText(text)
        self.setVisible(bool(text))


class Pane(QWidget):
    """Rows and widgets from top to bottom, with no gaps."""

    def __init__(self, *parts: QLayout | QWidget) -> None:
        super().__init__()
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(0)
        for part in parts:
            if isinstance(part, QLayout):
                self.column.addLayout(part)
            else:
                self.column.addWidget(part)


class FlowLayout(QLayout):
    """A row that wraps, so that a narrow panel keeps all its controls."""

    def __init__(self, *widgets: QWidget) -> None:
        super().__init__()
        self._items: list[QLayoutItem] = []
        for widget in widgets:
            self.addWidget(widget)

    def addItem(self, item: QLayoutItem) -> None:
        self._items.append(item)

    def count(self) -> int:
        return len(self._items)

    def itemAt(self, index: int) -> QLayoutItem | None:
        return self._items[index] if 0 <= index < len(self._items) else None

    def takeAt(self, index: int) -> QLayoutItem | None:
        return self._items.pop(index) if 0 <= index < len(self._items) else None

    def hasHeightForWidth(self) -> bool:
        return True

    def heightForWidth(self, width: int) -> int:
        return max((place.bottom() for _, place in self._places(width)), default=0) + _GAP // 2 + 1

    def sizeHint(self) -> QSize:
        return QSize(0, self.heightForWidth(2**20))

    def setGeometry(self, rect: QRect) -> None:
        super().setGeometry(rect)
        for item, place in self._places(rect.width()):
            item.setGeometry(place.translated(rect.topLeft()))

    def _places(self, width: int) -> list[tuple[QLayoutItem, QRect]]:
        items = [item for item in self._items if not item.isEmpty()]
        height = max((item.sizeHint().height() for item in items), default=0)
        places, x, y = [], _GAP, _GAP // 2
        for item in items:
            wanted = min(item.sizeHint().width(), width - 2 * _GAP)
            if x > _GAP and x + wanted > width:
                x, y = _GAP, y + height + _GAP // 2
            places.append((item, QRect(x, y, wanted, height)))
            x += wanted + _GAP
        return places


class ChoiceButtons(QWidget):
    """A few buttons, of which one is down."""

    changed = Signal()

    def __init__(self, *titles: str) -> None:
        super().__init__()
        self.buttons = {title: button(title, self.changed.emit, checkable=True) for title in titles}
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
        self._group = QButtonGroup(self)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for index, each in enumerate(self.buttons.values()):
            self._group.addButton(each, index)
            layout.addWidget(each)
        self.choose(titles[0])

    @property
    def index(self) -> int:
        return self._group.checkedId()

    @property
    def title(self) -> str:
        return list(self.buttons)[self.index]

    def choose(self, title: str) -> None:
        self.buttons[title].setChecked(True)


def named(widget: _Widget, name: str, tip: str = "") -> _Widget:
    """With the name by which a screen reader knows it."""
    widget.setAccessibleName(name)
    widget.setToolTip(tip)
    return widget


def set_text_colour(widget: QWidget, colour: str) -> None:
    sheet = f"{widget.metaObject().className()} {{ color: {colour}; }}"
    if sheet != widget.styleSheet():  # setting one is slow
        widget.setStyleSheet(sheet)


def spin_box(name: str) -> QSpinBox:
    """It does not act on half-typed numbers."""
    box = named(QSpinBox(), name)
    box.setKeyboardTracking(False)
    return box


def filter_field(placeholder: str = "Filter") -> QLineEdit:
    return named(QLineEdit(placeholderText=placeholder, clearButtonEnabled=True), "Filter")


def button(
    title: str, run: Callable[[], object], tip: str = "", *, checkable: bool = False
) -> QToolButton:
    made = QToolButton(autoRaise=True)
    made.setText(title)
    made.setToolTip(tip)
    made.setCheckable(checkable)
    made.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Preferred)
    made.clicked.connect(lambda: run())
    return made


def narrow_combo(name: str) -> QComboBox:
    """Long names in its list do not widen it."""
    box = named(QComboBox(minimumContentsLength=10), name)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumWidth(80)
    return box


def row(*widgets: QWidget, stretch: QWidget | None = None) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setContentsMargins(_GAP, _GAP // 2, _GAP, _GAP // 2)
    layout.setSpacing(_GAP)
    for widget in widgets:
        layout.addWidget(widget, int(widget is stretch))
    return layout


class _TurningSplitter(QSplitter):
    def resizeEvent(self, event: QResizeEvent) -> None:
        is_upright = self.width() < min(self.height() * 1.4, 600) and self.height() > 220
        self.setOrientation(Qt.Orientation.Vertical if is_upright else Qt.Orientation.Horizontal)
        super().resizeEvent(event)


def side_by_side(*parts: tuple[QWidget, int]) -> QSplitter:
    """Each widget with its share of the width, or of the height in a narrow and tall panel."""
    splitter = _TurningSplitter(childrenCollapsible=False)
    for index, (widget, share) in enumerate(parts):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, share)
    splitter.setSizes([share * 1000 for _, share in parts])
    return splitter


def centred_note() -> QLabel:
    label = muted_label()
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    label.setMargin(8)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
    return label
