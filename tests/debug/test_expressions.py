"""An expression means what a person means, whatever the dtype."""

import operator
import random
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder, dtypes
from framewalk.limits import MAX_QUICK_ELEMENTS
from framewalk.session import Event, Session
from framewalk.session.jobs import InlineScheduler
from framewalk.session.watches import PENDING
from tests.internals import loaded, run_of


def holding(value):
    g = GraphBuilder()
    g.placeholder(dtypes.name_of(value.dtype), None, "x")
    return g.model().debug(["x"], {"x": value})


def result(expression, value):
    debugger = holding(value)
    debugger.resume()
    return debugger.evaluate(expression).tolist()


def words(*items):
    return np.array(items, object)


@pytest.mark.parametrize(
    ("condition", "value"),
    [
        ("max(abs(value)) > 1e6", np.float16([np.inf, 1])),
        ("value * 2 > 255", np.uint8([200])),
        ('value == "cat"', np.array(b"cat", object)),
        ("isnan(value) or isinf(value)", np.float32([1, np.inf])),
    ],
)
def test_a_condition_fires(condition, value):
    debugger = holding(value)
    debugger.add_breakpoint("x", condition=condition)
    debugger.resume()
    assert run_of(debugger).hit


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("mean(x)", np.ones(5000, ml_dtypes.bfloat16), 1),
        ("sum(x)", np.full(5000, 100, np.float16), 500_000),
        ("x < 10**-3", np.float32([0, 1]), [True, False]),
        ("x ** -1", np.int32([4]), [0.25]),
        ("abs(x) + -x", np.int8([-128]), [256]),
        ("x - 1", np.uint64([0]), [-1]),
        ("x * 4", np.int64([2**62]), [2.0**64]),
        ("x + 1", np.int64([2**62]), [2**62 + 1]),
        ("x + x", np.array([True]), [2]),
        ("x * x > 1e60", np.float32([3e38]), [True]),
        ("x * x > 0", np.float32([1e-30]), [True]),
        ("norm(x)", np.float32([3 * 2.0**100, 4 * 2.0**100]), 5 * 2.0**100),
        ("x == 0.1", np.float32([0.1]), [True]),
        ("max(x) == 0.1", np.float16([0.1]), True),
        ("x * 2 == 0.2", np.float32([0.1]), [True]),
        ("x < 2049", np.float16([2048]), [True]),
        ("x < 1e39", np.float32([3e38, np.inf]), [True, False]),
        ("x > -1", np.uint8([0]), [True]),
        ("0 < x < 1", np.float32([-1, 0.5, 2]), [False, True, False]),
        ("x > 0 and x < 1", np.float32([-1, 0.5, 2]), [False, True, False]),
        ("not x", np.int32([0, 3]), [True, False]),
        ("iteration > 0 and absent > 1", np.int32(0), False),
        ("x in (1, 3)", np.int32([1, 2]), [True, False]),
        ("2 not in x", np.int32([1, 2]), False),
        ("max(x, 0.0)", np.float32([-1, 2]), [0, 2]),
        ("x.shape == (2, 1)", np.int32([1, 2]), False),
        ("x[x > 1]", np.int32([1, 2]), [2]),
        ("x[[1, 1], :]", np.int32([[1], [2]]), [[2], [2]]),
        ('x != "é"', words("é".encode(), b"e"), [False, True]),
        ('x in ["a", "b"]', words(b"b", b"c"), [True, False]),
        ('"at" in x[0] and len(x[0]) == 3', words(b"cat"), True),
    ],
)
def test_a_value(expression, value, expected):
    assert result(expression, value) == expected


@pytest.mark.parametrize(
    ("expression", "value", "message"),
    [
        ('x == "1"', np.int32(1), "text and numbers"),
        ("x == 1", words(b"1"), "text and numbers"),
        ("x is 1", np.int32(1), "not allowed"),
        ("max(abs(x - x.T))", np.zeros((10**6, 1), np.float32), "would take"),
        ("x.T[x[:, 0]]", np.zeros((10**6, 1), np.int32), "would take"),
    ],
)
def test_a_refusal(expression, value, message):
    with pytest.raises(FramewalkError, match=message):
        result(expression, value)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "uint16", "int32", "uint32", "float16"])
def test_arithmetic_is_that_of_fractions(dtype):
    rng, held = random.Random(dtype), dtypes.to_numpy(dtype)
    limits = (np.finfo if held.kind == "f" else np.iinfo)(held)
    operators = {"+": operator.add, "-": operator.sub, "*": operator.mul}
    for _ in range(20):
        x = np.array([rng.randint(int(limits.min), int(limits.max)) for _ in "ab"], held)
        sign, typed = rng.choice([*operators]), rng.randint(-300, 300)
        exact = operators[sign](*map(Fraction, x.tolist())) * typed
        assert result(f"(x[0] {sign} x[1]) * {typed}", x) == pytest.approx(exact, rel=1e-6)


class Patient(InlineScheduler):
    def submit(self, job):
        self.jobs.append(job)


def test_a_watch_on_a_large_tensor_is_left_to_a_job():
    debugger = holding(np.ones(MAX_QUICK_ELEMENTS + 1, np.float32))
    debugger.resume()
    scheduler, heard, now = Patient(), [], run_of(debugger).now
    session = Session(loaded(GraphBuilder().model()), scheduler=scheduler)
    session.events.listener = heard.append
    assert session.watches.value("x[0] + 1", now) == 2
    assert [session.watches.value("max(x + 1)", now) for _ in "ab"] == [PENDING] * 2
    (job,) = scheduler.jobs
    job.perform()
    job.deliver()
    assert heard == [Event.WATCH_VALUE] and session.watches.value("max(x + 1)", now) == 2
