"""For TensorFlow only: where a training graph's network ends, and its loss begins."""

import re

from framewalk import dtypes
from framewalk.analysis.hazards.deployment import nodes_by_op
from framewalk.graph.graph import Graph, per_graph
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role, Trait

_GRADIENT = re.compile(r"(^|/)gradient(s|_tape)(_\d+)?/")
_LOSS_SCOPE = re.compile(r"loss|entropy|xent", re.IGNORECASE)
_LOSS_OPS = re.compile(r"L2Loss|Log|.*CrossEntropy.*|CTCLoss.*")
_DATA_OPS = re.compile(r"Placeholder(V2)?|IteratorGetNext(Sync)?|QueueDequeue.*")
_MAX_OUTPUTS = 8


@per_graph
def network_outputs(graph: Graph) -> list[str]:
    """The tensors past the last trained layer that go into the loss. None if nothing is trained."""
    groups = nodes_by_op(graph).values()
    steps = [it for nodes in groups if Trait.APPLIES_GRADIENT in nodes[0].traits for it in nodes]
    if not steps:
        return []
    backward = graph.descendants(
        [*filter(_GRADIENT.search, graph.nodes), *(it.name for it in steps)]
    )
    forward = [node for name, node in graph.nodes.items() if name not in backward]
    sources = [node for node in forward if _DATA_OPS.fullmatch(node.op)]
    data = graph.descendants(node.name for node in sources)
    learnt = graph.descendants(it.inputs[0].node for it in steps if it.inputs)
    layers = [
        node
        for node in forward
        if Trait.LAYER in node.traits and node.name in data
        if any(it.node in learnt and it.node not in data for it in node.inputs)
    ]
    before = graph.ancestors(tensor.node for node in layers for tensor in node.inputs)
    tail = graph.descendants(node.name for node in layers if node.name not in before) - backward
    labels = graph.descendants(_label_readers(graph, sources, before))
    loss = graph.descendants(
        node.name
        for node in forward
        if node.name in tail and node not in layers
        if node.name in labels or _starts_loss(node, tail, data)
    )
    found = [
        tensor
        for node in forward
        if node.name in loss and Trait.MEASURES not in node.traits
        for tensor in node.inputs
        if tensor.node in tail and tensor.node not in loss and _is_float(graph, tensor)
    ]
    return list(dict.fromkeys(map(str, found)))[:_MAX_OUTPUTS]


def _label_readers(graph: Graph, sources: list[Node], before: set[str]) -> list[str]:
    """Those that read data which no trained layer takes. A scalar is a setting."""
    readers: dict[TensorRef, list[str]] = {}
    for source in sources:
        if source.role is Role.INPUT and source.declared_shape == ():
            continue
        for reader in graph.consumers[source.name]:
            for tensor in reader.inputs:
                if tensor.node == source.name:
                    readers.setdefault(tensor, []).append(reader.name)

    def is_taken(tensor: TensorRef, name: str) -> bool:
        return name in before or (Trait.LAYER in graph.nodes[name].traits and tensor.node in before)

    return [
        name
        for tensor, names in readers.items()
        if not any(is_taken(tensor, it) for it in names)
        for name in names
    ]


def _starts_loss(node: Node, tail: set[str], data: set[str]) -> bool:
    """By its name or op, or by comparing the network's answer with its own input."""
    is_compared = node.op in ("Sub", "SquaredDifference") and any(
        it.node in data and it.node not in tail for it in node.inputs
    )
    return bool(is_compared or _LOSS_OPS.fullmatch(node.op) or _LOSS_SCOPE.search(node.name))


def _is_float(graph: Graph, tensor: TensorRef) -> bool:
    held = graph.output_dtypes(graph.nodes[tensor.node])[tensor.port :]
    return bool(held) and dtypes.is_float(held[0])
