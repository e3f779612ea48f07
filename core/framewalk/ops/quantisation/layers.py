"""Activations, pools, normalisation and changes of shape on quantised tensors."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.arrays import joining, reshaping
from framewalk.ops.facts import Fact
from framewalk.ops.images.resizing import Scaling, resize_linear, resize_type
from framewalk.ops.nn import pooling
from framewalk.ops.nn.windows import Ints, sweeping
from framewalk.ops.quantisation.arithmetic import same_levels_type
from framewalk.ops.quantisation.levels import Scale, check_dtypes, with_range
from framewalk.ops.registry import Category, op

_NORMALISED_REACH = 2**20
_BLEND_BITS = {"quint8": 7, "qint32": 30}


@op("QuantizedRelu QuantizedRelu6 QuantizedReluX", Category.QUANTISATION, rule=same_levels_type)
def relu(x: Array, *others: Array, op: str, Tinput: str, out_type: str) -> list[Array]:
    check_dtypes((Tinput, out_type), "quint8, quint8", "qint32, qint32")
    scale = Scale.of(x.dtype, *others[-2:])
    cap = others[0].item() if op.endswith("X") else 6
    top = scale.last if op.endswith("Relu") else scale.levels(cap)
    return scale.label(np.clip(x, scale.levels(0), top))


@op(
    "QuantizedMaxPool QuantizedAvgPool",
    Category.QUANTISATION,
    rule=sweeping(lambda x, low, high, sweep: with_range(pooling.pool_type(x, sweep), low, high)),
)
def pool(
    x: Array, low: Array, high: Array, *, op: str, T: str, ksize: Ints, strides: Ints, padding: str
) -> list[Array]:
    check_dtypes((T,), "quint8", "qint8")
    kernel = pooling.max_pool if "Max" in op else pooling.average_pool
    pooled = kernel(
        x.astype(float), ksize=ksize, strides=strides, padding=padding, data_format="NHWC"
    )
    return Scale.of(x.dtype, low, high).label(np.trunc(pooled))


def _reshape_type(x: Fact, shape: Fact, *ends: Fact) -> list[Shape]:
    return with_range(reshaping.reshape_type(x, shape), *ends)


@op("QuantizedReshape", Category.QUANTISATION, rule=_reshape_type)
def reshape(x: Array, shape: Array, low: Array, high: Array) -> list[Array]:
    return [reshaping.reshape(x, shape), low.reshape(()), high.reshape(())]


def _concat_type(axis: Fact, parts: list[Fact], lows: list[Fact], highs: list[Fact]) -> list[Shape]:
    return with_range(joining.concat_type(axis, parts), *lows, *highs)


@op("QuantizedConcat", Category.QUANTISATION, rule=_concat_type)
def concat(
    axis: Array, parts: list[Array], lows: list[Array], highs: list[Array], *, T: str
) -> list[Array]:
    check_dtypes((T,), "quint8", "qint32")
    scales = [Scale.of(parts[0].dtype, *ends) for ends in zip(lows, highs, strict=True)]
    low, high = min(0, *[float(it.low) for it in scales]), max(float(it.high) for it in scales)
    whole = Scale.of(parts[0].dtype, low, high)
    if whole.first:
        whole = Scale.around_zero(max(-low, abs(high)))
    parts = [
        part if scale == whole else whole.rough_levels(scale.rough_numbers(part)).astype(part.dtype)
        for part, scale in zip(parts, scales, strict=True)
    ]
    return whole.label(joining.concat(axis, parts))


def _towards_zero(x: Array, divisor: Array | int) -> Array:
    return np.sign(x) * (np.abs(x) // divisor)


def _resize_type(images: Fact, size: Fact, *ends: Fact) -> list[Shape]:
    return with_range(resize_type(images, size), *ends)


@op("QuantizedResizeBilinear", Category.QUANTISATION, rule=_resize_type)
def resize(
    images: Array,
    size: Array,
    low: Array,
    high: Array,
    *,
    T: str,
    align_corners: bool,
    half_pixel_centers: bool,
) -> list[Array]:
    """Blends in fixed point, first across and then down. TensorFlow reads a level as a float."""
    check_dtypes((T,), *_BLEND_BITS, "float32")
    if align_corners and half_pixel_centers:
        raise OpError("align_corners and half_pixel_centers cannot both be true.")
    label = Scale.of(np.int32, low, high).label
    if T == "float32":
        way = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
        return label(resize_linear(images, size, **way))
    check_tensor_size((*images.shape[:2], size[1], images.shape[3]), 8)
    one = 2 ** _BLEND_BITS[T]
    fixed = images.astype(np.float32).astype(np.int64) * one
    for axis in (2, 1):
        scaling = Scaling(fixed.shape[axis], int(size[axis - 1]), align_corners, half_pixel_centers)
        places = scaling.sources()
        near, far = (fixed.take(scaling.inside(end(places)), axis) for end in (np.floor, np.ceil))
        shares = ((places - np.floor(places)) * one).astype(np.int64)
        fixed = near + _towards_zero(far - near, one) * shares.reshape(-1, *[1] * (3 - axis))
    return label(_towards_zero(fixed + one // 2, one))


def _batch_norm_type(*facts: Fact) -> list[Shape]:
    *others, channels = shapes.with_rank(facts[0].shape, 4)
    for statistic in facts[3::3]:
        (size,) = shapes.with_rank(statistic.shape, 1, "Each of mean, variance, beta and gamma")
        channels = shapes.merge_dim(channels, size, "The numbers of channels")
    return with_range((*others, channels), *facts[1::3], *facts[2::3])


@op("QuantizedBatchNormWithGlobalNormalization", Category.QUANTISATION, rule=_batch_norm_type)
def batch_norm(
    *inputs: Array,
    Tinput: str,
    out_type: str,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> list[Array]:
    check_dtypes((Tinput, out_type), "quint8, qint32")
    x, mean, variance, beta, gamma = (
        Scale.of(levels.dtype, low, high).numbers(levels)
        for levels, low, high in zip(inputs[::3], inputs[1::3], inputs[2::3], strict=True)
    )
    factor = 1 / np.sqrt(variance + variance_epsilon) * (gamma if scale_after_normalization else 1)
    scale = Scale.around_zero(_NORMALISED_REACH)
    product = (scale.levels(x) * scale.levels(factor)).astype(np.int32)  # TensorFlow's wraps too
    return scale.label(_towards_zero(product, scale.levels(1)) + scale.levels(beta - mean * factor))


def _instance_norm_type(x: Fact, *ends: Fact) -> list[Shape]:
    return with_range(shapes.with_rank(x.shape, 4), *ends)


@op("QuantizedInstanceNorm", Category.QUANTISATION, rule=_instance_norm_type)
def instance_norm(
    x: Array,
    low: Array,
    high: Array,
    *,
    T: str,
    output_range_given: bool,
    given_y_min: float,
    given_y_max: float,
    variance_epsilon: float,
    min_separation: float,
) -> list[Array]:
    check_dtypes((T,), "quint8")
    if not (x.size and low < high) or (output_range_given and given_y_min >= given_y_max):
        raise OpError("It needs an input with elements, and ranges that rise.")
    levels = x.astype(np.float32)
    centred = np.float32(Scale.of(x.dtype, low, high).step) * (
        levels - levels.mean((1, 2), keepdims=True)
    )
    normal = centred / np.sqrt(np.square(centred).mean((1, 2), keepdims=True) + variance_epsilon)
    bottom, top = (given_y_min, given_y_max) if output_range_given else (normal.min(), normal.max())
    scale = Scale.of(x.dtype, bottom, max(top, bottom + min_separation))
    return scale.label(scale.rough_levels(normal))
