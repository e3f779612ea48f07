"""Rules that follow arithmetic on partly known integers, such as [batch, 4] * [1, 2].

A symbol stands for a size, so it is never negative.
"""

from collections.abc import Callable

import numpy as np

from framewalk.graph.types import Dim, Shape
from framewalk.ops.facts import MAX_TRACKED_ELEMENTS, Fact
from framewalk.ops.registry import Rule
from framewalk.ops.shapes import add_dims, broadcast, elementwise, product

SIZE_DTYPES = ("int32", "int64")  # narrower integers wrap round too soon to be followed
_INT32 = range(-(2**31), 2**31)


def without_overflow(dim: Dim) -> Dim:
    """Forget a number that a kernel might wrap round, as Python's integers do not."""
    return None if isinstance(dim, int) and dim not in _INT32 else dim


def following(combine: Callable[[Dim, Dim], Dim]) -> Rule:
    """The rule of a broadcasting op that does `combine` to each pair of elements."""
    combine_all = np.frompyfunc(lambda a, b: without_overflow(combine(a, b)), 2, 1)

    @elementwise
    def rule(x: Fact, y: Fact) -> Shape | Fact:
        shape = broadcast(x.shape, y.shape)
        if (x.partial is None and y.partial is None) or x.dtype not in SIZE_DTYPES:
            return shape
        left, right = x.elements(), y.elements()
        if left is None or right is None or np.broadcast(left, right).size > MAX_TRACKED_ELEMENTS:
            return shape
        return Fact.of_elements(combine_all(left, right))

    return rule


@following
def add_type(a: Dim, b: Dim) -> Dim:
    return add_dims(a, b)


@following
def subtract_type(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):
        return a - b
    if b == 0:
        return a
    return 0 if a is not None and a == b else None


@following
def multiply_type(a: Dim, b: Dim) -> Dim:
    return product((a, b))


@following
def floor_divide_type(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int) and b != 0:
        return a // b
    return a if b == 1 else None


def _ordered(a: Dim, b: Dim) -> tuple[Dim, Dim]:
    """The lesser and the greater, or two unknowns."""
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b), max(a, b)
    for low, high in ((a, b), (b, a)):
        if isinstance(high, str) and (low == high or (isinstance(low, int) and low <= 0)):
            return low, high
    return None, None


@following
def minimum_type(a: Dim, b: Dim) -> Dim:
    return _ordered(a, b)[0]


@following
def maximum_type(a: Dim, b: Dim) -> Dim:
    return _ordered(a, b)[1]
