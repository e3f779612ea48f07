"""Measures what recording costs, and prints a Markdown table.

    python tests/benchmarks/record_speed.py COUNTER.pb GRU.pb MobileNetV2.pb

COUNTER.pb is a TF1 loop of `n:0` iterations over a float32 [4,3] `x:0`, with the outputs `out_0:0`.
GRU.pb is ARM's GRU keyword spotter. The peer for the loop is TensorFlow's own debugger, which
needs the `oracle` extra; for the models, it is our own plain run.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import framewalk
from framewalk.formats.feeds import generated_wav

ROUNDS = 21
RECORDINGS_PER_TURN = 30
SPILLED_TENSORS, SPILLED_ELEMENTS, BUDGET = 1000, 1_250_000, 256 * 10**6


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def medians(*functions, rounds=ROUNDS):
    """They take turns, so that a change in the machine's load reaches all."""
    times = [[seconds(function) for function in functions] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def recorder(model, fetches, feeds):
    def record():
        debugger = model.debug(fetches, feeds)
        debugger.resume()
        assert debugger.at_end and debugger.fault is None

    return record


def loop_row(path, iterations=2000):
    import tensorflow as tf
    from tensorflow.python.debug import DumpingDebugWrapperSession

    feeds = {"x:0": np.ones((4, 3), np.float32), "n:0": iterations}
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
    with tempfile.TemporaryDirectory() as folder:
        session = DumpingDebugWrapperSession(tf.compat.v1.Session(graph=graph), folder)
        record = recorder(framewalk.load(path), ["out_0:0"], feeds)
        # A turn of each then lasts about as long, so a burst of load is as likely to meet either.
        ours, theirs = medians(
            lambda: [record() for _ in range(RECORDINGS_PER_TURN)],
            lambda: session.run("out_0:0", feeds),
            rounds=7,
        )
    ours, theirs = ours / RECORDINGS_PER_TURN / iterations * 1e6, theirs / iterations * 1e6
    figures = f"{ours:.1f} µs | tfdbg: {theirs:.0f} µs | {theirs / ours:.0f}× faster"
    return f"| Recording a small loop, per iteration | {figures} | 30× faster |"


def model_row(path, fetch, feeds):
    model = framewalk.load(path)
    # Not in turns: a recording's memory, once freed, would be charged to the plain run.
    (plain,) = medians(lambda: model.run([fetch], feeds))
    (recorded,) = medians(recorder(model, [fetch], feeds))
    figures = f"{recorded * 1e3:.1f} ms | plain: {plain * 1e3:.1f} ms | {recorded / plain:.2f}×"
    return f"| Recording {path.stem} | {figures} | at most 1.5× |"


def spill_row():
    """Records 5 GB, reads every value back, and reports this process's peak."""
    graph = framewalk.GraphBuilder()
    start = graph.placeholder("float32", (SPILLED_ELEMENTS,), name="x")
    _, end = graph.while_loop(
        lambda i, x: i < SPILLED_TENSORS,
        lambda i, x: (i + 1, graph.op("Identity", x + 1.0, name="next")),
        (0, start),
    )
    feeds = {"x": np.zeros(SPILLED_ELEMENTS, np.float32)}
    debugger = graph.model().debug([end.name], feeds, BUDGET)
    debugger.resume()
    history = debugger.history("next")
    assert [entry.value[-1] for entry in history] == list(range(1, SPILLED_TENSORS + 1))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    figures = f"{peak / 1e6:.0f} MB resident | | "
    return f"| 5 GB of values under a 256 MB budget | {figures}| under 700 MB |"


def main():
    if sys.argv[1:] == ["--spill"]:
        return print(spill_row())
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("counter", "gru", "mobilenet"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    print("| Measure | Framewalk | Peer | Ratio | Target |\n|---|---|---|---|---|", flush=True)
    subprocess.run([sys.executable, __file__, "--spill"], check=True)  # for its own peak
    image = np.random.default_rng(0).random((1, 224, 224, 3), np.float32)
    print(model_row(paths.gru, "labels_softmax:0", {"wav_data:0": generated_wav()}))
    print(model_row(paths.mobilenet, "Identity:0", {"x:0": image}))
    return print(loop_row(paths.counter))


if __name__ == "__main__":
    main()
