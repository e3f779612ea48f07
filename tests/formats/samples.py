"""Small models in each format, made without TensorFlow."""

import os
import struct

import numpy as np

from framewalk import dtypes
from framewalk.formats.checkpoints.bundle import unconfined
from framewalk.formats.checkpoints.writer import SavedTensor, write_checkpoint
from framewalk.formats.checksums import masked_crc
from framewalk.schemas import message_class
from tests.ops.harness import add_node, as_array

WEIGHTS = {"a": np.float32(0.5), "b": np.float32(2)}


def add_constant(graph, name, value):
    array = as_array(value)
    add_node(graph, name, "Const", dtype=dtypes.name_of(array.dtype), value=array)


def save(prefix, tensors):
    arrays = {name: as_array(value) for name, value in tensors.items()}
    saved = [SavedTensor(n.encode(), dtypes.name_of(a.dtype), a) for n, a in arrays.items()]
    write_checkpoint(os.fsencode(prefix), saved, unconfined)


def frozen_graph():
    """y = x * 3"""
    graph = message_class("GraphDef")(versions={"producer": 1000})
    add_node(graph, "x", "Placeholder", dtype="float32", shape=())
    add_constant(graph, "three", 3.0)
    add_node(graph, "y", "Mul", "x", "three", T="float32")
    return graph


def meta_graph(*tags):
    """ax = a * x and y = ax + b, with a saver for the two variables."""
    meta = message_class("MetaGraphDef")(
        meta_info_def={"tags": tags},
        saver_def={"filename_tensor_name": "save/Const:0", "restore_op_name": "save/restore_all"},
    )
    graph = meta.graph_def
    graph.versions.producer = 1000
    add_node(graph, "x", "Placeholder", dtype="float32", shape=())
    add_constant(graph, "save/Const", b"model")
    add_constant(graph, "save/names", [b"a", b"b"])
    add_constant(graph, "save/slices", [b"", b""])
    inputs = "save/Const", "save/names", "save/slices"
    add_node(graph, "save/Restore", "RestoreV2", *inputs, dtypes=["float32"] * 2)
    for port, name in enumerate(WEIGHTS):
        add_node(graph, name, "VariableV2", dtype="float32", shape=())
        add_node(graph, f"save/{name}", "Assign", name, f"save/Restore:{port}", T="float32")
    add_node(graph, "save/restore_all", "NoOp", "^save/a", "^save/b")
    add_node(graph, "ax", "Mul", "a", "x", T="float32")
    add_node(graph, "y", "Add", "ax", "b", T="float32")
    meta.signature_def["serving_default"].inputs["question"].name = "x:0"
    meta.signature_def["serving_default"].outputs["answer"].name = "y"
    return meta


def write_meta_graph(prefix, weights=WEIGHTS):
    save(prefix, weights)
    path = prefix.with_name(f"{prefix.name}.meta")
    path.write_bytes(meta_graph().SerializeToString())
    return path


def saved_model(*meta_graphs):
    chosen = meta_graphs or [meta_graph("serve")]
    return message_class("SavedModel")(saved_model_schema_version=1, meta_graphs=chosen)


def write_saved_model(folder, *meta_graphs):
    save(folder / "variables" / "variables", WEIGHTS)
    (folder / "saved_model.pb").write_bytes(saved_model(*meta_graphs).SerializeToString())
    return folder


def record(payload):
    length = struct.pack("<Q", len(payload))
    return b"".join(part + struct.pack("<I", masked_crc(part)) for part in (length, payload))


def event_log(*events):
    events = ({"file_version": "brain.Event:2"}, *events)
    return b"".join(record(message_class("Event")(**e).SerializeToString()) for e in events)
