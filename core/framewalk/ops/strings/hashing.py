"""Hashes of strings. A trained model depends on their exact values."""

import struct
from collections.abc import Callable

import numpy as np
from siphash24 import siphash24

from framewalk.dtypes import Array
from framewalk.errors import OpError
from framewalk.graph.types import Shape
from framewalk.ops import shapes
from framewalk.ops.facts import Fact
from framewalk.ops.registry import Category, op
from framewalk.ops.shapes import same_shape
from framewalk.ops.strings import farmhash
from framewalk.ops.strings.elements import each, quoted, vector

_WORD = 2**64
_MURMUR_SEED = 0xDECAFCAFFE
_MURMUR_FACTOR = 0xC6A4A7935BD1E995
_MURMUR_SHIFT = 47
_FINGERPRINT = np.dtype("<u8")


def _times(word: int) -> int:
    return word * _MURMUR_FACTOR % _WORD


def _fold(word: int) -> int:
    return word ^ word >> _MURMUR_SHIFT


def _absorb(state: int, word: int) -> int:
    return _times(state ^ _times(_fold(_times(word))))


def _finish(state: int) -> int:
    return _fold(_times(_fold(state)))


def _murmur64(text: bytes) -> int:
    """MurmurHash64A, with TensorFlow's seed."""
    whole = len(text) - len(text) % 8
    state = _MURMUR_SEED ^ _times(len(text))
    for (word,) in struct.iter_unpack("<Q", text[:whole]):
        state = _absorb(state, word)
    if text[whole:]:
        state = _times(state ^ int.from_bytes(text[whole:], "little"))
    return _finish(state)


def combine_fingerprints(first: int, second: int) -> int:
    return _finish(_absorb(first ^ _MURMUR_FACTOR, second))


def _buckets(hash_of: Callable[[bytes], int], x: Array, count: int) -> Array:
    if count < 1:
        raise OpError(f"num_buckets must be positive, not {count}.")
    return each(hash_of, x, np.uint64) % np.uint64(count)


@op("StringToHashBucket", Category.STRING, rule=same_shape)
def murmur_bucket(x: Array, *, num_buckets: int) -> Array:
    return _buckets(_murmur64, x, num_buckets)


@op("StringToHashBucketFast", Category.STRING, rule=same_shape)
def farmhash_bucket(x: Array, *, num_buckets: int) -> Array:
    return _buckets(farmhash.fingerprint64, x, num_buckets)


@op("_TensorToHashBucketFast", Category.STRING, rule=same_shape)
def number_bucket(x: Array, *, num_buckets: int) -> Array:
    """Grappler's fusion of AsString and the op above."""
    return _buckets(lambda number: farmhash.fingerprint64(b"%d" % int(number)), x, num_buckets)


@op("StringToHashBucketStrong", Category.STRING, rule=same_shape)
def siphash_bucket(x: Array, *, num_buckets: int, key: tuple[int, ...]) -> Array:
    if len(key) != 2:
        raise OpError(f"The key must have 2 numbers, but has {len(key)}.")
    secret = struct.pack("<2q", *key)
    return _buckets(
        lambda text: int.from_bytes(siphash24(text, key=secret).digest(), "little"), x, num_buckets
    )


def fingerprint_type(data: Fact, method: Fact) -> Shape:
    shapes.with_min_rank(data.shape, 1)
    shapes.with_rank(method.shape, 0, "The method")
    return data.dim(0), _FINGERPRINT.itemsize


@op("Fingerprint", Category.STRING, rule=fingerprint_type)
def fingerprint(data: Array, method: Array) -> Array:
    if method.item() != b"farmhash64":
        raise OpError(f"The method must be 'farmhash64', not {quoted(method.item())}.")
    single_strings = data.dtype == object and data.size == len(data)
    if data.dtype == object:
        data = each(farmhash.fingerprint64, data, _FINGERPRINT)
    if not single_strings:
        data = vector((farmhash.fingerprint64(row.tobytes()) for row in data), _FINGERPRINT)
    return data.reshape(len(data), 1).view(np.uint8)
