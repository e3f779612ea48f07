"""Finds a TF2 SavedModel's variables in its checkpoint as tf.saved_model.load does: by object.

The graph's own restore op misses some. Keras 3 models saved by tf.saved_model.save have it
restore copies, and leave the variables that their signatures read without a value. A model
saved with experimental_skip_saver has no restore op at all.
"""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.graph.attrs import FunctionRef
from framewalk.graph.graph import Graph
from framewalk.schemas import Proto, message_class

_OBJECTS_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


def checkpoint_keys(graph: Graph, objects: Proto, checkpoint: Checkpoint) -> dict[str, str]:
    """For each node whose variable or table a call captures, its name in the checkpoint."""
    try:
        stored = message_class("TrackableObjectGraph").FromString(
            checkpoint.read(_OBJECTS_KEY).item()
        )
    except (DecodeError, TypeError, ValueError):
        return {}
    keys = {
        number: attribute.checkpoint_key
        for number, twin in _paired(objects, stored).items()
        for attribute in stored.nodes[twin].attributes
        if attribute.name in ("VARIABLE_VALUE", "table")
    }
    return {node: keys[number] for node, number in _captured(graph, objects) if number in keys}


def _paired(objects: Proto, stored: Proto) -> dict[int, int]:
    """Two objects are the same if the same names lead to them from the root."""
    pairs: dict[int, int] = {}
    pending = [(0, 0)]
    for number, twin in pending:
        if number in pairs or not (
            0 <= number < len(objects.nodes) and 0 <= twin < len(stored.nodes)
        ):
            continue
        pairs[number] = twin
        twins = {child.local_name: child.node_id for child in stored.nodes[twin].children}
        children = objects.nodes[number].children
        pending += [(it.node_id, twins[it.local_name]) for it in children if it.local_name in twins]
    return pairs


def _captured(graph: Graph, objects: Proto) -> Iterator[tuple[str, int]]:
    """A call's last inputs are the objects that its function is bound to."""
    for node in graph.nodes.values():
        function = node.attrs.get("f")
        if isinstance(function, FunctionRef) and function.name in objects.concrete_functions:
            bound = objects.concrete_functions[function.name].bound_inputs
            for tensor, number in zip(reversed(node.inputs), reversed(bound), strict=False):
                yield tensor.node, number
