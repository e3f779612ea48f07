"""The Tensor panel: the selected tensor's value at the debugger's position."""

from functools import partial

from PySide6.QtCore import Qt

from framewalk.errors import FramewalkError
from framewalk.presentation import TensorReading
from framewalk.session import RunResult
from framewalk.wording import shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import ElidedLabel, button, set_text_colour
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.tensor_view import TensorView
from framewalk_app.gui.widgets.text import tooltip


class TensorPanel(Panel):
    """Shows the `TensorReading` of the selected or pinned tensor."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.pinned: str | None = None
        self.pin = button(
            "Pin", self._toggle_pin, "Stay on this tensor while stepping", checkable=True
        )
        self.title = ElidedLabel("strong", Qt.TextElideMode.ElideLeft)
        self.when = ElidedLabel("muted")
        self.view = TensorView(self.pin, self.title, self.when)
        self.trace = button("Where did it start?", partial(self._ask, "nan"))
        self.why_dead = button("Why is it dead?", partial(self._ask, "dead"))
        self.view.footer.insertWidget(1, self.trace)
        self.view.footer.insertWidget(2, self.why_dead)
        self.body.addWidget(self.view)
        self.follow(document.selection_changed, document.position_changed, document.types_changed)

    def _ask(self, question: str) -> None:
        self.session.selection.select(self.pinned or self.session.selection.tensor)
        self.document.ask(question)

    def _toggle_pin(self) -> None:
        self.pinned = self.session.selection.tensor if self.pin.isChecked() else None
        self.invalidate()

    def refresh(self) -> None:
        tensor, run = self.pinned or self.session.selection.tensor, self.session.run
        if earlier := self.session.selection.earlier:
            self._show_earlier(*earlier)
            return
        if tensor is None:
            self.view.show_message("")
            has_node = self.session.selection.node is not None
            self.show_hint(
                "The selected node has no outputs."
                if has_node
                else "Select a node to see its value. Constants show even before a run."
            )
            return
        self._begin(tensor)
        try:
            reading = TensorReading.at(run.now, tensor) if run else None
            if reading is None:
                self._show_constant(tensor)
            else:
                self._show_reading(tensor, reading)
        except FramewalkError as error:
            reading = None
            self.view.show_message(error.message)
        self.trace.setVisible(reading is not None and not self.view.offenders.isHidden())
        for link in (self.trace, self.why_dead):
            set_text_colour(link, current_theme().accent)

    def _begin(self, tensor: str, when: str = "") -> None:
        self.title.say(shortened(self.naming.brief(tensor), 30))
        self.title.setToolTip(tooltip(self.session.model.file_name(tensor)))
        self.when.say(when)
        self.why_dead.hide()

    def _show(self, tensor: str, value: object, before: object = None, since: str = "") -> None:
        model = self.session.model
        quantised = model.root.quantised_type(tensor)
        quantisation = quantised.quantisation if quantised else None
        self.view.show_tensor(model.file_name(tensor), value, before, since, None, quantisation)

    def _show_earlier(self, name: str, result: RunResult) -> None:
        self._begin(name, f"at the end of {result.title}")
        self.trace.hide()
        if result.value is None:
            self.view.show_message(
                f"Its value in {result.title} is gone. Repeat that run to see it."
            )
        else:
            self._show(name, result.value)

    def _show_constant(self, tensor: str) -> None:
        if (value := self.session.analysis.constant(tensor)) is not None:
            self.when.say("constant")
            self._show(tensor, value)
        elif self.session.run is None:
            self.view.show_message("It has no value before a run. Press F5 to run, or F11 to step.")
        else:
            self.view.show_message(
                "It has not run so far. Step on, or check that the outputs need it."
            )

    def _show_reading(self, tensor: str, reading: TensorReading) -> None:
        self.why_dead.setVisible(reading.is_dead)
        self.when.say(reading.when)
        if reading.why_none:
            self.view.show_message(reading.why_none)
        else:
            self._show(tensor, reading.value, reading.before, reading.since)
