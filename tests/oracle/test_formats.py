"""Models that TensorFlow has written open with their weights, and save what it can restore."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import framewalk
from framewalk.errors import OpError
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.formats.loading import read_model
from tests.internals import loaded

v1 = tf.compat.v1
WEIGHTS = np.arange(8, dtype=np.float32).reshape(4, 2)


@pytest.fixture
def session():
    with tf.Graph().as_default(), v1.Session() as session:
        yield session


def build(session, use_resource):
    weights = v1.get_variable(
        "w",
        WEIGHTS.shape,
        initializer=v1.constant_initializer(1),
        partitioner=v1.fixed_size_partitioner(2),
        use_resource=use_resource,
    )
    session.run([part.assign(WEIGHTS[2 * n : 2 * n + 2]) for n, part in enumerate(weights)])
    tf.multiply(weights, v1.placeholder(tf.float32, (), "x"), "y")
    return weights


def y_of(path):
    return framewalk.load(path).run(["y"], {"x": 2.0})[0].tolist()


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sharded", [False, True])
@pytest.mark.parametrize("use_resource", [False, True])
def test_a_saver_checkpoint_opens_by_any_of_its_files(
    tmp_path, session, version, sharded, use_resource
):
    build(session, use_resource)
    v1.train.Saver(sharded=sharded, write_version=version).save(session, str(tmp_path / "m"), 7)
    for path in (tmp_path, tmp_path / "m-7", *tmp_path.iterdir()):
        assert y_of(path) == (2 * WEIGHTS).tolist()


@pytest.mark.parametrize("sharded", [False, True])
def test_a_saver_restores_what_its_graph_saved_in_framewalk(tmp_path, session, sharded):
    weights = build(session, use_resource=False)
    saver = v1.train.Saver(sharded=sharded)
    model = framewalk.load(saver.save(session, str(tmp_path / "m")), tmp_path / "out")
    names = saver.saver_def
    feeds = {names.filename_tensor_name: bytes(tmp_path / "out" / "again")}
    model.run([names.save_tensor_name], feeds)
    session.run(v1.global_variables_initializer())
    saver.restore(session, str(tmp_path / "out" / "again"))
    assert session.run(tf.convert_to_tensor(weights)).tolist() == WEIGHTS.tolist()
    assert len(list((tmp_path / "out").iterdir())) == 2


@pytest.mark.parametrize("as_text", [False, True])
def test_a_tf1_saved_model_with_an_asset(tmp_path, session, as_text):
    (tmp_path / "words.txt").write_text("one\ntwo\n")
    build(session, use_resource=False)
    words = tf.lookup.TextFileInitializer(str(tmp_path / "words.txt"), tf.string, -2, tf.int64, -1)
    tf.identity(v1.lookup.StaticHashTable(words, -1).lookup(tf.constant("two")), "id")
    builder = v1.saved_model.Builder(str(tmp_path / "m"))
    assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
    builder.add_meta_graph_and_variables(
        session, ["serve"], assets_collection=assets, main_op=v1.tables_initializer()
    )
    builder.save(as_text)
    (tmp_path / "words.txt").unlink()
    assert y_of(tmp_path / "m") == (2 * WEIGHTS).tolist()
    assert framewalk.load(tmp_path / "m").run(["id"]) == [1]


class Scorer(tf.Module):
    def __init__(self, words):
        self.weights = tf.Variable(WEIGHTS)
        self.bias = tf.Variable(0.5)
        words = tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1)
        self.ids = tf.lookup.StaticHashTable(words, 0)
        self.extras = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0)
        self.extras.insert("two", 100.0)

    @tf.function(input_signature=[tf.TensorSpec((), tf.string)])
    def score(self, word):
        return {"score": self.weights[self.ids[word]] + self.bias + self.extras.lookup(word)}


@pytest.fixture
def scorer(tmp_path):
    (tmp_path / "words.txt").write_text("one\ntwo\n")
    module = Scorer(tmp_path / "words.txt")
    tf.saved_model.save(module, tmp_path / "m", module.score)
    (tmp_path / "words.txt").unlink()
    return module


def test_a_tf2_saved_model_opens_by_any_of_its_files(tmp_path, scorer):
    for path in (tmp_path / "m").rglob("*"):
        assert framewalk.load(path).run(["score"], {"word": b"two"})[0].tolist() == [102.5, 103.5]
    binary = tmp_path / "m" / "saved_model.pb"
    text = text_format.MessageToString(SavedModel.FromString(binary.read_bytes()))
    binary.with_suffix(".pbtxt").write_text(text)
    binary.unlink()
    assert framewalk.load(tmp_path / "m").run(["score"], {"word": b"one"})[0].tolist() == [0.5, 1.5]


def test_a_tf2_checkpoint_restores_what_its_graph_saved_in_framewalk(tmp_path, scorer):
    saved = SavedModel.FromString((tmp_path / "m" / "saved_model.pb").read_bytes())
    names = saved.meta_graphs[0].saver_def
    model = framewalk.load(tmp_path / "m", tmp_path)
    model.run([names.save_tensor_name], {names.filename_tensor_name: bytes(tmp_path / "again")})
    scorer.weights.assign(0 * WEIGHTS)
    scorer.extras.remove(tf.constant("two"))
    tf.train.Checkpoint(scorer).read(str(tmp_path / "again")).expect_partial()
    assert scorer.score(tf.constant("two"))["score"].numpy().tolist() == [102.5, 103.5]


def test_one_corrupt_tensor_of_a_tf2_model_spares_the_rest(tmp_path, scorer):
    shard = tmp_path / "m" / "variables" / "variables.data-00000-of-00001"
    shard.write_bytes(shard.read_bytes().replace(WEIGHTS.tobytes(), bytes(WEIGHTS.nbytes)))
    model = framewalk.load(tmp_path / "m")
    variables = loaded(model).loaded_state.variables.values()
    assert {v.shape: v.value for v in variables if v.dtype == "float32"} == {(): 0.5, (4, 2): None}
    with pytest.raises(OpError, match=r"weights/\.ATTRIBUTES/VARIABLE_VALUE is corrupt"):
        model.run(["score"], {"word": b"two"})


def test_a_checkpoint_lists_what_tensorflow_lists(tmp_path, scorer):
    prefix = tmp_path / "m" / "variables" / "variables"
    ours = [(name, list(held.shape)) for name, held in Checkpoint(prefix).tensors.items()]
    assert ours == tf.train.list_variables(str(prefix))


def test_a_tf1_event_file(tmp_path, session):
    build(session, use_resource=False)
    v1.summary.FileWriter(str(tmp_path), session.graph).close()
    assert list(read_model(tmp_path).graph.nodes) == [n.name for n in session.graph_def.node]


@pytest.mark.parametrize("is_traced", [False, True])
def test_a_tf2_event_file(tmp_path, is_traced):
    double = tf.function(lambda x: tf.add(x, x, "sum"))
    with tf.summary.create_file_writer(str(tmp_path)).as_default():
        if is_traced:
            tf.summary.trace_on()
            double(tf.constant(1.0))
            tf.summary.trace_export("double", step=0)
        else:
            tf.summary.graph(double.get_concrete_function(tf.constant(1.0)).graph)
        tf.summary.flush()
    assert framewalk.load(tmp_path).run(["sum"], {"x": 2.0}) == [4]
