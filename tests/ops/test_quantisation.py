import numpy as np

from tests.ops.harness import run_op


def test_the_range_is_nudged_so_that_zero_is_a_level():
    rounded = run_op("FakeQuantWithMinMaxArgs", [-0.1, 0.0, 0.26, 99.0], min=-0.1, max=63.65)
    assert rounded.tolist() == [0, 0, 0.25, 63.75]


def test_an_untrained_range_gives_zeros_but_passes_the_gradient():
    assert run_op("FakeQuantWithMinMaxVars", [3.0], 0.0, 0.0).tolist() == [0]
    assert run_op("FakeQuantWithMinMaxVarsGradient", [2.0], [3.0], 0.0, 0.0)[0].tolist() == [2]


def test_a_round_trip_stays_within_one_step():
    x = np.linspace(-1, 3, 50, dtype=np.float32)
    for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED"):
        quantised = run_op("QuantizeV2", x, -1.0, 3.0, T="qint8", mode=mode)
        assert np.abs(run_op("Dequantize", *quantised, T="qint8", mode=mode) - x).max() < 4 / 255
