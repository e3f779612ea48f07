"""TensorFlow runs cuDNN's layers only on a GPU, so they are held to Keras's own on a CPU."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from keras.src.backend.tensorflow import rnn as keras_rnn
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.keras.layers.legacy_rnn import rnn_cell_impl as cells

from tests.ops.harness import model_of, run_op
from tests.oracle.harness import assert_same, draw, seeded

pytestmark = pytest.mark.filterwarnings("ignore:::(tensorflow|keras)")

X = draw(seeded("steps"), (3, 5, 2), low=-1, high=1)
LENGTHS = np.int32([5, 2, 3])
MASK = np.arange(5) < LENGTHS[:, None]
UNITS = 4
LAYERS = {
    "lstm": (layers.LSTM, {}, [0, 1, 2, 3]),
    "gru": (layers.GRU, {}, [1, 0, 2]),
    "rnn_tanh": (layers.SimpleRNN, {}, [0]),
    "rnn_relu": (layers.SimpleRNN, {"activation": "relu"}, [0]),
}


@pytest.fixture(autouse=True)
def _same_weights():
    keras.utils.set_random_seed(0)


def gates(weights, order):
    parts = np.split(np.asarray(weights), len(order), axis=-1)
    return [parts[index].T for index in order]


@pytest.mark.parametrize("kind", [layers.LSTM, layers.GRU])
@pytest.mark.parametrize("backwards", [False, True])
def test_the_graph_that_keras_writes_on_a_gpu(kind, backwards, monkeypatch):
    options = {"return_sequences": True, "return_state": True, "go_backwards": backwards}
    layer = kind(UNITS, bias_initializer="normal", zero_output_for_mask=True, **options)
    want = layer(X, mask=MASK)
    monkeypatch.setattr(keras_rnn, "_is_gpu_available", lambda: True)
    monkeypatch.setitem(tf.sysconfig.get_build_info(), "is_cuda_build", True)
    function = tf.function(lambda: layer(X, mask=MASK), autograph=False).get_concrete_function()
    frozen = convert_variables_to_constants_v2(function)
    graph_def = frozen.graph.as_graph_def()
    assert "CudnnRNNV3" in {node.op for node in graph_def.node}
    got = model_of(graph_def).run([tensor.name for tensor in frozen.outputs])
    for ours, theirs in zip(got, want, strict=True):
        assert_same(ours, theirs.numpy())


@pytest.mark.parametrize("mode", LAYERS)
@pytest.mark.parametrize("time_major", [False, True])
def test_two_layers_in_both_directions(mode, time_major):
    kind, options, order = LAYERS[mode]
    start = draw(seeded(mode), (2, 4, 3, UNITS), low=-1, high=1)[: 1 + (mode == "lstm")]
    y, matrices, biases, states = X, [], [], []
    for depth in range(2):
        one = kind(
            UNITS, return_sequences=True, return_state=True, bias_initializer="normal", **options
        )
        both = layers.Bidirectional(one)
        given = [tf.constant(s[2 * depth + side]) for side in range(2) for s in start]
        y, *ends = both(y, initial_state=given, mask=tf.constant(MASK))
        states += ends
        for cell in (both.forward_layer.cell, both.backward_layer.cell):
            matrices += gates(cell.kernel, order) + gates(cell.recurrent_kernel, order)
            for bias in np.asarray(cell.bias) if mode == "gru" else [cell.bias / 2] * 2:
                biases += gates(bias, order)
    attrs = {"rnn_mode": mode, "direction": "bidirectional"}
    packed = run_op("CudnnRNNCanonicalToParams", 2, UNITS, 2, matrices, biases, **attrs)
    x, h, c = X, start[0], start[-1]
    x, h, c = (x.swapaxes(0, 1), h, c) if time_major else (x, h.swapaxes(0, 1), c.swapaxes(0, 1))
    got, *ends = run_op("CudnnRNNV3", x, h, c, packed, LENGTHS, time_major=time_major, **attrs)
    assert_same(got.swapaxes(0, 1) if time_major else got, y.numpy())
    for index, end in enumerate(ends[: len(start)]):
        assert_same(
            end if time_major else end.swapaxes(0, 1), np.stack(states[index :: len(start)])
        )


def test_a_projection():
    cell = cells.LSTMCell(UNITS, num_proj=3, forget_bias=0)
    h, c = np.zeros((3, 3), np.float32), np.zeros((3, UNITS), np.float32)
    state, steps = (tf.constant(c), tf.constant(h)), X.swapaxes(0, 1)
    for step in steps:
        _, state = cell(tf.constant(step), state)
    kernel, bias, projection = cell.get_weights()
    order = [0, 2, 1, 3]
    matrices = [*gates(kernel[:2], order), *gates(kernel[2:], order), projection.T]
    biases = gates(bias / 2, order) * 2
    packed = run_op("CudnnRNNCanonicalToParamsV2", 1, UNITS, 2, matrices, biases, num_proj=3)
    got = run_op("CudnnRNNV3", steps, h[None], c[None], packed, [5] * 3, num_proj=3)
    assert_same(got[1][0], state.h.numpy())
    assert_same(got[2][0], state.c.numpy())
