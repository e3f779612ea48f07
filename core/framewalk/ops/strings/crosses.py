"""Feature crosses: for each example, every way of taking one value from each column."""

import math
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any

import farmhash
import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.indices import check_bounds, count_and_rank
from framewalk.ops.sparse.rows import sparse_layout, split_rows
from framewalk.ops.strings.elements import each, vector
from framewalk.ops.strings.hashing import combine_fingerprints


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


def _cross(
    sparse: tuple[list[Array], list[Array], list[Array]],
    dense: list[Array],
    convert: Callable[[Any], Any],
    combine: Callable[[tuple[Any, ...]], Any],
) -> tuple[Array, Array, Array]:
    columns = [
        _sparse_rows(indices, each(convert, values), shape)
        for indices, values, shape in zip(*sparse, strict=True)
    ] + [each(convert, matrix).tolist() for matrix in dense]
    if len(set(map(len, columns))) > 1:
        raise OpError(f"The columns must have one batch size, not {list(map(len, columns))}.")
    examples = list(zip(*columns, strict=True))
    counts = [math.prod(map(len, example)) for example in examples]
    check_tensor_size((sum(counts), len(columns)), 8)
    indices, shape = sparse_layout(len(examples), [np.array(counts, np.int64)])
    crosses = (combine(choice) for example in examples for choice in product(*example))
    return indices, vector(crosses), shape


def _as_text(feature: bytes | int) -> bytes:
    return feature if isinstance(feature, bytes) else b"%d" % feature


def _as_fingerprint(feature: bytes | int) -> int:
    return farmhash.fingerprint64(feature) if isinstance(feature, bytes) else feature % 2**64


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
    if not hashed_output:
        return _cross((indices, values, sizes), dense, _as_text, b"_X_".join)

    def bucket(choice: tuple[int, ...]) -> int:
        return reduce(combine_fingerprints, choice, hash_key % 2**64) % (num_buckets or 2**63 - 1)

    return _cross((indices, values, sizes), dense, _as_fingerprint, bucket)


@op("SparseCrossV2", Category.SPARSE, rule=cross_type)
def cross_v2(
    indices: list[Array], values: list[Array], sizes: list[Array], dense: list[Array], sep: Array
) -> tuple[Array, Array, Array]:
    shapes.with_rank(sep.shape, 0, "The separator")
    return _cross((indices, values, sizes), dense, _as_text, sep.item().join)
