"""Greyscale dilation: a convolution with maximum in place of sum, and sum in place of product."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import finite_range
from framewalk.ops.nn.windows import Sweep, steps_of, sweeping, taps
from framewalk.ops.registry import Category, op


def _dilation_type(x: Fact, weights: Fact, sweep: Sweep) -> Shape:
    batch, spatial, channels = sweep.split(x.shape)
    *size, depth = shapes.with_rank(weights.shape, len(spatial) + 1, "The filter")
    channels = shapes.merge_dim(channels, depth, "The channels of the input and the filter")
    return sweep.join(batch, sweep.steps(spatial, tuple(size)), channels)


@op("Dilation2D", Category.NN, rule=sweeping(_dilation_type))
@sweeping
def dilate(x: Array, weights: Array, sweep: Sweep) -> Array:
    grid = sweep.grid(x.shape, weights.shape[:-1])
    best = np.full((len(x), *steps_of(grid), x.shape[-1]), finite_range(x)[0], x.dtype)
    for tap, outputs, inputs in taps(grid):
        np.fmax(best[outputs], x[inputs] + weights[tap], out=best[outputs])
    return best


def _gradients(x: Array, weights: Array, gradient: Array, sweep: Sweep) -> tuple[Array, Array]:
    """Each window's gradient goes to the first tap that reaches its maximum."""
    grid = sweep.grid(x.shape, weights.shape[:-1])
    best = np.full(gradient.shape, finite_range(x)[0], x.dtype)
    winner = np.full(gradient.shape, -1)
    for number, (tap, outputs, inputs) in enumerate(taps(grid)):
        sums = x[inputs] + weights[tap]
        winner[outputs][(sums > best[outputs]) | (winner[outputs] < 0)] = number
        np.fmax(best[outputs], sums, out=best[outputs])
    to_input, to_filter = np.zeros_like(x), np.zeros_like(weights)
    for number, (tap, outputs, inputs) in enumerate(taps(grid)):
        share = np.where(winner[outputs] == number, gradient[outputs], np.zeros((), x.dtype))
        to_input[inputs] += share
        to_filter[tap] = share.sum((0, 1, 2))
    return to_input, to_filter


def _declare_gradient(name: str, position: int) -> None:
    def rule(x: Fact, weights: Fact, gradient: Fact, sweep: Sweep) -> Shape:
        what = "The shapes of the dilation's output and its gradient"
        shapes.merge(_dilation_type(x, weights, sweep), gradient.shape, what)
        return (x, weights)[position].shape

    @op(name, Category.NN, rule=sweeping(rule))
    @sweeping
    def kernel(x: Array, weights: Array, gradient: Array, sweep: Sweep) -> Array:
        return _gradients(x, weights, gradient, sweep)[position]


_declare_gradient("Dilation2DBackpropInput", 0)
_declare_gradient("Dilation2DBackpropFilter", 1)
