"""What the onnx package knows of one node: its defaults, and the types of its outputs."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import onnx
from onnx import NodeProto, TensorProto, TypeProto, defs, helper, shape_inference

from framewalk.formats.onnx.nodes import Setting

InferenceError = shape_inference.InferenceError
# onnx divides by these without looking, which would end the process.
_DIVISORS = frozenset({"strides", "blocksize", "block_shape", "num_outputs", "group", "dilations"})


@lru_cache(1024)
def schema_of(domain: str, kind: str, opset: int) -> Any:
    try:
        return defs.get_schema(kind, opset, domain)
    except (defs.SchemaError, TypeError):
        return None


@lru_cache(1024)
def defaults_of(domain: str, kind: str, opset: int) -> Sequence[tuple[str, Any]]:
    schema = schema_of(domain, kind, opset)
    listed = schema.attributes.items() if schema else ()
    return [(name, it.default_value) for name, it in listed if it.default_value.type]


@lru_cache(1024)
def input_names(domain: str, kind: str, opset: int) -> tuple[str, ...]:
    """Of those that are not in a list."""
    schema = schema_of(domain, kind, opset)
    variadic = defs.OpSchema.FormalParameterOption.Variadic
    return tuple(it.name for it in schema.inputs if it.option != variadic) if schema else ()


def inferred(
    node: NodeProto,
    setting: Setting,
    types: Mapping[str, TypeProto],
    values: Mapping[str, TensorProto],
) -> Mapping[str, TypeProto]:
    """By the outputs' names; empty if onnx cannot tell. Raises InferenceError at a conflict."""
    schema = schema_of(node.domain, node.op_type, setting.opsets.get(node.domain, 0))
    if schema is None or not schema.has_type_and_shape_inference_function:
        return {}
    for attribute in (it for it in node.attribute if it.name in _DIVISORS):
        if min(attribute.ints, default=attribute.i) < 1:
            raise InferenceError(f"Its attribute {attribute.name} must be above zero")
    opsets = [helper.make_opsetid(*it) for it in setting.opsets.items()]
    try:
        return shape_inference.infer_node_outputs(
            schema, node, {"": TypeProto(), **types}, dict(values), opset_imports=opsets
        )
    except (onnx.checker.ValidationError, LookupError, RuntimeError, TypeError, ValueError):
        return {}  # the runtime has the last word on what is valid
