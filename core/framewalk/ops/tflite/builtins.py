"""The ops that LiteRT computes.

Many have a twin in TensorFlow that gives the same shapes. Its rule types them. If it only moves
elements, its kernel tells which went where; no value of a run comes from it.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from framewalk.errors import FramewalkError, UnsupportedError
from framewalk.formats.tflite.flat import schema
from framewalk.graph.nodes import Node
from framewalk.graph.signatures import signature_of
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.tflite_ops import BINARY, RANDOM, STATEFUL, TFLITE, UNARY
from framewalk.graph.traits import Trait
from framewalk.ops import control, shapes
from framewalk.ops.converted import declare_plumbing
from framewalk.ops.facts import Fact
from framewalk.ops.registry import ANY_OTHER, Category, all_ops, keywords_of, remote, type_only
from framewalk.ops.tflite import types
from framewalk.ops.tflite.types import with_stated

_RENAMED = {"num_split": "num_splits"}  # TensorFlow's attributes, as TensorFlow Lite's options
_SURE_OF_CONFLICTS = ("ADD", "SUB", "MUL", "CONCATENATION", "PACK")

# TensorFlow's op for each, and which of its inputs it only moves.
_MOVERS: Mapping[str, tuple[str, tuple[int, ...]]] = {
    "RESHAPE": ("Reshape", (0,)),
    "TRANSPOSE": ("Transpose", (0,)),
    "STRIDED_SLICE": ("StridedSlice", (0,)),
    "SLICE": ("Slice", (0,)),
    "PACK": ("Pack", (0,)),
    "UNPACK": ("Unpack", (0,)),
    "SPLIT": ("Split", (1,)),
    "SPLIT_V": ("SplitV", (0,)),
    "GATHER": ("GatherV2", (0,)),
    "CONCATENATION": ("ConcatV2", (0,)),
    "SQUEEZE": ("Squeeze", (0,)),
    "EXPAND_DIMS": ("ExpandDims", (0,)),
    "TILE": ("Tile", (0,)),
    "BROADCAST_TO": ("BroadcastTo", (0,)),
    "REVERSE_V2": ("ReverseV2", (0,)),
    "REVERSE_SEQUENCE": ("ReverseSequence", (0,)),
    "FILL": ("Fill", (1,)),
    "SELECT": ("Select", (1, 2)),
    "SELECT_V2": ("SelectV2", (1, 2)),
    "PAD": ("Pad", ()),
    "PADV2": ("PadV2", ()),
    "MIRROR_PAD": ("MirrorPad", ()),
    "DEPTH_TO_SPACE": ("DepthToSpace", ()),
    "SPACE_TO_DEPTH": ("SpaceToDepth", ()),
    "SPACE_TO_BATCH_ND": ("SpaceToBatchND", ()),
    "BATCH_TO_SPACE_ND": ("BatchToSpaceND", ()),
}
_TWINS = {
    Category.MATH: "ADD=AddV2 SUB=Sub MUL=Mul CAST=Cast RANGE=Range",
    Category.ARRAY: """
        SHAPE=Shape RANK=Rank GATHER_ND=GatherNd SCATTER_ND=ScatterNd ONE_HOT=OneHot WHERE=Where
        UNIQUE=Unique BROADCAST_ARGS=BroadcastArgs BITCAST=Bitcast
    """,
    Category.REDUCTION: """
        SUM=Sum MEAN=Mean REDUCE_PROD=Prod REDUCE_MAX=Max REDUCE_MIN=Min REDUCE_ALL=All
        REDUCE_ANY=Any ARG_MAX=ArgMax ARG_MIN=ArgMin SEGMENT_SUM=SegmentSum
    """,
    Category.LINALG: "BATCH_MATMUL=BatchMatMulV2",
    Category.NN: "TOPK_V2=TopKV2",
    Category.IMAGE: "RESIZE_BILINEAR=ResizeBilinear RESIZE_NEAREST_NEIGHBOR=ResizeNearestNeighbor",
}
_ACTIVATIONS = "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU ELU GELU HARD_SWISH"


def _as_twin(function: Callable[..., Any], twin: str, node: Node, inputs: list[Any]) -> Any:
    """Call a rule or a kernel of TensorFlow's, which takes some options as inputs."""
    attrs, signature = node.attrs, signature_of(twin)
    assert signature is not None
    if attrs.get("offset"):
        raise ValueError("this slice's ends count from its starts")
    constant: Callable[[Any], Any] = lambda it: np.array(it, np.int32)  # noqa: E731
    if function is all_ops()[twin].rule:
        constant = lambda it: Fact.of(np.array(it, np.int32))  # noqa: E731
    if twin in ("ConcatV2", "GatherV2"):
        inputs = [*inputs, constant(attrs.get("axis", 0))]
    elif twin == "Reshape" and (len(inputs) < 2 or len(inputs[1].shape) != 1):
        inputs = [inputs[0], constant([] if attrs["new_shape"] == (0,) else attrs["new_shape"])]
    made = node.output_dtypes[0]
    known = {**signature.defaults, "axis": 0, "op": twin, "out_type": made, "DstT": made}
    known |= {"type": made, "T": getattr(inputs[0], "dtype", None)}
    options = {name: _RENAMED.get(name, name) for name in keywords_of(function)}
    keywords = {
        name: attrs[option] if option in attrs and name != "out_type" else known[name]
        for name, option in options.items()
    }
    return function(*inputs, **keywords)


def _twin_rule(name: str, twin: str) -> Any:
    def derive(node: Node, *inputs: Any) -> Any:
        return _as_twin(all_ops()[twin].rule, twin, node, list(inputs))

    return with_stated(derive, proves=name in _SURE_OF_CONFLICTS)


def _twin_mover(twin: str) -> Any:
    def move(*inputs: Any, node: Node) -> Any:
        kernel = all_ops()[twin].kernel
        try:
            return _as_twin(kernel, twin, node, list(inputs))  # type: ignore[arg-type]
        except (FramewalkError, AttributeError, KeyError, TypeError) as error:
            raise UnsupportedError(f"Only LiteRT can judge this: {error}") from None

    return move


def _declare() -> None:
    declared = {*TFLITE.roles, *(STATEFUL - RANDOM), "CUSTOM"}

    def declare(names: str, category: Category, rule: Any, **mover: Any) -> None:
        fresh = [name for name in names.split() if name not in declared]
        remote(" ".join(fresh), category, rule=rule, dialect=TFLITE, **mover)
        declared.update(fresh)

    for name, (twin, moves) in _MOVERS.items():
        declare(name, Category.ARRAY, _twin_rule(name, twin), mover=_twin_mover(twin), moves=moves)
    for category, pairs in _TWINS.items():
        for name, twin in (pair.split("=") for pair in pairs.split()):
            declare(name, category, _twin_rule(name, twin))
    same = with_stated(lambda _node, x, *_: x.shape)
    declare("QUANTIZE DEQUANTIZE FAKE_QUANT", Category.QUANTISATION, same)
    declare(f"{_ACTIVATIONS} SOFTMAX LOG_SOFTMAX", Category.NN, same)
    declare("L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION", Category.NN, same)
    declare("ZEROS_LIKE DYNAMIC_UPDATE_SLICE MATRIX_SET_DIAG", Category.ARRAY, same)
    declare(f"{UNARY} ADD_N CUMSUM", Category.MATH, same)
    spread = with_stated(lambda _, x, y: shapes.broadcast(x.shape, y.shape), proves=True)
    declare(BINARY, Category.MATH, spread)
    declare("CONV_2D DEPTHWISE_CONV_2D", Category.NN, with_stated(types.convolved))
    declare("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D", Category.NN, with_stated(types.pooled))
    declare("FULLY_CONNECTED", Category.NN, with_stated(types.connected))
    declare("TRANSPOSE_CONV CONV_3D_TRANSPOSE", Category.NN, with_stated(_first_is_shape))
    declare("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", Category.RANDOM, with_stated(_first_is_shape))
    stated = with_stated()
    builtins = schema().numbers["BuiltinOperator"]
    layers = [name for name in builtins if Trait.LAYER in TFLITE.meaning(name).traits]
    declare(" ".join(layers), Category.NN, stated)
    # LiteRT brings a few custom ops along.
    declare("Mfcc AudioSpectrogram", Category.SIGNAL, stated)
    declare("TFLite_Detection_PostProcess", Category.IMAGE, stated)
    declare(" ".join([*builtins, "NumericVerify"]), Category.OTHER, stated)
    type_only(ANY_OTHER, Category.OTHER, rule=stated, dialect=TFLITE)


def _first_is_shape(_node: Node, sizes: Fact, *_: Fact | None) -> Any:
    return sizes.as_shape()


def _constant_type(*, value: StoredTensor, node: Node) -> Fact:
    """A quantised constant's integers are not the numbers that ops compute with."""
    return Fact(value.shape) if node.quantisation(0) else control.constant_type(value=value)


declare_plumbing(TFLITE, _constant_type)
_declare()
