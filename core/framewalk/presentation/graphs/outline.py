"""Every node of a model as a tree of names, unfolded on demand."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site, uncalled_functions
from framewalk.graph.layers import Layer, Layers
from framewalk.graph.naming import Naming, is_wrapper, is_wrapping
from framewalk.graph.nodes import Node, TensorRef, canonical
from framewalk.graph.traits import Role
from framewalk.wording import counted, unfused

_MAX_ROWS = 250


@dataclass(eq=False)
class OutlineEntry:
    """A name scope, a node, or both at once."""

    title: str
    path: str
    body: Body
    parent: "OutlineEntry | None" = None
    row: int = 0
    node: Node | None = None
    inside: list[Node] = field(default_factory=list)  # the nodes in its scope, at any depth
    start: int = 0  # where the names of its children begin, within the names of those nodes
    unwraps: bool = False  # whether a wrapper's contents take its place
    kind: str = ""  # of a layer, an input or an output
    layer: Layer | None = None

    @property
    def detail(self) -> str:
        """A word or a number to go beside the title."""
        count = f"{len(self.inside):,}" if self.path else ""
        return self.kind or (self.node.label if self.node else count)

    @property
    def description(self) -> str:
        if self.layer is None:
            return self.kind or (
                self.node.label if self.node else counted(len(self.inside), "node")
            )
        return f"{self.layer.kind or 'Layer'} · {counted(self.layer.parameter_count, 'parameter')}"

    @property
    def has_children(self) -> bool:
        return bool(self.inside or self._callees() or not self.path)

    def _callees(self) -> tuple[Body, ...]:
        with suppress(FramewalkError):
            callees = self.body.callees(self.node) if self.node else ()
            return tuple(callee for callee in callees if not callee.is_recursive)
        return ()

    @cached_property
    def children(self) -> "list[OutlineEntry]":
        children = self._in_scope()
        for callee in self._callees():
            entry = _body_entry(callee, callee.role, self.unwraps)
            children += [entry] if callee.role else entry.children
        return self.adopt(children)

    def find(self, path: str) -> "OutlineEntry | None":
        """The entry at or below this one for a node or a scope."""
        for child in self.children:
            if path == child.path or (child.kind and child.path == f"{path}:0"):
                return child
            may_hold = not child.path or path.startswith(f"{child.path}/")
            if may_hold and (found := child.find(path)):
                return found
        return None

    def adopt(self, children: "list[OutlineEntry]") -> "list[OutlineEntry]":
        """Very many children go into ranges, since a tree view asks about every open row."""
        while len(children) > _MAX_ROWS:
            starts = range(0, len(children), _MAX_ROWS)
            children = [self._range(children[start : start + _MAX_ROWS]) for start in starts]
        for row, child in enumerate(children):
            child.parent, child.row = self, row
        return children

    def _range(self, members: "list[OutlineEntry]") -> "OutlineEntry":
        first, last = members[0].title.partition(" … ")[0], members[-1].title.rpartition(" … ")[2]
        return _heading(f"{first} … {last}", self.body, members)

    def _in_scope(self) -> "list[OutlineEntry]":
        entries: dict[str, OutlineEntry] = {}
        body = self.body
        # The names in a loop's function begin with the loop's own.
        repeats = f"{body.caller.node.name}/" if self.unwraps and body.caller and body.role else ""
        for node in self.inside:
            start = self.start or len(repeats) * node.name.startswith(repeats)
            start += node.name.startswith("/", start)
            title, slash, _ = node.name[start:].partition("/")
            if ";" in title:
                title, slash = node.name[start:], ""
            scope = node.name[: start + len(title)]
            entry = entries.get(scope) or OutlineEntry(
                unfused(title),
                body.prefix + scope,
                body,
                start=len(scope) + 1,
                unwraps=self.unwraps,
            )
            if self.unwraps and _leaves(Site(body, node), scope):  # that is the scope's turn
                entries.pop(scope, None)
            entries[scope] = entry
            if slash:
                entry.inside.append(node)
            else:
                entry.node = node
        shown = [it for entry in entries.values() for it in entry._unwrapped()]
        given = [it for it in shown if it.node and it.node.role is Role.PARAMETER and not it.inside]
        if repeats and given:  # their names are an exporter's, and there is one for each weight
            return [*(it for it in shown if it not in given), _heading("Parameters", body, given)]
        return shown

    def _unwrapped(self) -> "list[OutlineEntry]":
        if not (self.unwraps and self.node and is_wrapping(Site(self.body, self.node))):
            return [self]
        return self.children or [self] * is_wrapper(self.node)


def outline_of(
    root: Body, naming: Naming | None = None, layers: Layers | None = None
) -> OutlineEntry:
    """The layers, then the signature's inputs, outputs and nodes, then the rest of the file."""
    naming = naming or Naming(root)
    nodes = _in_order(root) if naming.is_wrapped else root.graph.nodes.values()
    top, variables = OutlineEntry("", "", root, unwraps=naming.is_wrapped), list[Node]()
    for node in (it for it in nodes if it.name in naming.top_nodes):
        (variables if top.unwraps and node.role is Role.VARIABLE else top.inside).append(node)
    children, ends = top.children, _ends(naming)
    keyed = {naming.root.tensor_at(end.path).node for end in ends}
    if root.stated_names:  # an ONNX node has a name of its own, beside its output's
        keyed = {path for path in keyed if naming.name(path) == naming.name(f"{path}:0")}
    children = [it for it in children if it.path not in keyed or it.has_children]
    if root.stated_names:  # a converter lifts its constants out of every scope
        loose = [
            it for it in children if it.node and it.node.role is Role.CONSTANT and not it.inside
        ]
        if len(loose) > 1:
            children = [
                it
                for it in children
                if it.inside or not it.node or it.node.role is not Role.CONSTANT
            ]
            children.append(_heading("Constants", root, loose))
    if layers and naming.is_wrapped and (leading := _layer_entries(top, layers)):
        children = [*leading, *ends, _heading("All nodes", root, children)]
    else:
        children = [*ends, *children]
    rest = [it for it in root.graph.nodes.values() if it.name not in naming.top_nodes]
    functions = [_body_entry(it, it.prefix[:-1]) for it in uncalled_functions(root)]
    if variables:
        children.append(OutlineEntry("Variables", "", root, inside=variables))
    if rest:
        children.append(OutlineEntry("Rest of the file", "", root, inside=rest))
    if functions:
        children.append(_heading("Uncalled functions", root, functions))
    top.children = top.adopt(children)
    return top


def _ends(naming: Naming) -> list[OutlineEntry]:
    root, (inputs, outputs) = naming.root, (naming.signature.inputs, naming.signature.outputs)
    ends = [(key, TensorRef.parse(tensor).node, "input") for key, tensor in inputs.items()]
    ends += [(key, canonical(tensor), "output") for key, tensor in outputs.items()]
    return [OutlineEntry(key, path, root, kind=kind) for key, path, kind in ends]


def _layer_entries(top: OutlineEntry, layers: Layers) -> list[OutlineEntry]:
    """In the order in which they finish."""
    turns: dict[Body, dict[Node, int]] = {}

    def turn_of(site: Site) -> list[int]:
        for body in site.body.outwards():
            if body not in turns:
                turns[body] = {node: turn for turn, node in enumerate(_in_order(body))}
        return [turns[body][node] for body, node in site.outwards()][::-1]

    def last_turn(layer: Layer) -> list[int]:
        ends = (top.body.site_at(TensorRef.parse(tensor).node) for tensor in layer.outputs)
        return max(map(turn_of, filter(None, ends)), default=turn_of(layer.sites[0]))

    ordered = sorted(layers.main, key=last_turn)
    found = ((top.find(layer.path), layer) for layer in ordered)
    return [replace(entry, kind=_kind_of(it), layer=it) for entry, it in found if entry]


def _kind_of(layer: Layer) -> str:
    count = layer.parameter_count
    return layer.kind or (counted(count, "param") if count else "layer")


def _leaves(site: Site, scope: str) -> bool:
    """Whether a node outside the scope reads this one."""
    readers = (it for it in site.body.graph.consumers[site.node.name] if it.inputs)
    return any(not f"{reader.name}/".startswith(f"{scope}/") for reader in readers)


def _in_order(body: Body) -> list[Node]:
    """As they run. Any that a broken graph leaves out come last."""
    return list(dict.fromkeys([*body.schedule.root.all_nodes(), *body.graph.nodes.values()]))


def _heading(title: str, body: Body, members: list[OutlineEntry]) -> OutlineEntry:
    heading = OutlineEntry(title, "", body)
    heading.children = heading.adopt(members)
    return heading


def _body_entry(body: Body, title: str, unwraps: bool = False) -> OutlineEntry:
    nodes = _in_order(body) if unwraps else list(body.graph.nodes.values())
    return OutlineEntry(title, body.prefix[:-1], body, inside=nodes, unwraps=unwraps)
