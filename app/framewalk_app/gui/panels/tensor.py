"""The Tensor panel: the selected tensor's value at the debugger's position."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QMenu

from framewalk.debug import Output
from framewalk.errors import FramewalkError
from framewalk.explain import Finding
from framewalk.graph import TensorRef
from framewalk.presentation import TensorReading, largest_at
from framewalk.presentation.text import index_text
from framewalk.session import RunResult
from framewalk.wording import shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import ChoiceButtons, ElidedLabel, button, set_text_colour
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.tensor_view import TensorView
from framewalk_app.gui.widgets.text import tooltip

_VALUE, _GRADIENT = "Value", "Gradient"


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
        self.mode = ChoiceButtons(_VALUE, _GRADIENT)
        self.mode.changed.connect(self._change_mode)
        self.view = TensorView(self.pin, self.title, self.when, self.mode)
        self.view.menu_wanted.connect(self._offer_questions)
        self.menu = QMenu(self)
        self._shown: Output | None = None  # whose value or gradient is on show
        self._finding: Finding | None = None  # about that gradient
        self.why_odd = button("", self._explain_gradient)
        self.trace = button("Where did it start?", partial(self._ask, "nan"))
        self.why_dead = button("Why is it dead?", partial(self._ask, "dead"))
        self.view.footer.insertWidget(1, self.trace)
        self.view.footer.insertWidget(2, self.why_dead)
        self.view.footer.insertWidget(3, self.why_odd)
        self.body.addWidget(self.view)
        self.follow(document.gradients_changed)
        self.follow(document.selection_changed, document.position_changed, document.types_changed)

    def _ask(self, question: str) -> None:
        self.session.selection.select(self.pinned or self.session.selection.tensor)
        self.document.ask(question)

    def _toggle_pin(self) -> None:
        self.pinned = self.session.selection.tensor if self.pin.isChecked() else None
        self.invalidate()

    @property
    def _shows_gradient(self) -> bool:
        return self.mode.title == _GRADIENT

    def _change_mode(self) -> None:
        self.session.gradients.retry()
        self.invalidate()

    def _explain_gradient(self) -> None:
        if self._finding is not None:
            self.document.explain(self._finding)

    def _offer_questions(self, index: tuple[int, ...] | None, point: QPoint) -> None:
        shown, viewed = self._shown, self.view.viewed
        if shown is None or viewed is None or self.session.run is None:
            return
        name, ask = shown.name, self.document.ask_what_drives
        choices = {"What drives this?": index} if index is not None else {}
        if viewed.values.size > 1:
            if not self._shows_gradient:
                largest = largest_at(viewed.values)
                choices[f"What drives the largest, {index_text(largest)}?"] = largest
            choices["What drives the sum?"] = ()
        self.menu.clear()
        for title, each in choices.items():
            self.menu.addAction(title, partial(ask, name, each))
        if self.session.gradients.question is not None:
            self.menu.addSeparator()
            self.menu.addAction("Show the saliency on this tensor", self._show_saliency)
        self.menu.popup(point)

    def _show_saliency(self) -> None:
        if self._shown is not None:
            self.session.gradients.show_on(self._shown)
            self.document.panel_wanted.emit("saliency")

    def refresh(self) -> None:
        tensor, run = self.pinned or self.session.selection.tensor, self.session.run
        self._shown = self._finding = None
        self.why_odd.hide()
        question = self.session.gradients.question
        self.mode.setVisible(question is not None)
        if question is None:
            self.mode.choose(_VALUE)
        else:
            self.mode.setToolTip(tooltip(f"The gradient is that of {question.subject}"))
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
            is_elsewhere = error.node not in (None, TensorRef.parse(tensor).node)
            self.view.show_message(
                self.naming.in_text(str(error)) if is_elsewhere else error.message
            )
        is_value = reading is not None and not self._shows_gradient
        self.trace.setVisible(is_value and not self.view.offenders.isHidden())
        for link in (self.trace, self.why_dead, self.why_odd):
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
        self.mode.hide()
        if result.value is None:
            self.view.show_message(
                f"Its value in {result.title} is gone. Repeat that run to see it."
            )
        else:
            self._show(name, result.value)

    def _show_constant(self, tensor: str) -> None:
        self.mode.hide()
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
            return
        self._shown = reading.output
        if self._shows_gradient and reading.output:
            self._show_gradient(tensor, reading.output)
        else:
            self._show(tensor, reading.value, reading.before, reading.since)

    def _show_gradient(self, tensor: str, output: Output) -> None:
        gradients = self.session.gradients
        subject = gradients.question.subject if gradients.question else ""
        self.when.say(", ".join(filter(None, [self.when.text(), f"the gradient of {subject}"])))
        if (found := gradients.at(output)) is None:
            self.view.show_message("Taking the gradient… F6 stops it.")
            self.invalidate()  # for when the job has ended, even if it is stopped
            return
        self._finding = found.finding
        self.view.show_tensor(f"{self.session.model.file_name(tensor)}_gradient", found.gradient)
        self.why_odd.setText(found.finding.title)
        self.why_odd.setVisible(bool(found.oddity))
