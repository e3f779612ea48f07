import numpy as np
import pytest

from framewalk import dtypes
from tests.oracle.harness import check_op, check_op_fails, draw, seeded
from tests.oracle.verdicts import check_op_or_refusal

RANGES = np.float32([(-3, 3), (-0.1, 2.7), (0.5, 4), (-4, -1), (0, 63.75), (-1.9, 0), (0, 0)])
QUANTISED = ["qint8", "quint8", "qint16", "quint16", "qint32"]
MODES = ["MIN_COMBINED", "MIN_FIRST", "SCALED"]


def ranges(rng, shape=()):
    return np.moveaxis(RANGES[rng.integers(len(RANGES), size=shape)], -1, 0)


def flag(rng):
    return bool(rng.integers(2))


def with_ties(rng, shape, dtype="float32"):
    return (np.round(draw(rng, shape) * 8) / 8).astype(dtypes.to_numpy(dtype))


@pytest.mark.parametrize("trial", range(12))
def test_fake_quantisation(trial):
    rng = seeded("fake", trial)
    shape = (*rng.integers(0 if trial < 2 else 2, 5, rng.integers(3)), 4)
    x, gradient = with_ties(rng, shape), draw(rng, shape)
    attrs = {"num_bits": int(rng.choice([2, 4, 8, 16])), "narrow_range": flag(rng)}
    for name, bounds in [("Vars", ranges(rng)), ("VarsPerChannel", ranges(rng, 4))]:
        check_op(f"FakeQuantWithMinMax{name}", x, *bounds, **attrs)
        check_op(f"FakeQuantWithMinMax{name}Gradient", gradient, x, *bounds, **attrs)
    attrs["min"], attrs["max"] = ranges(rng).tolist()
    check_op_or_refusal("FakeQuantWithMinMaxArgs", x, **attrs)
    check_op_or_refusal("FakeQuantWithMinMaxArgsGradient", gradient, x, **attrs)


def test_fake_quantisation_edges():
    check_op("FakeQuantWithMinMaxArgs", [np.nan, np.inf, -np.inf, 0.0] * 4)
    check_op("FakeQuantWithMinMaxVars", [1.0, -1.0], 2.0, -2.0)
    check_op_fails("FakeQuantWithMinMaxArgs", [1.0], num_bits=17)
    check_op_fails("FakeQuantWithMinMaxVarsPerChannel", [1.0, 2.0], [0.0], [1.0])
    check_op_fails("FakeQuantWithMinMaxArgsGradient", [1.0, 2.0], [1.0])


@pytest.mark.parametrize("trial", range(12))
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_round_trips(dtype, trial):
    rng = seeded(dtype, trial)
    x, axis = with_ties(rng, (2, 3, 4), dtype), int(rng.choice([-1, -1, 0, 1, 2]))
    low, high = ranges(rng, () if axis < 0 else x.shape[axis]).astype(x.dtype)
    bits, mode = int(rng.choice([2, 5, 8])), str(rng.choice(["HALF_UP", "HALF_TO_EVEN"]))
    first = {"signed_input": flag(rng), "range_given": flag(rng)}
    later = {**first, "narrow_range": flag(rng), "axis": axis}
    check_op("QuantizeAndDequantize", x, num_bits=bits, input_min=-1.0, input_max=2.0, **first)
    check_op("QuantizeAndDequantizeV3", x, low, high, bits, **later)
    later["range_given"] &= axis == -1  # TensorFlow's CPU refuses a given range per channel here
    for op in ("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"):
        check_op(op, x, low, high, num_bits=bits, round_mode=mode, **later)
    check_op("QuantizeAndDequantizeV4Grad", draw(rng, x.shape, dtype), x, low, high, axis=axis)


def test_round_trip_edges():
    check_op("QuantizeAndDequantizeV2", np.zeros(3, np.float32), 0.0, 0.0)
    check_op("QuantizeAndDequantizeV2", np.zeros(0, np.float32), 0.0, 0.0)
    check_op_fails("QuantizeAndDequantizeV2", [1.0], 1.0, 0.0, range_given=True)
    check_op_fails("QuantizeAndDequantizeV2", [1.0], [0.0], [1.0], axis=1)
    check_op_fails("QuantizeAndDequantizeV3", [1.0], 0.0, 1.0, 0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", QUANTISED)
def test_conversions(dtype, mode):
    rng = seeded(dtype, mode)
    for axis in (-1, -1, -1, 0, 1):
        x = with_ties(rng, (3, 8))
        bounds = ranges(rng, () if axis < 0 else x.shape[axis])
        attrs = {"T": dtype, "mode": mode, "narrow_range": flag(rng), "axis": axis}
        rounding = "HALF_TO_EVEN" if mode == "SCALED" and flag(rng) else "HALF_AWAY_FROM_ZERO"
        check_op_or_refusal("QuantizeV2", x, *bounds, round_mode=rounding, **attrs)
        edges = dtype != "qint32"  # TensorFlow flips the sign of the largest
        levels = draw(rng, x.shape, dtypes.to_numpy(dtype).name, -99, 99, edges)
        check_op_or_refusal("Dequantize", levels, *bounds, **attrs)
    check_op_fails("QuantizeV2", [1.0], 1.0, 0.0, T=dtype, mode=mode)
