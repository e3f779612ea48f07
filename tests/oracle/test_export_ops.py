"""Ops that Keras 3 and its preprocessing write, beyond the common ones."""

import itertools
import sys

import numpy as np
import pytest

from tests.oracle import keras_sweep
from tests.oracle.harness import check_op, check_op_fails, draw, seeded

pytestmark = pytest.mark.filterwarnings("ignore:::(tensorflow|keras)")

SAMPLE = """
    ops.slice_update ops.scatter_update ops.searchsorted ops.stft ops.image.affine_transform
    random.beta random.binomial random.categorical
    layers.GroupedQueryAttention layers.MixUp layers.RandomRotation layers.TextVectorization
"""


@pytest.mark.parametrize("name", SAMPLE.split())
def test_a_sample_of_keras(name, tmp_path):
    assert keras_sweep.check(keras_sweep.everything()[name], tmp_path)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool", "complex64"])
def test_dynamic_slices(dtype):
    x, update = (draw(seeded(dtype), shape, dtype) for shape in [(4, 5), (2, 3)])
    for starts, sizes in [np.int32([[1, 2], [3, 2]]), np.int64([[-1, 9], [4, 1]])]:
        check_op("XlaDynamicUpdateSlice", x, update, starts)
        check_op("XlaDynamicSlice", x, starts, sizes)
    check_op("XlaDynamicUpdateSlice", x[0, 0], update[1, 1], np.int32([]))


def test_dynamic_slices_must_fit():
    check_op_fails("XlaDynamicUpdateSlice", [1.0], [1.0, 2.0], [0])
    check_op_fails("XlaDynamicUpdateSlice", [1.0], [1.0], [0, 0])
    check_op_fails("XlaDynamicSlice", [1.0], [0], [2])


def test_hints_for_the_compiler():
    check_op("XlaSharding", [1.0, 2.0])
    check_op("XlaOptimizationBarrier", [[1.0, 2.0], 3])


@pytest.mark.parametrize("dtype", ["float32", "int64", "string"])
def test_ragged_fill_empty_rows(dtype):
    values = draw(seeded(dtype), 5, dtype)
    default = values[4:].reshape(())
    for rows, count in [([0, 0, 2, 4], 6), ([3, 0, 3, 1], 4), ([0, 1], 2), ([], 2)]:
        check_op(
            "RaggedFillEmptyRows", np.int64(rows), values[: len(rows)], np.int64(count), default
        )
    check_op_fails("RaggedFillEmptyRows", np.int64([2]), values[:1], np.int64(2), default)
    check_op("RaggedFillEmptyRowsGrad", np.int64([0, 3]), [1.0, 2.0, 4.0, 8.0])


@pytest.mark.parametrize("op", ["ExtractGlimpse", "ExtractGlimpseV2"])
def test_glimpses(op):
    images = draw(seeded(op), (12, 7, 9, 2))
    for centered, normalized in itertools.product([False, True], repeat=2):
        offsets = draw(seeded(centered), (12, 2), low=-1, high=1) * (1 if normalized else 6)
        attrs = {"centered": centered, "normalized": normalized, "uniform_noise": False}
        check_op(op, images, [3, 4], offsets, noise="zero", **attrs)
    for noise in ("uniform", "gaussian"):  # TensorFlow's has no seed, so is held to the images
        (got,), _ = check_op(op, images, [40, 40], offsets, values=False, noise=noise, **attrs)
        assert images.min() <= got.min() < got.max() <= images.max()
        np.testing.assert_allclose([got.mean(), got.std()], [images.mean(), images.std()], atol=0.3)
    check_op_fails(op, images, [3, 4], offsets, noise="zero")
    check_op_fails(op, images, [3, 4], offsets[1:])


def test_the_script_of_every_code_point():
    check_op("UnicodeScript", np.arange(-2, sys.maxunicode + 3, dtype=np.int32))
