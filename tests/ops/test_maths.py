import math
from dataclasses import replace

import numpy as np
import pytest

from framewalk.errors import LimitError, OpError
from framewalk.ops.facts import Fact
from framewalk.ops.registry import all_ops
from framewalk.ops.state.tensor_list import OptionalContent
from tests.ops.harness import run_op

NAN, INF = np.nan, np.inf


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        ("Div", ([-7, 7, -(2**31)], [2, -2, -1]), [-3, -3, -(2**31)]),
        ("FloorDiv", ([-7, 7], [2, -2]), [-4, -4]),
        ("FloorDiv", (1.0, 0.1), 10),
        ("Mod", ([-7, 7], [3, -3]), [-1, 1]),
        ("FloorMod", ([-7, 7], [3, -3]), [2, -2]),
        ("Round", ([0.5, 1.5, -2.5],), [0, 2, -2]),
        ("Sigmoid", ([-1000.0, 0.0, 1000.0],), [0, 0.5, 1]),
        ("LeftShift", (1, [-1, 40]), [1, -(2**31)]),
        ("PopulationCount", ([-1, 5],), [32, 2]),
        ("Xlogy", (0.0, NAN), 0),
        ("SqrtGrad", (0.0, 0.0), 0),
        ("Erf", (np.array([INF, -INF]),), [1, -1]),
        ("ClipByValue", ([NAN, 1, 5], 3.0, 2.0), [NAN, 3, 3]),
        ("Select", ([True, False], [[1, 2], [3, 4]], [[0, 0], [0, 0]]), [[1, 2], [0, 0]]),
        ("CompareAndBitpack", ([[2, 0, 0, 0, 0, 1, 2, 2]], 1), [[0b10000011]]),
        ("Mean", ([-3, -4], 0), -3),
        ("Mean", (np.int8([100, 100]), 0), 100),
        ("Sum", (np.ones(4096, np.float16), 0), 4096),
        ("Max", (np.zeros(0), 0), -INF),
        ("ArgMax", ([1, NAN, 3], 0), 2),
        ("CumulativeLogsumexp", ([0, NAN, 3], 0), [0, NAN, NAN]),
        ("SegmentProd", ([2, 3], [1, 3]), [1, 2, 1, 3]),
        ("UnsortedSegmentMax", ([5, 9], [1, -1], 2), [-(2**31), 5]),
        ("Range", (7, -4, -3), [7, 4, 1, -2]),
        ("Bincount", ([1, 1, 9], 3, np.zeros(0)), [0, 2, 0]),
    ],
)
def test_values(op, inputs, expected):
    np.testing.assert_array_equal(run_op(op, *inputs), expected)


def test_strings_keep_their_trailing_zeros():
    assert run_op("Add", b"a\0", b"\0").item() == b"a\0\0"
    assert run_op("Equal", [b"a\0", b"a"], b"a").tolist() == [False, True]


def test_cast_can_truncate():
    assert run_op("Cast", 1.9999, DstT="bfloat16") == 2
    assert run_op("Cast", 1.9999, DstT="bfloat16", Truncate=True) == 1.9921875


@pytest.mark.parametrize("axes", [[1, 2], [-2, 1], [0], [0, 2], [3], []])
@pytest.mark.parametrize("keep_dims", [False, True])
def test_large_means_agree_with_numpy(axes, keep_dims):
    x = np.random.default_rng(0).random((2, 20, 30, 8))
    mean = run_op("Mean", x, np.array(axes, np.int32), keep_dims=keep_dims)
    np.testing.assert_allclose(mean, x.mean(tuple(axes), keepdims=keep_dims), strict=True)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("FloorMod", ([1, 2], [1, 0]), "division by zero"),
        ("Pow", (2, -3), "negative power -3"),
        ("Mul", ([1, 2], [1, 2, 3]), r"\[2\] and \[3\] do not broadcast"),
        ("Sum", ([[1]], [0, -2]), "same axis twice"),
        ("SegmentSum", ([1, 2], [1, 0]), "0 follows 1"),
        ("SparseSegmentSum", ([1.0], [-1], [0]), "Index -1 is out of range"),
        ("Range", (0, 5, -1), "from 0 to 5 in steps of -1"),
        ("CompareAndBitpack", ([1, 2, 3], 1), "multiple of 8"),
    ],
)
def test_errors_name_the_cause(op, inputs, message):
    with pytest.raises(OpError, match=message):
        run_op(op, *inputs)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Range", (0.0, 1e12, 1.0)),
        ("Range", ([0.0], [1e12], [1.0])),
        ("SegmentSum", (np.ones(2000), np.full(2000, 2**40))),
        ("Bincount", ([1], 2**31 - 1, np.zeros(0))),
        ("AddV2", (np.ones((10**5, 1)), np.ones(10**5))),
    ],
)
def test_huge_results_are_refused(op, inputs):
    with pytest.raises(LimitError):
        run_op(op, *inputs)


def followed(op, *inputs, dtype="int32", **attrs):
    facts = [replace(Fact.of_elements(elements), dtype=dtype) for elements in inputs]
    result = all_ops()[op].rule(*facts, **attrs)
    return result.as_dims() if isinstance(result, Fact) else None


def test_integers_that_wrap_early_are_not_followed():
    assert followed("AddV2", [None, 200], [1, 100], dtype="uint8") is None
    assert followed("Prod", [None, 200], 0, dtype="uint8", keep_dims=False) is None


def test_a_sum_of_optionals_keeps_types_but_not_values():
    term = Fact((), content=OptionalContent((Fact.of(np.int32([1, 2])),)))
    (item,) = all_ops()["AddN"].rule([term, term]).content.values
    assert (item.shape, item.dtype, item.value) == ((2,), "int32", None)


def test_rules_follow_partly_known_sizes():
    assert followed("Mul", ["batch", 4], [1, 2]) == ("batch", 8)
    assert followed("Sub", ["batch", "batch", 4], ["batch", 1, 1]) == (0, None, 3)
    assert followed("Maximum", ["batch", "batch"], [0, 1]) == ("batch", None)
    assert followed("Prod", [1, "batch"], 0, keep_dims=False) == ("batch",)
    assert followed("Cast", ["batch", 2**40, 3], DstT="int32") == ("batch", None, 3)


@pytest.mark.parametrize("op", ["AddV2", "Sub", "Mul", "FloorDiv", "Maximum", "Minimum"])
@pytest.mark.parametrize(("n", "m"), [(0, 1), (1, 1), (5, 3)])
def test_followed_sizes_agree_with_runs(op, n, m):
    meanings = {"n": n, "m": m, None: -6}
    dims = [*meanings, -2, 0, 1, 3, math.isqrt(2**33)]
    pairs = [(a, b) for a in dims for b in dims if op != "FloorDiv" or meanings.get(b, b) != 0]
    columns = list(zip(*pairs, strict=True))
    results = run_op(op, *[np.int32([meanings.get(dim, dim) for dim in side]) for side in columns])
    for claimed, result in zip(followed(op, *columns), results, strict=True):
        assert claimed is None or meanings.get(claimed, claimed) == result
