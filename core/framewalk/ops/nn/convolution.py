"""Convolutions and their gradients."""

import math
from collections.abc import Callable
from typing import Any

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.nn import correlation
from framewalk.ops.nn.windows import Dims, Ints, Sweep, read_sweep, sweeping
from framewalk.ops.registry import Category, op

Forward = Callable[[Fact, Fact, Sweep], Dims]


def _filter_dims(weights: Fact, sweep: Sweep) -> Dims:
    dims = shapes.with_rank(weights.shape, len(sweep.strides) + 2, "The filter")
    if 0 in dims[:-2]:
        raise ShapeError(f"The filter's window is empty: its shape is {format_shape(dims)}.")
    return dims


def convolution_type(x: Fact, weights: Fact, sweep: Sweep) -> Dims:
    batch, spatial, channels = sweep.split(x.shape)
    *size, inputs, outputs = _filter_dims(weights, sweep)
    if inputs == 0:
        raise ShapeError(f"The filter takes no channels: it is {format_shape(weights.shape)}.")
    if isinstance(channels, int) and isinstance(inputs, int):
        groups, spare = divmod(channels, inputs)
        if spare or not groups:
            raise ShapeError(
                f"The filter takes {inputs} channels, but the input has {channels}. "
                "Check the input's layout against data_format."
            )
        if isinstance(outputs, int) and outputs % groups:
            raise ShapeError(f"The filter's {outputs} outputs do not divide into {groups} groups.")
    return sweep.join(batch, sweep.steps(spatial, tuple(size)), outputs)


def depthwise_type(x: Fact, weights: Fact, sweep: Sweep) -> Dims:
    batch, spatial, channels = sweep.split(x.shape)
    *size, inputs, multiplier = _filter_dims(weights, sweep)
    channels = shapes.merge_dim(channels, inputs, "The channels of the input and the filter")
    outputs = shapes.product((channels, multiplier))
    return sweep.join(batch, sweep.steps(spatial, tuple(size)), outputs)


def _as_grouped(shape: Ints) -> Ints:
    """The shape of a depthwise filter, seen as one with a group per channel."""
    return (*shape[:-2], 1, shape[-2] * shape[-1])


def convolve(x: Array, weights: Array, sweep: Sweep) -> Array:
    x = sweep.to_last(widen(x))
    grid = sweep.grid(x.shape, weights.shape[:-2])
    return sweep.from_last(correlation.correlate(x, widen(weights), grid))


def depthwise(x: Array, weights: Array, sweep: Sweep) -> Array:
    return convolve(x, weights.reshape(_as_grouped(weights.shape)), sweep)


def _batched_type(
    x: Fact,
    weights: Fact,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints,
    data_format: str,
    dilations: Ints,
    batch_dims: int,
    groups: int,
) -> Shape:
    sweep = read_sweep(strides, padding, data_format, (), dilations, explicit_paddings)
    if x.shape is None:
        return None
    if batch_dims < 0:
        raise ShapeError(f"batch_dims cannot be negative, but is {batch_dims}.")
    dims = shapes.with_rank(x.shape, batch_dims + len(strides) - 1)
    one = Fact((None, *dims[batch_dims:]))
    taken = shapes.product((groups, _filter_dims(weights, sweep)[-2]))
    shapes.merge_dim(sweep.split(one.shape)[2], taken, "The channels of the input and the groups")
    return dims[:batch_dims] + convolution_type(one, weights, sweep)[1:]


@op("Conv", Category.NN, rule=_batched_type, ignores=("groups",))
def batched_convolve(
    x: Array,
    weights: Array,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints,
    data_format: str,
    dilations: Ints,
    batch_dims: int,
) -> Array:
    sweep = read_sweep(strides, padding, data_format, (), dilations, explicit_paddings)
    batch = x.shape[:batch_dims]
    result = convolve(x.reshape(math.prod(batch), *x.shape[batch_dims:]), weights, sweep)
    return result.reshape(batch + result.shape[1:])


def _check_gradient(forward: Forward, x: Fact, weights: Fact, gradient: Fact, sweep: Sweep) -> Dims:
    what = "The shapes of the convolution's output and its gradient"
    expected = forward(x, weights, sweep)
    return shapes.merge(expected, gradient.shape, what) or expected


def _input_gradient_type(forward: Forward, *, sized: bool) -> Callable[..., Any]:
    """`sized`: the first input holds the shape of the result; otherwise it has that shape."""

    def rule(x: Fact, weights: Fact, gradient: Fact, sweep: Sweep) -> Shape:
        shape = x.as_shape() if sized else x.shape
        if sized and shape is not None and len(shape) == len(sweep.strides) == 2:
            shape = sweep.join(None, shape, weights.dim(-2))
        batch, spatial, channels = sweep.split(shape)
        output = _check_gradient(forward, Fact(shape), weights, gradient, sweep)
        if forward is depthwise_type:
            channels = shapes.merge_dim(channels, weights.dim(-2))
        return sweep.join(shapes.merge_dim(batch, output[0]), spatial, channels)

    return sweeping(rule)


def _filter_gradient_type(forward: Forward, *, sized: bool) -> Callable[..., Any]:
    def rule(x: Fact, weights: Fact, gradient: Fact, sweep: Sweep) -> Shape:
        weights = Fact(weights.as_shape()) if sized else weights
        _check_gradient(forward, x, weights, gradient, sweep)
        return _filter_dims(weights, sweep)

    return sweeping(rule)


def _input_gradient(spatial: Ints, channels: int, weights: Array, dy: Array, sweep: Sweep) -> Array:
    shape = (len(dy), *spatial, channels)
    grid = sweep.grid(shape, weights.shape[:-2])
    dy = sweep.to_last(widen(dy))
    return sweep.from_last(correlation.input_gradient(shape, widen(weights), dy, grid))


def input_gradient(x: Array, weights: Array, gradient: Array, sweep: Sweep) -> Array:
    *spatial, channels = sweep.to_last(x).shape[1:]
    return _input_gradient(tuple(spatial), channels, weights, gradient, sweep)


def sized_input_gradient(sizes: Array, weights: Array, gradient: Array, sweep: Sweep) -> Array:
    dims = tuple(sizes.ravel().tolist())
    if len(dims) == 2:  # only the height and the width
        spatial, channels = dims, weights.shape[-2]
    else:
        spatial, channels = (dims[2:], dims[1]) if sweep.channels_first else (dims[1:-1], dims[-1])
    return _input_gradient(spatial, channels, weights, gradient, sweep)


def depthwise_input_gradient(sizes: Array, weights: Array, gradient: Array, sweep: Sweep) -> Array:
    return sized_input_gradient(sizes, weights.reshape(_as_grouped(weights.shape)), gradient, sweep)


def _filter_gradient(x: Array, shape: Ints, gradient: Array, sweep: Sweep) -> Array:
    x, gradient = sweep.to_last(widen(x)), sweep.to_last(widen(gradient))
    return correlation.filter_gradient(x, shape, gradient, sweep.grid(x.shape, shape[:-2]))


def filter_gradient(x: Array, weights: Array, gradient: Array, sweep: Sweep) -> Array:
    return _filter_gradient(x, weights.shape, gradient, sweep)


def sized_filter_gradient(x: Array, sizes: Array, gradient: Array, sweep: Sweep) -> Array:
    return _filter_gradient(x, tuple(sizes.ravel().tolist()), gradient, sweep)


def depthwise_filter_gradient(x: Array, sizes: Array, gradient: Array, sweep: Sweep) -> Array:
    shape = tuple(sizes.ravel().tolist())
    return _filter_gradient(x, _as_grouped(shape), gradient, sweep).reshape(shape)


for _names, _kernel, _rule in (
    ("Conv2D Conv3D", convolve, sweeping(convolution_type)),
    ("DepthwiseConv2dNative", depthwise, sweeping(depthwise_type)),
    (
        "Conv2DBackpropInput Conv3DBackpropInputV2",
        sized_input_gradient,
        _input_gradient_type(convolution_type, sized=True),
    ),
    (
        "Conv2DBackpropInputV2 Conv3DBackpropInput",
        input_gradient,
        _input_gradient_type(convolution_type, sized=False),
    ),
    (
        "DepthwiseConv2dNativeBackpropInput",
        depthwise_input_gradient,
        _input_gradient_type(depthwise_type, sized=True),
    ),
    (
        "Conv2DBackpropFilter Conv3DBackpropFilterV2",
        sized_filter_gradient,
        _filter_gradient_type(convolution_type, sized=True),
    ),
    (
        "Conv2DBackpropFilterV2 Conv3DBackpropFilter",
        filter_gradient,
        _filter_gradient_type(convolution_type, sized=False),
    ),
    (
        "DepthwiseConv2dNativeBackpropFilter",
        depthwise_filter_gradient,
        _filter_gradient_type(depthwise_type, sized=True),
    ),
):
    op(_names, Category.NN, rule=_rule)(sweeping(_kernel))
