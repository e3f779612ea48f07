"""Max and average pooling, and their gradients. Padding never takes part in a pool."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import finite_range, widen
from framewalk.ops.nn.windows import (
    Dims,
    Grid,
    Ints,
    Sweep,
    Track,
    read_sweep,
    steps_of,
    sweeping,
    taps,
)
from framewalk.ops.pool import Block, block_count, cut, in_blocks
from framewalk.ops.registry import Category, op

_GRADIENT = "The shapes of the pool's output and its gradient"
_TIE = 1e-5
_POOL_COST = 8  # of one tap of one window, as `ops/pool.py` counts


def pool_type(x: Fact, sweep: Sweep) -> Dims:
    batch, spatial, channels = sweep.split(x.shape)
    return sweep.join(batch, sweep.steps(spatial, sweep.size), channels)


def _pool(x: Array, grid: Grid, combine: np.ufunc, start: Any) -> Array:
    """One axis at a time, which takes 6 passes and not 9 for a 3×3 window."""
    for axis, track in enumerate(grid, 1):
        x = _pool_along(x, axis, track, combine, start)
    return x


def _pool_along(x: Array, axis: int, track: Track, combine: np.ufunc, start: Any) -> Array:
    pooled = np.empty((*x.shape[:axis], track.steps, *x.shape[axis + 1 :]), x.dtype)
    whole = (slice(None),) * axis

    def fill(block: Block) -> None:
        index = (*block[:axis], slice(None), *block[axis:])
        source, target = x[index], pooled[index]
        target[...] = start
        for _, outputs, inputs in track.taps():
            covered = target[(*whole, outputs)]
            combine(covered, source[(*whole, inputs)], out=covered)

    count = block_count(pooled.size * min(track.size, track.extent) * _POOL_COST)
    in_blocks(fill, cut(x.shape[:axis] + x.shape[axis + 1 :], count))
    return pooled


def _split_depth(ksize: Ints, strides: Ints, data_format: str) -> tuple[int, Ints, Ints]:
    """MaxPool may pool runs of channels instead. Gives a run's length and what is left to do."""
    if data_format != "NHWC" or len(ksize) != 4 or ksize[3] <= 1:
        return 1, ksize or (0,), strides
    if ksize[:3] != (1, 1, 1) or strides != ksize:
        raise OpError(
            "A pool across channels needs strides equal to its window, and cannot also pool "
            f"across space. The window is {[*ksize]} and the strides are {[*strides]}."
        )
    return ksize[3], (1,) * 4, (1,) * 4


def _max_pool_type(
    x: Fact,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str,
    explicit_paddings: Ints = (),
) -> Shape:
    run, ksize, strides = _split_depth(ksize, strides, data_format)
    sweep = read_sweep(strides, padding, data_format, ksize, (), explicit_paddings)
    *others, last = pool_type(x, sweep)
    if run == 1:
        return (*others, last)
    if isinstance(last, int) and last % run:
        raise ShapeError(f"A window of {run} channels does not divide the input's {last}.")
    return (*others, last // run if isinstance(last, int) else None)


@op("MaxPool MaxPool3D", Category.NN, rule=_max_pool_type)
def max_pool(
    x: Array,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    data_format: str,
    explicit_paddings: Ints = (),
) -> Array:
    run, ksize, strides = _split_depth(ksize, strides, data_format)
    if run > 1:
        return x.reshape(*x.shape[:3], x.shape[3] // run, run).max(-1)
    sweep = read_sweep(strides, padding, data_format, ksize, (), explicit_paddings)
    x = sweep.to_last(x)
    # Like TensorFlow's, the pool passes over NaN, and in 2D it never gives minus infinity.
    start = finite_range(x)[0] if x.ndim == 4 else -np.inf
    return sweep.from_last(_pool(widen(x), sweep.grid(x.shape), np.fmax, start))


def _coverage(grid: Grid, dtype: np.dtype[Any]) -> Array:
    """How many elements of the input each window holds."""
    counts = [
        np.minimum(track.starts() + track.size, track.extent) - np.maximum(track.starts(), 0)
        for track in grid
    ]
    return functools.reduce(np.multiply.outer, counts)[..., None].astype(dtype)


@op("AvgPool AvgPool3D", Category.NN, rule=sweeping(pool_type))
@sweeping
def average_pool(x: Array, sweep: Sweep) -> Array:
    x = sweep.to_last(widen(x))
    grid = sweep.grid(x.shape)
    sums = _pool(x, grid, np.add, 0)
    sums /= _coverage(grid, x.dtype)
    return sweep.from_last(sums)


def _average_gradient_type(sizes: Fact, gradient: Fact, sweep: Sweep) -> Shape:
    shape = sizes.as_shape()
    output = shapes.merge(pool_type(Fact(shape), sweep), gradient.shape, _GRADIENT)
    batch, _, channels = sweep.split(output)
    return sweep.join(batch, sweep.split(shape)[1], channels)


@op("AvgPoolGrad AvgPool3DGrad", Category.NN, rule=sweeping(_average_gradient_type))
@sweeping
def average_pool_gradient(sizes: Array, gradient: Array, sweep: Sweep) -> Array:
    gradient = sweep.to_last(widen(gradient))
    result = sweep.to_last(np.zeros(sizes.ravel(), gradient.dtype))
    grid = sweep.grid(result.shape)
    shares = gradient / _coverage(grid, gradient.dtype)
    for _, outputs, inputs in taps(grid):
        result[inputs] += shares[outputs]
    return sweep.from_last(result)


def _winners(x: Array, sweep: Sweep) -> tuple[Array, Array]:
    """Each window's maximum, and the flat index of the first element that has it."""
    grid = sweep.grid(x.shape)
    shape = (len(x), *steps_of(grid), x.shape[-1])
    best, where = np.zeros(shape, x.dtype), np.full(shape, -1)
    positions = np.arange(x.size).reshape(x.shape)
    for _, outputs, inputs in taps(grid):
        wins = (x[inputs] > best[outputs]) | (where[outputs] < 0)
        np.copyto(best[outputs], x[inputs], where=wins)
        np.copyto(where[outputs], positions[inputs], where=wins)
    if (where < 0).any():
        raise OpError("A window holds nothing but padding. Make the padding smaller than it.")
    return best, where


def _route(gradient: Array, where: Array, shape: Ints) -> Array:
    result = np.zeros(math.prod(shape), widen(gradient).dtype)
    np.add.at(result, where.ravel(), widen(gradient).ravel())
    return result.reshape(shape)


def _max_gradient_type(x: Fact, output: Fact, gradient: Fact, sweep: Sweep) -> Shape:
    pooled = shapes.merge(pool_type(x, sweep), output.shape, "The pooled shape and the output's")
    shapes.merge(pooled, gradient.shape, _GRADIENT)
    return sweep.join(*sweep.split(x.shape))


@op("MaxPoolGrad", Category.NN, rule=sweeping(_max_gradient_type))
@sweeping
def max_pool_gradient(x: Array, _output: Array, gradient: Array, sweep: Sweep) -> Array:
    x = sweep.to_last(x)
    return sweep.from_last(_route(sweep.to_last(gradient), _winners(x, sweep)[1], x.shape))


@op("MaxPool3DGrad", Category.NN, rule=sweeping(_max_gradient_type))
@sweeping
def max_pool_3d_gradient(x: Array, output: Array, gradient: Array, sweep: Sweep) -> Array:
    """In 3D, TensorFlow gives the whole gradient to every element that is near the maximum."""
    x, output, gradient = (sweep.to_last(widen(tensor)) for tensor in (x, output, gradient))
    result = np.zeros(x.shape, gradient.dtype)
    for _, outputs, inputs in taps(sweep.grid(x.shape)):
        result[inputs] += np.where(abs(x[inputs] - output[outputs]) < _TIE, gradient[outputs], 0)
    return sweep.from_last(result)


def _second_gradient_type(x: Fact, output: Fact, gradient: Fact, sweep: Sweep) -> Shape:
    shape = shapes.merge(x.shape, gradient.shape, "The shapes of the input and its gradient")
    pooled = pool_type(Fact(shape), sweep)
    return shapes.merge(pooled, output.shape, "The pooled shape and the output's")


@op("MaxPoolGradGrad MaxPool3DGradGrad", Category.NN, rule=sweeping(_second_gradient_type))
@sweeping
def max_pool_second_gradient(x: Array, _output: Array, gradient: Array, sweep: Sweep) -> Array:
    return sweep.from_last(sweep.to_last(gradient).take(_winners(sweep.to_last(x), sweep)[1]))


def _declare_dynamic(
    name: str,
    kernel: Callable[..., Any],
    rule: Callable[..., Any],
    unknown_window: Callable[[list[Fact]], Shape],
) -> None:
    """Declare a version of an op whose window and strides are its last two inputs."""

    def dynamic_rule(*inputs: Fact, padding: str, data_format: str) -> Shape:
        *tensors, size, step = inputs
        shapes.merge(size.shape, (4,), "The shape of ksize and [4]")
        shapes.merge(step.shape, (4,), "The shape of the strides and [4]")
        ksize, strides = size.as_ints(), step.as_ints()
        if ksize is None or strides is None:
            return unknown_window(tensors)
        return rule(
            *tensors, ksize=ksize, strides=strides, padding=padding, data_format=data_format
        )

    @op(name, Category.NN, rule=dynamic_rule)
    def dynamic_kernel(*inputs: Array, padding: str, data_format: str) -> Array:
        ksize, strides = (tuple(vector.tolist()) for vector in inputs[-2:])
        return kernel(
            *inputs[:-2], ksize=ksize, strides=strides, padding=padding, data_format=data_format
        )


_declare_dynamic(
    "MaxPoolV2", max_pool, _max_pool_type, lambda facts: (facts[0].dim(0), None, None, None)
)
_declare_dynamic(
    "MaxPoolGradV2",
    max_pool_gradient,
    sweeping(_max_gradient_type),
    lambda facts: shapes.with_rank(facts[0].shape, 4),
)
_declare_dynamic(
    "MaxPoolGradGradV2",
    max_pool_second_gradient,
    sweeping(_second_gradient_type),
    lambda facts: shapes.with_rank(facts[1].shape, 4),
)


def _image_starts(x: Array, include_batch_in_index: bool) -> Array:
    """What turns an argmax into an index into the whole flattened batch."""
    step = 0 if include_batch_in_index else math.prod(x.shape[1:])
    return (np.arange(len(x)) * step).reshape(-1, 1, 1, 1)


def _argmax_type(x: Fact, sweep: Sweep) -> list[Shape]:
    return [pool_type(x, sweep)] * 2


@op("MaxPoolWithArgmax", Category.NN, rule=sweeping(_argmax_type))
def max_pool_with_argmax(
    x: Array, *, ksize: Ints, strides: Ints, padding: str, include_batch_in_index: bool
) -> tuple[Array, Array]:
    best, where = _winners(x, read_sweep(strides, padding, "NHWC", ksize))
    return best, where - _image_starts(x, include_batch_in_index)


def _flat_argmax(x: Array, argmax: Array, include_batch_in_index: bool) -> Array:
    count = x.size if include_batch_in_index else math.prod(x.shape[1:])
    outside = argmax[(argmax < 0) | (argmax >= count)]
    if outside.size:
        raise OpError(f"Argmax {outside[0]} is outside the input's {count} elements.")
    return argmax + _image_starts(x, include_batch_in_index)


def _argmax_gradient_type(x: Fact, gradient: Fact, argmax: Fact, sweep: Sweep) -> Shape:
    return _max_gradient_type(x, argmax, gradient, sweep)


def _argmax_second_gradient_type(x: Fact, gradient: Fact, argmax: Fact, sweep: Sweep) -> Shape:
    return _second_gradient_type(x, argmax, gradient, sweep)


_WINDOW = ("ksize", "strides", "padding")  # the argmax holds all that these would tell


@op("MaxPoolGradWithArgmax", Category.NN, rule=sweeping(_argmax_gradient_type), ignores=_WINDOW)
def argmax_gradient(
    x: Array, gradient: Array, argmax: Array, *, include_batch_in_index: bool
) -> Array:
    return _route(gradient, _flat_argmax(x, argmax, include_batch_in_index), x.shape)


@op(
    "MaxPoolGradGradWithArgmax",
    Category.NN,
    rule=sweeping(_argmax_second_gradient_type),
    ignores=_WINDOW,
)
def argmax_second_gradient(
    x: Array, gradient: Array, argmax: Array, *, include_batch_in_index: bool
) -> Array:
    return gradient.take(_flat_argmax(x, argmax, include_batch_in_index))
