"""Neural network ops: what TensorFlow's CPU cannot check, tricky values, and messages."""

import itertools

import numpy as np
import pytest

from framewalk import FramewalkError
from framewalk.ops.nn import correlation
from tests.internals import loaded
from tests.ops.harness import OpGraph, model_of, run_op

VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}


def ones(*shape):
    return np.ones(shape, np.float32)


def convolve_by_definition(x, weights, stride, dilation):
    height, width, inputs, outputs = weights.shape
    spans = (height - 1) * dilation + 1, (width - 1) * dilation + 1
    patches = np.lib.stride_tricks.sliding_window_view(x, spans, (1, 2))
    patches = patches[:, ::stride, ::stride, :, ::dilation, ::dilation]
    groups = x.shape[3] // inputs
    patches = patches.reshape(*patches.shape[:3], groups, inputs, height, width)
    grouped = weights.reshape(height, width, inputs, groups, -1)
    return np.einsum("nyxgchw,hwcgo->nyxgo", patches, grouped).reshape(*patches.shape[:3], outputs)


@pytest.mark.parametrize("seed", range(30))
def test_grouped_and_dilated_convolution_and_its_transposes(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(correlation, "_PATCH_BYTES", 2 ** rng.integers(14))
    monkeypatch.setattr(correlation, "_RUN_BYTES", 2 ** rng.integers(9))
    groups, inputs, outputs, stride, dilation, height, width = rng.integers(1, 4, 7).tolist()
    x = rng.normal(size=(3, 9, 14, groups * inputs))
    weights = rng.normal(size=(height, width, inputs, groups * outputs))
    attrs = VALID | {"strides": [1, stride, stride, 1], "dilations": [1, dilation, dilation, 1]}
    y = run_op("Conv2D", x, weights, **attrs)
    np.testing.assert_allclose(y, convolve_by_definition(x, weights, stride, dilation), atol=1e-12)
    dy = rng.normal(size=y.shape)
    dx = run_op("Conv2DBackpropInput", x.shape, weights, dy, **attrs)
    dw = run_op("Conv2DBackpropFilter", x, weights.shape, dy, **attrs)
    np.testing.assert_allclose([np.vdot(dx, x), np.vdot(dw, weights)], np.vdot(dy, y))


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("channels", [1, 2])
def test_depthwise_convolution_in_every_small_shape(channels, stride):
    """Axes of size 1 make a view of windows look contiguous when it overlaps itself."""
    rng = np.random.default_rng(0)
    for batch, height, width, rows, columns in itertools.product((1, 2), *[(1, 2, 3)] * 4):
        x = rng.normal(size=(batch, rows + height - 1, columns + width - 1, channels))
        weights = rng.normal(size=(height, width, channels, 1))
        attrs = VALID | {"strides": [1, stride, stride, 1]}
        want = convolve_by_definition(x, weights.swapaxes(2, 3), stride, 1)
        np.testing.assert_allclose(run_op("DepthwiseConv2dNative", x, weights, **attrs), want)


def test_same_padding_is_never_negative():
    x = np.arange(8, dtype=np.float32).reshape(1, 8, 1, 1, 1)
    y = run_op("Conv3D", x, ones(1, 1, 1, 1, 1), strides=[1, 4, 1, 1, 1], padding="SAME")
    assert y.ravel().tolist() == [0, 4]


def test_a_window_that_nearly_fits_gives_an_empty_result():
    assert run_op("Conv2D", ones(1, 2, 4, 1), ones(3, 3, 1, 5), **VALID).shape == (1, 0, 2, 5)


def test_an_average_leaves_the_padding_out_however_large_the_window():
    x = np.float32([1, 2, 6]).reshape(1, 3, 1, 1)
    y = run_op("AvgPool", x, ksize=[1, 2**30, 2**30, 1], strides=[1] * 4, padding="SAME")
    assert y.ravel().tolist() == [3, 3, 3]


def test_a_max_pool_passes_over_nan_but_relu_keeps_it():
    x = np.float32([1, np.nan, -2]).reshape(1, 3, 1, 1)
    assert run_op("MaxPool", x, ksize=[1, 2, 1, 1], **VALID).ravel().tolist() == [1, -2]
    np.testing.assert_array_equal(run_op("Relu", x).ravel(), [1, np.nan, 0])


def test_top_k_takes_the_first_of_equals():
    assert run_op("TopKV2", np.uint8([0, 7, 3, 7]), 3)[1].tolist() == [1, 3, 2]


def test_softmax_does_not_overflow():
    assert run_op("Softmax", [1000.0, 1000.0, -np.inf]).tolist() == [0.5, 0.5, 0]


def inferred(op, shapes, **attrs):
    built = OpGraph(op, [np.float32(0)] * len(shapes), attrs)
    types = loaded(model_of(built.graph_def(dict(enumerate(shapes))))).infer()
    return types["in0:0"].shape, [types[name].shape for name in built.outputs]


def test_a_convolution_keeps_the_symbols_that_it_can():
    shapes = [(None, None, None, 3), (3, 3, 3, 8)]
    (batch, height, _, _), (y,) = inferred("Conv2D", shapes, strides=[1, 1, 2, 1], padding="SAME")
    assert isinstance(batch, str)
    assert y == (batch, height, None, 8)


def test_cudnn_layers_are_typed_though_they_cannot_run():
    shapes = [(7, 2, 3), (2, 2, 5), (2, 2, 5), (400,)]
    _, outputs = inferred("CudnnRNN", shapes, direction="bidirectional")
    assert outputs == [(7, 2, 10), (2, 2, 5), (2, 2, 5), None]


HUGE_PADDING = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *[2**20] * 4, 0, 0]}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Conv2D", (ones(1, 4, 4, 3), ones(1, 1, 2, 1)), VALID, "takes 2 channels.* has 3"),
        ("Conv2D", (ones(1, 2, 9, 1), ones(5, 1, 1, 1)), VALID, "spans 5 .* size 2"),
        ("DepthwiseConv2dNative", (ones(1, 2, 2, 1), ones(0, 1, 1, 1)), VALID, "window is empty"),
        (
            "Conv2D",
            (ones(1, 1, 1, 1), ones(1, 1, 1, 1)),
            HUGE_PADDING | {"strides": [1, 2**21, 2**21, 1]},
            "the limit is",
        ),
        ("BiasAdd", (ones(2, 3), ones(1)), {}, "3 and 1"),
        ("SparseSoftmaxCrossEntropyWithLogits", (ones(1, 3), [-1]), {}, "Label -1 .* 3 classes"),
        (
            "MaxPoolGradWithArgmax",
            (ones(1, 1, 1, 1), ones(1, 1, 1, 1), np.full((1, 1, 1, 1), -1)),
            VALID | {"ksize": [1] * 4},
            "Argmax -1",
        ),
        ("_FusedMatMul", (ones(1, 1), ones(1, 1), [ones(1)]), {"fused_ops": ["Mul"]}, "fusion"),
    ],
)
def test_bad_inputs_are_named(op, inputs, attrs, message):
    with pytest.raises(FramewalkError, match=message):
        run_op(op, *inputs, **attrs)


def test_a_fused_convolution_from_before_targs():
    x, weights = np.ones((1, 2, 2, 1), np.float32), np.ones((1, 1, 1, 2), np.float32)
    attrs = {"strides": [1] * 4, "padding": "SAME", "fused_ops": ["BiasAdd", "Relu"], "num_args": 1}
    graph = OpGraph("_FusedConv2D", [x, weights, [[1.0, -3.0]], []], attrs).graph_def()
    for name in ("TArgs", "num_host_args"):
        del graph.node[-1].attr[name]
    model = model_of(graph)
    assert model.run(["op"], {})[0].tolist() == [[[[2, 0]] * 2] * 2]
    assert model.infer()["op:0"].shape == (1, 2, 2, 2)
    assert [problem for problem in model.check() if problem.node == "op"] == []
