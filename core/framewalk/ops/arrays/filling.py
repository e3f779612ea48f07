"""Ops that make a tensor by repeating values."""

from dataclasses import replace

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import (
    check_not_negative,
    requested_shape,
    scalar_or_vector,
    vector,
    zeros_as,
)
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.state.tensor_list import ListContent, OptionalContent
from framewalk.ops.values import Value, Variant


def fill_type(dims: Fact, value: Fact) -> Shape:
    if not shapes.compatible(value.shape, (1,)):
        shapes.with_rank(value.shape, 0, "The value")
    return scalar_or_vector(dims, "The shape").as_shape()


@op("Fill", Category.ARRAY, rule=fill_type, moves=(1,))
def fill(dims: Array, value: Array) -> Array:
    return np.full(dims.ravel().tolist(), value.reshape(()), value.dtype)


@op("Empty", Category.ARRAY, rule=requested_shape, ignores=("init",))
def empty(shape: Array, *, dtype: str) -> Array:
    return dtypes.zeros(tuple(shape.tolist()), dtype)


def _uniform(x: Fact, number: int) -> Fact:
    """A tensor like `x` that holds one number, whose value is followed if it could be a shape."""
    sizes = x.as_dims() if x.rank == 1 and dtypes.is_integer(x.dtype) else None
    return Fact(x.shape) if sizes is None else Fact.of_elements([number] * len(sizes))


def _without_values(x: Fact) -> Fact:
    """The zero of a list or an optional holds tensors of the same types, but other values."""
    content = x.content
    if isinstance(content, ListContent) and content.item is not None:
        content = replace(content, item=_without_values(content.item))
    elif isinstance(content, OptionalContent) and content.values is not None:
        content = OptionalContent(tuple(map(_without_values, content.values)))
    return Fact(x.shape, x.dtype, content=content)


def zeros_like_type(x: Fact) -> Fact:
    return _without_values(x) if x.dtype == "variant" else _uniform(x, 0)


@op("ZerosLike", Category.ARRAY, rule=zeros_like_type)
def zeros_like(x: Value) -> Value:
    if isinstance(x, Variant):
        return x.zeros_like()
    if not isinstance(x, np.ndarray):
        raise OpError(f"The handle of {x} has no zero. Read its value first.")
    return zeros_as(x, x.shape)


def ones_like_type(x: Fact) -> Fact:
    return _uniform(x, 1)


@op("OnesLike", Category.ARRAY, rule=ones_like_type)
def ones_like(x: Array) -> Array:
    return np.ones(x.shape, x.dtype)


def tile_type(x: Fact, multiples: Fact) -> Shape:
    counts = vector(multiples, "multiples", x.rank)
    if counts is None:
        return None
    check_not_negative(counts, "Multiples")
    return tuple(
        map(shapes.product, zip(shapes.with_rank(x.shape, len(counts)), counts, strict=True))
    )


@op("Tile", Category.ARRAY, rule=tile_type, moves=(0,))
def tile(x: Array, multiples: Array) -> Array:
    counts = multiples.tolist()
    if x.size == 0 or 0 in counts:  # NumPy would repeat the other axes first, however large
        return np.empty(
            [size * count for size, count in zip(x.shape, counts, strict=True)], x.dtype
        )
    return np.tile(x, counts)


def broadcast_to_type(x: Fact, shape: Fact) -> Shape:
    target = scalar_or_vector(shape, "The shape").as_shape()
    if target is None or x.shape is None:
        return target
    required = tuple([dim if isinstance(dim, int) and dim != 1 else None for dim in x.shape])
    required = (None,) * (len(target) - len(required)) + required
    if not shapes.compatible(required, target):
        raise ShapeError(
            f"Shape {format_shape(x.shape)} cannot be broadcast to {format_shape(target)}."
        )
    return shapes.merge(target, required)


@op("BroadcastTo", Category.ARRAY, rule=broadcast_to_type, moves=(0,))
def broadcast_to(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, shape.ravel().tolist()).copy()


def one_hot_type(indices: Fact, depth: Fact, on: Fact, off: Fact, *, axis: int) -> Shape:
    for fact, name in ((depth, "depth"), (on, "on_value"), (off, "off_value")):
        shapes.with_rank(fact.shape, 0, name)
    size = depth.as_shape() or (None,)
    if indices.shape is None:
        return None
    if not -1 <= axis <= len(indices.shape):
        raise ShapeError(f"The axis must be from -1 to {len(indices.shape)}, but is {axis}.")
    position = axis % (len(indices.shape) + 1)
    return (*indices.shape[:position], *size, *indices.shape[position:])


@op("OneHot", Category.ARRAY, rule=one_hot_type)
def one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int) -> Array:
    flat, size = indices.ravel(), depth.item()
    rows = np.full((len(flat), size), off, off.dtype)
    hits = np.flatnonzero((flat >= 0) & (flat < size))
    rows[hits, flat[hits]] = on
    return np.moveaxis(rows.reshape((*indices.shape, size)), -1, axis)
