"""Small ONNX models, in the onnx package's text form."""

import numpy as np
import onnx
import onnx.parser

X = np.array([[1, -2, 3], [4, 5, -6]], np.float32)


def model_of(text, opset=18, **domains):
    imports = {"": opset} | {name.replace("_", "."): it for name, it in domains.items()}
    listed = ", ".join(f'"{name}": {version}' for name, version in imports.items())
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{listed}]>\n{text}")
    for node in model.graph.node:  # an older parser has no way to leave an input out
        node.input[:] = ["" if name == "_" else name for name in node.input]
    return model


def write(folder, model):
    path = folder / "model.onnx"
    path.write_bytes((model_of(model) if isinstance(model, str) else model).SerializeToString())
    return path


def named(model):
    """Each node as its first output in capitals."""

    def name_all(nodes):
        for node in nodes:
            node.name = node.output[0].upper()
            for attribute in node.attribute:
                name_all(attribute.g.node)

    for holder in (model.graph, *model.functions):
        name_all(holder.node)
    return model


DENSE = """
main (float[batch, 3] x) => (float[batch, 2] y) <float[3, 2] w = {1, 2, 3, 4, 5, 6}> {
    product = MatMul(x, w)
    positive = Relu(product)
    y = Sqrt(positive)
}"""

# The branch within the loop reads `x` and `gain` from two graphs out.
LOOP = """
main (float[batch, 3] x, int64 n) => (float[batch, 3] total, float[?, batch, 3] trail)
    <float gain = {2}, int64 two = {2}, bool yes = {1}> {
    total, trail = Loop(n, yes, x) <body = step (int64 i, bool on, float[2, 3] sum)
        => (bool still, float[2, 3] next, float[2, 3] item) {
        early = Less(i, two)
        next = If(early) <
            then_branch = grow () => (float[2, 3] grown) { grown = Mul(sum, gain) },
            else_branch = shift () => (float[2, 3] shifted) { shifted = Add(sum, x) }>
        still = Identity(on)
        item = Neg(next)
    }>
}"""

SCAN = """
main (float[2, 3] x) => (float[2] total, float[2, 3] trail) <float[2] zero = {0, 0}> {
    total, trail = Scan(zero, x) <
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = step (float[2] sum, float[2] column) => (float[2] next, float[2] item) {
            next = Add(sum, column)
            item = Mul(next, column)
        }>
}"""

SEQUENCES = """
main (float[2, 3] x) => (float[?, ?] y, int64 count) <int64 first = {0}> {
    rows = SplitToSequence <keepdims = 0> (x)
    row = SequenceAt(rows, first)
    more = SequenceInsert(rows, row)
    fewer = SequenceErase(more, first)
    mapped = SequenceMap(fewer, row) <body = each (float[3] a, float[3] b) => (float[3] c) {
        c = Add(a, b)
    }>
    y = ConcatFromSequence <axis = 1, new_axis = 1> (mapped)
    count = SequenceLength(more)
}"""

FUNCTIONS = """
main (float[2, 3] x) => (float[2, 3] y, float[2, 3] z) {
    y = local.Twice <slope = 0.5> (x)
    z = local.Leak(x)
}
<domain: "local", opset_import: ["": 18, "local": 1]>
Twice <slope> (a) => (c) {
    b = local.Leak <slope: float = @slope> (a)
    c = local.Leak <slope: float = @slope> (b)
}
<domain: "local", opset_import: ["": 18]>
Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu <alpha: float = @slope> (a) }
"""

QUANTISED = """
main (float[2, 3] x) => (float[2, 2] y) <
    float scale = {0.03125}, int8 zero = {3}, int8[3, 2] w = {1, 2, 3, 4, 5, 6},
    float[2] scales = {0.5, 0.25}, int8[2] zeros = {0, 0}> {
    q = QuantizeLinear(x, scale, zero)
    real = DequantizeLinear(q, scale, zero)
    weights = DequantizeLinear <axis = -1> (w, scales, zeros)
    y = MatMul(real, weights)
}"""

HEADS = """
main (float[batch, length, 6] x) => (float[?, ?, ?, ?] y)
    <int64[1] start = {0}, int64[1] end = {2}, int64[2] rest = {2, -1}> {
    shape = Shape(x)
    outer = Slice(shape, start, end)
    target = Concat <axis = 0> (outer, rest)
    heads = Reshape(x, target)
    y = Transpose <perm = [0, 2, 1, 3]> (heads)
}"""


def all_models():
    texts = (DENSE, LOOP, SCAN, SEQUENCES, FUNCTIONS, QUANTISED, HEADS)
    return [named(model_of(text, local=1)) for text in texts]
