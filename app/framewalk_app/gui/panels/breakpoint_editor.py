"""The dialog in which a breakpoint of any kind is made or changed."""

from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import QStringListModel, Qt
from PySide6.QtWidgets import (
    QComboBox,
    QCompleter,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from framewalk.debug import Breakpoint, BreakpointKind, expressions
from framewalk.errors import FramewalkError
from framewalk_app.gui.document import Document
from framewalk_app.gui.widgets.controls import ErrorLine, named, narrow_combo
from framewalk_app.gui.widgets.text import muted_label, plain_label


class _Form(NamedTuple):
    title: str
    target: str = ""  # the label of each field, if the kind has it
    number: str = ""


_FORMS: dict[BreakpointKind, _Form] = {
    "node": _Form("A node", "Node"),
    "op": _Form("Every node of an op", "Op"),
    "enter": _Form("Entering a loop or call", "Frame"),
    "exit": _Form("Leaving a loop or call", "Frame"),
    "iteration": _Form("The start of an iteration", "Loop", "Iteration"),
    "write": _Form("A write to an array or variable", "Array or variable", "Slot"),
    "nan": _Form("A new NaN or infinity"),
}
_ANY = -1


class BreakpointEditor(QDialog):
    """Makes a breakpoint, or changes one."""

    def __init__(self, parent: QWidget, document: Document, old: Breakpoint | None = None) -> None:
        """Accepting it puts the result in the document, in place of `old`."""
        super().__init__(parent)
        self.setWindowTitle("Edit the breakpoint" if old else "Add a breakpoint")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(520)
        self._document, self._old = document, old
        self.kind = named(QComboBox(), "Stop at")
        self.kind.addItems([form.title for form in _FORMS.values()])
        self._names = QStringListModel(self)
        self.target, self._typed = narrow_combo("Target"), QLineEdit()
        self.target.setLineEdit(self._typed)
        self.target.setModel(self._names)
        self.target.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        completer = QCompleter(self._names, self)
        completer.setFilterMode(Qt.MatchFlag.MatchContains)
        completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
        self.target.setCompleter(completer)
        self.number = named(QSpinBox(minimum=_ANY, maximum=2**31 - 1), "Number")
        self.number.setSpecialValueText("Any")
        self.condition = named(QLineEdit(), "Condition")
        self.condition.setPlaceholderText("iteration == 17, or max(abs(value)) > 1e3")
        self.error = ErrorLine()
        self._labels = plain_label(), plain_label()
        self._lay_out()
        self._fill(old or Breakpoint("node", document.session.selection.node or ""))
        self.kind.currentIndexChanged.connect(self._show_kind)

    def _lay_out(self) -> None:
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Ok | QDialogButtonBox.StandardButton.Cancel
        )
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._form = QFormLayout(self)
        self._form.addRow("Stop at", self.kind)
        self._form.addRow(self._labels[0], self.target)
        self._form.addRow(self._labels[1], self.number)
        self._form.addRow("Only if", self.condition)
        for widget in (muted_label(expressions.HELP), self.error, buttons):
            self._form.addRow(widget)

    @property
    def _kind(self) -> BreakpointKind:
        return list(_FORMS)[self.kind.currentIndex()]

    def _fill(self, point: Breakpoint) -> None:
        self.kind.setCurrentIndex(list(_FORMS).index(point.kind))
        self._show_kind()
        self.target.setEditText(self._document.session.model.naming.name(point.target))
        self.number.setValue(_ANY if point.number is None else point.number)
        self.condition.setText(point.condition)
        (self.condition if point.target else self.kind).setFocus()

    def _show_kind(self) -> None:
        kind, form, document = self._kind, _FORMS[self._kind], self._document
        for label, title in zip(self._labels, form[1:], strict=True):
            label.setText(title)
            self._form.setRowVisible(label, bool(title))
        self._names.setStringList(document.session.runs.breakpoint_targets(kind))
        site = document.session.model.site(document.session.selection.node or "")
        suggested = (
            {"node": document.session.model.naming.name(site.path), "op": site.node.op}
            if site
            else {}
        )
        self.target.setEditText(suggested.get(kind, ""))
        self._typed.setPlaceholderText("" if kind in ("node", "op") else "Any")
        self.error.say("")

    def accept(self) -> None:
        document, kind = self._document, self._kind
        number = (
            self.number.value() if _FORMS[kind].number and self.number.value() != _ANY else None
        )
        try:
            target = document.session.runs.breakpoint_target(
                kind, self.target.currentText().strip()
            )
            new = replace(
                self._old or Breakpoint(),
                kind=kind,
                target=target,
                number=number,
                condition=self.condition.text().strip(),
            )
        except FramewalkError as error:
            self.error.say(str(error))
            return
        points = [
            new if point == self._old else point for point in document.session.runs.breakpoints
        ]
        document.session.runs.set_breakpoints(dict.fromkeys([*points, new]))
        super().accept()
