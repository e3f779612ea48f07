"""The forms of the gather, scatter and slice ops that work on a variable."""

from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError, ShapeError
from framewalk.graph.types import Shape
from framewalk.ops.arrays import gathering, scattering, slicing
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.state.variables import assign_part, held, read_variable
from framewalk.ops.values import Variable


def both_forms(names: str) -> str:
    """These ops on a ref, and their twins on a resource."""
    return " ".join(f"{prefix}{name}" for name in names.split() for prefix in ("", "Resource"))


def outputs_of(op: str, variable: Fact) -> list[Fact]:
    """A ref is handed on, without the value that it had. A resource op has no output."""
    return [] if op.startswith("Resource") else [Fact(variable.shape, content=variable.content)]


def resource_gather_type(variable: Fact, indices: Fact, *, batch_dims: int) -> Shape:
    if batch_dims < 0:
        raise ShapeError(f"batch_dims cannot be negative, but is {batch_dims}.")
    return gathering.gathered_shape(held(variable).shape, indices, batch_dims, batch_dims)


@op("ResourceGather", Category.VARIABLE, rule=resource_gather_type, ignores=("validate_indices",))
def resource_gather(variable: Variable, indices: Array, *, dtype: str, batch_dims: int) -> Array:
    return gathering.gather_along(
        read_variable(variable, dtype=dtype), indices, batch_dims, batch_dims
    )


def resource_gather_nd_type(variable: Fact, indices: Fact) -> Shape:
    return gathering.gather_nd_type(held(variable), indices)


@op("ResourceGatherNd", Category.VARIABLE, rule=resource_gather_nd_type)
def resource_gather_nd(variable: Variable, indices: Array, *, dtype: str) -> Array:
    return gathering.gather_nd(read_variable(variable, dtype=dtype), indices)


def scatter_type(variable: Fact, indices: Fact, updates: Fact, *, op: str) -> list[Fact]:
    scattering.scatter_rows_type(held(variable), indices, updates)
    return outputs_of(op, variable)


@op(
    both_forms("ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax"),
    Category.VARIABLE,
    rule=scatter_type,
)
def scatter(
    variable: Variable,
    indices: Array,
    updates: Array,
    *,
    op: str,
    context: RunContext,
    T: str = "",
    dtype: str = "",
) -> Variable:
    read_variable(variable, dtype=T or dtype)
    if op == "ResourceScatterDiv" and not updates.all():
        raise OpError("The updates hold a 0, which ResourceScatterDiv refuses for any dtype.")
    assign_part(context, variable, *scattering.changed_rows(variable.value, indices, updates, op))
    return variable


def scatter_nd_type(variable: Fact, indices: Fact, updates: Fact, *, op: str) -> list[Fact]:
    scattering.scatter_points_type(held(variable), indices, updates)
    return outputs_of(op, variable)


@op(
    both_forms("ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax"),
    Category.VARIABLE,
    rule=scatter_nd_type,
)
def scatter_nd(
    variable: Variable,
    indices: Array,
    updates: Array,
    *,
    op: str,
    context: RunContext,
    T: str,
    bad_indices_policy: str,
) -> Variable:
    where, items = scattering.changed_points(
        read_variable(variable, dtype=T), indices, updates, op, bad_indices_policy
    )
    assign_part(context, variable, where, items)
    return variable


def strided_slice_assign_type(
    variable: Fact,
    *inputs: Fact,
    op: str,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> list[Fact]:
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    slicing.updated_slice_shape(masks, held(variable), *inputs)
    return outputs_of(op, variable)


@op(both_forms("StridedSliceAssign"), Category.VARIABLE, rule=strided_slice_assign_type)
def strided_slice_assign(
    variable: Variable,
    *inputs: Array,
    context: RunContext,
    T: str,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Variable:
    read_variable(variable, dtype=T)
    *bounds, items = inputs
    where: Any = slicing.strided_slice(  # a slice of `np.s_` is the index itself
        np.s_,
        *bounds,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    assign_part(context, variable, where, items)
    return variable
