"""A node's attributes in words."""

from collections.abc import Iterator

from framewalk.errors import FramewalkError
from framewalk.graph.attrs import AttrPlaceholder, FunctionRef, as_bytes
from framewalk.graph.nodes import Node
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.types import TensorType, format_shape
from framewalk.presentation.text import with_type

_MAX_ATTRIBUTE_LETTERS = 300
_MAX_CONSTANT_ELEMENTS = 2**22


def attribute_texts(node: Node) -> Iterator[tuple[str, str, bool]]:
    """Each attribute's name and value, and whether that is only its default."""
    kinds = node.signature.attr_kinds if node.signature else {}
    for name, value in node.attrs.items():
        text = _attribute(value, kinds.get(name, "list(shape)" * (name == "_output_shapes")))
        more = "…" * (len(text) > _MAX_ATTRIBUTE_LETTERS)
        yield name, text[:_MAX_ATTRIBUTE_LETTERS] + more, name not in node.stated_attributes


def _attribute(value: object, kind: str) -> str:
    if isinstance(value, FunctionRef | AttrPlaceholder):
        return value.name
    if isinstance(value, StoredTensor):
        return _constant(value)
    if value is None or (kind == "shape" and isinstance(value, tuple)):
        return format_shape(value)
    if isinstance(value, tuple):
        inner = kind.removeprefix("list(").removesuffix(")")
        return f"[{', '.join(_attribute(item, inner) for item in value[:_MAX_ATTRIBUTE_LETTERS])}]"
    if isinstance(value, str):
        if not "".join(value.split()).isprintable():  # bytes, such as a serialised message
            return repr(as_bytes(value))[2:-1]
        return value or '""'
    return f"{value:.7g}" if isinstance(value, float) else str(value).lower()


def _constant(literal: StoredTensor) -> str:
    label = TensorType(literal.dtype, literal.shape).label
    if literal.size > _MAX_CONSTANT_ELEMENTS:
        return label
    try:
        return with_type(literal.array)
    except FramewalkError as error:
        return f"{label} {error.message}"
