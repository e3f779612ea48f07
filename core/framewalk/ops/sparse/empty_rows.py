"""Fills the empty rows of a ragged tensor, as those of a sparse vector."""

from framewalk.dtypes import Array
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.sparse.layout import fill_empty_rows, fill_gradient, fill_gradient_type


def ragged_fill_type(rows: Fact, values: Fact, count: Fact, default: Fact) -> list[Shape]:
    what = "The shapes of the row numbers and of the values"
    listed = shapes.merge(shapes.with_rank(rows.shape, 1, "The row numbers"), values.shape, what)
    shapes.with_rank(count.shape, 0, "The number of rows")
    shapes.with_rank(default.shape, 0, "The default value")
    return [(None,), (None,), count.as_shape() or (None,), listed]


@op("RaggedFillEmptyRows", Category.SPARSE, rule=ragged_fill_type)
def ragged_fill(rows: Array, values: Array, count: Array, default: Array) -> list[Array]:
    indices, *others = fill_empty_rows(rows[:, None], values, count[None], default)
    return [indices[:, 0], *others]


op("RaggedFillEmptyRowsGrad", Category.SPARSE, rule=fill_gradient_type)(fill_gradient)
