"""Takes TensorFlow's place in the helper. Its Neg is wrong by 100, so a test sees who computed."""

import os
import time
from pathlib import Path

import numpy as np

from framewalk import dtypes
from framewalk.schemas import message_class

numpy_dtype = dtypes.to_numpy


def start(libraries):
    """A library holds the text of an OpList."""
    from google.protobuf import text_format

    print("A runtime may print.", flush=True)
    _wait_if_asked("starting")
    added = message_class("OpList")()
    for library in libraries:
        text_format.Merge(Path(library).read_text(), added)
    return "Fake 1.0", added.SerializeToString()


def _wait_if_asked(stage):
    """For as long as a file of this name exists, in which it leaves its process id."""
    sign = Path(os.environ["FAKE_RUNTIME_SIGNS"], stage)
    if sign.exists():
        sign.write_text(str(os.getpid()))
    while sign.exists():
        time.sleep(0.01)


def load(model):
    node = message_class("GraphDef").FromString(model).node[-1]
    random = np.random.default_rng([node.attr["seed"].i, node.attr["seed2"].i])

    def run(inputs):
        _wait_if_asked("computing")
        match node.op, *inputs:
            case "Neg", x:
                outputs = [100 - x]
            case "AddV2", x, y:
                outputs = [x + y]
            case "Mul", *_:
                raise ValueError("{{node op}} It is too new. [[{{node op}}]]")
            case "RandomUniform", shape:
                outputs = [random.random(shape, np.float32)]
            case "Halves", x:
                outputs = [x // 2, (x / 2).astype(np.float64)]
            case "XlaCallModule" | "Tanh" | "Sqrt", *_:
                outputs = inputs
            case _:
                raise NotImplementedError("No OpKernel was registered")
        return [(dtypes.name_of(it.dtype), it) for it in map(np.asarray, outputs)]

    return run
