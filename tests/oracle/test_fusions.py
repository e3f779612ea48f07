"""What Grappler writes with oneDNN on, which TensorFlow decides once, as it starts."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from framewalk.schemas import message_class
from tests.ops.harness import model_of
from tests.oracle.exports import assert_results, optimised
from tests.oracle.harness import check_op, draw, seeded


def some(*shape):
    return draw(seeded(shape), shape, low=-1, high=1)


def biased(x):
    return tf.nn.bias_add(x, some(x.shape[-1]))


def convolved(x):
    return tf.nn.conv2d(x, some(3, 3, 4, 4), 1, "SAME")


def convolved_3d(x, padding="SAME"):
    return biased(tf.nn.conv3d(x, some(2, 2, 2, 3, 3), [1] * 5, padding))


def normalised(x):
    statistics = [*some(3, 4), some(4) + 2]
    return tf.compat.v1.nn.fused_batch_norm(x, *statistics, is_training=False)[0]


def instance_normalised(x, axes, shape):
    mean = tf.reduce_mean(x, axes, keepdims=True)
    variance = tf.reduce_mean(tf.math.squared_difference(x, mean), axes, keepdims=True)
    factor = tf.math.rsqrt(variance + 0.01) * some(*shape)
    return x * factor + (some(*shape) * 2 - mean * factor)


def swish(x):
    return x * tf.sigmoid(x)


def mish(x):
    return x * tf.tanh(tf.nn.softplus(x))


def attention(x):
    return tf.matmul(x, tf.sin(x), adjoint_b=True) * 0.5 + some(2, 1, 6, 6)


IMAGES, VOLUMES, MATRIX = some(2, 6, 6, 4), some(2, 4, 4, 4, 3), some(3, 4)
MARGINS = [[0, 0], [1, 1], [1, 0], [0, 2], [0, 0]]

# Each is named for the op that it must become, and for any step that is fused into that.
CASES = {
    "_MklSwish": (lambda x: swish(normalised(x) + x), IMAGES),
    "_MklFusedMish": (lambda x: mish(normalised(x) + x), IMAGES),
    "_FusedConv2D _MklSwish": (lambda x: swish(biased(convolved(x))), IMAGES),
    "_FusedConv2D Mish": (lambda x: mish(normalised(convolved(x))), IMAGES),
    "_FusedConv3D LeakyRelu": (lambda x: tf.nn.leaky_relu(convolved_3d(x), 0.3), VOLUMES),
    "_FusedConv3D": (lambda x: convolved_3d(tf.pad(x, MARGINS), "VALID"), VOLUMES),
    "_FusedMatMul Add": (lambda x: biased(x @ some(4, 4)) + x, MATRIX),
    "_FusedBatchNormEx": (lambda x: tf.nn.relu(normalised(x)), IMAGES),
    "_MklFusedBatchMatMulV2 Add": (attention, IMAGES),
    "_MklFusedInstanceNorm": (lambda x: instance_normalised(x, [2, 3], (1, 6, 1, 1)), IMAGES),
    "_MklFusedInstanceNorm LeakyRelu": (
        lambda x: tf.nn.leaky_relu(instance_normalised(x, [1, 2, 3], (3,)), 0.3),
        VOLUMES,
    ),
    "_TensorToHashBucketFast": (
        lambda x: tf.strings.to_hash_bucket_fast(tf.as_string(x), 1000),
        np.int64([-7, 0, 2**40]),
    ),
}


def write_optimised(folder):
    for name, (function, x) in CASES.items():
        traced = tf.function(lambda x, f=function: tf.identity(f(x), "y"), autograph=False)
        concrete = traced.get_concrete_function(tf.TensorSpec(x.shape, x.dtype, "x"))
        graph_def = convert_variables_to_constants_v2(concrete).graph.as_graph_def()
        Path(folder, name).write_bytes(optimised(graph_def, ["y"]).SerializeToString())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fusions")
    command = [sys.executable, "-m", "tests.oracle.test_fusions", folder]
    settings = os.environ | {"TF_ENABLE_ONEDNN_OPTS": "1"}
    subprocess.run(command, env=settings, cwd=Path(__file__).parents[2], check=True)
    return folder


@pytest.mark.parametrize("name", CASES)
def test_a_fusion_gives_what_its_parts_gave(name, folder):
    (function, x), (op, *steps) = CASES[name], name.split()
    graph_def = message_class("GraphDef").FromString((folder / name).read_bytes())
    (fused,) = [node for node in graph_def.node if node.op == op]
    assert not steps or steps[0].encode() in fused.attr["fused_ops"].list.s
    assert_results(model_of(graph_def), ["y:0"], {"x:0": x}, [function(tf.constant(x)).numpy()])


@pytest.mark.parametrize("index", [-1, 0, 1, 7])
def test_a_lowered_case(index):
    def choose(x, index):
        return tf.switch_case(index, [lambda: x + 1, lambda: x * 2, lambda: -x])

    specs = tf.TensorSpec(MATRIX.shape, name="x"), tf.TensorSpec([], tf.int32, "i")
    traced = tf.function(lambda x, i: tf.identity(choose(x, i), "y")).get_concrete_function(*specs)
    graph_def = optimised(traced.graph.as_graph_def(), ["y"])
    assert "_SwitchN" in {node.op for node in graph_def.node}
    want = choose(MATRIX, tf.constant(index))
    assert_results(model_of(graph_def), ["y:0"], {"x:0": MATRIX, "i:0": np.int32(index)}, [want])


def test_layer_norm():
    check_op("_MklLayerNorm", IMAGES[0], *some(2, 4), epsilon=0.01)


if __name__ == "__main__":
    write_optimised(sys.argv[1])
