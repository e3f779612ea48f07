"""tf.Example parsing."""

import numpy as np
import pytest
import tensorflow as tf

from framewalk import dtypes
from tests.oracle.harness import check_op_fails, draw, seeded
from tests.oracle.verdicts import check_op_or_refusal

FIELDS = {"float32": "float_list", "int64": "int64_list", "string": "bytes_list"}
TYPES = list(FIELDS)
LOOSE = [f"loose {dtype}" for dtype in TYPES]  # any number of values
PAIRS = [f"pair {dtype}" for dtype in TYPES]
NO_NAMES = np.array([], object)
TRIALS = pytest.mark.parametrize("trial", range(20))


def encoded(keys):
    return [key.encode() for key in keys]


def feature(rng, key):
    dtype, count = key.split()[1], 2 if key in PAIRS else rng.integers(4)
    return {FIELDS[dtype]: {"value": draw(rng, (count,), dtype).tolist()}}


def features(rng):
    chosen = [key for key in LOOSE + PAIRS if rng.random() < 0.8]
    return {"feature": {key: feature(rng, key) if rng.random() < 0.9 else {} for key in chosen}}


def example(rng):
    return tf.train.Example(features=features(rng)).SerializeToString()


def sequence_example(rng):
    lists = {
        key: {"feature": [feature(rng, key) for _ in range(rng.integers(4))]}
        for key in LOOSE + PAIRS
        if rng.random() < 0.9
    }
    message = tf.train.SequenceExample(context=features(rng), feature_lists={"feature_list": lists})
    return message.SerializeToString()


def batch_of(make, rng):
    return np.array([make(rng) for _ in range(rng.integers(4))], object)


def dense_features(rng, choices=((2,), (1, 2), (None,), (None, 2))):
    shapes = [choices[i] for i in rng.integers(len(choices), size=3)]
    defaults = [
        dtypes.zeros((0,), dtype)
        if rng.random() < 0.1
        else draw(rng, shape if shape[0] else (), dtype)
        for dtype, shape in zip(TYPES, shapes, strict=True)
    ]
    return defaults, shapes


@TRIALS
def test_examples(trial):
    rng = seeded("example", trial)
    batch, single = batch_of(example, rng), example(rng)
    defaults, shapes = dense_features(rng)
    attrs = {"sparse_types": TYPES, "dense_shapes": shapes}
    loose, pairs = encoded(LOOSE), encoded(PAIRS)
    check_op_or_refusal("ParseExample", batch, NO_NAMES, loose, pairs, defaults, **attrs)
    attrs["num_sparse"] = 3
    check_op_or_refusal(
        "ParseSingleExample", single, defaults, sparse_keys=LOOSE, dense_keys=PAIRS, **attrs
    )
    attrs |= {"num_sparse": 1, "sparse_types": TYPES[:1], "ragged_value_types": TYPES[1:]}
    for serialized in (batch, single):
        inputs = serialized, NO_NAMES, loose[:1], pairs, loose[1:], defaults
        check_op_or_refusal(
            "ParseExampleV2", *inputs, ragged_split_types=["int32", "int64"], **attrs
        )


@pytest.mark.parametrize(
    "values",
    [{"int64_list": {"value": [1]}}, {"float_list": {}}, {"float_list": {"value": [1, 2]}}],
)
def test_features_of_the_wrong_type_or_size(values):
    serialized = tf.train.Example(features={"feature": {"x": values}}).SerializeToString()
    attrs = {"sparse_types": [], "dense_shapes": [()]}
    for text in (serialized, serialized[:-1]):
        check_op_fails("ParseExample", [text], NO_NAMES, [], [b"x"], [0.0], **attrs)


@TRIALS
def test_sequence_examples(trial):
    rng = seeded("sequence", trial)
    batch, single = batch_of(sequence_example, rng), sequence_example(rng)
    defaults, shapes = dense_features(rng, [(2,), (1, 2)])
    loose, pairs, optional = encoded(LOOSE), encoded(PAIRS), [True, True, trial % 2 == 0]
    optional_keys = PAIRS[: sum(optional)]
    attrs = {
        "Ncontext_sparse": 3,
        "Nfeature_list_sparse": 3,
        "Nfeature_list_dense": 3,
        "context_sparse_types": TYPES,
        "context_dense_shapes": shapes,
        "feature_list_sparse_types": TYPES,
        "feature_list_dense_types": TYPES,
        "feature_list_dense_shapes": shapes,
    }
    inputs = single, encoded(optional_keys), loose, pairs, loose, pairs, defaults, b""
    check_op_or_refusal("ParseSingleSequenceExample", *inputs, **attrs)
    check_op_or_refusal(
        "ParseSequenceExample",
        *(batch, NO_NAMES, defaults),
        Ncontext_dense=3,
        context_sparse_keys=LOOSE,
        context_dense_keys=PAIRS,
        feature_list_sparse_keys=LOOSE,
        feature_list_dense_keys=PAIRS,
        feature_list_dense_missing_assumed_empty=optional_keys,
        **attrs,
    )
    inputs = single, NO_NAMES, *[loose, pairs, NO_NAMES] * 2, optional, defaults
    check_op_or_refusal("ParseSequenceExampleV2", *inputs, **attrs)
    # Only in a batch, since TensorFlow leaves the row splits of a single example uninitialised.
    for part in ("context", "feature_list"):
        attrs |= {f"N{part}_sparse": 1, f"{part}_sparse_types": TYPES[:1]}
        attrs[f"{part}_ragged_value_types"] = TYPES[1:]
        attrs[f"{part}_ragged_split_types"] = ["int32", "int64"]
    inputs = batch, NO_NAMES, *[loose[:1], pairs, loose[1:]] * 2, optional, defaults
    check_op_or_refusal("ParseSequenceExampleV2", *inputs, **attrs)
