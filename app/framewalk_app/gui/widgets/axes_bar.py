"""A control for each axis of a tensor: spread it out, or cut it at an index."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QSpinBox, QWidget

from framewalk.presentation import Slicing
from framewalk_app.gui.widgets.controls import named, row, spin_box


class AxesBar(QObject):
    """Edits one `Slicing`. Each axis is an item of a bar, so that they wrap one by one."""

    changed = Signal(object)  # the new Slicing

    def __init__(self, owner: QWidget, add: Callable[[QWidget], None]) -> None:
        super().__init__(owner)
        self._add = add
        self._items: list[QWidget] = []
        self.roles: list[QComboBox] = []
        self.indices: list[QSpinBox] = []
        self._slicing = Slicing.suggested((), ())

    def hide(self) -> None:
        for item in self._items:
            item.hide()

    def show_slicing(self, slicing: Slicing) -> None:
        """Axes of size 1 offer no choice, and are left out."""
        self._slicing = slicing
        while len(self.roles) < len(slicing.shape):
            self._add_axis(len(self.roles))
        has_choice = sum(size > 1 for size in slicing.shape) > 1 or not any(
            a is not None for a in slicing.axes
        )
        for axis, (item, spin) in enumerate(zip(self._items, self.indices, strict=True)):
            size = slicing.shape[axis] if axis < len(slicing.shape) else 0
            role = slicing.role_of(axis)
            is_offered = size > 1 and (has_choice or role is None or len(slicing.roles) > 1)
            item.setVisible(is_offered)
            spin.setVisible(is_offered and role is None)
            if is_offered:
                self._show_axis(axis, role)

    def _show_axis(self, axis: int, role: str | None) -> None:
        box, spin, slicing = self.roles[axis], self.indices[axis], self._slicing
        titles = [f"{axis}: {name}" for name in (*slicing.roles, "at")]
        if titles != [box.itemText(place) for place in range(box.count())]:
            box.clear()
            box.addItems(titles)
        box.setCurrentIndex(slicing.roles.index(role) if role else len(slicing.roles))
        box.setToolTip(f"Axis {axis}, of size {slicing.shape[axis]:,}")
        with QSignalBlocker(spin):
            spin.setMaximum(slicing.shape[axis] - 1)
            spin.setValue(slicing.indices[axis])

    def _add_axis(self, axis: int) -> None:
        box = named(QComboBox(), f"Use of axis {axis}")
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        box.activated.connect(partial(self._choose_role, axis))
        spin = spin_box(f"Index on axis {axis}")
        spin.valueChanged.connect(partial(self._choose_index, axis))
        self.roles.append(box)
        self.indices.append(spin)
        pair, item = row(box, spin), QWidget()
        pair.setContentsMargins(0, 0, 0, 0)
        pair.setSpacing(2)
        item.setLayout(pair)
        self._items.append(item)
        self._add(item)

    def _choose_role(self, axis: int, place: int) -> None:
        self.changed.emit(self._slicing.with_role(axis, (*self._slicing.roles, None)[place]))

    def _choose_index(self, axis: int, index: int) -> None:
        self.changed.emit(self._slicing.with_index(axis, index))
