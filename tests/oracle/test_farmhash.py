import random

import tensorflow as tf

from framewalk.ops.strings.farmhash import fingerprint64


def test_fingerprints_of_every_length():
    rng = random.Random(0)
    texts = [text for size in range(300) for text in (rng.randbytes(size), b"\xff" * size)]
    theirs = tf.fingerprint(texts).numpy().view("<u8").ravel().tolist()
    assert list(map(fingerprint64, texts)) == theirs
