"""What a conditional is made of: its predicate and its arms, as functions or as TF1 Switches."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from framewalk.graph.calls import Body, Site
from framewalk.graph.frames import Frame
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role

_MAX_NESTING = 16  # of TF1 conditionals that are recognised
_PREDICATES = ("pred_id", "predicate")  # as `tf.cond` and the builder name them


class Choice(NamedTuple):
    """An If or a Case at one call path."""

    predicate: TensorRef  # or a Case's index
    arguments: tuple[TensorRef, ...]
    arms: tuple[Body, ...]


def choice_at(site: Site) -> Choice:
    """Raises if one of its functions is missing."""
    inputs = site.node.inputs
    return Choice(inputs[0], inputs[1:], site.body.callees(site.node))


class Branch(NamedTuple):
    """One arm of a TF1 conditional."""

    scope: str  # of its conditional
    taken_if: bool


Context: TypeAlias = tuple[Branch, ...]  # outermost first


@dataclass
class Conditionals:
    """The TF1 conditionals of one frame. A Switch wired by hand is not one."""

    contexts: dict[Node | Frame, Context] = field(default_factory=dict)
    # Each gives a node's conditional, by its scope. Pivots carry only the predicate.
    pivots: dict[Node, str] = field(default_factory=dict)
    switches: dict[Node, str] = field(default_factory=dict)
    merges: dict[Node, str] = field(default_factory=dict)

    def scope_of(self, node: Node) -> str | None:
        return self.pivots.get(node) or self.switches.get(node) or self.merges.get(node)


def find_conditionals(graph: Graph, frame: Frame) -> Conditionals:
    found = Conditionals()
    if not any(isinstance(unit, Node) and unit.role is Role.SWITCH for unit in frame.order):
        return found

    def context_of(name: str, port: int | None) -> Context:
        node = graph.nodes.get(name)
        context = found.contexts.get(node, ()) if node else ()
        if (
            node
            and port is not None
            and node.role is Role.SWITCH
            and (scope := found.scope_of(node))
        ):
            return (*context, Branch(scope, port == 1))
        return context

    for unit in frame.order:
        if isinstance(unit, Frame):
            entered = max((found.contexts.get(enter, ()) for enter in unit.enters), key=len)
            found.contexts.update(dict.fromkeys((unit, *unit.exits), entered))
        elif unit not in found.contexts:
            data = [context_of(*tensor) for tensor in unit.inputs]
            control = [context_of(name, None) for name in unit.control_inputs]
            found.contexts[unit] = _classify(graph, unit, data, control, found)
    return found


def _classify(
    graph: Graph, node: Node, data: list[Context], control: list[Context], found: Conditionals
) -> Context:
    """Note the node's part in a conditional, if it has one, and give the branches around it."""
    if node.role is Role.MERGE and data:
        shared = _common_start(data)
        deepest = max(data, key=len)
        if len(deepest) > len(shared):
            found.merges[node] = deepest[len(shared)].scope
        return shared
    if node.role is Role.SWITCH and len(data) == 2 and len(data[1]) < _MAX_NESTING:
        is_pivot = node.inputs[0] == node.inputs[1]
        if scope := _chosen_by(graph, node.inputs[1].node) or (
            is_pivot and _scope_beside(graph, node)
        ):
            (found.pivots if is_pivot else found.switches)[node] = scope
            return data[1]
    context = max((*data, *control), key=len, default=())
    if node.role is Role.IDENTITY and node.inputs and len(context) <= _MAX_NESTING:
        source = graph.nodes.get(node.inputs[0].node)
        if source is not None and source.role is Role.SWITCH and source in found.pivots:
            found.pivots[node] = found.pivots[source]
        elif scope := _chosen_by(graph, node.name):
            found.pivots[node] = scope
    return context


def _chosen_by(graph: Graph, name: str) -> str:
    """The scope of the conditional whose predicate this node is, or ""."""
    scope, _, last = name.rpartition("/")
    if (
        last not in _PREDICATES
        or name not in graph.nodes
        or graph.nodes[name].role is not Role.IDENTITY
    ):
        return ""
    # `tf.cond` leaves its predicate unread when neither branch reads anything from outside.
    is_read = any(node.role is Role.SWITCH for node in graph.consumers[name])
    return scope if is_read or last == "pred_id" else ""


def _scope_beside(graph: Graph, switch: Node) -> str:
    """`tf.cond` starts with a Switch of the caller's own predicate."""
    scope = switch.name.rpartition("/")[0]
    return scope if any(f"{scope}/switch_{side}" in graph.nodes for side in "tf") else ""


def predicate_of(graph: Graph, scope: str) -> Node | None:
    names = (f"{scope}/{name}" for name in _PREDICATES)
    return next((graph.nodes[name] for name in names if _chosen_by(graph, name)), None)


def _common_start(contexts: list[Context]) -> Context:
    shared = min(contexts, key=len)
    while any(context[: len(shared)] != shared for context in contexts):
        shared = shared[:-1]
    return shared
