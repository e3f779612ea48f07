"""What a type rule knows of a tensor."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape

MAX_TRACKED_ELEMENTS = 1024  # values of larger tensors are not followed


@dataclass(slots=True, eq=False)
class Fact:
    """True of a tensor in every run. Never changed once it has been handed on.

    A rule may leave `dtype` out, since the op's signature gives it.
    """

    shape: Shape = None
    dtype: str | None = None
    value: Array | None = None  # when every element is known
    partial: Array | None = None  # else, for small integer tensors: an object array of `Dim`
    content: Any = None  # for a resource or variant: what is known of the things inside

    @classmethod
    def of(cls, value: Array) -> "Fact":
        return cls(value.shape, dtypes.name_of(value.dtype), value)

    @classmethod
    def of_elements(cls, elements: Any) -> "Fact":
        """An integer tensor from a `Dim`, or from nested sequences or an object array of them."""
        partial = np.array(elements, object)
        if all(isinstance(element, int) for element in partial.flat):
            return cls(partial.shape, value=partial.astype(np.int64))
        return cls(partial.shape, partial=partial)

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def size(self) -> int | None:
        if self.shape is None:
            return None
        known = [dim for dim in self.shape if isinstance(dim, int)]
        return math.prod(known) if len(known) == len(self.shape) else None

    def dim(self, axis: int) -> Dim:
        if self.shape is None:
            return None
        if not -len(self.shape) <= axis < len(self.shape):
            raise ShapeError(f"Shape {format_shape(self.shape)} has no axis {axis}.")
        return self.shape[axis]

    def elements(self) -> Array | None:
        """An integer tensor as an object array of `Dim`; None if large or of unknown shape."""
        if self.partial is not None:
            return self.partial
        if self.size is None or self.size > MAX_TRACKED_ELEMENTS:
            return None
        if self.value is not None:
            return self.value.astype(object)
        return np.full(self.shape, None, object)  # type: ignore[arg-type]

    def as_dims(self) -> tuple[Dim, ...] | None:
        """The elements in a flat tuple, as far as they are known. Negative ones stay negative."""
        elements = self.elements()
        return None if elements is None else tuple(elements.flat)

    def as_dim(self) -> Dim:
        """The only element, as far as it is known."""
        if self.size not in (1, None):
            raise ShapeError(f"Expected one number, but got shape {format_shape(self.shape)}.")
        dims = self.as_dims()
        return dims[0] if dims else None

    def as_int(self) -> int | None:
        dim = self.as_dim()
        return dim if isinstance(dim, int) else None

    def as_ints(self) -> tuple[int, ...] | None:
        """The elements in a flat tuple, if all are known."""
        if self.value is not None:
            return tuple(self.value.ravel().tolist())
        return () if self.size == 0 else None

    def as_shape(self) -> Shape:
        """The shape that this vector of sizes describes."""
        dims = self.as_dims()
        if dims is not None and any(isinstance(dim, int) and dim < 0 for dim in dims):
            raise ShapeError(f"A shape cannot have a negative size, but got {format_shape(dims)}.")
        return dims
