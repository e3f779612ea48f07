"""TensorFlow imports and runs what `extract` and the debugger write."""

import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import framewalk
from framewalk.extract import boundary_of, extract, reproduce_loop, reproduce_node
from framewalk.formats.model_file import INITIALISER_MARK
from framewalk_resources import FOLDER
from tests.builder.graphs import GRAPHS, X
from tests.extract import extraction
from tests.extract.extraction import FAULTS, Failed, built, finished
from tests.internals import loaded, run_of
from tests.ops.harness import model_of
from tests.oracle.harness import import_graph
from tests.oracle.test_programs import tensorflow_program
from tests.programs import random_program


def run(graph_def, fetches, feeds):
    """With TensorFlow's usual settings, optimiser and all, as whoever gets the file would."""
    with tf.compat.v1.Session(graph=import_graph(graph_def)) as session:
        session.run([node.name for node in graph_def.node if INITIALISER_MARK in node.attr])
        try:
            results = session.run(list(fetches), feeds)
        except tf.errors.OpError as error:
            raise Failed(error.message) from error
    return [np.array(r, object) if isinstance(r, bytes) else np.asarray(r) for r in results]


@pytest.mark.parametrize("build", GRAPHS)
def test_built_graphs(build):
    model, fetches, feeds = built(build)
    debugger = finished(model, fetches, feeds)
    extraction.assert_part_agrees(run, extract(loaded(model), fetches), debugger)
    extraction.assert_each_op_reproduces(run, debugger)
    extraction.assert_each_loop_reproduces(run, debugger)


@pytest.mark.parametrize("seed", range(8))
def test_selections_of_random_programs(seed):
    it = random_program(seed)
    extraction.assert_selections_agree(run, it.model, it.fetches, it.feeds)


@pytest.mark.parametrize("dialect", [1, 2])
@pytest.mark.parametrize("seed", [0, 1, 2, 5])  # the last keeps arrays on a stack
def test_tensorflows_programs_and_their_gradients(seed, dialect):
    graph_def, fetches = tensorflow_program(seed, dialect)
    model = model_of(graph_def)
    debugger = finished(model, fetches, {"x:0": np.eye(2, 3, dtype=np.float32), "n:0": 2})
    extraction.assert_part_agrees(run, extract(loaded(model), fetches), debugger)
    extraction.assert_each_op_reproduces(run, debugger)
    extraction.assert_each_loop_reproduces(run, debugger)


@pytest.mark.parametrize("reproduce", [reproduce_node, reproduce_loop])
@pytest.mark.parametrize("build", FAULTS)
def test_a_fault_comes_when_the_graph_runs_and_names_the_same_node(build, reproduce):
    extraction.assert_fault_reproduces(run, build, reproduce)


def test_the_manuals_sample_runs_a_reproducer(tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "extract.md").read_text("utf-8")
    model = framewalk.load(FOLDER / "examples" / "rnn.pb")
    debugger = run_of(model.debug(["states"], {"signal": np.ones((1, 25))}))
    debugger.run_to("new_state")
    monkeypatch.chdir(tmp_path)
    reproduce_node(debugger).write(Path("case.pb"))
    exec(re.search(r"```py\n(.*?)```", manual, re.DOTALL)[1], {})
    printed = np.float32(capsys.readouterr().out.strip("[]\n").split())
    extraction.assert_close(printed, debugger.now.value("new_state")[0], "new_state")


class Layers(tf.Module):
    """Reads variables and a table in each way that freezing must follow."""

    def __init__(self):
        self.weights = tf.Variable(X[:2] / 10)
        self.rows = tf.Variable(X)
        entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], [3, 1])
        self.table = tf.lookup.StaticHashTable(entries, 0)

    @tf.function(autograph=False)
    def layer(self, x):
        return tf.cond(x[0, 0] > 5, lambda: x @ self.weights, lambda: x + self.weights[0])

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def serve(self, words):
        indices = self.table.lookup(words)
        x = tf.gather(self.rows, indices) + self.rows.gather_nd(indices[:, None])
        _, x = tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, self.layer(x)), (0, x))
        return {"out": tf.switch_case(indices[1], [lambda: x, lambda: x * self.weights[1]])}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A SavedModel, and a finished run of it."""
    folder, layers, words = tmp_path_factory.mktemp("saved"), Layers(), ["a", "b", "z"]
    tf.saved_model.save(layers, str(folder), layers.serve)
    model = framewalk.load(folder)
    debugger = finished(model, ["out"], {"words": words})
    extraction.assert_close(debugger.now.value("out"), layers.serve(words)["out"].numpy(), "out")
    return model, debugger


@pytest.mark.parametrize("freeze", [False, True])
def test_a_saved_model(saved, freeze):
    model, debugger = saved
    debugger.resume()
    part = extract(loaded(model), ["out"], freeze=freeze)
    assert ("VarHandleOp" in {node.op for node in part.contents.node}) != freeze
    extraction.assert_part_agrees(run, part, debugger)
    extraction.assert_part_agrees(extraction.run_in_framewalk, part, debugger)


@pytest.mark.parametrize("freeze", [False, True])
def test_a_loop_inside_a_saved_models_function(saved, freeze):
    model, debugger = saved
    debugger.resume()
    loop = next(it.path for it in extraction.live_steps(debugger) if it.op == "While")
    boundary = boundary_of(loaded(model).root, [loop])
    assert boundary.inputs
    extraction.assert_part_agrees(run, extract(loaded(model), *boundary, freeze), debugger)


def test_the_steps_of_a_saved_model(saved):
    _, debugger = saved
    extraction.assert_each_op_reproduces(run, debugger)
    assert extraction.assert_each_loop_reproduces(run, debugger) == 1


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("use_resource", [False, True])
def test_a_checkpointed_loop(tmp_path, use_resource, freeze):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            weights = v1.Variable(X[:2] / 10, use_resource=use_resource)
            rows = tf.identity(v1.placeholder(tf.float32, [None, 2]) * 2, "rows")
            states = tf.scan(lambda state, row: tf.tanh(state @ weights + row), rows, X[:1])
            tf.identity(states + tf.gather(weights, 1), "out")
            session.run(weights.initializer)
            prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
            want = session.run("out:0", {"rows:0": -X / 8})
    finally:
        v1.enable_control_flow_v2()
    part = extract(loaded(framewalk.load(f"{prefix}.meta")), ["out"], ["rows"], freeze)
    extraction.assert_close(*run(part.contents, ["out:0"], {"rows:0": -X / 8}), want, "out")
