"""Reductions and scans along axes."""

import math
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops.facts import Fact
from framewalk.ops.maths.arithmetic import divide
from framewalk.ops.maths.precision import finite_range, widen
from framewalk.ops.maths.sizes import SIZE_DTYPES, without_overflow
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import normalise_axis, product, unknown, with_min_rank, with_rank

_MIN_SIZE_FOR_BLAS = 4096


def _distinct_axes(axes: tuple[int, ...], rank: int) -> set[int]:
    distinct = {normalise_axis(axis, rank) for axis in axes}
    if len(distinct) < len(axes):
        raise ShapeError(f"Axes {list(axes)} name the same axis twice, for rank {rank}.")
    return distinct


def reduction_type(x: Fact, axes: Fact, *, keep_dims: bool) -> Shape:
    if x.shape is None:
        return None
    listed = axes.as_ints()
    if listed is not None:
        reduced = _distinct_axes(listed, len(x.shape))
        if keep_dims:
            return tuple([1 if axis in reduced else dim for axis, dim in enumerate(x.shape)])
        return tuple([dim for axis, dim in enumerate(x.shape) if axis not in reduced])
    if keep_dims or not x.shape:
        return tuple([1 if dim == 1 else None for dim in x.shape])
    if axes.size is None:
        return None
    if axes.size > len(x.shape):
        raise ShapeError(f"Shape {format_shape(x.shape)} does not have {axes.size} axes to reduce.")
    return unknown(len(x.shape) - axes.size)


def _listed(axes: Array) -> tuple[int, ...]:
    return tuple(axes.ravel().tolist())


def _reduce(combine: np.ufunc, x: Array, axes: Array, keep_dims: bool, **start: Any) -> Array:
    x = widen(x)
    return combine.reduce(x, _listed(axes), x.dtype, keepdims=keep_dims, **start)


@op("Sum", Category.REDUCTION, rule=reduction_type)
def reduce_sum(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    x, listed = widen(x), _listed(axes)
    if x.size >= _MIN_SIZE_FOR_BLAS and x.dtype.kind == "f" and x.flags.c_contiguous and listed:
        first, *_, last = sorted([axis % x.ndim for axis in listed] * 2)
        before, after = x.shape[:first], x.shape[last + 1 :]
        if last - first + 1 == len(listed) and math.prod(after) > 1:
            # NumPy adds up inner axes one short row at a time; BLAS is several times faster.
            rows = x.reshape(math.prod(before), -1, math.prod(after))
            total = np.ones(rows.shape[1], x.dtype) @ rows
            return total.reshape(before + (1,) * (len(listed) * keep_dims) + after)
    return _reduce(np.add, x, axes, keep_dims)


@op("Mean", Category.REDUCTION, rule=reduction_type)
def reduce_mean(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    count = math.prod([x.shape[axis] for axis in _listed(axes)])
    if x.dtype == np.float16:  # both the sum and the count can overflow
        return reduce_sum(x, axes, keep_dims=keep_dims).astype(x.dtype) / np.float16(count)
    if x.dtype.kind not in "iu":
        return reduce_sum(x, axes, keep_dims=keep_dims) / count
    total = _reduce(np.add, x.astype(f"{x.dtype.kind}8"), axes, keep_dims)
    return divide(total, np.array(max(count, 1), total.dtype))


@op("EuclideanNorm", Category.REDUCTION, rule=reduction_type)
def euclidean_norm(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    if x.dtype == np.float16:  # the squares and their sum can overflow
        return np.sqrt(reduce_sum(x * x, axes, keep_dims=keep_dims).astype(x.dtype))
    x = widen(x)
    total = reduce_sum((x * x.conj()).real, axes, keep_dims=keep_dims)
    return np.sqrt(total, dtype=np.float64)


def prod_type(x: Fact, axes: Fact, *, keep_dims: bool) -> Shape | Fact:
    """Follows the product of a partly known vector of sizes."""
    shape = reduction_type(x, axes, keep_dims=keep_dims)
    if x.partial is None or x.dtype not in SIZE_DTYPES or shape not in ((), (1,)):
        return shape
    return Fact.of_elements(np.full(shape, without_overflow(product(x.partial.flat)), object))


@op("Prod", Category.REDUCTION, rule=prod_type)
def reduce_prod(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    return _reduce(np.multiply, x, axes, keep_dims)


@op("Max", Category.REDUCTION, rule=reduction_type)
def reduce_max(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    lowest = finite_range(x)[0] if x.dtype.kind in "iu" else -np.inf
    return _reduce(np.maximum, x, axes, keep_dims, initial=lowest)


@op("Min", Category.REDUCTION, rule=reduction_type)
def reduce_min(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    highest = finite_range(x)[1] if x.dtype.kind in "iu" else np.inf
    return _reduce(np.minimum, x, axes, keep_dims, initial=highest)


@op("All", Category.REDUCTION, rule=reduction_type)
def reduce_all(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    return _reduce(np.logical_and, x, axes, keep_dims)


@op("Any", Category.REDUCTION, rule=reduction_type)
def reduce_any(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    return _reduce(np.logical_or, x, axes, keep_dims)


def arg_extreme_type(x: Fact, axis: Fact) -> Shape:
    with_rank(axis.shape, 0, "The axis")
    with_min_rank(x.shape, 1)
    return reduction_type(x, Fact((), value=axis.value), keep_dims=False)


@op("ArgMax ArgMin", Category.REDUCTION, rule=arg_extreme_type)
def arg_extreme(x: Array, axis: Array, *, op: str) -> Array:
    """NaN never wins, whereas in NumPy it always does."""
    if x.shape[axis] == 0:
        raise OpError(f"Axis {axis} of shape {format_shape(x.shape)} is empty, so has no extreme.")
    if x.dtype.kind not in "biu":
        lowest, highest = finite_range(x)
        x = np.fmax(widen(x), lowest) if op == "ArgMax" else np.fmin(widen(x), highest)
    return x.argmax(int(axis)) if op == "ArgMax" else x.argmin(int(axis))


def scan_type(x: Fact, axis: Fact) -> Shape:
    with_rank(axis.shape, 0, "The axis")
    index = axis.as_int()
    if index is not None:
        x.dim(index)
    return x.shape


_SCANS: dict[str, np.ufunc] = {
    "Cumsum": np.add,
    "Cumprod": np.multiply,
    "CumulativeLogsumexp": np.logaddexp,
}


@op(" ".join(_SCANS), Category.REDUCTION, rule=scan_type)
def scan(x: Array, axis: Array, *, op: str, exclusive: bool, reverse: bool) -> Array:
    """Each step is rounded to the dtype, so a float16 sum of ones stops at 2048."""
    combine, step = _SCANS[op], -1 if reverse else 1
    terms = x.swapaxes(int(axis), 0)[::step]
    result = np.empty_like(terms)
    if exclusive:
        result[:1] = float(combine.identity)
        combine.accumulate(terms[:-1], 0, terms.dtype, result[1:])
    else:
        combine.accumulate(terms, 0, terms.dtype, result)
    return result[::step].swapaxes(int(axis), 0)
