"""Which graphs may be handed to TensorFlow, which has no sandbox."""

from collections.abc import Collection

from framewalk.errors import UsageError
from framewalk.extract.draft import called_functions
from framewalk.formats.graph_defs import library_of, proto_of
from framewalk.graph.calls import Body
from framewalk.graph.signatures import op_defs
from framewalk.runtimes.safety import danger


def refuse_unsafe(root: Body, needed: Collection[str]) -> None:
    """All of a function counts, and both sides of a branch, since TensorFlow may run any of it."""
    library = library_of(root.graph)
    protos = [proto_of(node) for name, node in root.graph.nodes.items() if name in needed]
    places = [(proto, "") for proto in protos]
    for function in called_functions(protos, library.function_defs):
        places += [(proto, function.signature.name) for proto in function.node_def]
    for proto, function_name in places:
        is_call = proto.op in library and proto.op not in op_defs()
        if reason := "" if is_call else danger(proto):
            raise UsageError(
                f"This {proto.op} {reason}, so the graph is not handed to TensorFlow. "
                "Choose outputs that do not need it, or feed what it produces.",
                _path(root, function_name, proto.name),
            )


def _path(root: Body, function_name: str, name: str) -> str:
    if not function_name:
        return name
    bodies = (body for body in root.walk() if body.function and body.function.name == function_name)
    return next((body.prefix for body in bodies), f"{function_name}/") + name
