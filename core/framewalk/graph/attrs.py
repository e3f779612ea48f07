"""A node's attributes as Python values.

| Kind   | Value                                                |
|--------|------------------------------------------------------|
| string | `str`; `as_bytes` gives back the exact bytes         |
| type   | the dtype's name                                     |
| shape  | a tuple of int or None, or None for an unknown rank  |
| tensor | `TensorLiteral`                                      |
| func   | `FunctionRef`                                        |
| list   | a tuple of those                                     |
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from framewalk import dtypes
from framewalk.graph.tensors import TensorLiteral, decode_shape, encode_shape, encode_tensor
from framewalk.schemas import Proto, message_class


class FunctionRef(NamedTuple):
    """An attribute that names a function of the library."""

    name: str


class AttrPlaceholder(NamedTuple):
    """In a generic function, an attribute that the caller supplies."""

    name: str


def as_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "s": as_text,
    "i": int,
    "f": float,
    "b": bool,
    "type": lru_cache(dtypes.from_enum),
    "shape": decode_shape,
    "tensor": TensorLiteral,
    "func": lambda function: FunctionRef(function.name),
    "placeholder": AttrPlaceholder,
}


def decode_attr(proto: Proto) -> Any:
    kind = proto.WhichOneof("value")
    if kind in _DECODERS:
        return _DECODERS[kind](getattr(proto, kind))
    for field, items in proto.list.ListFields():
        return tuple(map(_DECODERS[field.name], items))
    return ()


_ENCODERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "string": ("s", lambda text: text if isinstance(text, bytes) else as_bytes(text)),
    "int": ("i", operator.index),
    "float": ("f", float),
    "bool": ("b", bool),
    "type": ("type", dtypes.to_enum),
    "shape": ("shape", encode_shape),
    "tensor": ("tensor", lambda v: v.proto if isinstance(v, TensorLiteral) else encode_tensor(v)),
    "func": ("func", lambda function: {"name": function.name}),
}


def encode_attr(value: Any, kind: str) -> Proto:
    """An AttrValue of the kind that a signature states, such as "int" or "list(type)"."""
    attr_value = message_class("AttrValue")
    field, encode = _ENCODERS[kind.removeprefix("list(").removesuffix(")")]
    if kind.startswith("list("):
        return attr_value(list={field: [encode(item) for item in value]})
    return attr_value(**{field: encode(value)})


class Attrs(Mapping[str, Any]):
    """What the file states over the op's defaults. Decoded on demand, as most are never read."""

    __slots__ = ("_decoded", "_defaults", "_node")

    def __init__(self, node: Proto, defaults: Mapping[str, Any]) -> None:
        self._node = node
        self._defaults = defaults
        self._decoded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if (value := self.get(name, self)) is self:
            raise KeyError(name)
        return value

    def __contains__(self, name: object) -> bool:
        return name in self._defaults or name in self._node.attr

    def get(self, name: str, default: Any = None) -> Any:
        """Mapping's own costs a second call, and this is asked of every node."""
        if name in self._decoded:
            return self._decoded[name]
        if name in (stated := self._node.attr):
            return self._decoded.setdefault(name, decode_attr(stated[name]))
        return self._defaults.get(name, default)

    def is_misstated(self, name: str, kind: str) -> bool:
        """Whether the file gives it a value of another kind than its signature's."""
        element = kind.removeprefix("list(").removesuffix(")")
        if name not in self._node.attr or element not in _ENCODERS:
            return False
        stated, field = self._node.attr[name], _ENCODERS[element][0]
        found = stated.WhichOneof("value")
        if found in ("list", None):  # old files state an empty list as nothing
            return element == kind or any(f.name != field for f, _ in stated.list.ListFields())
        return found != "placeholder" and (found != field or element != kind)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._node.attr, *self._defaults}))

    def __len__(self) -> int:
        return len({*self._node.attr, *self._defaults})
