"""The public objects, used as the manual says."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError, GraphBuilder

MANUAL = (Path(__file__).parents[2] / "docs" / "library.md").read_text(encoding="utf-8")


def falling(step=1.0):
    """The square root of x, x - step, x - 2 step, and so on."""
    g = GraphBuilder()
    x = g.placeholder("float32", [], name="x")

    def body(i, x, total):
        root = g.op("Sqrt", x, name="root")
        return i + 1, g.op("Sub", x, step, name="less"), total + root

    g.while_loop(lambda i, *_: i < 5, body, (0, x, 0.0), name="loop")[2].named("out")
    return g.model()


def test_results_come_once_the_run_has_finished():
    debugger = falling().debug(["out"], {"x": 9})
    with pytest.raises(FramewalkError, match="not finished"):
        debugger.results()
    debugger.resume()
    debugger.seek(3)
    assert debugger.results() == falling().run(["out"], {"x": 9})


def test_results_raise_the_fault():
    debugger = falling().debug(["out"])
    debugger.resume()
    with pytest.raises(FramewalkError) as caught:
        debugger.results()
    assert caught.value.node == debugger.explain("fault")[0].node == "x"


@pytest.mark.parametrize(
    ("choice", "iteration"),
    [
        ({"node": "root"}, 0),
        ({"node": "loop/root:0", "condition": "iteration == 1"}, 1),
        ({"op": "Sqrt", "condition": "value == 0"}, 2),
        ({"nan": True}, 3),
    ],
)
def test_a_breakpoint_stops_the_run_until_it_is_removed(choice, iteration):
    debugger = falling().debug(["out"], {"x": 2})
    point = debugger.add_breakpoint(**choice)
    debugger.resume()
    assert (debugger.node, debugger.evaluate("iteration")) == ("loop/root", iteration)
    debugger.remove_breakpoint(point)
    debugger.resume()
    assert debugger.at_end


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        ({}, "one of"),
        ({"node": "root", "nan": True}, "one of"),
        ({"node": "rot"}, "no node named"),
        ({"op": "Sqr"}, "Did you mean Sqrt"),
        ({"node": "root", "condition": "1 +"}, "Cannot read"),
    ],
)
def test_a_breakpoint_that_could_never_hit_is_refused(choice, words):
    with pytest.raises(FramewalkError, match=words):
        falling().debug(["out"], {"x": 2}).add_breakpoint(**choice)


def test_an_explanation_ends_at_the_cause_and_a_what_if_cures_it():
    debugger = falling().debug(["out"], {"x": 3.5})
    debugger.resume()
    cause = debugger.explain("nan")[-1]
    assert cause == debugger.explain("nan", "out")[-1]
    debugger.seek(cause.position)
    assert (cause.node, debugger.evaluate("iteration")) == ("loop/root", 4)
    cured = debugger.what_if("root", 0)
    cured.resume()
    assert cured.results()[0] == pytest.approx(np.sqrt([3.5, 2.5, 1.5, 0.5]).sum())
    with pytest.raises(FramewalkError, match="not a question"):
        debugger.explain("why")


def test_a_pause_that_comes_early_holds_the_next_move_only():
    debugger = falling().debug(["out"], {"x": 9})
    debugger.pause()
    debugger.resume()
    assert debugger.position == 0
    debugger.resume()
    assert debugger.at_end


def test_a_variables_value_is_its_array():
    g = GraphBuilder()
    g.variable([1, 2], name="total").assign_add([1, 1]).named("out")
    debugger = g.debug(["out"])
    debugger.resume()
    assert debugger.value("total").tolist() == [2, 3]


def test_diff_compares_values_only_when_fed():
    same = framewalk.diff(falling(), falling(), {"x": 9})
    assert (same.changes, same.values_differ, same.suspects) == ([], False, [])
    unfed, fed = (framewalk.diff(falling(), falling(0.5), feeds) for feeds in (None, {"x": 9}))
    assert [change.kind for change in unfed.changes] == ["weights"]
    assert (unfed.values_differ, fed.values_differ, fed.suspects[0]) == (None, True, "loop/less")
    with pytest.raises(FramewalkError, match=r"need values: x \(float32"):
        framewalk.diff(falling(), falling(), {})


def test_all_that_is_public_is_documented_and_shows_itself():
    model = falling()
    debugger = model.debug(["out"], {"x": 9})
    debugger.resume()
    for thing in (model, debugger, debugger.history("root")[0], framewalk.diff(model, model)):
        assert inspect.getdoc(thing) and " at 0x" not in repr(thing)
        for name in (name for name in dir(thing) if not name.startswith("_")):
            assert inspect.getdoc(getattr(type(thing), name)), name
            assert re.search(rf"[`.]{name}\b", MANUAL), name
