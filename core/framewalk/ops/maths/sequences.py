"""Evenly spaced numbers."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import with_rank


def _range_length(start: Array, limit: Array, delta: Array) -> int:
    first, end, step = start.item(), limit.item(), delta.item()
    if step == 0 or (first > end if step > 0 else first < end):
        raise ShapeError(f"A range cannot get from {first} to {end} in steps of {step}.")
    if start.dtype.kind in "iu":
        return -((first - end) // step)
    with np.errstate(all="ignore"):
        length = np.ceil(np.abs((limit - start) / delta))  # rounded as the dtype rounds
    if not np.isfinite(length):
        raise ShapeError(f"A range from {first} to {end} in steps of {step} has no end.")
    return int(length.item())


def range_type(start: Fact, limit: Fact, delta: Fact) -> Shape:
    for bound in (start, limit, delta):
        if bound.size not in (1, None) or (bound.rank or 0) > 1:
            with_rank(bound.shape, 0, "Each of start, limit and delta")
    if start.value is not None and limit.value is not None and delta.value is not None:
        return (_range_length(start.value, limit.value, delta.value),)
    if limit.partial is not None and start.as_dim() == 0 and delta.as_dim() == 1:
        return limit.as_shape()
    return (None,)


@op("Range", Category.MATH, rule=range_type)
def number_range(start: Array, limit: Array, delta: Array) -> Array:
    length = _range_length(start, limit, delta)
    check_tensor_size((length,), start.itemsize)  # the rule is not shown floats inside vectors
    steps = np.arange(length, dtype=widen(start).dtype)
    return start + steps.astype(start.dtype, copy=False) * delta


def linspace_type(start: Fact, stop: Fact, count: Fact) -> Shape:
    for scalar in (start, stop, count):
        with_rank(scalar.shape, 0, "Each of start, stop and num")
    length = count.as_dim()
    if isinstance(length, int) and length <= 0:
        raise ShapeError(f"The number of points must be positive, but is {length}.")
    return (length,)


@op("LinSpace", Category.MATH, rule=linspace_type)
def linspace(start: Array, stop: Array, count: Array) -> Array:
    start, stop = widen(start), widen(stop)
    points = start + (stop - start) / (int(count) - 1) * np.arange(int(count), dtype=start.dtype)
    points[-1] = stop
    points[0] = start
    return points
