import numpy as np
import pytest

from framewalk.errors import LimitError
from framewalk.ops.random.philox import Stream
from tests.ops.harness import OpGraph, model_of, run_op


def test_philox_gives_its_published_test_vectors():
    assert Stream(0, 0).words(4).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    ones = Stream(2**64 - 1, 2**128 - 1)
    assert ones.words(4).tolist() == [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]


def test_a_long_draw_is_one_unbroken_stream():
    assert Stream(1, 2).words(400_004)[-4:].tolist() == Stream(1, 100_002).words(4).tolist()


@pytest.mark.parametrize("seed", [0, 7])
def test_each_run_draws_anew_until_a_reset(seed):
    model = model_of(
        OpGraph("RandomUniform", [[4]], {"dtype": "float32", "seed": seed}).graph_def()
    )
    first, second = (model.run(["op"])[0].tolist() for _ in range(2))
    model.reset()
    assert first != second
    assert model.run(["op"])[0].tolist() == first


def test_truncation_is_at_two_deviations():
    numbers = run_op("TruncatedNormal", [5000], dtype="float32")
    assert 1.9 < np.abs(numbers).max() < 2


def test_a_huge_draw_is_refused():
    with pytest.raises(LimitError):
        run_op("RandomStandardNormal", [2**20, 2**20], dtype="float32")
