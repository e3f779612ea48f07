"""From nodes that are selected on the canvas to the inputs and outputs of a part."""

from collections.abc import Iterable
from typing import NamedTuple

from framewalk.engine.binding import why_it_cannot_run
from framewalk.engine.needs import Needs, runs_once
from framewalk.errors import UsageError
from framewalk.extract.edges import Edges, is_merge_of_branches
from framewalk.extract.inlining import Inlined
from framewalk.extract.part import nodes_of_part
from framewalk.graph.calls import Body, Site
from framewalk.graph.naming import is_wrapper
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import INPUTS, LITERALS, Role

_CONTAINER_READS = (
    *("TensorArrayGather", "TensorArrayConcat", "TensorArrayRead"),
    *("TensorListGather", "TensorListConcat", "TensorListGetItem", "TensorListStack"),
)


class Boundary(NamedTuple):
    """The tensors at which a selection of nodes is cut out."""

    fetches: list[str]
    inputs: list[str]


def boundary_of(root: Body, paths: Iterable[str]) -> Boundary:
    """The selection grows to whole loops and branches, and over edges that cannot be cut."""
    sites = [site for site in map(root.site_at, paths) if site]
    if not sites:
        raise UsageError("No node of the running graph is selected. Select some on the canvas.")
    body = _common_body(sites)
    if apart := _parted_by_wrappers(sites):
        return _boundary_through_wrappers(root, apart)
    selection = _Selection(body, {_seen_from(body, site).node.name for site in sites})
    fetches = selection.fetches()
    inputs = selection.inputs_of(TensorRef.parse(name).node for name in fetches)
    return Boundary([body.prefix + it for it in fetches], [body.prefix + str(it) for it in inputs])


def _parted_by_wrappers(sites: list[Site]) -> list[Site]:
    """The outermost nodes that hold these, if only wrappers put them in different bodies."""
    chosen = set(sites)
    held: dict[Site, None] = {}
    for site in sites:
        calls = [it for it in list(site.outwards())[1:] if it in chosen or not is_wrapper(it.node)]
        held[calls[-1] if calls else site] = None
    is_parted = len({site.body for site in held}) > 1 and all(map(runs_once, held))
    return list(held) if is_parted else []


def _boundary_through_wrappers(root: Body, sites: list[Site]) -> Boundary:
    calls = dict.fromkeys(call for site in sites for call in site.outwards())
    flat = Inlined(Needs(root, (), [site.path for site in calls], ()))
    names = {flat.tensor(site, 0).node for site in sites}
    names.update(name for name, it in flat.results.items() if root.site_at(it.node) in sites)
    selection = _Selection(flat.root, names)
    fetches = selection.fetches()
    inputs = selection.inputs_of(TensorRef.parse(name).node for name in fetches)
    origins = ((name, flat.origin(TensorRef.parse(name))) for name in fetches)
    outputs = [str(it) if ":" in name else it.node for name, it in origins]
    return Boundary(outputs, [str(flat.origin(tensor)) for tensor in inputs])


def _common_body(sites: list[Site]) -> Body:
    """The innermost that holds all the sites, and is in no loop."""
    shared = set.intersection(*(set(body.outwards()) for body in {s.body for s in sites}))
    found = max(shared, key=lambda body: body.depth)
    for body in found.outwards():
        if call := body.caller:
            is_loop = call.node.role is Role.WHILE or Edges(call.body).loop_of(call.node.name)
            found = call.body if is_loop else found
    return found


def _seen_from(body: Body, site: Site) -> Site:
    while site.body is not body and site.body.caller:
        site = site.body.caller
    return site


class _Selection:
    """Selected nodes, grown until they can be cut out."""

    def __init__(self, body: Body, names: set[str]) -> None:
        self._body = body
        self._graph = body.graph
        self._edges = Edges(body)
        self._branches = self._edges.branches()
        self._names: set[str] = set()
        self._take(names)
        self._take(self._readers())
        while True:
            outside = self._reached_from_outside()
            chosen = (node for node in self._graph.nodes.values() if node.name in self._names)
            entering = dict.fromkeys(t for n in chosen for t in n.inputs if t.node in outside)
            self._inputs = [tensor for tensor in entering if self._edges.is_plain(tensor)]
            if len(self._inputs) == len(entering):
                break
            self._take(tensor.node for tensor in entering if tensor not in self._inputs)

    def _take(self, names: Iterable[str]) -> None:
        pending, loops = list(names), set()
        while pending:
            name = pending.pop()
            if name in self._names or name not in self._graph.nodes:
                continue
            self._names.add(name)
            node = self._graph.nodes[name]
            inner = node.inputs[0].node if node.role is Role.EXIT and node.inputs else name
            loop = self._edges.loop_of(inner) if inner in self._graph.nodes else None
            if loop and loop not in loops:
                loops.add(loop)
                pending += (it.name for it in (*loop.enters, *loop.all_nodes(), *loop.exits))
            elif is_merge_of_branches(node, self._branches.get(name, [])):
                pending += self._inside_branches(node)

    def _inside_branches(self, merge: Node) -> set[str]:
        """The nodes between a Merge and its Switches, with those."""
        sides = self._branches[merge.name]
        predicates = {it for it, _ in frozenset.union(*sides) - frozenset.intersection(*sides)}
        before = self._graph.ancestors([merge.name])
        switches = (n for n in map(self._graph.nodes.get, before) if n and n.role is Role.SWITCH)
        return before & self._graph.descendants(
            node.name for node in switches if predicates.intersection(node.inputs[1:])
        )

    def _readers(self) -> list[str]:
        """What turns the arrays and lists that the selection fills into tensors."""
        return [
            node.name
            for name in self._names
            for node in self._graph.consumers[name]
            if node.op.startswith(_CONTAINER_READS)
            and any(t.node == name and self._is_contents(t) for t in node.inputs)
        ]

    def _is_contents(self, tensor: TensorRef) -> bool:
        return not self._edges.is_plain(tensor) and self._edges.dtype(tensor) != "resource"

    def _reached_from_outside(self) -> set[str]:
        """The rest can be worked out from the selection, constants and variables."""
        found = {n for n, node in self._graph.nodes.items() if self._is_source(node)} - self._names
        pending = list(found)
        while pending:
            for node in self._graph.consumers[pending.pop()]:
                if node.name not in found and node.name not in self._names:
                    found.add(node.name)
                    pending.append(node.name)
        return found

    def _is_source(self, node: Node) -> bool:
        if node.role is Role.PARAMETER:
            return self._edges.is_plain(TensorRef(node.name))
        if node.role in INPUTS:
            return True
        return not self._body.calls_functions(node) and why_it_cannot_run(node) is not None

    def fetches(self) -> list[str]:
        """What is used outside or leads nowhere; failing any plain tensor, the last nodes."""
        graph, edges, function = self._graph, self._edges, self._body.function
        roots = [it for it in graph.nodes if it in self._names and not edges.loop_of(it)]
        kept = graph.ancestors(self._names, set(self._inputs))
        leaving = {t for node in graph.nodes.values() if node.name not in kept for t in node.inputs}
        leaving.update(function.returns if function else ())
        last = [name for name in roots if not any(n.name in kept for n in graph.consumers[name])]
        found: list[str] = []
        for name in roots:
            node = graph.nodes[name]
            tensors = [TensorRef(name, port) for port in range(len(graph.output_dtypes(node)))]
            plain = list(filter(edges.is_plain, tensors))
            used = [t for t in plain if t in leaving and self._is_result(node, name in last)]
            if used:
                found += map(str, used)
            elif name in last and (plain or not tensors):
                found += map(str, plain) if tensors else [name]
        return found or last

    def inputs_of(self, roots: Iterable[str]) -> list[TensorRef]:
        kept = nodes_of_part(self._edges, roots, set(self._inputs))
        used = {tensor for name in kept for tensor in self._graph.nodes[name].inputs}
        return [tensor for tensor in self._inputs if tensor in used]

    def _is_result(self, node: Node, is_last: bool) -> bool:
        """Weights and inputs that the rest of the graph also uses are not; nor is half a branch."""
        if is_last:
            return True
        is_read = node.op == "Identity" and all(
            self._graph.nodes[t.node].role in LITERALS
            for t in node.inputs
            if t.node in self._graph.nodes
        )
        sides = self._branches.get(node.name, [])
        is_in_branch = node.role is not Role.MERGE and (any(sides) or node.role is Role.SWITCH)
        return bool(node.inputs) and not is_read and not is_in_branch
