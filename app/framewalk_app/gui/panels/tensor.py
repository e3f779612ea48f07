"""The Tensor panel: the selected tensor's value at the debugger's position."""

from PySide6.QtCore import Qt

from framewalk.debug.describe import describe_when
from framewalk.debug.logs import ResourceLog
from framewalk.debug.steps import Output
from framewalk.debug.viewing import lookup
from framewalk.errors import FramewalkError
from framewalk.graph.nodes import TensorRef
from framewalk.graph.tensors import TensorLiteral
from framewalk.ops.state.tensor_list import TensorList
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.text import shortened, tooltip
from framewalk_app.gui.viewers.controls import ElidedLabel, button
from framewalk_app.gui.viewers.tensor_view import TensorView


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
        self.body.addWidget(self.view)
        self.follow(document.selection_changed, document.position_changed, document.types_changed)

    def _toggle_pin(self) -> None:
        self.pinned = self.document.tensor if self.pin.isChecked() else None
        self.invalidate()

    def refresh(self) -> None:
        tensor, debugger = self.pinned or self.document.tensor, self.document.debugger
        if tensor is None:
            self.view.show_message("")
            has_node = self.document.node is not None
            self.show_hint(
                "The selected node has no outputs."
                if has_node
                else "Select a node to see its value. Constants show even before a run."
            )
            return
        self.title.say(shortened(tensor, 30))
        self.title.setToolTip(tooltip(tensor))
        self.when.say("")
        output = lookup.last_output(debugger.now, tensor) if debugger else None
        try:
            if debugger is None or output is None:
                self._show_constant(tensor)
            else:
                self._show_output(output, debugger.position)
        except FramewalkError as error:
            self.view.show_message(error.message)

    def _show_constant(self, tensor: str) -> None:
        document = self.document
        site = document.site(TensorRef.parse(tensor).node)
        literal = site.node.attrs.get("value") if site and site.node.op == "Const" else None
        value = document.types.fact(tensor).value if tensor in document.types else None
        value = literal.array if isinstance(literal, TensorLiteral) else value
        if value is not None:
            self.when.say("constant")
            self.view.show_tensor(tensor, value)
        elif document.debugger is None:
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
        if live is None:
            is_dead = output.value is not None
            dead = f"It is dead{describe_when(output.step)}. Explain says why."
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
