"""Small networks in two formats, with one thing to break in the second."""

import numpy as np
import pytest

from framewalk import GraphBuilder
from tests.formats import tfjs_samples
from tests.formats.tflite_samples import Sample

RNG = np.random.default_rng(0)
FILTER = RNG.normal(0, 0.4, (3, 3, 2, 4)).astype(np.float32)
WEIGHTS = RNG.normal(0, 0.25, (3, 16, 16)).astype(np.float32)
IMAGE = RNG.normal(size=(1, 9, 8, 2)).astype(np.float32).cumsum(1)
ROWS = RNG.normal(size=(8, 16)).astype(np.float32)
LAYERS = ("first", "second", "third")


def written(g, folder):
    g.write(folder / "source.pb")
    return folder / "source.pb"


def write_onnx(folder, text, **constants):
    """Its nodes are named n0, n1 and so on, so that only values can pair them."""
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    from tests.formats import onnx_samples

    model = onnx_samples.model_of(text, com_microsoft=1)
    graphs = [model.graph, *(it.g for node in model.graph.node for it in node.attribute)]
    for number, node in enumerate(node for graph in graphs for node in graph.node):
        node.name = f"n{number}"
    arrays = (onnx.numpy_helper.from_array(np.asarray(it), name) for name, it in constants.items())
    model.graph.initializer.extend(arrays)
    return onnx_samples.write(folder, model)


def convolution(folder):
    g = GraphBuilder()
    x = g.placeholder("float32", IMAGE.shape, name="x")
    edges = g.op("Conv2D", x, FILTER, strides=[1] * 4, padding="SAME", name="conv")
    gate = g.op("Sigmoid", g.op("Relu", edges, name="relu") - 0.5, name="gate")
    g.op("Tanh", g.op("Mul", gate, edges, name="gated"), name="out")
    return written(g, folder)


def channels_first(folder, *changes, filters=FILTER):
    text = """main (float[1, 2, 9, 8] image) => (float[1, 4, 9, 8] y) <float half = {0.5}> {
        a = Conv <pads = [1, 1, 1, 1]> (image, w)
        b = Relu(a)
        c = Sub(b, half)
        d = Sigmoid(c)
        e = Mul(d, a)
        y = Tanh(e)
    }"""
    return write_onnx(folder, text.replace(*changes or ("", "")), w=filters.transpose(3, 2, 0, 1))


def recurrence(folder, turns=5):
    g = GraphBuilder()

    def turn(i, state):
        return i + 1, g.op("Tanh", g.op("MatMul", state, WEIGHTS[0]) + 0.25, name="squash")

    start = g.placeholder("float32", ROWS.shape, name="x")
    g.op("Exp", g.while_loop(lambda i, _: i < turns, turn, [0, start], name="loop")[1], name="out")
    return written(g, folder)


def onnx_recurrence(folder, squash="Tanh", turns=5):
    text = f"""main (float[8, 16] x) => (float[8, 16] y) <int64 n = {{{turns}}}> {{
        last = Loop(n, "", x) <body = turn (int64 i, bool go, float[8, 16] state)
            => (bool more, float[8, 16] next) {{
            mixed = Gemm(state, w, bias)
            next = {squash}(mixed)
            more = Identity(go)
        }}>
        y = Exp(last)
    }}"""
    return write_onnx(folder, text, w=WEIGHTS[0], bias=np.float32([0.25]))


def dense(folder, names=LAYERS, weights=WEIGHTS):
    g = GraphBuilder()
    x = g.placeholder("float32", ROWS.shape, name="x")
    for name, matrix in zip(names, weights, strict=True):
        x = g.op("Relu", g.op("MatMul", x, matrix, name=f"{name}_product"), name=name)
    g.op("Identity", x, name="out")
    return written(g, folder)


def dense_values(weights=WEIGHTS):
    values = [ROWS]
    for matrix in weights:
        values.append(np.maximum(values[-1] @ matrix, 0))
    return dict(zip(("x", *LAYERS), values, strict=True))


def int8_dense(folder, weights=WEIGHTS, **factors):
    """Calibrated on ROWS. A factor widens or narrows the range of the tensor that it names."""
    pytest.importorskip("ai_edge_litert")
    main = Sample().main

    def scaled(values, name=""):
        scale = np.abs(values).max() / 127 * factors.get(name, 1)
        return scale, {"scale": np.float32([scale]), "zero_point": np.int64([0])}

    values = dense_values(weights)
    x = main.input("x", ROWS.shape, "int8", quantization=scaled(ROWS, "x")[1])
    for name, matrix in zip(LAYERS, weights, strict=True):
        scale, stated = scaled(matrix)
        rows = main.constant(f"{name}_w", np.rint(matrix.T / scale), "int8", quantization=stated)
        output = name, ROWS.shape, "int8"
        x = main.op("FULLY_CONNECTED", [x, rows, None], output, fused_activation_function="RELU")
        main.record["tensors"][-1]["quantization"] = scaled(values[name], name)[1]
    return main.returns(x).write(folder)


def tfjs_dense(folder, stored):
    nodes, weights, x = [tfjs_samples.placeholder("x")], [], "x"
    for name, matrix in zip(LAYERS, WEIGHTS, strict=True):
        low, scale = float(matrix.min()), float(np.ptp(matrix)) / 255
        data = matrix if stored == "float16" else np.rint((matrix - low) / scale)
        rule = {"stored": stored, "min": low, "scale": scale}
        weights.append(tfjs_samples.weight(f"{name}_w", (16, 16), data.astype(stored).data, **rule))
        nodes += [
            tfjs_samples.node(f"{name}_m", "MatMul", x, f"{name}_w", T=tfjs_samples.FLOAT),
            tfjs_samples.node(x := f"{name}_r", "Relu", f"{name}_m", T=tfjs_samples.FLOAT),
        ]
    tfjs_samples.write(folder, nodes, weights)
    return folder / "model.json"
