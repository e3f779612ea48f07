"""Random ops whose results depend only on their inputs. They match TensorFlow's CPU kernels."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import requested_shape
from framewalk.ops.facts import Fact
from framewalk.ops.random import rejection
from framewalk.ops.random.philox import ALGORITHM, Stream, check_algorithm
from framewalk.ops.random.rules import integers_type, multinomial_type
from framewalk.ops.registry import Category, op, type_only
from framewalk.ops.shapes import same_shape, scalar_shape

_DRAWS = {
    "StatelessRandomUniform": Stream.uniform,
    "StatelessRandomUniformFullInt": Stream.bits,
    "StatelessRandomNormal": Stream.normal,
    "StatelessTruncatedNormal": Stream.truncated_normal,
}


def _seeded(seed: Array) -> Stream:
    shapes.merge(seed.shape, (2,), "The shape of the seed and [2]")
    return Stream.from_seeds(*seed.tolist())


def _keyed(key: Array, counter: Array, algorithm: Array) -> Stream:
    check_algorithm(algorithm)
    if key.shape != (1,) or counter.ndim != 1 or len(counter) < 2:
        raise OpError(
            f"The key must have shape [1] and the counter [2], "
            f"but they have {list(key.shape)} and {list(counter.shape)}."
        )
    return Stream(int(key[0]), int(counter[0]) | int(counter[1]) << 64)


def _stream(*source: Array) -> Stream:
    """From a seed or, in the V2 ops, from a key, a counter and an algorithm."""
    return _seeded(*source) if len(source) == 1 else _keyed(*source)


@op(" ".join(f"{name} {name}V2" for name in _DRAWS), Category.RANDOM, rule=requested_shape)
def draw(shape: Array, *source: Array, dtype: str, op: str) -> Array:
    numbers = _DRAWS[op.removesuffix("V2")](_stream(*source), math.prod(shape.tolist()), dtype)
    return numbers.reshape(shape)


@op("StatelessRandomUniformInt StatelessRandomUniformIntV2", Category.RANDOM, rule=integers_type)
def integers(shape: Array, *others: Array) -> Array:
    *source, low, high = others
    return _stream(*source).integers(math.prod(shape.tolist()), low, high).reshape(shape)


@op("StatelessShuffle", Category.RANDOM, rule=same_shape)
def shuffle(x: Array, key: Array, counter: Array, algorithm: Array) -> Array:
    return _keyed(key, counter, algorithm).shuffled(x)


def key_and_counter_type(_seed: Fact, *, op: str) -> list[Shape]:
    return [(1,), (2,), ()] if op.endswith("Alg") else [(1,), (2,)]


@op(
    "StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg",
    Category.RANDOM,
    rule=key_and_counter_type,
)
def key_and_counter(seed: Array, *, op: str) -> list[Array]:
    key, counter = _seeded(seed)
    results = [np.array([key], np.uint64), np.array(divmod(counter, 2**64)[::-1], np.uint64)]
    return [*results, algorithm()] if op.endswith("Alg") else results


@op("StatelessRandomGetAlg", Category.RANDOM, rule=scalar_shape)
def algorithm() -> Array:
    return np.array(ALGORITHM)


def _samples_type(shape: Fact, parameters: Shape) -> Shape:
    whole = requested_shape(shape)
    if whole is None or not parameters:
        return whole
    what = "The end of the shape and the shape of the parameters"
    return shapes.concat(
        whole[: -len(parameters)], shapes.merge(whole[-len(parameters) :], parameters, what)
    )


def one_parameter_type(shape: Fact, *others: Fact) -> Shape:
    return _samples_type(shape, others[-1].shape)


@op("StatelessRandomGammaV2 StatelessRandomGammaV3", Category.RANDOM, rule=one_parameter_type)
def gamma(shape: Array, *others: Array) -> Array:
    *source, alpha = others
    return rejection.gamma(_stream(*source), tuple(shape.tolist()), alpha)


@op("StatelessRandomPoisson", Category.RANDOM, rule=one_parameter_type)
def poisson(shape: Array, seed: Array, rate: Array, *, dtype: str) -> Array:
    return rejection.poisson(_seeded(seed), tuple(shape.tolist()), rate, dtype)


def binomial_type(shape: Fact, _seed: Fact, counts: Fact, chances: Fact) -> Shape:
    return _samples_type(shape, shapes.broadcast(counts.shape, chances.shape))


@op("StatelessRandomBinomial", Category.RANDOM, rule=binomial_type)
def binomial(shape: Array, seed: Array, counts: Array, chances: Array) -> Array:
    return rejection.binomial(_seeded(seed), tuple(shape.tolist()), counts, chances)


@op("StatelessMultinomial", Category.RANDOM, rule=multinomial_type)
def multinomial(logits: Array, samples: Array, seed: Array) -> Array:
    return rejection.multinomial(_seeded(seed), logits, int(samples))


# Another sampler would give other numbers than TensorFlow's for the same seed.
type_only("StatelessParameterizedTruncatedNormal", Category.RANDOM, rule=requested_shape)
