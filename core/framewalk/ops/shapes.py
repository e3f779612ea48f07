"""Arithmetic on partly known shapes, and the type rules that many ops share.

A symbol is one size that holds for a whole run. It may be 0 or 1, and two symbols may be equal.
"""

from collections.abc import Callable, Iterable
from itertools import zip_longest
from typing import Any, TypeVar

from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops.facts import Fact

_R = TypeVar("_R", bound=Callable[..., Any])
BROADCASTING_RULES: set[Callable[..., Any]] = set()  # filled by `elementwise`


def unknown(rank: int | None) -> Shape:
    return None if rank is None else (None,) * rank


def known(shape: Shape) -> tuple[int, ...] | None:
    """The shape, if every size in it is a number."""
    if shape is None:
        return None
    sizes = tuple([dim for dim in shape if isinstance(dim, int)])
    return sizes if len(sizes) == len(shape) else None


def with_rank(shape: Shape, rank: int, what: str = "The input") -> tuple[Dim, ...]:
    if shape is None:
        return (None,) * rank
    if len(shape) != rank:
        raise ShapeError(f"{what} must have rank {rank}, but has shape {format_shape(shape)}.")
    return shape


def with_min_rank(shape: Shape, rank: int, what: str = "The input") -> Shape:
    if shape is not None and len(shape) < rank:
        raise ShapeError(f"{what} needs rank {rank} or more, but has shape {format_shape(shape)}.")
    return shape


def normalise_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"Axis {axis} is out of range for rank {rank}.")
    return int(axis) % rank


def merge_dim(a: Dim, b: Dim, what: str = "Sizes") -> Dim:
    """The size of two axes that must be equal."""
    if isinstance(a, int) and isinstance(b, int) and a != b:
        raise ShapeError(f"{what} must be equal, but are {a} and {b}.")
    return b if a is None or isinstance(b, int) else a


def compatible(a: Shape, b: Shape) -> bool:
    if a is None or b is None or a == b:
        return True
    return len(a) == len(b) and not any(
        isinstance(x, int) and isinstance(y, int) and x != y for x, y in zip(a, b, strict=True)
    )


def merge(a: Shape, b: Shape, what: str = "Shapes") -> Shape:
    """The shape of two tensors that must have the same one."""
    if a is None or b is None or a == b:
        return b if a is None else a
    if not compatible(a, b):
        raise ShapeError(f"{what} must be equal, but are {format_shape(a)} and {format_shape(b)}.")
    return tuple(map(merge_dim, a, b))


def join(a: Shape, b: Shape) -> Shape:
    """The shape of a tensor that may be either of two."""
    if a is None or b is None or len(a) != len(b):
        return None
    return a if a == b else tuple([x if x == y else None for x, y in zip(a, b, strict=True)])


def broadcast(a: Shape, b: Shape) -> Shape:
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    dims: list[Dim] = []
    for x, y in zip_longest(reversed(a), reversed(b), fillvalue=1):
        if x == 1 or y == 1 or x == y:
            dims.append(y if x == 1 else x)
        elif isinstance(x, int) and isinstance(y, int):
            raise ShapeError(f"Shapes {format_shape(a)} and {format_shape(b)} do not broadcast.")
        else:
            dims.append(x if isinstance(x, int) else y if isinstance(y, int) else None)
    return tuple(reversed(dims))


def concat(*parts: Shape) -> Shape:
    """The axes of each part in turn."""
    return None if None in parts else tuple([dim for part in parts for dim in part or ()])


def add_dims(*dims: Dim) -> Dim:
    terms = [dim for dim in dims if dim != 0]
    if len(terms) == 1:
        return terms[0]
    numbers = [dim for dim in terms if isinstance(dim, int)]
    return sum(numbers) if len(numbers) == len(terms) else None


def product(dims: Iterable[Dim] | None) -> Dim:
    if dims is None:
        return None
    number, others = 1, []
    for dim in dims:
        if isinstance(dim, int):
            number *= dim
        else:
            others.append(dim)
    if number == 0 or not others:
        return number
    return others[0] if number == 1 and len(others) == 1 else None


def elementwise(rule: _R) -> _R:
    """Mark a rule that checks no more than broadcasting, so the executor may skip it."""
    BROADCASTING_RULES.add(rule)
    return rule


@elementwise
def same_shape(x: Fact, *_: object) -> Shape:
    """The rule of an op with one output, shaped like its first input."""
    return x.shape


@elementwise
def broadcast_shape(x: Fact, y: Fact) -> Shape:
    """The rule of an elementwise op on two tensors."""
    return broadcast(x.shape, y.shape)


def scalar_shape(*_: object) -> Shape:
    return ()


def no_outputs(*_: object) -> list[Shape]:
    return []
