"""Holds a data set against as many library runs, and prints a Markdown table.

    python tests/benchmarks/sample_speed.py [MODEL]...

It measures two small graphs of its own, where the cost of each sample shows most, and any models
that are named. Each runs on random rows, with and without carried variables. Times are processor
time, taken in turns. Memory is the peak of what Python and NumPy hold, less the outputs.
"""

import statistics
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import framewalk
from framewalk.formats.feeds import filled

MANY, FEW, ROUNDS = 1000, 100, 3


def perceptron(has_state):
    g, generator = framewalk.GraphBuilder(), np.random.default_rng(0)
    x = g.placeholder("float32", [1, 784], "x")
    for sizes in ((784, 128), (128, 128), (128, 10)):
        weights = g.variable(generator.normal(0, 0.1, sizes).astype(np.float32))
        x = g.op("Tanh", x @ weights + g.variable(np.zeros(sizes[1], np.float32)))
        if has_state and sizes[0] == sizes[1]:
            state = g.variable(np.zeros((1, sizes[1]), np.float32))
            x = state.assign(state * 0.5 + x)
    x.named("y")
    return g.model()


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_less_outputs(work):
    tracemalloc.start()
    runs = work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak - sum(sys.getsizeof(it) for row in runs for it in row.outputs)


def measure(title, model, folder):
    loaded = model._loaded
    fetches = loaded.default_fetches() if loaded.file.signatures else ["y"]
    ((name, tensor),) = loaded.named_inputs().items()
    wanted = loaded.declared_type(tensor)
    shape = [dim if isinstance(dim, int) else 1 for dim in wanted.shape]
    rows = np.stack([filled("random", wanted, shape, seed) for seed in range(MANY)])
    paths = {count: folder / f"{count}.npy" for count in (FEW, MANY)}
    for count, path in paths.items():
        np.save(path, rows[:count])
    model.run(fetches, {name: rows[0]})
    for carry in (False, True):

        def each(count=MANY, carry=carry):
            return model.run_each(fetches, paths[count], carry=carry)

        def plain():
            return [model.run(fetches, {name: row}) for row in rows]

        times = [(seconds(each), seconds(plain)) for _ in range(ROUNDS)]
        ratio = statistics.median(ours / theirs for ours, theirs in times)
        few, many = (peak_less_outputs(lambda it=it: each(it)) / 2**20 for it in (FEW, MANY))
        print(
            f"| {title}{', carried' * carry} | {min(it for _, it in times) * 1000 / MANY:.2f} ms "
            f"| {ratio:.2f}× | {few:.2f} MiB | {many:.2f} MiB |",
            flush=True,
        )


def main():
    print(f"| Model | A library run | {MANY:,} samples | Memory for {FEW} | For {MANY:,} |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for has_state in (False, True):
            measure("Three layers" + " with state" * has_state, perceptron(has_state), Path(folder))
        for path in sys.argv[1:]:
            measure(path, framewalk.load(path), Path(folder))


if __name__ == "__main__":
    main()
