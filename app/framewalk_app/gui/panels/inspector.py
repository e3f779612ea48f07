"""The Inspector: all that is known of the selected node, before a run and during one."""

from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from framewalk.debug import Moment, Output, Step
from framewalk.errors import FramewalkError, UnsupportedError
from framewalk.graph import (
    Layer,
    Role,
    Site,
    TensorRef,
    TensorType,
    argument_name,
    format_shape,
    is_wrapper,
)
from framewalk.presentation.graphs import attribute_texts
from framewalk.presentation.text import elements_text, in_brief
from framewalk.session import KernelLacking, LibraryLacking, NoTensorFlow, Problem
from framewalk.wording import counted, shortened
from framewalk_app.gui.document import Document
from framewalk_app.gui.panels.base import Panel
from framewalk_app.gui.panels.model_page import add_model_summary
from framewalk_app.gui.widgets.page import (
    Markup,
    Page,
    bold,
    code,
    coloured,
    joined,
    lines,
    muted,
    unbroken,
)
from framewalk_app.gui.widgets.style import current_theme

_MAX_ROWS = 60  # of one section
_MAX_USERS = 6
_ELEMENTS_SHOWN = 6
_MAX_FETCHED_ELEMENTS = 2**23  # reading more back from disk would stall the window
_LACKS = ("unknown-op", "unsupported")
_REMEDIES: dict[type[FramewalkError], tuple[str, str]] = {
    KernelLacking: ("Let TensorFlow compute it", "kernels-missing"),
    LibraryLacking: ("Load its op library in TensorFlow…", "add-op-library"),
    NoTensorFlow: ("Choose TensorFlow's Python…", "choose-python"),
}


class InspectorPanel(Panel):
    """A page of the selected node's inputs, outputs and attributes."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.page = Page("Inspector")
        self.body.addWidget(self.page)
        self._shown: str | None = None
        self._explained: str | None = None  # the tensor whose "Why this shape?" is open
        self.follow(document.selection_changed, document.position_changed, document.setup_changed)
        self.follow(document.types_changed)

    def explain_shape(self, tensor: str | None) -> None:
        self._explained = tensor
        self.invalidate()

    def refresh(self) -> None:
        if (layer := self.session.selection.layer) and self._explained is None:
            self.page.begin()
            self._add_layer(layer)
            self.page.end(keep_place=layer.path == self._shown)
            self._shown = layer.path
            return
        path = self.session.selection.node
        site = self.session.model.site(path) if path else None
        if site is None:
            self.page.begin()
            add_model_summary(self.page, self.session)
            self.page.end(keep_place=self._shown is None)
            self._shown = None
            return
        run = self.session.run
        moment = run.now.telling(site.path) if run else None
        step = moment.last_step(site.path) if moment else None
        self.page.begin()
        self._add_header(site, step, _standing(moment.status(site.path), step) if moment else "")
        self._add_reasons()
        if not is_wrapper(site.node):  # which takes every weight, and says nothing by that
            self._add_inputs(site, step)
        self._add_outputs(site, moment if step else None)
        self._add_caveats(site)
        if not is_wrapper(site.node):
            self._add_attributes(site)
        self._add_stack(site)
        self.page.end(keep_place=path == self._shown and self._explained is None)
        self._shown = path

    def _add_layer(self, layer: Layer) -> None:
        page, run = self.page, self.session.run
        scope, _, name = self.naming.name(layer.path).rpartition("/")
        page.title(name)
        page.paragraph(
            bold(layer.kind) if layer.kind else "", muted(f"in {scope}" if scope else "")
        )
        page.paragraph(
            muted(
                f"{counted(layer.parameter_count, 'parameter')}, "
                f"{counted(len(layer.sites), 'node')}."
            ),
            page.link("Step over it", self.session.runs.step_over_layer) if layer.outputs else "",
        )
        for heading, tensors in (("Inputs", layer.inputs), ("Outputs", layer.outputs)):
            if tensors:
                page.heading(heading)
            for tensor in tensors[:_MAX_ROWS]:
                moment = run.now.telling(TensorRef.parse(tensor).node) if run else None
                output = moment.last_output(tensor) if moment else None
                details = self._describe(tensor, output, moment.position if moment else 0)
                page.entry(self._link(tensor), *details)
            self._add_more(len(tensors))
        if layer.weights:
            page.heading("Weights")
        for weight in layer.weights[:_MAX_ROWS]:
            value = self.session.weight_value(weight.site)
            page.entry(
                joined(self._link(weight.site.path), muted("state" * weight.is_state)),
                code(TensorType(weight.dtype, weight.shape).label),
                *_value_lines(value),
            )
        self._add_more(len(layer.weights))

    def _add_stack(self, site: Site) -> None:
        if stack := self.session.sources.stack_of(site.path):
            self.page.heading("Made by")
            show = partial(self.document.panel_wanted.emit, "source")
            links = (self.page.link(line.title, show, line.file) for line in stack[:_MAX_ROWS])
            self.page.paragraph(lines(*links))

    def _add_header(self, site: Site, step: Step | None, standing: str) -> None:
        page, theme, run = self.page, current_theme(), self.session.run
        key = self.session.model.signature_key(self.session.selection.tensor or "")
        scope, name = self.naming.scope_and_title(site.path)
        if key and not site.node.stated_outputs:
            scope, _, name = key.rpartition("/")
        kind = "an output" if key and is_wrapper(site.node) else site.node.label
        page.title(name)
        page.paragraph(
            bold(kind) if kind != name else "",
            muted(f"in {scope}" if scope else ""),
        )
        if len(fused := site.node.name.split(";")) > 1:
            page.paragraph(muted("Fused from"), lines(*fused[:_MAX_USERS]))
        if standing:
            page.paragraph(muted(standing))
        fault = run.fault if run else None
        has_failed = fault is not None and fault.node == site.path
        if fault and has_failed:
            page.notice(self.naming.in_text(fault.message), theme.error)
            self._offer_tensorflow(fault)
        problems = [it for it in self.session.analysis.problems or () if it.node == site.path]
        if step and step.runtime:  # so it blocks nothing
            problems = [it for it in problems if it.kind not in _LACKS]
        cause = fault.message.partition(". ")[0] if fault and has_failed else None
        for problem in problems:
            if cause is None or not problem.message.startswith(cause):
                page.notice(self.naming.in_text(problem.message), theme.severity(problem.severity))
            self._offer_cure(problem)
        for text in self.session.editing.of_node(site.path):
            page.notice(f"Edited: {text}", theme.accent)
        if site.node.role in (Role.CONSTANT, Role.VARIABLE) and self.session.editing.is_possible:
            set_value = partial(self.document.command_wanted.emit, "set-value")
            page.paragraph(page.link("Set its value…", set_value))
        is_blocked = has_failed and isinstance(fault, UnsupportedError)
        if is_blocked or any(it.kind in _LACKS for it in problems):
            self._offer_stand_in()

    def _offer_cure(self, problem: Problem) -> None:
        if (cure := self.session.editing.cure_for(problem)) is None:
            return
        fix = self.page.link("Fix:", partial(self.session.editing.add, *cure.edits))
        parts = (bold(fix), cure.text) if cure.edits else (muted(f"No fix. {cure.why_not}"),)
        self.page.paragraph(*parts)

    def _offer_tensorflow(self, fault: FramewalkError) -> None:
        if (offer := _REMEDIES.get(type(fault))) and not self.session.model.file.converted:
            text, command = offer
            run = partial(self.document.command_wanted.emit, command)
            self.page.paragraph(self.page.link(text, run))

    def _offer_stand_in(self) -> None:
        document, tensor = self.document, self.session.selection.tensor
        if tensor is not None and tensor not in document.session.inputs.setup.stand_ins:
            give = partial(document.session.inputs.ask_for_value, tensor, is_stand_in=True)
            self.page.paragraph(self.page.link("Give it a stand-in…", give))

    def _add_reasons(self) -> None:
        """It stays open while its links are followed, and closes on leaving the chain."""
        reasons = self.session.analysis.why_this_shape(self._explained) if self._explained else []
        if all(reason.node != self.session.selection.node for reason in reasons):
            self._explained = None
            return
        self.page.heading("Why this shape?")
        for reason in reasons:
            text = self.naming.in_text(reason.text)
            text = coloured(text, current_theme().warning) if reason.is_loss else text
            self.page.paragraph(lines(self._link(reason.tensor), text))
        self.page.paragraph(self.page.link("Close", partial(self.explain_shape, None)))

    def _add_inputs(self, site: Site, step: Step | None) -> None:
        body, node = site
        arrived = step.inputs() if step else []
        tensors = [body.prefix + str(tensor) for tensor in node.inputs]
        if not tensors:  # a function's parameter has its argument
            tensors = [output.name for output in arrived if output]
        if not tensors and not node.control_inputs:
            return
        labels: list[str] = []
        with suppress(FramewalkError):
            labels = [arg.name for arg in node.input_args()]
        self.page.heading("Inputs")
        for index, tensor in enumerate(tensors[:_MAX_ROWS]):
            output = arrived[index] if index < len(arrived) else None
            label = labels[index] if index < len(labels) else ""
            details = self._describe(tensor, output, step.index if step else 0)
            self.page.entry(joined(muted(label), self._link(tensor)), *details)
        self._add_more(len(tensors))
        if node.control_inputs:
            links = [self._link(body.prefix + name) for name in node.control_inputs[:_MAX_ROWS]]
            self.page.paragraph(muted("waits for"), joined(*links, separator=", "))

    def _add_outputs(self, site: Site, moment: Moment | None) -> None:
        count = len(site.body.graph.output_dtypes(site.node))
        if count:
            self.page.heading("Outputs")
        for port in range(min(count, _MAX_ROWS)):
            tensor = f"{site.path}:{port}"
            output = moment.output(tensor) if moment else None
            title = f"{shortened(site.node.name.rpartition('/')[2], 24)}:{port}"
            if site.node.stated_outputs:
                title = shortened(self.naming.scope_and_title(tensor)[1], 32)
            name = self.page.link(
                self.session.model.signature_key(tensor) or title,
                partial(self._show_tensor, tensor),
                f"Show {self.session.model.file_name(tensor)} in the Tensor panel",
            )
            why = self.page.link("Why this shape?", partial(self.explain_shape, tensor))
            self.page.entry(
                joined(
                    bold(name) if count > 1 and tensor == self.session.selection.tensor else name,
                    muted(self._roles(tensor)),
                ),
                *self._describe(tensor, output, moment.position if moment else 0),
                self._users(site, port),
                why if tensor in self.session.analysis.types and tensor != self._explained else "",
            )
        self._add_more(count)

    def _add_caveats(self, site: Site) -> None:
        if caveats := self.session.analysis.caveats(site.path):
            self.page.heading("May differ in TensorFlow")
            for caveat in caveats:
                self.page.paragraph(caveat)

    def _add_attributes(self, site: Site) -> None:
        node = site.node
        rows: list[tuple[str, str]] = [
            (shortened(name, 22), muted(f"{text} (default)") if is_default else text)
            for name, text, is_default in islice(attribute_texts(node), _MAX_ROWS)
        ]
        if node.device:
            rows.append(("device", node.device))
        if rows:
            self.page.heading("Attributes")
            self.page.table(sorted(rows, key=lambda row: row[0].startswith("_")))

    def _add_more(self, count: int) -> None:
        if count > _MAX_ROWS:
            self.page.paragraph(muted(f"and {count - _MAX_ROWS:,} more"))

    def _describe(self, tensor: str, output: Output | None, position: int) -> list[str]:
        quantised = self.session.model.root.quantised_type(tensor)
        details = self._type_and_value(tensor, output, position)
        return [*details, muted(quantised.describe())] if quantised else details

    def _type_and_value(self, tensor: str, output: Output | None, position: int) -> list[str]:
        """The inferred type beside the actual shape, and then the value."""
        types = self.session.analysis.types
        inferred = types[tensor].label if tensor in types else ""
        origin = "as the file states" if tensor in types.from_file else ""
        if output is None:
            known = types.fact(tensor).value if tensor in types else None
            return [joined(code(inferred), muted(origin)), *_value_lines(known)]
        outline = output.value_at(position, with_elements=False)
        is_huge = isinstance(outline, np.ndarray) and outline.size > _MAX_FETCHED_ELEMENTS
        value = outline if is_huge else output.value_at(position)
        if not isinstance(value, np.ndarray):
            return _value_lines(value) or [code(inferred)]
        if value.ndim == 0 and tensor in types and types[tensor].shape == ():
            return [joined(code(inferred), bold(code(elements_text(value, _ELEMENTS_SHOWN))))]
        actual = unbroken(bold(code(format_shape(value.shape))), muted("actual"))
        sides = joined(unbroken(code(inferred), muted("inferred,")) if inferred else "", actual)
        if is_huge:
            return [sides, self.page.link("Show its elements", partial(self._show_tensor, tensor))]
        return [sides, *_value_lines(value)]

    def _show_tensor(self, tensor: str) -> None:
        self.session.selection.select(tensor)
        self.document.panel_wanted.emit("tensor")

    def _roles(self, tensor: str) -> str:
        setup = self.session.inputs.setup
        roles = {
            "an output": tensor in setup.outputs,
            "fed": tensor in setup.chosen_inputs(self.session.model.graph),
            "has a stand-in": tensor in setup.stand_ins,
        }
        return ", ".join(role for role, applies in roles.items() if applies)

    def _users(self, site: Site, port: int) -> str:
        tensor = TensorRef(site.node.name, port)
        users = [
            node for node in site.body.graph.consumers[site.node.name] if tensor in node.inputs
        ]
        links = [self._link(site.body.prefix + node.name) for node in users[:_MAX_USERS]]
        more = f"and {counted(len(users) - _MAX_USERS, 'other')}" if users[_MAX_USERS:] else ""
        return joined(muted("to"), joined(*links, separator=", "), muted(more)) if users else ""

    def _link(self, name: str) -> Markup:
        """Named from the selected node's scope, as its neighbours mostly share that."""
        site = self.session.model.site(name) or self.session.model.site(TensorRef.parse(name).node)
        is_parameter = site is not None and site.node.role is Role.PARAMETER
        shown = (
            argument_name(site, self.naming) if site and is_parameter else self.naming.name(name)
        )
        scope = self.naming.name(self.session.selection.place or "").rpartition("/")[0]
        if site and site.node.stated_outputs and not is_parameter:
            shown_in, title = self.naming.scope_and_title(name)
            scope = self.naming.scope_and_title(self.session.selection.place or "")[0]
            parts = f"{shown_in}/{title}".removeprefix(f"{scope}/").removeprefix("/").split("/")
        else:
            parts = shown.removeprefix(f"{scope}/").split("/")
        text = shortened("/".join(["…", *parts[-2:]] if parts[2:] else parts), 32)
        if site is None:
            return coloured(f"{text} (missing)", current_theme().error)
        return self.page.link(text, partial(self.session.selection.select, name), shown)


def _standing(status: str, step: Step | None) -> str:
    if step is None:
        return "It has not run so far."
    frames = step.iteration.description
    when = f"step {step.position:,}, in {frames}" if frames else f"step {step.position:,}"
    computed = f" {step.runtime} computed it." if step.runtime else ""
    return {
        "waiting": f"It has not yet run in this iteration. These values are from {when}.",
        "dead": f"It is dead, in a branch not taken, at {when}.",
        "failed": f"It failed at {when}.",
    }.get(status, f"It {'was fed' if step.is_feed else 'ran'} at {when}.") + computed


def _value_lines(value: Any) -> list[str]:
    if value is None:
        return []
    shown: list[str] = [code(elements_text(value, _ELEMENTS_SHOWN))]
    if (
        not isinstance(value, np.ndarray)
        or value.size <= _ELEMENTS_SHOWN
        or value.dtype.kind in "Oc"
    ):
        return shown
    spread, is_spoilt = in_brief(value)
    return [*shown, coloured(spread, current_theme().error) if is_spoilt else muted(spread)]
