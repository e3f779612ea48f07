"""Small models to run on data sets and streams."""

import numpy as np
import soundfile

from framewalk import GraphBuilder

WEIGHTS = np.array([[1, 0, -1], [0, 1, -1]], np.float32)
POINTS = np.array([[2.5, 1], [1, 3.5], [-2, -1.5], [4, 0.5]], np.float32)
CLASSES = [0, 1, 2, 0]


def classifier(weights=WEIGHTS):
    g = GraphBuilder()
    x = g.placeholder("float32", [None, 2], "x")
    g.op("MatMul", x, weights, name="dense").named("scores")
    return g


def logarithm():
    """NaN for x below 0, and a fault for a place beyond 2."""
    g = GraphBuilder()
    x, place = g.placeholder("float32", [None], "x"), g.placeholder("int32", [], "place")
    scale = g.op("GatherV2", [1.0, 2.0, 3.0], place, 0, name="pick")
    (g.op("Log", x, name="log") * scale).named("y")
    return g


def accumulator():
    """Each run halves a variable, and adds x and a random number to it."""
    g = GraphBuilder()
    x, total = g.placeholder("float32", [], "x"), g.variable(0.0, name="total")
    noise = g.op("RandomUniform", np.zeros(0, np.int32), dtype="float32")
    total.assign(total * 0.5 + x + noise).named("y")
    return g


def echo(size=16):
    """y = x + half of the state, and the next state is x."""
    g = GraphBuilder()
    x, state = (g.placeholder("float32", [1, size], name) for name in ("x", "state"))
    (x + state * 0.5).named("y")
    x.named("next")
    return g


def write_sound(path, length=100):
    samples = np.random.default_rng(0).uniform(-0.3, 0.3, length).astype(np.float32)
    soundfile.write(path, samples, 8000, "FLOAT")
    return samples
