"""DynamicPartition deals a tensor's slices into piles, and DynamicStitch puts piles together."""

import numpy as np

from framewalk import limits
from framewalk.dtypes import Array
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import after_prefix, check_indices, zeros_as
from framewalk.ops.facts import MAX_TRACKED_ELEMENTS, Fact
from framewalk.ops.registry import Category, op


def _slices(data: Array, indices: Array) -> Array:
    return data.reshape(indices.size, *data.shape[indices.ndim :])


def dynamic_partition_type(data: Fact, partitions: Fact, *, num_partitions: int) -> list[Shape]:
    inner = after_prefix(data.shape, partitions.shape, "data", "partitions")
    if partitions.value is None:
        return [shapes.concat((None,), inner)] * num_partitions
    check_indices(partitions.value, num_partitions, "partitions")
    counts = np.bincount(partitions.value.ravel(), minlength=num_partitions)
    return [shapes.concat((count,), inner) for count in counts.tolist()]


@op("DynamicPartition", Category.ARRAY, rule=dynamic_partition_type, moves=(0,))
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    check_indices(partitions, num_partitions, "partitions")
    piles = partitions.ravel()
    ends = np.cumsum(np.bincount(piles, minlength=num_partitions))
    return np.split(_slices(data, partitions)[np.argsort(piles, kind="stable")], ends[:-1])


def _stitched_length(indices: list[Array]) -> int:
    length = max([int(part.max(initial=-1)) for part in indices]) + 1
    for number, part in enumerate(indices):
        check_indices(part, length, f"indices[{number}]")
    return length


def _stitch(result: Array, indices: list[Array], data: list[Array]) -> Array:
    for rows, part in zip(indices, data, strict=True):
        result[rows.ravel()] = _slices(part, rows)
    return result


def dynamic_stitch_type(indices: list[Fact], data: list[Fact]) -> Shape | Fact:
    inner: Shape = None
    for rows, part in zip(indices, data, strict=True):
        own = after_prefix(part.shape, rows.shape, "data", "its indices")
        inner = shapes.merge(inner, own, "The shapes of the slices")
    known = [rows.value for rows in indices if rows.value is not None]
    if len(known) < len(indices):
        return shapes.concat((None,), inner)
    length = _stitched_length(known)
    if (
        inner == ()
        and length <= MAX_TRACKED_ELEMENTS
        and any(part.partial is not None for part in data)
    ):
        # The gradient of a reduction builds a shape in this way.
        parts = [elements for part in data if (elements := part.elements()) is not None]
        if len(parts) == len(data):
            return Fact.of_elements(_stitch(np.full(length, None, object), known, parts))
    return shapes.concat((length,), inner)


@op("DynamicStitch ParallelDynamicStitch", Category.ARRAY, rule=dynamic_stitch_type)
def dynamic_stitch(indices: list[Array], data: list[Array]) -> Array:
    """A row that no index names is zero, where TensorFlow leaves it uninitialised."""
    shape = (_stitched_length(indices), *data[0].shape[indices[0].ndim :])
    limits.check_tensor_size(shape, data[0].itemsize)
    return _stitch(zeros_as(data[0], shape), indices, data)
