"""Ops that add a border to a tensor."""

from collections.abc import Sequence

import numpy as np

from framewalk import limits
from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import check_not_negative, subtract, zeros_as
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def margins_of(fact: Fact, count: Dim, what: str = "paddings") -> list[tuple[Dim, Dim]] | None:
    """The amounts before and after each of `count` axes; None if their number is unknown."""
    if not shapes.compatible(fact.shape, (count, 2)):
        raise ShapeError(
            f"{what} must have shape {format_shape((count, 2))}, a pair for each axis, "
            f"but has shape {format_shape(fact.shape)}."
        )
    flat = fact.as_dims()
    if flat is None:
        count = shapes.merge_dim(count, fact.dim(0))
        return (
            [(None, None)] * count if isinstance(count, int) and count <= limits.MAX_RANK else None
        )
    check_not_negative(flat, what)
    return list(zip(flat[::2], flat[1::2], strict=True))


def padded(x: Array, margins: Sequence[Sequence[int]], value: Array) -> Array:
    """Each element of the result is written once, which makes this much quicker than np.pad."""
    if not any(before or after for before, after in margins):
        return x
    check_not_negative([amount for pair in margins for amount in pair], "paddings")
    shape = [before + size + after for size, (before, after) in zip(x.shape, margins, strict=True)]
    limits.check_tensor_size(shape, x.itemsize)
    result = inner = np.empty(shape, x.dtype)
    for axis, (before, after) in enumerate(margins):
        if before or after:
            outer, end = (slice(None),) * axis, before + x.shape[axis]
            inner[(*outer, slice(before))] = value
            inner[(*outer, slice(end, None))] = value
            inner = inner[(*outer, slice(before, end))]
    inner[...] = x
    return result


def pad_type(x: Fact, paddings: Fact, value: Fact | None = None) -> Shape:
    if value is not None:
        shapes.with_rank(value.shape, 0, "constant_values")
    margins = margins_of(paddings, x.rank)
    if margins is None:
        return None
    shape = shapes.with_rank(x.shape, len(margins))
    return tuple([shapes.add_dims(dim, *pair) for dim, pair in zip(shape, margins, strict=True)])


@op("Pad PadV2", Category.ARRAY, rule=pad_type)
def pad(x: Array, paddings: Array, value: Array | None = None) -> Array:
    return padded(x, paddings.tolist(), zeros_as(x, ()) if value is None else value)


def _edge(mode: str) -> int:
    """How many elements at the edge are left out of the mirror image."""
    return 1 if mode == "REFLECT" else 0


def _check_mirror(size: Dim, margin: Sequence[Dim], mode: str) -> None:
    if not isinstance(size, int):
        return
    most = max(size - _edge(mode), 0)
    if size < 0 or any(isinstance(amount, int) and not 0 <= amount <= most for amount in margin):
        raise ShapeError(
            f"An axis of size {size} can be padded by 0 to {most} in {mode} mode, "
            f"but the paddings are {format_shape(tuple(margin))}."
        )


def mirror_pad_type(x: Fact, paddings: Fact, *, mode: str) -> Shape:
    for dim, margin in zip(x.shape or (), margins_of(paddings, x.rank) or (), strict=False):
        _check_mirror(dim, margin, mode)
    return pad_type(x, paddings)


@op("MirrorPad", Category.ARRAY, rule=mirror_pad_type)
def mirror_pad(x: Array, paddings: Array, *, mode: str) -> Array:
    margins, edge = paddings.tolist(), _edge(mode)
    for size, margin in zip(x.shape, margins, strict=True):
        _check_mirror(size, margin, mode)
    result = padded(x, margins, zeros_as(x, ()))
    for axis, (before, after) in enumerate(margins):
        if before or after:
            view, end = result.swapaxes(0, axis), before + x.shape[axis]
            view[:before] = view[before + edge : 2 * before + edge][::-1]
            view[end:] = view[end - edge - after : end - edge][::-1]
    return result


def mirror_pad_grad_type(x: Fact, paddings: Fact, *, mode: str) -> Shape:
    margins = margins_of(paddings, x.rank)
    if margins is None:
        return None
    dims = []
    for dim, margin in zip(shapes.with_rank(x.shape, len(margins)), margins, strict=True):
        dims.append(subtract(dim, shapes.add_dims(*margin)))
        _check_mirror(dims[-1], margin, mode)
    return tuple(dims)


@op("MirrorPadGrad", Category.ARRAY, rule=mirror_pad_grad_type)
def mirror_pad_grad(x: Array, paddings: Array, *, mode: str) -> Array:
    """Fold each border back on to the elements that it mirrors."""
    edge = _edge(mode)
    for axis, (before, after) in enumerate(paddings.tolist()):
        view, size = x.swapaxes(0, axis), x.shape[axis] - before - after
        _check_mirror(size, (before, after), mode)
        inner = view[before : before + size].copy()
        inner[edge : edge + before] += view[:before][::-1]
        inner[size - edge - after : size - edge] += view[before + size :][::-1]
        x = inner.swapaxes(0, axis)
    return x
