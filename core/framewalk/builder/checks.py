"""Makes one node, and refuses it if its attributes, dtypes or shapes are wrong."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np

from framewalk.builder.literals import as_array, as_shape, dtype_name
from framewalk.errors import FramewalkError, GraphError, ShapeError, UsageError
from framewalk.formats.graph_defs import TensorFlowNode
from framewalk.graph.attrs import encode_attr
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.signatures import Signature, op_defs, signature_of
from framewalk.graph.tensors import TensorLiteral, encode_tensor
from framewalk.inference.evaluate import MISHAPS, evaluate
from framewalk.ops.facts import Fact
from framewalk.ops.registry import declaration_of
from framewalk.schemas import Proto, message_class


def known_signature(op: str) -> Signature:
    signature = signature_of(op)
    if signature is None:
        close = get_close_matches(str(op), op_defs(), n=3)
        hint = f"Did you mean {' or '.join(close)}?" if close else "`framewalk ops` lists them."
        raise UsageError(f"TensorFlow has no op named {op}. {hint}")
    return signature


def make_node(
    op: str,
    path: str,
    inputs: Sequence[TensorRef],
    controls: Iterable[str],
    attrs: Mapping[str, Any],
) -> Node:
    signature = known_signature(op)
    controls = tuple(dict.fromkeys(controls))
    names = [str(tensor) if tensor.port else tensor.node for tensor in inputs]
    proto = message_class("NodeDef")(name=path, op=op, input=names + [f"^{c}" for c in controls])
    for name in attrs:
        proto.attr[name].CopyFrom(_encoded(signature, name, attrs, path))
    node = TensorFlowNode(proto, signature)
    node.inputs, node.control_inputs = tuple(inputs), controls
    for attr in op_defs()[op].attr:
        _check_attribute(node, attr)
    return node


def _encoded(signature: Signature, name: str, attrs: Mapping[str, Any], path: str) -> Proto:
    kind, value = signature.attr_kinds.get(name), attrs[name]
    if kind is None:
        listed = ", ".join(signature.attr_kinds) or "none"
        raise UsageError(f"{signature.name} has no attribute {name}. It has {listed}.", path)
    if "func" in kind:
        raise UsageError("The builder makes no functions. Use cond or while_loop.", path)
    try:
        if kind == "tensor":
            dtype = dtype_name(attrs["dtype"]) if "dtype" in attrs else None
            value = TensorLiteral(encode_tensor(*as_array(value, dtype, path)))
        elif kind in ("type", "shape"):
            value = dtype_name(value) if kind == "type" else as_shape(value)
        elif kind in ("list(type)", "list(shape)"):
            value = list(map(dtype_name if kind == "list(type)" else as_shape, value))
        return encode_attr(value, kind)
    except (AttributeError, TypeError, ValueError):
        raise UsageError(f"Its attribute {name} must be {kind}, not {value!r}.", path) from None


def _check_attribute(node: Node, attr: Proto) -> None:
    assert node.signature is not None
    if attr.name not in node.attrs:
        raise UsageError(f"{node.op} needs the attribute {attr.name}, a {attr.type}.", node.name)
    value = node.attrs[attr.name]
    is_list = attr.type.startswith("list")
    allowed = node.signature.allowed.get(attr.name)
    for item in value if is_list else (value,):
        if allowed and item not in allowed:
            raise UsageError(
                f"{node.op} does not take {attr.name}={item}. Use one of {', '.join(allowed)}.",
                node.name,
            )
    if attr.has_minimum and (len(value) if is_list else value) < attr.minimum:
        least = f"have {attr.minimum} or more items" if is_list else f"be {attr.minimum} or more"
        raise UsageError(f"Its attribute {attr.name} must {least}, but is {value}.", node.name)


def typed_outputs(node: Node, inputs: Sequence[tuple[Fact, bool]]) -> list[tuple[Fact, bool]]:
    """Each input and each output is a fact, and whether the tensor is a ref."""
    assert node.signature is not None
    expected = zip(node.inputs, inputs, node.input_args(), node.input_dtypes, strict=True)
    for tensor, (fact, is_ref), arg, dtype in expected:
        if fact.dtype != dtype:
            message = f"{node.op} needs {dtype} for {arg.name}, but {tensor} is {fact.dtype}."
            raise UsageError(f"{message} Cast it.", node.name)
        if arg.is_ref and not is_ref:
            message = f"{node.op} changes its input {arg.name}, so {tensor} must be a VariableV2."
            raise UsageError(message, node.name)
    refs = [arg.is_ref for arg in node.signature.outputs for _ in arg.dtypes(node.attrs)]
    return list(zip(_facts(node, [fact for fact, _ in inputs]), refs, strict=True))


def _facts(node: Node, inputs: list[Fact]) -> list[Fact]:
    if declared := declaration_of(node):
        try:
            with np.errstate(all="ignore"):
                return evaluate(node, declared, inputs, _NoWrites(node.name))
        except (ShapeError, GraphError) as error:
            raise type(error)(error.message, node.name) from None
        except (FramewalkError, *MISHAPS):
            pass  # a fault in the values, such as a division by zero, is for a run to show
    return [Fact(None, dtype) for dtype in node.output_dtypes]


class _NoWrites:
    """A `RuleContext` that knows nothing of containers, since more writes may yet be built."""

    def __init__(self, node: str) -> None:
        self.node = node

    def store(self, cell: str, item: Fact) -> None:
        return

    def load(self, cell: str) -> Fact | None:
        return None

    def wait(self) -> None:
        return
