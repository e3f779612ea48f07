"""Times loading and inference against TensorFlow's import, and prints a Markdown table.

    python tests/benchmarks/infer_speed.py ResNet50.pb

Imports are excluded for both. This needs the `oracle` extra.

Growth with size is timed with the weights and without them, since a gigabyte of weights mostly
measures how fast the system hands out memory.
"""

import gc
import statistics
import sys
import tempfile
import time
from pathlib import Path

import tensorflow as tf

import framewalk

ROUNDS = 7
WEIGHT_BYTES = 256  # a smaller constant may be a shape


def ours(path):
    return framewalk.load(path).infer()


def theirs(path):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
    return graph


def seconds(function, path):
    gc.collect()
    start = time.perf_counter()
    result = function(path)  # held, so that freeing it is not timed
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def medians(*jobs):
    times = [[seconds(*job) for job in jobs] for _ in range(ROUNDS + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def write_copies(path, count, target):
    """Copies of the graph side by side, each in its own name scope."""
    original = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    copies = tf.compat.v1.GraphDef(versions=original.versions)
    for number in range(count):
        for node in original.node:
            copies.node.append(node)
            copies.node[-1].name = f"copy{number}/{node.name}"
            copies.node[-1].input[:] = [
                f"{'^' * name.startswith('^')}copy{number}/{name.lstrip('^')}"
                for name in node.input
            ]
    target.write_bytes(copies.SerializeToString())


def write_without_weights(path, target):
    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    for tensor in (node.attr["value"].tensor for node in graph.node if node.op == "Const"):
        if len(tensor.tensor_content) >= WEIGHT_BYTES:
            tensor.ClearField("tensor_content")  # it keeps its shape, and holds zeros
    target.write_bytes(graph.SerializeToString())


def main(path):
    gc.freeze()  # or the collector would walk TensorFlow's modules, which our users do not load
    with tempfile.TemporaryDirectory() as folder:
        tenfold = Path(folder, "tenfold.pb")
        write_copies(path, 10, tenfold)
        once, peer = medians((ours, path), (theirs, path))
        (ten,) = medians((ours, tenfold))
        bare = Path(folder, "bare.pb")
        write_without_weights(path, bare)
        write_copies(bare, 10, tenfold)
        growth = {"with": (once, ten), "without": medians((ours, bare), (ours, tenfold))}
    print("| Measure | Framewalk | Peer | Ratio | Target |\n|---|---|---|---|---|")
    figures = f"{once:.3f} s | TensorFlow: {peer:.3f} s | {peer / once:.1f}× faster"
    print(f"| Loading and inferring {path.stem} | {figures} | 3× faster |")
    for weights, (small, large) in growth.items():
        figures = f"{large:.2f} s | one copy: {small:.3f} s | {large / small:.1f}×"
        print(f"| Ten copies of it, {weights} weights | {figures} | about 10× |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
