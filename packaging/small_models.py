"""Writes a model of y = -x into the current folder, for each runtime that is installed."""

from importlib.util import find_spec
from pathlib import Path

SIZE = 2


def tflite_model() -> bytes:
    import flatbuffers
    from ai_edge_litert import schema_py_generated as schema

    def table(kind: str, **fields: object) -> object:
        made = getattr(schema, f"{kind}T")()
        vars(made).update(fields)
        return made

    tensors = [table("Tensor", name=name, shape=[SIZE]) for name in "xy"]
    ends = {"inputs": [0], "outputs": [1]}
    graph = table("SubGraph", tensors=tensors, operators=[table("Operator", **ends)], **ends)
    neg = schema.BuiltinOperator.NEG
    codes = [table("OperatorCode", builtinCode=neg, deprecatedBuiltinCode=neg)]
    model = table(
        "Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=[table("Buffer")]
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def onnx_model() -> bytes:
    from onnx import TensorProto, helper

    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [SIZE]) for name in "xy")
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "negate", [x], [y])
    opsets = [helper.make_opsetid("", 17)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


if __name__ == "__main__":
    if find_spec("ai_edge_litert"):
        Path("negate.tflite").write_bytes(tflite_model())
    if find_spec("onnxruntime"):
        Path("negate.onnx").write_bytes(onnx_model())
