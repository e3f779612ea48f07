"""A ragged or sparse tensor, which a graph takes as several plain ones, from nested lists."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import UsageError
from framewalk.formats import fitting
from framewalk.graph.types import Shape, TensorType, format_shape
from framewalk.limits import MAX_RANK

RAGGED, SPARSE = "ragged", "sparse"


class Composite(NamedTuple):
    """The tensors of a ragged one are its values and then its row splits, outermost first.

    Those of a sparse one are its indices, values and dense shape.
    """

    kind: str
    parts: tuple[str, ...]
    shape: Shape = None  # of the whole
    name: str = ""  # if it has one besides that of its first part

    @property
    def values(self) -> str:
        return self.parts[self.kind == SPARSE]


def depth_of(nested: Any) -> int:
    depth, level = 0, [nested]
    while depth <= MAX_RANK and (lists := [it for it in level if _is_list(it)]):
        depth, level = depth + 1, [item for row in lists for item in row]
    return depth


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def split(nested: Any, whole: Composite, types: Sequence[TensorType]) -> list[Array]:
    """The value of each part. `types` are the parts'."""
    if whole.kind == RAGGED:
        lengths, items = _levels(nested, len(types), whole)
        values = fitting.from_nested([_plain(it) for it in items], types[0].dtype)
        if not items and types[0].shape:
            values = values.reshape(
                0, *(it if isinstance(it, int) else 0 for it in types[0].shape[1:])
            )
        splits = [[0, *accumulate(level)] for level in lengths[1:]]
        arrays = [values, *(fitting.from_items(it, types[1].dtype) for it in splits)]
    else:
        arrays = _sparse(nested, whole, types)
    return [fitting.check_shape(*pair) for pair in zip(arrays, types, strict=True)]


def _plain(item: Any) -> Any:
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else item


def _levels(nested: Any, rank: int, whole: Composite) -> tuple[list[list[int]], list[Any]]:
    """The length of each list at each of `rank` depths, and the items below those."""
    if rank > MAX_RANK:
        raise UsageError(f"The lists nest more than {MAX_RANK} deep. Remove some brackets.")
    lengths, level = [], [nested]
    for axis in range(rank):
        if not all(map(_is_list, level)):
            example = (
                "[" * (rank - 2) + ("[[1, 2], [3]]" if rank > 1 else "[1, 2]") + "]" * (rank - 2)
            )
            raise UsageError(
                f"This {whole.kind} input takes lists {rank} deep. Write it like {example}."
            )
        lengths.append([len(row) for row in level])
        level = [item for row in level for item in row]
        size = whole.shape[axis] if whole.shape and axis < len(whole.shape) else None
        for length in lengths[-1] if isinstance(size, int) else ():
            if length != size and (whole.kind == RAGGED or length > size):  # type: ignore[operator]
                raise UsageError(
                    f"A list on axis {axis} has length {length}, but the input takes "
                    f"{format_shape(whole.shape)}. Correct it."
                )
    return lengths, level


def _sparse(nested: Any, whole: Composite, types: Sequence[TensorType]) -> list[Array]:
    """Every listed value is stored, since a 0 may be an id. None leaves a gap."""
    stated = (len(whole.shape or ()), *(types[0].shape or ())[1:], *(types[2].shape or ()))
    rank = next((it for it in stated if it and isinstance(it, int)), depth_of(nested) or 1)
    lengths, items = _levels(nested, rank, whole)
    places: list[tuple[int, ...]] = [()]
    for level in lengths:
        places = [(*at, i) for at, length in zip(places, level, strict=True) for i in range(length)]
    kept = [i for i, item in enumerate(items) if item is not None]
    sizes = [
        size if isinstance(size, int) else max(level, default=0)
        for size, level in zip(whole.shape or [None] * rank, lengths, strict=True)
    ]
    if any(_is_list(items[i]) for i in kept):
        raise UsageError(f"This sparse input takes lists {rank} deep. Remove some brackets.")
    return [
        np.array([places[i] for i in kept], np.int64).reshape(-1, rank),
        fitting.from_items([_plain(items[i]) for i in kept], types[1].dtype),
        np.array(sizes, np.int64),
    ]
