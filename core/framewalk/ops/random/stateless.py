"""Random ops whose results depend only on their inputs. They match TensorFlow's CPU kernels."""

import math

import numpy as np

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.arrays.arguments import requested_shape
from framewalk.ops.facts import Fact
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


# Other samplers would give other numbers than TensorFlow's for the same seed.
type_only(
    "StatelessRandomGammaV2 StatelessRandomGammaV3 StatelessRandomPoisson "
    "StatelessRandomBinomial StatelessParameterizedTruncatedNormal",
    Category.RANDOM,
    rule=requested_shape,
)
type_only("StatelessMultinomial", Category.RANDOM, rule=multinomial_type)
