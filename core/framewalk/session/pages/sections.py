"""The parts of a session as HTML. A notebook shows one or two, and a report all of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from framewalk.debug.run import Run
from framewalk.debug.steps import Output, Step
from framewalk.explain.answers import Spot
from framewalk.explain.findings import Finding
from framewalk.graph.types import TensorType
from framewalk.loaded_model import LoadedModel
from framewalk.presentation import ResultReading
from framewalk.presentation.text import describe_when
from framewalk.session.notes import Note
from framewalk.session.pages.markup import Html, folded, joined, muted, picture, table, tag
from framewalk.session.pages.tensors import cards, first_offender, tensor_card
from framewalk.wording import counted

Address = Callable[[str], str]  # of a node's box in the page's graph, or ""

_MAX_TENSORS = 6  # of a step's inputs, and of its outputs
_READING_ROOM = (640, 420)


def model_title(model: LoadedModel) -> str:
    """Without the folders around it, which are the writer's own affair."""
    path = model.file.path
    if path is None:
        return "A graph in memory"
    path = path.absolute().parent if path.stem == "saved_model" else path.absolute()
    says_little = path.stem == "model" or path.name.isdecimal()
    return f"{path.parent.name}/{path.name}" if says_little else path.name


def model_line(model: LoadedModel) -> str:
    graph, key = model.graph, model.naming.key
    functions = f" and {counted(len(graph.library), 'function')}" * bool(graph.library)
    signature = f", signature {key}" * bool(key)
    return f"{model.file.format} with {counted(len(graph.nodes), 'node')}{functions}{signature}."


def interface_table(summary: Mapping[str, Any]) -> Html:
    rows = [
        (side.capitalize(), it["name"], str(TensorType(it["dtype"], it["shape"])))
        for side in ("input", "output")
        for it in summary[f"{side}s"]
    ]
    return table((), rows)


def position_line(run: Run) -> Html:
    step, naming = run.now.step, run.requests.naming
    if step is None:
        return tag("p", "The run is at its start.")
    if run.at_end and run.fault is None:
        return tag("p", f"The run finished after {counted(run.position, 'step')}.")
    place = f"{naming.name(step.path)} ({step.op}){naming.in_text(describe_when(step))}"
    if run.fault is None:
        return tag("p", f"The run is at step {run.position:,}, just after {place}.")
    failure = tag("p.bad.written", naming.in_text(str(run.fault)))
    return joined([tag("p", f"The run failed at step {run.position:,}, {place}."), failure])


def _card(run: Run, output: Output, position: int, remark: str, spot: Spot | None) -> Html:
    name = run.requests.naming.name(output.name)
    if output.step.site.node.quantisation(output.port):
        remark += ". Quantised: these are its integers"
    return tensor_card(name, output.contents_at(position), remark, spot)


def step_tensors(run: Run, step: Step, spot: Spot | None = None) -> Html:
    """What went in and what came out, around `spot`, or else where an output has a NaN."""
    inputs, outputs = [pair for pair in enumerate(step.inputs()) if pair[1]], step.outputs()
    offenders = (first_offender(it.contents_at(step.position)) for it in outputs[:_MAX_TENSORS])
    spot = spot or next(filter(None, offenders), None)
    shown = [
        *(_card(run, it, step.index, f"Input {n}", spot) for n, it in inputs[:_MAX_TENSORS] if it),
        *(
            _card(run, it, step.position, f"Output {it.port}", spot)
            for it in outputs[:_MAX_TENSORS]
        ),
    ]
    more = len(inputs) + len(outputs) - len(shown)
    return joined([cards(shown), muted(f"And {counted(more, 'more tensor')}." * (more > 0))])


def output_tensors(model: LoadedModel, run: Run, spot: Spot | None = None) -> Html:
    pairs = zip(map(str, run.spec.request.fetches), run.results(), strict=True)
    return cards(tensor_card(model.output_name(tensor), value, "", spot) for tensor, value in pairs)


def reading_html(reading: ResultReading) -> Html:
    png = reading.png(_READING_ROOM)
    return joined(
        [
            tag("p", f"{reading.title}: ", tag("b", reading.headline)),
            picture(png, reading.title) if png else "",
            table(reading.columns, reading.rows),
            *map(muted, reading.notes),
        ]
    )


def _in_graph(address: str) -> str:
    return joined([" ", tag("a", "In the graph", href=address)]) if address else ""


def _folded_tensors(run: Run, step: Step, spot: Spot | None = None, is_open: bool = False) -> Html:
    summary = tag("span.muted", f"The tensors of step {step.position:,}")
    return folded(summary, step_tensors(run, step, spot), is_open=is_open)


def finding_html(run: Run, finding: Finding, address: Address = lambda _: "") -> Html:
    """Each link with its step's tensors, which are unfolded for the cause."""
    items = []
    for number, link in enumerate(finding.links, 1):
        is_cause, text = number == len(finding.links), run.requests.naming.in_text(link.text)
        parts = [tag("p", tag("b", text) if is_cause else text, _in_graph(address(link.node)))]
        if link.position:
            step = Step(run.recording, link.position - 1)
            parts.append(_folded_tensors(run, step, link.spot, is_open=is_cause))
        items.append(tag("li", *parts))
    lead = "From the effect back to the cause." if items else "There is nothing to trace here."
    return joined(
        [tag("p", tag("b", finding.title), " ", tag("span.muted", lead)), tag("ol", *items)]
    )


def notes_html(
    model: LoadedModel, run: Run | None, notes: Sequence[Note], address: Address = lambda _: ""
) -> Html:
    naming, blocks = run.requests.naming if run else model.naming, []
    for note in notes:
        when = f", {naming.in_text(note.when)}" * bool(note.when)
        place = tag("p", tag("b", naming.name(note.node)), when, _in_graph(address(note.node)))
        step = note.step_in(run) if run else None
        if run and step:
            rest = _folded_tensors(run, step)
        elif model.site(note.node) is None:
            rest = muted("The graph no longer has this node.")
        else:
            rest = muted("This run has not come to that step." * bool(note.when))
        blocks.append(tag("div.note", place, tag("p.written", note.text), rest))
    return joined(blocks)
