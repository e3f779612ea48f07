"""For TensorFlow only: indices that are provably out of range, as constants or loop counters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from framewalk import dtypes
from framewalk.analysis.problems.loops import Counter, Loops
from framewalk.analysis.reading import input_facts, scalar_of
from framewalk.graph.calls import Site
from framewalk.graph.nodes import Node
from framewalk.graph.types import Dim, Shape
from framewalk.inference import Types
from framewalk.ops.facts import Fact
from framewalk.ops.state.handles import handle_of
from framewalk.ops.state.tensor_list import ListContent
from framewalk.ops.state.variables import held

_MAX_PROVED_ITERATIONS = 10_000


class _Range(NamedTuple):
    """Valid indices go from 0 to below `size`."""

    size: Dim
    what: str


def _slots(_node: Node, inputs: list[Fact]) -> _Range:
    return _Range(handle_of(inputs[0]).size, "the TensorArray")


def _items(node: Node, inputs: list[Fact]) -> _Range:
    content = inputs[0].content
    is_fixed = isinstance(content, ListContent) and not node.attrs.get(
        "resize_if_index_out_of_bounds"
    )
    return _Range(content.length if is_fixed else None, "the list")


def _axis(node: Node, shape: Shape, axis: object) -> _Range | None:
    if not shape or not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
        return None
    if 0 in shape:
        return None  # nothing is copied, so TensorFlow may not look at the indices
    return _Range(shape[axis], f"axis {axis} of {node.inputs[0]}")


def _rows(node: Node, inputs: list[Fact]) -> _Range | None:
    return _axis(node, held(inputs[0]).shape, node.attrs.get("batch_dims", 0))


def _chosen_axis(node: Node, inputs: list[Fact]) -> _Range | None:
    return _axis(node, inputs[0].shape, scalar_of(inputs[-1]))


# All of these take their indices as input 1.
INDEXING_OPS: dict[str, Callable[[Node, list[Fact]], _Range | None]] = {
    **{f"TensorArray{verb}V3": _slots for verb in ("Read", "Write", "Gather", "Scatter")},
    **{f"TensorList{verb}": _items for verb in ("GetItem", "SetItem", "Gather")},
    **{
        f"{kind}Scatter{verb}": _rows
        for kind in ("", "Resource")
        for verb in ("Update", "Add", "Sub", "Mul", "Div", "Min", "Max")
    },
    "Gather": _rows,
    "ResourceGather": _rows,
    "GatherV2": _chosen_axis,
}


def index_fault(site: Site, types: Types, loops: Loops) -> str | None:
    body, node = site
    inputs = input_facts(types, body, node)
    valid = INDEXING_OPS[node.op](node, inputs) if len(inputs) > 1 else None
    if valid is None or not dtypes.is_integer(inputs[1].dtype):
        return None
    size = valid.size if isinstance(valid.size, int) else None
    outside = f"outside {valid.what}" + ("" if size is None else f", whose size is {size}")
    if (indices := inputs[1].value) is not None:
        wrong = indices[(indices < 0) | (indices >= (np.inf if size is None else size))]
        return f"Index {wrong.flat[0]} is {outside}. Check the index." if wrong.size else None
    counter = loops.counter(body, node.inputs[1])
    if counter is None or (iteration := _first_overrun(counter, size)) is None:
        return None
    index = counter.start + iteration * counter.step
    return (
        f"At iteration {iteration} of its loop, the index reaches {index}, which is {outside}. "
        "Check the loop's condition, and the size."
    )


def _first_overrun(counter: Counter, size: int | None) -> int | None:
    """The iteration at which the counter leaves the range, if the loop must get that far."""
    loop, start, step = counter
    if start < 0 or (size is not None and start >= size):
        iteration = 0
    elif step < 0:
        iteration = start // -step + 1
    elif size is not None:
        iteration = -((start - size) // step)
    else:
        return None
    # The last first, since that is where a healthy loop has already stopped.
    must_get_there = iteration <= _MAX_PROVED_ITERATIONS and all(
        map(loop.goes_on, range(iteration, -1, -1))
    )
    return iteration if must_get_there else None
