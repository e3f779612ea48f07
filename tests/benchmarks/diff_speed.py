"""Times `diff` beside the two recorded runs that it needs, and prints a Markdown table.

    python tests/benchmarks/diff_speed.py FOLDER

FOLDER is from conversion_models.py. The models are loaded beforehand, and the table gives medians.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

import framewalk

TURNS = 3


def seconds(work):
    work()
    times = []
    for _ in range(TURNS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def row(title, paths, feeds, output):
    models = [framewalk.load(path) for path in paths]
    recorded = seconds(lambda: [it.debug([output], feeds).resume() for it in models])
    compared = seconds(lambda: framewalk.diff(*models, feeds))
    print(f"| {title} | {recorded:.2f} s | {compared:.2f} s | {compared / recorded:.1f}× |")


def chains(folder, layers, is_sound):
    """Layers of three ops each. If the copy is not sound, its second is wrong."""
    g, lines = framewalk.GraphBuilder(), []
    weights = np.linalg.qr(np.random.default_rng(0).normal(size=(16, 16)))[0].astype(np.float32)
    x, matrix = g.placeholder("float32", [4, 16], name="x"), g.constant(weights)
    for at in range(layers):
        x = x + g.op("Sin", g.op("MatMul", x, matrix))
        wave = "Sin" if is_sound or at != 1 else "Cos"
        lines += [f"m{at} = MatMul(t{at}, w)", f"s{at} = {wave}(m{at})"]
        lines += [f"t{at + 1} = Add(t{at}, s{at})"]
    x.named("y")
    g.write(folder / "chain.pb")
    body = "\n".join(["t0 = Identity(x)", *lines, f"y = Identity(t{layers})"])
    header = '<ir_version: 8, opset_import: ["": 17]> chain (float[4, 16] x) => (float[4, 16] y)'
    copy = onnx.parser.parse_model(f"{header} {{ {body} }}")
    copy.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(copy, folder / "chain.onnx")
    return folder / "chain.pb", folder / "chain.onnx"


def main(folder):
    print("| Pair | Two recorded runs | `diff` | Ratio |\n|---|---|---|---|")
    feeds = dict(np.load(folder / "feeds.npz"))
    for name in ("float.tflite", "int8.tflite", "float.onnx"):
        row(f"ResNet50, {name}", (folder / "saved", folder / name), feeds, "output_0")
    feeds = {"x": np.random.default_rng(0).normal(size=(4, 16)).astype(np.float32)}
    for is_sound in (True, False):
        for layers in (100, 1000):
            with tempfile.TemporaryDirectory() as place:
                title = f"{3 * layers:,} small ops, {'sound' if is_sound else 'with a fault'}"
                row(title, chains(Path(place), layers, is_sound), feeds, "y")


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "ResNet50")
