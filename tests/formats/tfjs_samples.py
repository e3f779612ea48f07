"""Small graph models, laid out as the TensorFlow.js converter writes them."""

import base64
import json

import numpy as np

FLOAT = {"type": "DT_FLOAT"}


def text(value):
    return base64.b64encode(value.encode()).decode()


def node(name, op, *inputs, **attr):
    return {"name": name, "op": op, "input": list(inputs), "attr": attr}


def placeholder(name, dtype="DT_FLOAT"):
    return node(name, "Placeholder", dtype={"type": dtype}, shape={"shape": {"unknownRank": True}})


def weight(name, shape, data, dtype="float32", graph_dtype="DT_FLOAT", **quantization):
    """Its node, its entry in the manifest, and its bytes."""
    tensor = {"dtype": graph_dtype, "tensorShape": {"dim": [{"size": str(n)} for n in shape]}}
    entry = {"name": name, "shape": list(shape), "dtype": dtype}
    if stored := quantization.pop("stored", None):
        entry["quantization"] = {"dtype": stored, **quantization}
    constant = node(name, "Const", dtype={"type": graph_dtype}, value={"tensor": tensor})
    return constant, entry, bytes(data)


def floats(name, values):
    return weight(name, np.shape(values), np.asarray(values, "<f4").tobytes())


def strings(name, values):
    data = b"".join(len(it).to_bytes(4, "little") + it for it in values)
    return weight(name, [len(values)], data, "string", "DT_STRING")


def write(folder, nodes, weights, shards=1, in_initialiser=(), **keys):
    data = b"".join(it[2] for it in weights + list(in_initialiser))
    size = -(-len(data) // shards)
    paths = [f"group1-shard{n + 1}of{shards}.bin" for n in range(shards)]
    for n, name in enumerate(paths):
        (folder / name).write_bytes(data[n * size : (n + 1) * size])
    entries = [it[1] for it in (*weights, *in_initialiser)]
    document = {
        "format": "graph-model",
        "modelTopology": {"node": [it[0] for it in weights] + nodes, "versions": {"producer": 1}},
        "weightsManifest": [{"paths": paths, "weights": entries}],
        **keys,
    }
    (folder / "model.json").write_text(json.dumps(document))
    return folder / "model.json"


def write_weights_of_each_kind(folder, shards=1):
    weights = [
        floats("w", [1.5, -2, 3]),
        weight("bytes", [3], [0, 1, 255], stored="uint8", min=-1.0, scale=0.25),
        weight("shorts", [2], np.uint16([1, 65535]).tobytes(), stored="uint16", min=2, scale=0.5),
        weight("halves", [2], np.float16([0.5, -65504]).tobytes(), stored="float16"),
        weight("whole", [3], [0, 1, 2], "int32", "DT_INT32", stored="uint8", min=-1.5, scale=1.5),
        weight("long", [], np.int32(-7).tobytes(), "int32", "DT_INT64"),
        weight("flags", [2], [0, 1], "bool", "DT_BOOL"),
        strings("words", [b"", "é".encode()]),
        weight("pairs", [1], np.float32([1, -2]).tobytes(), "complex64", "DT_COMPLEX64"),
    ]
    nodes = [placeholder("x"), node("y", "Mul", "x", "w", T=FLOAT)]
    nodes.append(node("free", "Neg", "x", T=FLOAT))
    signature = {"inputs": {"given": {"name": "x:0"}}, "outputs": {"scaled": {"name": "y:0"}}}
    return write(folder, nodes, weights, shards, signature=signature)


def write_table(folder, by_id=True):
    """Converters from 4.1 on pass the table in by an id, and earlier ones share its name."""
    key, value = {"type": "DT_STRING"}, {"type": "DT_INT32"}
    table = node("table", "HashTableV2", key_dtype=key, value_dtype=value)
    contents = [
        strings("keys", [b"a", b"b"]),
        weight("values", [2], np.int32([10, 20]).tobytes(), "int32", "DT_INT32"),
    ]
    filler = node("fill", "LookupTableImportV2", "table", "keys", "values", Tin=key, Tout=value)
    initialiser = [table, *(it[0] for it in contents), filler]
    held = placeholder("handle", "DT_RESOURCE") if by_id else table
    find = node("found", "LookupTableFindV2", held["name"], "x", "absent", Tin=key, Tout=value)
    signature = {"inputs": {"x": {"name": "x:0"}}, "outputs": {"found": {"name": "found:0"}}}
    keys = {"signature": signature, "modelInitializer": {"node": initialiser}}
    if by_id:
        initialiser.append(node("ready", "Identity", "table", "^fill", T={"type": "DT_RESOURCE"}))
        signature["inputs"]["handle:0"] = {"name": "handle:0", "resourceId": 5}
        keys["initializerSignature"] = {"outputs": {"ready:0": {"resourceId": 5}}}
    absent = weight("absent", [], np.int32(-1).tobytes(), "int32", "DT_INT32")
    return write(folder, [placeholder("x", "DT_STRING"), held, find], [absent], 1, contents, **keys)


def write_fusion(folder, op, steps):
    """Multiplies two channels by 2 and -3, with a bias of 1 and slopes of 0.5 and 0.25."""
    scales = np.float32([2, -3])
    attr = {"T": FLOAT, "fused_ops": {"list": {"s": list(map(text, steps))}}}
    if op == "_FusedMatMul":
        kernel = np.diag(scales)
    else:
        kernel = scales.reshape(1, 1, 2, 1) if "Depthwise" in op else np.diag(scales)[None, None]
        ones = {"list": {"i": ["1"] * 4}}
        attr |= {"strides": ones, "dilations": ones, "padding": {"s": text("SAME")}}
        attr["data_format"] = {"s": text("NHWC")}
    weights = [floats("w", kernel)]
    if "BiasAdd" in steps:
        weights.append(floats("bias", [1, 1]))
    if op == "_FusedConv2D":
        attr["TArgs"] = {"list": {"type": ["DT_FLOAT"] * (len(weights) - 1)}}
    if "Prelu" in steps:
        weights.append(floats("slopes", [0.5, 0.25]))
    attr["num_args"] = {"i": str(len(weights) - 1)}
    fused = node("y", op, "x", *(it[1]["name"] for it in weights), **attr)
    return write(folder, [placeholder("x"), fused], weights)


def write_prelu(folder):
    nodes = [placeholder("x"), {"name": "y", "op": "Prelu", "input": ["x", "slopes"]}]
    return write(folder, nodes, [floats("slopes", [0.5, 0.25])])
