"""Ops that move blocks of pixels into the batch or the channel axis, and back."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import divide_exactly, subtract, vector, zeros_as
from framewalk.ops.arrays.padding import margins_of, padded
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op

_VECTOR = 4  # NCHW_VECT_C keeps this many channels in a fifth axis


def _blocks(block_shape: Fact, margins: Fact, what: str) -> list[tuple[Dim, Dim]] | None:
    """For each spatial axis, its block size and its total margin."""
    (count,) = shapes.with_rank(block_shape.shape, 1, "block_shape")
    pairs = margins_of(margins, count if isinstance(count, int) else None, what)
    if pairs is None:
        return None
    sizes = vector(block_shape, "block_shape", len(pairs)) or ()
    if any(isinstance(size, int) and size < 1 for size in sizes):
        raise ShapeError(f"Block sizes must be positive, but are {format_shape(sizes)}.")
    return [(size, shapes.add_dims(*pair)) for size, pair in zip(sizes, pairs, strict=True)]


def _check_block_size(block_size: int) -> None:
    if block_size < 2:
        raise ShapeError(f"block_size must be at least 2, but is {block_size}.")


def _square_block(x: Fact, block_size: int) -> tuple[Fact, Fact]:
    """The image and the block shape, as the ND form of an op takes them."""
    _check_block_size(block_size)
    return Fact(shapes.with_rank(x.shape, 4)), Fact.of_elements([block_size] * 2)


def space_to_batch_nd_type(x: Fact, block_shape: Fact, paddings: Fact) -> Shape:
    blocks = _blocks(block_shape, paddings, "paddings")
    if blocks is None or x.shape is None:
        return shapes.unknown(x.rank)
    shapes.with_min_rank(x.shape, len(blocks) + 1)
    spatial = [
        divide_exactly(
            shapes.add_dims(x.shape[axis], margin), size, f"The padded size of axis {axis}"
        )
        for axis, (size, margin) in enumerate(blocks, 1)
    ]
    batch = shapes.product([x.shape[0], *[size for size, _ in blocks]])
    return (batch, *spatial, *x.shape[len(blocks) + 1 :])


@op("SpaceToBatchND", Category.ARRAY, rule=space_to_batch_nd_type)
def space_to_batch_nd(x: Array, block_shape: Array, paddings: Array) -> Array:
    sizes, count = block_shape.tolist(), len(block_shape)
    x = padded(x, [(0, 0), *paddings.tolist(), *[(0, 0)] * (x.ndim - count - 1)], zeros_as(x, ()))
    spatial = [x.shape[axis] // size for axis, size in enumerate(sizes, 1)]
    rest = x.shape[count + 1 :]
    split = [dim for pair in zip(spatial, sizes, strict=True) for dim in pair]
    x_by_block = x.reshape(len(x), *split, *rest)
    moved = np.moveaxis(x_by_block, range(2, 2 * count + 1, 2), range(count))
    return moved.reshape(len(x) * math.prod(sizes), *spatial, *rest)


def space_to_batch_type(x: Fact, paddings: Fact, *, block_size: int) -> Shape:
    return space_to_batch_nd_type(*_square_block(x, block_size), paddings)


@op("SpaceToBatch", Category.ARRAY, rule=space_to_batch_type)
def space_to_batch(x: Array, paddings: Array, *, block_size: int) -> Array:
    return space_to_batch_nd(x, np.full(2, block_size), paddings)


def _cropped_size(dim: Dim, block: Dim, crop: Dim) -> Dim:
    whole = shapes.product((dim, block))
    size = subtract(whole, crop)
    if isinstance(size, int) and size < 0:
        raise ShapeError(f"An axis of size {whole} cannot be cropped by {crop}.")
    return size


def batch_to_space_nd_type(x: Fact, block_shape: Fact, crops: Fact) -> Shape:
    blocks = _blocks(block_shape, crops, "crops")
    if blocks is None or x.shape is None:
        return shapes.unknown(x.rank)
    shapes.with_min_rank(x.shape, len(blocks) + 1)
    spatial = [_cropped_size(x.shape[axis], *block) for axis, block in enumerate(blocks, 1)]
    area = shapes.product([size for size, _ in blocks])
    return (
        divide_exactly(x.shape[0], area, "The batch size"),
        *spatial,
        *x.shape[len(blocks) + 1 :],
    )


@op("BatchToSpaceND", Category.ARRAY, rule=batch_to_space_nd_type)
def batch_to_space_nd(x: Array, block_shape: Array, crops: Array) -> Array:
    sizes, count = block_shape.tolist(), len(block_shape)
    batch = len(x) // math.prod(sizes)
    by_block = x.reshape(*sizes, batch, *x.shape[1:])
    moved = np.moveaxis(by_block, range(count), range(2, 2 * count + 1, 2))
    spatial = [x.shape[axis] * size for axis, size in enumerate(sizes, 1)]
    kept = [
        slice(before, size - after)
        for size, (before, after) in zip(spatial, crops.tolist(), strict=True)
    ]
    return moved.reshape(batch, *spatial, *x.shape[count + 1 :])[(slice(None), *kept)]


def batch_to_space_type(x: Fact, crops: Fact, *, block_size: int) -> Shape:
    return batch_to_space_nd_type(*_square_block(x, block_size), crops)


@op("BatchToSpace", Category.ARRAY, rule=batch_to_space_type)
def batch_to_space(x: Array, crops: Array, *, block_size: int) -> Array:
    return batch_to_space_nd(x, np.full(2, block_size), crops)


def _nhwc_dims(shape: Shape, data_format: str) -> tuple[Dim, ...]:
    if data_format == "NHWC":
        return shapes.with_rank(shape, 4)
    batch, depth, height, width, *inner = shapes.with_rank(shape, 4 if data_format == "NCHW" else 5)
    inner = [shapes.merge_dim(dim, _VECTOR, "The last axis and the vector width") for dim in inner]
    return batch, height, width, shapes.product((depth, *inner))


def _format_dims(dims: tuple[Dim, ...], data_format: str) -> Shape:
    batch, height, width, depth = dims
    if data_format == "NHWC":
        return dims
    if data_format == "NCHW":
        return batch, depth, height, width
    return batch, divide_exactly(depth, _VECTOR, "The result's depth"), height, width, _VECTOR


def _to_nhwc(x: Array, data_format: str) -> Array:
    if data_format == "NHWC":
        return x
    return np.moveaxis(x, 1, 3).reshape(shapes.known(_nhwc_dims(x.shape, data_format)))


def _from_nhwc(x: Array, data_format: str) -> Array:
    if data_format == "NCHW_VECT_C":
        x = x.reshape(*x.shape[:3], x.shape[3] // _VECTOR, _VECTOR)
    return x if data_format == "NHWC" else np.moveaxis(x, 3, 1)


def space_to_depth_type(x: Fact, *, block_size: int, data_format: str) -> Shape:
    _check_block_size(block_size)
    batch, height, width, depth = _nhwc_dims(x.shape, data_format)
    height = divide_exactly(height, block_size, "The height")
    width = divide_exactly(width, block_size, "The width")
    return _format_dims((batch, height, width, shapes.product((depth, block_size**2))), data_format)


@op("SpaceToDepth", Category.ARRAY, rule=space_to_depth_type)
def space_to_depth(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _to_nhwc(x, data_format)
    batch, height, width, depth = x.shape
    rows, columns = height // block_size, width // block_size
    moved = x.reshape(batch, rows, block_size, columns, block_size * depth).swapaxes(2, 3)
    return _from_nhwc(moved.reshape(batch, rows, columns, depth * block_size**2), data_format)


def depth_to_space_type(x: Fact, *, block_size: int, data_format: str) -> Shape:
    _check_block_size(block_size)
    batch, height, width, depth = _nhwc_dims(x.shape, data_format)
    height, width = (shapes.product((dim, block_size)) for dim in (height, width))
    depth = divide_exactly(depth, block_size**2, "The depth")
    return _format_dims((batch, height, width, depth), data_format)


@op("DepthToSpace", Category.ARRAY, rule=depth_to_space_type)
def depth_to_space(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _to_nhwc(x, data_format)
    batch, rows, columns, depth = x.shape
    moved = x.reshape(batch, rows, columns, block_size, depth // block_size).swapaxes(2, 3)
    shape = (batch, rows * block_size, columns * block_size, depth // block_size**2)
    return _from_nhwc(moved.reshape(shape), data_format)
