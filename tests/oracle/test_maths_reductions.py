import itertools

import numpy as np
import pytest

from framewalk import dtypes
from tests.ops.harness import run_op
from tests.oracle.harness import assert_same, check_op, check_op_fails, draw, seeded
from tests.oracle.kernel_dtypes import kernel_dtypes

AXES = [
    ((2, 3, 4), [0, -1]),
    ((2, 3, 4), 1),
    ((2, 1, 4), []),
    ((), []),
    ((0, 3), [0]),
    ((0, 3), [1]),
    ((5,), [0]),
]
FLAGS = [False, True]
SORTED_IDS = [1, 1, 1, 2, 4, 4]


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


def draw_with_edges(rng, shape, dtype):
    return draw(rng, shape, dtype, edges=not dtypes.is_complex(dtype))


@pytest.mark.parametrize("op", ["Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm", "All", "Any"])
def test_reductions(op):
    rng = seeded(op)
    names = ["bool"] if op in ("All", "Any") else kernel_dtypes(op)
    for dtype in names:
        check_op(op, draw(rng, (4, 3), dtype), -1)
        if op != "Mean" or not dtypes.is_complex(dtype):  # TensorFlow makes that 0, not NaN
            check_op(op, draw(rng, (0, 2), dtype), 0)
    for (shape, axes), keep_dims in itertools.product(AXES, FLAGS):
        check_op(op, draw_with_edges(rng, shape, names[0]), ints(axes), keep_dims=keep_dims)
    for axes in ([2], [-3], [0, -2]):
        check_op_fails(op, draw(rng, (2, 3), names[0]), axes)


@pytest.mark.parametrize("op", ["Sum", "Mean", "Prod", "Max", "Min"])
def test_reductions_at_the_ends_of_integers(op):
    for dtype in ("int8", "uint8", "int32", "int64"):
        check_op(op, draw(seeded(op), (20, 3), dtype, edges=True), ints(1, np.int64))


@pytest.mark.parametrize("axes", [[1, 2], [2, -3], [0], [0, 2], [3], [0, 1, 2, 3]])
def test_large_means(axes):
    for keep_dims in FLAGS:
        check_op("Mean", draw(seeded(axes), (2, 20, 30, 8)), axes, keep_dims=keep_dims)


@pytest.mark.parametrize("op", ["ArgMax", "ArgMin"])
def test_arg_extremes(op):
    rng = seeded(op)
    for dtype, axis in zip(kernel_dtypes(op), itertools.cycle([0, 1, -1])):
        check_op(op, draw(rng, (4, 5, 3), dtype, edges=True), axis)
    check_op(op, [1.0, 3.0, 3.0, 1.0], ints(0, np.int64), output_type="int32")
    check_op(op, np.zeros((0, 2)), 1)
    for x, axis in [(np.zeros((0, 2)), 0), (np.zeros(2), 1), (np.zeros(2), [0]), (1.0, 0)]:
        check_op_fails(op, x, axis)


@pytest.mark.parametrize("op", ["Cumsum", "Cumprod", "CumulativeLogsumexp"])
def test_scans(op):
    rng = seeded(op)
    for dtype in kernel_dtypes(op):
        check_op(op, draw(rng, (2, 4), dtype), -1)
    for exclusive, reverse in itertools.product(FLAGS, FLAGS):
        for shape, axis in [((3, 4, 2), 1), ((0, 2), 0), ((1,), 0)]:
            check_op(op, draw(rng, shape), axis, exclusive=exclusive, reverse=reverse)
    check_op(op, [[-np.inf, -np.inf, 1], [1, np.inf, 2]], 1)
    check_op_fails(op, [1.0], 1)


@pytest.mark.parametrize("kind", ["Sum", "Mean", "Prod", "Max", "Min"])
def test_segments(kind):
    op, rng = f"Segment{kind}", seeded(kind)
    for dtype in kernel_dtypes(op):
        check_op(op, draw(rng, (6, 2), dtype), SORTED_IDS)
    check_op(op, draw(rng, (6,), edges=True), ints(SORTED_IDS, np.int64))
    check_op(op, draw(rng, (0, 2)), ints([]))
    check_op(op, draw(rng, (6, 0)), SORTED_IDS)
    for ids in ([1, 0, 1], [-1, 0, 0], [0, 1]):
        check_op_fails(op, draw(rng, (3,)), ids)


@pytest.mark.parametrize("kind", ["Sum", "Prod", "Max", "Min"])
def test_unsorted_segments(kind):
    op, rng = f"UnsortedSegment{kind}", seeded(kind)
    for dtype in kernel_dtypes(op):
        check_op(op, draw_with_edges(rng, (2, 3, 2), dtype), [[3, -1, 0], [3, 1, 0]], 5)
    check_op(op, draw(rng, (3,)), 1, ints(2, np.int64))
    check_op(op, draw(rng, (0, 2)), ints([]), 2)
    for ids, count in [([0, 1, 2], 2), ([0, 1], 2), ([0, 0, 0], -1)]:
        check_op_fails(op, draw(rng, (3,)), ids, count)
    # Only XLA has the sorted V2 ops, which are specified to agree with these.
    data = draw(rng, (6, 2))
    _, (want,) = check_op(op, data, SORTED_IDS, 7)
    assert_same(run_op(f"Segment{kind}V2", data, SORTED_IDS, 7), want)


@pytest.mark.parametrize("kind", ["Sum", "Mean", "SqrtN"])
def test_sparse_segments(kind):
    op, rng = f"SparseSegment{kind}", seeded(kind)
    indices, none = [3, 0, 3, 1, 0, 3], ints([])
    for dtype in kernel_dtypes(op):
        check_op(op, draw(rng, (4, 2), dtype), indices, SORTED_IDS)
    data, grad = draw(rng, (4, 2, 3)), draw(rng, (5, 2))
    check_op(op, data, none, none, sparse_gradient=True)
    check_op(f"{op}WithNumSegments", data, indices, SORTED_IDS, 7)
    check_op(f"{op}WithNumSegments", data, none, none, 2)
    check_op_fails(f"{op}WithNumSegments", data, indices, SORTED_IDS, 4)
    for bad_indices, ids in [([4], [0]), ([-1], [0]), ([0, 1], [1, 0]), ([0, 1], [0])]:
        check_op_fails(op, data, bad_indices, ids)
    check_op(f"{op}GradV2", grad, none, none, 5)
    for version in ("Grad", "GradV2"):
        check_op(op + version, grad, indices, SORTED_IDS, 5)
        check_op_fails(op + version, grad, indices, SORTED_IDS, 3)
        check_op_fails(op + version, grad[:4], indices, SORTED_IDS, 5)
