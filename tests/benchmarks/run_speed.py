"""Times Framewalk against TensorFlow on frozen image models, and prints a Markdown table.

    python tests/benchmarks/run_speed.py MODELS_DIR

MODELS_DIR holds ResNet50.pb and MobileNetV2.pb, frozen from keras.applications, each with the
input x:0 and the output Identity:0. This needs the `oracle` extra.

Every measurement is a fresh process with its library's default settings. The two libraries take
turns, so that a change in the machine's load reaches both, and the table gives medians. The last
row is Framewalk beside itself: with another process spinning, and without.
"""

import argparse
import compileall
import json
import resource
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

INPUT, OUTPUT = "x:0", "Identity:0"
WARM_UP_RUNS, TIMED_RUNS = 3, 15
ROWS = (
    ("Process start to first ResNet50 result", "ResNet50", "first", "{:.2f} s", "0.17"),
    ("Warm ResNet50", "ResNet50", "warm", "{:.1f} ms", "1.5"),
    ("Warm MobileNetV2", "MobileNetV2", "warm", "{:.1f} ms", "2"),
    ("Peak memory, ResNet50", "ResNet50", "memory", "{:.0f} MiB", "0.5"),
)


def open_with_framewalk(path):
    import framewalk

    model = framewalk.load(path)
    return lambda image: model.run([OUTPUT], {INPUT: image})[0]


def open_with_tensorflow(path):
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
    session = tf.compat.v1.Session(graph=graph)
    return lambda image: session.run(OUTPUT, {INPUT: image})


LIBRARIES = {"framewalk": open_with_framewalk, "tensorflow": open_with_tensorflow}


def measure_here(library, path, started):
    run = LIBRARIES[library](path)
    image = np.random.default_rng(0).random((1, 224, 224, 3), np.float32)
    result = run(image)
    first = time.time() - started
    times = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start = time.perf_counter()
        run(image)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "first": first,
        "warm": 1000 * statistics.median(times[WARM_UP_RUNS:]),
        "memory": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "result": result.tolist(),
    }


def measure_in_child(library, path):
    command = [sys.executable, __file__, path, "--child", library, str(time.time())]
    child = subprocess.run(command, capture_output=True, text=True)
    if child.returncode:
        sys.exit(f"{library} failed on {path}:\n{child.stderr}")
    return json.loads(child.stdout)


def measure_beside_busy_core(path):
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            return measure_in_child("framewalk", path)
        finally:
            spinner.kill()


def busy_row(path, rounds):
    pairs = [
        (measure_beside_busy_core(path)["warm"], measure_in_child("framewalk", path)["warm"])
        for _ in range(rounds)
    ]
    busy, quiet = map(statistics.median, zip(*pairs, strict=True))
    figures = f"{busy:.1f} ms | ours, quiet: {quiet:.1f} ms | {busy / quiet:.2f}"
    return f"| Warm {path.stem} with one core busy | {figures} | at most 2 |"


def compare(path, rounds):
    """Each library's measurements, once their results are seen to agree."""
    samples = {library: [] for library in LIBRARIES}
    for _ in range(rounds):
        for library, taken in samples.items():
            taken.append(measure_in_child(library, path))
    np.testing.assert_allclose(*[taken[0]["result"] for taken in samples.values()], rtol=1e-3)
    return samples


def print_table(folder, rounds):
    # As pip has done for TensorFlow, and does for Framewalk unless it is installed editable.
    compileall.compile_dir(Path(find_spec("framewalk").origin).parent, quiet=1)
    models = dict.fromkeys(row[1] for row in ROWS)
    samples = {model: compare(folder / f"{model}.pb", rounds) for model in models}
    print("| Measure | Framewalk | TensorFlow | Ratio | Target |\n|---|---|---|---|---|")
    for title, model, key, style, target in ROWS:
        ours, theirs = (
            statistics.median(sample[key] for sample in taken) for taken in samples[model].values()
        )
        figures = f"{style.format(ours)} | {style.format(theirs)} | {ours / theirs:.2f}"
        print(f"| {title} | {figures} | at most {target} |")
    print(busy_row(folder / "ResNet50.pb", rounds))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path, metavar="MODELS_DIR")
    parser.add_argument("--rounds", type=int, default=3, help="processes per library and model")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        library, started = options.child
        print(json.dumps(measure_here(library, options.models, float(started))))
    else:
        print_table(options.models, options.rounds)


if __name__ == "__main__":
    main()
