"""Reductions of the rows that share a segment id."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Dim, Shape
from framewalk.limits import check_tensor_size
from framewalk.ops.facts import Fact
from framewalk.ops.maths.arithmetic import divide
from framewalk.ops.maths.precision import finite_range, is_half, widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import concat, merge, merge_dim, with_min_rank, with_rank

_HALVES_IN_A_VECTOR = 8
_ROUNDING = ("SegmentSum", "SegmentProd")
_COMBINERS: dict[str, np.ufunc] = {
    "Sum": np.add,
    "Mean": np.add,
    "SqrtN": np.add,
    "Prod": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
}


def _reduction_in(op: str) -> str:
    return next(name for name in _COMBINERS if name in op)


def _check_range(indices: Array, count: int, what: str) -> None:
    outside = indices[(indices < 0) | (indices >= count)]
    if outside.size:
        raise OpError(f"{what} {outside[0]} is out of range: it must be in [0, {count}).")


def _count_sorted(ids: Array, count: Array | None = None) -> int:
    """How many segments there are, having checked the ids."""
    falls = np.flatnonzero(ids[1:] < ids[:-1])
    if falls.size:
        before, after = ids[falls[0] : falls[0] + 2]
        raise OpError(f"Segment ids must be sorted, but {after} follows {before}.")
    segments = int(ids.max(initial=-1)) + 1 if count is None else count.item()
    _check_range(ids, segments, "Segment id")
    return segments


def _averaged(sums: Array, lengths: Array, reduction: str) -> Array:
    """Each row divided as a mean asks, given the length of its segment."""
    if reduction not in ("Mean", "SqrtN"):
        return sums
    divisors = lengths if reduction == "Mean" else np.sqrt(lengths)
    return divide(sums, divisors.astype(sums.dtype).reshape(-1, *[1] * (sums.ndim - 1)))


def _reduce_sorted(rows: Array, ids: Array, count: int, reduction: str, empty: float) -> Array:
    check_tensor_size((count, *rows.shape[1:]), rows.itemsize)
    rows = widen(rows)
    result = np.full((count, *rows.shape[1:]), empty, rows.dtype)
    if rows.size:
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        reduced = _COMBINERS[reduction].reduceat(rows, starts, 0, rows.dtype)
        result[ids[starts]] = _averaged(reduced, np.diff(starts, append=len(ids)), reduction)
    return result


def _reduce_in_turn(rows: Array, ids: Array, count: int, reduction: str) -> Array:
    """A sum, mean or product of halves, rounded after each row as TensorFlow rounds it."""
    check_tensor_size((count, *rows.shape[1:]), rows.itemsize)
    result = np.full((count, *rows.shape[1:]), reduction == "Prod", rows.dtype)
    _COMBINERS[reduction].at(result, ids, rows)
    return _averaged(result, np.bincount(ids, minlength=count).clip(1), reduction)


def _reduce_unsorted(rows: Array, ids: Array, count: int, reduction: str) -> Array:
    """Every segment starts from the reduction's finite identity."""
    if is_half(rows) and reduction in ("Sum", "Prod"):
        return _reduce_in_turn(rows, ids, count, reduction)
    order = np.argsort(ids, kind="stable")
    if reduction not in ("Max", "Min"):
        return _reduce_sorted(rows[order], ids[order], count, reduction, reduction == "Prod")
    start = finite_range(rows)[reduction == "Min"]
    reduced = _reduce_sorted(rows[order], ids[order], count, reduction, start)
    return _COMBINERS[reduction](reduced, start)


def _row_shape(data: Fact) -> Shape:
    shape = with_min_rank(data.shape, 1, "The data")
    return None if shape is None else shape[1:]


def _segment_count(ids: Fact, count: Fact | None) -> Dim:
    if count is None:
        return None if ids.value is None else int(ids.value.max(initial=-1)) + 1
    segments = count.as_dim()
    if isinstance(segments, int) and segments < 0:
        raise ShapeError(f"The number of segments cannot be negative, but is {segments}.")
    return segments


def segment_type(data: Fact, ids: Fact, count: Fact | None = None) -> Shape:
    row = _row_shape(data)
    (length,) = with_rank(ids.shape, 1, "The segment ids")
    merge_dim(data.dim(0), length, "The numbers of rows and of segment ids")
    return concat((_segment_count(ids, count),), row)


@op(
    "SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin",
    Category.REDUCTION,
    rule=segment_type,
)
def segment(data: Array, ids: Array, *, op: str) -> Array:
    # Whole vectors of columns are summed in another order, whose result is nearer to the truth.
    is_narrow = math.prod(data.shape[1:]) < _HALVES_IN_A_VECTOR
    if is_half(data) and (op == "SegmentMean" or (is_narrow and op in _ROUNDING)):
        return _reduce_in_turn(data, ids, _count_sorted(ids), _reduction_in(op))
    return _reduce_sorted(data, ids, _count_sorted(ids), _reduction_in(op), op == "SegmentProd")


@op("SegmentSumV2 SegmentProdV2 SegmentMaxV2 SegmentMinV2", Category.REDUCTION, rule=segment_type)
def segment_v2(data: Array, ids: Array, count: Array, *, op: str) -> Array:
    return _reduce_unsorted(data, ids, _count_sorted(ids, count), _reduction_in(op))


def unsorted_segment_type(data: Fact, ids: Fact, count: Fact) -> Shape:
    segments = _segment_count(ids, count)
    if data.shape is None or ids.shape is None:
        return None
    merge(data.shape[: ids.rank], ids.shape, "The data's first sizes and the segment ids' shape")
    return (segments, *data.shape[ids.rank :])


@op(
    "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
    Category.REDUCTION,
    rule=unsorted_segment_type,
)
def unsorted_segment(data: Array, ids: Array, count: Array, *, op: str) -> Array:
    kept = ids >= 0  # a negative id drops its row
    _check_range(ids[kept], count.item(), "Segment id")
    return _reduce_unsorted(data[kept], ids[kept], count.item(), _reduction_in(op))


def sparse_segment_type(data: Fact, indices: Fact, ids: Fact, count: Fact | None = None) -> Shape:
    merge(
        with_rank(indices.shape, 1, "The indices"),
        with_rank(ids.shape, 1, "The segment ids"),
        "The shapes of the indices and the segment ids",
    )
    return concat((_segment_count(ids, count),), _row_shape(data))


def _gather_rows(data: Array, indices: Array, what: str) -> Array:
    _check_range(indices, len(data), what)
    check_tensor_size((len(indices), *data.shape[1:]), data.itemsize)
    return data[indices]


@op(
    "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments "
    "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
    Category.REDUCTION,
    rule=sparse_segment_type,
    ignores=("sparse_gradient",),
)
def sparse_segment(
    data: Array, indices: Array, ids: Array, count: Array | None = None, *, op: str
) -> Array:
    rows = _gather_rows(data, indices, "Index")
    return _reduce_sorted(rows, ids, _count_sorted(ids, count), _reduction_in(op), 0)


def _row_gradients(grad: Array, indices: Array, ids: Array, row_count: Array, op: str) -> Array:
    """What each gathered row gets of its segment's gradient."""
    _check_range(indices, row_count.item(), "Index")
    rows = widen(_gather_rows(grad, ids, "Segment id"))
    return _averaged(rows, np.bincount(ids)[ids], _reduction_in(op))


@op(
    "SparseSegmentSumGrad SparseSegmentMeanGrad SparseSegmentSqrtNGrad",
    Category.REDUCTION,
    rule=sparse_segment_type,
)
def sparse_segment_grad(
    grad: Array, indices: Array, ids: Array, row_count: Array, *, op: str
) -> Array:
    rows = _row_gradients(grad, indices, ids, row_count, op)
    return _reduce_unsorted(rows, indices, row_count.item(), "Sum")


def sparse_segment_grad_v2_type(
    grad: Fact, indices: Fact, ids: Fact, row_count: Fact
) -> list[Shape]:
    sparse_segment_type(grad, indices, ids, row_count)
    return [concat((None,), _row_shape(grad)), (None,)]


@op(
    "SparseSegmentSumGradV2 SparseSegmentMeanGradV2 SparseSegmentSqrtNGradV2",
    Category.REDUCTION,
    rule=sparse_segment_grad_v2_type,
)
def sparse_segment_grad_v2(
    grad: Array, indices: Array, ids: Array, row_count: Array, *, op: str
) -> tuple[Array, Array]:
    rows = _row_gradients(grad, indices, ids, row_count, op)
    used, positions = np.unique(indices, return_inverse=True)
    return _reduce_unsorted(rows, positions, len(used), "Sum"), used
