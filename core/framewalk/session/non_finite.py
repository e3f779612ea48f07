"""The NaN and infinity in a run's outputs, and the node that made them."""

from typing import NamedTuple

import numpy as np

from framewalk.debug.numerics import creates_non_finite
from framewalk.debug.run import Run
from framewalk.debug.versions import count_offending
from framewalk.dtypes import Array
from framewalk.explain.nan import nan_origin
from framewalk.ops.values import Value


def _is_not_finite(values: Array) -> Array:
    return np.logical_not(np.isfinite(values))


def non_finite_in(value: Value) -> str:
    """Such as "2 NaN and 1 infinity", or empty."""
    items = value if isinstance(value, list) else [value]  # an ONNX sequence
    if not (count := sum([count_offending(it, _is_not_finite) for it in items])):
        return ""
    nans = sum(count_offending(it, np.isnan) for it in items)
    infinities = f"{count - nans:,} {'infinity' if count - nans == 1 else 'infinities'}"
    return " and ".join([f"{nans:,} NaN"] * bool(nans) + [infinities] * (count > nans))


class NanCause(NamedTuple):
    """The node that made an output's NaN or infinity, and why it did."""

    node: str
    op: str
    text: str


def cause_of_non_finite(run: Run, tensor: str) -> NanCause:
    run.record_all()
    run.seek(len(run.recording))
    links = nan_origin(run, tensor)
    steps = [run.at(it.position).step if it.position else None for it in links]
    made = next((at for at, it in enumerate(steps) if it and creates_non_finite(it)), -1)
    text = "\n  ".join(it.text for it in links[made:])
    node = links[made].node
    return NanCause(node, run.requests.find_node(node).node.op, run.requests.naming.in_text(text))
