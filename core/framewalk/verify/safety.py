"""Which graphs may be handed to TensorFlow, which has no sandbox."""

import re
from collections.abc import Collection

from framewalk.errors import UsageError
from framewalk.extract.draft import called_functions
from framewalk.formats.graph_defs import library_of, proto_of
from framewalk.graph.calls import Body
from framewalk.graph.signatures import op_defs, signature_of
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.traits import Trait
from framewalk.ops.registry import Category, all_ops
from framewalk.schemas import Proto

_NAMES_A_FILE = re.compile(r"file|(^|_)(path|dir|directory|prefix|url|address)$")
# The only ops of their family that leave files alone, so that a new one is refused.
_HARMLESS = frozenset({"Print", "PrintV2", "ShardedFilename", "ShardedFilespec"}) | {
    f"{kind}Summary" for kind in ("Scalar", "Histogram", "Merge")
}


def refuse_unsafe(root: Body, needed: Collection[str]) -> None:
    """All of a function counts, and both sides of a branch, since TensorFlow may run any of it."""
    library = library_of(root.graph)
    protos = [proto_of(node) for name, node in root.graph.nodes.items() if name in needed]
    places = [(proto, "") for proto in protos]
    for function in called_functions(protos, library.function_defs):
        places += [(proto, function.signature.name) for proto in function.node_def]
    for proto, function_name in places:
        is_call = proto.op in library and proto.op not in op_defs()
        if reason := "" if is_call else _danger(proto):
            raise UsageError(
                f"This {proto.op} {reason}, so the graph is not handed to TensorFlow. "
                "Choose outputs that do not need it, or feed what it produces.",
                _path(root, function_name, proto.name),
            )


def _danger(node: Proto) -> str:
    declared = all_ops().get(node.op)
    if Trait.RUNS_PYTHON in TENSORFLOW.meaning(node.op).traits:
        return "runs Python"
    if declared is None:
        return "is unknown to Framewalk and may touch files"
    is_suspect = declared.category is Category.IO or _takes_file_name(node.op)
    if is_suspect and node.op not in _HARMLESS:
        return "touches files" if declared.runs else "may touch files"
    if "output_stream" in node.attr and b"://" in node.attr["output_stream"].s:
        return "prints to a file"
    return ""


def _takes_file_name(op: str) -> bool:
    signature = signature_of(op)
    names = [*signature.attr_kinds, *(arg.name for arg in signature.inputs)] if signature else []
    return any(map(_NAMES_A_FILE.search, names))


def _path(root: Body, function_name: str, name: str) -> str:
    if not function_name:
        return name
    bodies = (body for body in root.walk() if body.function and body.function.name == function_name)
    return next((body.prefix for body in bodies), f"{function_name}/") + name
