"""Reads the dtypes, shapes and constants that a caller writes in Python."""

from numbers import Integral
from typing import Any

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.engine.feeding import convert
from framewalk.errors import UsageError
from framewalk.graph.types import Shape


def dtype_name(dtype: Any) -> str:
    """From TensorFlow's name, or a NumPy dtype."""
    if isinstance(dtype, str) and dtype in dtypes.NAMES:
        return dtype
    if isinstance(dtype, np.dtype) or (isinstance(dtype, type) and issubclass(dtype, np.generic)):
        return dtypes.name_of(np.dtype(dtype))
    raise UsageError(f'{dtype!r} is not a dtype. Give a name such as "float32" or "string".')


def as_shape(shape: Any) -> Shape:
    if shape is None:
        return None
    if not isinstance(shape, tuple | list) or not all(
        dim is None or (isinstance(dim, Integral) and int(dim) >= -1) for dim in shape
    ):
        raise UsageError(f"{shape!r} is not a shape. Give sizes, such as (None, 3).")
    return tuple(None if dim in (None, -1) else int(dim) for dim in shape)


def natural_dtype(value: Any) -> str:
    """An array keeps its dtype. Python's numbers become int32 and float32, as in TensorFlow."""
    array = convert(value, None)
    name = dtypes.name_of(array.dtype)
    if isinstance(value, np.ndarray | np.generic):
        return name
    if name == "int64" and np.array_equal(array, array.astype(np.int32)):
        return "int32"
    return "float32" if name == "float64" else name


def as_array(value: Any, dtype: str | None, node: str) -> tuple[Array, str]:
    try:
        dtype = dtype or natural_dtype(value)
        return convert(value, dtype), dtype
    except UsageError as error:
        raise UsageError(error.message, node) from None
