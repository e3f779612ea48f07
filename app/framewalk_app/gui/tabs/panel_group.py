"""A dock that holds one or more panels, with their tabs for its title bar."""

from collections.abc import Callable, Iterator
from itertools import pairwise

from PySide6.QtCore import QEvent, QPoint, QPointF, QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QContextMenuEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import (
    QApplication,
    QDockWidget,
    QFrame,
    QHBoxLayout,
    QSizePolicy,
    QTabBar,
    QToolButton,
    QWidget,
)

from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.catalogue import PanelRecord
from framewalk_app.gui.widgets.controls import Pane, button, named
from framewalk_app.gui.widgets.icons import icon

_TAB_PADDING = 18


class PanelSlot(Pane):
    """Makes its panel when that is first needed, as some load heavy libraries."""

    def __init__(self, record: PanelRecord, document: Document) -> None:
        super().__init__()
        self.setAccessibleName(record.title)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.record, self.title, self._document = record, record.title, document
        self.is_open = False
        self.is_kept = False  # the user asked for it, so the next model opens with it too
        self._panel: QWidget | None = None

    @property
    def panel(self) -> QWidget:
        if self._panel is None:
            self._panel = self.record.create(self._document)
            self.column.addWidget(self._panel)
            self._panel.resize(self.size())  # it draws itself as it is shown, and may scroll
            self._panel.show()
            self._join_tab_order()
        return self._panel

    def _join_tab_order(self) -> None:
        """Just after its own tabs. Qt would put it last, as the newest."""
        for part in self.findChildren(QWidget):
            if proxy := part.focusProxy():  # or it would stay last, and send the Tab key back
                part.setFocusPolicy(proxy.focusPolicy())
        for before, after in pairwise([self, *self.fields()]):
            QWidget.setTabOrder(before, after)

    def fields(self) -> Iterator[QWidget]:
        """Its widgets that take the keyboard, in the order of the Tab key."""
        field: QWidget = self
        while (field := field.nextInFocusChain() or self) is not self:
            if field.focusPolicy() & Qt.FocusPolicy.TabFocus and self.isAncestorOf(field):
                yield field

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.panel.show()


class _PanelTabs(QTabBar):
    pulled = Signal()  # the current tab is being dragged

    def __init__(self) -> None:
        super().__init__(expanding=False, usesScrollButtons=False)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)
        self.setAccessibleName("Panels")
        self._pressed_at: QPoint | None = None

    def minimumSizeHint(self) -> QSize:
        return QSize(0, self.sizeHint().height())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        self.setCurrentIndex(self.tabAt(self._pressed_at))
        self.tabBarClicked.emit(self.currentIndex())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is not None and event.buttons() & Qt.MouseButton.LeftButton:
            distance = (event.position().toPoint() - self._pressed_at).manhattanLength()
            if distance > 2 * QApplication.startDragDistance():
                self._pressed_at = None
                self.pulled.emit()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        event.ignore()  # for the title bar


class _TitleBar(QFrame):
    double_clicked = Signal()
    menu_wanted = Signal(QPoint)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.double_clicked.emit()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_wanted.emit(event.globalPos())


class PanelGroup(QDockWidget):
    """Panels that share one place. A closed one stays a member, and so opens here again."""

    # Each of these is about the current panel.
    chosen = Signal(str)
    pulled = Signal(str)
    maximise_wanted = Signal(str)
    close_wanted = Signal(str)
    menu_wanted = Signal(str, QPoint)

    def __init__(self, name: str, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName(name)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self.slots: list[PanelSlot] = []
        self.current: PanelSlot | None = None
        self.is_folded = False  # hidden with the rest of its side
        self.is_maximised = False
        self.has_had_room = False  # Qt then knows its size
        self._tabbed: list[PanelSlot] = []
        self.tabs = _PanelTabs()
        self.tabs.currentChanged.connect(self._turn_to)
        self.tabs.tabBarClicked.connect(self._choose)
        self.tabs.pulled.connect(self._pull)
        self.more = _title_button("Panels and places", self._drop_menu)
        self.maximiser = _title_button("Maximise or restore", self._maximise)
        self.closer = _title_button("Close the panel", self._close_current)
        title = _TitleBar()
        title.setObjectName("panelTitle")
        title.double_clicked.connect(self._maximise)
        title.menu_wanted.connect(self._ask_for_menu)
        line = QHBoxLayout(title)
        line.setContentsMargins(0, 0, 2, 0)
        line.setSpacing(0)
        line.addWidget(self.tabs)
        line.addWidget(self.more)
        line.addStretch()
        line.addWidget(self.maximiser)
        line.addWidget(self.closer)
        self.setTitleBarWidget(title)
        self._body = Pane()
        self._body.setMinimumSize(160, 40)  # so that no panel can push the window off the screen
        self.setWidget(self._body)

    @property
    def open_slots(self) -> list[PanelSlot]:
        return [slot for slot in self.slots if slot.is_open]

    def add(self, slot: PanelSlot) -> None:
        slot.hide()
        slot.setObjectName("surface")
        slot.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        slot.setMinimumSize(1, 1)
        self.slots.append(slot)
        self._body.column.addWidget(slot)

    def refresh(self) -> None:
        """Show the current panel, and the tabs of those that are open."""
        if self.current not in self.open_slots:
            self.current = next(iter(self.open_slots), None)
        for slot in sorted(self.slots, key=lambda slot: slot is self.current):
            slot.setVisible(slot is self.current)
        self.setWindowTitle(self.current.title if self.current else "")
        self._show_tabs()
        self._show_icons()

    def follow_pointer(self) -> None:
        """Hand a drag that began on a tab to Qt, which knows only drags of a title bar."""
        held, pointer = QPoint(30, 12), self.cursor().pos()
        self.move(pointer - held)
        left, none = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
        far = QPoint(0, QApplication.startDragDistance() + 1)
        for kind, way in ((QEvent.Type.MouseButtonPress, QPoint()), (QEvent.Type.MouseMove, far)):
            here, there = QPointF(held + way), QPointF(pointer + way)
            QApplication.sendEvent(self, QMouseEvent(kind, here, there, left, left, none))

    def _show_tabs(self) -> None:
        """Only those that fit whole. The menu has the others, and its button counts them."""
        slots, metrics = self.open_slots, self.tabs.fontMetrics()
        widths = {slot: metrics.horizontalAdvance(slot.title) + _TAB_PADDING for slot in slots}
        room = self.width() - 3 * self.closer.sizeHint().width()
        if sum(widths.values()) > room:
            room -= metrics.horizontalAdvance("+00")
        while len(slots) > 1 and sum(map(widths.__getitem__, slots)) > room:
            slots.remove(next(slot for slot in reversed(slots) if slot is not self.current))
        self._tabbed = slots
        with QSignalBlocker(self.tabs):
            while self.tabs.count() > len(slots):
                self.tabs.removeTab(self.tabs.count() - 1)
            for index, slot in enumerate(slots):
                if index == self.tabs.count():
                    self.tabs.addTab(slot.title)
                self.tabs.setTabText(index, slot.title)
                if slot is self.current:
                    self.tabs.setCurrentIndex(index)
        left_out, style = len(widths) - len(slots), Qt.ToolButtonStyle
        self.more.setText(f"+{left_out}")
        self.more.setToolButtonStyle(
            style.ToolButtonTextOnly if left_out else style.ToolButtonIconOnly
        )

    def _show_icons(self) -> None:
        colour = self.palette().placeholderText().color()
        self.more.setIcon(icon("more", colour))
        self.maximiser.setIcon(icon("restore" if self.is_maximised else "maximise", colour))
        self.closer.setIcon(icon("close", colour))

    @property
    def _id(self) -> str:
        assert self.current is not None
        return self.current.record.id

    def _turn_to(self, index: int) -> None:
        self.current = self._tabbed[index]
        self.refresh()

    def _choose(self) -> None:
        self.chosen.emit(self._id)

    def _pull(self) -> None:
        self.pulled.emit(self._id)

    def _maximise(self) -> None:
        self.maximise_wanted.emit(self._id)

    def _close_current(self) -> None:
        self.close_wanted.emit(self._id)

    def _drop_menu(self) -> None:
        self._ask_for_menu(self.more.mapToGlobal(self.more.rect().bottomLeft()))

    def _ask_for_menu(self, point: QPoint) -> None:
        self.menu_wanted.emit(self._id, point)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._show_tabs()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.isFloating():  # it has no frame from the desktop
            with QPainter(self) as painter:
                painter.setPen(self.palette().placeholderText().color())
                painter.drawRect(self.rect().adjusted(0, 0, -1, -1))

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self.widget() is not None:
            self._show_icons()

    def closeEvent(self, event: QCloseEvent) -> None:
        if event.spontaneous():  # by the desktop's own key, and not because we are quitting
            for slot in self.open_slots:
                self.close_wanted.emit(slot.record.id)
        super().closeEvent(event)


def _title_button(name: str, run: Callable[[], object]) -> QToolButton:
    made = named(button("", run), name, name)
    made.setIconSize(QSize(14, 14))
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # the Window menu has them all
    return made
