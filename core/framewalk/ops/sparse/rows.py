"""Row splits: the offsets at which each row of a ragged tensor starts, and the last one ends."""

from collections.abc import Sequence, Sized
from itertools import pairwise
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.limits import check_tensor_size


def lengths_of(rows: Sequence[Sized]) -> Array:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def splits_from(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def check_splits(splits: Array, count: int) -> None:
    """Refuse splits that do not cut `count` things into rows."""
    if not splits.size or splits[0] != 0 or splits[-1] != count or (splits[1:] < splits[:-1]).any():
        listed = np.array2string(splits, threshold=10)
        raise OpError(f"Row splits must rise from 0 to {count}, but are {listed}.")


def split_rows(values: Array, splits: Array) -> list[list[Any]]:
    check_splits(splits, len(values))
    items = values.tolist()
    return [items[start:end] for start, end in pairwise(splits.tolist())]


def positions(lengths: Array) -> tuple[Array, Array]:
    """The row and the column of every element."""
    check_tensor_size((sum(lengths.tolist()),), 8)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - splits_from(lengths)[rows]


def sparse_layout(count: int, nested_lengths: Sequence[Array]) -> tuple[Array, Array]:
    """The indices and dense shape of `count` nested rows, given their lengths at each depth."""
    indices = np.arange(count)[:, None]
    for lengths in nested_lengths:
        rows, columns = positions(lengths)
        indices = np.column_stack([indices[rows], columns])
    return indices, np.array([count, *[lengths.max(initial=0) for lengths in nested_lengths]])
