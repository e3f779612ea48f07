"""Verifying against the real TensorFlow, and comparing with the copies that it freezes."""

import json
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import framewalk
from framewalk import GraphBuilder
from framewalk.formats.model_file import from_graph_def
from framewalk.ops import registry
from framewalk.schemas import message_class
from framewalk.session import Session
from framewalk.verify import child, process
from framewalk.verify.verdict import verify
from framewalk_app.cli import main
from tests.compare.pairs import accumulator
from tests.internals import loaded, model_from, state_of

tf1 = tf.compat.v1


@pytest.fixture
def check(monkeypatch):
    """Verifies with the child's code in this process, which has already imported TensorFlow."""

    def run_here(_python, folder):
        with chdir(folder):
            child.main()
        return 0

    def check(model, feeds=None, fetches=("out",), targets=()):
        model = model.model() if isinstance(model, GraphBuilder) else model
        return verify(loaded(model).requests.make(fetches, feeds or {}, targets), state_of(model))

    monkeypatch.setattr(process, "_run", run_here)
    return check


def break_op(monkeypatch, name, kernel):
    monkeypatch.setitem(registry.all_ops(), name, replace(registry.all_ops()[name], kernel=kernel))


class Recurrent(tf.Module):
    def __init__(self):
        self.kernel = tf.Variable([[0.5, -1.0], [0.25, 0.75]], name="kernel")
        words = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1.0, 2.0])
        self.table = tf.lookup.StaticHashTable(words, 0.0)

    @tf.function(input_signature=[tf.TensorSpec([1, 2], name="x")])
    def plain(self, x):
        for _ in tf.range(3):
            x = tf.tanh(x @ self.kernel)
        return {"out": x}

    @tf.function(input_signature=[tf.TensorSpec([1, 2], name="x")])
    def scaled(self, x):
        return {"out": self.plain(x)["out"] * self.table.lookup(tf.constant("b"))}


def test_the_command_verifies_in_another_process(tmp_path):
    accumulator(is_variable=True).write(tmp_path / "a.pb")
    words = ["run", str(tmp_path / "a.pb"), "--feed=x=2", "--verify", "--python", sys.prefix]
    done = subprocess.run(
        [sys.executable, "-m", "framewalk_app", *words], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "20." in done.stdout and f"TensorFlow {tf.__version__} agrees" in done.stdout


def test_the_first_wrong_tensor_is_named_and_no_other(check, monkeypatch, tmp_path, capsys):
    g = GraphBuilder()
    g.op("Exp", g.op("Sin", g.placeholder("float32", [2], name="x") + 1.0, name="bad")).named("out")
    assert check(g, {"x": [1, 2]}).agrees
    break_op(monkeypatch, "Sin", lambda x: np.sin(x) * 1.001)
    verdict = check(g, {"x": [1, 2]})
    assert (verdict.agrees, verdict.node, len(verdict.notes)) == (False, "bad", 1)
    g.write(tmp_path / "a.pb")
    assert main(["run", str(tmp_path / "a.pb"), "--feed=x=[1,2]", "--verify"]) == 1
    assert "first disagrees at bad:0 (Sin)" in capsys.readouterr().out


def test_a_fault_inside_a_loop_shows_at_its_exit(check, monkeypatch):
    break_op(monkeypatch, "Mul", lambda x, y: x * y + 1)
    assert check(accumulator(), {"x": 1.0}).node == "loop/Exit_1"


def test_a_saved_model_with_variables_and_a_table(check, tmp_path):
    module = Recurrent()
    tf.saved_model.save(module, tmp_path, signatures=module.scaled)
    verdict = check(framewalk.load(tmp_path), {"x": [[1, 2]]})
    assert verdict.agrees and "agrees on" in verdict.text
    (note,) = verdict.notes
    assert "inside of loops" in note and "took from Framewalk" in note


def test_a_meta_graph_and_a_training_step(check, tmp_path):
    with tf.Graph().as_default(), tf1.Session() as session:
        weight = tf1.Variable([1.0, 2.0], name="weight", use_resource=False)
        loss = tf.reduce_sum(weight**2, name="out")
        tf1.train.AdamOptimizer().minimize(loss, name="train")
        session.run(tf1.global_variables_initializer())
        tf1.train.Saver().save(session, str(tmp_path / "model"))
    model = framewalk.load(tmp_path / "model.meta")
    assert check(model, fetches=["out", "weight"]).agrees
    trained = check(model, fetches=[], targets=["train"])
    assert trained.agrees and "what the run leaves in its variables" in trained.notes[-1]
    assert "no tensor could be compared" in check(model, fetches=["weight"]).text
    assert model.run(["weight"])[0].tolist() == [1, 2]


def test_what_follows_a_random_op_is_checked_with_tensorflows_draws(check, monkeypatch):
    g = GraphBuilder()
    noise = g.op("RandomStandardNormal", [50], dtype="float32")
    g.cond(noise[0] > 0, lambda: noise + 1.0, lambda: noise - 1.0).named("either")
    g.op("Sin", noise, name="out")
    for _ in range(6):
        assert check(g, fetches=["out", "either"]).agrees
    break_op(monkeypatch, "Sin", np.cos)
    assert check(g).node == "out"


@pytest.mark.parametrize("seed", [0, 7])
def test_random_ops_in_a_loop_are_compared_only_with_a_seed(check, seed):
    g = GraphBuilder()

    def step(i, draws):
        return i + 1, draws.write(i, g.op("RandomUniform", [3], dtype="float32", seed=seed))

    _, draws = g.while_loop(lambda i, _: i < 40, step, [0, g.tensor_array("float32", 40)])
    draws.stack().named("out")
    model = g.model()
    model.run(["out"])  # which moves a seeded stream on
    verdict = check(model)
    assert verdict.agrees
    assert any("not compared" in note for note in verdict.notes) == (seed == 0)
    assert ("That leaves out out:0" in verdict.text) == (seed == 0)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_rounding_is_no_disagreement(check, dtype):
    g = GraphBuilder()
    x = g.cast(g.placeholder("float32", [200, 200], name="x"), dtype)
    centred = x - g.op("Mean", x, [0, 1])
    g.op("Sum", centred, [0, 1], name="out")
    g.op("Floor", g.op("Tanh", x @ g.cast(np.eye(200) / 300, dtype)) * 1000, name="steps")
    feeds = {"x": np.random.default_rng(0).normal(0, 100 if dtype == "float32" else 1, (200, 200))}
    fetches = ["out", "steps"] if dtype == "float32" else ["steps"]
    verdict = check(g, feeds, fetches)
    assert verdict.agrees, verdict


def test_what_tensorflow_leaves_open_is_no_disagreement(check):
    g = GraphBuilder()
    x = g.placeholder("float32", [4, 9], name="x")
    g.op("TopKV2", x, 7, sorted=False)[0].named("top")
    g.op("Svd", x)[1].named("basis")
    g.op("Empty", [500], dtype="float32").named("empty")
    feeds = {"x": np.random.default_rng(0).random((4, 9))}
    verdict = check(g, feeds, ["top", "basis", "empty"])
    assert verdict.agrees and len(verdict.notes) == 4
    assert "Not compared: 3 nodes (Empty, Svd and TopKV2)" in verdict.notes[-1]


def test_strings_and_a_fed_tensor_cross_unchanged(check):
    g = GraphBuilder()
    text = g.op("ReadFile", b"never read", name="text")
    g.op("StringJoin", [text, g.placeholder("string", None, name="more")], name="out")
    verdict = check(g, {"text": b"a\0", "more": np.array([b"\xff\0", b""], object)})
    assert verdict.agrees and "1 top-level tensor, exactly" in verdict.text


def test_a_nan_that_follows_from_a_tiny_difference_is_a_disagreement(check, monkeypatch):
    g = GraphBuilder()
    p = g.op("Exp", g.placeholder("float32", [], name="x"))
    (p * g.op("Log", p, name="log")).named("out")
    assert check(g, {"x": -200.0}).agrees
    break_op(monkeypatch, "Exp", lambda x: np.exp(x) + np.float32(1e-30))
    verdict = check(g, {"x": -200.0})
    assert (verdict.agrees, verdict.node) == (False, "log") and "against -Inf" in verdict.notes[0]


def test_a_nan_that_a_default_session_optimises_away_is_reported(check):
    g = GraphBuilder()
    x, y = (g.placeholder("float32", [1, 2], name=name) for name in "xy")
    loss = (-g.op("Sum", y * g.op("Log", g.op("Softmax", x)), [0, 1])).named("out")
    g.op("CheckNumerics", loss, message="loss", name="checked")
    healthy = check(g, {"x": [[0, -1]], "y": [[1, 0]]})
    assert healthy.agrees and "default" not in healthy.text and not healthy.notes
    feeds = {"x": [[0, -110]], "y": [[1, 0]]}
    verdict = check(g, feeds)
    assert verdict.agrees and "A default session" in verdict.text
    assert (
        verdict.notes[0].startswith("out:0 in a default")
        and "against nan" in verdict.notes[0].lower()
    )
    assert "A default session finishes" in check(g, feeds, ["checked"]).notes[-1]


def test_a_disagreement_gives_the_caveat_of_its_node(check):
    g = GraphBuilder()
    g.op("Sum", np.ones((5000, 3), np.float16), 0, name="out")
    verdict = check(g)
    assert not verdict.agrees and "running total in float16" in verdict.notes[-1]


def test_a_dead_tensor_is_not_counted_as_agreeing(check):
    g = GraphBuilder()
    x = g.placeholder("float32", [], name="x")
    g.cond(x > 0, lambda: g.op("Sin", g.op("Sin", g.op("Sin", x))), lambda: -x).named("out")
    long, short = (check(g, {"x": x}) for x in (1.0, -1.0))
    assert int(long.text.split()[4]) == int(short.text.split()[4]) + 2
    assert "branches that were not taken" in short.notes[-1]


@pytest.mark.parametrize("compiled", [False, True])
def test_a_function_that_xla_compiles_has_a_note(check, tmp_path, compiled):
    module = tf.Module()
    spec = [tf.TensorSpec([2], name="x")]
    module.f = tf.function(lambda x: {"out": x * 2}, spec, jit_compile=compiled)
    tf.saved_model.save(module, tmp_path, signatures=module.f)
    model = framewalk.load(tmp_path)
    assert any("jit_compile" in note for note in check(model, {"x": [1, 2]}).notes) == compiled
    assert (
        bool(Session(loaded(model)).analysis.caveats(loaded(model).root.find("mul").path))
        == compiled
    )


def test_faults_are_compared(check, monkeypatch):
    def build():
        g = GraphBuilder()
        x = g.op("Sqrt", g.placeholder("float32", [], name="x"), name="root")
        g.op("CheckNumerics", x, message="root", name="out")
        return g

    both = check(build(), {"x": -1.0})
    assert (both.agrees, both.node) == (True, "out") and "had NaN values" in both.notes[0]
    break_op(monkeypatch, "Sqrt", np.abs)
    assert "fails at out, but Framewalk finishes" in check(build(), {"x": -1.0}).text
    break_op(monkeypatch, "Sqrt", lambda x: x.reshape(7))
    assert "finishes, but Framewalk fails at root" in check(build(), {"x": 1.0}).text


def test_it_does_not_matter_which_of_two_faults_comes_first(check):
    g = GraphBuilder()
    x = g.placeholder("float32", [], name="x")
    for name in "ab":
        g.op("CheckNumerics", x, message=name, name=name)
    g.op("CheckNumerics", x * 2.0 + 1.0, message="late", name="late")
    g.op("Identity", g.op("VariableV2", dtype="float32", shape=[]), name="read").named("out")
    assert check(g, {"x": np.nan}, ["a", "b"]).agrees
    assert check(g, {"x": np.nan}, ["b", "late"]).agrees
    assert check(g).agrees


def test_a_fault_inside_a_function_is_matched(check):
    @tf.function
    def checked(x):
        return tf.debugging.check_numerics(x, "inner")

    with tf.Graph().as_default() as graph:
        tf.identity(checked(tf1.placeholder("float32", [], name="x")), name="out")
    message = message_class("GraphDef").FromString(graph.as_graph_def().SerializeToString())
    verdict = check(model_from(from_graph_def(message)), {"x": np.nan})
    assert verdict.agrees and verdict.text.endswith("fails too.")


@pytest.mark.parametrize("lowered", [False, True])
def test_a_saved_model_runs_like_the_copy_that_tensorflow_freezes(tmp_path, capsys, lowered):
    module = Recurrent()
    tf.saved_model.save(module, tmp_path / "saved", signatures=module.plain)
    for is_changed in (False, True):
        module.kernel[0, 0].assign(0.5 + is_changed)
        frozen = convert_variables_to_constants_v2(module.plain.get_concrete_function(), lowered)
        (tmp_path / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
        paths = str(tmp_path / "saved"), str(tmp_path / "frozen.pb")
        main(["diff", *paths, "--feed=x=[[1,2]]", "--json"])
        values = json.loads(capsys.readouterr().out)["values"]
        assert (values["differs"], len(values["outputs"])) == (is_changed, 1)


def test_two_checkpoints_of_one_graph_differ_in_their_weights(tmp_path, capsys):
    module = Recurrent()
    tf.saved_model.save(module, tmp_path / "a", signatures=module.scaled)
    module.kernel[1, 0].assign(3.0)
    tf.saved_model.save(module, tmp_path / "b", signatures=module.scaled)
    assert main(["diff", str(tmp_path / "a"), str(tmp_path / "b"), "--feed=x=[[1,2]]"]) == 1
    said = capsys.readouterr().out
    assert "weights  kernel  1 of 4 differs; [1, 0] is 0.25 against 3.0" in said
    assert "matmul in iteration 0" in said
    assert "Structure: weights 1\n" in said
