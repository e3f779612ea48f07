"""Matrix products."""

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import ShapeError
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops.facts import Fact
from framewalk.ops.linalg.blocked import product
from framewalk.ops.linalg.matrices import adjoint_of, split_matrix
from framewalk.ops.maths.precision import widen
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import broadcast, concat, merge, with_rank


def _product_dims(a: Fact, b: Fact, flip_a: bool, flip_b: bool) -> tuple[Dim, Dim]:
    rows, inner_a = (a.dim(-1), a.dim(-2)) if flip_a else (a.dim(-2), a.dim(-1))
    inner_b, columns = (b.dim(-1), b.dim(-2)) if flip_b else (b.dim(-2), b.dim(-1))
    if isinstance(inner_a, int) and isinstance(inner_b, int) and inner_a != inner_b:
        raise ShapeError(
            f"Cannot multiply {format_shape(a.shape)}{' transposed' * flip_a} by "
            f"{format_shape(b.shape)}{' transposed' * flip_b}: "
            f"the inner sizes {inner_a} and {inner_b} must be equal."
        )
    return rows, columns


def matmul_type(a: Fact, b: Fact, *, transpose_a: bool, transpose_b: bool) -> Shape:
    with_rank(a.shape, 2, "The first matrix")
    with_rank(b.shape, 2, "The second matrix")
    return _product_dims(a, b, transpose_a, transpose_b)


@op(
    "MatMul SparseMatMul",
    Category.LINALG,
    rule=matmul_type,
    ignores=("a_is_sparse", "b_is_sparse"),
)
def matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    return product(widen(a.T if transpose_a else a), widen(b.T if transpose_b else b))


def batch_matmul_type(x: Fact, y: Fact, *, op: str, adj_x: bool, adj_y: bool) -> Shape:
    batches = split_matrix(x, "The first input")[0], split_matrix(y, "The second input")[0]
    batch = merge(*batches, "The batch shapes") if op == "BatchMatMul" else broadcast(*batches)
    return concat(batch, _product_dims(x, y, adj_x, adj_y))


@op(
    "BatchMatMul BatchMatMulV2 BatchMatMulV3",
    Category.LINALG,
    rule=batch_matmul_type,
    ignores=("grad_x", "grad_y"),
)
def batch_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool, Tout: str | None = None) -> Array:
    if Tout is not None:
        x, y = (factor.astype(dtypes.to_numpy(Tout), copy=False) for factor in (x, y))
    x, y = widen(adjoint_of(x) if adj_x else x), widen(adjoint_of(y) if adj_y else y)
    if y.ndim == 2 and x.size and x.flags.c_contiguous:  # one large product beats many small
        return product(x.reshape(-1, x.shape[-1]), y).reshape(*x.shape[:-1], y.shape[1])
    return product(x, y)
