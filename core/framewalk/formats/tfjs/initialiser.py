"""Makes one graph of a model and the second graph that fills its tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from framewalk import dtypes
from framewalk.formats.graph_defs import role_of
from framewalk.formats.model_file import INITIALISER_MARK
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Role
from framewalk.schemas import Proto

_SCOPE = "model_initializer"


def join_initialiser(
    graph_def: Proto, initialiser: Proto, results: Sequence[str], handles: Mapping[str, str]
) -> str | None:
    """Returns the node that runs it, if there is any.

    `results` are the initialiser's outputs, and `handles` says which of them each placeholder
    of the model stands for. Without those, the two graphs share a table by its node's name.
    """
    if not initialiser.node:
        return None
    own = {node.name: node for node in graph_def.node}
    added = {node.name: node for node in initialiser.node}
    taken = {name.partition("/")[0] for name in own}
    scope = next(it for n in count() if (it := _SCOPE + "_" * n) not in taken)
    shared = {
        name
        for name, node in added.items()
        if name in own and role_of(node) is role_of(own[name]) is Role.TABLE
    }

    def moved(source: str) -> str:
        if source.startswith("^"):
            return f"^{moved(source[1:])}" if source[1:2] != "^" else source
        return source if _node_of(source) in shared else f"{scope}/{source}"

    for placeholder, result in handles.items():
        if (node := own.get(_node_of(placeholder))) is not None and role_of(node) is Role.INPUT:
            node.op, node.input[:] = "Identity", [moved(_origin(result, added))]
            node.ClearField("attr")
            node.attr["T"].type = dtypes.to_enum("resource")
    read = {_node_of(source) for node in initialiser.node for source in node.input}
    ends = list(map(_node_of, results)) or [name for name in added if name not in read]
    _add_functions(graph_def, initialiser)
    for node in initialiser.node:
        if node.name not in shared:
            node.name, node.input[:] = f"{scope}/{node.name}", list(map(moved, node.input))
            node.attr.pop("_class", None)  # it names nodes by their old names
            graph_def.node.append(node)
    starter = graph_def.node.add(name=scope, op="NoOp", input=[moved(f"^{it}") for it in ends])
    starter.attr[INITIALISER_MARK].b = True
    return scope


def _node_of(source: str) -> str:
    return TensorRef.parse(source.removeprefix("^")).node


def _origin(tensor: str, nodes: Mapping[str, Proto]) -> str:
    """Before the identities, which wait for the table to be filled and so would fill it again."""
    for _ in nodes:
        node = nodes.get(_node_of(tensor))
        if node is None or role_of(node) is not Role.IDENTITY or not node.input:
            break
        tensor = node.input[0]
    return tensor


def _add_functions(graph_def: Proto, initialiser: Proto) -> None:
    """Only those that it calls, since its library is often the whole of the original model's."""
    spare = {it.signature.name: it for it in initialiser.library.function}
    for function in graph_def.library.function:
        spare.pop(function.signature.name, None)
    pending = list(_callees(initialiser.node))
    while pending:
        if (function := spare.pop(pending.pop(), None)) is not None:
            graph_def.library.function.append(function)
            pending += _callees(function.node_def)


def _callees(nodes: Iterable[Proto]) -> Iterator[str]:
    for node in nodes:
        yield node.op
        for value in node.attr.values():
            yield from (function.name for function in (value.func, *value.list.func))
