"""Runs the onnx package's node tests. Framewalk must pass 99% of those that ONNX Runtime passes.

    python tests/onnx_node_cases.py [PATTERN]

A type that contradicts a result, or an error from `check` on a case that runs, also fails it.
"""

import sys
import warnings
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case.node import collect_testcases

import framewalk
from framewalk.ops import shapes
from framewalk.runtimes.onnx_runtime import OnnxRuntime

SHARE = 0.99
CASES_PER_HELPER = 200


def plain(value):
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return [plain(it) for it in value] if isinstance(value, list) else value


def agree(got, wanted, case):
    if wanted is None or isinstance(wanted, list):
        if wanted is None or not isinstance(got, list):
            return got is wanted
        return len(got) == len(wanted) and all(map(agree, got, wanted, [case] * len(got)))
    got, wanted = np.asarray(got), np.asarray(wanted)
    if wanted.dtype.kind in "OU":
        texts = [it.decode() if isinstance(it, bytes) else it for it in got.flat]
        return got.shape == wanted.shape and texts == list(wanted.flat)
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    return np.allclose(got.astype(complex), wanted.astype(complex), case.rtol, case.atol, True)


def runtime_passes(case, feeds, wanted):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
        given = {it: np.asarray(x) if np.isscalar(x) else x for it, x in feeds.items()}
        return agree(session.run(None, given), wanted, case)
    except Exception:
        return False


def fault(path, case, feeds, wanted):
    path.write_bytes(case.model.SerializeToString())
    model, names = framewalk.load(path), [it.name for it in case.model.graph.output]
    results = model.run(names, feeds)
    if not agree(results, wanted, case):
        return "the values differ"
    types = model.infer()
    for name, result in zip(names, results, strict=True):
        if isinstance(result, np.ndarray) and not shapes.compatible(
            types[name].shape, result.shape
        ):
            return f"{name} is typed {types[name]}, but has shape {result.shape}"
    kinds = ("unsupported", "unknown-op")
    return next((str(it) for it in model.check() if it.severity == "error" or it.kind in kinds), "")


def main(pattern="*"):
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    cases = [case for case in collect_testcases() if fnmatch(case.name, pattern)]
    runtime, counted, passed, others = OnnxRuntime(), 0, 0, 0
    with (
        TemporaryDirectory() as folder,
        patch("framewalk.loaded_model.own_runtime", lambda *_: runtime),  # one helper is quicker
        patch.object(runtime, "close"),  # so it outlives each model
    ):
        for number, case in enumerate(cases):
            if not number % CASES_PER_HELPER:
                runtime.helper.close()
            inputs, wanted = map(plain, map(list, case.data_sets[0]))
            feeds = dict(zip((it.name for it in case.model.graph.input), inputs, strict=False))
            try:
                found = fault(Path(folder, "case.onnx"), case, feeds, wanted)
            except framewalk.FramewalkError as error:
                found = str(error)
            if not runtime_passes(case, feeds, wanted):
                others += not found
                continue
            counted, passed = counted + 1, passed + (not found)
            if found:
                print(f"{case.name}: {found[:250]}")
    print(
        f"Of {len(cases)} cases, ONNX Runtime passes {counted}, and Framewalk {passed} of those. "
        f"Framewalk also passes {others} that the runtime's Python interface does not."
    )
    return int(not counted or passed < SHARE * counted)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
