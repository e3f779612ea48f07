"""Both kinds of variable: TF1's refs and TF2's resources."""

from functools import reduce

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.calls import Site
from framewalk.graph.types import Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.context import RuleContext, RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.joins import join_facts
from framewalk.ops.registry import Category, op
from framewalk.ops.state.handles import Handle, handle_of
from framewalk.ops.values import Access, Index, Patch, Value, Variable, Variant

_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"  # TensorFlow's shared_name for "not shared"


def variable_name(path: str, container: str, shared_name: str) -> str:
    """Nodes that give the same name are one variable."""
    name = path if shared_name in ("", _ANONYMOUS) else shared_name
    return f"{container}/{name}" if container else name


def assign(context: RunContext, variable: Variable, value: Value) -> None:
    if not isinstance(value, Variant):
        value = np.asarray(value, None if variable.value is None else variable.value.dtype)
    variable.value = value
    context.log(variable, Access.WRITE, 0, value)


def assign_part(context: RunContext, variable: Variable, where: Index, items: Array) -> None:
    """Costs only as much as the part, unless the caller still holds the variable's value."""
    before = np.array(variable.value[where])
    if items.shape != before.shape:
        spread = np.empty_like(before)
        spread[...] = items
        items = spread
    variable.overwrite(where, items)
    context.log(variable, Access.WRITE, 0, Patch(where, before, items))


def held(variable: Fact) -> Fact:
    """What is known of the value of a variable, given its ref or its handle."""
    if variable.dtype == "resource":
        handle = handle_of(variable)
        return Fact(handle.element_shape, handle.dtype)
    return Fact(variable.shape, variable.dtype)


def _declare(context: RuleContext, dtype: str, shape: Shape, container: str, shared: str) -> Handle:
    cell = f"variable {variable_name(context.node, container, shared)}"
    if reshaped := context.load(cell):
        shape = shapes.join(shape, reshaped.shape)
    return Handle(frozenset({cell}), dtype, shape)


def _note_reshaping(context: RuleContext, variable: Fact, value: Fact) -> None:
    for cell in handle_of(variable).cells:
        context.store(cell, Fact(value.shape))


def ref_variable_type(
    *,
    op: str,
    dtype: str,
    shape: Shape,
    container: str = "",
    shared_name: str = "",
    context: RuleContext,
) -> Fact:
    if op == "Variable" and shape == ():  # the first version cannot tell a scalar from unknown
        shape = None
    handle = _declare(context, dtype, shape, container, shared_name)
    return Fact(handle.element_shape, content=handle)


def handle_type(
    *, dtype: str, shape: Shape, container: str, shared_name: str, context: RuleContext
) -> Fact:
    return Fact((), content=_declare(context, dtype, shape, container, shared_name))


@op("Variable VariableV2", Category.VARIABLE, rule=ref_variable_type)
@op("VarHandleOp", Category.VARIABLE, rule=handle_type, ignores=("debug_name", "allowed_devices"))
def variable(
    *, dtype: str, shape: Shape, container: str, shared_name: str, context: RunContext
) -> Variable:
    name = variable_name(context.node, container, shared_name)
    return context.shared(name, lambda: Variable(name, dtype, shape))


@op("TemporaryVariable", Category.VARIABLE, rule=ref_variable_type, ignores=("var_name",))
def temporary_variable(*, dtype: str, shape: Shape, context: RunContext) -> Variable:
    return Variable(context.node, dtype, shape)


def value_type(variable: Fact, *_: Fact) -> Shape:
    return held(variable).shape


@op("DestroyTemporaryVariable", Category.VARIABLE, rule=value_type, ignores=("var_name",))
def destroy_temporary_variable(variable: Variable) -> Array:
    return variable.read()


def _checked(variable: Value, dtype: str) -> Variable:
    if not isinstance(variable, Variable):
        raise OpError(f"It needs a variable, but got {variable}.")
    if variable.dtype != dtype:
        raise OpError(f"Variable {variable.name} is {variable.dtype}, not {dtype}.")
    return variable


@op("ReadVariableOp", Category.VARIABLE, rule=value_type)
def read_variable(variable: Variable, *, dtype: str) -> Array:
    return _checked(variable, dtype).read()


def variable_shape_type(variable: Fact) -> Fact:
    shape = held(variable).shape
    return Fact((None,)) if shape is None else Fact.of_elements(shape)


@op("VariableShape", Category.VARIABLE, rule=variable_shape_type)
def variable_shape(variable: Variable) -> Array:
    return np.array(variable.read().shape, np.int64)


@op("IsVariableInitialized VarIsInitializedOp", Category.VARIABLE, rule=shapes.scalar_shape)
def is_initialised(variable: Variable) -> bool:
    return variable.value is not None


def _check_same_shape(variable: Variable, shape: Shape, value: Array) -> None:
    if not shapes.compatible(shape, value.shape):
        raise OpError(
            f"Variable {variable.name} has shape {format_shape(shape)}, "
            f"but the value has shape {format_shape(value.shape)}."
        )


def assign_type(variable: Fact, value: Fact, *, validate_shape: bool, context: RuleContext) -> Fact:
    if validate_shape:
        shape = shapes.merge(variable.shape, value.shape, "The variable's shape and the value's")
        return Fact(shape, content=variable.content)
    _note_reshaping(context, variable, value)
    return Fact(value.shape, content=variable.content)


@op("Assign", Category.VARIABLE, rule=assign_type)
def assign_ref(
    variable: Variable, value: Array, *, validate_shape: bool, context: RunContext
) -> Variable:
    if validate_shape:
        current = variable.shape if variable.value is None else variable.value.shape
        _check_same_shape(variable, current, value)
    assign(context, variable, value)
    return variable


def assign_resource_type(variable: Fact, value: Fact, *, context: RuleContext) -> list[Shape]:
    # Restores do not validate shapes either, so the declared one is trusted until it is disproved.
    if not shapes.compatible(held(variable).shape, value.shape):
        _note_reshaping(context, variable, value)
    return []


@op("AssignVariableOp", Category.VARIABLE, rule=assign_resource_type)
def assign_resource(
    variable: Variable, value: Value, *, dtype: str, validate_shape: bool, context: RunContext
) -> None:
    if _checked(variable, dtype).value is not None and validate_shape:
        _check_same_shape(variable, variable.value.shape, value)
    assign(context, variable, value)


def update_type(variable: Fact, value: Fact, *, op: str) -> Fact | list[Shape]:
    shape = shapes.merge(held(variable).shape, value.shape, "The variable's shape and the value's")
    return [] if op.endswith("VariableOp") else Fact(shape, content=variable.content)


@op(
    "AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp",
    Category.VARIABLE,
    rule=update_type,
)
def update(variable: Variable, value: Array, *, op: str, context: RunContext) -> Variable:
    current = variable.read()
    if current.dtype != value.dtype:
        raise OpError(f"Variable {variable.name} is {variable.dtype}, not {value.dtype}.")
    assign(context, variable, current + value if "Add" in op else current - value)
    return variable


@op("CountUpTo ResourceCountUpTo", Category.VARIABLE, rule=shapes.scalar_shape)
def count_up_to(variable: Variable, *, limit: int, context: RunContext) -> Array:
    count = variable.read()
    if count.ndim:
        raise OpError(f"The counter must be a scalar, not {format_shape(count.shape)}.")
    if count >= limit:
        raise OpError(f"The counter has reached its limit of {limit}.")
    assign(context, variable, count + 1)
    return count


@op("DisableCopyOnRead", Category.VARIABLE, rule=shapes.no_outputs)
def disable_copy_on_read(_variable: Variable) -> None:
    """No read ever copies here. A write does, if the value is still in use."""


def select_type(index: Fact, variables: list[Fact]) -> Fact:
    shapes.with_rank(index.shape, 0, "The index")
    return reduce(join_facts, variables)


@op("RefSelect", Category.VARIABLE, rule=select_type)
def select(index: Array, variables: list[Variable]) -> Variable:
    if not 0 <= index < len(variables):
        raise OpError(f"Index {index} is out of range for {len(variables)} variables.")
    return variables[index.item()]


def name_at(site: Site) -> str:
    attrs = site.node.attrs
    return variable_name(
        site.path, str(attrs.get("container", "")), str(attrs.get("shared_name", ""))
    )
