"""Models as Keras exports them, made without TensorFlow."""

import numpy as np

from framewalk import GraphBuilder
from framewalk.schemas import message_class
from tests.formats.samples import saved_model
from tests.graphs import graph_def_of

_CALL = "StatefulPartitionedCall({}) Tin=int32 Tout=int32 f={}"
_TEXT = f"""
    serve_tokens = Placeholder() dtype=int32
    StatefulPartitionedCall = {_CALL.format("serve_tokens", "wrapper")}
    serving_default_tokens = Placeholder() dtype=int32
    StatefulPartitionedCall_1 = {_CALL.format("serving_default_tokens", "wrapper")}
    def wrapper(tokens) -> Identity:output:0
    StatefulPartitionedCall = {_CALL.format("tokens", "network")}
    Identity = Identity(StatefulPartitionedCall:output:0) T=int32
    def network(tokens) -> Identity:output:0
    net/double/AddV2 = AddV2(tokens, tokens) T=int32
    net/square/Mul = Mul(net/double/AddV2:z:0, net/double/AddV2:z:0) T=int32
    net/zero = Const() dtype=int32 value=0
    net/while = While(net/zero:output:0, net/square/Mul:z:0) T=int32,int32 cond=below body=count
    Identity = Identity(net/while:output:0) T=int32
    def below(i, limit) -> bool less:z:0
    less = Less(i, limit) T=int32
    def count(i, limit) -> add:z:0, limit
    one = Const() dtype=int32 value=1
    add = AddV2(i, one:output:0) T=int32
"""
DEFAULT = "StatefulPartitionedCall_1/StatefulPartitionedCall/"
SERVE = "StatefulPartitionedCall/StatefulPartitionedCall/"


def write_export(folder):
    """score = (2 * tokens) ** 2, counted up to in a loop, under two signatures."""
    meta = message_class("MetaGraphDef")(
        meta_info_def={"tags": ["serve"]}, graph_def=graph_def_of(_TEXT)
    )
    for key, call in (("serve", SERVE), ("serving_default", DEFAULT)):
        meta.signature_def[key].inputs["tokens"].name = f"{key}_tokens:0"
        meta.signature_def[key].outputs["score"].name = f"{call.partition('/')[0]}:0"
    folder.mkdir(exist_ok=True)
    (folder / "saved_model.pb").write_bytes(saved_model(meta).SerializeToString())
    return folder


def add_debug_info(folder):
    """`SOURCE` made the network, on another computer."""
    info = message_class("GraphDebugInfo")(files=["C:\\work\\net.py"])
    for number, function in ((2, "call"), (3, "call"), (5, "<module>")):
        info.frames_by_id[number].MergeFrom(
            info.FileLineCol(file_index=0, line=number, func=function)
        )
    for number, node in ((2, "net/double/AddV2"), (3, "net/square/Mul")):
        info.traces_by_id[number].frame_id.extend([5, number])
        info.name_to_trace_id[f"{node}@network"] = number
    info.traces["net/zero@network"].file_line_cols.add(file_index=0, line=3)
    (folder / "debug").mkdir()
    (folder / "debug" / "saved_model_debug_info.pb").write_bytes(info.SerializeToString())
    return folder


SOURCE = "def call(x):\n    x = x + x\n    return count(x * x)  # <b>\n\nexport(call)\n"


def network():
    """Two layers with weights and one without, in the scope of the model's name."""
    g = GraphBuilder()
    x = g.placeholder("float32", [None, 3], name="x")
    kernel = g.constant(np.ones((3, 4), np.float32), name="net/first/kernel")
    bias = g.constant(np.ones(4, np.float32), name="net/first/bias")
    x = g.op(
        "BiasAdd", g.op("MatMul", x, kernel, name="net/first/MatMul"), bias, name="net/first/Add"
    )
    x = g.op("Relu", g.op("Mul", x, 2.0, name="net/act/Mul"), name="net/act/Relu")
    kernel = g.constant(np.ones((4, 1), np.float32), name="elsewhere")
    g.op("MatMul", x, kernel, name="net/last/MatMul")
    return g
