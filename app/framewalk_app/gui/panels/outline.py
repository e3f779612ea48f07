"""The tree of name scopes, nodes and functions."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QAbstractItemModel, QModelIndex, Qt, Signal
from PySide6.QtGui import QPainter, QPalette
from PySide6.QtWidgets import (
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeView,
    QVBoxLayout,
    QWidget,
)

from framewalk.graph import Body, Layers, Naming, TensorType
from framewalk.presentation.graphs import OutlineEntry, outline_of
from framewalk.session import Job
from framewalk_app.gui.widgets.table import TOP, Index
from framewalk_app.gui.widgets.text import tooltip
from framewalk_app.gui.worker import Worker

_Role = Qt.ItemDataRole
_DETAIL = _Role.AccessibleDescriptionRole


class _TitleAndDetail(QStyledItemDelegate):
    """A row's detail stands at its right, where both it and the title fit whole."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        detail, room = index.data(_DETAIL), option.rect.adjusted(0, 0, -6, 0)
        if option.fontMetrics.horizontalAdvance(f"{index.data()}    {detail}") <= room.width():
            painter.save()
            painter.setPen(option.palette.color(QPalette.ColorRole.PlaceholderText))
            flags = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(room, flags, detail)
            painter.restore()


class _OutlineModel(QAbstractItemModel):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.types: Mapping[str, TensorType] = {}
        self.naming: Naming | None = None
        self._top: OutlineEntry | None = None

    def show(self, top: OutlineEntry | None) -> None:
        self.beginResetModel()
        self._top = top
        self.endResetModel()

    def entry(self, index: Index) -> OutlineEntry | None:
        return index.internalPointer() if index.isValid() else self._top

    def index(self, row: int, column: int, parent: Index = TOP) -> QModelIndex:
        entry = self.entry(parent)
        if entry is None or not 0 <= row < len(entry.children):
            return TOP
        return self.createIndex(row, column, entry.children[row])

    def parent(self, index: Index = TOP) -> QModelIndex:  # type: ignore[override]
        entry = self.entry(index)
        above = entry.parent if entry else None
        return TOP if above is None or above is self._top else self.createIndex(above.row, 0, above)

    def columnCount(self, parent: Index = TOP) -> int:
        return 1

    def hasChildren(self, parent: Index = TOP) -> bool:
        entry = self.entry(parent)
        return entry is not None and entry.has_children

    def rowCount(self, parent: Index = TOP) -> int:
        entry = self.entry(parent)
        return 0 if entry is None else len(entry.children)

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        entry = self.entry(index)
        if entry is None:
            return None
        if role == _Role.DisplayRole:
            return entry.title
        if role == _DETAIL:
            return entry.detail
        if role == _Role.ToolTipRole and entry.path:
            name = self.naming.name(entry.path) if self.naming else entry.path
            known = self.types.get(str(entry.body.tensor_at(entry.path)), "")
            return tooltip(f"{name}\n{entry.description}  {known}")
        return None


class OutlinePanel(QWidget):
    """A tree that opens scope by scope."""

    activated = Signal(str)  # the path of a node or a scope

    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._model = _OutlineModel(self)
        self._worker = Worker(self)
        self.tree = QTreeView(uniformRowHeights=True, headerHidden=True, indentation=14)
        self.tree.setAccessibleName("Outline")
        self.tree.setModel(self._model)
        self.tree.setFrameShape(QTreeView.Shape.NoFrame)
        self.tree.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.tree.setItemDelegate(_TitleAndDetail(self))
        self.tree.clicked.connect(self._activate)
        self.tree.activated.connect(self._activate)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.tree)

    def set_graph(
        self, root: Body, naming: Naming | None = None, layers: Layers | None = None
    ) -> None:
        self._worker.cancel()
        self._model.naming = naming
        self._model.show(None)
        self._worker.submit(
            Job(
                "Listing the nodes",
                lambda: outline_of(root, naming, layers),
                self._model.show,
                is_deferred=True,
            )
        )

    def set_types(self, types: Mapping[str, TensorType]) -> None:
        self._model.types = types

    def show_path(self, path: str) -> None:
        """Unfold the way to a node, and make it the current row."""
        top = self._model.entry(TOP)
        node = top.body.tensor_at(path).node if top else path
        is_output = top is not None and any(entry.path == path for entry in top.children)
        if (
            path
            and top is not None
            and self.isVisible()
            and (entry := top.find(path if is_output else node))
        ):
            self.tree.setCurrentIndex(self._model.createIndex(entry.row, 0, entry))

    def shutdown(self) -> None:
        self._worker.close()

    def _activate(self, index: QModelIndex) -> None:
        entry = self._model.entry(index)
        if entry is not None and entry.path:
            self.activated.emit(entry.path)
