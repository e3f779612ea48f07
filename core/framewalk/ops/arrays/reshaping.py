"""Ops that keep a tensor's bytes in their order, and read them in another way."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import replace_axis, scalar_or_vector
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def _misfit(source: Shape, target: Sequence[Dim]) -> ShapeError:
    count = shapes.product(source)
    counted = f", which has {count:,} elements," if isinstance(count, int) else ""
    return ShapeError(
        f"Shape {format_shape(source)}{counted} cannot be reshaped to "
        f"{format_shape(tuple(target))}."
    )


def _factors(dims: Sequence[Dim]) -> tuple[int, Counter[Dim]]:
    """A product of sizes, as a number and the symbols and unknowns that multiply it."""
    number = math.prod([dim for dim in dims if isinstance(dim, int)])
    return number, Counter([dim for dim in dims if not isinstance(dim, int)])


def _resolve_known(source: tuple[int, ...], target: Sequence[int]) -> tuple[int, ...]:
    resolved = list(target)
    if -1 in target:
        # With a zero on both sides any size would do. TensorFlow compares the other axes.
        counted = [size for size in source if size] if 0 in target else source
        given = math.prod([size for size in target if size > 0])
        resolved[target.index(-1)] = math.prod(counted) // given
    if math.prod(resolved) != math.prod(source):
        raise _misfit(source, target)
    return tuple(resolved)


def _open_size(source: tuple[Dim, ...], target: tuple[Dim, ...], axis: int) -> Dim:
    """What the other axes of the target leave for this one."""
    have, source_symbols = _factors(source)
    others = replace_axis(target, axis)
    need, target_symbols = _factors(others)
    if need == 0 or None in others or -1 in others or target_symbols - source_symbols:
        return None
    left = list((source_symbols - target_symbols).elements())
    if target_symbols:
        # A symbol that cancels may be 0. Then only a -1 is still determined, from the axes that
        # are not 0, which rules out a symbol as the answer.
        return None if target[axis] != -1 or left or not have or have % need else have // need
    if have % need and not left:
        raise _misfit(source, target)
    return None if have % need else shapes.product((have // need, *left))


def reshape_type(x: Fact, shape: Fact) -> Shape:
    target = scalar_or_vector(shape, "The new shape").as_dims()
    if target is None:
        return None
    if target.count(-1) > 1 or any(isinstance(dim, int) and dim < -1 for dim in target):
        raise ShapeError(f"The new shape {format_shape(target)} may have one -1 and no less.")
    source, sizes = shapes.known(x.shape), shapes.known(target)
    if source is not None and sizes is not None:
        return _resolve_known(source, sizes)
    result = tuple([None if dim == -1 else dim for dim in target])
    if x.shape is None:
        return result
    if sizes is not None and -1 not in sizes:
        have, need = _factors(x.shape)[0], math.prod(sizes)
        if need and (not have or need % have):
            raise _misfit(x.shape, target)
        return result
    unknown = [axis for axis, dim in enumerate(result) if not isinstance(dim, int)]
    axis = result.index(None) if None in result else unknown[0]
    size = _open_size(x.shape, target, axis)
    return replace_axis(result, axis, shapes.merge_dim(result[axis], size))


@op("Reshape", Category.ARRAY, rule=reshape_type, moves=(0,))
def reshape(x: Array, shape: Array) -> Array:
    target = shape.ravel().tolist()
    return x.reshape(_resolve_known(x.shape, target))


def expand_dims_type(x: Fact, axis: Fact) -> Shape:
    position = axis.as_int()
    if x.shape is None:
        return None
    if position is None:
        return (1,) * (len(x.shape) + 1) if x.size == 1 else shapes.unknown(len(x.shape) + 1)
    position = shapes.normalise_axis(position, len(x.shape) + 1)
    return (*x.shape[:position], 1, *x.shape[position:])


@op("ExpandDims", Category.ARRAY, rule=expand_dims_type, moves=(0,))
def expand_dims(x: Array, axis: Array) -> Array:
    position = shapes.normalise_axis(axis.item(), x.ndim + 1)
    return x.reshape((*x.shape[:position], 1, *x.shape[position:]))


def squeeze_type(x: Fact, *, squeeze_dims: tuple[int, ...]) -> Shape:
    if x.shape is None:
        return None
    if not squeeze_dims:
        return None if x.size is None else tuple([dim for dim in x.shape if dim != 1])
    axes = {shapes.normalise_axis(axis, len(x.shape)) for axis in squeeze_dims}
    for axis in axes:
        if isinstance(x.shape[axis], int) and x.shape[axis] != 1:
            raise ShapeError(
                f"Axis {axis} of shape {format_shape(x.shape)} is not 1, so cannot be squeezed."
            )
    return tuple([dim for axis, dim in enumerate(x.shape) if axis not in axes])


@op("Squeeze", Category.ARRAY, rule=squeeze_type, moves=(0,))
def squeeze(x: Array, *, squeeze_dims: tuple[int, ...]) -> Array:
    return x.squeeze(tuple({axis % x.ndim for axis in squeeze_dims}) or None)


def _width(dtype: str) -> int:
    if dtype in ("bool", "string", "resource", "variant"):
        raise ShapeError(f"Bitcast works only between numbers, and {dtype} is not one. Use Cast.")
    return dtypes.to_numpy(dtype).itemsize


def _bitcast_shape(shape: Shape, source: str, target: str) -> Shape:
    old, new = _width(source), _width(target)
    if shape is None or old == new:
        return shape
    if old > new:
        return (*shape, old // new)
    if not shape or not shapes.compatible(shape[-1:], (new // old,)):
        raise ShapeError(
            f"Bitcast from {source} to {target} joins {new // old} elements into one, so the last "
            f"axis must have size {new // old}, but the shape is {format_shape(shape)}. "
            "Reshape the input first."
        )
    return shape[:-1]


def bitcast_type(x: Fact, *, T: str, type: str) -> Shape:
    return _bitcast_shape(x.shape, T, type)


@op("Bitcast", Category.ARRAY, rule=bitcast_type)
def bitcast(x: Array, *, T: str, type: str) -> Array:
    shape = shapes.known(_bitcast_shape(x.shape, T, type))
    return np.ravel(x).view(dtypes.to_numpy(type)).reshape(shape)
