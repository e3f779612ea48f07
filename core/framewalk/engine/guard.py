"""Runs an op's type rule on its real inputs, to refuse bad shapes and huge results beforehand."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.graph.nodes import Node
from framewalk.graph.traits import Role, Trait
from framewalk.limits import check_tensor_size
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Op, attributes_for
from framewalk.ops.state.handles import Handle
from framewalk.ops.values import Value, Variable, shape_of

_MAX_SHAPE_LIKE_ELEMENTS = 128  # paddings for the highest rank
_MAX_REMEMBERED = 64


class Guard:
    """Remembers the inputs that passed, since a rule costs more than a small kernel."""

    def __init__(self, node: Node, declared: Op) -> None:
        self._node = node
        self._declared = declared
        self._key = shape_of if Trait.SAFE_FOR_ANY_VALUE in node.traits else _key
        self._passed: dict[Hashable, int] = {}

    def check(self, inputs: list[Value]) -> int:
        """Returns the number of elements in the largest tensor that the kernel will go through."""
        key = tuple(map(self._key, inputs))
        size = self._passed.get(key)
        if size is None:
            size = self._apply_rule(inputs)
            if len(self._passed) >= _MAX_REMEMBERED:
                self._passed.clear()
            self._passed[key] = size
        return size

    def _apply_rule(self, inputs: list[Value]) -> int:
        node, rule = self._node, self._declared.rule
        facts = list(map(_fact, inputs, node.input_dtypes))
        result = rule(*node.group_inputs(facts), **attributes_for(rule, node))
        outputs = result if isinstance(result, list) else [result]
        sizes = []
        for output, dtype in zip(outputs, node.output_dtypes, strict=False):
            shape = shapes.known(output.shape if isinstance(output, Fact) else output)
            if shape is not None and dtype in dtypes.NUMPY:
                if node.role is not Role.IDENTITY and Trait.READS_VARIABLE not in node.traits:
                    check_tensor_size(shape, dtypes.NUMPY[dtype].itemsize)  # those make no copy
                sizes.append(math.prod(shape))
        if not self._declared.moves:  # which reads no more than it gives
            sizes += [value.size for value in inputs if type(value) is np.ndarray]
        return max(sizes, default=0)


def _may_set_a_shape(value: Any) -> bool:
    kind = value.dtype.kind
    return (
        value.size <= _MAX_SHAPE_LIKE_ELEMENTS if kind in "iu" else not value.ndim and kind != "O"
    )


def _key(value: Value) -> Hashable:
    if type(value) is np.ndarray:
        return (value.shape, value.tobytes()) if _may_set_a_shape(value) else value.shape
    return _held_shape(value) if isinstance(value, Variable) else None


def _held_shape(variable: Variable) -> tuple[int, ...] | None:
    return None if variable.value is None else shape_of(variable.value)


def _fact(value: Value, dtype: str | None) -> Fact:
    if type(value) is np.ndarray:
        return Fact(value.shape, dtype, value if _may_set_a_shape(value) else None)
    if not isinstance(value, Variable):
        return Fact(None, dtype)
    if dtype == "resource":
        return Fact((), dtype, content=Handle(dtype=value.dtype, element_shape=_held_shape(value)))
    return Fact(_held_shape(value), dtype)
