"""The optimiser ops. Each formula serves up to four: dense or sparse, on refs or on resources."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.graph.signatures import signature_of
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import check_indices
from framewalk.ops.arrays.scattering import distinct, rounds
from framewalk.ops.arrays.variables import both_forms, outputs_of
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, keywords_of, op
from framewalk.ops.state.variables import assign, assign_part, held, read_variable
from framewalk.ops.training import formulas
from framewalk.ops.training.formulas import State
from framewalk.ops.values import Variable

Formula = Callable[..., State]

_DENSE_ONLY: dict[str, Formula] = {
    "GradientDescent": formulas.gradient_descent,
    "Adam": formulas.adam,
    "AdamWithAmsgrad": formulas.adam_with_amsgrad,
    "AdaMax": formulas.ada_max,
    "AddSign": formulas.add_sign,
    "PowerSign": formulas.power_sign,
}
_DENSE_AND_SPARSE: dict[str, Formula] = {
    "Momentum": formulas.momentum,
    "KerasMomentum": formulas.keras_momentum,
    "Adagrad": formulas.adagrad,
    "AdagradV2": formulas.adagrad_v2,
    "AdagradDA": formulas.adagrad_dual_averaging,
    "Adadelta": formulas.adadelta,
    "RMSProp": formulas.rms_prop,
    "CenteredRMSProp": formulas.centered_rms_prop,
    "Ftrl": formulas.ftrl,
    "FtrlV2": formulas.ftrl_v2,
    "ProximalGradientDescent": formulas.proximal_gradient_descent,
    "ProximalAdagrad": formulas.proximal_adagrad,
}
_FORMULAS = _DENSE_ONLY | _DENSE_AND_SPARSE
_RESOURCE_ONLY = ("ApplyAdamWithAmsgrad", "ApplyKerasMomentum", "SparseApplyKerasMomentum")


class _InputOrder(NamedTuple):
    """An op's inputs: first its variables, then scalars, with the gradient somewhere among them."""

    names: tuple[str, ...]
    variables: int
    gradient: int
    is_sparse: bool  # if so, the indices of the gradient's rows follow it


@cache
def _layout(op: str) -> _InputOrder:
    signature = signature_of(op)
    assert signature is not None
    names = tuple(arg.name for arg in signature.inputs)
    variables = sum(arg.is_ref or arg.dtype == "resource" for arg in signature.inputs)
    return _InputOrder(
        names, variables, names.index("grad" if "grad" in names else "delta"), "indices" in names
    )


def _check_sparse_gradient(shape: Shape, gradient: Fact, indices: Fact) -> None:
    rows = shapes.with_rank(indices.shape, 1, "indices")
    if shapes.with_min_rank(shape, 1, "var") and shape:
        shapes.merge(
            (*rows, *shape[1:]), gradient.shape, "The shapes of the rows to update and of grad"
        )


def optimiser_type(*inputs: Fact, op: str) -> list[Fact]:
    layout = _layout(op)
    shape: Shape = None
    for position, (name, fact) in enumerate(zip(layout.names, inputs, strict=True)):
        if position < layout.variables:
            shape = shapes.merge(shape, held(fact).shape, f"The shapes of var and {name}")
        elif position == layout.gradient and layout.is_sparse:
            _check_sparse_gradient(shape, fact, inputs[position + 1])
        elif position == layout.gradient:
            shapes.merge(shape, fact.shape, f"The shapes of var and {name}")
        elif name != "indices":
            shapes.with_rank(fact.shape, 0, name)
    return outputs_of(op, inputs[0])


def _widened(x: Array) -> Array:
    return x.astype("float32") if dtypes.name_of(x.dtype) in ("float16", "bfloat16") else x


def _step(formula: Formula, state: Sequence[Array], others: Sequence[Array]) -> list[Array]:
    updated = formula(*map(_widened, (*state, *others)))
    return [np.asarray(new, old.dtype) for new, old in zip(updated, state, strict=True)]


def _sparse_step(
    formula: Formula, state: Sequence[Array], others: Sequence[Array], position: int
) -> tuple[Array, list[Array]]:
    """The rows that are named, and what they hold after a step for each time that they are."""
    before, (gradient, indices, *after) = others[:position], others[position:]
    check_indices(indices, len(state[0]))
    named, places = distinct(indices)
    tables = [table[named] for table in state]
    for picks in rounds(places):
        rows = places[picks]
        updated = _step(
            formula, [table[rows] for table in tables], (*before, gradient[picks], *after)
        )
        for table, new in zip(tables, updated, strict=True):
            table[rows] = new
    return named, tables


def _op_names() -> str:
    names = [f"Apply{name}" for name in _FORMULAS] + [
        f"SparseApply{name}" for name in _DENSE_AND_SPARSE
    ]
    return " ".join(
        f"Resource{name}" if name in _RESOURCE_ONLY else both_forms(name) for name in names
    )


@op(_op_names(), Category.TRAINING, rule=optimiser_type)
def optimiser(
    *inputs: Any,
    op: str,
    context: RunContext,
    T: str,
    use_nesterov: bool = False,
    update_slots: bool = True,
    multiply_linear_by_lr: bool = False,
) -> Variable:
    layout, formula = _layout(op), _FORMULAS[op.partition("Apply")[2]]
    options = {
        "use_nesterov": use_nesterov,
        "update_slots": update_slots,
        "multiply_linear_by_lr": multiply_linear_by_lr,
        "is_sparse": layout.is_sparse,
    }
    formula = partial(formula, **{name: options[name] for name in keywords_of(formula)})
    variables, others = inputs[: layout.variables], inputs[layout.variables :]
    state = [read_variable(variable, dtype=T) for variable in variables]
    if layout.is_sparse:
        rows, state = _sparse_step(formula, state, others, layout.gradient - layout.variables)
        for variable, items in zip(variables, state, strict=True):
            assign_part(context, variable, (rows,), items)
    else:
        for variable, value in zip(variables, _step(formula, state, others), strict=True):
            assign(context, variable, value)
    return variables[0]
