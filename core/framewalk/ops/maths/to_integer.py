"""Floats as integers, as TensorFlow's x86-64 build casts them on one thread.

C++ leaves the result open for a float that is out of range, and NumPy's differs by processor.
TensorFlow's loop takes whole vectors first, which saturate, and then the rest, which wrap.
"""

from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.ops.maths.precision import widen

# The elements in one vector, by source dtype, for a target of 8 or 16 bits and for uint32.
_LANES = {
    "float32": (32, 8),
    "float64": (16, 8),
    "float16": (16, 8),
    "bfloat16": (8, 8),
    "complex64": (0, 8),
    "complex128": (16, 0),
}


def to_integer(x: Array, source: str, target: np.dtype[Any]) -> Array:
    """`x` holds the real parts of a tensor whose dtype is `source`."""
    x, limits = widen(x), np.iinfo(target)
    if not x.size or (limits.min - 1 < float(x.min()) and float(x.max()) < limits.max + 1):
        return x.astype(target)
    flat = x.ravel()
    result = _one_by_one(flat, target).astype(target)
    narrow_lanes, uint32_lanes = _LANES.get(source, (0, 0))
    if target == np.uint32 and uint32_lanes:
        whole = flat.size - flat.size % uint32_lanes
        result[:whole] = _unsigned(flat[:whole], 32)
    elif target.itemsize < 4 and narrow_lanes:
        whole = flat.size - flat.size % narrow_lanes
        words = _signed(flat[:whole], 32)
        if target == np.uint8 and narrow_lanes == 16:  # packed to 16 bits, then read as signed
            words = words.clip(0, 2**16 - 1).astype(np.int16)
        result[:whole] = words.clip(limits.min, limits.max)
    return result.reshape(x.shape)


def _one_by_one(x: Array, target: np.dtype[Any]) -> Array:
    if target == np.uint64:
        return _unsigned(x, 64)
    return _signed(x, 64 if target in (np.int64, np.uint32) else 32)


def _signed(x: Array, bits: int) -> Array:
    """The processor's instruction, which gives the lowest integer for whatever does not fit."""
    bound = 2.0 ** (bits - 1)
    return np.where(abs(x) < bound, x, -bound).astype(f"int{bits}")


def _unsigned(x: Array, bits: int) -> Array:
    low, high = _signed(x, bits), _signed(x - 2.0 ** (bits - 1), bits)
    return (low | (high & (low >> (bits - 1)))).view(f"uint{bits}")
