"""Extracting and verifying inside calls, against TensorFlow."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import framewalk
from framewalk.extract import extract
from framewalk_app.cli import main
from tests.extract.extraction import assert_branches_are_cut, assert_nested_parts_agree
from tests.graphs import from_text
from tests.internals import loaded
from tests.nested import BRANCHES
from tests.oracle.harness import import_graph, run_tensorflow
from tests.oracle.test_verify import break_op, check  # noqa: F401

TOKENS = np.array([[1, 4, 2], [3, 0, 2]], np.int32)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Its folder, and Keras's own hidden values and scores."""
    keras.utils.set_random_seed(0)
    tokens = keras.Input((3,), dtype="int32", name="tokens")
    state = keras.layers.GRU(4, name="gru")(keras.layers.Embedding(5, 3, name="embed")(tokens))
    hidden = keras.layers.Dense(6, "relu", name="dense")(state)
    score = keras.layers.Dense(2, "sigmoid", name="head")(hidden)
    folder = tmp_path_factory.mktemp("export")
    keras.Model(tokens, {"score": score}, name="net").export(folder, verbose=False)
    return folder, *map(np.asarray, keras.Model(tokens, [hidden, score])(TOKENS))


def run_part(part, feeds):
    with tf.compat.v1.Session(graph=import_graph(part.contents)) as session:
        session.run([node.name for node in part.contents.node if node.name == "init"])
        return session.run(part.outputs[0], dict(zip(part.inputs, feeds, strict=True)))


def test_a_layer_of_an_export_is_fetched_and_fed(export):
    folder, hidden, score = export
    model = framewalk.load(folder)
    np.testing.assert_allclose(model.run(["Relu"], {"tokens": TOKENS})[0], hidden, atol=1e-6)
    np.testing.assert_allclose(model.run(["score"], {"Relu": hidden})[0], score, atol=1e-6)


@pytest.mark.parametrize("freeze", [False, True])
def test_an_export_is_cut_in_two_at_a_layer(export, freeze):
    folder, hidden, score = export
    model = loaded(framewalk.load(folder))
    front, back = extract(model, ["Relu"], (), freeze), extract(model, ["score"], ["Relu"], freeze)
    assert (list(front.inputs), back.outputs) == (["tokens:0"], ("score:0",))
    assert tuple(back.inputs) == front.outputs
    assert not any("Call" in node.name for it in (front, back) for node in it.contents.node)
    assert not back.contents.library.function
    np.testing.assert_allclose(run_part(front, [TOKENS]), hidden, atol=1e-6)
    np.testing.assert_allclose(run_part(back, [hidden]), score, atol=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_tensorflow_runs_a_part_of_nested_calls(seed):
    assert_nested_parts_agree(run_tensorflow, seed)


def test_tensorflow_runs_a_part_that_is_cut_in_a_branch():
    assert_branches_are_cut(run_tensorflow)


def test_verifying_names_the_op_inside_the_calls(export, check, monkeypatch, capsys):  # noqa: F811
    folder, hidden, _ = export
    model = framewalk.load(folder)
    verdict = check(model, {"tokens": TOKENS}, ["score"])
    assert verdict.agrees and int(verdict.text.split()[4]) > 10
    assert "the inside of loops, which" in verdict.notes[-1]
    assert check(model, {"tokens": TOKENS}, ["Relu"]).agrees
    assert "loops" not in check(model, {"Relu": hidden}, ["score"]).notes[-1]
    break_op(monkeypatch, "Relu", lambda features: features + 1)
    verdict = check(framewalk.load(folder), {"tokens": TOKENS}, ["score"])  # with no plan kept
    assert verdict.node == loaded(model).requests.find_node("Relu").path and len(verdict.notes) == 1
    assert main(["run", str(folder), f"--feed=tokens={TOKENS.tolist()}", "--verify"]) == 1
    said = capsys.readouterr().out
    assert "/Relu (Relu), on the same inputs" in said and "Call" not in said


def test_verifying_follows_a_fetch_or_a_feed_into_a_branch(check, monkeypatch):  # noqa: F811
    model = from_text(BRANCHES)
    for flag in (True, False):  # where it is dead, both fail
        assert check(model, {"x": 3, "flag": flag}, ["if/then/twice"]).agrees
        assert check(model, {"y": 3, "flag": flag, "if/then/twice": 1}, ["if"]).agrees
    break_op(monkeypatch, "Mul", np.add)
    feeds = {"x": 1, "which": 7, "case/branch1/q": 3}
    assert check(model, feeds, ["case"]).node == "case/branch1/square"


def test_to_compare_nothing_is_not_to_agree(check, tmp_path, capsys):  # noqa: F811
    g = framewalk.GraphBuilder()
    g.variable(2.0, name="weight")
    g.write(tmp_path / "a.pb")
    assert main(["run", str(tmp_path / "a.pb"), "--fetch=weight", "--verify"]) == 2
    assert "no tensor could be compared" in capsys.readouterr().out
