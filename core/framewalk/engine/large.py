"""Decides how a pure kernel runs on large tensors, so that it is quick and can be stopped."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from framewalk.cancellation import CancellationToken
from framewalk.dtypes import Array
from framewalk.engine.aside import run_aside
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Trait
from framewalk.ops import strips
from framewalk.ops.context import RunContext
from framewalk.ops.registry import Category, Op, keywords_of
from framewalk.ops.values import Value

# The elements in an op's largest tensor, from which it may take a good part of a second.
_MANY_IF_SLOW, _MANY, _MANY_IF_QUICK = 2**14, 2**20, 2**23
_SLOW = {Category.LINALG, Category.IMAGE, Category.SPARSE, Category.STRING}
_MIN_FOR_STRIPS = 2**16
_WRITER_COST, _KERNEL_COST = 8, 32  # of an element, as `ops/pool.py` counts


def is_pure(node: Node, declared: Op) -> bool:
    """Whether its kernel can be dropped half done, or run again, and nobody could tell."""
    assert node.signature is not None and declared.kernel is not None
    return not (
        node.signature.is_stateful
        or "context" in keywords_of(declared.kernel)
        or any(arg.is_ref for arg in node.signature.inputs)
    )


def large_size(node: Node, declared: Op) -> int:
    """The number of elements from which a node's tensors go to a `LargeKernel`."""
    if not is_pure(node, declared) or Trait.MEASURES in node.traits:
        return sys.maxsize
    return _MIN_FOR_STRIPS if _has_strips(node, declared) else _long_size(node, declared)


def _has_strips(node: Node, declared: Op) -> bool:
    if Trait.KEEPS_PLACES in node.traits and declared.only_broadcasts and len(node.inputs) <= 2:
        return {*node.input_dtypes, *node.output_dtypes} in ({"float32"}, {"float64"})
    return strips.writer_of(node) is not None


def _long_size(node: Node, declared: Op) -> int:
    if declared.moves or node.traits & {Trait.CHEAP, Trait.LAYER}:  # a layer works in blocks
        return _MANY_IF_QUICK
    return _MANY_IF_SLOW if declared.category in _SLOW else _MANY


class LargeKernel:
    """One node's kernel, for inputs of at least its `large_size`."""

    def __init__(self, node: Node, declared: Op, kernel: Callable[..., Any]) -> None:
        self._node = node
        self._kernel = kernel
        self._has_strips = _has_strips(node, declared)
        self._writer = strips.writer_of(node)
        self._long_size = _long_size(node, declared)

    def run(self, inputs: list[Value], size: int, context: RunContext | None) -> Any:
        if self._has_strips and (whole := strips.widest(inputs)) is not None:
            return self._in_strips(inputs, whole, context)
        compute = partial(self._kernel, *self._node.group_inputs(inputs))
        if size < self._long_size or any(type(value) is not np.ndarray for value in inputs):
            return compute()
        return run_aside(compute)

    def _in_strips(self, inputs: list[Array], whole: Array, context: RunContext | None) -> Array:
        if self._writer and context and whole.size < _MANY_IF_QUICK:
            for place in context.spare_inputs:
                if (spare := inputs[place]).shape == whole.shape:
                    # Half done, it could not be done again, so nothing may cancel it.
                    overwrite = partial(strips.in_strips, self._writer, inputs, spare, _WRITER_COST)
                    CancellationToken().run(overwrite)
                    return spare
        out = np.empty(whole.shape, whole.dtype)
        cost = _WRITER_COST if self._writer else _KERNEL_COST
        strips.in_strips(self._writer or self._write, inputs, out, cost)
        return out

    def _write(self, *parts: Array, out: Array) -> None:
        out[...] = self._kernel(*parts)
