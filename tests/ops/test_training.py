"""The optimisers, on steps that can be worked out by hand."""

import numpy as np
import pytest

from framewalk.errors import OpError
from tests.ops.harness import run_op


def test_the_ref_form_hands_on_the_updated_variable():
    output, variable = run_op("ApplyGradientDescent", [1.0, 2.0], 0.5, [2.0, -2.0])
    assert output.tolist() == variable.tolist() == [0, 3]


def test_the_first_step_of_adam_moves_each_weight_by_the_learning_rate():
    zeros, gradient = [0.0, 0.0], [100.0, -0.5]
    var, m, v = run_op(
        "ResourceApplyAdam", zeros, zeros, zeros, 0.9, 0.99, 0.1, 0.9, 0.99, 0.0, gradient
    )
    np.testing.assert_allclose([var, m, v], [[-0.1, 0.1], [10, -0.05], [100, 0.0025]], 1e-5)


def test_a_repeated_row_is_stepped_twice_and_an_unnamed_one_not_at_all():
    var, accum = run_op(
        "ResourceSparseApplyMomentum", [0.0, 0.0], [0.0, 8.0], 1.0, [4.0, 1.0], [0, 0], 0.5
    )
    assert (var.tolist(), accum.tolist()) == ([-7, 0], [3, 8])


def test_a_gradient_is_never_broadcast():
    with pytest.raises(OpError, match=r"var and delta must be equal, but are \[2\] and \[1\]"):
        run_op("ResourceApplyGradientDescent", [1.0, 2.0], 0.5, [2.0])


def test_a_variable_of_another_dtype_is_refused():
    with pytest.raises(OpError, match="is float64, not float32"):
        run_op("ResourceApplyGradientDescent", np.ones(1), 0.5, [2.0])
