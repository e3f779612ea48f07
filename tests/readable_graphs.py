"""Small graphs whose outputs are an answer."""

import numpy as np

from framewalk import GraphBuilder


def classifier():
    g = GraphBuilder()
    x = g.placeholder("float32", [None, 3], "x")
    g.op("Softmax", g.op("Log", x, name="log") * 1.0, name="y")
    return g


def detector():
    """Its one box is 10 to 50 down, and 20 to 60 across."""
    g = GraphBuilder()
    nothing = g.op("Mean", g.placeholder("float32", [1, 64, 64, 3], "image"), [0, 1, 2, 3]) * 0.0
    (nothing + np.float32([[10, 20, 50, 60]])).named("box")
    (nothing + np.float32([0.75])).named("prob")
    return g


def amplifier():
    g = GraphBuilder()
    (g.placeholder("float32", [1, 800], "x") * 2.0).named("y")
    return g
