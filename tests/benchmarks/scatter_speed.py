"""Measures a loop of one-row scatters on a small and a large variable, and prints a Markdown table.

    python tests/benchmarks/scatter_speed.py

TensorFlow makes the graphs and is the peer, so this needs the `oracle` extra.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

import framewalk

SCATTERS, WIDTH, SMALL, LARGE, ROUNDS = 1000, 64, 1000, 100_000, 9  # 256 KB and 25.6 MB
v1 = tf.compat.v1


def scatter(table, i, row):
    return v1.scatter_add(table, [i], row).op, row


def scatter_and_gather(table, i, row):
    with tf.control_dependencies([v1.scatter_update(table, [i], row).op]):
        row = tf.gather(table, [i]) + 1
    return row.op, row


def resource_scatter(table, i, row):
    update = tf.raw_ops.ResourceScatterAdd(resource=table.handle, indices=[i], updates=row)
    return update, row


def resource_scatter_and_gather(table, i, row):
    with tf.control_dependencies([resource_scatter(table, i, row)[0]]):
        row = tf.gather(table, [i]) / 2
    return row.op, row


CASES = {
    "ref": (scatter, False),
    "ref, with gathers": (scatter_and_gather, False),
    "resource": (resource_scatter, True),
    "resource, with gathers": (resource_scatter_and_gather, True),
}


def loop(rows, write, is_resource):
    with tf.Graph().as_default() as graph:
        table = v1.Variable(tf.zeros((rows, WIDTH)), use_resource=is_resource)

        def body(i, row):
            done, row = write(table, i, row)
            with tf.control_dependencies([done]):
                return i + 1, row

        start = (0, tf.ones((1, WIDTH)))
        count, _ = tf.while_loop(lambda i, _: i < SCATTERS, body, start, parallel_iterations=1)
        tf.identity(count, name="count")
        tf.group(table.initializer, name="start")
    return graph


def runners(graph, path):
    """A plain run, a recording and TensorFlow's run, each of an initialised variable."""
    path.write_bytes(graph.as_graph_def().SerializeToString())
    model, session = framewalk.load(path), v1.Session(graph=graph)
    model.run([], targets=["start"])
    session.run("start")

    def record():
        debugger = model.debug(["count"])
        debugger.resume()
        assert np.array_equal(debugger.results(), [SCATTERS])

    return lambda: model.run(["count"]), record, lambda: session.run("count:0")


def milliseconds(function):
    start = time.perf_counter()
    function()
    return (time.perf_counter() - start) * 1e3


def main():
    v1.disable_control_flow_v2()  # a ref cannot enter a function
    print(f"| {SCATTERS:,} scatters, 256 KB → 25.6 MB | Plain | Recorded | TensorFlow |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for title, case in CASES.items():
            sizes = [runners(loop(n, *case), Path(folder, f"{n}.pb")) for n in (SMALL, LARGE)]
            cells = []
            for pair in zip(*sizes, strict=True):
                times = [list(map(milliseconds, pair)) for _ in range(ROUNDS + 1)][1:]
                small, large = map(statistics.median, zip(*times, strict=True))
                cells.append(f"{small:.0f} → {large:.0f} ms")
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
