"""What the pointer finds out about a box or an edge."""

from collections.abc import Sequence

from framewalk.graph import is_wrapping
from framewalk.layout import Box, Edge, Flow, Item, Kind
from framewalk_app.gui.canvas.marks import MarkedScene

_MAX_LISTED = 8
_ROW_WORDS = {
    Kind.VARIABLE: "Loop variable",
    Kind.CAPTURE: "Captured value, the same in every iteration",
    Kind.PREDICATE: "Chooses the branch",
    Kind.RESULT: "The value from the branch that is taken",
}


def describe_box(box: Box, marked: MarkedScene) -> str:
    item, name = box.item, marked.scene.hierarchy.naming.name
    if item.is_group:
        action = "close" if box.is_open else "open"
        lines = [
            name(item.path),
            box.caption.title if item.kind is Kind.PART else "",
            box.caption.detail,
        ]
        lines += [f"Double-click to {action}"] if box.caption.detail else []
    else:
        op = "Output" if item.key or item.site is None else item.site.node.label
        what = f"{_ROW_WORDS[item.kind]}: {item.title}" if item.kind in _ROW_WORDS else op
        tensor = item.tensor or f"{item.path}:0"
        lines = [_name_of(item, marked), f"{what}  {_type_of(tensor, marked)}"]
        folded = dict.fromkeys(f"  {name(path)}" for path in _unwrapped(item.folded[:99], marked))
        lines += ["Folded in:", *_listed(list(folded))] if folded else []
    return "\n".join(filter(None, lines))


def describe_edge(edge: Edge, marked: MarkedScene) -> str:
    if edge.flow is Flow.CONTROL:
        return f"{_name_of(edge.target, marked)}\nwaits for {_name_of(edge.source, marked)}"
    name, shown = marked.scene.hierarchy.naming.name, edge.tensors[: _MAX_LISTED + 1]
    tensors = _listed([f"{name(tensor)}  {_type_of(tensor, marked)}" for tensor in shown])
    way = "back to" if edge.flow is Flow.BACK else "to"
    return "\n".join([*tensors, f"{way} {_name_of(edge.target, marked)}"])


def _type_of(tensor: str, marked: MarkedScene) -> str:
    quantised = marked.scene.hierarchy.root.quantised_type(tensor)
    return marked.type_label(tensor) + (f"\n{quantised.describe()}" if quantised else "")


def _name_of(item: Item, marked: MarkedScene) -> str:
    if item.kind is Kind.OP and item.title:
        return item.title
    return marked.scene.hierarchy.naming.name(item.path)


def _unwrapped(paths: Sequence[str], marked: MarkedScene) -> list[str]:
    root = marked.scene.hierarchy.root
    return [path for path in paths if not ((site := root.site_at(path)) and is_wrapping(site))]


def _listed(lines: Sequence[str]) -> list[str]:
    return [*lines[:_MAX_LISTED], *(["…"] if len(lines) > _MAX_LISTED else [])]
