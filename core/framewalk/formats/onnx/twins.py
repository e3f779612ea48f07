"""ONNX Runtime's own ops, which its quantiser and optimisers write, as ops that onnx can type."""

from onnx import NodeProto

from framewalk.formats.onnx.schemas import schema_of

TWIN_OPSET = 19
_FIRST, _QUANTISED_PAIR = slice(1), slice(0, 4, 3)
_SAME_SHAPE = """
    QuantizeLinear DequantizeLinear QLinearSigmoid QLinearLeakyRelu QLinearSoftmax Gelu FastGelu
    QuickGelu BiasGelu SkipLayerNormalization SkipSimplifiedLayerNormalization
"""
# Each twin, and the inputs that it takes.
_TWINS = {
    **dict.fromkeys(_SAME_SHAPE.split(), ("Identity", _FIRST)),
    "QLinearAdd": ("Add", _QUANTISED_PAIR),
    "QLinearMul": ("Mul", _QUANTISED_PAIR),
    "QGemm": ("Gemm", _QUANTISED_PAIR),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearAveragePool": ("AveragePool", _FIRST),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", _FIRST),
    "FusedConv": ("Conv", slice(2)),
    "FusedGemm": ("Gemm", slice(2)),
    "MatMulIntegerToFloat": ("MatMul", slice(2)),
    "DynamicQuantizeMatMul": ("MatMul", slice(2)),
}


def twin_of(node: NodeProto) -> NodeProto | None:
    """A standard node which, on floats, gives the shape of this one's first output."""
    is_transposed = any(it.name == "channels_last" and it.i for it in node.attribute)
    if node.domain != "com.microsoft" or node.op_type not in _TWINS or is_transposed:
        return None
    kind, taken = _TWINS[node.op_type]
    shared = schema_of("", kind, TWIN_OPSET).attributes
    twin = NodeProto()
    twin.CopyFrom(node)
    twin.op_type, twin.domain = kind, ""
    for place in reversed([at for at, it in enumerate(node.attribute) if it.name not in shared]):
        del twin.attribute[place]
    kept = range(len(node.input))[taken]
    for place in reversed([at for at in range(len(node.input)) if at not in kept]):
        del twin.input[place]
    del twin.output[1:]
    return twin
