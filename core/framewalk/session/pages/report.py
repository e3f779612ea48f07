"""One self-contained page that tells somebody else what was found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from framewalk.analysis.caveats import model_notes
from framewalk.debug.run import Run
from framewalk.edit import describe
from framewalk.edit.applying import EditedModel
from framewalk.errors import UsageError
from framewalk.explain.answers import Spot
from framewalk.explain.findings import Finding, Inquiry
from framewalk.files import atomic_write
from framewalk.loaded_model import LoadedModel
from framewalk.presentation import ResultChoices, Saliency
from framewalk.presentation.text import with_type
from framewalk.session.data_set import DataSet
from framewalk.session.notes import Note
from framewalk.session.pages import sections
from framewalk.session.pages.graph import GraphFigure
from framewalk.session.pages.markup import Html, cautions, joined, muted, table, tag, whole_page
from framewalk.session.pages.tensors import cards, tensor_card
from framewalk.session.results import nearest_reading, run_values
from framewalk.session.setup import InputSource
from framewalk.wording import counted, listed

_MAX_LITERAL_LETTERS = 200


@dataclass(frozen=True)
class Report:
    """All that goes on the page. Writing it reads the run, and may be done on any thread."""

    model: LoadedModel
    run: Run | None = None
    finding: Finding | None = None  # None leaves it to a fault, or a NaN in an output
    notes: Sequence[Note] = ()
    sources: Mapping[str, InputSource] = field(default_factory=dict)
    choices: ResultChoices = field(default_factory=ResultChoices)
    open_groups: Sequence[str] = ()
    data_set: DataSet | None = None
    warnings: Sequence[str] = ()
    saliency: Saliency | None = None
    comparison: Sequence[str] = ()  # paragraphs: what B is, the verdict and its notes

    @staticmethod
    def check_name(path: Path) -> None:
        if path.suffix.lower() not in (".html", ".htm"):  # it may be the workspace itself
            raise UsageError(f"A report cannot be saved as {path.name}. End the name with .html.")

    def write(self, path: Path) -> None:
        self.check_name(path)
        page = self._page().encode()
        with atomic_write(path) as file:
            file.write(page)

    def _page(self) -> str:
        model, run, finding = self.model, self.run, self.finding
        if run and not finding and (inquiry := Inquiry.obvious(run)):
            finding = inquiry.answered(run)
        graph = self._graph(finding)
        spot = next((it.spot for it in finding.links if it.spot), None) if finding else None
        parts = {
            "Explanation": run and finding and sections.finding_html(run, finding, graph.address),
            "Comparison": joined([tag("p", it) for it in self.comparison]),
            "Notes": sections.notes_html(model, run, self.notes, graph.address),
            "Inputs": self._inputs(spot),
            "Outputs": self._outputs(spot),
            "Saliency": self._saliency(),
            "Current step": self._current_step(finding),
            "Graph": graph.html(),
        }
        shown = {heading: part for heading, part in parts.items() if part}
        title, ids = sections.model_title(model), {it: it.split()[-1].lower() for it in shown}
        return whole_page(
            f"{title}: Framewalk report",
            tag("h1", title),
            muted(f"A report from Framewalk. {sections.model_line(model)}"),
            sections.position_line(run) if run else tag("p", "The graph was not run."),
            cautions(self._cautions()),
            tag("nav", *(tag("a", heading, href=f"#{id}") for heading, id in ids.items())),
            *(tag("section", tag("h2", it), part, id=ids[it]) for it, part in shown.items()),
        )

    def _graph(self, finding: Finding | None) -> GraphFigure:
        links = finding.links if finding else ()
        badges = [(link.node, str(number)) for number, link in enumerate(links, 1)]
        badges += [(note.node, "note") for note in self.notes]
        if self.run and (step := self.run.now.step) and not self.run.at_end:
            badges.append((step.path, "now"))
        cause = links[-1].node if links else ""
        return GraphFigure(self.model, self.model.infer(), badges, cause, self.open_groups)

    def _cautions(self) -> Iterator[str]:
        """Whatever would make a reader's own run of the file go otherwise."""
        model = self.model
        yield from dict.fromkeys([*self.warnings, *model.file.notes, *model_notes(model.graph)])
        if isinstance(model, EditedModel):
            yield from (f"The model is edited: {describe(it, model.source)}" for it in model.edits)
        if self.run is not None:
            yield from departures(model, self.run)

    def _inputs(self, spot: Spot | None) -> Html:
        name, recipes = self.model.public_name, {t: _recipe(it) for t, it in self.sources.items()}
        if self.run is None:
            return table((), [(name(it, is_input=True), text) for it, text in recipes.items()])
        if (data := self.data_set) and data.opened is not None:
            for tensor, file in data.files.items():
                own = self.sources.get(tensor)
                within = (
                    f": {own.path.name}" if own and own.path and own.path.parent == file else ""
                )
                recipes[tensor] = f"Sample {data.opened:,} of {file.name}{within}"
            recipes |= {it: f"Fed back from {name(out)}" for it, out in data.feedback.items()}
        request = self.run.spec.request
        fed = zip(map(str, request.fed), request.feeds, strict=True)
        shown = [tensor_card(name(t, is_input=True), it, recipes.get(t, ""), spot) for t, it in fed]
        return cards(shown) if shown else muted("The run was fed nothing.")

    def _outputs(self, spot: Spot | None) -> str:
        run = self.run
        if run is None or not run.is_over or run.final_fault or not run.spec.request.fetches:
            return ""
        values = run_values(self.model, run.spec.request, run.results(), self.sources)
        reading, trouble = nearest_reading(values, self.choices)
        read = "" if reading.view == "values" else sections.reading_html(reading)
        return joined([muted(trouble), read, sections.output_tensors(self.model, run, spot)])

    def _saliency(self) -> str:
        found = self.saliency
        return joined([sections.reading_html(found), muted(found.CAVEAT)]) if found else ""

    def _current_step(self, finding: Finding | None) -> str:
        """Unless the outputs or the explanation's cause have shown it."""
        run = self.run
        if run is None or (step := run.now.step) is None or (run.at_end and not run.fault):
            return ""
        is_cause = finding and finding.links and finding.links[-1].position == run.position
        return "" if is_cause else sections.step_tensors(run, step)


def departures(model: LoadedModel, run: Run) -> Iterator[str]:
    """How a run is not a first, plain run of its inputs."""
    spec, name = run.spec, run.requests.naming.name
    for change in (it for it in spec.changes if it.step < len(run.recording)):
        tensor = name(f"{run.recording.instructions[change.step].path}:{change.port}")
        value = with_type(change.value)
        yield f"This is a what-if: at step {change.step + 1:,}, {tensor} was set to {value}."
    if stand_ins := spec.request.stand_ins:
        yield f"A stand-in replaces the value of {listed(list(map(name, stand_ins)), 10)}."
    if earlier := spec.state.runs - model.loaded_state.runs:
        yield f"It went on from the state that {counted(earlier, 'earlier run')} left."
    for tensor, note in spec.request.notes.items():
        yield f"{name(tensor)}: {note}"
    if run.requests.runtime and not run.requests.runtime.is_own:
        for runtime, steps in run.recording.delegated_steps.items():
            yield f"{runtime} computed {counted(len(steps), 'step')}."


def _recipe(source: InputSource) -> str:
    if source.is_blank:
        return "No value was given"
    if source.kind == "file" and source.path:
        return f"From {source.path.name}"
    if source.kind == "literal":
        text, most = source.text, _MAX_LITERAL_LETTERS
        return f"Typed as {text[:most]}{'…' * (len(text) > most)}"
    return source.kind.capitalize() + f", with seed {source.seed}" * (source.kind == "random")
