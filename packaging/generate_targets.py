"""Asks the converters which ops they take, and writes resources/framewalk_resources/targets.json.

    python packaging/generate_targets.py tensorflowjs-4.22.0-py3-none-any.whl

It needs Linux, the `oracle` extra and tf2onnx. The wheel is only read.
"""

import ctypes
import json
import sys
import zipfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from fnmatch import filter as matching
from multiprocessing import get_context
from pathlib import Path

import tensorflow as tf
import tf2onnx
import tf2onnx.tfonnx  # registers every handler
from target_probes import SHAPES, add_probe, deciding_attribute
from tensorflow.lite.python import convert
from tensorflow.lite.tools import flatbuffer_utils
from tensorflow.python.framework import kernels
from tf2onnx import constants, tf_utils
from tf2onnx.handler import tf_op

from framewalk.graph.signatures import op_defs

TABLE = Path(__file__).parent.parent / "resources" / "framewalk_resources" / "targets.json"
DTYPES = "float32 int32 int64 bool string float64 float16 uint8 int8 int16 uint32 complex64".split()  # noqa: SIM905
BATCH = 48  # probes in one graph


def flex_ops():
    """The converter's own list, which Python has no way to ask for."""
    library = ctypes.CDLL(str(Path(tf.__file__).parent / "libtensorflow_cc.so.2"))
    is_allowed = library[
        "_ZN6tflite4flex19IsAllowlistedFlexOpERKNSt7__cxx1112"
        "basic_stringIcSt11char_traitsIcESaIcEEE"
    ]
    is_allowed.restype = ctypes.c_bool

    class String(ctypes.Structure):
        _fields_ = (("text", ctypes.c_char_p), ("size", ctypes.c_size_t))

    return [
        op for op in sorted(op_defs()) if is_allowed(ctypes.byref(String(op.encode(), len(op))))
    ]


def fitting_probes(op_def):
    """An op, a dtype and a shape, for each dtype that the op takes."""
    args = (*op_def.input_arg, *op_def.output_arg)
    if any(it.is_ref or it.type in (tf.resource, tf.variant) for it in args):
        return
    for dtype in DTYPES if deciding_attribute(op_def) else [""]:
        for shape in SHAPES:
            with suppress(Exception), tf.Graph().as_default():
                if tf.is_tensor(add_probe(op_def, dtype, shape)):
                    yield op_def.name, dtype, shape
                break


def are_built_in(probes):
    """For each, whether built-in ops alone compute it. None if the converter fails."""
    with tf.Graph().as_default() as graph:
        outputs = [tf.identity(add_probe(op_defs()[op], *rest)) for op, *rest in probes]
    inputs = [it.outputs[0] for it in graph.get_operations() if it.type == "Placeholder"]
    try:
        data = convert.convert_graphdef(
            graph.as_graph_def(), inputs, outputs, allow_custom_ops=True
        )
    except Exception:
        return None
    model = flatbuffer_utils.read_model_from_bytearray(data)
    main, foreign = model.subgraphs[0], set()
    for op in main.operators or ():
        if model.operatorCodes[op.opcodeIndex].customCode or foreign.intersection(op.inputs):
            foreign.update(op.outputs)
    return [output not in foreign for output in main.outputs]


def outcomes(probes):
    """In a process of its own, since some graphs crash the converter. A failure is halved."""
    with suppress(BrokenProcessPool), ProcessPoolExecutor(1, get_context("fork")) as pool:
        if found := pool.submit(are_built_in, probes).result():
            return ["built in" if it else "foreign" for it in found]
    if len(probes) == 1:
        return ["fails"]
    return outcomes(probes[: len(probes) // 2]) + outcomes(probes[len(probes) // 2 :])


def tflite():
    public = (op_def for name, op_def in sorted(op_defs().items()) if hasattr(tf.raw_ops, name))
    wanted = (it for it in public if has_cpu_kernel(it.name) and it.input_arg)
    probes = [probe for op_def in wanted for probe in fitting_probes(op_def)]
    table = defaultdict(dict)
    for start in range(0, len(probes), BATCH):
        print(f"{start} of {len(probes)} probes", flush=True)
        batch = probes[start : start + BATCH]
        for (op, dtype, _), outcome in zip(batch, outcomes(batch), strict=True):
            table[op].setdefault(outcome, []).append(dtype)
    built_in = {
        op: {"by": deciding_attribute(op_defs()[op])}
        | {outcome: " ".join(dtypes) for outcome, dtypes in found.items()}
        for op, found in table.items()
        if "built in" in found
    }
    return {"version": tf.__version__, "ops": built_in, "flex": flex_ops(), "tried": sorted(table)}


def onnx():
    opset = constants.PREFERRED_OPSET
    since = {}
    for number, ops in enumerate(tf_op.get_opsets()[constants.ONNX_DOMAIN]):
        since = dict.fromkeys(ops.keys() & op_defs().keys(), number) | since
    contrib = tf_op.get_opsets()[constants.CONTRIB_OPS_DOMAIN]
    return {
        "version": tf2onnx.__version__,
        "opset": opset,
        "ops": since,
        "contrib": sorted({op for ops in contrib for op in ops}),
        "dtypes": sorted(tf.as_dtype(it).name for it in tf_utils.TF_TO_ONNX_DTYPE),
    }


def tfjs(wheel):
    with zipfile.ZipFile(wheel) as files:
        lists = matching(files.namelist(), "tensorflowjs/op_list/*.json")
        ops = {op["tfOpName"] for name in lists for op in json.loads(files.read(name))}
    return {"version": wheel.name.split("-")[1], "ops": sorted(ops)}


def has_cpu_kernel(op):
    found = kernels.get_registered_kernels_for_op(op).kernel
    return any(it.device_type in ("CPU", "DEFAULT") for it in found)


def serving():
    lacking = [op for op in sorted(op_defs()) if not has_cpu_kernel(op)]
    return {"version": tf.__version__, "no kernel": lacking}


if __name__ == "__main__":
    tables = {"tfjs": tfjs(Path(sys.argv[1])), "onnx": onnx(), "serving": serving()}
    tables["tflite"] = tflite()
    TABLE.write_text(json.dumps(tables, indent=0, sort_keys=True) + "\n", encoding="utf-8")
