"""Turns a node into a function from its input values to its output values.

Everything that can be decided from the node alone is decided here, once, so that a step costs
little more than its kernel.
"""

from collections.abc import Callable
from functools import partial
from operator import is_
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from framewalk import dtypes
from framewalk.engine.guard import Guard
from framewalk.engine.large import LargeKernel, is_pure, large_size
from framewalk.errors import FramewalkError, OpError, UnsupportedError
from framewalk.graph.nodes import Node, Span
from framewalk.graph.traits import FORWARDING, Role, Trait
from framewalk.graph.types import format_shape
from framewalk.ops.context import RunContext
from framewalk.ops.registry import (
    Op,
    attributes_for,
    check_attributes,
    declaration_of,
    keywords_of,
)
from framewalk.ops.values import DEAD, Dead, Ref, Resource, Value, Variable, Variant
from framewalk.ops.variants import numbered, picked
from framewalk.runtimes.runtime import WAY_ROUND

Outputs: TypeAlias = tuple[Value, ...] | Dead
Execute: TypeAlias = Callable[[list[Value], RunContext], Outputs]

_SLIVER = 8
_MAX_REMEMBERED_ELEMENTS = 2**14


def why_it_cannot_run(node: Node) -> UnsupportedError | None:
    declared = declaration_of(node)
    if declared is not None and declared.runs:
        return None
    if Trait.RUNS_PYTHON in node.traits:
        reason = f"{node.op} calls Python code that is not in the file, and never runs."
    elif node.signature is None:
        reason = f"{node.op} is not one of {node.dialect.name}'s own ops."
    else:
        reason = f"Framewalk has no kernel for {node.op}."
    return UnsupportedError(f"{reason} {WAY_ROUND}")


def bind(node: Node) -> Execute:
    """Raises if the node can never run."""
    if error := why_it_cannot_run(node):
        raise error
    spans = node.input_spans()
    if node.role in FORWARDING:
        assert node.signature is not None
        return _forward_ref if node.signature.outputs[0].is_ref else _forward
    if node.role is Role.SWITCH:
        return _switch
    if node.role is Role.MERGE:
        return _merge
    declared = declaration_of(node)
    if declared is None or declared.kernel is None:
        raise OpError(f"{node.op} has no meaning here.")
    check_attributes(declared, node)
    if declared.moves and "variant" in node.output_dtypes:
        return _bind_variant_mover(node, declared)
    execute = _bind_kernel(node, declared, spans)
    return _remembered(execute) if node.role is Role.CONSTANT else execute


def failing(error: FramewalkError) -> Execute:
    """A node that cannot run is harmless in an untaken branch, so it fails only when reached."""
    error.__traceback__ = None  # which would keep every caller alive

    def fail(inputs: list[Value], _context: RunContext) -> Outputs:
        if any_dead(inputs):
            return DEAD
        raise type(error)(error.message)

    return fail


def any_dead(values: list[Value]) -> bool:
    return any(value is DEAD for value in values)


def dereferenced(value: Value) -> Value:
    return value.read() if type(value) is Ref else value


def _forward_ref(inputs: list[Value], _context: RunContext) -> Outputs:
    return DEAD if inputs[0] is DEAD else (inputs[0],)


def _forward(inputs: list[Value], _context: RunContext) -> Outputs:
    """A ref goes on as a ref, since in TensorFlow a later assignment shows through."""
    value = inputs[0]
    if type(value) is Ref:
        value.read()  # but it is here that an uninitialised variable fails
    return DEAD if value is DEAD else (value,)


def _switch(inputs: list[Value], _context: RunContext) -> Outputs:
    value, predicate = inputs
    if value is DEAD or predicate is DEAD:
        return DEAD
    if type(predicate) is Ref:
        predicate = predicate.read()
    if predicate.ndim:
        raise OpError(f"The predicate must be a scalar, not {format_shape(predicate.shape)}.")
    return (DEAD, value) if predicate else (value, DEAD)


_FIRST, _SECOND = np.array(0, np.int32), np.array(1, np.int32)


def _merge(inputs: list[Value], _context: RunContext) -> Outputs:
    if inputs[0] is not DEAD:
        return inputs[0], _FIRST
    if len(inputs) == 2:
        return DEAD if inputs[1] is DEAD else (inputs[1], _SECOND)
    live = (index for index, value in enumerate(inputs) if value is not DEAD)
    return next(((inputs[index], np.array(index, np.int32)) for index in live), DEAD)


def _remembered(execute: Execute) -> Execute:
    outputs: Outputs | None = None

    def remembered(inputs: list[Value], context: RunContext) -> Outputs:
        nonlocal outputs
        if outputs is None:
            outputs = execute(inputs, context)
        return outputs

    return remembered


def depends_only_on_inputs(node: Node) -> bool:
    declared = declaration_of(node)
    return declared is not None and declared.kernel is not None and is_pure(node, declared)


def remembering(execute: Execute) -> Execute:
    """For a pure node that reads only constants: the same small arrays give the same outputs."""
    last: tuple[list[Value], Outputs] | None = None

    def recall(inputs: list[Value], context: RunContext) -> Outputs:
        nonlocal last
        known = last
        if known is not None and all(map(is_, inputs, known[0])):
            return known[1]
        outputs = execute(inputs, context)
        if isinstance(outputs, tuple) and all(map(_is_small, (*inputs, *outputs))):
            last = inputs, outputs
        return outputs

    return recall


def _is_small(value: Value) -> bool:
    return type(value) is ndarray and value.size <= _MAX_REMEMBERED_ELEMENTS


def _bind_kernel(node: Node, declared: Op, spans: list[Span]) -> Execute:
    assert declared.kernel is not None and node.signature is not None
    attributes = attributes_for(declared.kernel, node)
    kernel = partial(declared.kernel, **attributes) if attributes else declared.kernel
    takes_context = "context" in keywords_of(declared.kernel)
    regroups = not all(type(span) is int for span in spans)
    takes_refs = any(arg.is_ref for arg in node.signature.inputs)
    resolve = _ref_resolver(node) if takes_refs else _read_refs
    finish = _finisher(node)
    guard = None if needs_no_guard(node, declared) else Guard(node, declared).check
    large = large_size(node, declared)
    large_kernel: LargeKernel | None = None

    def execute(inputs: list[Value], context: RunContext) -> Outputs:
        nonlocal large_kernel
        for value in inputs:
            if type(value) is not ndarray or takes_refs:
                if any_dead(inputs):
                    return DEAD
                inputs = resolve(inputs)
                break
        if guard is not None and (size := guard(inputs)) >= large:
            large_kernel = large_kernel or LargeKernel(node, declared, kernel)
            return finish(large_kernel.run(inputs, size, context))
        if regroups:
            inputs = [None if span is None else inputs[span] for span in spans]
        return finish(kernel(*inputs, context=context) if takes_context else kernel(*inputs))

    if not declared.only_broadcasts or takes_context or takes_refs or regroups:
        return execute

    def execute_unary(inputs: list[Value], context: RunContext) -> Outputs:
        (x,) = inputs
        if type(x) is ndarray and x.size < large:
            return finish(kernel(x))
        return execute(inputs, context)

    def execute_binary(inputs: list[Value], context: RunContext) -> Outputs:
        x, y = inputs
        if type(x) is ndarray is type(y) and (
            x.size < large and (not y.ndim or x.shape == y.shape) if x.ndim else y.size < large
        ):
            return finish(kernel(x, y))  # shapes that can neither conflict nor grow
        return execute(inputs, context)

    return {1: execute_unary, 2: execute_binary}.get(len(spans), execute)


def _bind_variant_mover(node: Node, declared: Op) -> Execute:
    """An op such as Tile or Gather moves variants as it would move their numbers."""
    assert declared.kernel is not None and node.signature is not None
    kernel = partial(declared.kernel, **attributes_for(declared.kernel, node))
    guard = Guard(node, declared)
    gives_list = node.signature.outputs[0].is_list

    def execute(inputs: list[Value], _context: RunContext) -> Outputs:
        if any_dead(inputs):
            return DEAD
        pool: list[Variant] = []
        inputs = [numbered(x, pool) if isinstance(x, Variant) else x for x in _read_refs(inputs)]
        guard.check(inputs)
        result = kernel(*node.group_inputs(inputs))
        return tuple([picked(places, pool) for places in (result if gives_list else [result])])

    return execute


def needs_no_guard(node: Node, declared: Op) -> bool:
    """A rule that needs a context reasons about whole runs, so its kernel checks for itself."""
    return node.role is Role.CONSTANT or "context" in keywords_of(declared.rule)


def _read_refs(inputs: list[Value]) -> list[Value]:
    return list(map(dereferenced, inputs))


def _ref_resolver(node: Node) -> Callable[[list[Value]], list[Value]]:
    """Reads the refs that a kernel computes with, and unwraps those that it assigns to."""
    wants_ref = [arg.is_ref for arg in node.input_args()]

    def resolve(value: Value, is_ref: bool) -> Value:
        if not is_ref or isinstance(value, Resource):
            return dereferenced(value)
        if type(value) is Ref:
            return value.resource
        # Freezing turned the variable into a constant, so the update goes to a copy.
        return Variable(node.name, dtypes.name_of(value.dtype), value.shape, value)

    return lambda inputs: list(map(resolve, inputs, wants_ref))


def _finisher(node: Node) -> Callable[[Any], Outputs]:
    """Makes what a kernel returns into a tuple of values of the declared dtypes."""
    assert node.signature is not None
    args = node.signature.outputs
    held = [dtypes.NUMPY.get(dtype or "") for dtype in node.output_dtypes]
    is_ref = [arg.is_ref for arg in args for _ in arg.dtypes(node.attrs)]

    if not args:
        return lambda _: ()
    if len(args) > 1 or args[0].is_list:
        return lambda results: tuple(
            [_as_value(*it) for it in zip(results, held, is_ref, strict=True)]
        )
    (dtype,) = held

    def finish(result: Any) -> Outputs:
        if type(result) is ndarray:
            if result.dtype is dtype and result.base is None:
                return (result,)
        elif dtype is not None and isinstance(result, np.generic):
            return (np.asarray(result, dtype),)
        return (_as_value(result, dtype, is_ref[0]),)

    return finish


def _as_value(result: Any, dtype: np.dtype[Any] | None, is_ref: bool) -> Value:
    if isinstance(result, Resource):
        return Ref(result) if is_ref else result
    if isinstance(result, Variant | Dead):
        return result
    if dtype is None:
        raise UnsupportedError("Framewalk cannot hold this dtype, or a tensor of several handles.")
    array = np.asarray(result, dtype)
    # A small view would keep all of its base in memory, for as long as an array slot holds it.
    is_sliver = type(array.base) is ndarray and array.nbytes * _SLIVER < array.base.nbytes
    return array.copy() if is_sliver else array
