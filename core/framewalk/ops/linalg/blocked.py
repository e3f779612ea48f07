"""The matrix product that the other products and the convolutions share."""

import math
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.pool import MIN_SHARED_COST, Block, block_count, cut, in_blocks

_COSTS = {"f": 1, "d": 2, "F": 4, "D": 8}  # of a multiply-add, by NumPy's letter for the dtype
_COST_WITHOUT_BLAS = 64
_THINNEST = 4  # a product with a vector waits for memory, and takes as long as one this wide


def product_cost(rows: int, inner: int, columns: int, dtype: np.dtype[Any]) -> int:
    each = _COSTS.get(dtype.char, _COST_WITHOUT_BLAS)
    return max(rows, _THINNEST) * inner * max(columns, _THINNEST) * each


def product(a: Array, b: Array) -> Array:
    """`a @ b` for matrices or batches of them, in blocks if it is large."""
    if a.size * b.size * _COST_WITHOUT_BLAS < MIN_SHARED_COST:
        return a @ b
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    batch = a.shape[:-2]
    if batch != b.shape[:-2]:
        batch = np.broadcast_shapes(batch, b.shape[:-2])
        a, b = (np.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
    count = block_count(math.prod(batch) * product_cost(rows, inner, columns, a.dtype))
    if count == 1:
        return a @ b
    result = np.empty((*batch, rows, columns), np.result_type(a, b))

    def multiply(block: Block) -> None:
        np.matmul(a[block[:-1]], b[(*block[:-2], slice(None), block[-1])], out=result[block])

    in_blocks(multiply, cut(result.shape, count, evenly=2))
    return result
