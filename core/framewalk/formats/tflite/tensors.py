"""What a file says of a tensor, and the elements of one that it stores."""

import math

import ml_dtypes
import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import GraphError
from framewalk.formats.tflite.file import LiteFile
from framewalk.formats.tflite.flat import Damaged, Record
from framewalk.graph.nodes import StatedTensor
from framewalk.graph.quantisation import Quantisation
from framewalk.graph.tensors import StoredTensor
from framewalk.graph.types import Shape
from framewalk.limits import MAX_RANK

PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}
_AGAIN = "Convert the model again."


def dtype_of(tensor: Record) -> str:
    stated = tensor["type"]
    return stated.lower() if isinstance(stated, str) else f"dtype#{stated}"


def stored_shape(tensor: Record) -> tuple[int, ...]:
    """With 1 for each size that may change."""
    if max(len(tensor["shape"]), len(tensor["shape_signature"])) > MAX_RANK:
        raise Damaged(f"has a tensor with more than the limit of {MAX_RANK} axes")
    return tuple(tensor["shape"].tolist())


def stated_shape(tensor: Record) -> Shape:
    """An old file writes a scalar's shape and an unknown one alike."""
    sizes = stored_shape(tensor)
    sizes = tensor["shape_signature"].tolist() or sizes
    if not sizes and not tensor["has_rank"]:
        return None
    return tuple([None if size < 0 else size for size in sizes])


def _quantisation(tensor: Record) -> Quantisation | None:
    stated = tensor["quantization"]
    if not stated or not len(stated["scale"]) or not dtypes.is_integer(dtype_of(tensor)):
        return None
    scales, zero_points = stated["scale"], stated["zero_point"]
    if len(zero_points) not in (1, len(scales)):
        return None
    axis = stated["quantized_dimension"] if len(tensor["shape"]) > 1 else 0
    return Quantisation(scales, np.broadcast_to(zero_points, scales.shape), axis)


def stated(tensor: Record) -> StatedTensor:
    dtype = dtype_of(tensor)
    shape = stated_shape(tensor) if dtype not in ("resource", "variant") else None
    return StatedTensor(tensor["name"], dtype, shape, _quantisation(tensor))


class BufferTensor(StoredTensor):
    """A constant. Sparse ones are filled out, and packed integers get a byte each."""

    def __init__(self, tensor: Record, file: LiteFile) -> None:
        self.dtype, self.shape = dtype_of(tensor), stored_shape(tensor)
        self._tensor, self._file = tensor, file

    def _elements(self) -> Array:
        data, sparsity = self._file.data_of(self._tensor), self._tensor["sparsity"]
        if self.size and not len(data) and not sparsity:
            raise GraphError(f"No op makes this tensor, and the file has no data for it. {_AGAIN}")
        try:
            values = self._values(data)
            if sparsity:
                return _filled_out(values, self.shape, sparsity)
        except (ValueError, IndexError, TypeError):
            raise GraphError(f"This constant's data is damaged. {_AGAIN}") from None
        if len(values) < self.size:
            raise GraphError(
                f"A {self.dtype} constant of shape {list(self.shape)} needs {self.size} elements "
                f"but has {len(values)}. {_AGAIN}"
            )
        return values[: self.size]

    def _values(self, data: Array) -> Array:
        held = dtypes.to_numpy(self.dtype)
        if self.dtype == "string":
            return _strings(data) if len(data) else np.zeros(0, object)
        if bits := PACKED_BITS.get(self.dtype):
            raised = data[:, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)
            signed = raised.view(np.int8) if ml_dtypes.iinfo(held).min else raised  # type: ignore[no-untyped-call]
            return (signed >> 8 - bits).astype(held).ravel()
        return data[: len(data) - len(data) % held.itemsize].view(held)


def to_buffer(array: Array) -> Array:
    """The bytes of a dense constant."""
    if array.dtype == object:
        ends = np.cumsum([4 * (array.size + 2), *map(len, array.flat)])
        header = np.array([array.size, *ends], "<i4").tobytes()
        return np.frombuffer(b"".join([header, *array.flat]), np.uint8)
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    if bits := PACKED_BITS.get(array.dtype.name):
        rows = np.pad(data, (0, -len(data) % (8 // bits))).reshape(-1, 8 // bits) & 2**bits - 1
        return (rows << np.arange(0, 8, bits, dtype=np.uint8)).sum(1, np.uint8)
    return data


def _strings(data: Array) -> Array:
    (count,) = data[:4].view("<i4").tolist()
    ends = data[4 : 4 * count + 8].view("<i4")
    if len(ends) != count + 1 or (np.diff([0, *ends, len(data)]) < 0).any():
        raise ValueError
    return np.array([data[ends[at] : ends[at + 1]].tobytes() for at in range(count)], object)


def _filled_out(values: Array, shape: tuple[int, ...], sparsity: Record) -> Array:
    """Each level lists, for each place that the levels before it reach, the indices below it."""
    order, blocked = sparsity["traversal_order"].tolist(), sparsity["block_map"].tolist()
    levels = sparsity["dim_metadata"]
    if sorted(order) != list(range(len(shape) + len(blocked))) or len(order) > MAX_RANK:
        raise ValueError
    blocks = [levels[order.index(len(shape) + at)]["dense_size"] for at in range(len(blocked))]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides += [strides[axis] for axis in blocked]
    for axis, size in zip(blocked, blocks, strict=True):
        strides[axis] *= size
    places = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level["format"]:
            indices = level["array_indices"]["values"].astype(np.int64)
            counts = np.diff(level["array_segments"]["values"].astype(np.int64))
            if counts.sum() != len(indices):
                raise ValueError
            places = np.repeat(places, counts) + indices * strides[axis]
        elif max(len(places), 1) * level["dense_size"] <= math.prod(shape):
            places = (places[:, None] + np.arange(level["dense_size"]) * strides[axis]).ravel()
        else:
            raise ValueError
    dense = np.zeros(math.prod(shape), values.dtype)
    dense[places] = values[: len(places)]
    return dense
