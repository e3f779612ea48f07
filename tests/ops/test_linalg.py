import numpy as np
import pytest

from framewalk.errors import OpError, UnsupportedError
from framewalk.ops.facts import Fact
from framewalk.ops.registry import all_ops
from tests.ops.harness import OpGraph, model_of, run_op

SINGULAR = [[1.0, 2.0], [2.0, 4.0]]


def test_cholesky_spoils_only_the_matrix_that_is_not_positive_definite():
    factors = run_op("Cholesky", [[[1.0, 2.0], [2.0, 1.0]], [[4.0, 0.0], [0.0, 9.0]]])
    np.testing.assert_array_equal(factors, [[[np.nan, 0], [np.nan, np.nan]], [[2, 0], [0, 3]]])


def test_lu_factors_multiply_to_the_permuted_rows():
    x = np.random.default_rng(0).normal(size=(3, 5, 5))
    packed, permutation = run_op("Lu", x)
    product = (np.tril(packed, -1) + np.eye(5)) @ np.triu(packed)
    np.testing.assert_allclose(product, np.take_along_axis(x, permutation[..., None], 1))


def test_einsum_can_repeat_an_output_label():
    assert run_op("Einsum", [[1, 2]], equation="i->ii").tolist() == [[1, 0], [0, 2]]


@pytest.mark.parametrize(
    ("align", "packed"),
    [
        ("RIGHT_LEFT", [[0, 2, 6], [1, 5, 9], [4, 8, 0]]),
        ("LEFT_RIGHT", [[2, 6, 0], [1, 5, 9], [0, 4, 8]]),
    ],
)
def test_diagonals_pack_and_unpack(align, packed):
    x = [[1, 2, 0], [4, 5, 6], [0, 8, 9]]
    assert run_op("MatrixDiagPartV3", x, [-1, 1], 0, align=align).tolist() == packed
    assert run_op("MatrixDiagV3", packed, [-1, 1], -1, -1, 0, align=align).tolist() == x


def test_products_keep_symbols():
    x, y = Fact(("batch", "time", 8)), Fact((8, 4))
    ops = all_ops()
    assert ops["Einsum"].rule([x, y], equation="...i,ij->...j") == ("batch", "time", 4)
    shape = ops["BatchMatMulV2"].rule(x, y, op="BatchMatMulV2", adj_x=False, adj_y=False)
    assert shape == ("batch", "time", 4)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("MatMul", (np.ones((2, 3)), np.ones((4, 5))), r"\[2,3\] by \[4,5\].* 3 and 4"),
        ("MatrixInverse", (SINGULAR,), "singular"),
        ("Lu", (SINGULAR,), "singular"),
        ("MatrixDiagPartV3", (SINGULAR, 2, 0.0), "no diagonal 2"),
    ],
)
def test_errors_name_the_cause(op, inputs, message):
    with pytest.raises(OpError, match=message):
        run_op(op, *inputs)


def test_perturbing_a_singular_system_is_refused():
    diagonals = [[1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]
    with pytest.raises(UnsupportedError, match="perturb"):
        run_op("TridiagonalSolve", diagonals, [[1.0], [2.0]], perturb_singular=True)


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("Svd", {"compute_uv": False}),
        ("SelfAdjointEigV2", {"compute_v": False}),
        ("Eig", {"compute_v": False, "Tout": "complex64"}),
    ],
)
def test_an_output_that_is_turned_off_is_a_scalar_inferred_and_run(op, attrs):
    built = OpGraph(op, [np.eye(3, dtype=np.float32)], attrs)
    model, unused = model_of(built.graph_def({0: (3, 3)})), built.outputs[1:]
    assert {model.infer()[name].shape for name in unused} == {()}
    assert {value.shape for value in model.run(unused, {"in0": np.eye(3)})} == {()}
