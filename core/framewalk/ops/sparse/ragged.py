"""Ragged tensors: flat values, and one vector of row splits for each ragged axis."""

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError, UnsupportedError
from framewalk.graph.types import Dim, Shape
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.rows import check_splits, positions, sparse_layout, splits_from


def _element_shape(nested_splits: list[Fact], values: Fact) -> Shape:
    for splits in nested_splits:
        shapes.with_rank(splits.shape, 1, "The row splits")
    shape = shapes.with_min_rank(values.shape, 1, "The flat values")
    return None if shape is None else shape[1:]


def row_count(splits: Fact) -> Dim:
    (length,) = shapes.with_rank(splits.shape, 1, "The row splits")
    return length - 1 if isinstance(length, int) and length else None


def nested_lengths_of(nested_splits: list[Array], values: Array) -> list[Array]:
    counts = [*[len(splits) - 1 for splits in nested_splits[1:]], len(values)]
    for splits, count in zip(nested_splits, counts, strict=True):
        check_splits(splits, count)
    return [np.diff(splits) for splits in nested_splits]


def range_type(starts: Fact, limits: Fact, deltas: Fact) -> list[Shape]:
    bounds = [starts.shape, limits.shape, deltas.shape]
    rows: Dim = 1 if bounds == [(), (), ()] else None
    for shape in filter(None, bounds):
        (length,) = shapes.with_rank(shape, 1, "A vector of starts, limits or deltas")
        rows = shapes.merge_dim(rows, length, "The numbers of starts, limits and deltas")
    count = None
    if starts.dtype in ("int32", "int64"):
        known = [fact.value for fact in (starts, limits, deltas) if fact.value is not None]
        if len(known) == 3 and known[2].all():
            count = int(_integer_lengths(*known).sum())
    return [(shapes.add_dims(rows, 1),), (count,)]


def _integer_lengths(starts: Array, limits: Array, deltas: Array) -> Array:
    """As Python's integers, which cannot overflow."""
    return np.maximum(-((np.atleast_1d(starts).astype(object) - limits) // deltas), 0)


@op("RaggedRange", Category.SPARSE, rule=range_type)
def ragged_range(starts: Array, limits: Array, deltas: Array) -> tuple[Array, Array]:
    starts, limits, deltas = np.broadcast_arrays(*np.atleast_1d(starts, limits, deltas))
    if (deltas == 0).any():
        raise OpError("A range cannot have a delta of 0.")
    if starts.dtype.kind == "i":
        lengths = _integer_lengths(starts, limits, deltas)
        check_tensor_size((lengths.sum(),), 8)
        rows, columns = positions(lengths.astype(np.int64))
        return splits_from(lengths.astype(np.int64)), starts[rows] + columns * deltas[rows]
    lengths = np.maximum(np.ceil((limits - starts) / deltas).astype(np.float64), 0)
    if not np.isfinite(lengths.sum()):
        raise OpError("A range has no end. Its start, limit and delta must be finite.")
    check_tensor_size((lengths.sum(),), starts.itemsize)
    lengths = lengths.astype(np.int64)
    splits, values = splits_from(lengths), np.repeat(deltas, lengths)
    for row in np.flatnonzero(lengths):  # TensorFlow adds the delta repeatedly, rounding each time
        steps = values[splits[row] : splits[row + 1]]
        steps[0] = starts[row]
        np.add.accumulate(steps, out=steps)
    return splits, values


def gather_type(
    nested_splits: list[Fact], values: Fact, indices: Fact, *, OUTPUT_RAGGED_RANK: int
) -> list[Shape]:
    element = _element_shape(nested_splits, values)
    rank = OUTPUT_RAGGED_RANK - len(nested_splits) + 1
    if rank < 0:
        raise ShapeError(f"OUTPUT_RAGGED_RANK must be at least {len(nested_splits) - 1}.")
    sizes = shapes.with_rank(indices.shape, rank, "The indices")
    counts = [shapes.product(sizes[: axis + 1]) for axis in range(rank)]
    counts += [None] * (len(nested_splits) - 1)
    return [*[(shapes.add_dims(count, 1),) for count in counts], shapes.concat((None,), element)]


@op("RaggedGather", Category.SPARSE, rule=gather_type, ignores=("OUTPUT_RAGGED_RANK",))
def gather(nested_splits: list[Array], values: Array, indices: Array) -> list[Array]:
    nested_lengths = nested_lengths_of(nested_splits, values)
    chosen, count = indices.ravel(), len(nested_lengths[0])
    if (outside := (chosen < 0) | (chosen >= count)).any():
        raise OpError(f"Index {chosen[outside][0]} is out of range for {count} rows.")
    outer = np.cumprod(indices.shape[:-1], dtype=np.int64)
    result = [np.arange(n + 1) * size for n, size in zip(outer, indices.shape[1:], strict=True)]
    for splits, lengths in zip(nested_splits, nested_lengths, strict=True):
        result.append(splits_from(lengths[chosen]))
        rows, columns = positions(lengths[chosen])
        chosen = splits[chosen][rows] + columns
    check_tensor_size((len(chosen), *values.shape[1:]), values.itemsize)
    return [*result[0 if indices.ndim else 1 :], values[chosen]]


def to_sparse_type(nested_splits: list[Fact], values: Fact) -> list[Shape]:
    element = _element_shape(nested_splits, values)
    rank = None if element is None else 1 + len(nested_splits) + len(element)
    count = shapes.product(values.shape)
    return [(count, rank), (count,), (rank,)]


@op("RaggedTensorToSparse", Category.SPARSE, rule=to_sparse_type)
def to_sparse(nested_splits: list[Array], values: Array) -> tuple[Array, Array, Array]:
    nested_lengths = nested_lengths_of(nested_splits, values)
    outer, shape = sparse_layout(len(nested_lengths[0]), nested_lengths)
    rows, *inner = np.indices(values.shape).reshape(values.ndim, values.size)
    dense_shape = np.array([*shape, *values.shape[1:]])
    return np.column_stack([outer[rows], *inner]), values.ravel(), dense_shape


def to_tensor_type(
    shape: Fact,
    values: Fact,
    _default: Fact,
    partitions: list[Fact],
    *,
    row_partition_types: tuple[str, ...],
) -> Shape:
    if len(row_partition_types) != len(partitions):
        raise ShapeError(f"It has {len(partitions)} partitions, of types {row_partition_types}.")
    ragged_rank = len(partitions) - (row_partition_types[0] == "FIRST_DIM_SIZE")
    natural = shapes.concat(shapes.unknown(1 + ragged_rank), _element_shape([], values))
    asked = shape.as_dims() if shape.rank == 1 else None
    if asked is not None:
        asked = tuple([None if size == -1 else size for size in asked])
        Fact.of_elements(asked).as_shape()
    result = shapes.merge(asked, natural, "The shapes asked for and of the ragged tensor")
    if result and (shape.rank == 0 or (shape.as_dims() or (None,))[0] == -1):
        by_splits = row_partition_types[0] == "ROW_SPLITS"
        return (row_count(partitions[0]) if by_splits else partitions[0].as_dim(), *result[1:])
    return result


@op("RaggedTensorToTensor", Category.SPARSE, rule=to_tensor_type)
def to_tensor(
    shape: Array,
    values: Array,
    default: Array,
    partitions: list[Array],
    *,
    row_partition_types: tuple[str, ...],
) -> Array:
    nested_lengths = nested_lengths_of(_as_splits(partitions, row_partition_types), values)
    indices, outer = sparse_layout(len(nested_lengths[0]), nested_lengths)
    if shape.ndim:
        outer = np.where(shape[: len(outer)] < 0, outer, shape[: len(outer)])
    element = values.shape[1:]
    if shapes.broadcast(default.shape, element) != element:
        raise OpError(f"A default of shape {list(default.shape)} cannot fill {list(element)}.")
    check_tensor_size((*outer, *element), values.itemsize)
    dense = np.full((*outer, *element), default, values.dtype)
    inside = (indices < outer).all(axis=1)
    dense[tuple(indices[inside].T)] = values[inside]
    return dense


def _as_splits(partitions: list[Array], kinds: tuple[str, ...]) -> list[Array]:
    if kinds[0] not in ("ROW_SPLITS", "FIRST_DIM_SIZE") or kinds == ("FIRST_DIM_SIZE",):
        raise OpError(f"Partitions of types {kinds} do not say how many rows there are.")
    nested: list[Array] = []
    count = 0
    for depth, (partition, kind) in enumerate(zip(partitions, kinds, strict=True)):
        if kind == "FIRST_DIM_SIZE" and depth == 0:
            count = partition.item()
            continue
        shapes.with_rank(partition.shape, 1, "A row partition")
        if kind == "VALUE_ROWIDS":
            if (np.diff(partition, prepend=0, append=max(count - 1, 0)) < 0).any():
                raise OpError(f"Row numbers must be sorted, and from 0 to {count - 1}.")
            check_tensor_size((count,), 8)
            partition = np.searchsorted(partition, np.arange(count + 1))
        elif kind != "ROW_SPLITS":
            raise UnsupportedError(f"Framewalk cannot read a row partition of type {kind}.")
        nested.append(partition)
        count = int(partition.max(initial=0))
    return nested
