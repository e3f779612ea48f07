"""Why is this empty?"""

import numpy as np
import pytest

from framewalk import GraphBuilder
from tests.explain.asking import ask, name_of
from tests.graphs import from_text

FEEDS = {"scores": [0.125, 0.375, 0.25]}
NOTHING = np.zeros(0, np.float32)


def scored():
    g = GraphBuilder()
    return g, g.placeholder("float32", [None], name="scores")


def masked(g, x, keep):
    return g.op("GatherV2", x, g.op("Where", keep)[:, 0], 0)


def count(g, keep):
    return g.op("Sum", g.cast(keep, "int32"), 0)


def unless_empty(g, x, keep):
    kept = masked(g, x, keep)
    return g.cond(g.op("Size", kept) > 0, lambda: kept * 2.0, lambda: g.constant(NOTHING))


def mapped(g, x, keep):
    kept = masked(g, x, keep)
    size = g.op("Shape", kept)[0]
    start = [0, g.tensor_array("float32", size, element_shape=())]
    _, array = g.while_loop(lambda i, _: i < size, lambda i, a: (i + 1, a.write(i, kept[i])), start)
    return array.stack()


WAYS = {
    "mask": masked,
    "range": lambda g, x, keep: g.op("Range", 0, count(g, keep), 1),
    "slice": lambda g, x, keep: x[: g.op("Minimum", count(g, keep), 10)],
    "fill": lambda g, x, keep: g.op("Fill", [g.op("Size", masked(g, x, keep)) * 2, 4], 1.0),
    "concat": lambda g, x, keep: g.op("ConcatV2", [NOTHING, masked(g, x, keep)], 0),
    "branch": unless_empty,
    "any": lambda g, x, keep: g.cond(g.op("Any", keep, 0), lambda: x, lambda: g.constant(NOTHING)),
    "map": mapped,
}


@pytest.mark.parametrize("question", ["empty", "origin"])
@pytest.mark.parametrize("way", WAYS)
def test_an_empty_result_leads_to_the_comparison_that_kept_nothing(way, question):
    g, scores = scored()
    g.op("Neg", WAYS[way](g, scores, g.op("Greater", scores, 0.5, name="keep")), name="out")
    cause = ask(g, question, FEEDS)[-1]
    assert name_of(cause) == "keep" and "Greater(0.375, 0.5)" in cause.text


def test_of_many_iterations_the_nearest_is_shown():
    g, scores = scored()

    def body(i, found):
        keep = g.op("Greater", scores[i] * scores, 0.5, name="keep")
        return i + 1, found.write(i, masked(g, scores, keep))

    start = [0, g.tensor_array("float32", 3, identical_element_shapes=False)]
    g.while_loop(lambda i, _: i < 3, body, start)[1].concat().named("out")
    cause = ask(g, "empty", FEEDS)[-1]
    assert name_of(cause) == "keep" and "iteration 1" in cause.text and "3 tries" in cause.text


def test_a_list_that_no_iteration_added_to_leads_to_the_test():
    g, scores = scored()

    def body(i, items):
        keep = g.op("Greater", scores[i], 0.5, name="keep")
        return i + 1, g.cond(keep, lambda: g.op("TensorListPushBack", items, 1.0), lambda: items)

    start = [0, g.op("EmptyTensorList", np.zeros(0, np.int32), -1, element_dtype="float32")]
    _, items = g.while_loop(lambda i, _: i < 3, body, start)
    g.op("TensorListStack", items, -1, element_dtype="float32", name="out")
    assert "Greater(0.375, 0.5) = false in iteration 1" in ask(g, "empty", FEEDS)[-1].text


def test_suppression_gives_the_largest_score_and_the_threshold():
    g, scores = scored()
    boxes = np.ones((3, 4), np.float32)
    best = g.op("NonMaxSuppressionV3", boxes, scores, 5, 0.5, 0.75, name="best")
    g.op("GatherV2", boxes, best, 0, name="out")
    cause = ask(g, "empty", FEEDS)[-1]
    assert name_of(cause) == "best" and "is 0.375, and the threshold 0.75" in cause.text


def test_a_slice_past_the_end_is_itself_the_cause():
    g, scores = scored()
    g.op("Neg", g.op("Slice", scores, [3], [-1], name="rest"), name="out")
    assert name_of(ask(g, "empty", FEEDS)[-1]) == "rest"


def test_a_function_chosen_by_a_branch_leads_to_the_predicate():
    model = from_text("""
        n = Placeholder() dtype=int32
        out = If(n, n) Tcond=int32 Tin=int32 Tout=int32 then_branch=yes else_branch=no
        def yes(a) -> a
        def no(a) -> none:output:0
        one = Const() dtype=int32 value=1
        none = Range(one:output:0, one:output:0, one:output:0) Tidx=int32
        """)
    assert [name_of(link) for link in ask(model, "empty", {"n": 0})] == ["out", "none", "n"]


def test_an_empty_feed_and_a_full_one_are_said_to_be_so():
    g, scores = scored()
    g.op("Neg", scores, name="out")
    assert ask(g, "empty", {"scores": NOTHING})[-1].text == "scores was fed f32[0]."
    assert [link.text for link in ask(g, "empty", FEEDS)] == ["out:0 is not empty."]
