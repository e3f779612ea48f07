"""Philox4x32-10 and TensorFlow's ways of turning its bits into numbers, so that seeds agree.

NumPy's Philox is the 4x64 variant, which gives another stream.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from framewalk import dtypes
from framewalk.dtypes import Array
from framewalk.errors import OpError, UnsupportedError

ALGORITHM = 1  # how TensorFlow numbers Philox
RESERVED_PER_NUMBER = 256  # TensorFlow sets this much of the stream aside for each result

_AUTOMATIC_ALGORITHM = 3
_ROUNDS = 10
_MULTIPLIERS = (np.uint64(0xD2511F53), np.uint64(0xCD9E8D57))
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
_SEED_MIXING_KEY = 0x02461E29_3EC8F720
_LOW = 2**32 - 1
_WORDS_PER_BLOCK = 4
_BLOCKS_PER_PASS = 2**14  # keeps the temporaries in the cache
_MANTISSA_BITS = {"bfloat16": 7, "float16": 10, "float32": 23}
_SMALLEST_UNIFORM = 1e-7  # keeps the logarithm finite
_TRUNCATE_AT = 2


class Stream(NamedTuple):
    """A place in a sequence of Philox random numbers."""

    key: int  # 64 bits
    counter: int  # 128 bits

    @classmethod
    def from_seeds(cls, first: int, second: int) -> Self:
        """The stream of a stateless op, which scrambles its seeds first."""
        mixer = cls(_SEED_MIXING_KEY, first % 2**64 | second % 2**64 << 64)
        a, b, c, d = mixer.words(_WORDS_PER_BLOCK).tolist()
        return cls(a | b << 32, c << 64 | d << 96)

    def blocks(self, offsets: Array) -> Array:
        """Four 32-bit words for each offset from the counter."""
        start = np.uint64(self.counter % 2**64)
        low = offsets.astype(np.uint64) + start
        high = (low < start) + np.uint64((self.counter >> 64) % 2**64)
        a, b, c, d = low & _LOW, low >> 32, high & _LOW, high >> 32
        for step in range(_ROUNDS):
            first_key = (self.key + step * _KEY_STEPS[0]) & _LOW
            second_key = ((self.key >> 32) + step * _KEY_STEPS[1]) & _LOW
            p, q = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
            a, b, c, d = q >> 32 ^ b ^ first_key, q & _LOW, p >> 32 ^ d ^ second_key, p & _LOW
        return np.stack([a, b, c, d], axis=1).astype(np.uint32)

    def words(self, count: int) -> Array:
        blocks = np.empty((math.ceil(count / _WORDS_PER_BLOCK), _WORDS_PER_BLOCK), np.uint32)
        for start in range(0, len(blocks), _BLOCKS_PER_PASS):
            part = blocks[start : start + _BLOCKS_PER_PASS]
            part[:] = self.blocks(np.arange(start, start + len(part)))
        return blocks.ravel()[:count]

    def bits(self, count: int, dtype: str) -> Array:
        """Unsigned integers as wide as `dtype`."""
        if not dtype.endswith("64"):
            return self.words(count)
        words = self.words(2 * count)
        return words[::2] | words[1::2].astype(np.uint64) << 32

    def integers(self, count: int, low: Array, high: Array) -> Array:
        if count and low >= high:
            raise OpError(f"minval must be below maxval, but they are {low} and {high}.")
        bits = self.bits(count, dtypes.name_of(low.dtype))
        span = high.astype(bits.dtype) - low.astype(bits.dtype)
        return (bits % span).astype(low.dtype) + low

    def uniform(self, count: int, dtype: str) -> Array:
        return fractions(self.words(count * _words_per_number(dtype)), dtype)

    def normal(self, count: int, dtype: str) -> Array:
        words = self.words((count + count % 2) * _words_per_number(dtype))
        return box_muller(words, dtype)[:count]

    def truncated_normal(self, count: int, dtype: str) -> Array:
        """Each group of results draws from its own stretch of the stream until it is full."""
        group = _WORDS_PER_BLOCK // _words_per_number(dtype)
        stretch = group * RESERVED_PER_NUMBER // _WORDS_PER_BLOCK
        results = np.empty((math.ceil(count / group), group), np.result_type(_precision(dtype)))
        filled = np.zeros(len(results), np.int8)
        waiting, attempt = np.arange(len(results)), 0
        while waiting.size:
            words = self.blocks(waiting * stretch + attempt).ravel()
            for drawn in box_muller(words, dtype).reshape(-1, group).T:
                accepted = (np.abs(drawn) < _TRUNCATE_AT) & (filled[waiting] < group)
                rows = waiting[accepted]
                results[rows, filled[rows]] = drawn[accepted]
                filled[rows] += 1
            waiting, attempt = waiting[filled[waiting] < group], attempt + 1
        return results.ravel()[:count]

    def shuffled(self, x: Array) -> Array:
        if not (x.ndim and x.size):
            return x
        order = list(range(len(x)))
        steps = self.words(len(x) - 1) % np.arange(len(x), 1, -1)
        for place, step in enumerate(steps.tolist()):
            order[place], order[place + step] = order[place + step], order[place]
        return x[order]


def check_algorithm(algorithm: Array) -> None:
    if algorithm.tolist() not in (ALGORITHM, _AUTOMATIC_ALGORITHM):
        raise UnsupportedError(f"Framewalk has only the Philox algorithm (1), not {algorithm}.")


def _words_per_number(dtype: str) -> int:
    return 2 if dtype == "float64" else 1


def _precision(dtype: str) -> str:
    return dtype if dtype == "float64" else "float32"


def fractions(words: Array, dtype: str) -> Array:
    """Numbers in [0, 1), whose mantissas are the low bits of the words."""
    if dtype == "float64":
        return ((words[::2] % 2**20).astype(np.uint64) << 32 | words[1::2]) / 2**52
    steps = 2 ** _MANTISSA_BITS[dtype]
    return (words % steps).astype(np.float32) / steps


def box_muller(words: Array, dtype: str) -> Array:
    uniform = fractions(words, _precision(dtype))
    radius = np.sqrt(-2 * np.log(np.maximum(uniform[::2], _SMALLEST_UNIFORM)))
    angle = (2 * np.pi * uniform[1::2].astype(np.float64)).astype(uniform.dtype)
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=1).ravel()
