"""Recognises the plumbing of loops and conditionals, so that it can be folded away."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from framewalk.graph.frames import Frame
from framewalk.graph.graph import Function, Graph
from framewalk.graph.nodes import EXITS, MERGES, NEXT_ITERATIONS, SWITCHES, Node, TensorRef

_MAX_NESTING = 16  # of TF1 conditionals that get a box
_PREDICATES = ("pred_id", "predicate")  # as `tf.cond` and the builder name them


class LoopVariable(NamedTuple):
    merge: Node
    feeders: list[Node]  # its Enter and NextIteration
    readers: list[Node]  # its Switch, Exit and the Identity that starts the body


def loop_variables(graph: Graph, frame: Frame) -> list[LoopVariable]:
    """The variables of a TF1 loop that are built in the usual way."""
    variables = []
    for enter in frame.enters:
        consumers = graph.consumers[enter.name]
        if len(consumers) != 1 or consumers[0].op not in MERGES:
            continue
        merge = consumers[0]
        others = [graph.nodes.get(name) for name in merge.sources if name != enter.name]
        nexts = [node for node in others if node and node.op in NEXT_ITERATIONS]
        if nexts and len(nexts) == len(others):
            variables.append(LoopVariable(merge, [enter, *nexts], _readers(graph, merge)))
    return variables


def _readers(graph: Graph, merge: Node) -> list[Node]:
    readers = []
    for switch in graph.consumers[merge.name]:
        predicate = graph.nodes.get(switch.inputs[1].node) if len(switch.inputs) == 2 else None
        if switch.op in SWITCHES and predicate and predicate.op == "LoopCond":
            readers.append(switch)
            readers += [
                node
                for node in graph.consumers[switch.name]
                if node.op in EXITS or (node.op == "Identity" and _starts_body(node, switch))
            ]
    return readers


def _starts_body(identity: Node, switch: Node) -> bool:
    return identity.inputs == (TensorRef(switch.name, 1),) and not identity.control_inputs


def loop_scope(frame: Frame) -> str:
    """The name scope of a TF1 loop, such as "rnn/while"."""
    conditions = (n for n in frame.order if isinstance(n, Node) and n.op == "LoopCond")
    named_after = next(conditions, frame.enters[0])
    return named_after.name.rpartition("/")[0] or frame.name


def condition_nodes(graph: Graph, frame: Frame, plumbing: set[str]) -> set[str]:
    """The nodes that work out whether a TF1 loop goes on."""
    pending = [n.name for n in frame.order if isinstance(n, Node) and n.op == "LoopCond"]
    found = set(pending)
    while pending:
        for name in graph.nodes[pending.pop()].sources:
            if name in graph.nodes and name not in found and name not in plumbing:
                found.add(name)
                pending.append(name)
    return found


def passes_on(function: Function, index: int) -> bool:
    """Whether a While's body returns this parameter as it came."""
    if index >= len(function.returns):
        return False
    name = function.returns[index].node
    node = function.graph.nodes.get(name)
    if node is not None and node.op == "Identity" and node.inputs:
        name = node.inputs[0].node
    return name == function.parameters[index]


class Branch(NamedTuple):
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
    if not any(isinstance(unit, Node) and unit.op in SWITCHES for unit in frame.order):
        return found

    def context_of(name: str, port: int | None) -> Context:
        node = graph.nodes.get(name)
        context = found.contexts.get(node, ()) if node else ()
        if node and port is not None and node.op in SWITCHES and (scope := found.scope_of(node)):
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
    if node.op in MERGES and data:
        shared = _common_start(data)
        deepest = max(data, key=len)
        if len(deepest) > len(shared):
            found.merges[node] = deepest[len(shared)].scope
        return shared
    if node.op in SWITCHES and len(data) == 2 and len(data[1]) < _MAX_NESTING:
        is_pivot = node.inputs[0] == node.inputs[1]
        if scope := _chosen_by(graph, node.inputs[1].node) or (
            is_pivot and _scope_beside(graph, node)
        ):
            (found.pivots if is_pivot else found.switches)[node] = scope
            return data[1]
    context = max((*data, *control), key=len, default=())
    if node.op == "Identity" and node.inputs and len(context) <= _MAX_NESTING:
        source = graph.nodes.get(node.inputs[0].node)
        if source is not None and source.op in SWITCHES and source in found.pivots:
            found.pivots[node] = found.pivots[source]
        elif scope := _chosen_by(graph, node.name):
            found.pivots[node] = scope
    return context


def _chosen_by(graph: Graph, name: str) -> str:
    """The scope of the conditional whose predicate this node is, or ""."""
    scope, _, last = name.rpartition("/")
    if last not in _PREDICATES or name not in graph.nodes or graph.nodes[name].op != "Identity":
        return ""
    # `tf.cond` leaves its predicate unread when neither branch reads anything from outside.
    is_read = any(node.op in SWITCHES for node in graph.consumers[name])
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
