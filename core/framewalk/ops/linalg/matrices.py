"""What the ops on batches of matrices share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.cancellation import check_cancelled
from framewalk.dtypes import Array
from framewalk.graph.types import Dim, Shape
from framewalk.ops.blas import scipy_module
from framewalk.ops.facts import Fact
from framewalk.ops.shapes import concat, merge_dim, with_min_rank


def split_matrix(x: Fact, what: str = "The input") -> tuple[Shape, Dim, Dim]:
    """The batch shape, and the numbers of rows and columns."""
    shape = with_min_rank(x.shape, 2, what)
    return (None, None, None) if shape is None else (shape[:-2], shape[-2], shape[-1])


def split_square(x: Fact) -> tuple[Shape, Dim]:
    batch, rows, columns = split_matrix(x, "The matrix")
    return batch, merge_dim(rows, columns, "The numbers of rows and columns of a square matrix")


def square_type(x: Fact) -> Shape:
    batch, order = split_square(x)
    return concat(batch, (order, order))


def adjoint_of(x: Array) -> Array:
    return x.mT.conj() if x.dtype.kind == "c" else x.mT


def each_matrix(function: Callable[..., Array], *inputs: Array) -> Array:
    """Apply a function of single matrices over batches. It returns the last input's shape."""
    batch = np.broadcast_shapes(*[x.shape[:-2] for x in inputs])
    batched = [np.broadcast_to(x, batch + x.shape[-2:]) for x in inputs]
    result = np.empty(batched[-1].shape, inputs[-1].dtype)
    if result.size:
        for index in np.ndindex(batch):
            check_cancelled()
            result[index] = function(*[x[index] for x in batched])
    return result


def scipy_linalg() -> Any:
    return scipy_module("linalg")
