"""What the Inspector shows while nothing is selected: the model in brief."""

from functools import partial
from itertools import groupby

from framewalk.session import Session
from framewalk.wording import counted, shortened
from framewalk_app.gui.widgets.page import Page, muted


def add_model_summary(page: Page, session: Session) -> None:
    model, analysis = session.model, session.analysis
    page.title(model.file.format)
    sizes = [counted(len(model.graph.nodes), "node")]
    if model.graph.library:
        sizes.append(counted(len(model.graph.library), "function"))
    if analysis.parameter_count:
        sizes.insert(0, counted(analysis.parameter_count, "parameter"))
    page.paragraph(muted(f"{', '.join(sizes)}."))
    page.paragraph(muted("Select a node to see its inputs, outputs and attributes."))
    for heading, remarks in groupby(analysis.remarks(), lambda remark: remark.heading):
        page.heading(heading)
        for _, text, subject in remarks:
            if subject:
                name = shortened(model.naming.name(subject), 32)
                page.entry(page.link(name, partial(session.selection.select, subject)), text)
            else:
                page.paragraph(text)
