"""Ops that take the last axis of a tensor as a set or a sequence, as TF1's metrics do."""

import operator
from collections import defaultdict
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.indices import check_bounds, count_and_rank

Groups = dict[tuple[int, ...], list[Any]]  # the last axis, by the index along the others

_OPERATIONS = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}


def _sparse_groups(indices: Array, values: Array, shape: Array, must_be_sorted: bool) -> Groups:
    if len(shape) < 2:
        raise OpError(f"It needs rank 2 or more, but got shape {shape.tolist()}.")
    check_bounds(indices, shape)
    places = indices.tolist()
    if must_be_sorted and any(map(operator.ge, places, places[1:])):
        raise OpError("The sparse indices repeat or are out of order. Use SparseReorder.")
    groups: Groups = defaultdict(list)
    for place, value in zip(places, values.tolist(), strict=True):
        groups[tuple(place[:-1])].append(value)
    return groups


def _operand(parts: tuple[Array, ...], must_be_sorted: bool) -> tuple[Groups, tuple[int, ...]]:
    """The sets of a dense tensor or of a sparse one's three parts, and the shape of their grid."""
    if len(parts) == 3:
        return _sparse_groups(*parts, must_be_sorted), tuple(parts[2][:-1].tolist())
    (dense,) = parts
    return {place: dense[place].tolist() for place in np.ndindex(dense.shape[:-1])}, dense.shape[
        :-1
    ]


def operation_type(*parts: Fact, op: str) -> list[Shape]:
    first = 1 if op.startswith("Dense") else 3
    rank: Dim = None
    for operand in (parts[:first], parts[first:]):
        if len(operand) == 1:
            shapes.with_min_rank(operand[0].shape, 2, "A tensor of sets")
        found = operand[0].rank if len(operand) == 1 else count_and_rank(*operand)[1]
        rank = shapes.merge_dim(rank, found, "The ranks")
    return [(None, rank), (None,), (rank,)]


@op(
    "DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation",
    Category.SPARSE,
    rule=operation_type,
)
def operation(
    *parts: Array, op: str, set_operation: str, validate_indices: bool
) -> tuple[Array, Array, Array]:
    combine = _OPERATIONS.get(set_operation.lower())
    if combine is None:
        raise OpError(f"set_operation is {set_operation}, not one of {', '.join(_OPERATIONS)}.")
    first = 1 if op.startswith("Dense") else 3
    a, grid = _operand(parts[:first], validate_indices)
    b, other_grid = _operand(parts[first:], validate_indices)
    shapes.merge(grid, other_grid, "The shapes before the last axis")
    results = {
        place: sorted(combine(set(a.get(place, ())), set(b.get(place, ()))))
        for place in sorted({*a, *b})
    }
    indices = [(*place, column) for place, row in results.items() for column in range(len(row))]
    return (
        np.array(indices, np.int64).reshape(-1, len(grid) + 1),
        np.array([value for row in results.values() for value in row], object),
        np.array([*grid, max(map(len, results.values()), default=0)]),
    )


def _grid(indices: Fact, values: Fact, shape: Fact) -> Shape:
    count_and_rank(indices, values, shape)
    dims = shape.as_shape()
    return dims and dims[:-1]


@op("SetSize", Category.SPARSE, rule=_grid)
def size(indices: Array, values: Array, shape: Array, *, validate_indices: bool) -> Array:
    sizes = np.zeros(shape[:-1], np.int32)
    for place, group in _sparse_groups(indices, values, shape, validate_indices).items():
        sizes[place] = len(set(group))
    return sizes


def distance_type(*parts: Fact) -> Shape:
    a, b = _grid(*parts[:3]), _grid(*parts[3:])
    if a is None or b is None:
        return shapes.unknown(None if a is b else len(a or b or ()))
    shapes.merge_dim(len(a) + 1, len(b) + 1, "The ranks")
    return tuple(
        max(x, y) if isinstance(x, int) and isinstance(y, int) else x if x == y else None
        for x, y in zip(a, b, strict=True)
    )


def _levenshtein(a: list[Any], b: list[Any]) -> int:
    costs = list(range(len(b) + 1))
    for row, x in enumerate(a, 1):
        above, costs = costs, [row]
        for column, y in enumerate(b):
            costs.append(min(costs[-1] + 1, above[column + 1] + 1, above[column] + (x != y)))
    return costs[-1]


@op("EditDistance", Category.SPARSE, rule=distance_type)
def edit_distance(*parts: Array, normalize: bool) -> Array:
    guesses, truths = (_sparse_groups(i, v, s, False) for i, v, s in (parts[:3], parts[3:]))
    distances = np.zeros(np.maximum(parts[2], parts[5])[:-1], np.float32)
    for place in {*guesses, *truths}:
        distances[place] = _levenshtein(guesses[place], truths[place])
        if normalize:
            distances[place] /= len(truths[place])
    return distances
