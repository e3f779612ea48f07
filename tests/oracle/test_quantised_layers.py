"""The eight-bit kernels, which must give TensorFlow's very levels."""

import numpy as np
import pytest

from tests.oracle.harness import check_op, check_op_fails, seeded

RANGES = [(-1.0, 1.0), (0.0, 6.0), (-3.7, 0.21), (-120.0, 900.0), (0.5, 2.0)]
CASES = pytest.mark.parametrize("case", range(len(RANGES)))
WIDENING = {"T1": "quint8", "T2": "quint8"}
NARROWING = {"Tinput": "qint32", "out_type": "quint8"}
HELD = {"quint8": np.uint8, "qint8": np.int8, "qint32": np.int32}


def levels(*shape, dtype="quint8"):
    limits = np.iinfo(HELD[dtype])
    return seeded(shape).integers(limits.min, limits.max, shape, HELD[dtype], endpoint=True)


def two_ranges(case):
    return *RANGES[case], *RANGES[case - 1]


@CASES
@pytest.mark.parametrize("op", ["QuantizedAdd", "QuantizedMul"])
def test_elementwise(op, case):
    for left, right in [((40,), (40,)), ((9, 5), (5,)), ((), (30,)), ((30,), (1,)), ((), ())]:
        check_op(op, levels(*left), levels(*right), *two_ranges(case), **WIDENING)
    check_op_fails(op, levels(2), levels(3), *two_ranges(case), **WIDENING)
    check_op_fails(op, levels(2), levels(2), 1.0, 1.0, 0.0, 1.0, **WIDENING)


@CASES
def test_products(case):
    for flip_a, flip_b in [(False, False), (True, False), (False, True)]:
        a, b = levels(3, 300), levels(300, 4)
        a, b = a.T if flip_a else a, b.T if flip_b else b
        flips = {"transpose_a": flip_a, "transpose_b": flip_b}
        check_op("QuantizedMatMul", a, b, *two_ranges(case), **flips, **WIDENING)
    for padding, stride in [("SAME", 1), ("SAME", 2), ("VALID", 2)]:
        attrs = {"strides": [1, stride, stride, 1], "padding": padding}
        attrs |= {"Tinput": "quint8", "Tfilter": "quint8"}
        x, weights = levels(2, 6, 5, 3), levels(3, 2, 3, 4)
        check_op("QuantizedConv2D", x, weights, *two_ranges(case), **attrs)


@CASES
@pytest.mark.parametrize("dtype", ["quint8", "qint8"])
def test_bias_and_pools(dtype, case):
    x, bias = levels(2, 5, 6, 3, dtype=dtype), levels(3, dtype=dtype)
    check_op("QuantizedBiasAdd", x, bias, *two_ranges(case), T1=dtype, T2=dtype, out_type="qint32")
    window = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1], "T": dtype}
    for op in ("QuantizedMaxPool", "QuantizedAvgPool"):
        check_op(op, x, *RANGES[case], padding="SAME" if case % 2 else "VALID", **window)
    check_op_fails("QuantizedMaxPool", x, [0.0, 1.0], 1.0, padding="SAME", **window)


@CASES
def test_back_to_eight_bits(case):
    for x in (levels(200, dtype="qint32"), levels(200, dtype="qint32") >> 12):
        check_op("RequantizationRange", x, *RANGES[case], Tinput="qint32")
        check_op("QuantizeDownAndShrinkRange", x, *RANGES[case], **NARROWING)
        for wanted in [(-0.3, 0.8), (0.0, 0.0), (-100.0, 7.0)]:
            check_op("Requantize", x, *RANGES[case], *wanted, **NARROWING)
    check_op_fails("Requantize", x, *RANGES[case], 1.0, 2.0, **NARROWING)


@CASES
@pytest.mark.parametrize("dtype", ["quint8", "qint32"])
def test_activations_and_shapes(dtype, case):
    x = levels(2, 3, 4, 2, dtype=dtype)
    for op in ("QuantizedRelu", "QuantizedRelu6"):
        check_op(op, x, *RANGES[case], Tinput=dtype, out_type=dtype)
    check_op("QuantizedReshape", x, [4, -1], *RANGES[case], T=dtype)
    lows, highs = two_ranges(case)[::2], two_ranges(case)[1::2]
    check_op("QuantizedConcat", 1, [x, x[:, :2]], lows, highs, T=dtype)
    way = {"align_corners": case == 1, "half_pixel_centers": case == 2}
    check_op("QuantizedResizeBilinear", x, [7, 3 + 2 * case], *RANGES[case], T=dtype, **way)
    check_op("QuantizedResizeBilinear", np.float32(x), [2, 5], *RANGES[case], **way)


@CASES
def test_normalisation(case):
    x = levels(2, 3, 4, 5)
    statistics = [item for it in range(4) for item in (levels(20)[it::4], 0.0, 1.0 + it)]
    attrs = {"variance_epsilon": 0.01, "scale_after_normalization": case % 2 == 0}
    attrs |= {"Tinput": "quint8", "out_type": "qint32"}
    check_op("QuantizedBatchNormWithGlobalNormalization", x, *RANGES[case], *statistics, **attrs)
    given = {"output_range_given": case % 2 == 0, "given_y_min": -1.0, "given_y_max": 1.5}
    check_op("QuantizedInstanceNorm", x, *RANGES[case], T="quint8", **given)
