"""The bar above the Samples table: where the samples come from, and how they are run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QCheckBox, QMenu, QSpinBox, QToolButton, QWidget

from framewalk.formats import is_sound
from framewalk.wording import listed, shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.widgets import dialogs
from framewalk_app.gui.widgets.controls import FlowLayout, button, named, spin_box
from framewalk_app.gui.widgets.text import caption

_FILES = "All files (*)"
_MAX_BLOCK = 10**8
_MAX_LISTED = 40  # of the inputs or outputs in a menu


def _menu_button(name: str, tip: str, fill: Callable[[QMenu], None]) -> QToolButton:
    made = named(QToolButton(autoRaise=True), name, tip)
    made.setText(name)
    made.setObjectName("menu")
    made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    made.setMenu(menu := QMenu(made))
    menu.aboutToShow.connect(menu.clear)
    menu.aboutToShow.connect(partial(fill, menu))
    return made


class SampleChoices(QWidget):
    """Edits the session's data set. A control shows only once it applies."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._session, self._samples = document.session, document.session.samples
        self.source = _menu_button("Choose Samples", "A file or a folder", self._offer_sources)
        self.start = button("Run All", self._samples.run_all, "One run for each sample")
        self.go_on = button("Go On", self._samples.go_on, "With the next sample")
        self.carry = QCheckBox("Carry variables")
        self.carry.setToolTip("Each sample starts from what the last one left")
        self.carry.clicked.connect(self._set_carry)
        self.feed_back = _menu_button(
            "Feed Back", "Give an input an output of the last run", self._offer_feedback
        )
        self.block = self._size_box("block", "Block: ", "as the input", "The samples in a block")
        self.hop = self._size_box("hop", "Hop: ", "a block", "From one block's start to the next")
        self.expected = _menu_button(
            "Expected", "Each sample's class or values", self._offer_expected
        )
        self._details = self.carry, self.feed_back, self.block, self.hop, self.expected
        self.setLayout(FlowLayout(self.source, self.start, self.go_on, *self._details))

    def _size_box(self, field: str, prefix: str, unset: str, tip: str) -> QSpinBox:
        box = spin_box(field.title())
        box.setToolTip(tip)
        box.setRange(0, _MAX_BLOCK)
        box.setPrefix(prefix)
        box.setSpecialValueText(prefix + unset)
        box.valueChanged.connect(lambda size: self._samples.change(**{field: size}))
        return box

    def refresh(self) -> None:
        session, data = self._session, self._samples.data_set
        names = list(dict.fromkeys(it.name for it in data.files.values()))
        self.source.setText(caption(shortened(listed(names)) if names else "Choose Samples"))
        self.expected.setText(
            caption(f"Expected: {data.expected.name}" if data.expected else "Expected")
        )
        self.feed_back.setText(f"Feed Back: {len(data.feedback)}" if data.feedback else "Feed Back")
        self.carry.setChecked(session.inputs.setup.carry_variables)
        has_sound = any(map(is_sound, data.files.values()))
        for box, size in ((self.block, data.block), (self.hop, data.hop)):
            if box.value() != size:
                box.blockSignals(True)
                box.setValue(size)
                box.blockSignals(False)
        may_carry = session.model.has_variables or self.carry.isChecked()
        has_others = any(it not in data.files for it in session.inputs.needed())
        applies = True, may_carry, has_others, has_sound, has_sound, True
        for widget, is_shown in zip((self.start, *self._details), applies, strict=True):
            widget.setVisible(is_shown and bool(names))
        self.start.setEnabled(not self._samples.is_busy)
        self.go_on.setVisible(self._samples.can_go_on and not self._samples.is_busy)

    def _input_name(self, tensor: str) -> str:
        return self._session.model.public_name(tensor, is_input=True)

    def _offer_sources(self, menu: QMenu) -> None:
        needed = self._session.inputs.needed()
        self._offer_places(menu, "")
        for tensor in needed[:_MAX_LISTED] if len(needed) > 1 else ():
            self._offer_places(menu.addMenu(caption(f"For {self._input_name(tensor)}")), tensor)
        if self._samples.data_set.files:
            menu.addSeparator()
            menu.addAction("Forget the Samples", self._samples.forget)

    def _offer_places(self, menu: QMenu, tensor: str) -> None:
        def choose(is_folder: bool) -> None:
            title = "Choose the samples"
            path = (
                dialogs.choose_folder(self, title)
                if is_folder
                else dialogs.choose_file(self, title, _FILES)
            )
            if path:
                self._samples.choose(path, tensor)

        menu.addAction("A File of Rows, Records or Sound…", lambda: choose(False))
        menu.addAction("A Folder…", lambda: choose(True))

    def _offer_feedback(self, menu: QMenu) -> None:
        chosen = self._samples.data_set.feedback

        def toggle(tensor: str, output: str) -> None:
            others = {it: end for it, end in chosen.items() if it != tensor}
            is_new = chosen.get(tensor) != output
            self._samples.change(feedback=others | {tensor: output} if is_new else others)

        for tensor, output in dict.fromkeys([*self._samples.possible_feedback(), *chosen.items()]):
            title = f"{self._session.model.output_name(output)} → {self._input_name(tensor)}"
            action = menu.addAction(caption(title), partial(toggle, tensor, output))
            action.setCheckable(True)
            action.setChecked(chosen.get(tensor) == output)
        if menu.isEmpty():
            menu.addAction("No output has the type of an input").setEnabled(False)

    def _offer_expected(self, menu: QMenu) -> None:
        data, outputs = self._samples.data_set, self._session.inputs.setup.outputs
        folder = next((it for it in data.files.values() if it.is_dir()), None)

        def choose(output: str) -> None:
            if path := dialogs.choose_file(self, "Choose the expected values", _FILES):
                self._samples.change(expected=path, judged=output)

        for output in outputs[:_MAX_LISTED]:
            name = caption(self._session.model.output_name(output))
            menu.addAction(f"A File for {name}…", partial(choose, output))
            if folder:
                use = partial(self._samples.change, expected=folder, judged=output)
                menu.addAction(f"The Subfolders' Names for {name}", use)
        if data.expected:
            menu.addAction("None", lambda: self._samples.change(expected=None, judged=""))

    def _set_carry(self, carries: bool) -> None:
        inputs = self._session.inputs
        inputs.set_setup(replace(inputs.setup, carry_variables=carries))
