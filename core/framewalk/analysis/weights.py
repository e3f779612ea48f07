"""What loading made of a model's variables and tables, and which of them it could not read."""

from collections.abc import Iterator

from framewalk.engine.restoring import NOT_SAVED
from framewalk.engine.state import State
from framewalk.graph.graph import Graph
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Role
from framewalk.ops.state.variables import variable_name
from framewalk.ops.values import Resource, Variable


def resource_of(node: Node, path: str, state: State) -> Resource | None:
    """The variable or table that a node declares, if a run has made it."""
    return next((state.resources[it] for it in _keys(node, path) if it in state.resources), None)


def unread_weights(graph: Graph, state: State) -> dict[str, list[str]]:
    """The variables and tables whose saved contents could not be had, by the reason why.

    Each goes by the node that declares it. One that was never saved is not among them.
    """
    declarers = {key: name for name, it in graph.nodes.items() for key in _keys(it, name)}
    found: dict[str, list[str]] = {}
    for key, resource in state.resources.items():
        reason = state.unready.get(key, "")
        if isinstance(resource, Variable) and resource.why_missing != NOT_SAVED:
            reason = resource.why_missing
        if reason:
            found.setdefault(reason, []).append(declarers.get(key, resource.name))
    return found


def _keys(node: Node, path: str) -> Iterator[str]:
    if node.role in (Role.VARIABLE, Role.TABLE):
        container, shared = (str(node.attrs.get(it, "")) for it in ("container", "shared_name"))
        if node.role is Role.VARIABLE:
            yield variable_name(path, container, shared)
        else:
            yield (key := f"table {container}/{shared or path}")
            yield f"private {key}"
