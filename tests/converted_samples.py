"""Small converted models with awkward names, for the tests of what a user sees."""

import numpy as np
import pytest

INPUT, NARROW, OUTPUT = "serving_default_x:0", "net/twice/Relu;net/twice/add", "PartitionedCall:1"


def write_quantised(path):
    """y = (x + x) + x in int8. The first sum can hold only -32 to 31.75."""
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    import flatbuffers

    def tensor(name, scale):
        quantisation = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        kind = schema.TensorType.INT8
        return schema.TensorT(shape=[1, 4], type=kind, name=name, quantization=quantisation)

    tensors = [tensor(INPUT, 0.5), tensor(NARROW, 0.25), tensor(OUTPUT, 1.0)]
    sums = [
        schema.OperatorT(
            inputs=[place, 0],
            outputs=[place + 1],
            builtinOptionsType=schema.BuiltinOptions.AddOptions,
            builtinOptions=schema.AddOptionsT(),
        )
        for place in range(2)
    ]
    signature = schema.SignatureDefT(
        inputs=[schema.TensorMapT("x", 0)],
        outputs=[schema.TensorMapT("y", 2)],
        signatureKey="serving_default",
    )
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(builtinCode=schema.BuiltinOperator.ADD, version=2)],
        subgraphs=[schema.SubGraphT(tensors, [0], [2], sums, "main")],
        buffers=[schema.BufferT()],
        signatureDefs=[signature],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    return path


_LOOP = """
<ir_version: 8, opset_import: ["": 17]>
doubling (float[2] x, int64 n) => (float[2] out, float[?, 2] trace) {
    [first] "/pre/Neg:0" = Neg(x)
    [second] first = Abs("/pre/Neg:0")
    [loop] last, trace = Loop(n, "", first) <body = turn (int64 i, bool go, float[2] v)
        => (bool more, float[2] doubled, float[2] kept) {
        [pass] more = Identity(go)
        [twice] doubled = Add(v, v)
        [keep] kept = Identity(doubled)
    }>
    [root] out = Sqrt(last)
}
"""


def write_loop(path):
    """Doubles |x| n times. The node `first` negates, but the tensor `first` is the magnitude."""
    pytest.importorskip("onnxruntime")
    from onnx.parser import parse_model

    path.write_bytes(parse_model(_LOOP).SerializeToString())
    return path


def write_external(folder):
    """Clips x at a weight that is in a file of its own."""
    onnx = pytest.importorskip("onnx")
    from onnx.parser import parse_model

    model = parse_model("""<ir_version: 8, opset_import: ["": 17]>
        clipping (float[2] x) => (float[2] y) { [clip] y = Clip(x, "", top) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(6), "top"))
    onnx.save(model, folder / "a.onnx", save_as_external_data=True, location="w", size_threshold=0)
    return folder / "a.onnx"
