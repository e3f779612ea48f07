"""Gradients from a recording, against TensorFlow's own."""

import numpy as np
import pytest
import tensorflow as tf

from tests.ops.gradient_cases import CASES
from tests.ops.harness import model_of
from tests.oracle.harness import assert_same, import_graph, run_tensorflow
from tests.oracle.test_programs import tensorflow_program


def tensorflows(case):
    with import_graph(case.graph_def).as_default() as graph:
        given = list(map(graph.get_tensor_by_name, case.wrt))
        found = tf.gradients(
            graph.get_tensor_by_name("loss:0"), given, unconnected_gradients="zero"
        )
        names = [tf.convert_to_tensor(gradient).name for gradient in found]
    return run_tensorflow(graph.as_graph_def(), names, case.feeds)


@pytest.mark.parametrize("name", CASES)
def test_a_rule_agrees(name):
    case = CASES[name]()
    for (wrt, ours), theirs in zip(case.gradients().items(), tensorflows(case), strict=True):
        assert_same(ours, theirs, 1e-7, wrt)


@pytest.mark.parametrize("dialect", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_tensorflows_nested_programs(seed, dialect):
    graph_def, (y, slope) = tensorflow_program(seed, dialect)
    rng = np.random.default_rng(seed)
    feeds = {"x:0": rng.random((rng.integers(1, 4), 3), np.float32), "n:0": rng.integers(4)}
    debugger = model_of(graph_def).debug([y, "Sum"], feeds)
    debugger.resume()
    assert_same(debugger.gradient("Sum", "x"), run_tensorflow(graph_def, [slope], feeds)[0], 1e-3)
