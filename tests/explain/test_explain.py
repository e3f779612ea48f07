"""Each explanation must end at the cause."""

import numpy as np

from framewalk import GraphBuilder
from framewalk.debug import survey
from framewalk.explain.dead import why_dead
from framewalk.explain.endless import why_endless
from framewalk.explain.fault import why_failed
from framewalk.explain.nan import nan_origin
from framewalk.explain.origin import value_origin
from tests.graphs import BRANCH, CALLING, COUNTING, from_text
from tests.internals import run_of


def finished(model, fetch, feeds=None):
    debugger = run_of(model.debug([fetch], feeds))
    debugger.resume()
    return debugger


def nodes_of(links):
    return [link.node.rpartition("/")[2] for link in links]


def test_a_dead_value_leads_to_its_switch_and_predicate():
    debugger = finished(from_text(BRANCH), "merge", {"x": 1, "flag": False})
    links = why_dead(debugger.now, "double")
    assert nodes_of(links) == ["double", "switch", "flag"]
    assert "predicate was false" in links[1].text


def test_a_node_of_an_untaken_function_leads_to_the_predicate():
    model = from_text("""
        n = Placeholder() dtype=int32
        pick = If(n, n) Tcond=int32 Tin=int32 Tout=int32 then_branch=yes else_branch=no
        def yes(a) -> minus:y:0
        minus = Neg(a) T=int32
        def no(a) -> a
        """)
    links = why_dead(finished(model, "pick", {"n": 0}).now, "minus")
    assert nodes_of(links) == ["minus", "pick", "n"]


def test_a_nan_is_traced_through_iterations_and_slots_and_past_a_harmless_infinity():
    g = GraphBuilder()
    mask = g.op("Log", [0.0, 1.0], name="mask")

    def body(i, x, kept):
        root = g.op("Sqrt", g.op("Sub", [9.0, 2.0], g.cast(i, "float32")), name="root")
        return i + 1, x + root + mask, kept.write(i, x)

    start = (0, [0.0, 0.0], g.tensor_array("float32", 6))
    g.while_loop(lambda i, *_: i < 6, body, start)[2].stack().named("out")
    debugger = finished(g.model(), "out")
    cause = nan_origin(debugger, "out")[-1]
    assert nodes_of([cause]) == ["root"]
    assert "[1] in iteration 3" in cause.text and "Sqrt(-1)" in cause.text
    assert cause.position == survey.first_nan(debugger.recording)


def test_a_nan_that_a_select_discards_is_not_the_cause():
    g = GraphBuilder()
    discarded = g.op("Sqrt", [-1.0, 1.0], name="discarded")
    chosen = g.op("Log", [1.0, -1.0], name="chosen")
    g.op("SelectV2", [False, False], discarded, chosen, name="out")
    assert nodes_of(nan_origin(finished(g.model(), "out"), "out")) == ["out", "chosen"]


def test_a_nan_made_from_an_infinity_leads_on_to_that():
    g = GraphBuilder()
    g.op("Mul", g.op("Exp", [1000.0, 1.0], name="overflow"), 0.0, name="out")
    links = nan_origin(finished(g.model(), "out"), "out")
    assert nodes_of(links) == ["out", "overflow"]


def test_a_nan_is_traced_through_a_variable():
    g = GraphBuilder()
    total = g.variable(1.0, name="total")
    with g.control_dependencies([total.assign_add(g.op("Sqrt", -1.0, name="root"))]):
        (total * 2.0).named("out")
    assert nodes_of(nan_origin(finished(g.model(), "out"), "out"))[-1] == "root"


def test_a_value_is_traced_out_of_a_loop_in_both_dialects():
    for text, result in ((COUNTING, "exit"), (CALLING, "while")):
        debugger = finished(from_text(text), result, {"n": 3})
        cause = value_origin(debugger.now, result)[-1]
        assert "AddV2(2, 1) = 3 in iteration 2" in cause.text
        assert cause.position == debugger.now.history("add")[-1].position


def test_a_computed_value_leads_on_to_its_inputs():
    debugger = finished(from_text(COUNTING), "exit", {"n": 3})
    links = value_origin(debugger.now, "add")
    assert nodes_of(links) == ["add", "add", "one"]
    assert "AddV2(1, 1) = 2 in iteration 1" in links[1].text


def test_a_second_write_shows_the_first():
    g = GraphBuilder()
    array = g.tensor_array("float32", 2).write(1, 5.0, name="first")
    array.write(g.placeholder("int32", [], name="index"), 6.0, name="second").stack().named("out")
    links = why_failed(finished(g.model(), "out", {"index": 1}))
    assert nodes_of(links) == ["second", "index", "first"]


def test_an_endless_loop_shows_the_comparison_that_never_changes():
    debugger = run_of(from_text(COUNTING.replace("value=1", "value=0")).debug(["exit"], {"n": 3}))
    debugger.seek(200)
    assert "Less(0, 3) has not changed" in why_endless(debugger.now)[-1].text


def test_the_survey_finds_loop_variables_and_costs():
    debugger = finished(from_text(COUNTING), "exit", {"n": 3})
    (loop,) = debugger.recording.top.children
    assert survey.loop_variables(debugger.recording, loop, debugger.requests.naming) == {
        "merge:0": "zero"
    }
    cost = survey.node_costs(debugger.recording)["add"]
    assert (cost.runs, cost.bytes) == (4, np.int32().nbytes)
    assert survey.frame_costs(debugger.recording)["loop"].runs == 4


def test_an_endless_outer_loop_is_blamed_from_inside_an_inner_one():
    g = GraphBuilder()

    def body(x):
        (two,) = g.while_loop(lambda i: i < 2.0, lambda i: i + 1.0, [0.0], name="inner")
        return [x + two]

    g.while_loop(lambda x: x >= 0.0, body, [0.0], name="outer")[0].named("out")
    debugger = run_of(g.debug(["out"]))
    debugger.seek(1000)
    while len(debugger.now.iteration.frames) < 2:
        debugger.step()
    assert "of outer: GreaterEqual" in why_endless(debugger.now)[0].text
