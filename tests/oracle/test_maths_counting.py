import numpy as np
import pytest

from framewalk import dtypes
from tests.oracle.harness import check_op, check_op_fails, draw, seeded
from tests.oracle.kernel_dtypes import kernel_dtypes

NO_WEIGHTS = np.zeros(0, np.float32)


def int64(values):
    return np.array(values, np.int64)


@pytest.mark.parametrize("dtype", ["int32", "int64", "bfloat16", "float32", "float64"])
def test_range(dtype):
    held = dtypes.to_numpy(dtype)
    for bounds in [(0, 5, 1), (3, 3, 2), (7, -4, -3), (1, 8, 7)]:
        check_op("Range", *np.array(bounds).astype(held))
    for bounds in [(0, 5, 0), (0, 5, -1), (5, 0, 1)]:
        check_op_fails("Range", *np.array(bounds).astype(held))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_range_length_where_rounding_decides(dtype):
    rng = seeded(dtype)
    for start, step, count in rng.integers(1, 30, (60, 3)):
        check_op("Range", *np.array([start / 10, (start + step * count) / 10, step / 10], dtype))


def test_range_edges():
    check_op("Range", -(2**31), 2**31 - 1, 2**30)
    check_op_fails("Range", 0.0, np.inf, 1.0)
    check_op_fails("Range", [0, 1], 4, 1)


def test_linspace():
    for dtype in kernel_dtypes("LinSpace"):
        for count in (1, 2, 7):
            check_op("LinSpace", *draw(seeded(count), (2,), dtype), count)
    check_op_fails("LinSpace", 0.0, 1.0, 0)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float32", "float64"])
def test_bucketize_and_histogram(dtype):
    rng = seeded(dtype)
    for boundaries in ([-2.0, 0.0, 0.1, 1.0, 1.0, 3.0], []):
        check_op("Bucketize", draw(rng, (5, 6), dtype, edges=True), boundaries=boundaries)
    check_op_fails("Bucketize", draw(rng, (2,), dtype), boundaries=[1.0, 0.0])
    tenths = (np.arange(-50, 51) / 10).astype(dtype)
    for low, high, bins in [(-3, 4, 7), (0, 1, 10), (-1, 2, 30), (1, 4, 9), (-4, 3, 5), (0, 1, 1)]:
        check_op("HistogramFixedWidth", tenths, np.array([low, high], dtype), bins)
    check_op("HistogramFixedWidth", tenths[:0], np.array([0, 1], dtype), 3)
    check_op_fails("HistogramFixedWidth", tenths, np.array([1, 1], dtype), 3)
    check_op_fails("HistogramFixedWidth", tenths, np.array([0, 1], dtype), 0)


def test_histogram_of_non_finite_values():
    check_op("HistogramFixedWidth", [np.inf, -np.inf, 1], [0.0, 2.0], 2)
    check_op_fails("HistogramFixedWidth", [np.nan], [0.0, 2.0], 2)


@pytest.mark.parametrize("dtype", kernel_dtypes("Bincount"))
@pytest.mark.parametrize("weighted", [False, True])
def test_bincounts(dtype, weighted):
    rng = seeded(dtype)

    def sample(*shape):
        return draw(rng, shape, "int32", 0, 5), draw(rng, shape if weighted else (0,), dtype)

    for shape in [(9,), (3, 4), (0,)]:
        values, weights = sample(*shape)
        check_op("Bincount", values, 4, weights)
        for binary in (False, True):
            check_op("DenseBincount", values, 4, weights, binary_output=binary)
    values, weights = sample(5)
    indices = int64([[0, 0], [0, 1], [0, 4], [2, 2], [2, 3]])
    for binary in (False, True):
        check_op("RaggedBincount", int64([0, 2, 2, 5]), values, 4, weights, binary_output=binary)
        for sparse, shape in [(indices, int64([4, 5])), (indices[:, 1:], int64([5]))]:
            check_op("SparseBincount", sparse, values, shape, 4, weights, binary_output=binary)


def test_invalid_bincounts():
    for op in ("Bincount", "DenseBincount"):
        check_op_fails(op, [1, -1], 3, NO_WEIGHTS)
        check_op_fails(op, [1, 1], -3, NO_WEIGHTS)
        check_op_fails(op, [1, 1], 3, [1.0])
    check_op_fails("RaggedBincount", int64([0, 3]), [1, 1], 3, NO_WEIGHTS)
    check_op_fails("SparseBincount", int64([[2, 0]]), [1], int64([2, 2]), 3, NO_WEIGHTS)
