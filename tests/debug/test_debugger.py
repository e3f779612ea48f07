"""Moving through a run, and what is on show at each position."""

import threading

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from framewalk.cancellation import CancellationToken
from framewalk.debug import runner
from framewalk.debug.breakpoints import Breakpoint
from framewalk.debug.expressions import evaluate
from framewalk.debug.logs import SlotState
from tests.graphs import CALLING, COUNTING, from_text
from tests.internals import run_of

DIALECTS = pytest.mark.parametrize(
    ("text", "result", "frame"), [(COUNTING, "exit", "loop"), (CALLING, "while", "while")]
)


def counting(text=COUNTING, result="exit", n=4, breakpoints=()):
    debugger = run_of(from_text(text).debug([result], {"n": n}))
    debugger.breakpoints = list(breakpoints)
    return debugger


def place(debugger):
    return debugger.now.step.path.rpartition("/")[2], debugger.now.iteration.frames


def squares(breakpoints=()):
    g = GraphBuilder()
    source = g.tensor_array("float32", 3, name="source").unstack([1.0, 2.0, 3.0])
    _, filled = g.while_loop(
        lambda i, _: i < 3,
        lambda i, out: (i + 1, out.write(i, g.op("Square", source.read(i), name="square"))),
        (0, g.tensor_array("float32", 3, name="squares")),
    )
    filled.stack().named("out")
    debugger = run_of(g.model().debug(["out"]))
    debugger.breakpoints = list(breakpoints)
    return debugger


@DIALECTS
def test_history_lists_live_values_with_their_frames(text, result, frame):
    debugger = counting(text, result)
    debugger.resume()
    history = debugger.now.history("add")
    assert [(it.value, it.frames) for it in history] == [(i + 1, ((frame, i),)) for i in range(4)]
    assert debugger.now.value("add") == 4
    debugger.seek(history[1].position)
    assert debugger.now.value("add") == 2
    debugger.step_back()
    assert debugger.now.value("add") == 1
    assert len(debugger.now.history("add")) == 1


def test_the_ends_of_a_run_hold():
    debugger = counting()
    debugger.step_back()
    assert debugger.position == 0
    with pytest.raises(FramewalkError, match="no value"):
        debugger.now.value("add")
    debugger.seek(10**9)
    end = debugger.position
    debugger.step()
    assert debugger.at_end
    assert debugger.position == end


@DIALECTS
def test_iterations_and_frames_are_stepped_alike_in_both_dialects(text, result, frame):
    debugger = counting(text, result)
    debugger.run_to("add")
    debugger.go_to_iteration(2)
    assert place(debugger) == ("add", ((frame, 2),))
    debugger.next_iteration()
    assert debugger.now.value("add") == 4
    debugger.previous_iteration()
    debugger.previous_iteration()
    assert place(debugger) == ("add", ((frame, 1),))
    debugger.step_out()
    assert place(debugger) == (result, ())


@DIALECTS
def test_step_over_passes_a_loop_unless_a_breakpoint_is_in_it(text, result, frame):
    debugger = counting(text, result)
    while not debugger.at_end:
        debugger.step_over()
        assert debugger.now.iteration.frames == ()
    debugger.seek(0)
    debugger.breakpoints = [Breakpoint("op", "AddV2")]
    while not debugger.hit:
        debugger.step_over()
    assert place(debugger) == ("add", ((frame, 0),))


@pytest.mark.parametrize(
    ("point", "stops"),
    [
        (Breakpoint("node", "add"), [("add", i) for i in range(4)]),
        (Breakpoint("node", "add", enabled=False), []),
        (Breakpoint("node", "add", condition="iteration == 2"), [("add", 2)]),
        (Breakpoint("op", "AddV2", condition="max(abs(value)) > 3"), [("add", 3)]),
        (Breakpoint("enter", "loop"), [("merge", 0)]),
        (Breakpoint("exit", "loop"), [("exit", None)]),
        (Breakpoint("iteration", "loop", 3), [("merge", 3)]),
    ],
)
def test_breakpoints_hit_forwards_and_backwards(point, stops):
    debugger = counting(breakpoints=[point])
    positions = []
    while not debugger.at_end:
        debugger.resume()
        if debugger.hit:
            node, frames = place(debugger)
            assert (node, frames[0][1] if frames else None) == stops[len(positions)]
            positions.append(debugger.position)
    assert len(positions) == len(stops)
    for position in reversed([0, *(it for it in positions if it < debugger.position)]):
        debugger.resume_back()
        assert debugger.position == position


def test_an_array_fills_and_empties_with_the_position():
    debugger = squares([Breakpoint("write", "squares", 1)])
    debugger.resume()
    assert debugger.now.array("squares") == [1, 4, None]
    assert debugger.now.array("source") == [1, 2, 3]
    source = next(log for log in debugger.now.containers() if log.name == "source")
    assert list(source.states(debugger.position)) == [
        SlotState.CLEARED,
        SlotState.CLEARED,
        SlotState.WRITTEN,
    ]
    debugger.step_back()
    assert debugger.now.array("squares") == [1, None, None]


def test_a_list_is_followed_through_its_versions_but_not_into_a_fork():
    g = GraphBuilder()
    empty = g.op("TensorListReserve", -1, 2, element_dtype="int32", name="list")
    first = g.op("TensorListSetItem", empty, 0, 7, name="first")
    both = g.op("TensorListSetItem", first, 1, 8, name="both")
    fork = g.op("TensorListSetItem", first, 1, 9, name="fork")
    stacks = [g.op("TensorListStack", it, -1, element_dtype="int32").name for it in (both, fork)]
    debugger = run_of(g.model().debug(stacks))
    debugger.resume()
    assert [debugger.now.array(name) for name in ("list", "first", "fork")] == [
        [7, 8],
        [7, None],
        [7, 9],
    ]


def test_a_fault_stops_on_its_node_with_the_inputs_on_show():
    debugger = counting(COUNTING.replace("AddV2(i, one)", "FloorDiv(one, i)"))
    debugger.resume()
    assert debugger.fault.node == debugger.now.step.path == "add"
    assert [source.value for source in debugger.now.step.inputs()] == [1, 0]
    debugger.step_back()
    assert debugger.fault is None


def test_an_endless_loop_can_be_paused_and_meets_the_limit(monkeypatch):
    debugger = counting(COUNTING.replace("value=1", "value=0"))
    token = CancellationToken()
    worker = threading.Thread(target=token.run, args=[debugger.resume])
    worker.start()
    while len(debugger.recording) < 1000:
        worker.join(0.001)
    token.cancel()
    worker.join()
    assert not debugger.at_end
    monkeypatch.setattr(runner, "MAX_RECORDED_STEPS", debugger.position + 10)
    with pytest.raises(FramewalkError, match="limit"):
        debugger.resume()
    assert debugger.now.value("add") == 0


@DIALECTS
def test_what_if_runs_on_from_a_changed_value_and_keeps_the_original(text, result, frame):
    original = counting(text, result, n=10)
    original.run_to("add")
    original.go_to_iteration(2)
    changed = original.what_if("add", 8)
    assert changed.position == original.position
    changed.resume()
    original.resume()
    assert [it.value for it in changed.now.history("add")] == [1, 2, 8, 9, 10]
    assert len(original.now.history("add")) == 10


def test_a_nan_breakpoint_stops_where_it_is_made_and_only_there():
    g = GraphBuilder()
    x = g.placeholder("float32", [2], name="x") + np.float32([0, -np.inf])
    (g.op("Sqrt", x, name="root") + 1).named("out")
    debugger = run_of(g.model().debug(["out"], {"x": [1, 1]}))
    debugger.breakpoints = [Breakpoint("nan")]
    debugger.resume()
    assert debugger.now.step.path == "root"
    debugger.resume()
    assert debugger.at_end and not debugger.hit


def test_expressions_see_tensors_and_nothing_else():
    debugger = squares()
    debugger.resume()
    assert evaluate('sum(t("out:0")[1:]) + out.shape[0] + square', debugger.now) == 25
    for text in ("out.__class__", "open('x')", "[x for x in out]", "out.fill(0)", "'a' * 9", "1 +"):
        with pytest.raises(FramewalkError):
            evaluate(text, debugger.now)
