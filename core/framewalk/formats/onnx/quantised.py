"""ONNX states a tensor's scale and zero point only as inputs of the ops that make and read it."""

from collections.abc import Sequence

import numpy as np

from framewalk import dtypes
from framewalk.errors import FramewalkError
from framewalk.formats.onnx.nodes import OnnxNode
from framewalk.formats.onnx.scope import Readable, Scope
from framewalk.graph.quantisation import Quantisation

_OUTPUT = -1
_UNARY = {0: 1, _OUTPUT: 3}
_BINARY = {0: 1, 3: 4, _OUTPUT: 6}
# For each quantised input and the output, the place of its scale. Its zero point comes next.
_SCALES = {
    "QuantizeLinear": {_OUTPUT: 1},
    "DequantizeLinear": {0: 1},
    "QLinearConcat": {_OUTPUT: 0},
    "QLinearWhere": {1: 2, 4: 5, _OUTPUT: 7},
    "QGemm": {0: 1, 3: 4, _OUTPUT: 7},
    **dict.fromkeys(["QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"], _BINARY),
    **dict.fromkeys(["QLinearSigmoid", "QLinearLeakyRelu", "QLinearSoftmax"], _UNARY),
    **dict.fromkeys(["QLinearAveragePool", "QLinearGlobalAveragePool"], _UNARY),
}


def note_quantisation(scope: Scope, node: OnnxNode, inputs: Sequence[Readable | None]) -> None:
    """On the tensors around a node, where its scales are constants."""
    for place, at in _SCALES.get(node.source.op_type, {}).items():
        given = [*inputs, *[None] * (at + 2)]
        tensor = scope.edge(node.stated_outputs[0].name) if place < 0 else given[place]
        maker = tensor and scope.by_name.get(tensor.ref.node)
        if not tensor or not maker or not dtypes.is_integer(tensor.kind.dtype):
            continue
        if tensor.ref.port < len(maker.kinds) and not maker.quantisation(tensor.ref.port):
            stated = list(maker.stated_outputs)
            found = _quantisation(scope, node, tensor, given[at], given[at + 1])
            stated[tensor.ref.port] = stated[tensor.ref.port]._replace(quantisation=found)
            maker.stated_outputs = tuple(stated)


def _quantisation(
    scope: Scope, node: OnnxNode, tensor: Readable, scale: Readable | None, zero: Readable | None
) -> Quantisation | None:
    if not scale or not scale.constant or (zero and not zero.constant):
        return None
    if node.attrs.get("block_size") or len(scale.constant.shape) > 1:
        return None
    try:
        scales = scale.constant.array.astype(np.float32).ravel()
        zeros = zero.constant.array if zero and zero.constant else np.zeros(1)
        zeros = np.broadcast_to(zeros.astype(np.int64).ravel(), scales.shape)
    except (FramewalkError, ValueError, TypeError):
        return None  # it fails when it runs
    axis = 0 if scales.size == 1 else _axis(scope, node, tensor)
    return None if axis is None or not scales.size else Quantisation(scales, zeros, axis)


def _axis(scope: Scope, node: OnnxNode, tensor: Readable) -> int | None:
    axis: object
    match node.source.op_type:
        case "QLinearConv":
            axis = 0
        case "QGemm":
            axis = 0 if node.attrs.get("transB") else 1
        case "QLinearMatMul":
            axis = -1 if tensor.constant else None
        case _:
            axis = node.attrs.get("axis", 1)
    if not isinstance(axis, int) or axis >= 0:
        return axis if isinstance(axis, int) else None
    name = scope.by_name[tensor.ref.node].stated_outputs[tensor.ref.port].name
    shape = tensor.constant.shape if tensor.constant else scope.stated(name)[1]
    return axis + len(shape) if shape and axis >= -len(shape) else None
