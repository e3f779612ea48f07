"""Where the ops that only rearrange put each element. No run's values come from here.

Inference follows sizes through these, and explanations follow the numbers of elements.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from framewalk.dtypes import Array
from framewalk.graph.nodes import Node


def _listed(given: Array | None, node: Node, attribute: str) -> Any:
    """Later opsets take as an input what earlier ones had as an attribute."""
    return node.attrs.get(attribute) if given is None else tuple(given.ravel().tolist())


def reshape(x: Array, shape: Array, *, node: Node) -> Array:
    copies = not node.attrs.get("allowzero")
    return x.reshape([x.shape[i] if copies and not n else n for i, n in enumerate(shape.tolist())])


def flatten(x: Array, *, axis: int) -> Array:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def squeeze(x: Array, axes: Array | None = None, *, node: Node) -> Array:
    return x.squeeze(_listed(axes, node, "axes") or None)


def unsqueeze(x: Array, axes: Array | None = None, *, node: Node) -> Array:
    return np.expand_dims(x, _listed(axes, node, "axes"))


def transpose(x: Array, *, node: Node) -> Array:
    return x.transpose(node.attrs.get("perm"))


def concat(parts: list[Array], *, axis: int) -> Array:
    return np.concatenate(parts, axis)


def split(x: Array, sizes: Array | None = None, *, axis: int, node: Node) -> Array | list[Array]:
    count = len(node.stated_outputs)
    lengths = _listed(sizes, node, "split") or [-(-x.shape[axis] // count)] * count
    return np.split(x, np.cumsum(lengths)[:-1], axis) if count > 1 else x


def slice_of(x: Array, *given: Array | None, node: Node) -> Array:
    names = ("starts", "ends", "axes", "steps")
    padded = zip([*given, None, None, None, None], names, strict=False)
    starts, ends, axes, steps = (_listed(it, node, name) for it, name in padded)
    index = [slice(None) for _ in x.shape]
    for place, axis in enumerate(axes or range(len(starts))):
        start, end, step = starts[place], ends[place], steps[place] if steps else 1
        if end in (2**31 - 1, 2**63 - 1):  # as far as it goes, in either direction
            end = None
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(index)]


def gather(x: Array, indices: Array, *, axis: int) -> Array:
    return np.asarray(np.take(x, indices, axis), x.dtype)


def gather_elements(x: Array, indices: Array, *, axis: int) -> Array:
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis] = indices
    return x[tuple(index)]


def expand(x: Array, shape: Array) -> Array:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.tolist())))


def tile(x: Array, repeats: Array) -> Array:
    return np.tile(x, repeats)


def pad(
    x: Array,
    pads: Array | None = None,
    value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: Any,
    node: Node,
) -> Array:
    widths = np.zeros((x.ndim, 2), np.int64)
    widths[slice(None) if axes is None else axes] = np.reshape(
        _listed(pads, node, "pads"), (2, -1)
    ).T
    if mode != "constant":
        return np.pad(x, widths, mode)
    if node.attrs.get("value") or (value is not None and value.any()):
        raise ValueError("padding that could be taken for an element's number")
    return np.pad(x, widths)


MOVERS: dict[str, Callable[..., Any]] = {
    "Reshape": reshape,
    "Flatten": flatten,
    "Squeeze": squeeze,
    "Unsqueeze": unsqueeze,
    "Transpose": transpose,
    "Concat": concat,
    "Split": split,
    "Slice": slice_of,
    "Gather": gather,
    "GatherElements": gather_elements,
    "Expand": expand,
    "Tile": tile,
    "Pad": pad,
}
