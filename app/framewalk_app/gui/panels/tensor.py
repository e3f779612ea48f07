"""The Tensor panel: the selected tensor's value at the debugger's position."""

from functools import partial

from PySide6.QtCore import Qt

from framewalk.debug.logs import ResourceLog
from framewalk.debug.steps import Output
from framewalk.errors import FramewalkError
from framewalk.graph.nodes import TensorRef
from framewalk.graph.tensors import TensorLiteral
from framewalk.ops.state.tensor_list import TensorList
from framewalk.presentation import lookup
from framewalk.presentation.describe import describe_when
from framewalk.presentation.whereabouts import telling_moment
from framewalk.wording import shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.widgets.controls import ElidedLabel, button, set_text_colour
from framewalk_app.gui.widgets.style import current_theme
from framewalk_app.gui.widgets.tensor_view import TensorView
from framewalk_app.gui.widgets.text import tooltip


class TensorPanel(Panel):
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
        if tensor is None:
            self.view.show_message("")
            has_node = self.session.selection.node is not None
            self.show_hint(
                "The selected node has no outputs."
                if has_node
                else "Select a node to see its value. Constants show even before a run."
            )
            return
        self.title.say(shortened(tensor, 30))
        self.title.setToolTip(tooltip(tensor))
        self.when.say("")
        self.why_dead.hide()
        moment = run and telling_moment(run.now, TensorRef.parse(tensor).node)
        output = lookup.last_output(moment, tensor) if moment else None
        try:
            if run is None or output is None:
                self._show_constant(tensor)
            else:
                self._show_output(output, run.position)
        except FramewalkError as error:
            self.view.show_message(error.message)
        self.trace.setVisible(output is not None and not self.view.offenders.isHidden())
        for link in (self.trace, self.why_dead):
            set_text_colour(link, current_theme().accent)

    def _show_constant(self, tensor: str) -> None:
        document = self.document
        site = document.session.model.site(TensorRef.parse(tensor).node)
        literal = site.node.attrs.get("value") if site and site.node.op == "Const" else None
        value = (
            document.session.analysis.types.fact(tensor).value
            if tensor in document.session.analysis.types
            else None
        )
        value = literal.array if isinstance(literal, TensorLiteral) else value
        if value is not None:
            self.when.say("constant")
            self.view.show_tensor(tensor, value)
        elif document.session.run is None:
            self.view.show_message("It has no value before a run. Press F5 to run, or F11 to step.")
        else:
            self.view.show_message(
                "It has not run so far. Step on, or check that the outputs need it."
            )

    def _show_output(self, output: Output, position: int) -> None:
        if output.step.has_failed:
            self.view.show_message(
                "It failed, so it has no value. Its inputs are in the Inspector."
            )
            return
        live = output if output.is_live else lookup.earlier_live(output)
        is_dead = live is not output and output.value is not None
        self.why_dead.setVisible(is_dead)
        if live is None:
            dead = f"It is dead{describe_when(output.step)}: its branch is not taken."
            self.view.show_message(
                dead if is_dead else "The run does not need this output, so it was not computed."
            )
            return
        loop = live.step.iteration.loop
        when = f"iteration {loop.number:,}" if loop else ""
        self.when.say(
            when
            if live is output
            else f"dead here; its value in {when or f'step {live.position:,}'}"
        )
        value, before, since = lookup.of_output(live, position)
        if value is None:
            self.view.show_message("The variable has no value here. The Variables panel says why.")
        elif isinstance(value, TensorList) or (
            isinstance(value, ResourceLog) and value.created_at >= 0
        ):
            self.view.show_message(f"It is a {value}. The Arrays panel shows it slot by slot.")
        else:
            self.view.show_tensor(output.name, value, before, since)
