"""For TensorFlow only: random ops that reach a prediction, and which of them are dropout."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from framewalk.analysis.hazards.dataflow import Dataflow
from framewalk.analysis.hazards.deployment import Deployment
from framewalk.graph.calls import Body, Site
from framewalk.graph.nodes import TensorRef
from framewalk.graph.traits import Trait

_STATEFUL = frozenset(
    {
        *("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "TruncatedNormal"),
        *("ParameterizedTruncatedNormal", "RandomGamma", "RandomPoisson", "RandomPoissonV2"),
        *("Multinomial", "RandomShuffle", "RandomCrop", "StatefulRandomBinomial"),
        *("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2", "StatefulUniform"),
        *("StatefulUniformInt", "StatefulUniformFullInt", "StatefulTruncatedNormal"),
        *("StatefulStandardNormal", "StatefulStandardNormalV2"),
    }
)
_UNIFORM = frozenset({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"})
_STATELESS = frozenset(
    {
        *("StatelessRandomUniform", "StatelessRandomUniformV2", "StatelessRandomUniformInt"),
        *("StatelessRandomUniformIntV2", "StatelessRandomUniformFullInt", "StatelessShuffle"),
        *("StatelessRandomUniformFullIntV2", "StatelessRandomNormal", "StatelessRandomNormalV2"),
        *("StatelessTruncatedNormal", "StatelessTruncatedNormalV2", "StatelessMultinomial"),
        *("StatelessRandomGammaV2", "StatelessRandomGammaV3", "StatelessRandomPoisson"),
        *("StatelessRandomBinomial", "StatelessParameterizedTruncatedNormal"),
    }
)
_KEEPS_VALUES = ("Identity", "Cast", "Reshape", "ExpandDims", "BroadcastTo", "StopGradient")
_MAX_HOPS = 12
_MAX_SEED_NODES = 64
_SCALE_TOLERANCE = 0.01  # bfloat16 rounds this coarsely


class Dropout(NamedTuple):
    """Both tensors are in the random op's body. Without dropout, `output` would equal `input`."""

    input: TensorRef
    output: TensorRef
    rate: float


class RandomDraw(NamedTuple):
    """A random op whose numbers reach a prediction."""

    site: Site
    dropout: Dropout | None


class _Mask(NamedTuple):
    site: Site
    rate: float  # the share of it that is zero


def random_draws(deployment: Deployment) -> list[RandomDraw]:
    suspects = deployment.needed_among(deployment.sites(_STATEFUL | _STATELESS))

    def find(flow: Dataflow) -> Iterator[tuple[Site, RandomDraw]]:
        for site in filter(flow.__contains__, suspects):
            mask = _mask_from(flow, site) if site.node.op in _UNIFORM else None
            if mask and mask.rate <= 0:
                continue
            dropout = _dropout_by(flow, mask) if mask else None
            if dropout or site.node.op in _STATEFUL or _has_moving_seed(site):
                yield site, RandomDraw(site, dropout)

    return list(deployment.unavoidable(find)) if suspects else []


def _steps(flow: Dataflow, site: Site) -> Iterator[tuple[Site, int, TensorRef | None]]:
    """Along a chain of sole readers: each, the place at which it reads, and its next input."""
    for _ in range(_MAX_HOPS):
        readers = flow.readers(site)
        if len(readers) != 1 or readers[0].body is not site.body:
            return
        inputs = readers[0].node.inputs
        place = [tensor.node for tensor in inputs].index(site.node.name)
        site = readers[0]
        yield site, place, inputs[place == 0] if len(inputs) > 1 else None


def _mask_from(flow: Dataflow, draw: Site) -> _Mask | None:
    """Where uniform numbers become ones and zeros: by a comparison, or as floor(keep + u)."""
    width, low = 1.0, 0.0
    for site, place, other in _steps(flow, draw):
        op = site.node.op
        if op in _KEEPS_VALUES and place == 0:
            continue
        if op == "Floor":
            return _Mask(site, 1 - low) if width == 1 and 0 <= low <= 1 else None
        number = flow.scalar(site.body, other) if other else None
        if number is None:
            break
        if op == "Mul" and number > 0:
            width, low = width * number, low * number
        elif Trait.ADDS in site.node.traits:
            low += number
        elif op in ("Greater", "GreaterEqual", "Less", "LessEqual"):
            below = (number - low) / width
            return _Mask(site, below if op.startswith("Greater") == (place == 0) else 1 - below)
        else:
            break
    return None


def _dropout_by(flow: Dataflow, mask: _Mask) -> Dropout | None:
    """Only if what is kept is scaled to make up for the rest, since it can then be left out."""
    body, scale = mask.site.body, 1 - mask.rate
    for site, place, other in _steps(flow, mask.site):
        node = site.node
        if node.op in _KEEPS_VALUES and place == 0:
            continue
        if (scaled := _scaling(flow, body, TensorRef(node.name))) is not None:
            scale *= scaled[1]
            continue
        is_select = Trait.SELECTS in node.traits and place == 0 and len(node.inputs) == 3
        if other is None or not (node.op == "Mul" or (is_select and _is_zero(flow, site))):
            break
        output = TensorRef(node.name)
        choices = [(other, output, 1.0)]
        if before := _scaling(flow, body, other):
            choices.append((before[0], output, before[1]))
        for reader, _, _ in list(_steps(flow, site))[:1]:
            if after := _scaling(flow, body, TensorRef(reader.node.name)):
                choices.append((other, TensorRef(reader.node.name), after[1]))
        source, result, factor = min(choices, key=lambda it: abs(scale * it[2] - 1))
        if math.isclose(scale * factor, 1, rel_tol=_SCALE_TOLERANCE):
            return Dropout(source, result, mask.rate)
        break
    return None


def _is_zero(flow: Dataflow, select: Site) -> bool:
    other = select.node.inputs[2]
    maker = select.body.graph.nodes.get(other.node)
    value = flow.fact(select.body, other).value
    return not value.any() if value is not None else bool(maker and maker.op == "ZerosLike")


def _scaling(flow: Dataflow, body: Body, tensor: TensorRef) -> tuple[TensorRef, float] | None:
    """The tensor and the number that this one is the product of."""
    node = body.graph.nodes.get(tensor.node)
    if node is None or node.op not in ("Mul", "RealDiv", "Div") or len(node.inputs) != 2:
        return None
    left, right = node.inputs
    if number := flow.scalar(body, right):
        return left, number if node.op == "Mul" else 1 / number
    number = flow.scalar(body, left) if node.op == "Mul" else None
    return (right, number) if number else None


def _has_moving_seed(draw: Site) -> bool:
    """Whether a stateless op is seeded from a variable that the same run moves on."""
    pending = [(draw.body, tensor) for tensor in draw.node.inputs[1:]]
    for body, tensor in pending:
        node = body.graph.nodes.get(tensor.node)
        if node is None or Trait.MEASURES in node.traits or len(pending) > _MAX_SEED_NODES:
            continue
        if node.op == "RngReadAndSkip":
            return True
        if Trait.READS_VARIABLE in node.traits and node.inputs:
            users = body.graph.consumers.get(node.inputs[0].node, ())
            if any(Trait.CHANGES_VARIABLE in user.traits for user in users):
                return True
        elif node.op == "_Arg" and body.caller:
            index = node.attrs["index"] + body.first_argument
            pending += [(body.caller.body, it) for it in body.caller.node.inputs[index:][:1]]
        else:
            pending += [(body, it) for it in node.inputs]
    return False
