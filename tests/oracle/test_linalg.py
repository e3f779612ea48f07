import itertools

import numpy as np
import pytest

from tests.oracle.harness import assert_same, check_op, check_op_fails, draw, seeded
from tests.oracle.kernel_dtypes import kernel_dtypes

FLAGS = [False, True]
FLAG_PAIRS = list(itertools.product(FLAGS, FLAGS))
INEXACT = ["float32", "float64", "complex64", "complex128"]
SQUARES = [(3, 3), (2, 1, 4, 4), (1, 1), (0, 2, 2), (2, 0, 0)]
SINGULAR = [[1.0, 2.0], [2.0, 4.0]]


def dominant(rng, shape, dtype):
    """Well conditioned, with eigenvalues whose real parts are positive."""
    return draw(rng, shape, dtype, -1, 1) + 5 * np.eye(*shape[-2:], dtype=dtype)


def flipped(shape, flip):
    return (*shape[:-2], shape[-1], shape[-2]) if flip else shape


def test_matmul():
    rng = seeded("MatMul")
    for dtype, (flip_a, flip_b) in zip(kernel_dtypes("MatMul"), itertools.cycle(FLAG_PAIRS)):
        a, b = draw(rng, flipped((2, 3), flip_a), dtype), draw(rng, flipped((3, 4), flip_b), dtype)
        check_op("MatMul", a, b, transpose_a=flip_a, transpose_b=flip_b)
    check_op("MatMul", draw(rng, (2, 0)), draw(rng, (0, 3)))
    check_op("MatMul", draw(rng, (4, 4), "int32", edges=True), draw(rng, (4, 4), "int32"))
    a, b = draw(rng, (3, 2)), draw(rng, (3, 4), "bfloat16")
    check_op("SparseMatMul", a, b, transpose_a=True, a_is_sparse=True, tolerance=1e-2)
    check_op_fails("MatMul", a, a)
    check_op_fails("MatMul", a, a[0])


@pytest.mark.parametrize("op", ["BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "complex64"])
def test_batch_matmul(op, dtype):
    rng = seeded(op)
    attrs = {"Tout": dtype} if op == "BatchMatMulV3" else {}
    batches = [((2,), (2,)), ((0,), (0,)), ((), ()), ((2, 3), (2, 3))]
    if op != "BatchMatMul":
        batches = [((2, 3), ()), ((0,), (1,)), ((2, 1), (3,)), ((), (2,))]
    for (left, right), (adj_x, adj_y) in zip(batches, FLAG_PAIRS, strict=True):
        x = draw(rng, flipped((*left, 2, 3), adj_x), dtype)
        y = draw(rng, flipped((*right, 3, 4), adj_y), dtype)
        check_op(op, x, y, adj_x=adj_x, adj_y=adj_y, **attrs)
    check_op_fails(op, draw(rng, (2, 2, 2), dtype), draw(rng, (3, 2, 2), dtype), **attrs)


def test_batch_matmul_into_a_wider_dtype():
    x = draw(seeded("int8"), (2, 3, 3), "int8", -128, 127)
    check_op("BatchMatMulV3", x, x, Tout="int32")


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij,jk->ik", [(2, 3), (3, 4)]),
        ("ij,jk->ki", [(2, 0), (0, 4)]),
        ("...ij,...jk->...ik", [(2, 1, 2, 3), (4, 3, 2)]),
        ("aBc,cde->aBde", [(4, 9, 16), (16, 4, 8)]),
        ("a...b,b->...a", [(2, 3, 4, 5), (5,)]),
        ("ii->", [(3, 3)]),
        ("iij->ji", [(3, 3, 2)]),
        ("i...->ii...", [(3, 2)]),
        ("i,j->iji", [(2,), (3,)]),
        (",->", [(), ()]),
        ("...i->i", [(3,)]),
        ("i->...i", [(3,)]),
    ],
)
def test_einsum(equation, shapes):
    rng = seeded(equation)
    for dtype in ("float32", "int32", "complex128", "float16"):
        check_op("Einsum", [draw(rng, shape, dtype) for shape in shapes], equation=equation)


@pytest.mark.parametrize(
    "equation", ["ij,jk", "ij,jk->z", "i,jk->i", "ij,ij->i", "...j,jk->k", "ij->i"]
)
def test_invalid_einsum(equation):
    check_op_fails("Einsum", [np.ones((1, 3)), np.ones((3, 3))], equation=equation)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("shape", SQUARES)
def test_square_matrices(dtype, shape):
    rng = seeded(dtype, shape)
    x, rhs = dominant(rng, shape, dtype), draw(rng, (*shape[:-1], 2), dtype)
    for op in ("MatrixDeterminant", "LogMatrixDeterminant", "Lu"):
        check_op(op, draw(rng, shape, dtype))
    check_op("Cholesky", x @ x.conj().mT)
    check_op("MatrixSquareRoot", x)
    check_op("MatrixExponential", x)
    if x.dtype.kind == "c":
        check_op("MatrixLogarithm", x)
    else:
        check_op("CholeskyGrad", x, draw(rng, shape, dtype))
    for adjoint in FLAGS:
        check_op("MatrixInverse", x, adjoint=adjoint)
        check_op("MatrixSolve", x, rhs, adjoint=adjoint)
        for lower in FLAGS:
            check_op("MatrixTriangularSolve", x, rhs, adjoint=adjoint, lower=lower)


def test_degenerate_matrices():
    for op in ("MatrixInverse", "Lu"):
        check_op_fails(op, SINGULAR)
    check_op_fails("MatrixSolve", SINGULAR, SINGULAR)
    check_op_fails("MatrixSolveLs", np.zeros((2, 2)), np.ones((2, 1)), np.float64(0))
    for op in ("MatrixDeterminant", "LogMatrixDeterminant"):
        check_op(op, SINGULAR)
    with_nan = [[1.0, 2.0], [np.nan, 4.0]]
    for op in ("MatrixInverse", "MatrixDeterminant", "Svd"):
        check_op(op, with_nan)
    check_op_fails("SelfAdjointEigV2", with_nan)
    # Above the diagonal of a matrix that it cannot factor, TensorFlow leaves what was in memory.
    matrices = [[[1.0, 2.0], [2.0, 1.0]], [[4.0, 9.0], [1.0, 3.0]]]
    (got,), (want,) = check_op("Cholesky", matrices, values=False)
    np.testing.assert_allclose(got, np.tril(want), 1e-6)
    check_op("MatrixSquareRoot", [[-1.0, 0.0], [0.0, 4.0]])
    check_op("MatrixTriangularSolve", [[0.0, 0.0], [2.0, 4.0]], [[1.0], [1.0]])
    check_op(
        "MatrixTriangularSolve", dominant(seeded(), (2, 1, 3, 3), "float64"), np.ones((4, 3, 2))
    )
    for op in ("Cholesky", "MatrixInverse", "MatrixDeterminant", "Lu", "SelfAdjointEigV2"):
        check_op_fails(op, np.ones((2, 3)))
        check_op_fails(op, np.ones(2))


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("shape", [(3, 3), (2, 5, 3), (2, 4), (0, 3, 2)])
def test_rectangular_matrices(dtype, shape):
    rng = seeded(dtype, shape)
    x, rhs = dominant(rng, shape, dtype), draw(rng, (*shape[:-1], 2), dtype)
    for flag in FLAGS:
        check_op("Qr", x, full_matrices=flag)
        check_op("MatrixSolveLs", x, rhs, np.float64(0.5), fast=flag)
        (s, u, v), want = check_op("Svd", x, full_matrices=flag, values=False)
        assert_same(s, want[0])
        count = s.shape[-1]  # the vectors' signs are free, so they are checked by their product
        assert_same(u[..., :count] * s[..., None, :] @ v[..., :count].conj().mT, x, 1e-4)
    got, want = check_op("Svd", x, compute_uv=False, values=False)
    assert_same(got[0], want[0])


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("compute_v", FLAGS)
def test_eigenvalues(dtype, compute_v):
    x = draw(seeded(dtype), (3, 4, 4), dtype)
    got, want = check_op("SelfAdjointEigV2", x, compute_v=compute_v, values=False)
    assert_same(got[0], want[0])
    if compute_v:
        assert_same(abs(got[1]), abs(want[1]), 1e-3)  # each vector's phase is free

    wide = np.result_type(dtype, np.complex64).name
    (values, vectors), want = check_op("Eig", x, compute_v=compute_v, Tout=wide, values=False)
    if x.dtype.kind == "c":
        assert_same(values, want[0])
    for part in (np.real, np.imag):
        assert_same(np.sort(part(values)), np.sort(part(want[0])), 1e-4)
    if compute_v:
        assert_same(x @ vectors, vectors * values[:, None], 1e-4)


@pytest.mark.parametrize("dtype", INEXACT)
@pytest.mark.parametrize("order", [1, 2, 5])
def test_banded_systems(dtype, order):
    rng = seeded(dtype, order)
    diagonals, rhs = draw(rng, (2, 3, order), dtype), draw(rng, (2, order, 3), dtype)
    check_op("TridiagonalMatMul", *np.split(diagonals, 3, axis=1), rhs)
    for pivoting in FLAGS:
        check_op("TridiagonalSolve", diagonals, rhs, partial_pivoting=pivoting, tolerance=1e-3)
    for lower, adjoint in FLAG_PAIRS:
        check_op("BandedTriangularSolve", diagonals[:, :order], rhs, lower=lower, adjoint=adjoint)


@pytest.mark.parametrize("pivoting", FLAGS)
def test_tridiagonal_zero_pivots(pivoting):
    for main in ([1.0, 1.0], [0.0, 0.0]):
        diagonals = [[1.0, 0.0], main, [0.0, 1.0]]
        check_op("TridiagonalSolve", diagonals, [[1.0], [2.0]], partial_pivoting=pivoting)


@pytest.mark.parametrize("dtype", ["float32", "int64", "bool", "complex64"])
def test_main_diagonals_and_bands(dtype):
    rng = seeded(dtype)
    for shape in [(3, 3), (2, 2, 4), (4, 2), (0, 3), (0, 2, 2)]:
        x = draw(rng, shape, dtype)
        (diagonal,), _ = check_op("MatrixDiagPart", x)
        check_op("MatrixDiag", diagonal)
        check_op("MatrixSetDiag", x, draw(rng, diagonal.shape, dtype))
    for below, above in [(0, 0), (-1, 0), (1, -1), (3, 4), (-1, -1), (1, 2)]:
        check_op("MatrixBandPart", draw(rng, (2, 3, 4), dtype), below, above)
    check_op_fails("MatrixBandPart", draw(rng, (2, 2), dtype), 3, 0)


def test_diag():
    for shape in [(3,), (2, 3), (0,)]:
        check_op("Diag", draw(seeded(shape), shape))
        check_op("DiagPart", draw(seeded(shape), shape * 2))
    check_op_fails("Diag", 1.0)
    check_op_fails("DiagPart", np.ones((2, 3)))
    check_op_fails("DiagPart", np.ones((2, 2, 2)))


@pytest.mark.parametrize("align", [None, "LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"])
def test_packed_diagonals(align):
    rng = seeded(align)
    version, attrs = ("V3", {"align": align}) if align else ("V2", {})
    for _ in range(10):
        rows, columns = rng.integers(1, 6, 2).tolist()
        low, high = sorted(rng.integers(1 - rows, columns, 2).tolist())
        k = low if low == high else [low, high]
        x = draw(rng, (2, rows, columns)[rng.integers(2) :])
        (packed,), _ = check_op(f"MatrixDiagPart{version}", x, k, 9.0, **attrs)
        check_op(f"MatrixSetDiag{version}", x, -packed, k, **attrs)
        for dims in [(rows, columns), (-1, -1), (rows, -1), (-1, columns)]:
            check_op(f"MatrixDiag{version}", packed, k, *dims, 9.0, **attrs)


def test_invalid_packed_diagonals():
    x = np.ones((2, 3), np.float32)
    for k in (3, -2, [1, 0], [0, 1, 2]):
        check_op_fails("MatrixDiagPartV3", x, k, 0.0)
    check_op_fails("MatrixSetDiagV3", x, x[0], 0)
    for k, rows, columns in [([0, 2], -1, -1), (0, 2, 3), (0, 4, 4)]:
        check_op_fails("MatrixDiagV3", x, k, rows, columns, 0.0)
