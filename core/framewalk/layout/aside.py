"""Finds the bookkeeping of a graph, which can be left out of the picture."""

import re
from collections.abc import Iterator
from enum import Enum

from framewalk.graph.attrs import FunctionRef
from framewalk.graph.calls import Body
from framewalk.graph.graph import Graph
from framewalk.graph.naming import Naming
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Role, Trait


class Aside(Enum):
    """A kind of bookkeeping that can be left out of the picture."""

    REST = "Rest of the file"  # wrapper calls, and all that the chosen signature does not run
    SAVERS = "Savers"
    INITIALISERS = "Initialisers"
    SUMMARIES = "Summaries"
    GRADIENTS = "Gradients"
    UNCALLED = "Uncalled functions"


DEFAULT_ASIDE = frozenset(Aside) - {Aside.GRADIENTS}

_SAVER_SCOPE = re.compile(r"(?:.*/)?save(?:_\d+)?/")
_SAVER_FUNCTIONS = ("__inference__traced_save", "__inference__traced_restore")
_GRADIENT_SCOPE = re.compile(r"(?:^|/)(?:gradients(?:_\d+)?|gradient_tape)/")
_GENERATED_NAME = re.compile(r"(Const|Shape|Rank|Size|strided_slice)(_\d+)?|[^/]+/read")
_SAVING = frozenset({Trait.SAVES, Trait.RESTORES})
_MINOR_ROLES = frozenset({Role.CONSTANT, Role.IDENTITY})
_MINOR_TRAITS = frozenset({Trait.MEASURES, Trait.SUBSCRIPTS})
_MIN_LEFTOVERS = 4
_MIN_CLUTTERED = 100  # nodes


def changed_aside(aside: frozenset[Aside], role: Aside, is_aside: bool) -> frozenset[Aside]:
    """The rest of the file takes the savers, initialisers and summaries with it."""
    roles = DEFAULT_ASIDE - {Aside.UNCALLED} if role is Aside.REST else {role}
    return aside | roles if is_aside else aside - roles


def find_hidden(body: Body, aside: frozenset[Aside], naming: Naming) -> dict[str, Aside]:
    """The nodes to leave out, and why."""
    roles = find_aside(body) if aside else {}
    hidden = {name: role for name, role in roles.items() if role in aside}
    if body is naming.root and naming.signature.outputs and Aside.REST in aside:
        wanted = DEFAULT_ASIDE - aside
        outside = (name for name in body.graph.nodes if name not in naming.top_nodes)
        hidden = {name: Aside.REST for name in outside if roles.get(name) not in wanted}
    return hidden if len(hidden) < len(body.graph.nodes) else {}


def find_aside(body: Body) -> dict[str, Aside]:
    """The role of each node that is only bookkeeping."""
    graph = body.graph
    roles = dict(_evident_roles(graph))
    if roles:
        order = list(body.schedule.root.all_nodes())
        _add_followers(graph, order, roles)
        _add_suppliers(graph, order, roles)
    return roles


def find_leftovers(graph: Graph) -> set[str]:
    """Unscoped shapes, slices and constants that nothing reads, when there are enough to clutter.

    TensorFlow's Python code leaves these behind. They are gathered in a box, and not set aside.
    """

    def is_minor(node: Node) -> bool:
        is_slight = node.role in _MINOR_ROLES or not _MINOR_TRAITS.isdisjoint(node.traits)
        return is_slight and _GENERATED_NAME.fullmatch(node.name) is not None

    pending = [n for n in graph.nodes.values() if not graph.consumers[n.name] and is_minor(n)]
    if len(pending) < _MIN_LEFTOVERS or len(graph.nodes) < _MIN_CLUTTERED:
        return set()
    found = {node.name for node in pending}
    while pending:
        for name in pending.pop().sources:
            source = graph.nodes.get(name)
            is_new = source is not None and name not in found and is_minor(source)
            if source and is_new and all(n.name in found for n in graph.consumers[name]):
                found.add(name)
                pending.append(source)
    return found


def _evident_roles(graph: Graph) -> Iterator[tuple[str, Aside]]:
    savers = tuple(
        {
            scope.group()
            for node in graph.nodes.values()
            if not _SAVING.isdisjoint(node.traits) and (scope := _SAVER_SCOPE.match(node.name))
        }
    )
    for name, node in graph.nodes.items():
        if name.startswith(savers) or (node.role is Role.CALL and _calls_saver(node)):
            yield name, Aside.SAVERS
        elif "gradient" in name and _GRADIENT_SCOPE.search(name):
            yield name, Aside.GRADIENTS
        elif Trait.SUMMARY in node.traits:
            yield name, Aside.SUMMARIES
        elif Trait.INITIALISES in node.traits or _initialises(node):
            yield name, Aside.INITIALISERS


def _calls_saver(node: Node) -> bool:
    function = node.attrs.get("f")
    return isinstance(function, FunctionRef) and function.name.startswith(_SAVER_FUNCTIONS)


def _initialises(node: Node) -> bool:
    if Trait.ASSIGNS not in node.traits or not node.inputs:
        return False
    return node.name == f"{node.inputs[0].node}/Assign"


def _add_followers(graph: Graph, order: list[Node], roles: dict[str, Aside]) -> None:
    """Add the nodes that only gather bookkeeping, such as `init`, and an optimiser's updates."""
    for node in order:
        sources = [name for name in node.sources if name in graph.nodes]
        found = [roles[name] for name in sources if name in roles]
        if not found or node.name in roles:
            continue
        if Aside.GRADIENTS in found and Trait.APPLIES_GRADIENT in node.traits:
            roles[node.name] = Aside.GRADIENTS
        elif node.role in (Role.NO_OP, Role.MERGE) and len(found) == len(sources):
            roles[node.name] = found[0]


def _add_suppliers(graph: Graph, order: list[Node], roles: dict[str, Aside]) -> None:
    """Add what only bookkeeping reads. A loss that only a summary reads is still the model."""
    inputs = (
        name
        for name, node in graph.nodes.items()
        if node.role in (Role.INPUT, Role.PARAMETER) and name != "saver_filename"
    )
    computed = graph.descendants(inputs)
    for node in reversed(order):
        readers = [roles.get(consumer.name) for consumer in graph.consumers[node.name]]
        role = readers[0] if readers else None
        if role is None or None in readers or node.name in roles:
            continue
        is_setup = all(reader in (Aside.SAVERS, Aside.INITIALISERS) for reader in readers)
        if node.role is Role.CONSTANT or (is_setup and node.name not in computed):
            roles[node.name] = role
