"""Feature crosses: for each example, every way of taking one value from each column."""

import math
from collections import Counter
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.indices import check_bounds, count_and_rank
from framewalk.ops.sparse.rows import sparse_layout, split_rows, splits_from
from framewalk.ops.strings import farmhash
from framewalk.ops.strings.elements import vector
from framewalk.ops.strings.hashing import combine_fingerprints

Combine = Callable[[tuple[Any, ...]], Any]  # from one feature of each column to their cross


def cross_type(
    indices: list[Fact], values: list[Fact], sizes: list[Fact], dense: list[Fact], *_: Fact
) -> list[Shape]:
    for column in zip(indices, values, sizes, strict=True):
        shapes.merge_dim(count_and_rank(*column)[1], 2, "The rank of a sparse column and 2")
    for matrix in dense:
        shapes.with_rank(matrix.shape, 2, "A dense column")
    return [(None, 2), (None,), (2,)]


def _sparse_rows(indices: Array, values: Array, shape: Array) -> list[list[Any]]:
    check_bounds(indices[:, :1], shape[:1])
    check_tensor_size((shape[0],), 64)
    if (np.diff(indices[:, 0]) < 0).any():
        raise OpError("A sparse column is out of order. Sort its indices with SparseReorder.")
    return split_rows(values, np.searchsorted(indices[:, 0], np.arange(shape[0] + 1)))


def _crosses(columns: list[list[list[Any]]], combine: Combine) -> tuple[Array, Array]:
    """All the crosses, and how many each example has."""
    if len(set(map(len, columns))) > 1:
        raise OpError(f"The columns must have one batch size, not {list(map(len, columns))}.")
    examples = list(zip(*columns, strict=True))
    counts = [math.prod(map(len, example)) for example in examples]
    check_tensor_size((sum(counts), len(columns)), 8)
    crosses = (combine(choice) for example in examples for choice in product(*example))
    return vector(crosses), np.array(counts, np.int64)


def _cross(
    sparse: tuple[list[Array], list[Array], list[Array]], dense: list[Array], combine: Combine
) -> tuple[Array, Array, Array]:
    columns = [*map(_sparse_rows, *sparse), *[matrix.tolist() for matrix in dense]]
    crosses, counts = _crosses(columns, combine)
    indices, shape = sparse_layout(len(counts), [counts])
    return indices, crosses, shape


def _as_text(feature: bytes | int) -> bytes:
    return feature if isinstance(feature, bytes) else b"%d" % feature


def _as_fingerprint(feature: bytes | int) -> int:
    return farmhash.fingerprint64(feature) if isinstance(feature, bytes) else feature % 2**64


def _joiner(separator: bytes) -> Combine:
    return lambda choice: separator.join(map(_as_text, choice))


def _hasher(key: int, buckets: int) -> Combine:
    def bucket(choice: tuple[bytes | int, ...]) -> int:
        combined = reduce(combine_fingerprints, map(_as_fingerprint, choice), key % 2**64)
        return combined % (buckets or 2**63 - 1)

    return bucket


@op("SparseCross", Category.SPARSE, rule=cross_type)
def cross(
    indices: list[Array],
    values: list[Array],
    sizes: list[Array],
    dense: list[Array],
    *,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_type: str,
) -> tuple[Array, Array, Array]:
    if hashed_output != (out_type == "int64"):
        raise OpError(f"With hashed_output={hashed_output}, out_type cannot be {out_type}.")
    combine = _hasher(hash_key, num_buckets) if hashed_output else _joiner(b"_X_")
    return _cross((indices, values, sizes), dense, combine)


@op("SparseCrossV2", Category.SPARSE, rule=cross_type)
def cross_v2(
    indices: list[Array], values: list[Array], sizes: list[Array], dense: list[Array], sep: Array
) -> tuple[Array, Array, Array]:
    shapes.with_rank(sep.shape, 0, "The separator")
    return _cross((indices, values, sizes), dense, _joiner(sep.item()))


def ragged_cross_type(
    _values: list[Fact], splits: list[Fact], *sparse_and_dense: list[Fact]
) -> list[Shape]:
    indices, values, sizes, dense = sparse_and_dense
    cross_type(indices, values, sizes, dense)
    counts = [*[it.dim(0) for it in splits], *[shapes.add_dims(it.dim(0), 1) for it in dense]]
    return [(None,), (reduce(shapes.merge_dim, counts, None),)]


@op("RaggedCross", Category.SPARSE, rule=ragged_cross_type)
def ragged_cross(
    ragged_values: list[Array],
    splits: list[Array],
    indices: list[Array],
    values: list[Array],
    sizes: list[Array],
    dense: list[Array],
    *,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
) -> tuple[Array, Array]:
    columns = {
        "R": map(split_rows, ragged_values, splits),
        "S": map(_sparse_rows, indices, values, sizes),
        "D": (matrix.tolist() for matrix in dense),
    }
    if Counter(input_order) != Counter(R=len(splits), S=len(indices), D=len(dense)):
        raise OpError(f"input_order is {input_order}, which does not list its inputs.")
    combine = _hasher(hash_key, num_buckets) if hashed_output else _joiner(b"_X_")
    crosses, counts = _crosses([next(columns[kind]) for kind in input_order], combine)
    return crosses, splits_from(counts)
