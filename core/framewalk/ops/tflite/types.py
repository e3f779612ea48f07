"""The types of TensorFlow Lite's tensors: what the inputs prove, and then what the file states.

A file's shapes are only those of its converter's example, and LiteRT works them all out again.
"""

import math
from collections.abc import Callable
from typing import Any

from framewalk.errors import ShapeError
from framewalk.formats.tflite.tensors import stated_shape
from framewalk.formats.tflite.writer import source_of
from framewalk.graph.nodes import Node
from framewalk.graph.types import Dim, Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Rule

Derive = Callable[..., Any]  # a rule that takes the node first


def with_stated(derive: Derive | None = None, *, proves: bool = False) -> Rule:
    """Only a rule that `proves` its conflicts reports them. LiteRT may accept the others."""

    def rule(*inputs: Any, node: Node) -> list[Fact]:
        try:
            found = derive(node, *inputs) if derive else None
            listed = found if isinstance(found, list) else [found] * len(node.stated_outputs)
            facts = [it if isinstance(it, Fact) else Fact(it) for it in listed]
        except ShapeError:
            if proves:
                raise
            facts = []
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            facts = []  # an odd use of the op, which is for LiteRT to judge
        if len(facts) != len(node.stated_outputs):
            facts = [Fact() for _ in node.stated_outputs]
        flat = [it for group in inputs for it in (group if isinstance(group, list) else [group])]
        is_as_stated = _is_as_stated(node, flat)
        return [_completed(node, port, it, is_as_stated) for port, it in enumerate(facts)]

    return rule


def _is_as_stated(node: Node, inputs: list[Fact | None]) -> bool:
    """Whether each size that the file takes to be fixed among the inputs is so."""
    source = source_of(node)
    assert source.operator is not None
    for index, fact in zip(source.operator["inputs"].tolist(), inputs, strict=False):
        if fact is None or fact.shape is None:
            continue
        stated = stated_shape(source.tensor(index))
        if not shapes.compatible(stated, fact.shape):
            return False
        pairs = zip(stated or (), fact.shape, strict=False)
        if any(size is not None and isinstance(found, str) for size, found in pairs):
            return False
    return True


def _completed(node: Node, port: int, fact: Fact, is_as_stated: bool) -> Fact:
    tensor, source = node.stated_outputs[port], source_of(node)
    if tensor.quantisation or node.attrs.get("fused_activation_function", "NONE") != "NONE":
        fact = Fact(fact.shape)
    if not is_as_stated or not shapes.compatible(tensor.shape, fact.shape):
        return fact
    record = source.tensor(source.outputs[port])
    marks_changing_sizes = record["has_rank"] or len(record["shape_signature"])
    if fact.shape is not None and not marks_changing_sizes:
        return fact
    return Fact(shapes.merge(fact.shape, tensor.shape), None, fact.value, fact.partial)


def _slid(node: Node, size: Dim, window: Dim, axis: str) -> Dim:
    stride = node.attrs[f"stride_{axis}"]
    if node.attrs["padding"] == "SAME" and stride == 1:
        return size
    if not isinstance(size, int) or not isinstance(window, int):
        return None
    if node.attrs["padding"] == "VALID":
        size -= (window - 1) * node.attrs.get(f"dilation_{axis}_factor", 1)
    return max(math.ceil(size / stride), 0)


def _windowed(node: Node, x: Fact, height: Dim, width: Dim, channels: Dim) -> Shape:
    batch, rows, columns, _ = shapes.with_rank(x.shape, 4)
    return batch, _slid(node, rows, height, "h"), _slid(node, columns, width, "w"), channels


def convolved(node: Node, x: Fact, filters: Fact, *_: Fact | None) -> Shape:
    first, height, width, last = shapes.with_rank(filters.shape, 4)
    return _windowed(node, x, height, width, first if node.op == "CONV_2D" else last)


def pooled(node: Node, x: Fact) -> Shape:
    return _windowed(node, x, node.attrs["filter_height"], node.attrs["filter_width"], x.dim(3))


def connected(node: Node, x: Fact, weights: Fact, *_: Fact | None) -> Shape:
    units, depth = shapes.with_rank(weights.shape, 2)
    if node.attrs.get("keep_num_dims"):
        return x.shape and (*x.shape[:-1], units)
    if x.shape and depth is not None and x.shape[-1] == depth:
        return shapes.product(x.shape[:-1]), units
    return (x.size // depth if x.size is not None and isinstance(depth, int) else None), units
