"""For TensorFlow only: batch norms that take their statistics from the batch in hand."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from framewalk.analysis.hazards.dataflow import Dataflow
from framewalk.analysis.hazards.deployment import Deployment
from framewalk.analysis.reading import producer
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import Node, TensorRef
from framewalk.graph.traits import Role, Trait

_FUSED = frozenset({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", "_FusedBatchNormEx"})
_RESHAPES = ("Reshape", "Squeeze", "ExpandDims", "Transpose")
_PASSES_ON = (*_RESHAPES, "Identity", "StopGradient", "Cast", "Switch", "Merge")
_ARITHMETIC = ("Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "Relu")
_SQUARES = ("SquaredDifference", "Square")
_NAME = re.compile(r"batch_?norm|(?<![a-z])bn(?![a-z])", re.IGNORECASE)
_MAX_HOPS = 8


class TrainingNorm(NamedTuple):
    """A batch norm in training mode. Its tensors are in the body of `site`."""

    site: Site  # the fused op, or else the Mean that gives the batch's mean
    batch_statistics: tuple[TensorRef, TensorRef] | None  # mean and variance, if it is not fused
    moving_statistics: tuple[TensorRef, TensorRef] | None  # values, or the variables' handles


def training_norms(deployment: Deployment) -> list[TrainingNorm]:
    fused = [it for it in deployment.sites(_FUSED) if it.node.attrs.get("is_training") is True]
    means = deployment.sites({"Mean"})
    spread = [norm for site in means if (norm := _from_moments(deployment, site))]

    def find(flow: Dataflow) -> Iterator[tuple[Site, TrainingNorm]]:
        for site in fused:
            if site in flow and len(site.node.inputs) >= 5:
                moving = _moving_of_fused(flow, site)
                if moving or not _is_layer_norm(flow, site):
                    yield site, TrainingNorm(site, None, moving)
        if spread:
            data = flow.downstream(it for it in flow.sites if _is_source(deployment, it))
            yield from ((norm.site, norm) for norm in spread if norm.site in data)

    return list(deployment.unavoidable(find)) if fused or spread else []


def _is_source(deployment: Deployment, site: Site) -> bool:
    is_fed = site.body is deployment.root and TensorRef(site.node.name) in deployment.fed
    is_read = site.node.op.startswith(("IteratorGetNext", "QueueDequeue"))
    return is_fed or is_read or site.node.role is Role.INPUT


def _moving_of_fused(flow: Dataflow, site: Site) -> tuple[TensorRef, TensorRef] | None:
    body, node = site
    mean, variance = node.inputs[3:5]
    if all(flow.fact(body, it).size != 0 for it in (mean, variance)):
        return mean, variance
    return _averaged_into(body, TensorRef(node.name, 1), TensorRef(node.name, 2))


def _is_layer_norm(flow: Dataflow, site: Site) -> bool:
    """Layer and instance norms borrow the op, by folding the samples into a batch of one."""
    body, node = site
    shape, source = flow.fact(body, node.inputs[0]).shape, producer(body, node.inputs[0])
    is_folded = not shape or shape[0] in (1, None)
    is_by_channel = node.attrs.get("data_format") == "NCHW" or bool(shape and shape[0] == 1)
    return is_folded and is_by_channel and source is not None and source.op in _RESHAPES


def _from_moments(deployment: Deployment, site: Site) -> TrainingNorm | None:
    """From the Mean of the squares, over the first axis but not over all."""
    body, node = site
    square = producer(body, node.inputs[0]) if len(node.inputs) == 2 else None
    if square is None or square.op not in _SQUARES or not square.inputs:
        return None
    types = deployment.types
    names = [body.prefix + str(tensor) for tensor in node.inputs]
    if not all(name in types for name in names):
        return None
    rank, axes = types.fact(names[0]).rank, types.fact(names[1]).as_ints()
    if not axes or 0 not in axes or len(axes) == rank:
        return None
    variance = TensorRef(node.name)
    root = next((it for it in _onwards(body, variance) if it.op in ("Rsqrt", "Sqrt")), None)
    centred = producer(body, square.inputs[0])
    data = centred.inputs[:1] if centred and (centred.op, square.op) == ("Sub", "Square") else ()
    readers = (it for x in (*data, square.inputs[0]) for it in body.graph.consumers.get(x.node, ()))
    mean = next((it for it in readers if it.op == "Mean"), None)
    if root is None or mean is None:
        return None
    for reader in body.graph.consumers[node.name]:  # as mean(x²) - mean(x)²
        if reader.op == "Sub" and square.op == "Square" and reader.inputs[:1] == (variance,):
            variance = TensorRef(reader.name)
    moving = _averaged_into(body, TensorRef(mean.name), variance)
    # Features are also standardised over time, with the same ops.
    if moving or _NAME.search(f"{mean.name} {root.name}"):
        return TrainingNorm(Site(body, mean), (TensorRef(mean.name), variance), moving)
    return None


def _averaged_into(
    body: Body, mean: TensorRef, variance: TensorRef
) -> tuple[TensorRef, TensorRef] | None:
    """The variables that are updated from these."""
    first, second = (
        next(
            (it.inputs[0] for it in _onwards(body, x) if Trait.CHANGES_VARIABLE in it.traits), None
        )
        for x in (mean, variance)
    )
    return (first, second) if first and second and first != second else None


def _onwards(body: Body, tensor: TensorRef) -> Iterator[Node]:
    """The nearest readers first, looking through simple arithmetic."""
    consumers = body.graph.consumers
    level = [it for it in consumers[tensor.node] if tensor in it.inputs]
    seen = set(level)
    for _ in range(_MAX_HOPS):
        yield from level
        through = [it for it in level if it.op in _PASSES_ON or it.op in _ARITHMETIC]
        level = [
            reader
            for node in through
            for reader in consumers[node.name]
            if reader not in seen and any(it.node == node.name for it in reader.inputs)
        ]
        level = list(dict.fromkeys(level))
        seen.update(level)
