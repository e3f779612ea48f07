"""What the library's objects look like in a notebook."""

from collections.abc import Sequence

from framewalk.compare import ConversionComparison, LayerError
from framewalk.compare.agreement import SampleGap
from framewalk.compare.runs import RunComparison
from framewalk.compare.structure import StructureComparison
from framewalk.debug.run import Run
from framewalk.loaded_model import LoadedModel
from framewalk.session.notes import Note
from framewalk.session.pages import sections
from framewalk.session.pages.graph import GraphFigure
from framewalk.session.pages.markup import cautions, folded, fragment, muted, table, tag
from framewalk.session.pages.report import departures
from framewalk.session.summary import layer_summaries, summary_of
from framewalk.wording import counted, listed

_FEW_CHANGES = 12
_WORST_SAMPLES = 5


def model_cell(model: LoadedModel) -> str:
    summary = summary_of(model)
    layers = [(it.name, it.kind or "", f"{it.parameters:,}") for it in layer_summaries(model)]
    listing = table(("layer", "class", "parameters"), layers)
    stuck = [f"It cannot run {listed([*summary['cannot_run']])}."] if summary["cannot_run"] else []
    return fragment(
        tag("p", tag("b", sections.model_title(model)), f" {sections.model_line(model)}"),
        cautions([*model.file.notes, *stuck]),
        sections.interface_table(summary),
        folded(counted(len(layers), "layer"), listing) if layers else "",
        folded("Graph", GraphFigure(model, model.infer()).html(), is_open=True),
    )


def debugger_cell(model: LoadedModel, run: Run, notes: Sequence[Note]) -> str:
    if run.at_end and run.fault is None:
        tensors: str = sections.output_tensors(model, run)
    else:
        tensors = sections.step_tensors(run, run.now.step) if run.now.step else ""
    return fragment(
        sections.position_line(run),
        muted(run.requests.naming.in_text(f"Breakpoint: {run.hit}") if run.hit else ""),
        cautions(departures(model, run)),
        tensors,
        sections.notes_html(model, run, notes),
    )


def difference_cell(
    structure: StructureComparison,
    values: RunComparison | None,
    gaps: Sequence[SampleGap],
    not_compared: Sequence[str],
) -> str:
    changes = [(it.kind, it.name, it.text) for it in structure.changes]
    heading = f"{counted(len(changes), 'change')} of structure or weights"
    listing = table(("change", "name", "how"), changes)
    worst = [(str(it.number), f"{it.error:.2g}", it.text) for it in gaps[:_WORST_SAMPLES]]
    parts = [
        tag("p", tag("b", values.verdict if values else "Values were not compared.")),
        muted(f"That is for the worst of {counted(len(gaps), 'sample')}." * bool(gaps)),
        cautions(not_compared),
        table(("worst samples", "error", "where"), worst),
        table(("suspects, likeliest first",), [(it,) for it in values.suspects] if values else ()),
        folded(heading, listing, is_open=len(changes) <= _FEW_CHANGES)
        if changes
        else muted(f"{heading}."),
    ]
    if isinstance(values, ConversionComparison):
        parts += map(muted, values.notes)
        if layers := table(LayerError.HEADINGS, [it.cells for it in values.layers]):
            parts.append(folded("What quantising costs at each op", layers))
    return fragment(*parts)
