"""A control for each axis of a tensor: spread it out, or cut it at an index."""

from functools import partial

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QSpinBox, QWidget

from framewalk.presentation import Slicing
from framewalk_app.gui.widgets.controls import named, spin_box


class AxesBar(QWidget):
    """Edits one `Slicing`."""

    changed = Signal(object)  # the new Slicing

    def __init__(self) -> None:
        super().__init__()
        self.roles: list[QComboBox] = []
        self.indices: list[QSpinBox] = []
        self._slicing = Slicing.suggested((), ())
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(0, 0, 0, 0)
        self._row.setSpacing(2)

    def show_slicing(self, slicing: Slicing) -> None:
        """Axes of size 1 offer no choice, and are left out."""
        self._slicing = slicing
        while len(self.roles) < len(slicing.shape):
            self._add_axis(len(self.roles))
        has_choice = sum(size > 1 for size in slicing.shape) > 1 or not any(
            a is not None for a in slicing.axes
        )
        for axis, (box, spin) in enumerate(zip(self.roles, self.indices, strict=True)):
            size = slicing.shape[axis] if axis < len(slicing.shape) else 0
            role = slicing.role_of(axis)
            is_offered = size > 1 and (has_choice or role is None or len(slicing.roles) > 1)
            box.setVisible(is_offered)
            spin.setVisible(is_offered and role is None)
            if is_offered:
                self._show_axis(axis, role)

    def _show_axis(self, axis: int, role: str | None) -> None:
        box, spin, slicing = self.roles[axis], self.indices[axis], self._slicing
        titles = [f"{axis}: {name}" for name in (*slicing.roles, "at")]
        if titles != [box.itemText(row) for row in range(box.count())]:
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
        self._row.addWidget(box)
        self._row.addWidget(spin)

    def _choose_role(self, axis: int, row: int) -> None:
        self.changed.emit(self._slicing.with_role(axis, (*self._slicing.roles, None)[row]))

    def _choose_index(self, axis: int, index: int) -> None:
        self.changed.emit(self._slicing.with_index(axis, index))
