"""Values and steps in a few words, for explanations."""

import numpy as np

from framewalk import dtypes
from framewalk.debug.steps import Step
from framewalk.debug.visits import describe_frames
from framewalk.dtypes import Array
from framewalk.graph.types import TensorType
from framewalk.ops.values import Value

_MAX_SHOWN = 4
_MAX_LETTERS = 40


def short_path(path: str) -> str:
    """Without the calls that a SavedModel wraps around everything."""
    *scopes, name = path.split("/")
    return "/".join([*(scope for scope in scopes if "PartitionedCall" not in scope), name])


def describe_value(value: Value) -> str:
    if not isinstance(value, np.ndarray):
        return "nothing" if value is None else str(value)
    if value.size > _MAX_SHOWN or value.ndim > 1:
        return TensorType(dtypes.name_of(value.dtype), value.shape).label
    words = ", ".join(map(describe_element, value.ravel().tolist()))
    return f"[{words}]" if value.ndim else words


def describe_element(element: object) -> str:
    if isinstance(element, bytes):
        text = repr(element[:_MAX_LETTERS])[1:]
        return text if len(element) <= _MAX_LETTERS else f"{text}…"
    return f"{element:.6g}" if isinstance(element, float | complex) else str(element)


def describe_indices(mask: Array) -> str:
    """Such as "element [0,1]", or "3 of 40 elements ([0,1], [0,2], [3,7])"."""
    count = int(np.count_nonzero(mask))
    first = np.flatnonzero(mask)[:_MAX_SHOWN]
    places = [f"[{','.join(map(str, np.unravel_index(flat, mask.shape)))}]" for flat in first]
    listed = ", ".join(places) + ", …" * (count > len(first))
    return f"element {listed}" if count == 1 else f"{count:,} of {mask.size:,} elements ({listed})"


def describe_when(step: Step) -> str:
    """Such as " in iteration 3 of while"; empty outside every loop."""
    frames = describe_frames(step.iteration)
    return f" in {frames}" if frames else ""


def describe_call(step: Step) -> str:
    """Such as "Less(17, 25)"."""
    inputs = [source.value_at(step.index) for source in step.inputs() if source]
    return f"{step.op}({', '.join(map(describe_value, inputs))})"
