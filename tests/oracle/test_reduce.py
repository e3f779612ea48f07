"""TensorFlow loads and runs every model that `reduce` hands to the command."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import framewalk
from framewalk.loaded_model import LoadedModel
from framewalk.reduce.trying import Judge, TryResult
from tests.oracle.harness import run_tensorflow
from tests.programs import random_program


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((4, 3)),
            layers.Dense(4, activation="selu"),
            layers.SimpleRNN(4, activation="gelu"),
            layers.Dense(2, activation="softmax"),
        ]
    )
    model.export(folder := tmp_path_factory.mktemp("reduce") / "export", verbose=False)
    return folder


def filled(dtype, shape):
    """A size that a cut leaves unknown is the batch's, which is 1 wherever it is known."""
    return np.ones([size or 1 for size in shape], dtype)


def served_ops(model):
    return {site.node.op for site in model.root.sites() if model.naming.holds(site)}


def check_saved_model(path):
    function = tf.saved_model.load(str(path)).signatures["serving_default"]
    specs = function.structured_input_signature[1]
    feeds = {key: filled(it.dtype.as_numpy_dtype, it.shape) for key, it in specs.items()}
    want = function(**{key: tf.constant(it) for key, it in feeds.items()})
    for got, value in zip(framewalk.load(path).run(want, feeds), want.values(), strict=True):
        np.testing.assert_allclose(got, value, rtol=1e-4, atol=1e-5)


def reduced(monkeypatch, source, out, check, ops):
    def judge(_, fields):
        check(fields)
        found = {site.node.op for site in LoadedModel.read(fields[""]).root.sites()}
        return TryResult(found >= set(ops), 0, "")

    monkeypatch.setattr(Judge, "judge", judge)
    return framewalk.load(source).reduce(out, ["{}"], match="unused")


@pytest.mark.parametrize(
    ("ops", "most"),
    [(["Erfc"], 2), (["Softmax"], 2), (["Erfc", "While"], 60), (["MatMul", "VarHandleOp"], 8)],
)
def test_a_keras_export(monkeypatch, export, tmp_path, ops, most):
    out = tmp_path / "small"
    result = reduced(monkeypatch, export, out, lambda fields: check_saved_model(fields[""]), ops)
    assert result.is_smaller and result.nodes <= most
    check_saved_model(out)


def test_an_export_that_must_keep_its_objects_is_emptied_in_place(monkeypatch, export, tmp_path):
    def judge(_, fields):
        model = LoadedModel.read(fields[""])
        if model.file.objects is None:
            return TryResult(False, 0, "")
        check_saved_model(fields[""])
        return TryResult("Erfc" in served_ops(model), 0, "")

    monkeypatch.setattr(Judge, "judge", judge)
    result = framewalk.load(export).reduce(tmp_path / "small", ["{}"], match="unused")
    assert served_ops(LoadedModel.read(result.path)) & {"Erfc", "Selu", "Softmax"} == {"Erfc"}
    assert tf.saved_model.load(str(result.path)).serve(filled("float32", [1, 4, 3])).shape == (1, 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_graph_with_tf1_loops(monkeypatch, tmp_path, seed):
    def check(fields):
        graph_def = tf.compat.v1.GraphDef.FromString(Path(fields[""]).read_bytes())
        model = framewalk.load(fields[""])
        types, outputs = model.infer(), fields["outputs"].split(",")
        feeds = {
            name: filled(
                types[name].dtype, [it if type(it) is int else 1 for it in types[name].shape]
            )
            for name in filter(None, fields["inputs"].split(","))
        }
        want = run_tensorflow(graph_def, outputs, feeds)
        for got, value in zip(model.run(outputs, feeds), want, strict=True):
            np.testing.assert_allclose(got, value, rtol=1e-4, atol=1e-5)

    random_program(seed, depth=1).graph.write(tmp_path / "graph.pb")
    result = reduced(monkeypatch, tmp_path / "graph.pb", tmp_path / "small.pb", check, ["Exit"])
    assert result.nodes < result.nodes_before / 2
