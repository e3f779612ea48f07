"""For TensorFlow only: what tf2onnx refuses, at its default opset."""

from collections.abc import Iterator

from framewalk.analysis.targets.handover import Handover, Pruning, changes_variable
from framewalk.analysis.targets.target import (
    Obstacle,
    Target,
    compiled_call,
    cut_out,
    python_call,
    tables,
    unfrozen_variable,
)
from framewalk.graph.calls import Site
from framewalk.graph.traits import BRANCHING, Role, Trait

# It freezes these away, or replaces them along with their neighbours.
_REWRITTEN = ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape")
_IN_PATTERNS = ("LSTMBlockCell", "GRUBlockCell", "MatrixDiag", "MatrixDiagV3", "TensorArrayV3")
_DROPPED = ("AssignVariableOp", "AssignSubVariableOp")
_MAX_BARE_NESTING = 2
_AS_SAVED_MODEL = "Export it from TensorFlow 2 as a SavedModel."


def _obstacles(handover: Handover) -> Iterator[Obstacle]:
    yield from filter(None, (_obstacle(handover, site) for site in handover.sites))


def _obstacle(handover: Handover, site: Site) -> Obstacle | None:
    node = site.node
    if node.role is Role.VARIABLE and handover.is_bare:
        return unfrozen_variable(site)
    if node.role is Role.CASE and len(handover.live_callees(site)) > 1:
        return Obstacle(site, "tf2onnx cannot convert a Case. Use nested tf.cond.")
    if node.role is Role.CALL:
        return compiled_call(site)
    if node.role in (Role.WHILE, Role.LOOP_CONDITION):
        if handover.is_bare and (depth := _nesting(site)) > _MAX_BARE_NESTING:
            cause = f"In a bare graph, tf2onnx fails on a loop that is nested {depth} deep."
            return Obstacle(site, f"{cause} {_AS_SAVED_MODEL}")
    elif node.role is Role.TABLE:
        if {node.attrs.get("key_dtype"), node.attrs.get("value_dtype")} != {"string", "int64"}:
            cause = "tf2onnx takes only tables from string to int64, or back."
            return Obstacle(site, f"{cause} Use tf.gather, or look up outside the model.")
    elif node.role is Role.CONSTANT:
        if node.attrs.get("dtype") == "string" and not _is_text(handover, site):
            cause = "ONNX's strings are UTF-8, and this constant holds other bytes."
            return Obstacle(site, f"{cause} Keep them as uint8.")
    elif node.role is Role.COMPUTE and node.op not in (*_REWRITTEN, *_IN_PATTERNS):
        return python_call(site) or _computing(handover, site)
    return None


def _computing(handover: Handover, site: Site) -> Obstacle | None:
    node, table = site.node, tables()["onnx"]
    if changes_variable(node):
        cause = "tf2onnx freezes every variable, and this node changes one."
        return Obstacle(site, f"{cause} Pass the state in as an input, and out as an output.")
    if Trait.USES_ARRAY in node.traits:
        if _is_scanned(site):
            return None
        cause = (
            "tf2onnx converts a TensorArray only where one outermost loop reads an unstacked "
            "tensor, or writes an item in each iteration to be stacked."
        )
        return Obstacle(site, f"{cause} {_AS_SAVED_MODEL}")
    if node.op == "TensorListStack":
        source = handover.source(site)
        if source and source.node.role not in (Role.WHILE, Role.EXIT):
            cause = "tf2onnx can stack a TensorList only as it comes out of a loop."
            return Obstacle(site, f"{cause} Use tf.stack or tf.concat for the other items.")
    since = table["ops"].get(node.op)
    if since is None and node.op in table["contrib"]:
        return Obstacle(
            site,
            f"ONNX itself has no {node.op}. Convert with --extra_opset ai.onnx.contrib:1, and run "
            "with onnxruntime-extensions.",
        )
    if since is None:
        cause = f"tf2onnx has no conversion for {node.op}, though it may still exit with 0."
        return Obstacle(site, f"{cause} {cut_out(node.op)}")
    if since > table["opset"]:
        return Obstacle(site, f"{node.op} needs a later opset. Convert with --opset {since}.")
    return None


def _nesting(site: Site) -> int:
    """How many loops and functional conditionals it is in, or is."""
    return sum(
        body.schedule.frame_of[node.name].depth + (node.role in (Role.WHILE, *BRANCHING))
        for body, node in site.outwards()
    )


def _is_text(handover: Handover, site: Site) -> bool:
    value = handover.types.fact(site.path).value if site.path in handover.types else None
    items = () if value is None else value.flat
    return all(it.decode(errors="replace").encode() == it for it in items)


def _is_scanned(site: Site) -> bool:
    """Whether this use of a TensorArray fits the pattern that becomes an ONNX Loop."""
    body, node = site
    depth, readers = body.schedule.frame_of[node.name].depth, body.graph.consumers[node.name]
    flow = body.graph.nodes.get(node.inputs[-1].node) if node.inputs else None
    is_after_loop = depth == 0 and flow is not None and flow.role is Role.EXIT
    match node.op:
        case "TensorArrayScatterV3":
            return depth == 0 and any(it.role is Role.ENTER for it in readers)
        case "TensorArrayReadV3":
            return is_after_loop or (depth == 1 and flow is not None and flow.role is Role.ENTER)
        case "TensorArrayWriteV3":
            return depth == 1 and any(it.role is Role.NEXT_ITERATION for it in readers)
        case "TensorArraySizeV3":
            return is_after_loop and all(it.op == "Range" for it in readers)
        case "TensorArrayGatherV3":
            return is_after_loop
    return False


ONNX = Target(
    "ONNX",
    "tf2onnx {version} at opset {opset}",
    "ops, loops, TensorLists, variables and tables",
    "dtypes, attributes, and whether a runtime accepts the result",
    Pruning(folds=True, drops=("Assert", "PrintV2", *_DROPPED)),
    _obstacles,
)
