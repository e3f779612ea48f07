"""Types one node from the facts of its inputs: its rule first, then its kernel on small values."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.errors import FramewalkError, OpError
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Role, Trait
from framewalk.ops.context import RuleContext
from framewalk.ops.facts import MAX_TRACKED_ELEMENTS, Fact
from framewalk.ops.registry import (
    Op,
    attributes_for,
    check_attributes,
    declaration_of,
    keywords_of,
)
from framewalk.ops.subnormals import flushing_subnormals

_MAX_FOLDED_FLOATS = 16  # floats matter to shapes only as scales and ranges
# What a rule or kernel may raise on attributes of the wrong kind, which only a damaged file has.
MISHAPS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def evaluate_alone(node: Node, inputs: list[Fact]) -> list[Fact]:
    """Empty if the node fails, or cannot be typed without the rest of its graph."""
    declared = declaration_of(node)
    if declared is None or "context" in keywords_of(declared.rule):
        return []
    try:
        with np.errstate(all="ignore"):
            return evaluate(node, declared, inputs, None)
    except (FramewalkError, *MISHAPS):
        return []


def evaluate(
    node: Node, declared: Op, inputs: list[Fact], context: RuleContext | None
) -> list[Fact]:
    rule = declared.rule
    keywords = attributes_for(rule, node)
    if "context" in keywords_of(rule):
        keywords["context"] = context
    result = rule(*node.group_inputs(inputs), **keywords)
    results = result if isinstance(result, list) else (result,)
    outputs = [_with_dtype(*pair) for pair in zip(results, node.output_dtypes, strict=True)]
    if declared.kernel is None or not inputs or not outputs:
        return outputs
    if all(fact.value is not None for fact in inputs):
        return _folded(node, declared, inputs, outputs)
    return _moved(node, declared, inputs, outputs) if declared.moves else outputs


def _with_dtype(result: Any, dtype: str | None) -> Fact:
    if not isinstance(result, Fact):
        return Fact(result, dtype)
    if result.dtype == dtype:
        return result
    value = result.value
    if value is not None:
        value = value.astype(dtypes.NUMPY[dtype], copy=False) if dtype in dtypes.NUMPY else None
    return Fact(result.shape, dtype, value, result.partial, result.content)


def _is_worth_knowing(fact: Fact) -> bool:
    is_index = dtypes.is_integer(fact.dtype) or fact.dtype == "bool"
    limit = MAX_TRACKED_ELEMENTS if is_index else _MAX_FOLDED_FLOATS
    return fact.dtype in dtypes.NUMPY and fact.size is not None and fact.size <= limit


def _is_pure(node: Node, declared: Op) -> bool:
    assert node.signature is not None and declared.kernel is not None
    return not (
        node.signature.is_stateful
        or node.role is Role.INPUT_WITH_DEFAULT  # it may be fed
        or "context" in keywords_of(declared.kernel)
        or any(arg.is_ref for arg in node.signature.inputs)
    )


def _call_kernel(node: Node, declared: Op, values: list[Any]) -> Sequence[Any]:
    assert node.signature is not None and declared.kernel is not None
    check_attributes(declared, node)
    keywords = attributes_for(declared.kernel, node)
    result = flushing_subnormals(partial(declared.kernel, *node.group_inputs(values), **keywords))
    args = node.signature.outputs
    return result if len(args) > 1 or args[0].is_list else (result,)


def _folded(node: Node, declared: Op, inputs: list[Fact], outputs: list[Fact]) -> list[Fact]:
    if all(fact.value is not None for fact in outputs) or not _is_pure(node, declared):
        return outputs
    if Trait.SIZED_BY_KERNEL not in node.traits and not all(map(_is_worth_knowing, outputs)):
        return outputs
    try:
        results = _call_kernel(node, declared, [fact.value for fact in inputs])
    except (FramewalkError, *MISHAPS) as error:
        if type(error) is OpError and Trait.CHECKS_NUMERICS not in node.traits:
            raise  # such as an index out of range, which no run can avoid
        return outputs
    values = [
        np.asarray(r, dtypes.NUMPY[f.dtype or ""]) for r, f in zip(results, outputs, strict=True)
    ]
    return [
        Fact(value.shape, fact.dtype, value) for value, fact in zip(values, outputs, strict=True)
    ]


def _moved(node: Node, declared: Op, inputs: list[Fact], outputs: list[Fact]) -> list[Fact]:
    """Follows partly known values through an op that only rearranges them."""
    if not all(dtypes.is_integer(fact.dtype) and _is_worth_knowing(fact) for fact in outputs):
        return outputs
    assert node.signature is not None
    moving = [node.signature.inputs[index] for index in declared.moves]
    values = [
        fact.elements() if arg in moving else fact.value
        for fact, arg in zip(inputs, node.input_args(), strict=True)
    ]
    if any(value is None for value in values):
        return outputs
    try:
        results = _call_kernel(node, declared, values)
    except (FramewalkError, *MISHAPS):
        return outputs
    return [
        _with_dtype(Fact.of_elements(result), fact.dtype)
        if any(element is not None for element in np.asarray(result, object).flat)
        else fact
        for result, fact in zip(results, outputs, strict=True)
    ]
