"""For TensorFlow only: a batch size above one that is frozen in, and the nodes that hold it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from framewalk.analysis.hazards.dataflow import Dataflow
from framewalk.analysis.hazards.deployment import Deployment, nodes_by_op
from framewalk.analysis.reading import fact_of
from framewalk.errors import FramewalkError
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.origins import origin_of
from framewalk.graph.tensorflow_ops import TENSORFLOW
from framewalk.graph.tensors import TensorLiteral
from framewalk.graph.traits import INPUTS, Role, Trait
from framewalk.graph.types import Dim, Shape

# The place of the input that gives a shape, whose first size may be the batch's.
_SHAPE_INPUT = {
    **dict.fromkeys(("Fill", "RandomUniform", "RandomStandardNormal", "TruncatedNormal"), 0),
    **dict.fromkeys(("StatelessRandomUniformV2", "StatelessRandomNormalV2"), 0),
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), 0),
    **dict.fromkeys(("TensorListReserve", "EmptyTensorList"), 0),
    **dict.fromkeys(("BroadcastTo", "Tile", "TensorListFromTensor", "TensorListStack"), 1),
    **dict.fromkeys(("Slice", "StridedSlice", "TensorListGetItem", "TensorListGather"), 2),
}
_SHAPE_ATTRIBUTE = {
    "EnsureShape": "shape",
    **dict.fromkeys(("TensorArrayV3", "TensorArrayGatherV3"), "element_shape"),
}
_MAX_STATE_ELEMENTS = 2**20


class SizeHolder(NamedTuple):
    """One place where the batch size is written."""

    site: Site
    attribute: str  # "value" for a constant
    place: int | None  # among the shape's sizes or the constant's elements; None for a scalar
    reader: Site | None = None  # the op that takes the constant as a shape
    factor: int = 1  # what is written is this many times the batch size
    is_state: bool = False  # a constant of zeros, with the batch as its axis `place`


class FixedBatch(NamedTuple):
    """A batch size, and where it is written: the inputs first."""

    size: int
    holders: list[SizeHolder]


def fixed_batches(deployment: Deployment) -> list[FixedBatch]:
    """A first axis counts as a batch if it goes through a layer with weights, to an output."""
    root = deployment.root
    graphs = {body.graph for body in root.walk()}
    kinds = (nodes[0] for graph in graphs for nodes in nodes_by_op(graph).values())
    if not any(Trait.LAYER in node.traits for node in kinds):
        return []
    inputs: dict[int, list[Site]] = defaultdict(list)
    for site in deployment.sites(TENSORFLOW.ops_with(*INPUTS)):
        shape = site.node.declared_shape
        if shape and isinstance(shape[0], int) and shape[0] > 1:
            inputs[shape[0]].append(site)
    reshaped = _reshaped_batches(deployment)
    if not inputs and not reshaped:
        return []
    flow = deployment.flow
    sources = [it for it in flow.sites if it.node.role in INPUTS]
    data = flow.downstream(sources)
    found = []
    for size in dict.fromkeys([*inputs, *reshaped]):
        fixed = [it for it in inputs.get(size, ()) if it in flow]
        starts = [*fixed, *(it for it in reshaped.get(size, ()) if it in data)]
        if _is_batch(flow, starts, data, size):
            holders = [SizeHolder(site, "shape", 0) for site in fixed]
            for site in reversed(flow.sites):
                holders += _held_for(flow, site, data, size)
            found.append(FixedBatch(size, holders))
    return found


def _first(shape: Shape) -> Dim:
    return shape[0] if shape else None


def _reshaped_batches(deployment: Deployment) -> dict[int, list[Site]]:
    """The Reshapes that take an input's open first axis, and fit only one size of it."""
    types, found = deployment.types, defaultdict(list)
    for site in deployment.sites({"Reshape"}):
        body, node = site
        before = fact_of(types, body, node.inputs[0]).shape if node.inputs else None
        if before and isinstance(before[0], str):
            after = fact_of(types, body, TensorRef(node.name)).shape or ()
            rest = [dim for dim in before[1:] if isinstance(dim, int)]
            sizes = [dim for dim in after if isinstance(dim, int)]
            is_known = len(rest) == len(before) - 1 and 1 < len(sizes) == len(after)
            if is_known and sizes[0] > 1 and math.prod(sizes[1:]) == math.prod(rest):
                found[sizes[0]].append(site)
    return found


def _is_batch(flow: Dataflow, starts: list[Site], data: set[Site], size: int) -> bool:
    def weighs_samples(site: Site) -> bool:
        body, node = site
        if Trait.LAYER not in node.traits or len(node.inputs) < 2:
            return False
        # A transposed convolution takes its data last.
        samples = node.inputs[-1 if "Backprop" in node.op else 0]
        weights = body.graph.nodes.get(node.inputs[1].node)
        has_weights = weights is not None and Site(body, weights) not in data
        return has_weights and _first(flow.fact(body, samples).shape) == size

    shapes = (flow.fact(flow.root, output).shape for output in flow.outputs_after(starts))
    return size in map(_first, shapes) and any(map(weighs_samples, flow.downstream(starts)))


def _held_for(flow: Dataflow, site: Site, data: set[Site], size: int) -> Iterator[SizeHolder]:
    body, node = site
    if node.role is Role.CONSTANT:
        if _is_initial_state(flow, site, size):
            yield SizeHolder(site, "value", 0, is_state=True)
    elif node.op == "Reshape" and len(node.inputs) == 2 and site in data:
        before = flow.fact(body, node.inputs[0]).shape or ()
        sizes = flow.fact(body, node.inputs[1]).as_dims() or ()
        if (index := _batch_axis(before, sizes, size)) is not None:
            yield from _written(flow, body, node.inputs[1], index, site, size)
    elif node.op in _SHAPE_ATTRIBUTE:
        shape = node.attrs.get(_SHAPE_ATTRIBUTE[node.op])
        if type(shape) is tuple and _first(shape) == size:
            yield SizeHolder(site, _SHAPE_ATTRIBUTE[node.op], 0)
    elif (place := _SHAPE_INPUT.get(node.op, len(node.inputs))) < len(node.inputs):
        if node.op in ("Slice", "StridedSlice"):
            is_whole = _first(flow.fact(body, node.inputs[0]).shape) == size and site in data
            if not is_whole or _first(flow.fact(body, TensorRef(node.name)).shape) != size:
                return
        if _first(flow.fact(body, node.inputs[place]).as_dims()) == size:
            yield from _written(flow, body, node.inputs[place], 0, site, size)


def _batch_axis(before: tuple[Dim, ...], sizes: tuple[Dim, ...], size: int) -> int | None:
    """Which of a Reshape's sizes holds the batch, alone or multiplied by the axes after it."""
    first, start = _first(sizes), _first(before)
    is_batch_major = not isinstance(start, int) or start % size == 0
    if is_batch_major and isinstance(first, int) and first > 0 and first % size == 0:
        return 0
    if start != size and first != -1 and sizes[1:2] == (size,):
        return 1  # after time
    return None


def _written(
    flow: Dataflow, body: Body, shape: TensorRef, index: int | None, reader: Site, size: int
) -> Iterator[SizeHolder]:
    """The constant from which one of a shape's sizes comes, if it is from one."""
    while origin := origin_of(body, shape):
        body, node = origin.site
        if node.role is Role.CONSTANT:
            sizes = flow.fact(body, TensorRef(node.name)).as_ints() or ()
            for written in sizes[index or 0 :][:1]:
                yield SizeHolder(origin.site, "value", index, reader, written // size)
        if index is None:
            return
        if node.op == "Pack" and index < len(node.inputs):
            shape, index = node.inputs[index], None
        elif node.op == "ConcatV2" and index < (flow.fact(body, node.inputs[0]).size or 0):
            shape = node.inputs[0]
        else:
            return


def _is_initial_state(flow: Dataflow, site: Site, size: int) -> bool:
    literal = site.node.attrs.get("value")
    if not isinstance(literal, TensorLiteral) or len(literal.shape) < 2:
        return False
    if literal.shape[0] != size or literal.size > _MAX_STATE_ELEMENTS:
        return False
    for reader in flow.readers(site):
        if Trait.LAYER in reader.node.traits and reader.node.inputs[0].node != site.node.name:
            return False
    with suppress(FramewalkError):
        return literal.dtype != "string" and not TensorLiteral(literal.proto).array.any()
    return False
