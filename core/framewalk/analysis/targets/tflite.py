"""For TensorFlow only: what the TensorFlow Lite converter refuses, with its default settings."""

import math
from collections.abc import Iterator

from framewalk.analysis.reading import scalar_of
from framewalk.analysis.targets.handover import Handover, Pruning
from framewalk.analysis.targets.target import (
    Obstacle,
    Target,
    cut_out,
    python_call,
    tables,
    unfrozen_variable,
)
from framewalk.analysis.targets.tflite_lists import list_obstacle
from framewalk.graph.calls import Site
from framewalk.graph.traits import Role, Trait
from framewalk.wording import listed

_FLEX = (
    "converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, "
    "tf.lite.OpsSet.SELECT_TF_OPS]"
)
# These take a resource, so a one-op graph cannot try them.
_ON_VARIABLES = (
    "ReadVariableOp",
    "AssignVariableOp",
    "AssignAddVariableOp",
    "AssignSubVariableOp",
    "ResourceGather",
    "VariableShape",
)
_ON_TABLES = ("LookupTableFindV2", "LookupTableSizeV2", "LookupTableImportV2")
_TABLE_DTYPES = {"string", "int64"}


def _obstacles(handover: Handover) -> Iterator[Obstacle]:
    for site, key, parts in handover.composite_outputs():
        yield Obstacle(
            site,
            f"The output {key} is ragged or sparse, and the converter takes only dense ones. "
            f"Return a dense tensor, or return its parts ({listed(parts)}) as separate outputs.",
        )
    yield from filter(None, (_obstacle(handover, site) for site in handover.sites))


def _obstacle(handover: Handover, site: Site) -> Obstacle | None:
    node = site.node
    if node.role is Role.VARIABLE and handover.is_bare:
        return unfrozen_variable(site)
    if node.role is Role.CASE and len(handover.live_callees(site)) > 1:
        return Obstacle(site, "TensorFlow Lite has no Case, even with Flex. Use nested tf.cond.")
    if node.role is Role.TABLE:
        found = {node.attrs.get("key_dtype"), node.attrs.get("value_dtype")}
        if node.op == "HashTableV2" and found == _TABLE_DTYPES:
            return None
        return _foreign(site, "Built-in tables are constant, and map string to int64 or back")
    if node.role is not Role.COMPUTE or node.op in (*_ON_VARIABLES, *_ON_TABLES):
        return None
    if Trait.COPIES in node.traits or _is_in_gelu(handover, site):
        return None
    if "TensorList" in node.op:
        if found_list := list_obstacle(handover, site):
            cause, cure = found_list
            lowering = "converter._experimental_lower_tensor_list_ops = False"
            message = f"{cause}. {cure} Otherwise it needs Flex: set {_FLEX} and {lowering}."
            return Obstacle(site, message, "needs-flex")
        return None
    return python_call(site) or _by_table(site)


def _is_in_gelu(handover: Handover, site: Site) -> bool:
    """The converter fuses the error function of x / √2 into its GELU."""
    scaling = handover.source(site) if site.node.op in ("Erf", "Erfc") else None
    if scaling is None or scaling.node.op not in ("Mul", "RealDiv"):
        return False
    wanted = math.sqrt(0.5 if scaling.node.op == "Mul" else 2)
    factors = map(scalar_of, handover.inputs(scaling))
    return any(
        isinstance(it, float) and math.isclose(abs(it), wanted, rel_tol=1e-3) for it in factors
    )


def _by_table(site: Site) -> Obstacle | None:
    node, table = site.node, tables()["tflite"]
    if node.signature is None:
        return Obstacle(
            site,
            f"{node.op} is not one of TensorFlow's own ops. Import its package before converting, "
            "and link its kernel with Flex or as a custom op, or do this step outside the model.",
        )
    if not (entry := table["ops"].get(node.op)):
        if not _is_covered(node.op):
            doubt = f"Framewalk's table does not cover {node.op}, and Flex does not list it."
            return Obstacle(site, f"{doubt} Try the converter.", "untested")
        return _foreign(site, f"TensorFlow Lite has no built-in {node.op}")
    dtype, built_in = node.attrs.get(entry["by"], ""), entry["built in"].split()
    if not entry["by"] or dtype in built_in:
        return None
    cause = f"TensorFlow Lite has {node.op} for {listed(built_in, len(built_in))}, but not {dtype}"
    cure = "Cast to one of those."
    if dtype in entry.get("fails", "").split():
        return Obstacle(site, f"{cause}. {cure}")
    if dtype in entry.get("foreign", "").split():
        return _foreign(site, cause, cure)
    return Obstacle(site, f"Framewalk's table does not cover {node.op} for {dtype}.", "untested")


def _is_covered(op: str) -> bool:
    """The converter has a path of its own for XLA's ops."""
    table = tables()["tflite"]
    lists = table["tried"], table["flex"], tables()["serving"]["no kernel"]
    return not op.startswith("Xla") and any(op in each for each in lists)


def _foreign(site: Site, cause: str, cure: str = "") -> Obstacle:
    op = site.node.op
    if op in tables()["tflite"]["flex"]:
        if op.startswith("TensorArray"):
            cure = "In TensorFlow 2 it would be a TensorList, which can convert without."
        message = f"{cause}, so it needs Flex: set {_FLEX}, and link the Flex delegate. {cure}"
        return Obstacle(site, message.strip(), "needs-flex")
    return Obstacle(
        site,
        f"{cause}, and Flex does not list it. {cure or cut_out(op)} To supply a kernel of your "
        "own, set converter.allow_custom_ops = True.",
    )


TFLITE = Target(
    "TensorFlow Lite",
    "the TensorFlow Lite converter {version}",
    "ops, dtypes, TensorLists, variables, tables and ragged outputs",
    "ranks, attributes and quantisation",
    Pruning(folds=True, drops=("Assert",)),
    _obstacles,
)
