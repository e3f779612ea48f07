"""Variant tensors that have axes, as map_fn makes of ragged rows and vectorized_map of lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import format_shape
from framewalk.ops.values import Value, Variant


@dataclass(frozen=True, eq=False, repr=False)
class Variants(Variant):
    """Not an array of objects, since that is how strings are held."""

    items: tuple[Variant, ...] = ()  # in row-major order
    shape: tuple[int, ...] = (0,)

    def __repr__(self) -> str:
        return f"variant tensor of shape {format_shape(self.shape)}"

    def zeros_like(self) -> Variant:
        return packed((item.zeros_like() for item in self.items), self.shape)

    def add(self, other: Variant) -> Variant:
        if other.shape != self.shape:
            return super().add(other)
        return packed(
            (a.add(b) for a, b in zip(self.items, items_of(other), strict=True)), self.shape
        )


def packed(items: Iterable[Variant], shape: tuple[int, ...]) -> Variant:
    return Variants(tuple(items), shape) if shape else next(iter(items))


def items_of(tensor: Value) -> tuple[Variant, ...]:
    if not isinstance(tensor, Variant):
        raise OpError(f"It needs a variant tensor, but got {tensor}.")
    return tensor.items if isinstance(tensor, Variants) else (tensor,)


def numbered(tensor: Value, pool: list[Variant]) -> Array:
    """Add the tensor's items to `pool`, and give their places, for an array kernel to move."""
    start = len(pool)
    pool += items_of(tensor)
    return np.arange(start, len(pool)).reshape(tensor.shape)


def picked(places: Array, pool: Sequence[Variant]) -> Variant:
    return packed((pool[place] for place in np.ravel(places)), np.shape(places))
