"""What the panels work out about a recording."""

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from framewalk.compare import side_by_side
from framewalk.debug import targets
from framewalk.debug.breakpoints import Breakpoint
from framewalk.debug.expressions import altered, watch_for, watched
from framewalk.ops.values import Access
from framewalk.presentation import (
    LoopTable,
    SlotHistory,
    Span,
    TensorReading,
    TimelineMarks,
    VariableEntry,
)
from tests.graphs import CALLING, COUNTING, from_text
from tests.internals import run_of


@pytest.fixture
def run():
    """Roots of 2, 1, 0 and -1 go into four slots of five, and a variable counts them."""
    g = GraphBuilder()
    count = g.variable(0, name="count")

    def body(i, x, kept):
        with g.control_dependencies([count.assign_add(1)]):
            root = g.op("Sqrt", x, name="root")
        return i + 1, g.op("Sub", x, 1.0, name="less"), kept.write(i, root)

    start = {"i": 0, "x": [2.0, 9.0], "kept": g.tensor_array("float32", 5, name="roots")}
    *_, kept = g.while_loop(lambda i, *_: i < 4, body, start, name="loop")
    kept.read(1).named("out")
    debugger = run_of(g.debug(["out"]))
    debugger.resume()
    return debugger


def loop_of(debugger):
    return LoopTable.loops_near(debugger.now)[0]


def test_the_loop_table_reads_variables_at_the_start_and_watches_at_the_end(run):
    visit = loop_of(run)
    table = LoopTable(run, visit, ["less[0]"])
    columns = table.columns
    assert [column.title for column in columns] == ["less[0]", "i", "x", "kept"]
    row = [table.value(2, column).tolist() for column in columns]
    assert row == [-1, 2, [0, 7], 2]
    assert LoopTable(run, visit).most_telling() == 1
    points = list(table.series(columns[0], "mean", 100))
    assert points == [(0, 1), (1, 0), (2, -1), (3, -2), None]


@pytest.mark.parametrize(("text", "result"), [(COUNTING, "exit"), (CALLING, "while")])
def test_a_long_loop_is_thinned_in_both_dialects(text, result):
    debugger = run_of(from_text(text).debug([result], {"n": 10}))
    debugger.resume()
    visit = loop_of(debugger)
    table = LoopTable(debugger, visit)
    points = list(table.series(table.columns[0], "max", 3))
    assert points == [(0, 0), (4, 4), (8, 8), (10, 10)]


def test_the_slot_chart_agrees_with_the_log_at_every_step(run):
    (log,) = run.now.containers()
    chart = SlotHistory(log).chart(rows=100, columns=1000)
    for column, step in enumerate(chart.steps):
        assert chart.states[:, column].tolist() == log.states(step + 1).tolist()
    assert chart.marks[:, 2].tolist().count(Access.WRITE) == 4
    assert SlotHistory(log).chart(rows=2, columns=3).states.shape == (2, 3)


def test_slots_are_stacked_with_their_gaps_marked(run):
    (log,) = run.now.containers()
    stack, is_blank = SlotHistory(log).stacked(run.position)
    assert is_blank.tolist() == [False] * 4 + [True]
    np.testing.assert_array_equal(stack[:4], [it.value for it in run.now.history("root")])
    writes = SlotHistory(log).last_writes(run.position, 5)
    assert writes.tolist() == [*(it.step.index for it in run.now.history("write")), -1]
    with pytest.raises(FramewalkError, match="No slot is written yet"):
        SlotHistory(log).stacked(log.created_at + 1)


def test_the_timeline_finds_its_spans_and_marks(run):
    (span,) = Span.inside(run.recording.top, range(run.position), grain=1)
    assert (span.start, span.end) == (loop_of(run).start, loop_of(run).end)
    marks, roots = TimelineMarks(run), [it.position for it in run.now.history("root")]
    for condition, hits in (("", roots), ("iteration == 1", roots[1:2])):
        run.breakpoints = [Breakpoint("node", "loop/root", condition=condition)]
        list(marks.search())
        assert (marks.hits, marks.first_nan) == (hits, roots[3])


def test_a_tensor_is_set_against_the_iteration_before(run):
    output = run.now.history("less")[2]
    reading = TensorReading.at(run.at(output.position), output.name)
    value, before, since = reading.value, reading.before, reading.since
    assert (value.tolist(), before.tolist(), since) == ([-1, 6], [0, 7], "iteration 1")


def test_a_variable_is_listed_as_it_was_at_the_position(run):
    (at_first,) = VariableEntry.at(run.at(0))
    (later,) = VariableEntry.at(run.at(run.now.history("root")[1].position))
    assert (at_first.value(), later.value(), later.initial) == (0, 2, 0)
    assert later.matches(["changed", "cou"]) and not at_first.matches(["changed"])


def test_a_breakpoint_target_must_exist(run):
    naming = run.requests.naming
    assert list(targets.targets(naming, "write")) == ["count", "roots"]
    assert list(targets.targets(naming, "iteration")) == ["loop"]
    assert targets.resolved(run.requests, "node", "root") == "loop/root"
    with pytest.raises(FramewalkError, match="sqrt is not an op of this graph"):
        targets.resolved(run.requests, "op", "sqrt")


def test_a_watch_gives_a_tensor(run):
    assert watched(watch_for("loop/less:0"), run.now).tolist() == [-2, 5]
    assert watched("shape(less)", run.now).tolist() == [2]


@pytest.mark.parametrize(
    ("text", "index", "expected"),
    [("3", "", [3, 3]), ("[4, 5]", "", [4, 5]), ("value * 2", "-1", [1, 16])],
)
def test_a_what_if_changes_all_of_a_value_or_a_part(run, text, index, expected):
    output = run.now.history("less")[0]
    assert altered(run.now, output, text, index).tolist() == expected
    assert output.value.tolist() == [1, 8]


@pytest.mark.parametrize(
    ("text", "index", "message"), [("[1, 2, 3]", "", "does not fit"), ("1", "2", "not an index")]
)
def test_a_what_if_that_does_not_fit_is_refused(run, text, index, message):
    with pytest.raises(FramewalkError, match=message):
        altered(run.now, run.now.history("less")[0], text, index)


def test_the_same_place_is_found_in_another_run(run):
    run.seek(run.now.history("less")[0].position)
    other = run.what_if("less", [16, 25])
    assert side_by_side.outcome(other).endswith("steps so far")
    run.resume()
    place = run.at(run.now.history("root")[1].position)
    assert side_by_side.same_place(place, other) is None
    other.resume()
    assert side_by_side.same_place(place, other).value("root").tolist() == [4, 5]
