"""The declarations that TensorFlow Lite and ONNX share."""

from framewalk.dtypes import Array
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.traits import CALLING, Dialect, Role
from framewalk.ops import control
from framewalk.ops.registry import Category, Rule, built_in, op


def constant(*, value: StoredTensor) -> Array:
    return value.array


def declare_plumbing(dialect: Dialect, constant_type: Rule = control.constant_type) -> None:
    """Its inputs, constants, identities, parameters, loops, branches and calls."""

    def named(*roles: Role) -> str:
        return " ".join(dialect.ops_with(*roles))

    source = Category.SOURCE
    op(named(Role.INPUT), source, rule=control.declared_shape, dialect=dialect)(control.placeholder)
    op(named(Role.CONSTANT), source, rule=constant_type, dialect=dialect)(constant)
    for roles, category, rule in (
        ([Role.IDENTITY], Category.ARRAY, control.same_fact),
        ([Role.PARAMETER], source, control.decided_by_inference),
        (CALLING, Category.CONTROL, control.decided_by_inference),
    ):
        built_in(dialect.ops_with(*roles), category, rule=rule, dialect=dialect)
