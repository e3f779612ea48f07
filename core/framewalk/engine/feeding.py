"""Makes what a caller passes into a tensor that fits its place in the graph."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FramewalkError, UsageError
from framewalk.formats.onnx.nodes import MAP, OPTIONAL, OnnxNode, ValueKind
from framewalk.graph.calls import Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.quantisation import QuantisedType, is_real
from framewalk.graph.traits import INPUTS
from framewalk.graph.types import format_shape
from framewalk.ops import shapes
from framewalk.ops.state.tensor_list import Optional, TensorList
from framewalk.ops.values import Value

Note: TypeAlias = Callable[[str], object]  # is told what quantising has clipped, or else ""


def ignore(_: str) -> None:
    pass


def as_tensor(value: Any, site: Site, port: int, note: Note = ignore) -> Array:
    """A private, read-only copy, so that the caller may go on to change its own."""
    try:
        if isinstance(site.node, OnnxNode) and site.node.kinds[port].wrappers:
            return _contained(value, site.node.kinds[port])
        if wanted := site.node.quantised_type(port):
            value = _quantised(value, wanted, note)
        tensor = convert(value, _dtype_at(site, port))
    except FramewalkError as error:
        raise UsageError(error.message, site.path) from None
    if site.node.role in INPUTS:
        declared = site.node.declared_shape
        if not shapes.compatible(declared, tensor.shape):
            raise UsageError(
                f"It needs shape {format_shape(declared)}, but was given "
                f"{format_shape(tensor.shape)}. Reshape the value.",
                site.path,
            )
    return tensor


def _contained(value: Any, kind: ValueKind) -> Value:
    """A sequence is given as its items, or as their stack, and an empty optional as None."""
    if not kind.wrappers:
        return convert(value, kind.element)
    outer, inner = kind.wrappers[0], kind.without(kind.wrappers[0])
    if outer == OPTIONAL:
        return Optional(None if value is None else (_contained(value, inner),))
    if outer == MAP or inner.wrappers:
        raise UsageError("Framewalk cannot hold a map or nested sequences. Feed a later tensor.")
    if not isinstance(value, list | tuple) and not np.ndim(value):
        raise UsageError("It needs a sequence. Give a list of tensors, or their stack.")
    items = [convert(item, kind.element) for item in value]
    return TensorList(kind.element or "float32", None).with_items(items)


def _quantised(value: Any, wanted: QuantisedType, note: Note) -> Any:
    with suppress(ValueError):  # ragged lists, of which `convert` tells
        if is_real(given := np.asarray(value)):
            note(wanted.quantisation.clipping(given, wanted.dtype))
            return wanted.quantisation.integers(given, wanted.dtype)
    return value


def _dtype_at(site: Site, port: int) -> str | None:
    graph, tensor = site.body.graph, TensorRef(site.node.name, port)
    outputs = graph.output_dtypes(site.node)
    if port < len(outputs) and outputs[port] is not None:
        return outputs[port]
    for consumer in graph.consumers[site.node.name]:  # an unknown op's consumers may know
        for source, dtype in zip(consumer.inputs, consumer.input_dtypes, strict=False):
            if source == tensor and dtype is not None:
                return dtype
    return None


def convert(value: Any, dtype: str | None) -> Array:
    """Floats may round to a narrower float; nothing else may change its value."""
    try:
        tensor = _strings(value) if dtype == "string" else _numbers(value, dtype)
    except (ValueError, TypeError, OverflowError) as error:
        raise UsageError(f"The value is not a {dtype or 'regular'} tensor: {error}") from None
    tensor.flags.writeable = False
    return tensor


def _strings(value: Any) -> Array:
    tensor = np.array(value, object)
    for index, item in np.ndenumerate(tensor):
        if not isinstance(item, str | bytes):
            raise TypeError(f"it holds a {type(item).__name__}. Give bytes or text.")
        tensor[index] = item.encode() if isinstance(item, str) else bytes(item)
    return tensor


def _numbers(value: Any, dtype: str | None) -> Array:
    given = np.asarray(value)
    if given.dtype.kind in "OSU":
        if dtype is None:
            return _strings(value)
        raise TypeError("it holds text or other objects. Give numbers.")
    held = dtypes.to_numpy(dtype or dtypes.name_of(given.dtype))
    if given.dtype.kind == "c" and held.kind != "c":
        raise TypeError("it is complex.")
    with np.errstate(all="ignore"):
        tensor = given.astype(held, order="C")
        if held != given.dtype and held.kind in "biu" and not np.array_equal(tensor, given):
            raise ValueError(f"{given[tensor != given].flat[0]} does not fit.")
    return tensor
