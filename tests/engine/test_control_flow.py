"""TensorFlow's rules for dead values, frames, pruning and feeding, on graphs written by hand."""

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from tests.graphs import BRANCH, CALLING, COUNTING, from_text


def blamed(model, *arguments, **keywords):
    with pytest.raises(FramewalkError) as caught:
        model.run(*arguments, **keywords)
    return caught.value.node, caught.value.message


@pytest.mark.parametrize(("flag", "value", "index"), [(True, 6, 1), (False, -3, 0)])
def test_merge_gives_the_live_input_and_its_index(flag, value, index):
    assert from_text(BRANCH).run(["merge:0", "merge:1"], {"x": 3, "flag": flag}) == [value, index]


def test_a_dead_tensor_can_be_a_target_but_not_a_fetch():
    model, feeds = from_text(BRANCH), {"x": 3, "flag": False}
    assert model.run([], feeds, targets=["double"]) == []
    assert blamed(model, ["double"], feeds)[0] == "double"


def test_death_spreads_along_control_edges_until_a_control_trigger():
    model = from_text(
        BRANCH
        + """
        gated = Identity(x, ^double) T=float32
        trigger = ControlTrigger(^double)
        revived = Identity(x, ^trigger) T=float32
        """
    )
    feeds = {"x": 3, "flag": False}
    assert model.run(["revived"], feeds) == [3]
    assert "dead" in blamed(model, ["gated"], feeds)[1]


def test_a_feed_prunes_what_it_replaces_and_is_live_in_an_untaken_branch():
    model = from_text(BRANCH)
    assert model.run(["double"], {"switch:1": 4}) == [8]
    assert model.run(["merge"], {"negate": 7, "x": 1, "flag": True}) == [7]


def test_feeding_one_output_leaves_the_others_to_be_computed():
    assert from_text(BRANCH).run(["switch:0", "double"], {"switch:0": 9, "x": 2, "flag": True}) == [
        9,
        4,
    ]


def test_a_control_edge_from_a_fed_node_still_runs_it():
    model = from_text("""
        x = Placeholder() dtype=float32
        checked = CheckNumerics(x) T=float32 message=bad
        after = Identity(checked, ^checked, ^x) T=float32
        """)
    assert blamed(model, ["after"], {"checked": 1, "x": np.nan})[0] == "checked"


@pytest.mark.parametrize("count", [0, 1, 5])
def test_both_dialects_count_alike(count):
    assert from_text(COUNTING).run(["exit"], {"n": count}) == [count]
    assert from_text(CALLING).run(["while:0"], {"n": count}) == [count]


def test_the_inside_of_a_loop_can_be_neither_fetched_nor_fed():
    model = from_text(COUNTING)
    assert "debugger" in blamed(model, ["add"], {"n": 2})[1]
    assert "stand-in" in blamed(model, ["exit"], {"n": 2, "add": 1})[1]


def test_a_stand_in_is_used_each_time_and_is_dead_when_its_node_would_be():
    assert from_text(COUNTING).run(["exit"], {"n": 5}, stand_ins={"one": 2}) == [6]
    assert from_text(CALLING).run(["while"], {"n": 5}, stand_ins={"body/one": 3}) == [6]
    feeds = {"x": 3, "flag": True}
    assert from_text(BRANCH).run(["merge"], feeds, stand_ins={"negate": 7}) == [6]


def test_an_unknown_op_blocks_only_what_depends_on_it():
    model = from_text(BRANCH.replace("Neg(switch:0) T=float32", "Mystery(switch:0)"))
    assert model.run(["merge"], {"x": 3, "flag": True}) == [6]
    assert blamed(model, ["merge"], {"x": 3, "flag": False})[0] == "negate"
    assert model.run(["merge"], {"x": 3, "flag": False}, stand_ins={"negate": 1.5}) == [1.5]


def test_a_loop_in_an_untaken_branch_ends_dead():
    g = GraphBuilder()
    flag = g.placeholder("bool", [], name="flag")
    result = g.cond(
        flag, lambda: g.while_loop(lambda i: i < 3, lambda i: [i + 1], [0])[0], lambda: -1
    )
    assert [g.model().run([result.name], {"flag": it})[0] for it in (True, False)] == [3, -1]


@pytest.mark.parametrize(
    ("text", "node", "words"),
    [
        ("a = Neg(b) T=float32\nb = Neg(a) T=float32", "b", "b → a → b"),
        ("a = Neg(gone) T=float32", "a", "gone does not exist"),
        ("c = Const() dtype=int32 value=1\na = Neg(c) T=float32", "a", "must be float32"),
        ("c = Const() dtype=int32 value=1\na = Neg(c:3) T=int32", "a", "c:3 does not exist"),
        ("c = Const() dtype=int32 value=1\na = Neg(c, c) T=int32", "a", "takes 1 inputs"),
        ("c = Const() dtype=int32 value=1\na = Exit(c) T=int32", "a", "in no loop"),
    ],
)
def test_a_malformed_graph_is_refused_by_name(text, node, words):
    found, message = blamed(from_text(text), ["a"])
    assert found == node
    assert words in message


def test_an_input_from_another_frame_is_refused():
    model = from_text(COUNTING.replace("Less(merge, limit)", "Less(merge, n)"))
    assert blamed(model, ["exit"], {"n": 2})[0] == "less"


def test_a_function_that_calls_itself_for_ever_is_refused():
    model = from_text("""
        x = Const() dtype=int32 value=1
        call = again(x)
        def again(a) -> deeper:out0:0
        deeper = again(a)
        """)
    assert "calls itself" in blamed(model, ["call"])[1]
    assert model.infer()["call"].dtype == "int32"


def test_a_huge_result_is_refused_before_it_is_made():
    g = GraphBuilder()
    g.op("Fill", g.placeholder("int32", [2], name="dims"), 1.0, name="fill")
    column = g.placeholder("float32", [None, 1], name="column")
    g.op("Mul", column, g.op("Transpose", column, [1, 0]), name="outer")
    model = g.model()
    assert blamed(model, ["fill"], {"dims": [10**6, 10**6]})[0] == "fill"
    assert "limit" in blamed(model, ["outer"], {"column": np.ones((10**6, 1))})[1]
