"""Ops that report shapes, and ops that compute with them."""

import math
from itertools import accumulate

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import check_indices, check_not_negative, merge_all, vector
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.values import Value, shape_of

_LARGEST = {"int32": 2**31 - 1, "int64": 2**63 - 1}


def _if_it_fits(dim: Dim, out_type: str) -> Dim:
    return None if isinstance(dim, int) and dim > _LARGEST.get(out_type, 0) else dim


def _sizes(sizes: int | tuple[int, ...], out_type: str) -> Array:
    try:
        return np.array(sizes, out_type)
    except OverflowError:
        raise OpError(f"{sizes} does not fit in {out_type}. Set out_type to int64.") from None


def shape_type(x: Fact, *, out_type: str) -> Fact:
    if x.shape is None:
        return Fact((None,))
    return Fact.of_elements([_if_it_fits(dim, out_type) for dim in x.shape])


@op("Shape", Category.ARRAY, rule=shape_type)
def shape(x: Value, *, out_type: str) -> Array:
    return _sizes(shape_of(x), out_type)


def shape_n_type(inputs: list[Fact], *, out_type: str) -> list[Fact]:
    return [shape_type(x, out_type=out_type) for x in inputs]


@op("ShapeN", Category.ARRAY, rule=shape_n_type)
def shape_n(inputs: list[Value], *, out_type: str) -> list[Array]:
    return [shape(x, out_type=out_type) for x in inputs]


def size_type(x: Fact, *, out_type: str) -> Fact:
    return Fact.of_elements(_if_it_fits(shapes.product(x.shape), out_type))


@op("Size", Category.ARRAY, rule=size_type)
def size(x: Value, *, out_type: str) -> Array:
    return _sizes(math.prod(shape_of(x)), out_type)


def rank_type(x: Fact) -> Fact:
    return Fact.of_elements(x.rank)


@op("Rank", Category.ARRAY, rule=rank_type)
def rank(x: Value) -> Array:
    return np.array(len(shape_of(x)), np.int32)


def _broadcast(a: Shape, b: Shape) -> Shape:
    check_not_negative((*(a or ()), *(b or ())), "Sizes")
    return shapes.broadcast(a, b)


def broadcast_args_type(a: Fact, b: Fact) -> Fact:
    dims = _broadcast(vector(a, "s0"), vector(b, "s1"))
    return Fact((None,)) if dims is None else Fact.of_elements(dims)


@op("BroadcastArgs", Category.ARRAY, rule=broadcast_args_type)
def broadcast_args(a: Array, b: Array) -> Array:
    return np.array(_broadcast(tuple(a.tolist()), tuple(b.tolist())), a.dtype)


def broadcast_gradient_args_type(a: Fact, b: Fact) -> list[Shape | Fact]:
    first, second = vector(a, "s0"), vector(b, "s1")
    _broadcast(first, second)
    if first is not None and first == second and None not in first:
        return [Fact.of_elements(()), Fact.of_elements(())]
    return [(None,), (None,)]


@op("BroadcastGradientArgs", Category.ARRAY, rule=broadcast_gradient_args_type)
def broadcast_gradient_args(a: Array, b: Array) -> list[Array]:
    """The axes over which each operand's gradient is summed."""
    if np.array_equal(a, b):
        return [a[:0], b[:0]]
    length = max(len(a), len(b))
    return [np.flatnonzero(np.r_[[1] * (length - len(x)), x] == 1) for x in (a, b)]


def concat_offset_type(axis: Fact, parts: list[Fact]) -> list[Shape]:
    shapes.with_rank(axis.shape, 0, "The axis")
    return [shapes.with_rank(merge_all(parts, "The inputs' shapes"), 1, "Each input")] * len(parts)


@op("ConcatOffset", Category.ARRAY, rule=concat_offset_type)
def concat_offset(axis: Array, parts: list[Array]) -> list[Array]:
    """Where each of these shapes starts in their concatenation."""
    sizes = np.stack(parts)
    along = shapes.normalise_axis(axis.item(), sizes.shape[1])
    if np.delete(sizes != sizes[0], along, axis=1).any():
        raise ShapeError(f"Shapes {sizes.tolist()} may differ only along axis {along}.")
    offsets = np.zeros_like(sizes)
    offsets[1:, along] = np.cumsum(sizes[:-1, along])
    return list(offsets)


def unravel_index_type(indices: Fact, dims: Fact) -> Shape:
    if indices.shape is not None and len(indices.shape) > 1:
        raise ShapeError(f"indices must be a scalar or a vector, but has rank {indices.rank}.")
    return shapes.concat(shapes.with_rank(dims.shape, 1, "dims"), indices.shape)


@op("UnravelIndex", Category.ARRAY, rule=unravel_index_type)
def unravel_index(indices: Array, dims: Array) -> Array:
    sizes = dims.tolist()
    if min(sizes, default=1) < 1:
        raise OpError(f"dims must be positive, but are {sizes}.")
    strides = []
    for stride in accumulate(reversed(sizes), lambda a, b: a * b, initial=1):
        if stride > np.iinfo(dims.dtype).max:
            raise OpError(f"The product of dims does not fit in {dims.dtype}.")
        strides.append(stride)
    check_indices(indices, strides.pop())
    return (indices[..., None] // np.array(strides[::-1], dims.dtype) % dims).T


def _check_formats(source: str, target: str) -> None:
    if len(source) not in (4, 5) or sorted(source) != sorted(target):
        raise OpError(f"{source} and {target} must be orders of the same four or five letters.")


@op("DataFormatDimMap", Category.ARRAY, rule=shapes.same_shape)
def data_format_dim_map(x: Array, *, src_format: str, dst_format: str) -> Array:
    _check_formats(src_format, dst_format)
    return np.array([dst_format.index(letter) for letter in src_format])[x % len(src_format)]


@op("DataFormatVecPermute", Category.ARRAY, rule=shapes.same_shape, moves=(0,))
def data_format_vec_permute(x: Array, *, src_format: str, dst_format: str) -> Array:
    _check_formats(src_format, dst_format)
    spatial = [letter for letter in src_format if letter in "DHW"]
    if (
        x.ndim == 0
        or x.shape[1:] not in ((), (2,))
        or len(x) not in (len(src_format), len(spatial))
    ):
        raise ShapeError(
            f"The input needs a number or a pair for each axis of {src_format}, or for each "
            f"spatial one, but has shape {list(x.shape)}."
        )
    source = list(src_format) if len(x) == len(src_format) else spatial
    return x[[source.index(letter) for letter in dst_format if letter in source]]
