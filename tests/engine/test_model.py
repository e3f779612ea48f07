"""Feeds, results and variables, as a caller of `Model.run` sees them."""

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from tests.graphs import from_text

VARIABLE = """
    v = VariableV2() dtype=float32 shape=()
    one = Const() dtype=float32 value=1
    ten = Const() dtype=float32 value=10
    start = Assign(v, one) T=float32
    read = Identity(v) T=float32
    bump = AssignAdd(v, ten) T=float32
    twice = AddV2(read, read, ^bump) T=float32
"""


def echo(dtype, shape=None):
    g = GraphBuilder()
    g.placeholder(dtype, shape, name="x").named("out")
    return g.model()


def test_an_assignment_shows_through_an_earlier_read_of_a_ref():
    model = from_text(VARIABLE)
    model.run([], targets=["start"])
    assert model.run(["read", "twice"]) == [11, 22]


def test_variables_last_from_run_to_run_until_reset():
    model = from_text(VARIABLE)
    model.run([], targets=["start"])
    assert [model.run(["bump"])[0] for _ in range(2)] == [11, 21]
    model.reset()
    with pytest.raises(FramewalkError, match="read: Variable v has no value"):
        model.run(["read"])


def test_a_debugger_starts_from_the_variables_and_leaves_them_alone():
    model = from_text(VARIABLE)
    model.run([], targets=["start"])
    debugger = model.debug(["twice"])
    debugger.resume()
    assert debugger.value("twice") == 22
    assert [entry.value for entry in debugger.history("read")] == [1]
    assert model.run(["read"]) == [1]


def test_changing_a_result_or_a_feed_changes_nothing_else():
    model = from_text("c = Const() dtype=int32 value=[1,2]\nx = Placeholder() dtype=int32")
    model.run(["c"])[0][:] = 0
    assert model.run(["c"])[0].tolist() == [1, 2]
    fed = np.array([5, 6], np.int32)
    debugger = model.debug(["x"], {"x": fed})
    fed[:] = 0
    debugger.resume()
    assert debugger.value("x").tolist() == [5, 6]


def test_strings_keep_their_trailing_zeros():
    (result,) = echo("string").run(["out"], {"x": [b"a\0", "é"]})
    assert result.dtype == object
    assert result.tolist() == [b"a\0", "é".encode()]


@pytest.mark.parametrize(
    ("dtype", "shape", "value", "words"),
    [
        ("int32", None, 3.5, "3.5 does not fit"),
        ("uint8", None, [1, 300], "300 does not fit"),
        ("bool", None, 2, "2 does not fit"),
        ("float32", None, "three", "Give numbers"),
        ("float32", None, 1j, "complex"),
        ("float32", None, [[1], [2, 3]], "not a float32 tensor"),
        ("string", None, 3, "Give bytes"),
        ("float32", [None, 2], [1, 2], r"needs shape \[\?,2\], but was given \[2\]"),
    ],
)
def test_a_feed_that_does_not_fit_is_refused(dtype, shape, value, words):
    with pytest.raises(FramewalkError, match=words) as caught:
        echo(dtype, shape).run(["out"], {"x": value})
    assert caught.value.node == "x"


def test_a_wrong_name_gets_a_suggestion():
    with pytest.raises(FramewalkError, match="Did you mean twice"):
        from_text(VARIABLE).run(["twine"])


def test_random_ops_draw_anew_in_each_run_and_iteration_but_alike_in_a_debugger():
    g = GraphBuilder()
    g.while_loop(
        lambda i, _: i < 3,
        lambda i, _: (i + 1, g.op("RandomUniform", [2], dtype="float32", name="draw")),
        (0, np.zeros(2, np.float32)),
    )[1].named("last")
    model = g.model()
    debugger = model.debug(["last"])
    debugger.resume()
    assert len({entry.value.tobytes() for entry in debugger.history("draw")}) == 3
    first, second = (model.run(["last"])[0] for _ in range(2))
    assert first.tolist() == debugger.value("last").tolist() != second.tolist()
