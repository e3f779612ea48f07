"""Decides how a pure kernel runs on large tensors, so that it is quick and can be stopped."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.engine.overwriting import Overwriter
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Trait
from framewalk.ops import strips
from framewalk.ops.aside import run_aside
from framewalk.ops.context import RunContext
from framewalk.ops.pool import block_count
from framewalk.ops.registry import Category, Op, keywords_of
from framewalk.ops.values import Value

# The elements in an op's largest tensor, from which it may take a good part of a second.
_MANY_IF_SLOW, _MANY, _MANY_IF_QUICK = 2**14, 2**20, 2**23
_SLOW = {Category.LINALG, Category.IMAGE, Category.SPARSE, Category.STRING}
_MIN_TO_OVERWRITE, _MIN_FOR_STRIPS = 2**17, 2**18
_STRIP = 2**16  # elements, which the slowest special function gets through in a tenth of a second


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
    if strips.writer_of(node):
        return _MIN_TO_OVERWRITE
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
        self._spans = node.input_spans()
        self._kernel = kernel
        self._has_strips = _has_strips(node, declared)
        self._writer = strips.writer_of(node)
        self._long_size = _long_size(node, declared)

    def run(self, inputs: list[Value], size: int, context: RunContext) -> Any:
        shape = strips.fits_strips(inputs) if self._has_strips else None
        # Only a machine has one, and a recording also runs steps without a machine.
        overwriter: Overwriter | None = getattr(context, "overwriter", None)
        if overwriter and self._writer and shape and size < _MANY_IF_QUICK:
            if (result := overwriter.overwrite((self._writer, inputs), shape)) is not None:
                return result
        elif overwriter:
            overwriter.catch_up()
        if shape and size >= _MIN_FOR_STRIPS:
            out = np.empty(shape, inputs[0].dtype)
            count = block_count(size * strips.WRITER_COST) if self._writer else size // _STRIP
            strips.in_strips([(self._writer or self._copy_result, inputs)], out, count)
            return out
        compute = partial(self._kernel, *[None if it is None else inputs[it] for it in self._spans])
        if size < self._long_size or any(type(value) is not np.ndarray for value in inputs):
            return compute()
        return run_aside(compute)

    def _copy_result(self, *parts: Array, out: Array) -> None:
        out[...] = self._kernel(*parts)
