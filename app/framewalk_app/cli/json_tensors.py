"""Tensors as `--json` prints them."""

import json
import math
from typing import Any

import numpy as np

from framewalk.graph import TensorType


def tensor_as_json(value: Any, has_values: bool = True) -> Any:
    """A tensor, or a sequence of them. JSON has no NaN or infinity, so those are strings."""
    if not isinstance(value, np.ndarray):
        return value and [tensor_as_json(it, has_values) for it in value]
    found = {"dtype": TensorType.of(value).dtype, "shape": value.shape}
    return {**found, "values": _plain(value.tolist())} if has_values else found


def _plain(item: Any) -> Any:
    if isinstance(item, list):
        return list(map(_plain, item))
    if isinstance(item, complex):
        return _plain([item.real, item.imag])
    if isinstance(item, float) and not math.isfinite(item):
        return json.dumps(item)
    return item.decode(errors="surrogateescape") if isinstance(item, bytes) else item
