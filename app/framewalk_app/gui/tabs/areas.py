"""Arranges a document's panels around its canvas."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSplitter, QTabWidget, QVBoxLayout, QWidget

from framewalk_app.gui import settings
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.catalogue import PANELS, Area, PanelRecord

_RIGHT_WIDTH = 330
# The rest is shared out in proportion, so that a larger screen helps every panel.
_LEFT_AND_CANVAS, _UPPER_AND_BOTTOM, _LEFT_PANELS = [2400, 7600], [6950, 3050], [5500, 4500]


class _LazyPanel(QWidget):
    """Makes its panel when that is first needed, as some load heavy libraries."""

    def __init__(self, record: PanelRecord, document: Document) -> None:
        super().__init__()
        self.setAccessibleName(record.title)
        self.record, self._document = record, document
        self._panel: QWidget | None = None
        self.tabs: QTabWidget | None = None
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        # So that no panel's own minimum can push the window beyond a small screen.
        if record.area is not Area.STRIP:
            self.setMinimumSize(160, 40)
            self.setObjectName("surface")
            self.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)

    @property
    def panel(self) -> QWidget:
        if self._panel is None:
            self._panel = self.record.create(self._document)
            self._layout.addWidget(self._panel)
            self._panel.resize(self.size())  # it draws itself as it is shown, and may scroll
            self._panel.show()
            self._join_tab_order(self._panel)
        return self._panel

    def _join_tab_order(self, panel: QWidget) -> None:
        """Just after its own tabs. Qt would put it last, as the newest."""
        if self.tabs is not None:
            for before, after in pairwise([self.tabs.tabBar(), *_fields(panel, after=panel)]):
                QWidget.setTabOrder(before, after)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self.panel.show()


class Areas(QSplitter):
    """The splitters and tab bars that hold the canvas and the panels."""

    def __init__(self, document: Document, canvas: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal, childrenCollapsible=False)
        self._document = document
        self._slots = {record.id: _LazyPanel(record, document) for record in PANELS}
        self._tabs: dict[Area, QTabWidget] = {
            area: QTabWidget() for area in Area if area is not Area.STRIP
        }
        centre = self._centre = QVBoxLayout(work := QWidget())
        centre.setContentsMargins(0, 0, 0, 0)
        centre.setSpacing(0)
        self._left = _splitter(
            Qt.Orientation.Vertical, self._tabs[Area.LEFT], self._tabs[Area.LOWER_LEFT]
        )
        self._upper = _splitter(Qt.Orientation.Horizontal, self._left, canvas)
        centre.addWidget(self._upper, 1)
        for slot in self._slots.values():
            if slot.record.area is Area.STRIP:
                centre.addWidget(slot)
                slot.hide()
            else:
                slot.tabs = self._tabs[slot.record.area]
                slot.tabs.addTab(slot, slot.record.title)
        self._main = _splitter(Qt.Orientation.Vertical, work, self._tabs[Area.BOTTOM])
        for splitter in (self._upper, self._main):
            for index in range(splitter.count()):
                splitter.setStretchFactor(index, 1)
        self.addWidget(self._main)
        self.addWidget(self._tabs[Area.RIGHT])
        self._splitters = {
            "outer": self,
            "main": self._main,
            "upper": self._upper,
            "left": self._left,
        }
        self.setStretchFactor(0, 1)
        for area, tabs in self._tabs.items():
            tabs.tabBar().setAccessibleName(f"{area.value} panels")
        self.reset()
        self.restore()
        document.types_changed.connect(self._count_problems)
        document.position_changed.connect(self._show_strip)

    def panel(self, id: str) -> QWidget:
        return self._slots[id].panel

    def bring_forward(self, id: str) -> None:
        """Within its area, which stays hidden if the user has hidden it."""
        if (slot := self._slots.get(id)) and slot.tabs is not None:
            slot.tabs.setCurrentWidget(slot)

    def focus(self, id: str) -> None:
        """Bring a panel forward, and give the keyboard to its first field."""
        slot = self._slots[id]
        (self._side(slot.record.area) if slot.tabs else slot).show()
        self.bring_forward(id)
        panel, tabs = slot.panel, slot.tabs
        fields = _fields(panel, after=tabs.tabBar() if tabs else panel)
        next((it for it in fields if it.isVisible() and it.isEnabled()), panel).setFocus()

    def is_shown(self, area: Area) -> bool:
        return not self._side(area).isHidden()

    def toggle(self, area: Area) -> None:
        self._side(area).setVisible(not self.is_shown(area))

    def reset(self) -> None:
        for area in self._tabs:
            self._side(area).show()
        self.setSizes([max(self.width() - _RIGHT_WIDTH, 1), _RIGHT_WIDTH])
        self._main.setSizes(_UPPER_AND_BOTTOM)
        self._upper.setSizes(_LEFT_AND_CANVAS)
        self._left.setSizes(_LEFT_PANELS)

    def save(self) -> None:
        for name, splitter in self._splitters.items():
            settings.set_layout(name, splitter.saveState())
        settings.set_hidden_areas([area.name for area in self._tabs if not self.is_shown(area)])

    def restore(self) -> None:
        for name, splitter in self._splitters.items():
            splitter.restoreState(settings.layout(name))
        hidden = settings.hidden_areas()
        for area in self._tabs:
            self._side(area).setVisible(area.name not in hidden)

    def _side(self, area: Area) -> QWidget:
        return self._left if area in (Area.LEFT, Area.LOWER_LEFT) else self._tabs[area]

    def _show_strip(self) -> None:
        """Until the first run, the canvas has a better use for the room."""
        for slot in self._slots.values():
            if slot.record.area is Area.STRIP and self._document.session.run is not None:
                slot.show()
                self._centre.activate()  # now, before the panels scroll to the current node

    def _count_problems(self) -> None:
        count = len(self._document.session.analysis.problems or ())
        slot = self._slots["problems"]
        tabs = self._tabs[slot.record.area]
        tabs.setTabText(tabs.indexOf(slot), f"Problems ({count:,})" if count else "Problems")


def _fields(panel: QWidget, after: QWidget) -> Iterator[QWidget]:
    """Its widgets that take the keyboard, in the order of the Tab key."""
    field = after
    while (field := field.nextInFocusChain() or after) is not after:
        if field.focusPolicy() & Qt.FocusPolicy.TabFocus and panel.isAncestorOf(field):
            yield field


def _splitter(orientation: Qt.Orientation, *widgets: QWidget) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False)
    for widget in widgets:
        splitter.addWidget(widget)
    return splitter
