"""What the quantisation ops share."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact


def round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def range_shape(x: Fact, low: Fact, high: Fact, axis: int) -> Shape:
    """The shape of both ends of a range: a scalar, or one number per slice along `axis`."""
    if axis < -1:
        raise ShapeError(f"The axis must be -1, for none, or an axis of the input, not {axis}.")
    expected = () if axis == -1 else (x.dim(axis),)
    what = "The shapes of the range and of the input's channels"
    return shapes.merge(shapes.merge(expected, low.shape, what), high.shape, what)


def along(bound: Array, x: Array, axis: int) -> Array:
    """One end of a range, shaped to broadcast against `x`."""
    return bound if axis == -1 else bound.reshape(-1, *[1] * (x.ndim - axis - 1))


def side_scales(low: Array, high: Array, first: int, last: int) -> list[Array]:
    """The scales that would take `low` to the level `first`, and `high` to `last`."""
    return [
        np.where(level * end > 0, level / end, np.finfo(end.dtype).max)
        for level, end in ((float(first), low), (float(last), high))
    ]
