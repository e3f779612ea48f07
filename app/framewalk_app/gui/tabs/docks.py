"""Arranges a document's panels around its canvas, in groups that dock, float and maximise."""

from itertools import count

from PySide6.QtCore import QByteArray, QEvent, QPoint, QRect, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QMainWindow, QWidget

from framewalk_app.gui import settings
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.catalogue import PANELS, Area
from framewalk_app.gui.tabs.arrangement import GroupPlan, default_plans, plans_text, read_plans
from framewalk_app.gui.tabs.panel_group import PanelGroup, PanelSlot

_SIDES = {
    Area.LEFT: Qt.DockWidgetArea.LeftDockWidgetArea,
    Area.LOWER_LEFT: Qt.DockWidgetArea.LeftDockWidgetArea,
    Area.RIGHT: Qt.DockWidgetArea.RightDockWidgetArea,
    Area.BOTTOM: Qt.DockWidgetArea.BottomDockWidgetArea,
}
_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
# Each side's share of the window, and its least size in pixels.
_ROOM = {
    _SIDES[Area.LEFT]: (0.17, 215),
    _SIDES[Area.RIGHT]: (0.19, 300),
    _SIDES[Area.BOTTOM]: (0.36, 200),
    Qt.DockWidgetArea.TopDockWidgetArea: (0.25, 150),
}
_FLOATING_SIZE = QSize(640, 420)


class PanelDocks(QMainWindow):
    """The canvas, and the groups of panels around it. A panel goes by its id."""

    changed = Signal()
    menu_wanted = Signal(list, QPoint)  # with the ids of the panels in that group

    def __init__(self, document: Document, canvas: QWidget) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setDockOptions(self.DockOption.AllowNestedDocks | self.DockOption.AllowTabbedDocks)
        self.setCorner(Qt.Corner.BottomRightCorner, _SIDES[Area.RIGHT])
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setCentralWidget(canvas)
        self._canvas = canvas
        self._slots = {record.id: PanelSlot(record, document) for record in PANELS}
        (self.strip,) = (it for it in self._slots.values() if it.record.area is Area.STRIP)
        self.groups: list[PanelGroup] = []
        self._latest = ""  # the panel that was last brought forward
        self._maximised: QWidget | None = None
        self._unmaximised = QByteArray()
        self._is_arranged = False
        self._dropped: PanelGroup | None = None
        self._joining = QTimer(self, singleShot=True, interval=0)
        self._joining.timeout.connect(self._join_dropped)
        plans = read_plans(settings.panel_groups())
        self._build(plans or default_plans())
        self._saved = settings.layout("docks") if plans else QByteArray()

    # Showing and closing

    def panel(self, id: str) -> QWidget:
        return self._slots[id].panel

    def group_of(self, id: str) -> PanelGroup:
        return next(group for group in self.groups if self._slots[id] in group.slots)

    def set_title(self, id: str, title: str) -> None:
        self._slots[id].title = title
        self.group_of(id).refresh()

    def bring_forward(self, id: str) -> None:
        """Open it if need be, and leave the keyboard where it is."""
        slot = self._slots[id]
        if slot is self.strip:
            slot.show()
            return
        group = self.group_of(id)
        if self._maximised is not group and not group.isFloating():
            self.unmaximise()
        self._latest, slot.is_open, group.current, group.is_folded = id, True, slot, False
        self._refresh()

    def turn_to(self, id: str) -> None:
        """Bring it forward only if it is open, and in sight but for its neighbours."""
        if self._slots[id].is_open and not (group := self.group_of(id)).isHidden():
            group.current = self._slots[id]
            group.refresh()

    def add_tab(self, id: str) -> None:
        """Open it behind whatever is open in its place."""
        self._slots[id].is_open = True
        self._refresh()

    def focus(self, id: str) -> None:
        """Bring a panel forward, and give the keyboard to its first field."""
        self.bring_forward(id)
        slot = self._slots[id]
        slot.is_kept = True
        slot.activateWindow()
        next((it for it in slot.fields() if it.isVisible() and it.isEnabled()), slot).setFocus()
        if isinstance(field := slot.focusWidget(), QLineEdit):
            field.selectAll()

    def focus_canvas(self) -> None:
        if self._canvas.isHidden():
            self.unmaximise()
        self._canvas.activateWindow()
        self._canvas.setFocus()

    def close_panel(self, id: str) -> None:
        slot, group, had_focus = self._slots[id], self.group_of(id), self.focused == id
        slot.is_open = slot.is_kept = False
        if not group.open_slots and self._maximised is group:
            self.unmaximise()
        self._refresh()
        if had_focus and group.current is not None:
            group.current.setFocus()
        elif had_focus:
            self.focus_canvas()

    @property
    def focused(self) -> str | None:
        """The panel that has the keyboard."""
        field = (QApplication.activeWindow() or self.window()).focusWidget()
        for group in self.groups:
            if field and group.current and group.isAncestorOf(field):
                return group.current.record.id
        return None

    @property
    def active(self) -> str | None:
        """The panel that a command is about: the one with the keyboard, or else the latest."""
        is_in_sight = self._latest and self._slots[self._latest].isVisible()
        return self.focused or (self._latest if is_in_sight else None)

    def is_shown(self, area: Area) -> bool:
        return any(not group.isHidden() for group in self._docked(_SIDES[area]))

    def toggle(self, area: Area) -> None:
        """Hide a side, or show it. An empty one gets the first panel that belongs there."""
        was_shown = self.is_shown(area)
        self.unmaximise()
        groups = self._docked(_SIDES[area])
        for group in groups:
            group.is_folded = was_shown
        if groups and not any(group.open_slots for group in groups):
            groups[0].slots[0].is_open = groups[0].slots[0].is_kept = True
        self._refresh()

    # Moving

    def split(self, id: str) -> None:
        """Put it beside the panels that it shares tabs with."""
        self.unmaximise()
        old = self.group_of(id)
        if len(old.open_slots) > 1 and not old.isFloating():
            side = self.dockWidgetArea(old)
            self.splitDockWidget(old, self._single_out(id), _along(side))
            self.focus(id)

    def move_to(self, id: str, area: Area) -> None:
        """Give it a place of its own on that side."""
        self.unmaximise()
        group, side = self._single_out(id), _SIDES[area]
        group.setFloating(False)
        group.has_had_room = False
        self.addDockWidget(side, group, _along(side))
        self.focus(id)

    def join_next(self, id: str) -> None:
        """Make it a tab of the next group in sight."""
        self.unmaximise()
        own = self.group_of(id)
        shown = [group for group in self.groups if group is own or not group.isHidden()]
        if (other := shown[shown.index(own) - 1]) is not own:
            self._transfer(self._slots[id], other)
            self.focus(id)

    def toggle_floating(self, id: str) -> None:
        self.unmaximise()
        if (group := self.group_of(id)).isFloating():
            group.setFloating(False)
        else:
            place = QRect(QPoint(), _FLOATING_SIZE)
            place.moveCenter(self.mapToGlobal(self.rect().center()))
            self._float(id).setGeometry(place)
        self.focus(id)

    @property
    def is_maximised(self) -> bool:
        return self._maximised is not None

    def toggle_maximised(self, id: str | None) -> None:
        """Give a panel's group all the room, or with no id the canvas."""
        if self.is_maximised:
            self.unmaximise()
            return
        self._unmaximised = self.saveState()
        self._maximised = self.group_of(id) if id else self._canvas
        if self._maximised.isWindow():
            self._maximised.setGeometry(self._maximised.screen().availableGeometry())
        self._refresh()
        if id and self.focused != id:
            self._slots[id].setFocus()

    def unmaximise(self) -> None:
        if self.is_maximised:
            self._maximised = None
            self._canvas.show()
            self.restoreState(self._unmaximised)
            self._refresh()

    # Remembering

    def reset(self) -> None:
        self._maximised = None
        self._build(default_plans())
        self._refresh()
        self.focus_canvas()

    def save(self) -> None:
        """Panels that came of their own accord are left out, so the next model opens calmly."""
        if not self._is_arranged:
            return
        plans = [
            GroupPlan(
                group.objectName(),
                [slot.record.id for slot in group.slots],
                [slot.record.id for slot in group.open_slots if slot.is_kept],
                group.current.record.id if group.current and self._is_moved(group) else "",
                group.is_folded,
                group.has_had_room,
            )
            for group in self.groups
        ]
        settings.set_panel_groups(plans_text(plans))
        settings.set_layout("docks", self._unmaximised if self.is_maximised else self.saveState())

    @staticmethod
    def _is_moved(group: PanelGroup) -> bool:
        """A model opens on Outline and Inputs, whichever of their neighbours was used last."""
        return group.objectName() not in (Area.LEFT.name, Area.RIGHT.name)

    def _build(self, plans: list[GroupPlan]) -> None:
        old, self.groups = self.groups, []
        for plan in plans:
            group = self._add_group(plan.name, self._slots[plan.members[0]].record.area)
            for id in plan.members:
                group.add(slot := self._slots[id])
                slot.is_open = slot.is_kept = id in plan.opened
            group.current = next((it for it in group.slots if it.record.id == plan.current), None)
            group.is_folded, group.has_had_room = bool(plan.is_folded), bool(plan.has_had_room)
        for group in old:
            self._discard(group)

    # Groups

    def _add_group(self, name: str, area: Area) -> PanelGroup:
        group = PanelGroup(name, self)
        group.hide()
        self.addDockWidget(_SIDES[area], group, _along(_SIDES[area]))
        group.chosen.connect(self._note_chosen)
        group.pulled.connect(self._pull_out)
        group.maximise_wanted.connect(self.toggle_maximised)
        group.close_wanted.connect(self.close_panel)
        group.menu_wanted.connect(self._ask_for_menu)
        group.topLevelChanged.connect(self._note_dropped)
        self.groups.append(group)
        return group

    def _discard(self, group: PanelGroup) -> None:
        self.removeDockWidget(group)
        group.setObjectName("")
        group.deleteLater()

    def _transfer(self, slot: PanelSlot, target: PanelGroup) -> None:
        source = self.group_of(slot.record.id)
        for each in (*source.open_slots, *target.open_slots):
            each.is_kept = True  # what the user has arranged is theirs
        source.slots.remove(slot)
        target.add(slot)
        if not source.slots:
            self.groups.remove(source)
            self._discard(source)

    def _single_out(self, id: str) -> PanelGroup:
        """A group that has only this panel."""
        if len((group := self.group_of(id)).slots) > 1:
            taken = {each.objectName() for each in self.groups}
            name = next(name for n in count() if (name := f"group {n}") not in taken)
            group = self._add_group(name, self._slots[id].record.area)
            self._transfer(self._slots[id], group)
        return group

    def _float(self, id: str) -> PanelGroup:
        group = self._single_out(id)
        group.setFloating(True)
        group.has_had_room = False
        group.resize(_FLOATING_SIZE)
        return group

    def _pull_out(self, id: str) -> None:
        self.unmaximise()
        group = self.group_of(id)
        if not group.isFloating() or len(group.open_slots) > 1:
            group = self._float(id)
            group.move(self.cursor().pos())
        self.bring_forward(id)
        # Qt holds the layout still during a drag, so the gap must close first.
        QApplication.sendEvent(self, QEvent(QEvent.Type.LayoutRequest))
        group.follow_pointer()

    def _note_dropped(self, is_floating: bool) -> None:
        if isinstance(group := self.sender(), PanelGroup) and not is_floating:
            for slot in group.open_slots:
                slot.is_kept = True
            self._dropped = group
            self._joining.start()

    def _join_dropped(self) -> None:
        """Qt stacks a group that is dropped on another. Make them one, with one row of tabs."""
        group, self._dropped = self._dropped, None
        if group in self.groups and group.current and (others := self.tabifiedDockWidgets(group)):
            id = group.current.record.id
            target = next(each for each in self.groups if each in others)
            for slot in list(group.slots):
                self._transfer(slot, target)
            self.focus(id)
        self._refresh()

    def _note_chosen(self, id: str) -> None:
        self._latest = id
        self._slots[id].setFocus()

    def _ask_for_menu(self, id: str, point: QPoint) -> None:
        self._note_chosen(id)
        self.menu_wanted.emit([slot.record.id for slot in self.group_of(id).slots], point)

    def _docked(self, side: Qt.DockWidgetArea) -> list[PanelGroup]:
        return [it for it in self.groups if not it.isFloating() and self.dockWidgetArea(it) == side]

    def _refresh(self) -> None:
        """Make what is on screen follow what is open, folded and maximised."""
        if not self._is_arranged:
            return
        alone = self._maximised if self._maximised and not self._maximised.isWindow() else None
        self._canvas.setVisible(alone in (None, self._canvas))
        for group in self.groups:
            group.is_maximised = group is self._maximised
            group.refresh()
            has_room = self.isVisible() if group.isFloating() else alone in (None, group)
            is_wanted = has_room and bool(group.open_slots) and not group.is_folded
            group.setVisible(is_wanted)
            if is_wanted and not group.has_had_room and not group.isFloating():
                self._make_room(group)
        self.changed.emit()

    def _make_room(self, group: PanelGroup) -> None:
        """Give a newcomer to a side an equal share of it. The side keeps its thickness."""
        group.has_had_room, side = True, self.dockWidgetArea(group)
        groups = [each for each in self._docked(side) if not each.isHidden()]
        is_row, (share, least) = _along(side) == _ACROSS, _ROOM[side]
        length, depth = (self.size() if is_row else self.size().transposed()).toTuple()
        others = (each for each in groups if each is not group)
        thickness = max((it.height() if is_row else it.width() for it in others), default=0)
        thickness = thickness or max(round(depth * share), least)
        self.resizeDocks(groups, [length // len(groups)] * len(groups), _along(side))
        self.resizeDocks([group], [thickness], _DOWN if is_row else _ACROSS)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not self._is_arranged:  # only now is the size known
            self._is_arranged = True
            self.restoreState(self._saved)
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        for group in self.groups:
            if group.isFloating():
                group.hide()


def _along(side: Qt.DockWidgetArea) -> Qt.Orientation:
    return _DOWN if side in (_SIDES[Area.LEFT], _SIDES[Area.RIGHT]) else _ACROSS
