"""Sums of 16-bit floats are taken in float32. The executor narrows the result again."""

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array

_NARROW = frozenset({dtypes.NUMPY["float16"], dtypes.NUMPY["bfloat16"]})


def widen(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype in _NARROW else x
