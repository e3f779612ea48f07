"""For TensorFlow only: what the checks know of particular ops, by their names."""

import re
from itertools import pairwise

from framewalk.analysis.problems.indices import INDEXING_OPS, index_fault
from framewalk.analysis.problems.loops import Loops
from framewalk.analysis.problems.problem import Kind
from framewalk.analysis.reading import fact_of
from framewalk.formats.graph_defs import proto_of
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.inference import Types
from framewalk.ops.state.handles import handle_of

_WRITES = re.compile(r"TensorArray(Write|Scatter|Split)V\d|TensorList(SetItem|PushBack)")
# These use an infinity as a bound, a mask or padding.
_BOUNDING = re.compile(
    r"Select|SelectV2|Maximum|Minimum|ClipByValue|Fill|PadV2|(Less|Greater)(Equal)?|(Not)?Equal"
    r"|.*NonMaxSuppression.*"
)
# The attribute in which each op says what its resource holds.
_HELD_DTYPE = {
    **dict.fromkeys(("TensorArrayReadV3", "TensorArrayGatherV3", "TensorArrayConcatV3"), "dtype"),
    **dict.fromkeys(("TensorArrayWriteV3", "TensorArrayScatterV3", "TensorArraySplitV3"), "T"),
    **dict.fromkeys(("ReadVariableOp", "AssignVariableOp", "ResourceGather"), "dtype"),
    "StackPushV2": "T",
    "StackPopV2": "elem_type",
}


def _op(node: Node) -> str:
    """Another format may use the same name for another op."""
    return node.op if node.dialect is TENSORFLOW else ""


def value_fault(site: Site, types: Types, loops: Loops) -> tuple[Kind, str] | None:
    """An index out of range, or a resource that holds another dtype."""
    node, op = site.node, _op(site.node)
    if op in INDEXING_OPS and (message := index_fault(site, types, loops)):
        return "index-out-of-range", message
    if op in _HELD_DTYPE and node.inputs:
        held = handle_of(fact_of(types, site.body, node.inputs[0])).dtype
        stated = node.attrs.get(_HELD_DTYPE[op])
        if held not in (None, stated):
            message = f"It works on {stated}, but {node.inputs[0]} holds {held}."
            return "dtype-conflict", f"{message} Give both one dtype."
    return None


def failure_kind(node: Node, message: str) -> tuple[Kind, str] | None:
    """With advice, for the ops whose failures have a kind of their own."""
    if is_bitcast(node):
        return "invalid-bitcast", "Reshape the input, or use a Cast."
    if _op(node) in ("StridedSlice", "Slice") and "out" in message:
        return "index-out-of-range", "Check the index."
    return None


def is_bitcast(node: Node) -> bool:
    return _op(node) == "Bitcast"


def returns_its_write(node: Node) -> bool:
    return _WRITES.fullmatch(_op(node)) is not None


def takes_a_bound(node: Node) -> bool:
    return _BOUNDING.fullmatch(_op(node)) is not None


def lists_control_first(node: Node) -> bool:
    if not node.control_inputs or node.dialect is not TENSORFLOW:
        return False
    return any(a[:1] == "^" and b[:1] != "^" for a, b in pairwise(proto_of(node).input))


def frozen_ref_remedy(node: Node) -> str:
    if _op(node).startswith("Ref"):
        return f"Change the op to {node.op.removeprefix('Ref')}."
    return "Freeze a graph that was built for inference, without its updates."
