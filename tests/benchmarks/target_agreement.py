"""Measures `check --for` against the TensorFlow Lite converter and tf2onnx.

    python tests/benchmarks/target_agreement.py FOLDER [--verdicts FILE.json]

It tries each SavedModel and `.pb` file under FOLDER. This needs the `oracle` extra and tf2onnx,
unless the converters' verdicts are all in FILE from an earlier run.
"""

import argparse
import json
import logging
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from logging.handlers import BufferingHandler
from multiprocessing import get_context
from pathlib import Path

import framewalk
from framewalk.analysis.interface import likely_outputs, required_inputs
from framewalk.loaded_model import LoadedModel


def ends_of(path):
    graph = LoadedModel.read(path).graph
    outputs = likely_outputs(graph)
    return required_inputs(graph, outputs), outputs


def to_tflite(path, flex=False):
    import tensorflow as tf

    if path.is_dir():
        converter = tf.lite.TFLiteConverter.from_saved_model(str(path), ["serving_default"])
    else:
        ends = ([name.removesuffix(":0") for name in names] for names in ends_of(path))
        converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(str(path), *ends)
    if flex:
        converter.target_spec.supported_ops.add(tf.lite.OpsSet.SELECT_TF_OPS)
        converter._experimental_lower_tensor_list_ops = False
    converter.convert()


def to_onnx(path):
    from tf2onnx import convert

    if path.is_dir():
        source = ["--saved-model", str(path), "--signature_def", "serving_default"]
    else:
        inputs, outputs = map(",".join, ends_of(path))
        source = ["--graphdef", str(path), "--inputs", inputs, "--outputs", outputs]
    log = BufferingHandler(10**6)
    logging.getLogger("tf2onnx").handlers = [log]
    with tempfile.TemporaryDirectory() as folder:
        sys.argv = ["tf2onnx", *source, "--output", f"{folder}/model.onnx"]
        convert.main()
    for message in (record.getMessage() for record in log.buffer):
        if message.startswith("Unsupported ops"):  # it still exits with 0
            raise RuntimeError(message)


def refusal(convert, path):
    """Empty if the converter accepts the model."""
    try:
        convert(path)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""


class Converters:
    """They run in another process, since some models crash them."""

    def __init__(self):
        self.pool = None

    def refusal(self, convert, path):
        self.pool = self.pool or ProcessPoolExecutor(1, get_context("spawn"))
        try:
            return self.pool.submit(refusal, convert, path).result()
        except BrokenProcessPool:
            self.pool = None
            return "The converter crashed."

    def complete(self, verdicts, path):
        if "tflite" not in verdicts:
            lite = verdicts["tflite"] = self.refusal(to_tflite, path)
            verdicts["flex"] = lite and self.refusal(partial(to_tflite, flex=True), path)
        if "onnx" not in verdicts:
            verdicts["onnx"] = self.refusal(to_onnx, path)


def predictions(path):
    model = framewalk.load(path)
    lite, onnx = (
        [it for it in model.check(target) if it.severity == "error"]
        for target in ("tflite", "onnx")
    )
    return {"tflite": lite, "flex": [it for it in lite if it.kind != "needs-flex"], "onnx": onnx}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--verdicts", type=Path)
    arguments = parser.parse_args()
    kept = arguments.verdicts
    verdicts = json.loads(kept.read_text()) if kept and kept.exists() else {}
    files = sorted(it for it in arguments.folder.rglob("*.pb") if it.name != "fingerprint.pb")
    paths = [it.parent if it.name == "saved_model.pb" else it for it in files]
    converters, counts = Converters(), Counter()
    for path in paths:
        converters.complete(verdicts.setdefault(str(path), {}), path)
        if kept:
            kept.write_text(json.dumps(verdicts, indent=1))
    for path in paths:
        for target, errors in predictions(path).items():
            real = verdicts[str(path)][target]
            counts[target, bool(real), bool(errors)] += 1
            if bool(real) != bool(errors):
                print(f"{target}: {path}: {real[:300] or f'accepted, despite {errors[0]}'}")
    print("| Converter | Accepted, and foreseen | Refused, and foreseen | Agreement |")
    print("|---|---|---|---|")
    for target in ("tflite", "flex", "onnx"):
        right = [counts[target, real, real] for real in (False, True)]
        wrong = [counts[target, real, not real] for real in (False, True)]
        cells = " | ".join(f"{r} of {r + w}" for r, w in zip(right, wrong, strict=True))
        print(f"| {target} | {cells} | {sum(right) / len(paths):.0%} |")


if __name__ == "__main__":
    main()
