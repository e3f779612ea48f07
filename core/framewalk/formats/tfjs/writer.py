"""Writes a graph as a model.json and one shard, with its weights unquantised."""

import hashlib
import json
from copy import deepcopy
from typing import Any

import numpy as np
from google.protobuf.json_format import MessageToDict

from framewalk import dtypes
from framewalk.formats.graph_defs import TensorFlowNode, role_of
from framewalk.formats.tfjs.weights import LENGTH_BYTES, STORED_AS
from framewalk.graph.traits import Role
from framewalk.schemas import Proto

_KEPT_FIELDS = ("dtype", "tensor_shape")


def write_tfjs(graph_def: Proto, signature_def: Proto) -> tuple[bytes, dict[str, bytes]]:
    """The JSON, and the shard by its name. Shards that differ have different names."""
    graph_def = deepcopy(graph_def)
    in_functions = [node for it in graph_def.library.function for node in it.node_def]
    constants = (it for it in (*graph_def.node, *in_functions) if role_of(it) is Role.CONSTANT)
    weights = {node.name: _take_weight(node) for node in constants}
    shard = b"".join(data for _, data in weights.values())
    name = f"weights-{hashlib.sha256(shard).hexdigest()[:12]}.bin"
    document = {
        "format": "graph-model",
        "convertedBy": "Framewalk",
        "signature": MessageToDict(signature_def),
        "modelTopology": MessageToDict(graph_def),
        "weightsManifest": [{"paths": [name], "weights": [it for it, _ in weights.values()]}],
    }
    return json.dumps(document, sort_keys=True).encode(), {name: shard}


def _take_weight(node: Proto) -> tuple[dict[str, Any], bytes]:
    """Its entry in the manifest and its bytes, which leave the node."""
    value, tensor = TensorFlowNode(node, None).attrs["value"].array, node.attr["value"].tensor
    dtype = dtypes.from_enum(tensor.dtype)
    stored = STORED_AS.get(dtype, dtype)
    if dtype == "string":
        data = b"".join(len(it).to_bytes(LENGTH_BYTES, "little") + it for it in value.flat)
    else:
        data = np.asarray(value, dtypes.to_numpy(stored)).tobytes()
    for field, _ in tensor.ListFields():
        if field.name not in _KEPT_FIELDS:
            tensor.ClearField(field.name)
    return {"name": node.name, "shape": list(value.shape), "dtype": stored}, data
