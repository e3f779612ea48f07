"""TensorFlow's dtypes. Everywhere else a dtype is its name, without `_ref`: "float32"."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from framewalk.errors import UnsupportedError

Array: TypeAlias = NDArray[Any]

_REF_OFFSET = 100  # DT_FLOAT_REF is DT_FLOAT + 100

# Name: (number in TensorFlow's DataType enum, how NumPy holds it).
_DTYPES: dict[str, tuple[int, Any]] = {
    "float32": (1, np.float32),
    "float64": (2, np.float64),
    "int32": (3, np.int32),
    "uint8": (4, np.uint8),
    "int16": (5, np.int16),
    "int8": (6, np.int8),
    "string": (7, object),
    "complex64": (8, np.complex64),
    "int64": (9, np.int64),
    "bool": (10, np.bool_),
    "bfloat16": (14, ml_dtypes.bfloat16),
    "uint16": (17, np.uint16),
    "complex128": (18, np.complex128),
    "float16": (19, np.float16),
    "uint32": (22, np.uint32),
    "uint64": (23, np.uint64),
    "float8_e5m2": (24, ml_dtypes.float8_e5m2),
    "float8_e4m3fn": (25, ml_dtypes.float8_e4m3fn),
    "float8_e4m3fnuz": (26, ml_dtypes.float8_e4m3fnuz),
    "float8_e4m3b11fnuz": (27, ml_dtypes.float8_e4m3b11fnuz),
    "float8_e5m2fnuz": (28, ml_dtypes.float8_e5m2fnuz),
    "int4": (29, ml_dtypes.int4),
    "uint4": (30, ml_dtypes.uint4),
    "qint8": (11, np.int8),
    "quint8": (12, np.uint8),
    "qint32": (13, np.int32),
    "qint16": (15, np.int16),
    "quint16": (16, np.uint16),
    "resource": (20, None),
    "variant": (21, None),
}
NAMES = tuple(_DTYPES)
NUMPY = {name: np.dtype(held) for name, (_, held) in _DTYPES.items() if held is not None}
_OF_ONNX_ALONE = ("float4_e2m1fn", "float8_e8m0fnu", "int2", "uint2")
_HELD = NUMPY | {name: np.dtype(getattr(ml_dtypes, name)) for name in _OF_ONNX_ALONE}
_BY_NUMBER = {number: name for name, (number, _) in _DTYPES.items()}
# Reversed, so that int8 is "int8" and not "qint8".
_BY_NUMPY = {held: name for name, held in reversed(_HELD.items())}


def from_enum(number: int) -> str:
    return _BY_NUMBER.get(number % _REF_OFFSET, f"dtype#{number}")


def to_enum(name: str) -> int:
    if name not in _DTYPES:
        raise UnsupportedError(f"{name} is not a dtype that Framewalk knows.")
    return _DTYPES[name][0]


def to_numpy(name: str) -> np.dtype[Any]:
    if name not in _HELD:
        raise UnsupportedError(f"Framewalk cannot hold a tensor of dtype {name} here.")
    return _HELD[name]


def name_of(dtype: np.dtype[Any]) -> str:
    if dtype not in _BY_NUMPY:
        raise UnsupportedError(f"NumPy's {dtype} has no TensorFlow dtype.")
    return _BY_NUMPY[dtype]


def is_float(name: str | None) -> bool:
    return name is not None and name.startswith(("float", "bfloat"))


def is_integer(name: str | None) -> bool:
    return name is not None and name.startswith(("int", "uint"))


def is_complex(name: str | None) -> bool:
    return name is not None and name.startswith("complex")


def zeros(shape: tuple[int, ...], name: str) -> Array:
    """Zeros, or empty strings."""
    return np.full(shape, b"", object) if name == "string" else np.zeros(shape, to_numpy(name))


def short_name(name: str | None) -> str:
    """The name for an edge label: "f32", "i64", "bool"."""
    for long, short in (("bfloat", "bf"), ("float", "f"), ("uint", "u"), ("int", "i")):
        if name and name.startswith(long):
            return short + name.removeprefix(long)
    return name or "?"


def part_at(array: Array, index: tuple[int, ...]) -> Array:
    """A view, even of one element."""
    key: Any = (*index, ...)
    return array[key]
