"""Gradients of activations, convolutions, pools, normalisations and losses."""

from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UnsupportedError
from framewalk.ops.gradients.backward import Backward, shared, sizes, unchanged
from framewalk.ops.nn.normalisation import other_axes, per_channel
from framewalk.ops.registry import gradient

gradient("Relu Relu6 Elu Selu", lambda s: s.run(f"{s.node.op}Grad", s.dy, s.y))
gradient("LeakyRelu Softplus Softsign", lambda s: s.run(f"{s.node.op}Grad", s.dy, s.x))
gradient(
    "Prelu",
    lambda s: np.where(s.x < 0, s.dy * s[1], s.dy),
    lambda s: np.where(s.x < 0, s.dy * s.x, 0),
)


def _format(step: Backward) -> str:
    return step.attrs.get("data_format", "NHWC")


def _by_channel(step: Backward, x: Array) -> Array:
    return x.sum(other_axes(x, _format(step)))


gradient("BiasAdd BiasAddV1", unchanged, lambda s: _by_channel(s, s.dy))


def _convolution(name: str, to_input: str, to_filter: str) -> None:
    """The op, and the one that transposes it."""
    gradient(
        name,
        lambda s: s.run(to_input, sizes(s.shape()), s[1], s.dy),
        lambda s: s.run(to_filter, s.x, sizes(s.shape(1)), s.dy),
    )
    gradient(
        to_input,
        None,
        lambda s: s.run(to_filter, s.dy, sizes(s.shape(1)), s[2]),
        lambda s: s.run(name, s.dy, s[1]),
    )


_convolution("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
_convolution("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
_convolution(
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropInput",
    "DepthwiseConv2dNativeBackpropFilter",
)
gradient(
    "Dilation2D",
    lambda s: s.run("Dilation2DBackpropInput", s.x, s[1], s.dy),
    lambda s: s.run("Dilation2DBackpropFilter", s.x, s[1], s.dy),
)

gradient("AvgPool AvgPool3D", lambda s: s.run(f"{s.node.op}Grad", sizes(s.shape()), s.dy))
gradient("MaxPool MaxPool3D", lambda s: s.run(f"{s.node.op}Grad", s.x, s.y, s.dy))
gradient("MaxPoolV2", lambda s: s.run("MaxPoolGradV2", s.x, s.y, s.dy, s[1], s[2]))
gradient("MaxPoolWithArgmax", lambda s: s.run("MaxPoolGradWithArgmax", s.x, s.dy, s.output(1)))
gradient("LRN", lambda s: s.run("LRNGrad", s.dy, s.x, s.y))


def _batch_statistics(step: Backward) -> Any:
    used = (step.output(3), step.output(4)) if step.attrs["is_training"] else (step[3], step[4])
    return step.run("FusedBatchNormGrad", step.dy, step.x, step[1], *used)


def _factor(step: Backward) -> Array:
    return step[1] / np.sqrt(step[4] + step.attrs["epsilon"])


def _running(step: Backward, port: int) -> Any:
    """What reaches the mean (1) or the variance (2) that the op was given, from those it gives."""
    if step.attrs["is_training"]:
        share = 1 - step.attrs["exponential_avg_factor"]
        return share * step.filled(port) if share else None
    _, to_scale, to_offset, *_ = step.once(_batch_statistics)
    variance = step[4] + step.attrs["epsilon"]
    direct = -to_offset * _factor(step) if port == 1 else -to_scale * step[1] / (2 * variance)
    return direct + step.filled(port) + step.filled(port + 2)


def _normalised(step: Backward) -> Array:
    dy, layout = step.dy, _format(step)
    if not step.attrs["is_training"]:  # which spares fetching the input
        return dy * per_channel(_factor(step), dy, layout)
    count, rate = dy.size // max(len(step[1]), 1), step.attrs["exponential_avg_factor"]
    to_mean = rate * step.filled(1) + step.filled(3)
    to_variance = rate * step.filled(2) * count / max(count - 1, 1) + step.filled(4)
    deviations = step.x - per_channel(step.output(3), dy, layout)
    through = per_channel(to_mean, dy, layout) + 2 * deviations * per_channel(
        to_variance, dy, layout
    )
    return step.once(_batch_statistics)[0] + through / count


gradient(
    "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
    _normalised,
    *shared(_batch_statistics, 1, 2),
    lambda s: _running(s, 1),
    lambda s: _running(s, 2),
)


def _through_softmax(y: Array, dy: Array) -> Array:
    return (dy - (dy * y).sum(-1, keepdims=True)) * y


def _cross_entropy(step: Backward) -> Array:
    """Its second output is the gradient of its first."""
    direct = step.dy[:, None] * step.output(1)
    if step.dys[1] is None:
        return direct
    return direct + _through_softmax(step.run("Softmax", step.x), step.dys[1])


gradient("Softmax", lambda s: _through_softmax(s.y, s.dy))
gradient("LogSoftmax", lambda s: s.dy - s.dy.sum(-1, keepdims=True) * np.exp(s.y))
gradient("L2Loss", lambda s: s.x * s.dy)
gradient("SparseSoftmaxCrossEntropyWithLogits", _cross_entropy)
gradient(
    "SoftmaxCrossEntropyWithLogits",
    _cross_entropy,
    lambda s: -s.dy[:, None] * s.run("LogSoftmax", s.x) - s.filled(1),
)


def _ctc(step: Backward) -> Array:
    if step.dys[1] is not None:
        raise UnsupportedError("Framewalk has a rule for the loss, but not for its gradient.")
    return step.dy[:, None] * step.output(1)


gradient("CTCLoss", _ctc)

# A training graph holds gradients of its own.
gradient("ReluGrad Relu6Grad", lambda s: s.run(s.node.op, s.dy, s[1]))
gradient("TanhGrad", lambda s: -2 * s.dy * s[1] * s.x, lambda s: s.run(s.node.op, s.x, s.dy))
gradient(
    "SigmoidGrad", lambda s: s.dy * s[1] * (1 - 2 * s.x), lambda s: s.run(s.node.op, s.x, s.dy)
)
gradient("BiasAddGrad", lambda s: np.broadcast_to(per_channel(s.dy, s.x, _format(s)), s.shape()))
