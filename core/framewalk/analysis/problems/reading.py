"""Ways to look at a graph that hold up when it is broken."""

from framewalk.graph.calls import Body
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role
from framewalk.inference import Types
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
