"""Ways to look at a graph that hold up when it is broken."""

from collections.abc import Callable

from framewalk.dtypes import Array
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role, Trait
from framewalk.inference import Types
from framewalk.ops.control import holds
from framewalk.ops.facts import Fact

_MAX_IDENTITIES = 16  # in a row; a broken graph may have a ring of them


def fact_of(types: Types, body: Body, tensor: TensorRef) -> Fact:
    outputs = types.facts.get(body.prefix + tensor.node, ())
    return outputs[tensor.port] if tensor.port < len(outputs) else Fact()


def input_facts(types: Types, body: Body, node: Node) -> list[Fact]:
    return [fact_of(types, body, tensor) for tensor in node.inputs]


def scalar_of(fact: Fact) -> object:
    """Its value, if it is a scalar that is the same in every run; otherwise None."""
    return fact.value.item() if fact.value is not None and fact.value.ndim == 0 else None


def origin(body: Body, tensor: TensorRef) -> TensorRef:
    """The tensor behind any Identity nodes."""
    for _ in range(_MAX_IDENTITIES):
        node = body.graph.nodes.get(tensor.node)
        if node is None or node.role is not Role.IDENTITY or not node.inputs:
            break
        tensor = node.inputs[0]
    return tensor


def producer(body: Body, tensor: TensorRef) -> Node | None:
    return body.graph.nodes.get(origin(body, tensor).node)


def taken_arm(branching: Site, choice: Array) -> Body:
    """The function that an If or a Case calls for this predicate or index."""
    arms = branching.body.callees(branching.node)
    if branching.node.role is Role.IF:
        return arms[0 if holds(choice, branching.node) else 1]
    index = choice.item() if choice.size == 1 else -1
    return arms[index if index in range(len(arms)) else -1]


def dead_part(body: Body, decide: Callable[[TensorRef], object]) -> tuple[set[str], set[TensorRef]]:
    """The dead nodes, and the untaken outputs of live Switches. `decide` gives None if unsure."""
    dead: set[str] = set()
    untaken: set[TensorRef] = set()
    for node in body.schedule.root.all_nodes():
        inputs = [t.node in dead or t in untaken for t in node.inputs]
        if node.role is Role.MERGE:
            is_dead = all(
                d or _is_back_edge(body, t) for d, t in zip(inputs, node.inputs, strict=True)
            )
        else:
            is_dead = any(inputs) or not dead.isdisjoint(node.control_inputs)
        if is_dead and Trait.IGNORES_DEAD not in node.traits:
            dead.add(node.name)
        elif node.role is Role.SWITCH and len(node.inputs) == 2:
            choice = decide(node.inputs[1])
            if choice is not None:
                untaken.add(TensorRef(node.name, int(not choice)))
    return dead, untaken


def _is_back_edge(body: Body, tensor: TensorRef) -> bool:
    source = body.graph.nodes.get(tensor.node)
    return source is not None and source.role is Role.NEXT_ITERATION
