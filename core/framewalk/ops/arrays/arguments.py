"""Reading the axes, sizes and indices that array ops take as inputs."""

from collections.abc import Iterable
from typing import Any

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.limits import MAX_OUTPUTS
from framewalk.ops import shapes
from framewalk.ops.facts import Fact


def vector(fact: Fact, what: str, length: Dim = None) -> tuple[Dim, ...] | None:
    """The elements of a vector as far as they are known; None if even their number is not."""
    (actual,) = shapes.with_rank(fact.shape, 1, what)
    if isinstance(actual, int) and isinstance(length, int) and actual != length:
        raise ShapeError(f"{what} must have length {length}, but has length {actual}.")
    dims = fact.as_dims()
    if dims is None and isinstance(length, int) and length <= MAX_OUTPUTS:
        return (None,) * length
    return dims


def requested_shape(shape: Fact, *_: Fact) -> Shape:
    shapes.with_rank(shape.shape, 1, "The shape")
    return shape.as_shape()


def scalar_or_vector(fact: Fact, what: str) -> Fact:
    """Old graphs give a scalar where a vector of one element is meant."""
    if fact.shape is not None and len(fact.shape) > 1:
        raise ShapeError(f"{what} must be a vector, but has shape {format_shape(fact.shape)}.")
    return fact


def check_not_negative(dims: Iterable[Dim], what: str) -> None:
    for dim in dims:
        if isinstance(dim, int) and dim < 0:
            raise ShapeError(f"{what} cannot be negative, but one is {dim}.")


def check_indices(indices: Array, limit: int, what: str = "indices") -> None:
    """Refuse indices outside [0, limit), naming the first."""
    if indices.size == 1 and 0 <= indices.item() < limit:  # a loop's counter: spare two reductions
        return
    if indices.size and (indices.min() < 0 or int(indices.max()) >= limit):
        position = first_position((indices < 0) | (indices >= limit))
        name = f"{what}{list(position)}" if position else what
        raise OpError(f"{name} = {indices[position]} is not in [0, {limit}).")


def first_position(mask: Array) -> tuple[int, ...]:
    return tuple([int(axis[0]) for axis in mask[None].nonzero()[1:]])


def replace_axis(shape: tuple[Dim, ...], axis: int, *dims: Dim) -> tuple[Dim, ...]:
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def merge_all(facts: Iterable[Fact], what: str) -> Shape:
    merged: Shape = None
    for fact in facts:
        merged = shapes.merge(merged, fact.shape, what)
    return merged


def after_prefix(shape: Shape, prefix: Shape, what: str, prefix_name: str) -> Shape:
    """What is left of a shape that must start with another."""
    if shape is None or prefix is None:
        return None
    if not shapes.compatible(shape[: len(prefix)], prefix):
        raise ShapeError(
            f"The shape of {what} must start with that of {prefix_name}, but they are "
            f"{format_shape(shape)} and {format_shape(prefix)}."
        )
    return shape[len(prefix) :]


def divide_exactly(dim: Dim, divisor: Dim, what: str) -> Dim:
    if divisor == 1 or dim == 0:
        return dim
    if not isinstance(dim, int) or not isinstance(divisor, int):
        return None
    if dim % divisor:
        raise ShapeError(f"{what} is {dim}, which does not divide by {divisor}.")
    return dim // divisor


def subtract(dim: Dim, amount: Dim) -> Dim:
    if isinstance(dim, int) and isinstance(amount, int):
        return dim - amount
    return dim if amount == 0 else None


def view_of(x: Array, *index: Any) -> Array:
    """Basic indexing that gives an array even for one element, where NumPy gives a bare scalar."""
    return x[(*index, ...)]


def zeros_as(x: Array, shape: tuple[int, ...]) -> Array:
    """Zeros, or empty strings, with the dtype of `x`."""
    return dtypes.zeros(shape, dtypes.name_of(x.dtype))
