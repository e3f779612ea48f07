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

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from framewalk import dtypes
from framewalk.graph.tensors import TensorLiteral, decode_shape
from framewalk.schemas import Proto


class FunctionRef(NamedTuple):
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
    "type": dtypes.from_enum,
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


class Attrs(Mapping[str, Any]):
    """What the file states over the op's defaults. Decoded on demand, as most are never read."""

    __slots__ = ("_decoded", "_defaults", "_node")

    def __init__(self, node: Proto, defaults: Mapping[str, Any]) -> None:
        self._node = node
        self._defaults = defaults
        self._decoded: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._decoded:
            stated = self._node.attr
            self._decoded[name] = (
                decode_attr(stated[name]) if name in stated else self._defaults[name]
            )
        return self._decoded[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted({*self._node.attr, *self._defaults}))

    def __len__(self) -> int:
        return len({*self._node.attr, *self._defaults})
