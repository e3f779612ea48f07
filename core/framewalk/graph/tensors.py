"""Tensors in files, and TensorProto to array and back."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import GraphError
from framewalk.graph.types import Shape
from framewalk.limits import check_tensor_size
from framewalk.schemas import Proto, message_class

# Every other dtype uses `int_val`.
_VALUE_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
    "bool": "bool_val",
    "string": "string_val",
    "complex64": "scomplex_val",
    "complex128": "dcomplex_val",
}
_UNREADABLE = b"\0The elements could not be read.\0"  # and then why, in place of the content


class StoredTensor(ABC):
    """A tensor in a file. Its type is at hand, and its elements are decoded on demand."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def array(self) -> Array:
        """The elements, read-only."""
        if min(self.shape, default=0) < 0:
            raise GraphError(f"A constant has the impossible shape {list(self.shape)}.")
        # Without the zeros, since NumPy also refuses an empty array with huge other axes.
        check_tensor_size(filter(None, self.shape), dtypes.to_numpy(self.dtype).itemsize)
        check_tensor_size(self.shape, 0)
        array = self._elements().reshape(self.shape)
        array.flags.writeable = False
        return array

    @abstractmethod
    def _elements(self) -> Array:
        """Raises GraphError unless the file holds as many as the shape has."""


class TensorLiteral(StoredTensor):
    """TensorFlow's."""

    def __init__(self, proto: Proto) -> None:
        self.proto = proto
        self.dtype = dtypes.from_enum(proto.dtype)
        self.shape = tuple([dim.size for dim in proto.tensor_shape.dim])

    def _elements(self) -> Array:
        content = self.proto.tensor_content
        return self._from_content(content) if content else self._from_values()

    def _from_content(self, content: bytes) -> Array:
        if content.startswith(_UNREADABLE):
            raise GraphError(content[len(_UNREADABLE) :].decode(errors="replace").rstrip())
        if self.dtype == "string":
            return _split_strings(content, self.size)
        held = dtypes.to_numpy(self.dtype)
        if len(content) != self.size * held.itemsize:
            raise GraphError(
                f"A {self.dtype} constant of shape {list(self.shape)} needs "
                f"{self.size * held.itemsize} bytes but has {len(content)}. Export the graph again."
            )
        return np.frombuffer(content, held)

    def _from_values(self) -> Array:
        values = _listed_values(self.proto, self.dtype)[: self.size]
        if len(values) == self.size:
            return values
        filled = dtypes.zeros((self.size,), self.dtype)
        if len(values):  # a short list repeats its last element
            filled[: len(values)] = values
            filled[len(values) :] = values[-1:]
        return filled


def mark_unreadable(proto: Proto, reason: str) -> None:
    """Left empty, it would pass for zeros. Its length is wrong, so TensorFlow refuses it too."""
    content = _UNREADABLE + reason.encode(errors="replace")
    size = math.prod(dim.size for dim in proto.tensor_shape.dim)
    proto.tensor_content = content + b" " * (size > 1 and len(content) % size == 0)


def _listed_values(proto: Proto, dtype: str) -> Array:
    held = dtypes.to_numpy(dtype)
    if dtype in ("float16", "bfloat16"):
        return np.array(proto.half_val[:], np.int64).astype(np.uint16).view(held)
    if dtype.startswith("float8"):
        return np.frombuffer(proto.float8_val, held)
    if dtype not in _VALUE_FIELDS:
        return np.array(proto.int_val[:], np.int32).astype(held)
    values = getattr(proto, _VALUE_FIELDS[dtype])[:]
    if held.kind == "c":
        return np.array(values[: len(values) // 2 * 2], np.finfo(held).dtype).view(held)
    return np.array(values, held)


def read_varint(data: bytes | memoryview, offset: int) -> tuple[int, int]:
    """The number at `offset` and the offset after it. Raises ValueError if there is none."""
    number = 0
    for index, byte in enumerate(data[offset : offset + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, offset + index + 1
    raise ValueError("a varint is cut short")


def _split_strings(content: bytes, count: int) -> Array:
    damaged = GraphError("A string constant's lengths do not match its bytes. Export it again.")
    lengths, offset = [], 0
    try:
        for _ in range(count):
            length, offset = read_varint(content, offset)
            lengths.append(length)
    except ValueError:
        raise damaged from None
    if offset + sum(lengths) != len(content):
        raise damaged
    strings = np.empty(count, object)
    for index, length in enumerate(lengths):
        strings[index] = content[offset : offset + length]
        offset += length
    return strings


def decode_shape(proto: Proto) -> Shape:
    if proto.unknown_rank:
        return None
    return tuple([None if dim.size < 0 else dim.size for dim in proto.dim])


def encode_shape(shape: Shape) -> Proto:
    proto = message_class("TensorShapeProto")(unknown_rank=shape is None)
    for dim in shape or ():
        proto.dim.add(size=dim if isinstance(dim, int) else -1)
    return proto


def encode_tensor(array: Array, dtype: str | None = None) -> Proto:
    """A TensorProto. `dtype` is needed only for quantised dtypes, which NumPy cannot tell."""
    proto = message_class("TensorProto")(
        dtype=dtypes.to_enum(dtype or dtypes.name_of(array.dtype)),
        tensor_shape=encode_shape(array.shape),
    )
    if array.dtype == object:
        proto.string_val.extend(array.flat)
    else:
        proto.tensor_content = array.tobytes()
    return proto
