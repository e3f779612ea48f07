"""The largest elements along the last axis."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op


def _top_type(x: Fact, *, k: Dim) -> list[Shape]:
    shape = shapes.with_min_rank(x.shape, 1)
    length = x.dim(-1)
    if isinstance(k, int) and (k < 0 or (isinstance(length, int) and k > length)):
        raise ShapeError(f"k is {k}, but must be from 0 to the size of the last axis, {length}.")
    return [None if shape is None else (*shape[:-1], k)] * 2


@op("TopK", Category.NN, rule=_top_type, ignores=("sorted",))
def top(x: Array, *, k: int) -> tuple[Array, Array]:
    # A stable sort of the reversed rows, read backwards, puts the first of equals first.
    order = np.argsort(widen(x)[..., ::-1], kind="stable")[..., ::-1]
    indices = x.shape[-1] - 1 - order[..., :k]
    return np.take_along_axis(x, indices, -1), indices


def _dynamic_top_type(x: Fact, k: Fact) -> list[Shape]:
    shapes.with_rank(k.shape, 0, "k")
    return _top_type(x, k=k.as_dim())


@op("TopKV2", Category.NN, rule=_dynamic_top_type, ignores=("sorted",))
def dynamic_top(x: Array, k: Array) -> tuple[Array, Array]:
    return top(x, k=int(k))


def _in_top_type(predictions: Fact, targets: Fact, k: Fact | None = None) -> Shape:
    rows, _ = shapes.with_rank(predictions.shape, 2, "The tensor of predictions")
    (count,) = shapes.with_rank(targets.shape, 1, "The tensor of targets")
    if k is not None:
        shapes.with_rank(k.shape, 0, "k")
    return (shapes.merge_dim(rows, count, "The batch sizes of the predictions and the targets"),)


@op("InTopK", Category.NN, rule=_in_top_type)
def in_top(predictions: Array, targets: Array, *, k: int) -> Array:
    """False for a target that is out of range, and for a row that is not all finite."""
    result = (targets >= 0) & (targets < predictions.shape[1]) & np.isfinite(predictions).all(1)
    rows = predictions[result]
    result[result] = (rows > np.take_along_axis(rows, targets[result, None], 1)).sum(1) < k
    return result


@op("InTopKV2", Category.NN, rule=_in_top_type)
def dynamic_in_top(predictions: Array, targets: Array, k: Array) -> Array:
    return in_top(predictions, targets, k=int(k))


def _nth_type(x: Fact, n: Fact) -> Shape:
    shapes.with_rank(n.shape, 0, "n")
    shape = shapes.with_min_rank(x.shape, 1)
    index, length = n.as_int(), x.dim(-1)
    if index is not None and (index < 0 or (isinstance(length, int) and index >= length)):
        raise ShapeError(f"n is {index}, which is outside the last axis, of size {length}.")
    return None if shape is None else shape[:-1]


@op("NthElement", Category.NN, rule=_nth_type)
def nth_element(x: Array, n: Array, *, reverse: bool) -> Array:
    index = x.shape[-1] - 1 - int(n) if reverse else int(n)
    return np.partition(widen(x), index)[..., index]
