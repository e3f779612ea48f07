"""The Inputs form: what to run, and what to feed it."""

from dataclasses import replace
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from framewalk.graph import is_wrapper
from framewalk.session.setup import InputSource, RunSetup, has_default
from framewalk.wording import counted, listed, shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.input_editor import InputEditor
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.text import caption, heading_label, muted_label, plain_label, tooltip

_NAME = Qt.ItemDataRole.UserRole
_OUTPUT_ROWS = 9
_CARDS_AT_ONCE = 40
_CHANGES_NAMED = 8


class _Cards(QVBoxLayout):
    """A column of editors that leaves alone those that still apply, so typing is undisturbed."""

    def __init__(self, document: Document, *, are_stand_ins: bool) -> None:
        super().__init__()
        self._document, self._are_stand_ins = document, are_stand_ins
        self.editors: dict[str, InputEditor] = {}

    def show_sources(self, sources: dict[str, InputSource], removable: list[str]) -> None:
        for name, editor in list(self.editors.items()):
            if (
                sources.get(name) != editor.source
                or self._document.session.inputs.declared_type(name) != editor.wanted
            ):
                del self.editors[name]
                editor.cancel()
                self.removeWidget(editor)
                editor.hide()
                editor.deleteLater()
        for index, (name, source) in enumerate(sources.items()):
            if name not in self.editors:
                editor = InputEditor(self._document, name, source, name in removable)
                editor.edited.connect(self._store)
                editor.removed.connect(self._store)
                self.editors[name] = editor
                self.insertWidget(index, editor)
                editor.show()

    def _store(self, tensor: str, source: InputSource | None = None) -> None:
        self._document.session.inputs.set_source(tensor, source, is_stand_in=self._are_stand_ins)


class InputsPanel(Panel):
    """Edits the session's `RunSetup`."""

    reads_run = False

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._card_limit = _CARDS_AT_ONCE
        self._listed = list(
            dict.fromkeys((*document.session.inputs.setup.outputs, *document.suggested_outputs))
        )
        self._form = QVBoxLayout(page := QWidget())
        self._form.setContentsMargins(10, 8, 10, 8)
        self._form.setSpacing(6)
        self._add_notes()
        self._add_signatures()
        self._add_inputs()
        self._add_outputs()
        self._add_state()
        self._form.addStretch()
        self._scroll = QScrollArea(widgetResizable=True)
        self._scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._scroll.setFrameShape(QFrame.Shape.NoFrame)
        self._scroll.setBackgroundRole(QPalette.ColorRole.Base)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setWidget(page)
        self.body.addWidget(self._scroll)
        self.follow(document.setup_changed, document.types_changed, document.variables_changed)

    def editor(self, tensor: str) -> InputEditor:
        return self._stand_ins.editors.get(tensor) or self._inputs.editors[tensor]

    def refresh(self) -> None:
        setup, graph = self.session.inputs.setup, self.session.model.graph
        offered = list(dict.fromkeys(map(self.session.inputs.given_at, setup.offered(graph))))
        shown = offered[: self._card_limit]
        removable = [name for name in setup.chosen_inputs(graph) if not has_default(graph, name)]
        self._inputs.show_sources(
            {name: self.session.inputs.source_of(name) for name in shown}, removable
        )
        remarks = self.session.analysis.input_remarks()
        for name, editor in self._inputs.editors.items():
            editor.remark.setText(remarks.get(name, ""))
            editor.remark.setVisible(name in remarks)
            editor.setVisible(name not in setup.sampled)
            editor.set_supplier(self._supplier_of(name))
        number = self.session.samples.data_set.opened
        names = [self.session.model.public_name(it, is_input=True) for it in setup.sampled]
        self.sample.setText(f"Sample {number} is open, and feeds {listed(names)}." if names else "")
        for widget in (self.sample, self.close_sample):
            widget.setVisible(bool(setup.sampled))
        self._no_inputs.setVisible(not offered)
        shapes = [it.wanted.shape for it in self._inputs.editors.values()]
        suits_table = len(shapes) > 1 or any(it is not None and len(it) <= 2 for it in shapes)
        self.from_file.setVisible(suits_table)
        self._more.setVisible(len(shown) < len(offered))
        self._stand_ins.show_sources(dict(setup.stand_ins), list(setup.stand_ins))
        self._stand_in_heading.setVisible(bool(setup.stand_ins))
        self._show_signature(setup)
        self._show_outputs(setup)
        self._show_state(setup)
        self._order_tabs()

    def _supplier_of(self, tensor: str) -> str:
        data = self.session.samples.data_set
        if tensor in data.files:
            return f"Run All takes it from {data.files[tensor].name}."
        output = data.feedback.get(tensor)
        return f"Run All feeds {self.session.model.output_name(output)} back." if output else ""

    def _add_notes(self) -> None:
        for note in self.session.model.file.notes:
            label = plain_label(note, wrap=True)
            label.setObjectName("note")
            label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
            self._form.addWidget(label)

    def _add_signatures(self) -> None:
        self.signature = QComboBox(placeholderText="Your own choice")
        self.signature.setAccessibleName("Signature")
        self.signature.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.signature.addItems(list(self.session.model.file.signatures))
        self.signature.textActivated.connect(self.session.inputs.call_signature)
        for widget in (heading_label("Signature"), self.signature):
            self._form.addWidget(widget)
            widget.setVisible(self.signature.count() > 0)

    def _add_inputs(self) -> None:
        self._inputs = _Cards(self.document, are_stand_ins=False)
        self._stand_ins = _Cards(self.document, are_stand_ins=True)
        self._no_inputs = muted_label("The ticked outputs need no input.")
        self._more = QPushButton("Show more inputs")
        self._more.clicked.connect(self._show_more)
        self._stand_in_heading = heading_label("Stand-ins")
        self._stand_in_heading.setToolTip("Each is used every time that its node would run")
        self._form.addSpacing(2)
        self.from_file = QToolButton(autoRaise=True)
        self.from_file.setText("Fill from a table…")
        self.from_file.setToolTip("Give each input the column, array or JSON key of its name")
        self.from_file.clicked.connect(self._choose_file)
        self._form.addWidget(heading_label("Inputs"))
        self.sample, self.close_sample = muted_label(), QPushButton("Close the sample")
        self.close_sample.clicked.connect(lambda: self.session.samples.change(opened=None))
        for widget in (self.sample, self.close_sample, self._no_inputs):
            self._form.addWidget(widget)
        self._form.addLayout(self._inputs)
        self._form.addWidget(self._more)
        self._form.addWidget(self.from_file, alignment=Qt.AlignmentFlag.AlignRight)
        self._form.addWidget(self._stand_in_heading)
        self._form.addLayout(self._stand_ins)

    def _add_outputs(self) -> None:
        self.outputs = QListWidget()
        self.outputs.setAccessibleName("Outputs")
        self.outputs.setUniformItemSizes(True)
        self.outputs.setFrameShape(QFrame.Shape.NoFrame)
        self.outputs.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.outputs.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.outputs.itemChanged.connect(self._tick)
        self._form.addSpacing(4)
        self._form.addWidget(heading_label("Outputs"))
        self._form.addWidget(self.outputs)
        self._form.addWidget(muted_label("Right-click a node to feed or fetch it."))

    def _add_state(self) -> None:
        self.carry = QCheckBox("Carry variables on from run to run")
        self.carry.setToolTip("Otherwise each run starts from the values in the files")
        self.carry.clicked.connect(self._set_carry)
        self.changes = muted_label()
        self.changes.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.reset = QPushButton("Reset variables")
        self.reset.clicked.connect(self.session.variables.reset)
        self.folder = QPushButton()
        self.folder.setAccessibleName("Folder that the graph may write in")
        self.folder.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.folder.clicked.connect(self._choose_folder)
        self._folder_heading = heading_label("Folder to write in")
        self._variables_heading = heading_label("Variables")
        reset_row = QHBoxLayout()
        reset_row.addWidget(self.reset)
        reset_row.addStretch()
        self._form.addSpacing(6)
        for widget in (self._variables_heading, self.carry, self.changes):
            self._form.addWidget(widget)
        self._form.addLayout(reset_row)
        self._form.addWidget(self._folder_heading)
        self._form.addWidget(self.folder)

    def _show_signature(self, setup: RunSetup) -> None:
        graph, signatures = self.session.model.graph, self.session.model.file.signatures.values()
        matches = [i for i, each in enumerate(signatures) if setup.calling(graph, each) == setup]
        if self.signature.currentIndex() not in matches:
            self.signature.setCurrentIndex(matches[0] if matches else -1)

    def _show_outputs(self, setup: RunSetup) -> None:
        ticked = (*setup.outputs, *setup.targets)
        self._listed[:0] = [name for name in ticked if name not in self._listed]
        self.outputs.blockSignals(True)
        while self.outputs.count() < len(self._listed):
            self.outputs.addItem(QListWidgetItem())
        for row, name in enumerate(self._listed):
            item = self.outputs.item(row)
            item.setText(f"{self.session.model.public_name(name)}  {self._kind_of(name)}")
            item.setToolTip(tooltip(self.session.model.file_name(name)))
            item.setData(_NAME, name)
            site = self.session.model.root.site_at(self.naming.root.tensor_at(name).node)
            is_wrapped = site and is_wrapper(site.node) and not self.naming.holds(site)
            item.setHidden(bool(is_wrapped) and name not in ticked)  # another signature's copy
            item.setCheckState(Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked)
        self.outputs.blockSignals(False)
        shown = sum(not self.outputs.isRowHidden(row) for row in range(self.outputs.count()))
        rows = min(shown, _OUTPUT_ROWS)
        self.outputs.setFixedHeight(max(self.outputs.sizeHintForRow(0), 0) * rows + 2)

    def _kind_of(self, name: str) -> str:
        if target := self.session.model.root.site_at(name):
            return f"({target.node.op})"
        known = self.session.analysis.types.get(name)
        return known.label if known else ""

    def _show_state(self, setup: RunSetup) -> None:
        document = self.document
        changed = document.session.variables.changed
        for widget in (self._variables_heading, self.carry):
            widget.setVisible(document.session.model.has_variables)
        self.carry.setChecked(setup.carry_variables)
        named = [shortened(name, 36) for name in changed[:_CHANGES_NAMED]]
        more = ["…"] if changed[_CHANGES_NAMED:] else []
        self.changes.setText(
            "\n".join([f"The last run changed {counted(len(changed), 'variable')}:", *named, *more])
        )
        self.changes.setVisible(bool(changed))
        self.reset.setVisible(document.session.runs.carries_variables)
        granted = document.session.model.writable
        writes = self.session.inputs.may_write_files
        self._folder_heading.setVisible(writes or granted is not None)
        self.folder.setVisible(writes or granted is not None)
        self.folder.setText(caption(shortened(str(granted), 36)) if granted else "Choose a folder…")
        self.folder.setToolTip(
            tooltip(str(granted or "The graph may write files only in this folder"))
        )

    def _order_tabs(self) -> None:
        """Cards come and go, and Qt would put the newest last."""
        cards = [
            layout.itemAt(i)
            for layout in (self._inputs, self._stand_ins)
            for i in range(layout.count())
        ]
        editors = [item.widget() for item in cards if item]
        fields = [
            field
            for editor in editors
            if isinstance(editor, InputEditor)
            for field in editor.fields
        ]
        chain = [
            self.signature,
            *fields,
            self._more,
            self.from_file,
            self.outputs,
            self.carry,
            self.reset,
            self.folder,
        ]
        for before, after in pairwise(chain):
            QWidget.setTabOrder(before, after)

    def _tick(self, item: QListWidgetItem) -> None:
        self.session.inputs.set_fetched(
            item.data(_NAME), item.checkState() == Qt.CheckState.Checked
        )

    def _set_carry(self, checked: bool) -> None:
        self.session.inputs.set_setup(replace(self.session.inputs.setup, carry_variables=checked))

    def _show_more(self) -> None:
        self._card_limit += _CARDS_AT_ONCE
        self.invalidate()

    def _choose_file(self) -> None:
        filters = "Tables and arrays (*.csv *.tsv *.txt *.npz *.json *.jsonl);;All files (*)"
        if path := dialogs.choose_file(self, "Values of the inputs, by name", filters):
            self.document.worker.submit(self.session.inputs.feed_from(path))

    def _choose_folder(self) -> None:
        folder = dialogs.choose_folder(self, "Folder that the graph may write in")
        if folder is not None:
            self.session.inputs.grant_folder(folder)

    def focus_input(self, tensor: str) -> None:
        offered = self.session.inputs.setup.offered(self.session.model.graph)
        if tensor in offered:
            self._card_limit = max(self._card_limit, offered.index(tensor) + 1)
        self.refresh()
        self._form.activate()
        self.editor(tensor).focus()
        self._scroll.ensureWidgetVisible(self.editor(tensor))
