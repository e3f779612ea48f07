import itertools

import numpy as np
import pytest

from framewalk import dtypes
from tests.oracle.harness import check_op, check_op_fails, draw, seeded
from tests.oracle.kernel_dtypes import PLAIN, kernel_dtypes

UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Conj Cos Cosh Exp Expm1 Floor Inv Invert
IsFinite IsInf IsNan Log Log1p Neg PopulationCount Reciprocal Rint Round Rsqrt Sigmoid Sign Sin
Sinh Sqrt Square Tan Tanh BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0
BesselK0e BesselK1 BesselK1e BesselY0 BesselY1 Dawsn Digamma Erf Erfc Erfinv Expint FresnelCos
FresnelSin Lgamma Ndtri Spence"""
BINARY = """Add AddV2 Sub Mul Maximum Minimum Atan2 NextAfter SquaredDifference DivNoNan MulNoNan
Xdivy Xlogy Xlog1py Pow BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift Greater GreaterEqual
Less LessEqual Equal NotEqual Div RealDiv TruncateDiv FloorDiv Mod TruncateMod FloorMod"""
GRADIENTS = "SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad InvGrad"
SHAPE_PAIRS = [((), ()), ((2, 1, 3), (4, 1)), ((0, 3), (1,)), ((), (5,))]
FLOAT_EDGES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 2.5, -1.5, 3]
# TensorFlow's approximations give NaN at these points, where Framewalk gives the limit.
LIMITS = {"Erf": [np.inf, -np.inf], "Expint": [np.inf], "BesselY1": [0.0]}


def edges(dtype):
    if dtypes.is_integer(dtype):
        info = np.iinfo(dtype)
        return np.array(
            [info.min, info.max, 0, 1, 2, 7, max(info.min, -1), max(info.min, -7)], dtype
        )
    if dtypes.is_float(dtype):
        return np.array(FLOAT_EDGES).astype(dtypes.to_numpy(dtype))
    return draw(seeded(dtype), (4,), dtype)


@pytest.mark.parametrize("op", UNARY.split())
def test_unary(op):
    rng = seeded(op)
    for dtype in kernel_dtypes(op):
        x = np.concatenate([edges(dtype), draw(rng, (30,), dtype)])
        check_op(op, x[~np.isin(x, LIMITS.get(op, []))], tolerance=1e-7)
    check_op(op, draw(rng, (), dtype), tolerance=1e-7)
    check_op(op, draw(rng, (0, 2), dtype))


def valid_operand(op, y):
    if y.dtype.kind in "iu" and ("Div" in op or "Mod" in op):
        return np.where(y == 0, np.ones_like(y), y)
    return np.asarray(y % 9) if y.dtype.kind == "i" and op == "Pow" else y


@pytest.mark.parametrize("op", BINARY.split())
def test_binary(op):
    rng = seeded(op)
    for dtype in kernel_dtypes(op):
        values = np.concatenate([edges(dtype), draw(rng, (5,), dtype)])
        check_op(op, values[:, None], valid_operand(op, values))
    dtype = kernel_dtypes(op)[0]
    for left, right in SHAPE_PAIRS:
        check_op(op, draw(rng, left, dtype), valid_operand(op, draw(rng, right, dtype)))
    check_op_fails(op, draw(rng, (2,), dtype), draw(rng, (3,), dtype))


@pytest.mark.parametrize("op", ["Div", "TruncateDiv", "FloorDiv", "Mod", "TruncateMod", "FloorMod"])
def test_integer_division_by_zero(op):
    check_op_fails(op, [1, 2], [1, 0])
    check_op(op, np.zeros(0, np.int32), 0)


def test_negative_integer_power():
    check_op_fails("Pow", [2, 2], [1, -1])


def test_logical():
    check_op("LogicalNot", [True, False])
    for op in ("LogicalAnd", "LogicalOr"):
        check_op(op, [[True], [False]], [True, False])


@pytest.mark.parametrize("op", GRADIENTS.split())
def test_gradients(op):
    rng = seeded(op)
    for dtype in kernel_dtypes(op):
        check_op(op, draw(rng, (3, 4), dtype), draw(rng, (3, 4), dtype))
    check_op(op, edges("float32").repeat(14), np.tile(edges("float32"), 14))
    check_op_fails(op, [1.0, 2.0], [1.0])


@pytest.mark.parametrize("op", ["Igamma", "Igammac", "IgammaGradA", "RandomGammaGrad", "Zeta"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_special_of_two(op, dtype):
    rng = seeded(op)
    check_op(
        op, draw(rng, (9, 1), dtype, 0.05, 12), draw(rng, (9,), dtype, 0.05, 20), tolerance=1e-7
    )
    finite = edges(dtype)[3:]
    check_op(op, finite[:, None], finite, tolerance=1e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_polygamma_and_betainc(dtype):
    rng = seeded(dtype)
    check_op("Polygamma", np.array([[0], [1], [2], [5], [1.5], [-1]], dtype), edges(dtype)[3:])
    a, b, x = draw(rng, (3, 20), dtype, 0.01, 1)
    check_op("Betainc", 9 * a, 5 * b, x)
    check_op("Betainc", a[0], b, x[0])
    check_op("Betainc", *np.array(np.meshgrid(*[[-1, 0, 0.5, 1, 2]] * 3), dtype))
    check_op_fails("Betainc", a, b[:1], x)


@pytest.mark.parametrize(("whole", "part"), [("complex64", "float32"), ("complex128", "float64")])
def test_complex(whole, part):
    for op in ("Real", "Imag", "Angle", "ComplexAbs"):
        check_op(op, draw(seeded(op), (3, 2), whole), Tout=part)
    check_op("Complex", edges(part)[:, None], edges(part), Tout=whole)


@pytest.mark.parametrize("source", [name for name in PLAIN if name != "string"])
def test_cast(source):
    rng = seeded(source)
    for target in PLAIN:
        if target != "string":
            # test_extremes.py has the floats that are outside an integer's range.
            lowest = 0 if target.startswith("u") else -100
            with_edges = dtypes.is_integer(source) or not dtypes.is_integer(target)
            check_op("Cast", draw(rng, (20,), source, lowest, 100, with_edges), DstT=target)
    check_op_fails("Cast", draw(rng, (2,), source), DstT="string")


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("float32", "bfloat16"),
        ("float32", "float16"),
        ("float64", "float32"),
        ("float64", "float16"),
        ("float64", "bfloat16"),
        ("complex128", "complex64"),
        ("float32", "float64"),
        ("float32", "float8_e5m2"),
    ],
)
@pytest.mark.parametrize("truncate", [False, True])
def test_cast_rounds_exactly(source, target, truncate):
    x = draw(seeded(source), (50,), source)
    (got,), (want,) = check_op("Cast", x, DstT=target, Truncate=truncate, values=False)
    assert got.tobytes() == want.tobytes()


@pytest.mark.parametrize("op", ["Equal", "NotEqual"])
def test_equal_of_incompatible_shapes(op):
    for left, right in [*SHAPE_PAIRS, ((2,), (3,)), ((2, 3), (2, 2))]:
        x, y = np.ones(left, np.int32), np.ones(right, np.int32)
        check_op(op, x, y, incompatible_shape_error=False)


def test_approximate_equal():
    check_op("ApproximateEqual", [1.0, 1.0, np.nan, 1.0], [1.000001, 1.1, np.nan, 1.0])
    check_op("ApproximateEqual", [0.0, 0.0, 0.0], [0.9e-5, 1e-5, 1.1e-5])
    check_op_fails("ApproximateEqual", [1.0, 2.0], [1.0])


@pytest.mark.parametrize("dtype", ["float32", "int64", "string", "bool", "bfloat16"])
def test_select(dtype):
    rng = seeded(dtype)
    for mask, shape in [((), ()), ((), (2, 3)), ((3,), (3, 3)), ((2, 3), (2, 3)), ((0,), (0, 2))]:
        check_op(
            "Select", draw(rng, mask, "bool"), draw(rng, shape, dtype), draw(rng, shape, dtype)
        )
    for mask, (left, right) in itertools.product([(), (2, 1, 1)], SHAPE_PAIRS):
        check_op(
            "SelectV2", draw(rng, mask, "bool"), draw(rng, left, dtype), draw(rng, right, dtype)
        )
    x = draw(rng, (2, 3), dtype)
    check_op_fails("Select", [True, False, True], x, x)
    check_op_fails("Select", True, x, x[:1])
    check_op_fails("SelectV2", [True, False], x, x)


def test_clip_by_value():
    rng = seeded("clip")
    for dtype in ("float32", "float16", "int32", "uint8"):
        for low, high in itertools.product([(), (9,)], repeat=2):
            x = draw(rng, (9,), dtype, edges=True)
            check_op("ClipByValue", x, draw(rng, low, dtype), draw(rng, high, dtype))
    check_op_fails("ClipByValue", [1, 2, 3], [1], 2)


def test_sums_of_many():
    rng = seeded("AddN")
    for dtype, count in zip(kernel_dtypes("AddN"), itertools.cycle([1, 2, 5])):
        check_op("AddN", [draw(rng, (2, 3), dtype, edges=True) for _ in range(count)])
    check_op("AccumulateNV2", [draw(rng, (2, 3)) for _ in range(3)], shape=(2, 3))
    check_op_fails("AddN", [[1, 2], [1]])


def test_cross():
    rng = seeded("Cross")
    for dtype, shape in zip(kernel_dtypes("Cross"), itertools.cycle([(3,), (2, 4, 3), (0, 3)])):
        check_op("Cross", draw(rng, shape, dtype), draw(rng, shape, dtype))
    check_op_fails("Cross", [1, 2], [3, 4])
