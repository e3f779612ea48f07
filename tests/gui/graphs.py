"""Small graphs for the tests of the window."""

import numpy as np

from framewalk.builder import GraphBuilder


def doubler(shape=(None, 2), name="x"):
    graph = GraphBuilder()
    x = graph.placeholder("float32", shape, name=name)
    graph.op("Identity", graph.op("AddV2", x, x, name="twice"), name="out")
    return graph


def endless():
    graph = GraphBuilder()
    (total,) = graph.while_loop(lambda x: x >= 0.0, lambda x: x + 1.0, [0.0])
    graph.op("Identity", total, name="out")
    return graph


def accumulator(amount=1.0):
    """Adds to a variable on each run."""
    graph = GraphBuilder()
    total = graph.variable(np.float32(0), name="total")
    graph.op("Identity", total.assign_add(amount), name="out")
    return graph


def overrun():
    """Reads past the end of a vector in iteration 3."""
    graph = GraphBuilder()
    values = graph.constant([1.0, 2.0, 3.0], name="values")

    def body(index, total):
        return index + 1, total + graph.op("GatherV2", values, index, 0, name="pick")

    _, total = graph.while_loop(lambda index, _: index < 5, body, [0, 0.0])
    graph.op("Identity", total, name="out")
    return graph
