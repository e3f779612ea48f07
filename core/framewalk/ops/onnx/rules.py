"""Types an op by the onnx package's inference, and follows the sizes that a graph computes with."""

import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import numpy as np

from framewalk import dtypes
from framewalk.errors import AccessRefused, FileError, ShapeError
from framewalk.formats.onnx.catalogue import DTYPE_NUMBERS
from framewalk.formats.onnx.nodes import OnnxNode, ValueKind
from framewalk.graph.nodes import Node
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.types import Dim, Shape, format_shape
from framewalk.ops import shapes
from framewalk.ops.control import constant_type
from framewalk.ops.facts import MAX_TRACKED_ELEMENTS, Fact

_PREFIXES = re.compile(r"\[\w+Error\] *|\(op_type:.*?\): *")
_INDEX_DTYPES = ("int64", "int32", "bool")


def stored_type(*, value: StoredTensor) -> Fact:
    """Its shape is known even if the file with its elements is missing."""
    with suppress(AccessRefused, FileError):
        return constant_type(value=value)
    return Fact(value.shape)


def onnx_type(*arguments: Fact | list[Fact] | None, node: Node) -> list[Fact]:
    inputs = [fact for it in arguments for fact in (it if isinstance(it, list) else [it])]
    found = [Fact(shape) for shape in _inferred_shapes(cast(OnnxNode, node), inputs)]
    if len(found) == 1 and node.op in _SHARPER and inputs and inputs[0] is not None:
        return [_SHARPER[node.op](found[0].shape, node, *inputs) or found[0]]
    return found


def _inferred_shapes(node: OnnxNode, inputs: Sequence[Fact | None]) -> list[Shape]:
    from framewalk.formats.onnx import schemas, tensors, twins  # these load the onnx package

    proto, setting = node.source, node.setting
    given = {name: fact for name, fact in zip(proto.input, inputs, strict=False) if fact}
    unknown: list[Shape] = [None] * len(node.kinds)
    has_graph = any(it.HasField("g") for it in proto.attribute)
    if has_graph or any(fact.dtype not in DTYPE_NUMBERS for fact in given.values()):
        return unknown
    if twin := twins.twin_of(proto):
        proto, setting = twin, setting._replace(opsets={"": twins.TWIN_OPSET})
        given = {name: Fact(it.shape, "float32") for name, it in given.items()}
    types = {name: tensors.type_of(ValueKind(it.dtype), it.shape) for name, it in given.items()}
    values = {
        name: tensors.tensor_of(fact.value, tensors.text(name))
        for name, fact in given.items()
        if fact.value is not None
    }
    try:
        inferred = schemas.inferred(proto, setting, types, values)
    except schemas.InferenceError as error:
        said = " ".join(_PREFIXES.sub("", str(error)).split()).rstrip(".")
        raise ShapeError(f"ONNX says: {said}.") from None
    names = filter(None, node.source.output)
    return [tensors.read_type(inferred[it])[1] if it in inferred else None for it in names]


def _shape(_inferred: Shape, node: Node, x: Fact) -> Fact | None:
    if x.shape is None:
        return Fact((None,))
    return Fact.of_elements(x.shape[node.attrs.get("start") : node.attrs.get("end")])


def _size(_inferred: Shape, _node: Node, x: Fact) -> Fact:
    return Fact.of_elements(shapes.product(x.shape))


def _reshape(inferred: Shape, node: Node, x: Fact, target: Fact | None = None) -> Fact | None:
    dims = target.as_dims() if target else None
    if dims is None:
        return None
    copies = not node.attrs.get("allowzero")
    sizes = [_copied(x.shape, at) if copies and dim == 0 else dim for at, dim in enumerate(dims)]
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = _quotient(x.shape, [dim for dim in sizes if dim != -1])
    found = tuple(None if isinstance(dim, int) and dim < 0 else dim for dim in sizes)
    if x.size is not None and Fact(found).size not in (None, x.size):
        raise ShapeError(f"{format_shape(x.shape)} cannot be reshaped to {format_shape(found)}.")
    return Fact(shapes.merge(found, inferred))


def _copied(shape: Shape, axis: int) -> Dim:
    return shape[axis] if shape and axis < len(shape) else None


def _quotient(shape: Shape, divisors: Sequence[Dim]) -> Dim:
    if shape is None or None in divisors:
        return None
    rest, number = list(shape), 1
    for dim in divisors:
        if isinstance(dim, int):
            number *= dim
        elif dim in rest:
            rest.remove(dim)
        else:
            return None
    whole = shapes.product(dim for dim in rest if isinstance(dim, int))
    if not isinstance(whole, int) or number < 1 or whole % number:
        return None
    return shapes.product([whole // number, *(dim for dim in rest if not isinstance(dim, int))])


def _expand(_inferred: Shape, _node: Node, x: Fact, target: Fact) -> Fact | None:
    dims = target.as_dims()
    is_plain = dims is not None and not any(isinstance(it, int) and it < 0 for it in dims)
    return Fact(shapes.broadcast(x.shape, dims)) if is_plain else None


def _filled(_inferred: Shape, node: Node, target: Fact) -> Fact:
    found, value = Fact(target.as_shape()), node.attrs.get("value")
    if value and value.dtype in _INDEX_DTYPES and value.size == 1 and _is_small(found):
        return Fact.of(np.full(shapes.known(found.shape) or (), value.array.reshape(())))
    return found


def _is_small(fact: Fact) -> bool:
    return fact.size is not None and fact.size <= MAX_TRACKED_ELEMENTS


def _range(_inferred: Shape, _node: Node, *ends: Fact) -> Fact | None:
    if len(ends) != 3 or not dtypes.is_integer(ends[0].dtype):
        return None
    start, limit, step = (it.as_dim() for it in ends)
    return Fact((limit,)) if (start, step) == (0, 1) and isinstance(limit, str) else None


def _slice(inferred: Shape, node: Node, x: Fact, *given: Fact | None) -> Fact | None:
    """Only the axes that it slices are unknown."""
    starts, _, axes, *_ = (*given, None, None, None)
    if x.shape is None or starts is None:
        return None
    sliced = axes.as_ints() if axes else starts.size and range(starts.size)
    if not sliced or not x.shape:
        return None
    changed = {axis % len(x.shape) for axis in sliced}
    kept = tuple(None if axis in changed else dim for axis, dim in enumerate(x.shape))
    return Fact(shapes.merge(kept, inferred))


def _each(combine: Callable[..., Any]) -> Callable[..., Fact | None]:
    """Follows small integers and truths through an element-wise op."""

    def follow(inferred: Shape, node: Node, *inputs: Fact) -> Fact | None:
        (dtype,) = node.output_dtypes
        if not {dtype, *(it.dtype for it in inputs)} <= {*_INDEX_DTYPES}:
            return None
        if not _is_small(Fact(inferred)) or all(it.value is it.partial is None for it in inputs):
            return None
        elements = [it.elements() for it in inputs]
        if any(it is None for it in elements):
            return None
        results = np.array(np.frompyfunc(combine, len(inputs), 1)(*elements), object)
        numbers = [it for it in results.flat if isinstance(it, int)]
        if dtype == "bool":
            return Fact.of(results.astype(bool)) if len(numbers) == results.size else None
        limits = np.iinfo(str(dtype))
        if not all(limits.min <= it <= limits.max for it in numbers):
            return None
        return Fact.of_elements(np.frompyfunc(_plain, 1, 1)(results))

    return follow


def _plain(dim: Any) -> Dim:
    return int(dim) if isinstance(dim, bool) else dim


def _of_numbers(combine: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *dims: combine(*dims) if all(isinstance(it, int) for it in dims) else None


def _divided(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int) and a >= 0 and b > 0:
        return a // b
    return a if b == 1 else None


def _equal(a: Dim, b: Dim) -> bool | None:
    if isinstance(a, str) and isinstance(b, int) and b < 0:
        return False  # a symbol is a size
    return _of_numbers(operator.eq)(a, b)


def _chosen(truth: bool | None, a: Dim, b: Dim) -> Dim:
    return None if truth is None else a if truth else b


_SHARPER: dict[str, Callable[..., Fact | None]] = {
    "Shape": _shape,
    "Size": _size,
    "Reshape": _reshape,
    "Expand": _expand,
    "ConstantOfShape": _filled,
    "Range": _range,
    "Slice": _slice,
    "Cast": _each(lambda dim: dim),
    "Add": _each(shapes.add_dims),
    "Sub": _each(_of_numbers(operator.sub)),
    "Mul": _each(lambda *dims: shapes.product(dims)),
    "Div": _each(_divided),
    "Equal": _each(_equal),
    "Not": _each(_of_numbers(operator.not_)),
    "Where": _each(_chosen),
}
