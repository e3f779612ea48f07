"""Times each .tflite and .onnx file in a folder beside its runtime, and prints a Markdown table.

    python tests/benchmarks/converted_speed.py MODELS_DIR [--only PATTERN]

The runtime runs the whole file on one thread, with no graph optimisers or delegate. A file such as
ResNet50-int8.tflite is launched beside ResNet50.pb, if that is in the folder. lite_models.py
makes the .tflite files.

Every measurement is a fresh process. The two sides take turns, and the table gives medians.
Framewalk's memory is the sum of its own peak and its helper's. This needs Linux or macOS.
"""

import argparse
import compileall
import gc
import hashlib
import json
import resource
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from canvas_speed import in_window

WARM_UP_RUNS, TIMED_RUNS = 2, 9
SPARE_MIB = 100e6 / 2**20


def example(shape, dtype):
    sizes = [size if isinstance(size, int | np.integer) else 1 for size in shape]
    return np.random.default_rng(0).random(sizes).astype(dtype)


def open_with_framewalk(path):
    import framewalk

    model = framewalk.load(path)
    signature, types = next(iter(model._loaded.file.signatures.values())), model.infer()
    feeds = {it: example(types[it].shape, types[it].dtype) for it in signature.inputs}
    return lambda: model.run(list(signature.outputs), feeds)


def open_with_litert(path):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(str(path), num_threads=1, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    feeds = {it["index"]: example(it["shape"], it["dtype"]) for it in inputs}

    def run():
        for index, value in feeds.items():
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return [interpreter.get_tensor(it["index"]) for it in outputs]

    return run


def open_with_onnx_runtime(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    dtypes = {"float": "float32", "double": "float64"}
    feeds = {
        it.name: example(it.shape, dtypes.get(it.type[7:-1], it.type[7:-1]))
        for it in session.get_inputs()
    }
    return lambda: session.run(None, feeds)


RUNTIMES = {".tflite": open_with_litert, ".onnx": open_with_onnx_runtime}


def peak_mib(usage):
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def peak_of_helpers():
    """They end when their pipes close. A child's peak is known only once it has been waited for."""
    from framewalk.runtimes.helper import Helper

    for helper in [it for it in gc.get_objects() if isinstance(it, Helper)]:
        process = helper._child and helper._child.process
        helper.close()
        if process:
            process.wait()
    return peak_mib(resource.getrusage(resource.RUSAGE_CHILDREN))


def measure_here(side, path):
    start = time.perf_counter()
    run = (open_with_framewalk if side == "framewalk" else RUNTIMES[path.suffix])(path)
    results = run()
    first, times = time.perf_counter() - start, []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    memory = peak_mib(resource.getrusage(resource.RUSAGE_SELF))
    return {
        "first": first,
        "warm": 1000 * statistics.median(times[WARM_UP_RUNS:]),
        "memory": memory + (peak_of_helpers() if side == "framewalk" else 0),
        "results": sorted(hashlib.sha256(it.tobytes()).hexdigest() for it in results),
    }


def measure_in_child(side, path):
    command = [sys.executable, __file__, path, "--child", side]
    child = subprocess.run(command, capture_output=True, text=True)
    if child.returncode:
        sys.exit(f"{side} failed on {path}:\n{child.stderr}")
    return json.loads(child.stdout)


def medians(pairs, key):
    return [statistics.median(it[key] for it in side) for side in zip(*pairs, strict=True)]


def row(title, ours, theirs, style, target):
    figures = f"{style.format(ours)} | {style.format(theirs)} | {ours / theirs:.2f}"
    print(f"| {title} | {figures} | {target} |", flush=True)


def print_rows(path, rounds, launches):
    pairs = [[measure_in_child(it, path) for it in ("framewalk", "runtime")] for _ in range(rounds)]
    if any(ours["results"] != theirs["results"] for ours, theirs in pairs):
        sys.exit(f"The results of {path} are not its runtime's, bit for bit.")
    row(f"Warm run, {path.name}", *medians(pairs, "warm"), "{:.1f} ms", "at most 2")
    row(f"Load and first run, {path.name}", *medians(pairs, "first"), "{:.2f} s", "none")
    ours, theirs = medians(pairs, "memory")
    target = f"at most {2 * theirs + SPARE_MIB:.0f} MiB"
    row(f"Peak memory, {path.name}", ours, theirs, "{:.0f} MiB", target)
    frozen = path.with_name(f"{path.stem.partition('-')[0]}.pb")
    if launches and frozen.exists():
        pairs = [[in_window(it, "open", 1) for it in (path, frozen)] for _ in range(rounds)]
        title = f"Launch to first view, {path.name}, beside {frozen.name}"
        row(title, *medians(pairs, "first"), "{:.2f} s", "at most 1")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", type=Path, metavar="MODELS_DIR")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="such as 'ResNet50*'")
    parser.add_argument("--rounds", type=int, default=3, help="processes per side and model")
    parser.add_argument("--no-launch", action="store_true", help="leave out the window")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure_here(options.child, options.models)))
        return
    for package in ("framewalk", "framewalk_app"):  # as pip does, unless an install is editable
        compileall.compile_dir(Path(find_spec(package).origin).parent, quiet=1)
    print("| Measure | Framewalk | Beside | Ratio | Target |\n|---|---|---|---|---|")
    for path in sorted(options.models.glob(options.only)):
        if path.suffix in RUNTIMES:
            print_rows(path, options.rounds, not options.no_launch)


if __name__ == "__main__":
    main()
