"""The warnings about serving, on models that TensorFlow and Keras write."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

import framewalk
from framewalk.analysis import hazards
from framewalk.session import summary_of
from tests.internals import loaded

v1, layers = tf.compat.v1, keras.layers
ROWS = tf.TensorSpec([None, 4], name="x")
IMAGES = tf.TensorSpec([None, 4, 4, 2], name="x")


def exported(folder, model, spec, *, training=False):
    model(tf.zeros([size or 2 for size in spec.shape]))
    function = tf.function(lambda x: model(x, training=training), input_signature=[spec])
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", function)
    archive.write_out(str(folder), verbose=False)
    return framewalk.load(folder)


def saved(folder, function, spec, **tracked):
    module = tf.Module()
    module.tracked = tracked
    module.serve = tf.function(function, input_signature=[spec])
    tf.saved_model.save(module, folder, module.serve)
    return framewalk.load(folder)


def from_graph(folder, graph):
    (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return framewalk.load(folder / "graph.pb")


def kinds(model):
    return sorted(problem.kind for problem in model.check())


def deployment(model):
    inner = loaded(model)
    return hazards.Deployment(inner.file, inner.root, inner.infer())


def noisy():
    return keras.Sequential([layers.Dense(3), layers.BatchNormalization(), layers.Dropout(0.25)])


def test_keras_in_training_mode(tmp_path):
    model = exported(tmp_path, noisy(), ROWS, training=True)
    assert kinds(model) == ["random-output", "training-mode"]
    draw = hazards.random_draws(deployment(model))[0]
    assert draw.dropout.rate == 0.25
    assert "batchnorm/add" in draw.dropout.input.node
    mean, variance = hazards.training_norms(deployment(model))[0].moving_statistics
    assert mean != variance


def test_moments_by_hand(tmp_path):
    def norm(axes):
        return lambda x: tf.nn.batch_normalization(
            x, *tf.nn.moments(x, axes, keepdims=True), 0, 1, 0.1
        )

    assert kinds(saved(tmp_path / "batch", norm([0, 1, 2]), IMAGES)) == ["training-mode"]
    assert kinds(saved(tmp_path / "instance", norm([1, 2]), IMAGES)) == []


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.nn.conv2d(x, tf.ones([1, 1, 4, 4]), 1, "SAME", "NCHW"),
        lambda x: tf.nn.conv3d(x[..., None], tf.ones([1, 1, 1, 4, 4]), [1] * 5, "SAME", "NCDHW"),
        lambda x: tf.nn.conv2d_transpose(x, tf.ones([1, 1, 4, 4]), tf.shape(x), 1, "SAME", "NCHW"),
        lambda x: tf.nn.depthwise_conv2d(x, tf.ones([1, 1, 4, 1]), [1] * 4, "SAME", "NCHW"),
        lambda x: tf.nn.max_pool2d(x, 2, 1, "SAME", "NCHW"),
        lambda x: tf.nn.avg_pool2d(x, 2, 1, "SAME", "NCHW"),
    ],
)
def test_channels_first_fails_on_a_cpu(tmp_path, function):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, IMAGES.shape)
        y = function(x)
    with v1.Session(graph=graph) as session, pytest.raises(tf.errors.OpError, match=r"NH?D?H?WC"):
        session.run(y, {x: np.ones((1, 4, 4, 2))})
    assert "gpu-only-op" in kinds(from_graph(tmp_path, graph))


def test_keras_for_inference(tmp_path):
    norms = [layers.LayerNormalization(), layers.GroupNormalization(2), noisy()]
    assert kinds(exported(tmp_path, keras.Sequential(norms), IMAGES)) == []


def test_noise_from_a_seed_that_moves(tmp_path):
    model = exported(tmp_path / "keras", layers.GaussianNoise(1.0), ROWS, training=True)
    assert kinds(model) == ["random-output"]
    rng = tf.random.Generator.from_seed(1)
    model = saved(tmp_path / "generator", lambda x: x + rng.normal([4]), ROWS, rng=rng)
    assert "random-output" in kinds(model)
    model = saved(tmp_path / "fixed", lambda x: x + tf.random.stateless_normal([4], [1, 2]), ROWS)
    assert kinds(model) == []


@pytest.mark.parametrize("is_lowered", [False, True])
@pytest.mark.parametrize("default", [False, True, None])
def test_behind_a_switch(tmp_path, default, is_lowered, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", not is_lowered)
    with tf.Graph().as_default() as graph:
        x, ones = v1.placeholder(tf.float32, IMAGES.shape), tf.ones(2)
        if default is None:
            flag = v1.placeholder(tf.bool, (), "mode")
        else:
            flag = v1.placeholder_with_default(default, (), "mode")

        def train():
            return tf.nn.dropout(v1.nn.fused_batch_norm(x, ones, ones)[0], 0.5)

        tf.identity(tf.cond(flag, train, lambda: x), "y")
    assert kinds(from_graph(tmp_path, graph)) == ["random-output", "training-mode"] * bool(default)


def test_variables_that_a_server_lacks(tmp_path):
    network = keras.Sequential([keras.Input([4]), layers.Dense(2)])
    model = saved(tmp_path, lambda x: network(x), ROWS, network=network)
    assert kinds(model) == ["unrestored-variable"]
    with v1.Session(graph=tf.Graph()) as session:
        signature = v1.saved_model.load(session, ["serve"], str(tmp_path)).signature_def
        ends = signature["serving_default"]
        with pytest.raises(tf.errors.FailedPreconditionError, match="Could not find variable"):
            session.run(ends.outputs["output_0"].name, {ends.inputs["x"].name: np.ones((1, 4))})


def test_a_tracked_table_is_filled(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
    words = tf.TensorSpec([None], tf.string)
    assert kinds(saved(tmp_path, lambda x: table.lookup(x), words, table=table)) == []


def test_a_pin_inside_a_function(tmp_path):
    def serve(x):
        with tf.device("/GPU:0"):
            return x + 1

    assert kinds(saved(tmp_path, serve, ROWS)) == ["device-pin"]


@pytest.mark.parametrize("batch", [None, 1, 6])
def test_a_fixed_batch(tmp_path, batch):
    network = keras.Sequential([layers.Reshape((2, 2)), layers.LSTM(3), layers.Dense(2)])
    model = exported(tmp_path, network, tf.TensorSpec([batch, 4], name="x"))
    assert kinds(model) == ["fixed-batch"] * (batch == 6)
    if batch == 6:
        (found,) = hazards.fixed_batches(deployment(model))
        readers = {holder.reader.node.op for holder in found.holders if holder.reader}
        assert {"Reshape", "TensorListReserve", "TensorListFromTensor"} <= readers
        assert any(holder.is_state for holder in found.holders)


def test_the_parts_of_ragged_inputs(tmp_path):
    spec = tf.RaggedTensorSpec([None, None, None], tf.float32)
    summary = summary_of(loaded(saved(tmp_path, lambda rows: tf.reduce_sum(rows), spec)))
    (ragged,) = summary["ragged_tensors"]
    assert [ragged["values"], *ragged["row_splits"]] == [it["tensor"] for it in summary["inputs"]]


def test_the_features_of_records(tmp_path):
    features = {
        "age": tf.io.FixedLenFeature([], tf.int64),
        "box": tf.io.FixedLenFeature([2], tf.float32, [0, 0]),
        "tags": tf.io.VarLenFeature(tf.string),
        "words": tf.io.RaggedFeature(tf.string),
    }
    spec = tf.TensorSpec([], tf.string)
    model = saved(tmp_path, lambda x: tf.io.parse_single_example(x, features)["age"], spec)
    (found,) = summary_of(loaded(model))["example_inputs"].values()
    assert [tuple(it.values()) for it in found] == [
        ("age", "int64", (), True),
        ("box", "float32", (2,), False),
        ("tags", "string", (None,), False),
        ("words", "string", (None,), False),
    ]


def test_a_training_graph_is_healthy_and_offers_its_logits(tmp_path):
    with tf.Graph().as_default() as graph:
        x, labels = v1.placeholder(tf.float32, [None, 4]), v1.placeholder(tf.float32, [None, 4])
        first, second = (tf.Variable(tf.random.normal([4, 4])) for _ in range(2))
        logits = tf.add(tf.nn.dropout(x @ first, 0.5) @ second, 1.0, "logits")
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(labels, logits))
        v1.train.AdamOptimizer().minimize(loss)
    model = from_graph(tmp_path, graph)
    assert kinds(model) == []
    assert [it["tensor"] for it in summary_of(loaded(model))["network_outputs"]] == ["logits:0"]
