"""Factorisations, determinants and functions of a matrix."""

import warnings

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Dim, Shape
from framewalk.ops.facts import Fact
from framewalk.ops.linalg.matrices import (
    adjoint_of,
    each_matrix,
    scipy_linalg,
    split_matrix,
    split_square,
    square_type,
)
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import concat, merge

# For an output that an attribute turns off. TensorFlow gives a scalar, although it infers [0].
_NOT_COMPUTED = np.zeros(())


@op("Cholesky", Category.LINALG, rule=square_type)
def cholesky(x: Array) -> Array:
    return each_matrix(_cholesky_or_nan, widen(x))


def _cholesky_or_nan(matrix: Array) -> Array:
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return np.tril(np.full_like(matrix, np.nan))


def cholesky_grad_type(factor: Fact, grad: Fact) -> Shape:
    return merge(square_type(factor), grad.shape, "The shapes of the factor and its gradient")


@op("CholeskyGrad", Category.LINALG, rule=cholesky_grad_type)
def cholesky_grad(factor: Array, grad: Array) -> Array:
    factor, grad = np.tril(widen(factor)), np.tril(widen(grad))
    identity = np.eye(factor.shape[-1], dtype=factor.dtype)
    inverse = each_matrix(
        lambda matrix: scipy_linalg().get_blas_funcs("trsm", [matrix])(
            1, matrix, identity, lower=1
        ),
        factor,
    )
    one_sided = inverse.mT @ (np.tril(factor.mT @ grad) * (1 - identity / 2)) @ inverse
    return (one_sided + one_sided.mT) / 2


def lu_type(x: Fact) -> list[Shape]:
    batch, order = split_square(x)
    return [concat(batch, (order, order)), concat(batch, (order,))]


@op("Lu", Category.LINALG, rule=lu_type)
def lu(x: Array) -> tuple[Array, Array]:
    """Not LAPACK's, which would choose other pivots than TensorFlow among complex numbers."""
    if x.size == 0:
        return x, np.zeros(x.shape[:-1])
    order = x.shape[-1]
    factors = widen(x).reshape(-1, order, order).copy()
    every = np.arange(len(factors))
    permutation = np.tile(np.arange(order), (len(factors), 1))
    for k in range(order):
        pivot = k + np.abs(factors[:, k:, k]).argmax(axis=1)
        for rows in (factors, permutation):
            rows[every, k], rows[every, pivot] = rows[every, pivot], rows[every, k]
        if not factors[:, k, k].all():
            raise OpError("The matrix is singular, so it has no LU factors.")
        factors[:, k + 1 :, k] /= factors[:, k, k, None]
        factors[:, k + 1 :, k + 1 :] -= factors[:, k + 1 :, k, None] * factors[:, None, k, k + 1 :]
    return factors.reshape(x.shape), permutation.reshape(x.shape[:-1])


def _shorter(rows: Dim, columns: Dim) -> Dim:
    if isinstance(rows, int) and isinstance(columns, int):
        return min(rows, columns)
    if 0 in (rows, columns):
        return 0
    return rows if rows == columns else None


def qr_type(x: Fact, *, full_matrices: bool) -> list[Shape]:
    batch, rows, columns = split_matrix(x)
    inner = rows if full_matrices else _shorter(rows, columns)
    return [concat(batch, (rows, inner)), concat(batch, (inner, columns))]


@op("Qr", Category.LINALG, rule=qr_type)
def qr(x: Array, *, full_matrices: bool) -> tuple[Array, Array]:
    q, r = np.linalg.qr(widen(x), "complete" if full_matrices else "reduced")
    return q, r


# TensorFlow declares an output that is turned off as [0], but makes it a scalar. Claiming neither
# contradicts no run and no shape stored in a file.


def svd_type(x: Fact, *, compute_uv: bool, full_matrices: bool) -> list[Shape]:
    batch, rows, columns = split_matrix(x)
    count = _shorter(rows, columns)
    if not compute_uv:
        return [concat(batch, (count,)), (), ()]
    bases = [concat(batch, (size, size if full_matrices else count)) for size in (rows, columns)]
    return [concat(batch, (count,)), *bases]


@op("Svd", Category.LINALG, rule=svd_type)
def svd(x: Array, *, compute_uv: bool, full_matrices: bool) -> tuple[Array, Array, Array]:
    """A matrix that is not finite gives NaN. The signs of the vectors are LAPACK's."""
    finite = np.isfinite(x).all(axis=(-2, -1), keepdims=True)
    x = np.where(finite, widen(x), 0)
    spoil = np.where(finite, 1, np.nan).astype(x.dtype)
    if not compute_uv:
        return np.linalg.svdvals(x) * spoil[..., 0], _NOT_COMPUTED, _NOT_COMPUTED
    u, values, v_adjoint = np.linalg.svd(x, full_matrices)
    return values * spoil[..., 0], u * spoil, adjoint_of(v_adjoint) * spoil


def eig_type(x: Fact, *, compute_v: bool) -> list[Shape]:
    batch, order = split_square(x)
    return [concat(batch, (order,)), concat(batch, (order, order)) if compute_v else ()]


def _refuse_non_finite(x: Array) -> None:
    if not np.isfinite(x).all():
        raise OpError("A matrix with NaN or infinity has no eigenvalues. Check its source.")


@op("SelfAdjointEigV2", Category.LINALG, rule=eig_type)
def self_adjoint_eig(x: Array, *, compute_v: bool) -> tuple[Array, Array]:
    x = np.tril(widen(x))
    _refuse_non_finite(x)
    if not compute_v:
        return np.linalg.eigvalsh(x), _NOT_COMPUTED
    values, vectors = np.linalg.eigh(x)
    return values, vectors


@op("Eig", Category.LINALG, rule=eig_type)
def eig(x: Array, *, compute_v: bool) -> tuple[Array, Array]:
    """As in TensorFlow, only a complex matrix has its eigenvalues in order, by magnitude."""
    _refuse_non_finite(x)
    values, vectors = np.linalg.eig(x)
    if x.dtype.kind == "c":
        order = np.argsort(np.abs(values))
        values = np.take_along_axis(values, order, -1)
        vectors = np.take_along_axis(vectors, order[..., None, :], -1)
    return values, vectors if compute_v else _NOT_COMPUTED


def determinant_type(x: Fact) -> Shape:
    return split_square(x)[0]


@op("MatrixDeterminant", Category.LINALG, rule=determinant_type)
def determinant(x: Array) -> Array:
    return np.linalg.det(widen(x))


def log_determinant_type(x: Fact) -> list[Shape]:
    return [determinant_type(x)] * 2


@op("LogMatrixDeterminant", Category.LINALG, rule=log_determinant_type)
def log_determinant(x: Array) -> tuple[Array, Array]:
    sign, logarithm = np.linalg.slogdet(widen(x))
    return sign, logarithm


_FUNCTIONS = {"MatrixSquareRoot": "sqrtm", "MatrixLogarithm": "logm", "MatrixExponential": "expm"}


@op(" ".join(_FUNCTIONS), Category.LINALG, rule=square_type)
def matrix_function(x: Array, *, op: str) -> Array:
    """NaN where the matrix is not finite, or is real and has no real result."""
    function = getattr(scipy_linalg(), _FUNCTIONS[op])

    def apply(matrix: Array) -> Array:
        if np.isfinite(matrix).all():
            result = function(matrix)
            if np.iscomplexobj(matrix) or not np.iscomplexobj(result):
                return result
        return np.full_like(matrix, np.nan)

    with warnings.catch_warnings(action="ignore"):  # of ill-conditioned matrices
        return each_matrix(apply, widen(x))
