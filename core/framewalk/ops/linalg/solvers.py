"""Inverses and linear systems."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError, UnsupportedError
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
from framewalk.ops.shapes import broadcast, concat, merge, merge_dim, with_rank

_SINGULAR = "The matrix is singular, so it cannot be inverted."


@contextmanager
def _failing_with(message: str) -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError as error:
        raise OpError(message) from error


@op("MatrixInverse", Category.LINALG, rule=square_type)
def inverse(x: Array, *, adjoint: bool) -> Array:
    with _failing_with(_SINGULAR):
        return np.linalg.inv(widen(adjoint_of(x) if adjoint else x))


def _system_shape(batch: Shape, equations: Dim, rhs: Fact, *, broadcasts: bool = False) -> Shape:
    """The shape of the right-hand side, once it is matched with its matrices."""
    rhs_batch, rows, columns = split_matrix(rhs, "The right-hand side")
    rows = merge_dim(equations, rows, "The numbers of rows on the two sides")
    batch = broadcast(batch, rhs_batch) if broadcasts else merge(batch, rhs_batch, "Batch shapes")
    return concat(batch, (rows, columns))


def solve_type(matrix: Fact, rhs: Fact, *, op: str) -> Shape:
    return _system_shape(*split_square(matrix), rhs, broadcasts=op == "MatrixTriangularSolve")


@op("MatrixSolve", Category.LINALG, rule=solve_type)
def solve(matrix: Array, rhs: Array, *, adjoint: bool) -> Array:
    if rhs.size == 0:
        return rhs
    with _failing_with(_SINGULAR):
        return np.linalg.solve(widen(adjoint_of(matrix) if adjoint else matrix), widen(rhs))


@op("MatrixTriangularSolve", Category.LINALG, rule=solve_type)
def triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    """Through BLAS, which like TensorFlow divides by a zero pivot where LAPACK would fail."""
    matrix, rhs = widen(matrix), widen(rhs)
    trsm = scipy_linalg().get_blas_funcs("trsm", [rhs])
    return each_matrix(lambda a, b: trsm(1, a, b, lower=lower, trans_a=2 * adjoint), matrix, rhs)


def banded_solve_type(bands: Fact, rhs: Fact) -> Shape:
    batch, count, order = split_matrix(bands, "The bands")
    if count == 0 or (isinstance(count, int) and isinstance(order, int) and count > order):
        raise ShapeError(f"A triangular matrix of order {order} cannot have {count} bands.")
    return _system_shape(batch, order, rhs, broadcasts=True)


@op("BandedTriangularSolve", Category.LINALG, rule=banded_solve_type)
def banded_solve(bands: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    bands, rhs = widen(bands), widen(rhs)
    tbsv = scipy_linalg().get_blas_funcs("tbsv", [rhs])

    def solve_one(transpose: Array, columns: Array) -> Array:
        options = {"lower": not lower, "trans": not adjoint}
        return np.transpose([tbsv(len(transpose) - 1, transpose, b, **options) for b in columns.T])

    # In reverse order, TensorFlow's bands are BLAS's bands of the transposed matrix.
    return each_matrix(solve_one, np.flip(bands.conj() if adjoint else bands, -2), rhs)


def least_squares_type(matrix: Fact, rhs: Fact, regulariser: Fact) -> Shape:
    with_rank(regulariser.shape, 0, "The regulariser")
    batch, rows, unknowns = split_matrix(matrix, "The matrix")
    shape = _system_shape(batch, rows, rhs)
    return None if shape is None else (*shape[:-2], unknowns, shape[-1])


@op("MatrixSolveLs", Category.LINALG, rule=least_squares_type)
def least_squares(matrix: Array, rhs: Array, regulariser: Array, *, fast: bool) -> Array:
    if regulariser < 0:
        raise OpError(f"The regulariser cannot be negative, but is {regulariser}.")
    matrix, rhs = widen(matrix), widen(rhs)
    transposed = adjoint_of(matrix)
    if matrix.size == 0 or rhs.size == 0:
        return transposed @ rhs
    rows, columns = matrix.shape[-2:]
    if not fast:  # this method ignores the regulariser
        with _failing_with("The matrix has NaN or infinity, so it has no least-squares solution."):
            return np.linalg.pinv(matrix, min(rows, columns) * np.finfo(rhs.dtype).eps) @ rhs
    gram = transposed @ matrix if rows >= columns else matrix @ transposed
    gram += regulariser * np.eye(min(rows, columns))
    with _failing_with("The matrix lacks full rank. Use fast=False, or a larger regulariser."):
        np.linalg.cholesky(gram)
        if rows >= columns:
            return np.linalg.solve(gram, transposed @ rhs)
        return transposed @ np.linalg.solve(gram, rhs)


def tridiagonal_solve_type(diagonals: Fact, rhs: Fact) -> Shape:
    batch, count, order = split_matrix(diagonals, "The diagonals")
    merge_dim(count, 3, "The number of diagonals and 3")
    return _system_shape(batch, order, rhs)


@op("TridiagonalSolve", Category.LINALG, rule=tridiagonal_solve_type)
def tridiagonal_solve(
    diagonals: Array, rhs: Array, *, partial_pivoting: bool, perturb_singular: bool
) -> Array:
    """A singular system gives NaN."""
    if perturb_singular and not partial_pivoting:
        raise OpError("Setting perturb_singular needs partial_pivoting too.")
    method = _solve_with_pivoting if partial_pivoting and rhs.shape[-2] > 1 else _solve_in_order

    def solve_one(three: Array, columns: Array) -> Array:
        solution = method(three[0], three[1], three[2], columns)
        if solution is None and perturb_singular:
            raise UnsupportedError("The matrix is singular, and Framewalk cannot perturb it.")
        return np.full_like(columns, np.nan) if solution is None else solution

    return each_matrix(solve_one, diagonals, rhs)


def _solve_with_pivoting(upper: Array, main: Array, lower: Array, rhs: Array) -> Array | None:
    gtsv = scipy_linalg().get_lapack_funcs("gtsv", [rhs])
    *_, solution, failed = gtsv(lower[1:], main, upper[:-1], rhs)
    return None if failed else solution


def _solve_in_order(upper: Array, main: Array, lower: Array, rhs: Array) -> Array | None:
    """The Thomas algorithm."""
    pivots, solution = main.copy(), rhs.copy()
    for row in range(1, len(main)):
        factor = lower[row] / pivots[row - 1]
        pivots[row] -= factor * upper[row - 1]
        solution[row] -= factor * solution[row - 1]
    if not pivots.all():
        return None
    solution[-1] /= pivots[-1]
    for row in reversed(range(len(main) - 1)):
        solution[row] = (solution[row] - upper[row] * solution[row + 1]) / pivots[row]
    return solution


def tridiagonal_matmul_type(upper: Fact, main: Fact, lower: Fact, rhs: Fact) -> Shape:
    shape = merge(merge(upper.shape, lower.shape), main.shape, "The shapes of the diagonals")
    batch, count, order = split_matrix(Fact(shape), "A diagonal")
    merge_dim(count, 1, "The number of rows of a diagonal and 1")
    return _system_shape(batch, order, rhs)


@op("TridiagonalMatMul", Category.LINALG, rule=tridiagonal_matmul_type)
def tridiagonal_matmul(upper: Array, main: Array, lower: Array, rhs: Array) -> Array:
    result = main.mT * rhs
    result[..., :-1, :] += upper.mT[..., :-1, :] * rhs[..., 1:, :]
    result[..., 1:, :] += lower.mT[..., 1:, :] * rhs[..., :-1, :]
    return result
