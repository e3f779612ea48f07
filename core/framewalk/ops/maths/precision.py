"""Most ops on half-precision tensors are computed in float32, and rounded once, by the executor."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from framewalk.dtypes import Array

_HALVES = frozenset({np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)})

float_info: Callable[[np.dtype[Any]], Any] = ml_dtypes.finfo  # np.finfo lacks bfloat16


def is_half(x: Array) -> bool:
    return x.dtype in _HALVES


def widen(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype in _HALVES else x


def flushed(x: Array) -> Array:
    """With subnormals as zero, during a run. Some of NumPy's functions would read their bits."""
    return x * 1 if x.dtype in (np.float32, np.float64) else x


def finite_range(x: Array) -> tuple[float, float]:
    """The lowest and the highest finite number of a tensor's dtype."""
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    highest = float(float_info(x.dtype).max)
    return -highest, highest
