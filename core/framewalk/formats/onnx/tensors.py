"""ONNX's tensors, types and attributes as Framewalk's, and back."""

import os
import re
from typing import Any

import numpy as np
from onnx import AttributeProto, SparseTensorProto, TensorProto, TypeProto, helper

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import FileError, GraphError, UnsupportedError
from framewalk.formats.onnx.catalogue import DTYPE_NAMES, DTYPE_NUMBERS
from framewalk.formats.onnx.nodes import MAP, OPTIONAL, SEQUENCE, ValueKind
from framewalk.formats.reading import opened, read_next, size_of
from framewalk.formats.sandbox import SideFiles
from framewalk.graph.attrs import as_text
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.types import Dim, Shape
from framewalk.limits import check_tensor_size

_BITS = {"uint4": 4, "int4": 4, "float4_e2m1fn": 4, "uint2": 2, "int2": 2}
_LISTS: dict[str, tuple[str, Any]] = {
    "float32": ("float_data", np.float32),
    "complex64": ("float_data", np.float32),
    "float64": ("double_data", np.float64),
    "complex128": ("double_data", np.float64),
    "int64": ("int64_data", np.int64),
    "uint32": ("uint64_data", np.uint32),
    "uint64": ("uint64_data", np.uint64),
}
# What exporters write for a size that they know nothing of. Two of these need not be equal.
_NO_SYMBOL = re.compile(r"|\?|None|-1|unk__\d+|unknown", re.IGNORECASE)


def text(field: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def dtype_of(number: int) -> str | None:
    return DTYPE_NAMES.get(number, f"dtype#{number}") if number else None


def number_of(dtype: str | None) -> int:
    if dtype not in DTYPE_NUMBERS:
        raise UnsupportedError(f"Framewalk cannot hand ONNX a tensor of dtype {dtype}.")
    return DTYPE_NUMBERS[dtype]


class OnnxTensor(StoredTensor):
    """Its elements are in the message, in `raw`, or in a file beside the model's."""

    def __init__(self, proto: TensorProto, files: SideFiles, raw: memoryview | None = None) -> None:
        self.proto, self._files, self._raw = proto, files, raw
        files.are_named |= proto.data_location == TensorProto.EXTERNAL
        self.dtype = dtype_of(proto.data_type) or "dtype#0"
        self.shape = tuple(proto.dims)
        files.names.update(text(it.value) for it in proto.external_data if it.key == "location")

    @property
    def byte_count(self) -> int:
        bits = _BITS.get(self.dtype) or 8 * dtypes.to_numpy(self.dtype).itemsize
        return -(-self.size * bits // 8)

    def copy_to(self, target: TensorProto) -> None:
        """With its elements, wherever they are."""
        content = self._held_apart()
        target.CopyFrom(self.proto)
        if content is not None:
            target.ClearField("external_data")
            target.ClearField("data_location")
            target.raw_data = bytes(content)

    def _held_apart(self) -> bytes | memoryview | None:
        return self._external() if self.proto.data_location == TensorProto.EXTERNAL else self._raw

    def _external(self) -> bytes:
        stated = {entry.key: text(entry.value) for entry in self.proto.external_data}
        offset, size = stated.get("offset") or "0", self.byte_count
        if not stated.get("location") or not re.fullmatch("[0-9]{1,18}", offset) or size < 0:
            raise GraphError("It does not say where its weights are. Export the model again.")
        check_tensor_size([size], 1)
        path = self._files.path_of(os.fsencode(stated["location"]))
        if not path.exists():
            raise FileError(f"Its weights are in {path}, which is missing. Copy that file there.")
        with opened(path) as file:
            if int(offset) + size > size_of(file):
                raise FileError(f"{path} ends before these weights do. Download or copy it again.")
            file.seek(int(offset))
            return read_next(file, size)

    def _elements(self) -> Array:
        held = dtypes.to_numpy(self.dtype)
        if self.dtype == "string":
            return self._counted(np.array(self.proto.string_data[:], object), self.size)
        if (content := self._held_apart()) is not None:
            data = np.frombuffer(content, np.uint8)
        elif self.proto.HasField("raw_data"):
            data = np.frombuffer(self.proto.raw_data, np.uint8)
        else:
            field, listed = _LISTS.get(self.dtype, ("int32_data", f"u{held.itemsize}"))
            data = np.array(getattr(self.proto, field)[:]).astype(listed).view(np.uint8)
        self._counted(data, self.byte_count)
        if bits := _BITS.get(self.dtype):
            shifts = np.arange(0, 8, bits, dtype=np.uint8)
            data = (data[:, None] >> shifts & np.uint8(2**bits - 1)).ravel()[: self.size]
        return data.view(held)

    def _counted(self, data: Array, wanted: int) -> Array:
        if len(data) != wanted:
            raise GraphError(
                f"A {self.dtype} constant of shape {list(self.shape)} holds too "
                f"{'few' if len(data) < wanted else 'many'} elements. Export the model again."
            )
        return data


class SparseOnnxTensor(StoredTensor):
    """Some elements, among zeros."""

    def __init__(self, proto: SparseTensorProto, files: SideFiles) -> None:
        self._values = OnnxTensor(proto.values, files)
        self._indices = OnnxTensor(proto.indices, files)
        self.dtype, self.shape = self._values.dtype, tuple(proto.dims)

    def _elements(self) -> Array:
        dense, places = dtypes.zeros((self.size,), self.dtype), self._indices.array
        try:
            if places.ndim == 2:
                places = np.asarray(np.ravel_multi_index(tuple(places.T), self.shape))
            dense[places] = self._values.array
        except (IndexError, TypeError, ValueError):
            message = "A sparse constant's indices do not fit it. Export the model again."
            raise GraphError(message) from None
        return dense


def tensor_of(array: Array, name: str = "") -> TensorProto:
    dtype = dtypes.name_of(array.dtype)
    proto = TensorProto(name=name, dims=array.shape, data_type=number_of(dtype))
    if dtype == "string":
        proto.string_data.extend(array.flat)
    elif bits := _BITS.get(dtype):
        flat = array.ravel().view(np.uint8) & np.uint8(2**bits - 1)
        rows = np.pad(flat, (0, -flat.size % (8 // bits))).reshape(-1, 8 // bits)
        proto.raw_data = (rows << np.arange(0, 8, bits)).sum(1).astype(np.uint8).tobytes()
    else:
        proto.raw_data = array.tobytes()
    return proto


def read_type(proto: TypeProto) -> tuple[ValueKind, Shape]:
    """The shape is that of the tensors within any containers."""
    match proto.WhichOneof("value"):
        case "tensor_type":
            tensor = proto.tensor_type
            shape = tuple(map(_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
            return ValueKind(dtype_of(tensor.elem_type)), shape
        case "sequence_type":
            wrapper, inner = SEQUENCE, proto.sequence_type.elem_type
        case "optional_type":
            wrapper, inner = OPTIONAL, proto.optional_type.elem_type
        case "map_type":
            wrapper, inner = MAP, proto.map_type.value_type
        case _:
            return ValueKind(), None
    kind, shape = read_type(inner)
    return kind.within(wrapper), shape


def _dim(proto: Any) -> Dim:
    if proto.HasField("dim_value"):
        return proto.dim_value if proto.dim_value >= 0 else None
    symbol = text(proto.dim_param)
    return None if _NO_SYMBOL.fullmatch(symbol) else symbol


def type_of(kind: ValueKind, shape: Shape = None) -> TypeProto:
    proto = helper.make_tensor_type_proto(number_of(kind.element), shape)
    for wrapper in reversed(kind.wrappers):
        if wrapper == MAP:
            raise UnsupportedError("Framewalk cannot hold a map. Feed this node's outputs.")
        is_sequence = wrapper == SEQUENCE
        wrap = helper.make_sequence_type_proto if is_sequence else helper.make_optional_type_proto
        proto = wrap(proto)
    return proto


def read_attribute(proto: AttributeProto, files: SideFiles) -> Any:
    match proto.type:
        case AttributeProto.INT:
            return proto.i
        case AttributeProto.FLOAT:
            return proto.f
        case AttributeProto.STRING:
            return as_text(proto.s)
        case AttributeProto.TENSOR:
            return OnnxTensor(proto.t, files)
        case AttributeProto.SPARSE_TENSOR:
            return SparseOnnxTensor(proto.sparse_tensor, files)
        case AttributeProto.GRAPH:
            return text(proto.g.name)
        case AttributeProto.TYPE_PROTO:
            kind, _ = read_type(proto.tp)
            return " of ".join([*kind.wrappers, kind.element or "?"])
    tensors = (OnnxTensor(it, files) for it in proto.tensors)
    return (*proto.ints, *proto.floats, *map(as_text, proto.strings), *tensors)


def constant_of(attribute: AttributeProto, files: SideFiles) -> StoredTensor | None:
    """The value that a Constant node holds in this attribute, of whatever kind."""
    value = read_attribute(attribute, files)
    if isinstance(value, StoredTensor):
        return value
    kind = text(attribute.name).removeprefix("value_")
    if kind in ("string", "strings"):
        array = np.array(attribute.s if kind == "string" else attribute.strings[:], object)
    elif kind in ("int", "float"):
        array = np.array(attribute.i) if kind == "int" else np.array(attribute.f, np.float32)
    elif kind == "ints":
        array = np.array(attribute.ints[:], np.int64)
    elif kind == "floats":
        array = np.array(attribute.floats[:], np.float32)
    else:
        return None
    return OnnxTensor(tensor_of(array), files)
