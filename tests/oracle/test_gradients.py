"""Gradients from a recording, against TensorFlow's own."""

from fnmatch import fnmatch
from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

import framewalk
from tests.ops.gradient_cases import CASES, CONVENTIONS, assert_slope, op_case
from tests.ops.harness import model_of
from tests.oracle import keras_sweep
from tests.oracle.harness import assert_same, import_graph, run_tensorflow
from tests.oracle.test_programs import tensorflow_program

# TensorFlow cannot run these graphs on a CPU, so only tests/ops checks them.
NOT_RUN = ("Prelu", "FusedDepthwise", "Xla", "_FusedDepthwise", "_FusedMatMul-6", "_FusedMatMul-7")
NOT_RUN += ("SegmentSumV2", "SegmentMaxV2", "SegmentMinV2", "TopK-", "DestroyTemporaryVariable")
NOT_RUN += ("unpacking",)
# TensorFlow's gradient of these is not the slope of its own op, or else fails.
MISTAKEN = {
    "Sign-1": "zero for complex numbers",
    "MulNoNan-1": "lacks a conjugate",
    "Xlogy-0": "lacks a conjugate",
    "MatrixDiagPartV2-0": "takes the padding for an element",
    "FusedBatchNorm-3": "leaves out the mean and the variance that it gives",
    "BlockLSTMV2-0": "has the gates in the first version's order",
    "CropAndResize-1": "treats the nearest pixel as a blend",
    "ImageProjectiveTransformV*": "estimates it by the inverse transform",
    "lists-repeated": "gives some to a row that was overwritten",
    "DebugGradientIdentity-0": "needs TensorFlow's debugger",
    "GatherNd-1": "refuses a lone index",
    "Conv2D-[34]": "has no dilations or groups on a CPU",
    "*RFFT*-[12]": "refuses an input that the op crops",
    "arrays-*": "fails on an imported graph",
}


def tensorflows(case, wrt):
    with import_graph(case.graph_def).as_default() as graph:
        try:
            (found,) = tf.gradients(*map(graph.get_tensor_by_name, ("loss:0", wrt)))
        except LookupError:
            return None
        name = found is not None and tf.convert_to_tensor(found).name
    return run_tensorflow(graph.as_graph_def(), [name], case.feeds)[0] if name else None


@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith(NOT_RUN)])
def test_a_rule_agrees(name):
    """With TensorFlow's gradient, or where it has none, with the slope of TensorFlow's results."""
    case = CASES[name]()
    for wrt, ours in case.gradients().items():
        theirs = None if any(fnmatch(name, it) for it in MISTAKEN) else tensorflows(case, wrt)
        if theirs is not None:
            assert_same(ours, theirs, 1e-7, wrt)
        elif name.startswith(CONVENTIONS):
            assert not ours.any(), wrt
        else:
            loss = partial(run_tensorflow, case.graph_def, ["loss:0"])
            assert_slope(ours, lambda feeds, loss=loss: loss(feeds)[0], case.feeds, wrt)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Maximum", ([1.0, 2.0, np.nan], [1.0, 3.0, 0.0])),
        ("Minimum", ([1.0, 2.0, np.nan], [1.0, 3.0, 0.0])),
        ("Max", ([[1.0, 1.0], [0.0, 2.0]], 1)),
        ("ClipByValue", ([0.0, 1.0, 2.0], 0.0, 1.0)),
        ("Pow", ([0.0, 0.0, -2.0], [2.0, 0.0, 2.0])),
        ("DivNoNan", ([1.0, 0.0], [0.0, 0.0])),
        ("Xlogy", ([0.0, 0.0, 1.0], [0.0, 2.0, 0.0])),
        ("Xdivy", ([0.0, 0.0, 1.0], [0.0, 2.0, 0.0])),
        *[
            (op, ([0.0, -1.0, 6.0],))
            for op in ["Abs", "Sqrt", "Rsqrt", "Log", "Relu", "Relu6", "Elu", "Selu"]
        ],
        ("LeakyRelu", ([0.0, -1.0],)),
    ],
)
def test_ties_and_poles(op, inputs):
    case = op_case(op, *inputs)
    for wrt, ours in case.gradients().items():
        assert_same(ours, tensorflows(case, wrt), name=wrt)


def test_an_op_that_tensorflow_computes_is_named(tmp_path):
    case = CASES["Exp-0"]()
    (tmp_path / "exp.pb").write_bytes(case.graph_def.SerializeToString())
    debugger = framewalk.load(tmp_path / "exp.pb", kernels="tensorflow").debug(["op"], case.feeds)
    debugger.resume()
    with pytest.raises(
        framewalk.FramewalkError, match=r"TensorFlow .* computed this Exp"
    ) as caught:
        debugger.gradient("op", "in0")
    assert caught.value.node == "op"


LAYERS = """Dense EinsumDense Conv1D Conv2DTranspose SeparableConv2D LSTM GRU Bidirectional
    ConvLSTM1D MultiHeadAttention BatchNormalization LayerNormalization GroupNormalization
    UpSampling2D MaxPooling1D PReLU MelSpectrogram"""


@pytest.mark.parametrize("name", LAYERS.split())
def test_keras_layers(name, tmp_path):
    """`python -m tests.oracle.keras_sweep --gradients` tries them all."""
    assert keras_sweep.check(getattr(keras.layers, name), tmp_path, with_gradients=True)


@pytest.mark.parametrize("dialect", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_tensorflows_nested_programs(seed, dialect):
    graph_def, (y, slope) = tensorflow_program(seed, dialect)
    rng = np.random.default_rng(seed)
    feeds = {"x:0": rng.random((rng.integers(1, 4), 3), np.float32), "n:0": rng.integers(4)}
    debugger = model_of(graph_def).debug([y, "Sum"], feeds)
    debugger.resume()
    assert_same(debugger.gradient("Sum", "x"), run_tensorflow(graph_def, [slope], feeds)[0], 1e-3)
