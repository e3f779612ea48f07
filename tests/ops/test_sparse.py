import numpy as np
import pytest

from framewalk.errors import LimitError, OpError
from tests.ops.harness import run_op


def test_a_negative_index_does_not_wrap_round():
    with pytest.raises(OpError, match=r"index 1 is \[-1\], outside the shape \[3\]"):
        run_op("SparseToDense", [0, -1], [3], 1.0, 0.0, validate_indices=False)


def test_implicit_zeros_take_no_part_in_a_maximum():
    tensor = np.int64([[0, 0], [0, 2]]), [-7.0, -3.0], np.int64([2, 3])
    assert run_op("SparseReduceMax", *tensor, [1]).tolist() == [-3, 0]


def test_a_range_may_span_all_of_its_dtype():
    splits, values = run_op("RaggedRange", -(2**31), 2**31 - 1, 2**31 - 1)
    assert (splits.tolist(), values.tolist()) == ([0, 3], [-(2**31), -1, 2**31 - 2])


def test_huge_results_are_refused():
    with pytest.raises(LimitError):
        run_op("RaggedRange", 0.0, 1e18, 1.0)
    with pytest.raises(LimitError):
        run_op("SparseFillEmptyRows", np.int64([[0]]), [1], np.int64([2**40]), 0)
