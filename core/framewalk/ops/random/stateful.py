"""Random ops that give new numbers each time they run.

With a seed, they give TensorFlow's own sequence, except that ParameterizedTruncatedNormal only
draws from the same distribution.
"""

import math
from collections.abc import Callable

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import requested_shape
from framewalk.ops.aside import run_aside
from framewalk.ops.blas import scipy_module
from framewalk.ops.context import RunContext
from framewalk.ops.facts import Fact
from framewalk.ops.random import rejection
from framewalk.ops.random.philox import RESERVED_PER_NUMBER, Stream, check_algorithm
from framewalk.ops.random.rules import integers_type, multinomial_type
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape
from framewalk.ops.state.variables import assign
from framewalk.ops.values import Resource, Variable

_MANY_BLOCKS = 2**18 * RESERVED_PER_NUMBER
_DRAWS = {
    "RandomUniform": Stream.uniform,
    "RandomStandardNormal": Stream.normal,
    "TruncatedNormal": Stream.truncated_normal,
}


class StreamPosition(Resource):
    """How far a seeded node has read. As in a TensorFlow session, it outlives the run."""

    kind = "random stream"
    blocks = 0


def _drawn(
    blocks: int, seed: int, seed2: int, context: RunContext, draw: Callable[[Stream], Array]
) -> Array:
    """The position moves only afterwards, so a draw that is stopped gives the same when resumed."""
    name = context.node
    if seed or seed2:
        position = context.shared(f"random stream {name}", lambda: StreamPosition(name))
        stream = Stream(seed % 2**64, (seed2 % 2**64 << 64) + position.blocks)
    else:
        position, stream = (
            StreamPosition(name),
            Stream(int.from_bytes(context.random().bytes(8)), 0),
        )
    drawn = run_aside(lambda: draw(stream)) if blocks > _MANY_BLOCKS else draw(stream)
    position.blocks += blocks
    return drawn


@op(" ".join(_DRAWS), Category.RANDOM, rule=requested_shape)
def draw(shape: Array, *, dtype: str, seed: int, seed2: int, op: str, context: RunContext) -> Array:
    count = math.prod(shape.tolist())
    blocks = count * RESERVED_PER_NUMBER
    return _drawn(
        blocks, seed, seed2, context, lambda stream: _DRAWS[op](stream, count, dtype).reshape(shape)
    )


@op("RandomUniformInt", Category.RANDOM, rule=integers_type)
def integers(
    shape: Array, low: Array, high: Array, *, seed: int, seed2: int, context: RunContext
) -> Array:
    count = math.prod(shape.tolist())
    blocks = count * RESERVED_PER_NUMBER
    return _drawn(
        blocks,
        seed,
        seed2,
        context,
        lambda stream: stream.integers(count, low, high).reshape(shape),
    )


@op("RandomShuffle", Category.RANDOM, rule=same_shape)
def shuffle(x: Array, *, seed: int, seed2: int, context: RunContext) -> Array:
    swaps = len(x) - 1 if x.size > 1 else 0
    return _drawn(math.ceil(swaps / 4), seed, seed2, context, lambda stream: stream.shuffled(x))


def generator_state_type(_state: Fact, algorithm: Fact, count: Fact) -> Shape:
    shapes.with_rank(algorithm.shape, 0, "The algorithm")
    shapes.with_rank(count.shape, 0, "The count to skip")
    return (3,)


@op("RngReadAndSkip", Category.RANDOM, rule=generator_state_type)
def read_and_skip(state: Variable, algorithm: Array, count: Array, *, context: RunContext) -> Array:
    """A tf.random.Generator keeps its counter, in two words, and its key in a variable."""
    check_algorithm(algorithm)
    before = state.read()
    if before.dtype != np.int64 or before.ndim != 1 or len(before) < 3:
        raise OpError(f"Variable {state.name} must be a vector of 3 int64s to hold a generator.")
    after = before.astype(np.uint64)
    counter = (int(after[0]) | int(after[1]) << 64) + int(count) * RESERVED_PER_NUMBER % 2**64
    after[1], after[0] = divmod(counter % 2**128, 2**64)
    assign(context, state, after.astype(np.int64))
    return before[:3]


@op("ParameterizedTruncatedNormal", Category.RANDOM, rule=requested_shape)
def truncated_normal(
    shape: Array, *parameters: Array, seed: int, seed2: int, context: RunContext
) -> Array:
    if not shape.size or any(p.shape not in ((), (1,), (shape[0],)) for p in parameters):
        raise OpError(f"Each parameter needs one value, or one for each row of {shape.tolist()}.")
    mean, deviation, low, high = (p.astype(np.float64).reshape(-1, 1) for p in parameters)
    if not np.all((deviation > 0) & (low < high) & (np.isfinite(low) | np.isfinite(high))):
        raise OpError("It needs positive deviations, and minvals below maxvals with one finite.")
    uniform = context.random(seed, seed2).random((shape[0], math.prod(shape[1:].tolist())))
    truncnorm = scipy_module("stats").truncnorm
    standard = truncnorm.ppf(uniform, (low - mean) / deviation, (high - mean) / deviation)
    return (standard * deviation + mean).reshape(shape)


def samples_type(shape: Fact, parameter: Fact) -> Shape:
    return shapes.concat(requested_shape(shape), parameter.shape)


@op("RandomGamma", Category.RANDOM, rule=samples_type)
def gamma(shape: Array, alpha: Array, *, seed: int, seed2: int, context: RunContext) -> Array:
    whole = (*shape.tolist(), *alpha.shape)
    blocks = math.prod(whole) * RESERVED_PER_NUMBER
    return _drawn(
        blocks, seed, seed2, context, lambda stream: rejection.gamma(stream, whole, alpha)
    )


@op("RandomPoisson RandomPoissonV2", Category.RANDOM, rule=samples_type)
def poisson(
    shape: Array, rate: Array, *, dtype: str, seed: int, seed2: int, context: RunContext
) -> Array:
    whole = (*shape.tolist(), *rate.shape)
    blocks = math.prod(whole) * RESERVED_PER_NUMBER
    return _drawn(
        blocks, seed, seed2, context, lambda stream: rejection.poisson(stream, whole, rate, dtype)
    )


@op("Multinomial", Category.RANDOM, rule=multinomial_type)
def multinomial(
    logits: Array, samples: Array, *, seed: int, seed2: int, context: RunContext
) -> Array:
    words = 2 * len(logits) * math.ceil(samples / 4) * 4
    blocks = words * RESERVED_PER_NUMBER
    return _drawn(
        blocks,
        seed,
        seed2,
        context,
        lambda stream: rejection.multinomial(stream, logits, int(samples)),
    )
