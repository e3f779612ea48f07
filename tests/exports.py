"""A SavedModel wrapped as Keras 3 wraps one, made without TensorFlow."""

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
