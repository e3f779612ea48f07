"""The ops that TensorFlow's optimisers put in place of a layer and what follows it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError, UnsupportedError
from framewalk.graph.types import Dim, Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.blas import scipy_module
from framewalk.ops.facts import Fact
from framewalk.ops.images.resizing import resize_linear, resize_type
from framewalk.ops.linalg.products import matmul
from framewalk.ops.maths.precision import widen
from framewalk.ops.maths.unary import sigmoid
from framewalk.ops.nn import activations, onednn
from framewalk.ops.nn.convolution import convolution_type, convolve, depthwise, depthwise_type
from framewalk.ops.nn.normalisation import bias_add, normalise
from framewalk.ops.nn.windows import Ints, Sweep, is_channels_first, read_sweep, sweeping
from framewalk.ops.registry import Category, all_ops, op


def _gelu(x: Array) -> Array:
    return x * scipy_module("special").ndtr(x)


def _approximate_gelu(x: Array) -> Array:
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Relu": activations.relu,
    "Relu6": activations.relu6,
    "Elu": activations.elu,
    "Tanh": np.tanh,
    "Sigmoid": sigmoid,
    "GeluExact": _gelu,
    "GeluApproximate": _approximate_gelu,
    "Mish": onednn.mish,
    "_MklSwish": onednn.swish,
}
_ARGUMENT_COUNTS = {"BiasAdd": 1, "FusedBatchNorm": 4}


def _finish(
    x: Array,
    arguments: list[Array],
    steps: tuple[str, ...],
    epsilon: float,
    alpha: float,
    data_format: str = "NHWC",
) -> Array:
    """Apply a bias or a batch normalisation, add any other tensor, and then any activation."""
    if steps[1:2] in (("Add",), ("Prelu",)) and arguments:
        x = _finish(x, arguments[:-1], steps[:1], epsilon, alpha, data_format)
        other, is_sum = widen(arguments[-1]), steps[1] == "Add"
        if not is_sum and other.ndim == 1 and is_channels_first(data_format):
            other = other[:, None, None]
        if shapes.broadcast(x.shape, other.shape) != x.shape:
            what = "What the fusion adds" if is_sum else "The slopes of Prelu"
            raise OpError(f"{what} must fit in its result, of shape {[*x.shape]}.")
        return _activate(x + other if is_sum else activations.prelu(x, other), steps[2:], alpha)
    if steps[:1] == ("NoOp",) and not arguments:  # TensorFlow.js's way to say that there is no bias
        return _activate(x, steps[1:], alpha)
    if not steps or steps[0] not in _ARGUMENT_COUNTS:
        raise UnsupportedError(f"Framewalk cannot run the fusion {[*steps]}.")
    is_first = is_channels_first(data_format)
    count, channels = _ARGUMENT_COUNTS[steps[0]], x.shape[1 if is_first else -1]
    if [argument.shape for argument in arguments] != [(channels,)] * count:
        raise OpError(f"The fused {steps[0]} takes {count} vectors of size {channels}.")
    if steps[0] == "BiasAdd":
        x = bias_add(x, widen(arguments[0]), data_format="NCHW" if is_first else "NHWC")
    else:
        scale, offset, mean, variance = arguments
        x = normalise(x, scale, offset, mean, variance, epsilon, data_format)
    return _activate(x, steps[1:], alpha)


def _activate(x: Array, steps: tuple[str, ...], alpha: float) -> Array:
    for step in steps:
        if step not in (*_ACTIVATIONS, "LeakyRelu"):
            raise UnsupportedError(f"Framewalk cannot run a fusion with {step}.")
        x = activations.leaky_relu(x, alpha=alpha) if step == "LeakyRelu" else _ACTIVATIONS[step](x)
    return x


def _declare_convolution(name: str, layer: Callable[..., Array], rule: Callable[..., Any]) -> None:
    def fused_rule(
        x: Fact,
        weights: Fact,
        *_: list[Fact],
        strides: Ints,
        padding: str,
        data_format: str,
        dilations: Ints,
        explicit_paddings: Ints = (),
        padding_list: Ints = (),
    ) -> Shape:
        way = ("EXPLICIT" if padding_list else padding, data_format, (), dilations)
        return rule(x, weights, read_sweep(strides, *way, padding_list or explicit_paddings))

    @op(name, Category.NN, rule=fused_rule, ignores=("num_args",))
    def kernel(
        x: Array,
        weights: Array,
        arguments: list[Array],
        *_: list[Array],
        strides: Ints,
        padding: str,
        data_format: str,
        dilations: Ints,
        fused_ops: tuple[str, ...],
        epsilon: float,
        leakyrelu_alpha: float,
        explicit_paddings: Ints = (),
        padding_list: Ints = (),
    ) -> Array:
        way = ("EXPLICIT" if padding_list else padding, data_format, (), dilations)
        x = layer(x, weights, read_sweep(strides, *way, padding_list or explicit_paddings))
        return _finish(x, arguments, fused_ops, epsilon, leakyrelu_alpha, data_format)


def _product_type(
    a: Fact, b: Fact, _: list[Fact], *, transpose_a: bool, transpose_b: bool
) -> Shape:
    rows, inner = shapes.with_rank(a.shape, 2, "Each matrix")[:: -1 if transpose_a else 1]
    other, columns = shapes.with_rank(b.shape, 2, "Each matrix")[:: -1 if transpose_b else 1]
    shapes.merge_dim(inner, other, "The inner sizes of the matrices")
    return rows, columns


@op("_FusedMatMul", Category.NN, rule=_product_type)
def fused_product(
    a: Array,
    b: Array,
    arguments: list[Array],
    *,
    transpose_a: bool,
    transpose_b: bool,
    fused_ops: tuple[str, ...],
    epsilon: float,
    leakyrelu_alpha: float,
) -> Array:
    product = matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return _finish(product, arguments, fused_ops, epsilon, leakyrelu_alpha)


def _mirrored_type(x: Fact, paddings: Fact, weights: Fact, sweep: Sweep) -> Shape:
    shapes.merge(paddings.shape, (4, 2), "The shapes of the paddings given and those needed")
    margins: tuple[Dim, ...] = paddings.as_dims() or (None,) * 8
    if any(isinstance(margin, int) and margin < 0 for margin in margins):
        raise ShapeError(f"Paddings cannot be negative, but are {[*margins]}.")
    padded = map(shapes.add_dims, shapes.with_rank(x.shape, 4), margins[::2], margins[1::2])
    return convolution_type(Fact(tuple(padded)), weights, sweep)


@op("FusedPadConv2D", Category.NN, rule=sweeping(_mirrored_type))
def mirror_and_convolve(
    x: Array, paddings: Array, weights: Array, *, mode: str, strides: Ints, padding: str
) -> Array:
    widest = np.subtract(x.shape, mode == "REFLECT").clip(0) * [0, 1, 1, 0]
    if (paddings.max(1) > widest).any():
        raise OpError(f"Paddings {paddings.tolist()} go beyond {widest.tolist()}, the most here.")
    check_tensor_size(paddings.sum(1) + x.shape, x.itemsize)
    padded = np.pad(x, paddings, "reflect" if mode == "REFLECT" else "symmetric")
    return convolve(padded, weights, read_sweep(strides, padding, "NHWC"))


@op("_UnaryOpsComposition", Category.MATH, rule=shapes.same_shape)
def compose(x: Array, *, op_names: tuple[str, ...]) -> Array:
    for name in op_names:
        step = all_ops().get(name)
        if step is None or step.kernel is None or step.rule is not shapes.same_shape:
            raise UnsupportedError(f"Framewalk cannot run {name} as a step of a composition.")
        x = np.asarray(step.kernel(x), x.dtype)
    return x


def _resized_type(x: Fact, size: Fact, paddings: Fact, weights: Fact, sweep: Sweep) -> Shape:
    return _mirrored_type(Fact(resize_type(x, size)), paddings, weights, sweep)


@op("FusedResizeAndPadConv2D", Category.NN, rule=sweeping(_resized_type))
def resize_and_convolve(
    x: Array,
    size: Array,
    paddings: Array,
    weights: Array,
    *,
    resize_align_corners: bool,
    mode: str,
    strides: Ints,
    padding: str,
) -> Array:
    x = resize_linear(x, size, align_corners=resize_align_corners, half_pixel_centers=False)
    return mirror_and_convolve(
        x.astype(weights.dtype), paddings, weights, mode=mode, strides=strides, padding=padding
    )


_declare_convolution("_FusedConv2D _FusedConv3D", convolve, convolution_type)
_declare_convolution(
    "_FusedDepthwiseConv2dNative FusedDepthwiseConv2dNative", depthwise, depthwise_type
)
