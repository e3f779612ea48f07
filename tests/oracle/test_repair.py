"""Faulty models are made with TensorFlow, repaired, and run by TensorFlow again."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import framewalk
from framewalk import edit
from tests.internals import loaded
from tests.oracle.harness import run_tensorflow

v1 = tf.compat.v1
RNG = np.random.default_rng(0)


def numbers(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def served(folder, key="serving_default", **inputs):
    """As a server does it: the restore op, and then the top-level graph."""
    with v1.Session(graph=tf.Graph()) as session:
        signature = v1.saved_model.loader.load(session, ["serve"], str(folder)).signature_def[key]
        feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
        return session.run({name: it.name for name, it in signature.outputs.items()}, feeds)


def assert_gives(folder, want, **inputs):
    """In every signature, on a server and in Python."""
    python = tf.saved_model.load(str(folder))
    for key, function in python.signatures.items():
        called = function(**{name: tf.constant(it) for name, it in inputs.items()})
        for results in (served(folder, key, **inputs), called):
            (result,) = results.values()
            close(result, want)
    return python


def run_file(path, feeds, fetch="y:0"):
    return run_tensorflow(v1.GraphDef.FromString(path.read_bytes()), [fetch], feeds)[0]


def written(tmp_path, build):
    """A TF1 graph, frozen."""
    with v1.Session(graph=tf.Graph()) as session:
        tf.identity(build(), name="y")
        session.run(v1.global_variables_initializer())
        graph_def = v1.graph_util.convert_variables_to_constants(session, session.graph_def, ["y"])
    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    return framewalk.load(tmp_path / "model.pb")


def exported(tmp_path, function, *specs, owner=None):
    archive = keras.export.ExportArchive()
    archive.track(owner or tf.Module())
    archive.add_endpoint("serve", function, input_signature=list(specs))
    archive.write_out(str(tmp_path / "model"), verbose=False)
    return framewalk.load(tmp_path / "model")


def spec(*shape, name="x", dtype=tf.float32):
    return tf.TensorSpec(shape, dtype, name=name)


def network(shape, *layers):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input(shape), *layers], name="net")
    model.set_weights([np.abs(numbers(*it.shape)) / 2 for it in model.get_weights()])
    return model


def repaired(model, kind, destination, **options):
    assert kind in [problem.kind for problem in model.check()]
    model.edited(repair=kind).save(destination, **options)
    assert kind not in [problem.kind for problem in framewalk.load(destination).check()]
    return destination


@pytest.fixture
def tf1_control_flow():
    v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


@pytest.mark.parametrize("skips_saver", [False, True])
def test_lost_variables_are_restored(tmp_path, skips_saver):
    module, x = tf.Module(), numbers(4, 3)
    module.net = network((3,), keras.layers.Dense(2))
    module.serve = tf.function(lambda x: {"y": module.net(x)}, input_signature=[spec(None, 3)])
    options = tf.saved_model.SaveOptions(experimental_skip_saver=skips_saver)
    tf.saved_model.save(module, str(tmp_path / "model"), module.serve, options)
    model = framewalk.load(tmp_path / "model")
    assert_gives(repaired(model, "unrestored-variable", tmp_path / "out"), module.net(x), x=x)
    assert not (tmp_path / "out" / "fingerprint.pb").exists()


def test_dropout_is_taken_out_of_a_frozen_graph(tmp_path):
    def build():
        return tf.nn.dropout(
            tf.nn.dropout(tf.tanh(v1.placeholder("float32", [None, 4], "x")), 0.5), 0.1
        )

    x, out = numbers(3, 4), repaired(written(tmp_path, build), "random-output", tmp_path / "out.pb")
    close(run_file(out, {"x:0": x}), np.tanh(x))


@pytest.mark.parametrize("shape", [(4,), (3, 3, 2)])
def test_a_keras_model_is_taken_out_of_training(tmp_path, shape):
    layers = keras.layers.Dense(3), keras.layers.BatchNormalization(), keras.layers.Dropout(0.5)
    net, x = network(shape, *layers), numbers(5, *shape)
    model = exported(tmp_path, lambda x: net(x, training=True), spec(None, *shape), owner=net)
    cured = model.edited(repair="all")
    assert not cured.check()
    cured.save(tmp_path / "out")
    cured.save(tmp_path / "out.pb", flatten=True)
    python = assert_gives(tmp_path / "out", net(x), x=x)
    close(python.serve(x), net(x))
    close(run_file(tmp_path / "out.pb", {"x:0": x}, "output_0:0"), net(x))


def test_a_fused_batch_norm_goes_back_to_its_moving_statistics(tmp_path):
    module, x = tf.Module(), numbers(2, 2, 2, 3)
    module.mean, module.variance = tf.Variable(numbers(3)), tf.Variable([1.0, 2, 3])

    def norm(x):
        y, mean, variance = v1.nn.fused_batch_norm(x, [1.0] * 3, [0.0] * 3, epsilon=0.01)
        module.mean.assign_sub((module.mean - mean) * 0.1)
        module.variance.assign_sub((module.variance - variance) * 0.1)
        return y

    model = exported(tmp_path, norm, spec(None, 2, 2, 3), owner=module)
    out = repaired(model, "training-mode", tmp_path / "out")
    assert_gives(out, (x - module.mean) / np.sqrt(module.variance + 0.01), x=x)


@pytest.mark.parametrize("declared", [8, None])
def test_a_fixed_batch_is_freed(tmp_path, declared):
    kernel = numbers(8, 3)

    def forward(x, batch):
        flat = tf.reshape(tf.slice(x, [0, 0, 0], [batch, 2, 4]) if declared else x, [batch, 8])
        return tf.matmul(flat + tf.zeros([batch, 8]), kernel)

    model = written(tmp_path, lambda: forward(v1.placeholder("float32", [declared, 2, 4], "x"), 8))
    out = repaired(model, "fixed-batch", tmp_path / "out.pb")
    for x in (numbers(1, 2, 4), numbers(11, 2, 4)):
        close(run_file(out, {"x:0": x}), forward(x, len(x)))


NETWORKS = {
    "flatten": lambda: network(
        (4, 4, 2), keras.layers.Conv2D(4, 3), keras.layers.Flatten(), keras.layers.Dense(4)
    ),
    "lstm": lambda: network(
        (4, 3), keras.layers.LSTM(4, return_sequences=True), keras.layers.GRU(4)
    ),
    "transposed": lambda: network(
        (4, 4, 2), keras.layers.Conv2DTranspose(4, 2), keras.layers.GroupNormalization(2)
    ),
}


@pytest.mark.parametrize(("old", "new"), [(4, None), (4, 3), (1, None)])
@pytest.mark.parametrize("name", NETWORKS)
def test_a_keras_export_takes_another_batch(tmp_path, name, old, new):
    net = NETWORKS[name]()
    shape = net.input_shape[1:]
    model, x = exported(tmp_path, net.__call__, spec(old, *shape), owner=net), numbers(3, *shape)
    model.edited(inputs={"x": (new, *shape)}).save(tmp_path / "out")
    python = assert_gives(tmp_path / "out", net(x), x=x)
    close(python.serve(x), net(x))


def test_a_tf1_loop_takes_another_batch(tmp_path, tf1_control_flow):
    kernel = numbers(3, 3)

    def forward(x):
        first = tf.zeros([x.shape[0], 3])
        return tf.scan(lambda h, row: tf.tanh(h @ kernel + row), tf.transpose(x, [1, 0, 2]), first)

    model = written(tmp_path, lambda: forward(v1.placeholder("float32", [4, 5, 3], "x")))
    model.edited(inputs={"x": (None, 5, 3)}).save(tmp_path / "out.pb")
    x = numbers(2, 5, 3)
    close(run_file(tmp_path / "out.pb", {"x:0": x}), forward(x))


def test_a_recurrent_layer_converts_once_its_batch_is_fixed(tmp_path):
    net, x = network((5, 3), keras.layers.LSTM(4)), numbers(1, 5, 3)
    model = exported(tmp_path, net.__call__, spec(None, 5, 3), owner=net)
    model.edited(inputs={"x": (1, 5, 3)}).save(tmp_path / "out")
    with pytest.raises(Exception, match="element_shape"):
        tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "model")).convert()
    lite = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "out")).convert()
    run = tf.lite.Interpreter(model_content=lite).get_signature_runner("serving_default")
    close(run(x=x)["output_0"], net(x))


@pytest.mark.parametrize("kind", ["frozen-ref", "all"])
def test_a_frozen_moving_mean_loads(tmp_path, tf1_control_flow, kind):
    def build():
        x, phase = v1.placeholder("float32", [None, 2], "x"), v1.placeholder("bool", [], "phase")
        mean = v1.Variable([1.0, 2.0], use_resource=False)

        def update():
            with tf.control_dependencies([v1.assign_sub(mean, mean * 0.1)]):
                return tf.reduce_mean(x, 0)

        return x - tf.cond(phase, update, lambda: tf.identity(mean))

    written(tmp_path, build).edited(repair=kind).save(tmp_path / "out.pb")
    x = numbers(3, 2)
    with pytest.raises(ValueError, match="float_ref"):
        run_file(tmp_path / "model.pb", {})
    close(run_file(tmp_path / "out.pb", {"x:0": x, "phase:0": False}), x - [1, 2])


def test_pins_are_dropped_and_a_table_is_filled(tmp_path):
    with tf.Graph().as_default() as graph:
        entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2])
        found = tf.lookup.StaticHashTable(entries, 0).lookup(v1.placeholder("string", [None], "x"))
        with tf.device("/gpu:3"):
            tf.negative(found, "y")
    (tmp_path / "model.pb").write_bytes(graph.as_graph_def().SerializeToString())
    framewalk.load(tmp_path / "model.pb").edited(repair="all").save(tmp_path / "out")
    assert served(tmp_path / "out", x=["b", "c"])["y"].tolist() == [-2, 0]


def test_an_edit_reaches_each_trace_and_the_checkpoint(tmp_path):
    module, x = tf.Module(), numbers(2, 3)
    module.net = network(
        (3,), keras.layers.Dense(2, name="head"), keras.layers.Rescaling(5.0, name="scale")
    )
    module.serve = tf.function(lambda x: {"y": module.net(x)}, input_signature=[spec(None, 3)])
    module.other = tf.function(lambda x: {"y": module.net(x)}, input_signature=[spec(2, 3)])
    tf.saved_model.save(module, str(tmp_path / "model"), module.serve)
    values = {"net/head/bias": [1, 2], "net/scale/Cast/x": 7}
    framewalk.load(tmp_path / "model").edited(values=values, repair="all").save(tmp_path / "out")
    want = (x @ module.net.get_weights()[0] + [1, 2]) * 7
    python = assert_gives(tmp_path / "out", want, x=x)
    close(python.other(x)["y"], want)


def test_a_partitioned_variable_is_set(tmp_path):
    with v1.Session(graph=tf.Graph()) as session:
        parts = v1.fixed_size_partitioner(2)
        w = v1.get_variable("w", [4], initializer=v1.ones_initializer(), partitioner=parts)
        tf.multiply(v1.placeholder("float32", [], "x"), w, "y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "model"))
    framewalk.load(tmp_path / "model").edited(values={"w/part_1": [5, 6]}).save(tmp_path / "out")
    assert served(tmp_path / "out", x=2)["y"].tolist() == [2, 2, 10, 12]


def test_a_flag_becomes_a_constant(tmp_path):
    def choose(x, training):
        return tf.cond(training, lambda: x * 100, lambda: x + 1)

    model = exported(tmp_path, choose, spec(), spec(name="training", dtype=tf.bool))
    model.edited(repair="training-flag").save(tmp_path / "out")
    assert served(tmp_path / "out", "serve", x=2) == {"output_0": 3}
    function = tf.saved_model.load(str(tmp_path / "out")).signatures["serving_default"]
    assert function(x=tf.constant(2.0), training=tf.constant(True))["output_0"] == 3


def test_a_renamed_output_keeps_its_value_when_the_keys_sort_differently(tmp_path):
    model = exported(tmp_path, lambda x: {"a": x + 1, "b": tf.cast(x, tf.int32)}, spec())
    tensor = loaded(model).tensor_name("a")
    report = model.edited(edit.RenameOutput(tensor, "z")).save(tmp_path / "out")
    assert report.differs is False
    for key, function in tf.saved_model.load(str(tmp_path / "out")).signatures.items():
        assert (
            served(tmp_path / "out", key, x=2) == function(x=tf.constant(2.0)) == {"b": 2, "z": 3}
        )


def test_assets_go_along_and_a_flat_saved_model_serves(tmp_path):
    (tmp_path / "words.txt").write_text("fox\nowl\n")
    module, index = tf.Module(), tf.lookup.TextFileIndex
    words = str(tmp_path / "words.txt"), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    module.table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(*words), -1)
    model = exported(tmp_path, module.table.lookup, spec(None, dtype=tf.string), owner=module)
    model.save(tmp_path / "out", flatten=True)
    (tmp_path / "words.txt").unlink()
    (tmp_path / "model").rename(tmp_path / "gone")
    assert_gives(tmp_path / "out", [1, -1], x=["owl", "cat"])
