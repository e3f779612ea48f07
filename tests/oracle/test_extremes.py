"""Extreme values, in tensors that reach both TensorFlow's vector code and its remainder."""

import ml_dtypes
import numpy as np
import pytest

from framewalk import dtypes
from tests.oracle.harness import TOLERANCES, draw, draw_extremes, run_both, seeded
from tests.oracle.kernel_dtypes import PLAIN, kernel_dtypes
from tests.oracle.test_maths_elementwise import BINARY, GRADIENTS, UNARY, valid_operand

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LENGTH = 2047
NUMBERS = [name for name in PLAIN if name != "string"]
# Beyond these sizes, Framewalk gives the true value and the node has a caveat.
DOMAINS = {
    "Erf": (0, 1e30),
    "Expint": (1e-30, 80),
    "Lgamma": (1e-37, np.inf),
    "Spence": (0, 1e30),
    **dict.fromkeys(["BesselK0", "BesselK0e", "BesselK1", "BesselK1e"], (1e-30, np.inf)),
    # These swing too fast for a large float32 to tell the phase.
    **dict.fromkeys(["BesselJ0", "BesselJ1", "BesselY0", "BesselY1"], (1e-30, 1e3)),
}


# For some extremes, TensorFlow's own remainder disagrees with its vectors, which Framewalk follows.
UNEVEN = {("Log", "bfloat16"), ("Pow", "float64")} | {("SigmoidGrad", it) for it in PLAIN}


def extremes_for(op, dtype, count):
    values = draw_extremes(seeded(op, dtype), (count, LENGTH), dtype)
    if (op, dtype) in UNEVEN:
        values[:, -7:] = draw(seeded(op), (count, 7), dtype)
    return values


def real_dtypes(op):
    return [it for it in kernel_dtypes(op) if it != "string" and not dtypes.is_complex(it)]


def check_elements(op, *inputs, floor=1e-5, **attrs):
    """Each element by itself, so that a huge one hides no other. NaN and infinity must match."""
    got, want = run_both(op, *inputs, **attrs)
    name = f"{op} of {inputs[0].dtype} {attrs}"
    assert (got.dtype, got.shape) == (want.dtype, want.shape), name
    if want.dtype.kind in "biu":
        np.testing.assert_array_equal(got, want, name)
        return
    tolerance = max(TOLERANCES.get(want.dtype.name, 1e-4), 1e-7)
    wide = complex if want.dtype.kind == "c" else float
    floor = floor and max(floor, tolerance)
    np.testing.assert_allclose(got.astype(wide), want.astype(wide), tolerance, floor, err_msg=name)


@pytest.mark.parametrize("op", UNARY.split())
def test_unary(op):
    for dtype in real_dtypes(op):
        (x,) = extremes_for(op, dtype, 1)
        if op in DOMAINS:
            least, most = DOMAINS[op]
            sizes = abs(x.astype(float))
            x = x[~((sizes < least) | (sizes > most))]
        check_elements(op, x)


@pytest.mark.parametrize("op", BINARY.split() + GRADIENTS.split())
def test_binary(op):
    for dtype in real_dtypes(op):
        x, y = extremes_for(op, dtype, 2)
        if x.dtype.kind == "i":  # the lowest integer over -1 would end the process
            y[(y == -1) & (x == np.iinfo(dtype).min)] = 1
        if op == "Atan2":  # its caveat is for subnormals
            x, y = (
                np.where(abs(it) < ml_dtypes.finfo(it.dtype).tiny, 0, it).astype(it.dtype)
                for it in (x, y)
            )
        check_elements(op, x, valid_operand(op, y))


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16"])
def test_what_underflows_is_zero_in_the_same_places(dtype):
    rng, tiny = seeded(dtype), float(ml_dtypes.finfo(dtypes.to_numpy(dtype)).tiny)
    x, y = draw_extremes(rng, (2, LENGTH), dtype)
    powers = draw(rng, LENGTH, dtype, np.log(tiny) - 20, np.log(tiny) + 5)
    for op, *inputs in ("Mul", x, y), ("RealDiv", x, y), ("Square", x), ("Exp", powers):
        got, want = run_both(op, *inputs)
        np.testing.assert_array_equal(got.astype(float) == 0, want.astype(float) == 0, op)


@pytest.mark.parametrize("source", NUMBERS)
def test_cast(source):
    for target in NUMBERS:
        may_saturate = dtypes.is_integer(target) and not dtypes.is_integer(source)
        for length in (15, LENGTH) if may_saturate else (LENGTH,):
            x = draw_extremes(seeded(source, target), length, source)
            check_elements("Cast", x, DstT=target, floor=0)


@pytest.mark.parametrize(
    "op", ["Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm", "ArgMax", "ArgMin"]
)
def test_reductions(op):
    """Of two terms, since with more the order decides what overflows."""
    for dtype in real_dtypes(op):
        x = draw_extremes(seeded(op, dtype), (2, LENGTH), dtype)
        check_elements(op, x, 0)
        check_elements(op, x.T.copy(), 1)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_long_totals_of_halves(dtype):
    rng = seeded(dtype)
    x, ids = draw(rng, (5001, 3), dtype, 0, 2), np.sort(draw(rng, 5001, "int32", 0, 2))
    for op in "Sum", "Mean", "EuclideanNorm":
        for scale in 1, 100:
            check_elements(op, (x[:, 0].astype(float) * scale).astype(x.dtype), 0)
    for reverse in False, True:
        check_elements("Cumsum", x, 0, reverse=reverse, exclusive=reverse)
        check_elements("Cumprod", x, 0, reverse=reverse)
    for op in "SegmentSum", "SegmentMean", "SegmentProd":
        check_elements(op, x, ids)
    for op in "UnsortedSegmentSum", "UnsortedSegmentProd":
        check_elements(op, x, rng.permutation(ids), 4)
    for op in "SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN":
        check_elements(op, x, ids, ids)
    for count in 3, 8, 9, 10, 21:
        got, want = run_both("AddN", list(draw(rng, (count, 99), dtype)))
        assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("op", ["Cumsum", "Cumprod", "SegmentMax", "SegmentMin", "SegmentSum"])
def test_scans_and_segments(op):
    for dtype in real_dtypes(op):
        x = draw_extremes(seeded(op, dtype), (3, LENGTH), dtype)
        check_elements(op, x, [0, 0, 2] if "Segment" in op else 0)


@pytest.mark.parametrize("mode", ["MIN_COMBINED", "MIN_FIRST", "SCALED"])
@pytest.mark.parametrize("dtype", ["quint8", "qint8"])
def test_quantising(dtype, mode):
    x = draw_extremes(seeded(dtype, mode), LENGTH, "float32")
    got, want = run_both("QuantizeV2", x, -3.0, 5.0, T=dtype, mode=mode)
    assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
def test_images(dtype):
    rng, shape = seeded(dtype), (1, 31, 37, 3)
    images = draw(rng, shape, dtype, 0, 255)
    images = np.where(rng.random(shape) < 0.02, draw(rng, shape, dtype, edges=True), images)
    for method in "Area", "Bilinear", "Bicubic", "NearestNeighbor":
        for size in [17, 20], [31, 37], [62, 50]:
            check_elements(f"Resize{method}", images, size, floor=1e-3)
    boxes = np.float32([[0, 0, 1, 1], [0.1, 0.2, 0.8, 1.1]])
    check_elements("CropAndResize", images, boxes, [0, 0], [21, 23], floor=1e-3)
    shear = np.float32([[1, 0.1, 0, 0.1, 1, 0, 0, 0]])
    for interpolation in "BILINEAR", "NEAREST":
        op = "ImageProjectiveTransformV3"
        check_elements(op, images, shear, [31, 33], 0.0, interpolation=interpolation)
