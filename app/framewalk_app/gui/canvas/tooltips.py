"""What the pointer finds out about a box or an edge."""

from collections.abc import Sequence

from framewalk.layout import Box, Edge, Flow, Kind
from framewalk_app.gui.canvas.marks import MarkedScene

_MAX_LISTED = 8
_ROW_WORDS = {
    Kind.VARIABLE: "Loop variable",
    Kind.CAPTURE: "Captured value, the same in every iteration",
    Kind.PREDICATE: "Chooses the branch",
    Kind.RESULT: "The value from the branch that is taken",
}


def describe_box(box: Box, marked: MarkedScene) -> str:
    item = box.item
    if item.is_group:
        action = "close" if box.is_open else "open"
        lines = [item.path, box.caption.title if item.kind is Kind.PART else "", box.caption.detail]
        lines += [f"Double-click to {action}"] if box.caption.detail else []
    else:
        what = _ROW_WORDS.get(item.kind, box.caption.title)
        lines = [item.path, f"{what}  {marked.type_label(item.tensor or f'{item.path}:0')}"]
        lines += (
            ["Folded in:", *_listed([f"  {path}" for path in item.folded])] if item.folded else []
        )
    return "\n".join(filter(None, lines))


def describe_edge(edge: Edge, marked: MarkedScene) -> str:
    if edge.flow is Flow.CONTROL:
        return f"{edge.target.path}\nwaits for {edge.source.path}"
    tensors = _listed([f"{tensor}  {marked.type_label(tensor)}" for tensor in edge.tensors[:999]])
    way = "back to" if edge.flow is Flow.BACK else "to"
    return "\n".join([*tensors, f"{way} {edge.target.path}"])


def _listed(lines: Sequence[str]) -> list[str]:
    return [*lines[:_MAX_LISTED], *(["…"] if len(lines) > _MAX_LISTED else [])]
