"""One-op graphs for generate_targets.py to put to the TensorFlow Lite converter."""

import inspect
from typing import NamedTuple

import tensorflow as tf


class Fed(NamedTuple):
    """A placeholder. Without a dtype, it has the one that is being tried."""

    shape: tuple[int, ...]
    dtype: str | None = None


def fed(*shape, dtype=None):
    return Fed(shape, dtype)


IMAGE, VOLUME, MATRIX, VECTOR = fed(1, 4, 4, 4), fed(1, 4, 4, 4, 4), fed(4, 4), fed(4)
INDICES, COORDINATES = fed(4, dtype="int32"), fed(4, 1, dtype="int32")
SHAPES = [(4, 4), (4,), (), (1, 4, 4, 4)]  # tried in turn, for inputs that nothing below names

# Arguments that mean the same in most ops that have them.
USUAL = {
    "axis": 0, "dimension": 0, "concat_dim": 0, "split_dim": 0, "dim": 0, "reduction_indices": 0,
    "perm": [1, 0], "multiples": [2, 1], "paddings": [[1, 1], [1, 1]], "k": 1, "num_split": 2,
    "indices": INDICES, "segment_ids": INDICES, "num_segments": 2, "shape": [4, 4],
    "strides": [1, 1, 1, 1], "ksize": [1, 2, 2, 1], "padding": "SAME", "block_size": 2,
    "block_shape": [2, 2], "mode": "REFLECT", "num": 4, "max_output_size": 2,
    "boxes": MATRIX, "scores": VECTOR, "iou_threshold": 0.5, "score_threshold": 0.5,
    "soft_nms_sigma": 0.5, "images": IMAGE, "bias": VECTOR, "message": "",
}  # fmt: skip

_NORM = {"x": IMAGE, "is_training": False} | dict.fromkeys(
    ("scale", "offset", "mean", "variance"), fed(4, dtype="float32")
)
_DEEP = {"strides": [1] * 5, "ksize": [1, 2, 2, 2, 1]}
_SCATTER = {"tensor": VECTOR, "indices": COORDINATES, "updates": VECTOR, "shape": [4]}
_DIAGONAL = {"input": MATRIX, "diagonal": VECTOR, "k": 0, "num_rows": -1, "num_cols": -1}
_SLICE = {"input": MATRIX, "begin": [0, 0], "end": [2, 2], "strides": [1, 1], "size": [2, 2]}
_TRANSPOSED = {"input_sizes": [1, 4, 4, 4], "filter": fed(1, 1, 4, 4), "out_backprop": IMAGE}
PARTICULAR = {
    "BatchToSpaceND": {"input": fed(4, 2, 2, 1), "crops": [[0, 0], [0, 0]]},
    "Bitcast": {"type": "uint8"},
    "BroadcastTo": {"input": VECTOR},
    "Bucketize": {"boundaries": [0.0, 1.0]},
    "Cast": {"DstT": "float32"},
    "ClipByValue": {"clip_value_min": fed(), "clip_value_max": fed()},
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV4": {
        "input_min": -1.0, "input_max": 1.0, "range_given": True,
    },
    "Conv2D DepthwiseConv2dNative": {"input": IMAGE, "filter": fed(1, 1, 4, 4)},
    "Conv2DBackpropInput": _TRANSPOSED,
    "Conv3D": {"input": VOLUME, "filter": fed(1, 1, 1, 4, 4), **_DEEP},
    "Conv3DBackpropInputV2": {
        "input_sizes": [1, 4, 4, 4, 4], "filter": fed(1, 1, 1, 4, 4), "out_backprop": VOLUME,
        **_DEEP,
    },
    "AvgPool3D MaxPool3D": {"input": VOLUME, **_DEEP},
    "DynamicStitch ParallelDynamicStitch": {"indices": [[0, 2, 4, 6], [1, 3, 5, 7]]},
    "Einsum": {"equation": "ab,bc->ac"},
    "Empty": {"init": True},
    "FakeQuantWithMinMaxVars": {"min": -1.0, "max": 1.0},
    "FakeQuantWithMinMaxVarsPerChannel": {"min": [-1.0] * 4, "max": [1.0] * 4},
    "Fill": {"dims": fed(2, dtype="int32"), "value": fed()},
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3": _NORM,
    "GatherNd": {"indices": COORDINATES},
    "MatrixBandPart": {"num_lower": 0, "num_upper": -1},
    "MatrixDiagV2 MatrixDiagV3": {**_DIAGONAL, "padding_value": 0},
    "MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3": _DIAGONAL,
    "Multinomial": {"num_samples": 2},
    "OneHot": {"depth": 3, "on_value": fed(), "off_value": fed()},
    "PadV2": {"input": MATRIX, "constant_values": fed()},
    "RandomUniformInt": {"minval": 0, "maxval": 4},
    "ResizeBilinear ResizeNearestNeighbor ResizeBicubic ResizeArea": {"size": [2, 2]},
    "ReverseSequence": {"seq_lengths": INDICES, "seq_dim": 1},
    "ReverseV2": {"axis": [0]},
    "RFFT": {"fft_length": [4]},
    "RFFT2D": {"fft_length": [4, 4]},
    "Reshape": {"shape": [16]},
    "Roll": {"shift": [1], "axis": [0]},
    "ScatterNd TensorScatterUpdate TensorScatterAdd": _SCATTER,
    "Slice StridedSlice": _SLICE,
    "SpaceToBatchND": {"input": IMAGE},
    "SparseSoftmaxCrossEntropyWithLogits": {"labels": INDICES},
    "SparseToDense": {
        "sparse_indices": INDICES, "output_shape": [8], "sparse_values": VECTOR,
        "default_value": fed(),
    },
    "SplitV": {"size_splits": [1, 3]},
    "Squeeze": {"input": IMAGE},
    "Unique": {"x": VECTOR},
}  # fmt: skip
_BY_OP = {op: arguments for ops, arguments in PARTICULAR.items() for op in ops.split()}


def deciding_attribute(op_def):
    """The attribute that holds the dtype of an op's data, if it has one."""
    names = [it.name for it in op_def.attr if it.type == "type"]
    preferred = [it for it in ("dtype", "T", "Tparams", "SrcT") if it in names]
    return next(iter(preferred or names), "")


def add_probe(op_def, dtype, shape):
    """Add the op to the default graph, and give its first output. Raises if it does not fit."""
    known, decider = USUAL | _BY_OP.get(op_def.name, {}), deciding_attribute(op_def)
    attrs = {it.name: it for it in op_def.attr}

    def dtype_of(arg):
        if arg.type or arg.type_attr == decider:
            return arg.type or dtype
        attr = attrs[arg.type_attr]
        return attr.default_value.type or [*attr.allowed_values.list.type, "float32"][0]

    def tensor(arg, value):
        if isinstance(value, Fed):
            return tf.compat.v1.placeholder(value.dtype or dtype_of(arg), value.shape)
        return value

    arguments = {}
    for arg in op_def.input_arg:
        value = known.get(arg.name, Fed(shape))
        is_pair = arg.number_attr and isinstance(value, Fed)
        arguments[arg.name] = [tensor(arg, value) for _ in "ab"] if is_pair else tensor(arg, value)
    inferred = {name for it in op_def.input_arg for name in (it.type_attr, it.number_attr)}
    for name, attr in attrs.items():
        is_wanted = not attr.HasField("default_value") or name in _BY_OP.get(op_def.name, {})
        if name == decider and name not in inferred:
            arguments[name] = dtype
        elif name not in inferred and is_wanted:
            arguments[name] = known[name]
    # Python calls a few arguments by other names.
    function = getattr(tf.raw_ops, op_def.name)
    taken = inspect.signature(function).parameters
    renamed = {"split_dim": "axis", "concat_dim": "axis", "dim": "axis"}
    renamed |= {"reduction_indices": "axis", "t": "x", "e": "y", "input": "condition"}
    outputs = function(**{k if k in taken else renamed[k]: v for k, v in arguments.items()})
    return tf.nest.flatten(outputs)[0]
