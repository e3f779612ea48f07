"""Ops that pick slices of a tensor by their indices."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import check_indices, first_position, zeros_as
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op


def _batch_count(batch_dims: int, indices_rank: int) -> int:
    if abs(batch_dims) > indices_rank:
        raise ShapeError(f"batch_dims is {batch_dims}, but indices has rank {indices_rank}.")
    return batch_dims + indices_rank if batch_dims < 0 else batch_dims


def gathered_shape(params: Shape, indices: Fact, axis: int | None, batch_dims: int) -> Shape:
    shapes.with_min_rank(params, 1, "params")
    if params is None or indices.shape is None:
        return None
    count = _batch_count(batch_dims, len(indices.shape))
    shapes.with_min_rank(params, count + 1, "params")
    if axis is None:
        return shapes.unknown(len(params) - 1 + len(indices.shape) - count)
    axis = shapes.normalise_axis(axis, len(params))
    if axis < count:
        raise ShapeError(f"Axis {axis} is one of the {count} batch axes, so cannot be gathered.")
    batch = shapes.merge(
        params[:count], indices.shape[:count], "The batch axes of params and indices"
    )
    shape = shapes.concat(batch, params[count:axis], indices.shape[count:], params[axis + 1 :])
    limit = params[axis]
    if indices.value is not None and isinstance(limit, int) and all(shapes.known(shape) or [0]):
        check_indices(indices.value, limit)
    return shape


def _take(params: Array, rows: Array, axis: int) -> Array:
    if params.flags.c_contiguous and params.flags.aligned:
        return params.take(rows, axis)
    # `take` is quicker, but would first copy all of a table that is mapped at an odd offset.
    return np.ascontiguousarray(params[(slice(None),) * axis + (rows,)])


def gather_along(params: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    count, axis = _batch_count(batch_dims, indices.ndim), shapes.normalise_axis(axis, params.ndim)
    shape = (*params.shape[:axis], *indices.shape[count:], *params.shape[axis + 1 :])
    if 0 in shape:
        return np.empty(shape, params.dtype)
    check_indices(indices, params.shape[axis])
    if count == 0:
        return _take(params, indices.ravel(), axis).reshape(shape)
    batch = math.prod(params.shape[:count])
    blocks = params.reshape(batch, math.prod(params.shape[count:axis]), params.shape[axis], -1)
    picked = blocks[np.arange(batch)[:, None], :, indices.reshape(batch, -1)]
    return picked.swapaxes(1, 2).reshape(shape)


def gather_type(
    params: Fact, indices: Fact, axis: Fact | None = None, *, batch_dims: int = 0
) -> Shape:
    if axis is None:
        return gathered_shape(params.shape, indices, 0, 0)
    shapes.with_rank(axis.shape, 0, "The axis")
    return gathered_shape(params.shape, indices, axis.as_int(), batch_dims)


@op("Gather GatherV2", Category.ARRAY, rule=gather_type, moves=(0,), ignores=("validate_indices",))
def gather(
    params: Array, indices: Array, axis: Array | None = None, *, batch_dims: int = 0
) -> Array:
    return gather_along(params, indices, 0 if axis is None else axis.item(), batch_dims)


def addressed_shape(shape: Shape, indices: Shape) -> Shape:
    """The shape of the slices that indices pick, if their last axis holds coordinates."""
    shapes.with_min_rank(indices, 1, "indices")
    if shape is None or indices is None or not isinstance(depth := indices[-1], int):
        return None
    if depth > len(shape):
        raise ShapeError(
            f"Each index has {depth} coordinates, too many for shape {format_shape(shape)}."
        )
    return (*indices[:-1], *shape[depth:])


def locate(x: Array, indices: Array, policy: str) -> tuple[Array, Array, Array]:
    """`x` with its indexed axes joined, the row of each valid index, and which are valid."""
    if policy not in ("", "DEFAULT", "ERROR", "IGNORE"):
        raise OpError(f"bad_indices_policy must be DEFAULT, ERROR or IGNORE, but is {policy}.")
    outer, inner = x.shape[: indices.shape[-1]], x.shape[indices.shape[-1] :]
    valid = np.asarray(((indices >= 0) & (indices < np.array(outer, np.int64))).all(axis=-1))
    if policy != "IGNORE" and not valid.all():
        position = first_position(~valid)
        name = f"indices{list(position)}" if position else "indices"
        raise OpError(
            f"{name} = {indices[position].tolist()} is outside shape {format_shape(x.shape)}."
        )
    strides = np.array([math.prod(outer[axis + 1 :]) for axis in range(len(outer))], np.int64)
    return (
        x.reshape(math.prod(outer), math.prod(inner)),
        (indices @ strides)[valid],
        valid.ravel(),
    )


def gather_nd_type(params: Fact, indices: Fact) -> Shape:
    return addressed_shape(shapes.with_min_rank(params.shape, 1, "params"), indices.shape)


@op("GatherNd", Category.ARRAY, rule=gather_nd_type)
def gather_nd(params: Array, indices: Array, *, bad_indices_policy: str = "") -> Array:
    table, rows, valid = locate(params, indices, bad_indices_policy)
    if len(rows) == len(valid):
        picked = _take(table, rows, 0)
    else:
        picked = zeros_as(params, (len(valid), table.shape[1]))
        picked[valid] = table[rows]
    return picked.reshape((*indices.shape[:-1], *params.shape[indices.shape[-1] :]))
