"""Small models whose inputs are not plain tensors."""

import numpy as np

from framewalk import GraphBuilder
from framewalk.schemas import message_class
from tests.formats.samples import saved_model
from tests.graphs import graph_def_of


def passengers():
    g = GraphBuilder()
    g.placeholder("float32", [None, 1], name="Age").named("age_out")
    g.placeholder("float32", [None], name="fare").named("fare_out")
    g.placeholder("string", [None], name="home_town").named("town_out")
    return g


def echo(dtype, shape):
    g = GraphBuilder()
    g.placeholder(dtype, shape, name="x").named("out")
    return g


def reviews():
    g = GraphBuilder()
    records, needed = g.placeholder("string", [None], "records"), np.zeros(0, np.float32)
    inputs = records, np.array([], object), ["tags"], ["stars"], [needed]
    parts = g.op("ParseExample", *inputs, sparse_types=["string"], dense_shapes=[()], name="parse")
    g.op("Identity", parts[3], name="y")
    return g


def write_composites(folder):
    """Its signature takes the ragged `rows` and the sparse `ids`, and gives their parts back."""
    graph_def = graph_def_of("""
        flat = Placeholder() dtype=float32 shape=(None,)
        splits = Placeholder() dtype=int64 shape=(None,)
        places = Placeholder() dtype=int64 shape=(None,2)
        stored = Placeholder() dtype=int32 shape=(None,)
        sizes = Placeholder() dtype=int64 shape=(2,)
    """)
    meta = message_class("MetaGraphDef")(graph_def=graph_def)
    signature = meta.signature_def["serving_default"]
    ragged = signature.inputs["rows"].composite_tensor
    ragged.type_spec.type_spec_class = ragged.type_spec.RAGGED_TENSOR_SPEC
    ragged.components.add(name="flat:0")
    ragged.components.add(name="splits:0")
    sparse = signature.inputs["ids"]
    sparse.coo_sparse.indices_tensor_name = "places:0"
    sparse.coo_sparse.values_tensor_name = "stored:0"
    sparse.coo_sparse.dense_shape_tensor_name = "sizes:0"
    for size in (-1, 4):
        sparse.tensor_shape.dim.add(size=size)
    for node in graph_def.node:
        meta.graph_def.node.add(name=f"{node.name}_out", op="Identity", input=[node.name])
        meta.graph_def.node[-1].attr["T"].type = node.attr["dtype"].type
        signature.outputs[f"{node.name}_out"].name = f"{node.name}_out:0"
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(saved_model(meta).SerializeToString())
    return folder
