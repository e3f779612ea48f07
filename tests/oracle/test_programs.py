"""Random programs on TensorFlow and on Framewalk: the builder's, and TensorFlow's own."""

import random

import numpy as np
import pytest
import tensorflow as tf

from framewalk.schemas import message_class
from tests.inference.soundness import assert_inference_holds
from tests.ops.harness import model_of
from tests.oracle.harness import assert_same, run_tensorflow
from tests.programs import random_program


def assert_same_results(graph_def, fetches, feeds):
    want = run_tensorflow(graph_def, fetches, feeds)
    got = model_of(graph_def).run(fetches, feeds)
    for name, ours, theirs in zip(fetches, got, want, strict=True):
        assert_same(ours, theirs, 1e-3, name)


@pytest.mark.parametrize("seed", range(40))
def test_built_programs(seed):
    program = random_program(seed)
    assert_same_results(program.graph.graph_def(), program.fetches, program.feeds)


class Writer:
    """Writes differentiable functions from float32[n,3] to float32[n,3] in TensorFlow."""

    def __init__(self, seed, count, has_functions):
        self.rng = random.Random(seed)
        self.count = count
        self.has_functions = has_functions

    def function(self, depth):
        """Every choice is made here, since TensorFlow may trace the result more than once."""
        nesting = [self.loop, self.cond, self.case, self.scan, self.growing, self.array]
        if self.has_functions:
            nesting.append(self.call)
        return self.rng.choice(nesting)(depth - 1) if depth else self.dense()

    def dense(self):
        weights = np.float32([[self.rng.uniform(-1, 1) for _ in range(3)] for _ in range(3)])
        return lambda x, i: tf.tanh(x @ weights + 0.1 * tf.cast(i, tf.float32))

    def inner(self, depth):
        return self.function(self.rng.choice((depth, depth, 0)))

    def loop(self, depth):
        step, fixed = self.inner(depth), self.rng.choice((None, None, 0, 2))

        def loop(x, _):
            limit = self.count if fixed is None else fixed
            return tf.while_loop(
                lambda i, _: i < limit,
                lambda i, y: (i + 1, step(y, i) * 0.5 + x),
                (0, x),
                (tf.TensorShape([]), tf.TensorShape([None, 3])),
            )[1]

        return loop

    def cond(self, depth):
        first, second = self.inner(depth), self.inner(depth)
        return lambda x, i: tf.cond(i % 2 < 1, lambda: first(x, i), lambda: second(x, i) * x)

    def case(self, depth):
        branches = [self.inner(depth), self.dense(), self.dense()]
        return lambda x, i: tf.switch_case(i, [lambda f=f: f(x, i) for f in branches])

    def call(self, depth):
        return tf.function(self.inner(depth), autograph=False)

    def scan(self, depth):
        step = self.inner(depth)

        def scan(x, i):
            def fold(total, row):
                return tf.reshape(step((total + row)[None], i), [3])

            return tf.scan(fold, x, tf.zeros([3]))

        return scan

    def growing(self, depth):
        step = self.inner(depth)

        def growing(x, _):
            _, tall = tf.while_loop(
                lambda i, _: i < self.count,
                lambda i, rows: (i + 1, tf.concat([rows, step(rows[-1:], i)], 0)),
                (0, x),
                (tf.TensorShape([]), tf.TensorShape([None, 3])),
            )
            return x * tf.reduce_mean(tall, 0)

        return growing

    def array(self, depth):
        step = self.inner(depth)

        def array(x, _):
            _, written = tf.while_loop(
                lambda i, _: i < self.count + 1,
                lambda i, written: (i + 1, written.write(i, step(x, i))),
                (0, tf.TensorArray(tf.float32, self.count + 1, clear_after_read=False)),
            )
            return tf.reduce_mean(written.stack(), 0) + written.read(0)

        return array


def tensorflow_program(seed, dialect):
    switches = tf.compat.v1
    (switches.enable_control_flow_v2 if dialect == 2 else switches.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            x = switches.placeholder(tf.float32, [None, 3], "x")
            count = switches.placeholder(tf.int32, [], "n")
            y = Writer(seed, count, dialect == 2).function(2 + seed % 2)(x, count)
            (slope,) = tf.gradients(tf.reduce_sum(y * y), x)
            fetches = [tf.identity(y, "y").name, tf.identity(slope, "slope").name]
    finally:
        switches.enable_control_flow_v2()
    return message_class("GraphDef").FromString(graph.as_graph_def().SerializeToString()), fetches


@pytest.mark.parametrize("dialect", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_tensorflows_programs_and_their_gradients(seed, dialect):
    graph_def, fetches = tensorflow_program(seed, dialect)
    rng = np.random.default_rng(seed)
    feeds = {"x:0": rng.random((rng.integers(1, 4), 3), np.float32), "n:0": rng.integers(4)}
    assert_same_results(graph_def, fetches, feeds)
    model = model_of(graph_def)
    assert_inference_holds(model, fetches, feeds)
    assert {problem.kind for problem in model.check()} <= {"growing-shape"}
