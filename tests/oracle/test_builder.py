"""TensorFlow imports and runs what the builder writes."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

import framewalk
from framewalk import GraphBuilder
from framewalk.formats.literals import parse_literal
from tests.builder.graphs import GRAPHS, X, assert_results
from tests.builder.test_examples import EXAMPLES, INDEX
from tests.internals import loaded
from tests.oracle.harness import assert_same, import_graph, run_tensorflow


def run_initialised(graph_def, fetches, feeds):
    with tf.compat.v1.Session(graph=import_graph(graph_def)) as session:
        if graph_def.node[-1].name == "init":
            session.run("init")
        results = session.run(fetches, feeds)
    return [np.array(r, object) if isinstance(r, bytes) else np.asarray(r) for r in results]


@pytest.mark.parametrize("build", GRAPHS)
def test_tensorflow_gives_the_same_results(build, tmp_path):
    g = GraphBuilder()
    pairs = build(g, g.placeholder("float32", [None, 2], "x"))
    g.write(tmp_path / "graph.pbtxt")
    written = text_format.Parse((tmp_path / "graph.pbtxt").read_text(), tf.compat.v1.GraphDef())
    assert_results(pairs, run_initialised(written, [t.name for t, _ in pairs], {"x:0": X}))


def test_tensorflow_runs_a_save(tmp_path):
    g = GraphBuilder()
    save = g.save(tmp_path / "weights", [g.variable(X, name="w")])
    run_initialised(g.graph_def(), [save.name], {})
    np.testing.assert_array_equal(tf.train.load_variable(str(tmp_path / "weights"), "w"), X)


def test_tensorflow_accepts_an_op_that_it_has_retired():
    g = GraphBuilder()
    product = g.op("BatchMatrixDeterminant", X[None, :2])
    assert import_graph(g.graph_def()).get_tensor_by_name(product.name).dtype == tf.float32


@pytest.mark.parametrize("file", INDEX)
def test_the_examples(file):
    model, entry = framewalk.load(EXAMPLES / file), INDEX[file]
    types = loaded(model).infer()
    feeds = {name: parse_literal(text, types[name]) for name, text in entry["feeds"].items()}
    graph_def = tf.compat.v1.GraphDef.FromString((EXAMPLES / file).read_bytes())
    want = run_tensorflow(graph_def, entry["fetches"], feeds)
    for ours, theirs in zip(model.run(entry["fetches"], feeds), want, strict=True):
        assert_same(ours, theirs)
