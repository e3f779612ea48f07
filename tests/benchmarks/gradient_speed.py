"""Measures what a gradient costs, and prints a Markdown table.

    python tests/benchmarks/gradient_speed.py ResNet50.pb

ResNet50.pb is Keras's, frozen, from `x:0` to `Identity:0`. Times are the processor's, over all
threads, so that other work on the machine counts for little.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np

import framewalk

ROUNDS = 7
ITERATIONS = 500


def timed(function):
    start = time.process_time()
    result = function()
    return result, time.process_time() - start


def measured(model, output, feeds, top=False):
    """The time of a recorded run, and that of the gradient with respect to `x`."""

    def record():
        debugger = model.debug([output], feeds)
        debugger.resume()
        return debugger

    debugger, recording = timed(record)
    (scores,) = debugger.results()
    index = np.unravel_index(scores.argmax(), scores.shape) if top else None
    gradient, sweep = timed(lambda: debugger.gradient(output, "x:0", index))
    assert np.isfinite(gradient).all() and gradient.any()
    return recording, sweep


def medians(function):
    rounds = [function() for _ in range(ROUNDS + 1)]
    return [statistics.median(column) for column in zip(*rounds[1:], strict=True)]


def image_row(path):
    model = framewalk.load(path)
    feeds = {"x:0": np.random.default_rng(0).random((1, 224, 224, 3), np.float32)}
    run, sweep = medians(lambda: measured(model, "Identity:0", feeds, top=True))
    figures = f"{sweep * 1e3:.0f} ms | recording: {run * 1e3:.0f} ms | {sweep / run:.2f}×"
    return f"| The gradient of {path.stem}'s top score | {figures} | at most 3× |"


def recurrent_model():
    """Each iteration reads a slot, slices the input, and writes a slot."""
    g, rng = framewalk.GraphBuilder(), np.random.default_rng(0)
    x = g.placeholder("float32", (None, 1, 32), "x")
    weights, length = rng.normal(0, 0.15, (32, 32)).astype(np.float32), g.op("Shape", x)[0]
    inputs = g.tensor_array("float32", length).unstack(x)

    def step(i, state, states):
        state = g.op("Tanh", state @ weights + inputs.read(i) * x[i])
        return i + 1, state, states.write(i, state)

    start = 0, np.zeros((1, 32), np.float32), g.tensor_array("float32", length)
    g.while_loop(lambda i, *_: i < length, step, start)[2].stack().named("y")
    return g.model()


def loop_row():
    model, rng = recurrent_model(), np.random.default_rng(0)
    feeds = [{"x:0": rng.random((ITERATIONS * times, 1, 32), np.float32)} for times in (1, 10)]
    short, long = medians(lambda: [measured(model, "y:0", each)[1] for each in feeds])
    figures = f"{long * 1e3:.0f} ms | a tenth as long: {short * 1e3:.0f} ms | {long / short:.1f}×"
    return f"| The gradient through {ITERATIONS * 10:,} iterations | {figures} | about 10× |"


if __name__ == "__main__":
    print("| Measure | Framewalk | Peer | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    for name in sys.argv[1:]:
        print(image_row(Path(name)), flush=True)
    print(loop_row())
