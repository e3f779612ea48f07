"""Sorting values into bins, and counting them."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.limits import check_tensor_size
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import merge, merge_dim, same_shape, with_rank


@op("Bucketize", Category.MATH, rule=same_shape)
def bucketize(x: Array, *, boundaries: tuple[float, ...]) -> Array:
    edges = np.array(boundaries, np.float32)
    if (edges[1:] < edges[:-1]).any():
        raise OpError(f"The boundaries must be sorted, but are {list(boundaries)}.")
    return np.searchsorted(edges, x if x.dtype.kind == "f" else x.astype(np.float32), "right")


def _bin_count(size: Fact, least: int = 0) -> Dim:
    with_rank(size.shape, 0, "The number of bins")
    bins = size.as_dim()
    if isinstance(bins, int) and bins < least:
        raise ShapeError(f"The number of bins must be at least {least}, but is {bins}.")
    return bins


def histogram_type(values: Fact, value_range: Fact, bins: Fact) -> Shape:
    merge(value_range.shape, (2,), "The shapes of the value range and of a pair")
    return (_bin_count(bins, least=1),)


@op("HistogramFixedWidth", Category.MATH, rule=histogram_type)
def histogram_fixed_width(values: Array, value_range: Array, bins: Array) -> Array:
    low, high = value_range.astype(np.float64)
    if not -np.inf < low < high < np.inf:
        raise OpError(f"The value range must be finite and rise, but is {value_range.tolist()}.")
    if np.isnan(values).any():
        raise OpError("A histogram cannot count NaN. Check where the values come from.")
    width = high / bins - low / bins
    positions = np.clip((values.ravel().astype(np.float64) - low) / width, 0, bins - 1)
    return np.bincount(positions.astype(np.intp), minlength=int(bins))


def _count(
    values: Array, rows: Array | int, shape: tuple[int, int], weights: Array, binary: bool
) -> Array:
    """Add each value's weight, or 1 if there are none, to its row. Large values are left out."""
    if weights.size and weights.shape != values.shape:
        raise ShapeError(
            f"The weights must be empty or have the values' shape {format_shape(values.shape)}, "
            f"but have {format_shape(weights.shape)}."
        )
    if (values < 0).any():
        raise OpError(f"Only values from 0 up can be counted, but one is {values.min()}.")
    check_tensor_size(shape, weights.itemsize)
    counts = np.zeros(shape, weights.dtype)
    kept = values < shape[1]
    bins = np.broadcast_to(rows, values.shape)[kept], values[kept]
    if binary:
        counts[bins] = 1
    else:
        np.add.at(counts, bins, weights[kept] if weights.size else 1)
    return counts


def bincount_type(values: Fact, size: Fact, weights: Fact) -> Shape:
    return (_bin_count(size),)


@op("Bincount", Category.MATH, rule=bincount_type)
def bincount(values: Array, size: Array, weights: Array) -> Array:
    return _count(values.ravel(), 0, (1, int(size)), weights.ravel(), binary=False)[0]


def _counts_shape(input_shape: Shape, size: Fact) -> Shape:
    """A matrix is counted row by row."""
    bins = _bin_count(size)
    if input_shape is None:
        return None
    if len(input_shape) > 2:
        raise ShapeError(f"The input's rank must be 2 at most: got {format_shape(input_shape)}.")
    return (*input_shape[:-1], bins)


def dense_bincount_type(values: Fact, size: Fact, weights: Fact) -> Shape:
    return _counts_shape(values.shape, size)


@op("DenseBincount", Category.MATH, rule=dense_bincount_type)
def dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    if values.ndim < 2:
        return _count(values, 0, (1, int(size)), weights, binary_output)[0]
    rows = np.arange(len(values))[:, None]
    return _count(values, rows, (len(values), int(size)), weights, binary_output)


def sparse_bincount_type(
    indices: Fact, values: Fact, dense_shape: Fact, size: Fact, weights: Fact
) -> Shape:
    entries, rank = with_rank(indices.shape, 2, "The indices")
    merge_dim(entries, with_rank(values.shape, 1, "The values")[0], "The numbers of entries")
    merge_dim(rank, with_rank(dense_shape.shape, 1, "The dense shape")[0], "The two ranks")
    return _counts_shape(dense_shape.as_shape(), size)


@op("SparseBincount", Category.MATH, rule=sparse_bincount_type)
def sparse_bincount(
    indices: Array,
    values: Array,
    dense_shape: Array,
    size: Array,
    weights: Array,
    *,
    binary_output: bool,
) -> Array:
    outside = ((indices < 0) | (indices >= dense_shape)).any(axis=1)
    if outside.any():
        raise OpError(f"Index {indices[outside][0].tolist()} is outside {dense_shape.tolist()}.")
    if len(dense_shape) < 2:
        return _count(values, 0, (1, int(size)), weights, binary_output)[0]
    return _count(values, indices[:, 0], (dense_shape[0], int(size)), weights, binary_output)


def ragged_bincount_type(splits: Fact, values: Fact, size: Fact, weights: Fact) -> Shape:
    (bounds,) = with_rank(splits.shape, 1, "The row splits")
    if bounds == 0:
        raise ShapeError("The row splits cannot be empty: they start with 0.")
    return (bounds - 1 if isinstance(bounds, int) else None, _bin_count(size))


@op("RaggedBincount", Category.MATH, rule=ragged_bincount_type)
def ragged_bincount(
    splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    lengths = np.diff(splits)
    if splits[0] != 0 or splits[-1] != values.size or (lengths < 0).any():
        raise OpError(f"The row splits must rise from 0 to {values.size}, but are {splits}.")
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return _count(values.ravel(), rows, (len(lengths), int(size)), weights.ravel(), binary_output)
