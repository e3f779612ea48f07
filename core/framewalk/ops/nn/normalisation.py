"""Ops with one parameter per channel: biases, and batch and local response normalisation."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.nn.windows import Ints, is_channels_first
from framewalk.ops.registry import Category, op


def _channel_axis(data_format: str) -> int:
    return 1 if is_channels_first(data_format) else -1


def other_axes(x: Array, data_format: str) -> Ints:
    return tuple(axis for axis in range(x.ndim) if axis != _channel_axis(data_format) % x.ndim)


def per_channel(vector: Array, x: Array, data_format: str) -> Array:
    """The vector, shaped to broadcast along the channels of `x`."""
    if is_channels_first(data_format):
        return vector.reshape(len(vector), *[1] * (x.ndim - 2))
    return vector


def _with_channels(shape: Shape, data_format: str, **vectors: Fact) -> tuple[Shape, Dim]:
    """The shape and its number of channels, given vectors with one element per channel."""
    axis = _channel_axis(data_format)
    channels = None if shape is None else shape[axis]
    for name, vector in vectors.items():
        (length,) = shapes.with_rank(vector.shape, 1, f"The {name}")
        channels = shapes.merge_dim(channels, length, f"The input's channels and the {name}'s size")
    if shape is None or shape[axis] == channels:
        return shape, channels
    dims = list(shape)
    dims[axis] = channels
    return tuple(dims), channels


def bias_type(x: Fact, bias: Fact, *, data_format: str = "NHWC") -> Shape:
    return _with_channels(shapes.with_min_rank(x.shape, 2), data_format, bias=bias)[0]


@op("BiasAdd BiasAddV1", Category.NN, rule=bias_type)
def bias_add(x: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    return x + per_channel(bias, x, data_format)


def _bias_gradient_type(gradient: Fact, *, data_format: str) -> Shape:
    shapes.with_min_rank(gradient.shape, 2, "The gradient")
    return (gradient.dim(_channel_axis(data_format)),)


@op("BiasAddGrad", Category.NN, rule=_bias_gradient_type)
def bias_gradient(gradient: Array, *, data_format: str) -> Array:
    return widen(gradient).sum(other_axes(gradient, data_format))


def normalise(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    epsilon: float,
    data_format: str = "NHWC",
) -> Array:
    factor = widen(scale) / np.sqrt(widen(variance) + epsilon)
    result = widen(x) - per_channel(widen(mean), x, data_format)
    result *= per_channel(factor, x, data_format)
    result += per_channel(widen(offset), x, data_format)
    return result


def _batch_shape(shape: Shape, data_format: str) -> Shape:
    """TensorFlow's kernel takes either rank, whichever of them the format names."""
    if shape is not None and len(shape) not in (4, 5):
        raise ShapeError(f"The input must have rank 4 or 5, but has shape {format_shape(shape)}.")
    return shapes.unknown(len(data_format)) if shape is None else shape


def batch_norm_type(
    x: Fact,
    scale: Fact,
    offset: Fact,
    mean: Fact,
    variance: Fact,
    *,
    op: str,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
) -> list[Shape]:
    vectors = {"scale": scale, "offset": offset}
    if not is_training or exponential_avg_factor != 1:
        vectors |= {"mean": mean, "variance": variance}
    shape, channels = _with_channels(_batch_shape(x.shape, data_format), data_format, **vectors)
    return [shape, *[(channels,)] * 4, *[None] * op.endswith("V3")]


@op("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", Category.NN, rule=batch_norm_type)
def batch_norm(
    x: Array,
    scale: Array,
    offset: Array,
    mean: Array,
    variance: Array,
    *,
    op: str,
    epsilon: float,
    data_format: str,
    is_training: bool,
    exponential_avg_factor: float,
) -> list[Array]:
    used = running = [mean, variance]
    if is_training:
        axes = other_axes(x, data_format)
        count = x.size // max(len(scale), 1)
        centre = x.sum(axes, np.float64) / count
        deviations = widen(x) - per_channel(centre.astype(np.float32), x, data_format)
        spread = np.square(deviations).sum(axes, np.float64) / count
        used = [centre.astype(np.float32), spread.astype(np.float32)]
        running = [centre, spread * count / max(count - 1, 1)]
        if (rate := exponential_avg_factor) != 1:
            running = [
                (1 - rate) * widen(old) + rate * new
                for old, new in zip((mean, variance), running, strict=True)
            ]
    y = normalise(x, scale, offset, used[0], used[1], epsilon, data_format)
    return [y, *running, *used, *[np.zeros((), np.float32)] * op.endswith("V3")]


def _batch_gradient_type(
    gradient: Fact, x: Fact, scale: Fact, mean: Fact, variance: Fact, *_: Fact, data_format: str
) -> list[Shape]:
    shape = shapes.merge(gradient.shape, x.shape, "The shapes of the gradient and the input")
    shape, channels = _with_channels(
        _batch_shape(shape, data_format), data_format, scale=scale, mean=mean, variance=variance
    )
    return [shape, (channels,), (channels,), (0,), (0,)]


@op(
    "FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3",
    Category.NN,
    rule=_batch_gradient_type,
)
def batch_norm_gradient(
    gradient: Array,
    x: Array,
    scale: Array,
    mean: Array,
    variance: Array,
    *_: Array,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> list[Array]:
    axes, gradient = other_axes(x, data_format), widen(gradient)
    inverse = per_channel(1 / np.sqrt(variance + epsilon), x, data_format)
    standard = (widen(x) - per_channel(mean, x, data_format)) * inverse
    to_scale, to_offset = (gradient * standard).sum(axes), gradient.sum(axes)
    if is_training:  # the mean and the variance depend on the input too
        through = standard * per_channel(to_scale, x, data_format)
        through += per_channel(to_offset, x, data_format)
        gradient = gradient - through / (x.size // max(len(scale), 1))
    to_input = gradient * (inverse * per_channel(scale, x, data_format))
    return [to_input, to_scale, to_offset, *[np.zeros(0, np.float32)] * 2]


def _global_norm_type(x: Fact, mean: Fact, variance: Fact, beta: Fact, gamma: Fact) -> Shape:
    shape = shapes.with_rank(x.shape, 4)
    return _with_channels(shape, "NHWC", mean=mean, variance=variance, beta=beta, gamma=gamma)[0]


@op("BatchNormWithGlobalNormalization", Category.NN, rule=_global_norm_type)
def global_norm(
    x: Array,
    mean: Array,
    variance: Array,
    beta: Array,
    gamma: Array,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> Array:
    scale = gamma if scale_after_normalization else np.ones_like(gamma)
    return normalise(x, scale, beta, mean, variance, variance_epsilon)


def _neighbour_sums(x: Array, radius: int) -> Array:
    """For each channel, the sum over the channels within `radius` of it."""
    if radius < 0:
        raise OpError(f"depth_radius cannot be negative, but is {radius}.")
    sums = x.copy()
    for distance in range(1, min(radius + 1, x.shape[-1])):
        sums[..., distance:] += x[..., :-distance]
        sums[..., :-distance] += x[..., distance:]
    return sums


def _response_type(*tensors: Fact) -> Shape:
    shape: Shape = shapes.with_rank(tensors[0].shape, 4)
    for tensor in tensors[1:]:
        shape = shapes.merge(shape, tensor.shape, "The shapes of the inputs")
    return shape


@op("LRN", Category.NN, rule=_response_type)
def local_response(x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Array:
    x = widen(x)
    return x * (bias + alpha * _neighbour_sums(x * x, depth_radius)) ** -beta


@op("LRNGrad", Category.NN, rule=_response_type)
def local_response_gradient(
    gradient: Array,
    x: Array,
    y: Array,
    *,
    depth_radius: int,
    bias: float,
    alpha: float,
    beta: float,
) -> Array:
    gradient, x = widen(gradient), widen(x)
    norm = bias + alpha * _neighbour_sums(x * x, depth_radius)
    through_norm = _neighbour_sums(gradient * widen(y) / norm, depth_radius)
    return gradient * norm**-beta - 2 * alpha * beta * x * through_norm
