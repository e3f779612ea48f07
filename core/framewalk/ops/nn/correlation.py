"""The arithmetic of convolutions, with the channels last, in any number of dimensions.

A filter has shape [*window, inputs per group, outputs]. A depthwise convolution is the case of
one group per input channel.
"""

import math
from functools import lru_cache

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.linalg.blocked import product, product_cost
from framewalk.ops.nn.windows import Grid, Ints, steps_of, taps, windows
from framewalk.ops.pool import Block, block_count, cut, in_blocks

# The patches gathered for one matrix product. BLAS repacks the filter for each product, so fewer
# would be slower; more would only take memory.
_PATCH_BYTES = 2 * 2**20
_RUN_BYTES = 32 * 2**10  # the longest inner loop of a depthwise convolution
_DEPTHWISE_COST = 12  # of a multiply-add, as `ops/pool.py` counts


def correlate(x: Array, weights: Array, grid: Grid) -> Array:
    shape = (len(x), *steps_of(grid), weights.shape[-1])
    if 0 in shape or x.size == 0:
        return np.zeros(shape, x.dtype)
    groups = x.shape[-1] // weights.shape[-2]
    if groups == 1:
        return _dense(x, weights, grid).reshape(shape)
    if groups == x.shape[-1]:
        return _depthwise(x, weights, grid).reshape(shape)
    parts = zip(np.split(x, groups, -1), np.split(weights, groups, -1), strict=True)
    return np.concatenate([correlate(part, share, grid) for part, share in parts], -1)


def _dense(x: Array, weights: Array, grid: Grid) -> Array:
    matrix = weights.reshape(-1, weights.shape[-1])
    if len(matrix) == x.shape[-1] and all(t.stride == 1 and t.steps == t.extent for t in grid):
        return product(x.reshape(-1, len(matrix)), matrix)
    patches = windows(x, grid)
    places = patches.shape[: 1 + len(grid)]
    if math.prod(places) < matrix.shape[1]:  # so it is the filter that is worth cutting
        return product(np.ascontiguousarray(patches).reshape(-1, len(matrix)), matrix)
    result = np.empty((*places, matrix.shape[1]), x.dtype)

    def multiply(block: Block) -> None:
        rows = np.ascontiguousarray(patches[block]).reshape(-1, len(matrix))
        np.matmul(rows, matrix, out=result[block].reshape(len(rows), -1))

    count = block_count(product_cost(math.prod(places), *matrix.shape, x.dtype))
    in_blocks(multiply, cut(places, max(count, math.ceil(patches.nbytes / _PATCH_BYTES))))
    return result


def _depthwise(x: Array, weights: Array, grid: Grid) -> Array:
    if weights.shape[-1] != x.shape[-1]:
        x = np.repeat(x, weights.shape[-1] // x.shape[-1], -1)
    # A run of neighbouring outputs gives NumPy a longer inner loop.
    longest = _RUN_BYTES // (x.shape[-1] * x.itemsize) if grid[-1].stride == 1 else 1
    run, rank = _largest_divisor(grid[-1].steps, longest), len(grid)
    patches = windows(x, grid, run)
    weights = weights.repeat(run, -2).reshape(*weights.shape[:-2], -1)
    places, window, channel = [*range(rank + 1)], [*range(rank + 1, 2 * rank + 1)], 2 * rank + 1
    result = np.empty((*patches.shape[: rank + 1], patches.shape[-1]), x.dtype)

    def multiply(block: Block) -> None:
        operands = patches[block], [*places, *window, channel], weights, [*window, channel]
        np.einsum(*operands, [*places, channel], out=result[block])

    in_blocks(multiply, cut(result.shape[:-1], block_count(patches.size * _DEPTHWISE_COST)))
    return result


@lru_cache(maxsize=1024)
def _largest_divisor(number: int, limit: int) -> int:
    return next((size for size in range(min(limit, number), 1, -1) if number % size == 0), 1)


def input_gradient(shape: Ints, weights: Array, gradient: Array, grid: Grid) -> Array:
    result = np.zeros(shape, gradient.dtype)
    if result.size and gradient.size:
        groups = shape[-1] // weights.shape[-2]
        for tap, outputs, inputs in taps(grid):
            covered = result[inputs]
            if groups == weights.shape[-1] == shape[-1]:  # each matrix would be one number
                covered += gradient[outputs] * weights[tap][0]
                continue
            products = product(
                _by_group(gradient[outputs], groups), _by_group(weights[tap], groups).mT
            )
            covered += products.swapaxes(0, 1).reshape(covered.shape)
    return result


def filter_gradient(x: Array, shape: Ints, gradient: Array, grid: Grid) -> Array:
    result = np.zeros(shape, gradient.dtype)
    if x.size and gradient.size:
        groups = x.shape[-1] // shape[-2]
        for tap, outputs, inputs in taps(grid):
            products = product(
                _by_group(x[inputs], groups).mT, _by_group(gradient[outputs], groups)
            )
            result[tap] = products.swapaxes(0, 1).reshape(shape[-2:])
    return result


def _by_group(x: Array, groups: int) -> Array:
    """One matrix per group, with a column for each of its channels."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)
