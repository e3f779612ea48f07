"""Stand-ins for a converter, and models on which they fail."""

import sys

import numpy as np

from framewalk import GraphBuilder
from framewalk.loaded_model import LoadedModel

# Quick to start, since it only looks for the ops' names among the bytes.
_LOOKING = """
import pathlib, sys
path = pathlib.Path(sys.argv[1])
data = (path / "saved_model.pb" if path.is_dir() else path).read_bytes()
if all(op.encode() in data for op in sys.argv[2:]):
    sys.exit("cannot convert")
"""


def python(program, *words):
    return [sys.executable, "-IS", "-c", program, *words]


def refusing(*ops):
    """Fails on a model that has all these ops, and does not say which."""
    return python(_LOOKING, "{}", *ops)


def ops_in(path):
    return sorted(site.node.op for site in LoadedModel.read(path).root.sites())


def chain(length=40, **places):
    """Layers with weights. `places` puts ops after some of them, by their numbers."""
    g = GraphBuilder()
    x = g.placeholder("float32", [None, 3], name="x")
    for index in range(length):
        x = g.op("MatMul", x, g.constant(np.eye(3, dtype=np.float32)), name=f"layer{index}")
        for op in (op for op, place in places.items() if place == index):
            x = g.op(op, x, name=f"after{index}")
    x.named("y")
    return g
