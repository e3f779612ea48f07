"""Dump TensorFlow's schemas, op list and Unicode scripts as resources. Needs the `oracle` extra."""

import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow.core.framework.op_def_pb2 import OpDef, OpList
from tensorflow.core.framework.types_pb2 import DT_UINT8
from tensorflow.python.client import pywrap_tf_session

RESOURCES = Path(__file__).parents[1] / "resources" / "framewalk_resources"
SCHEMAS = [
    "core.example.example",
    "core.framework.variable",
    "core.protobuf.control_flow",
    "core.protobuf.saved_model",
    "core.protobuf.tensor_bundle",
    "core.util.event",
    "core.util.saved_tensor_slice",
    "python.keras.protobuf.saved_metadata",
    "python.training.checkpoint_state",
]


def add_with_imports(file: FileDescriptor, schemas: FileDescriptorSet) -> None:
    if all(known.name != file.name for known in schemas.file):
        for dependency in file.dependencies:
            add_with_imports(dependency, schemas)
        file.CopyToProto(schemas.file.add())


def schema_set() -> FileDescriptorSet:
    schemas = FileDescriptorSet()
    for name in SCHEMAS:
        add_with_imports(import_module(f"tensorflow.{name}_pb2").DESCRIPTOR, schemas)
    return schemas


def compare_and_bitpack() -> OpDef:
    """TensorFlow has dropped this op, but old graphs still hold it."""
    op = OpDef(name="CompareAndBitpack")
    op.input_arg.add(name="input", type_attr="T")
    op.input_arg.add(name="threshold", type_attr="T")
    op.output_arg.add(name="output", type=DT_UINT8)
    op.attr.add(name="T", type="type")
    return op


def op_list() -> OpList:
    ops = OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    for op in ops.op:
        op.ClearField("summary")
        for described in (op, *op.input_arg, *op.output_arg, *op.attr):
            described.ClearField("description")
    ops.op.append(compare_and_bitpack())
    ops.op.sort(key=lambda op: op.name)
    return ops


def script_runs() -> np.ndarray:
    """Where each run of code points with one script starts, and that script."""
    scripts = tf.strings.unicode_script(tf.range(sys.maxunicode + 2)).numpy()
    starts = np.flatnonzero(np.diff(scripts, prepend=-1))
    return np.array([starts, scripts[starts]], "<i4")


if __name__ == "__main__":
    np.save(RESOURCES / "scripts.npy", script_runs())
    (RESOURCES / "schemas.pb").write_bytes(schema_set().SerializeToString(deterministic=True))
    (RESOURCES / "ops.pb").write_bytes(op_list().SerializeToString(deterministic=True))
