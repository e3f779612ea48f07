"""Where did this NaN start?"""

import numpy as np
import pytest

from framewalk import GraphBuilder
from framewalk.cancellation import CancellationToken, Cancelled
from tests import programs
from tests.explain.asking import ask, name_of


def decoder(mask_scores):
    g = GraphBuilder()
    tokens = g.placeholder("int32", [None, 3], name="tokens")

    def body(i, total):
        keep = g.op("Greater", tokens, 3, name="keep")[:, None]
        scores = g.op("Tile", g.cast(tokens, "float32")[:, None], [1, 2, 1])
        weights = g.op("Softmax", mask_scores(g, keep, scores), name="weights")
        return i + 1, g.op("Max", weights @ np.ones((3, 2), np.float32), [1, 2]) + total

    g.while_loop(lambda i, _: i < 4, body, [0, 0.0], [(), None])[1].named("out")
    return g


@pytest.mark.parametrize(
    "mask_scores",
    [
        lambda g, keep, scores: g.op("SelectV2", keep, scores, -np.inf),
        lambda g, keep, scores: scores + g.op("SelectV2", keep, 0.0, -np.inf),
        lambda g, keep, scores: g.op("SelectV2", g.op("LogicalNot", keep), -np.inf, scores),
        lambda g, keep, scores: g.op(
            "SelectV2", g.op("LogicalAnd", [True, True, False], keep), scores, -np.inf
        ),
    ],
)
def test_a_row_masked_throughout_leads_to_the_comparison_in_the_first_iteration(mask_scores):
    links = ask(decoder(mask_scores), "nan", {"tokens": [[5, 0, 0], [2, 3, 0], [9, 9, 1]]})
    assert [name_of(link) for link in links[:2]] == ["out", "weights"]
    assert name_of(links[-1]) == "keep"
    assert "false throughout [1,:] in iteration 0" in links[-1].text
    assert "Greater(3, 3)" in links[-1].text


def test_an_overflow_is_blamed_before_a_mask_in_the_same_row():
    g = GraphBuilder()
    scores = g.op("Exp", [1000.0, 1.0], name="overflow")
    g.op("Softmax", g.op("SelectV2", [True, False], scores, -np.inf), name="out")
    assert name_of(ask(g, "nan")[-1]) == "overflow"


def test_a_select_that_only_hands_on_bad_data_is_not_blamed():
    g = GraphBuilder()
    data = g.constant([np.nan, 1.0], name="table") + 1.0
    g.op("SelectV2", g.op("Less", [1, 1], 2), data, 0.0, name="out")
    assert name_of(ask(g, "nan")[-1]) == "table"


def test_the_earliest_is_found_behind_the_later_of_two_inputs():
    g = GraphBuilder()
    first = g.op("Sqrt", -1.0, name="first")
    second = g.op("Sqrt", -2.0, name="second")
    (second + g.op("Neg", first)).named("out")
    assert name_of(ask(g, "nan")[-1]) == "first"


def test_a_division_by_a_zero_norm_names_the_norm():
    g = GraphBuilder()
    x = g.constant([[1.0, 2.0], [0.0, 0.0]])
    norm = g.op("Sqrt", g.op("Sum", x * x, 1, keep_dims=True), name="norm")
    g.op("Relu", g.op("RealDiv", x, norm, name="unit"), name="out")
    cause = ask(g, "nan")[-1]
    assert cause.text == "unit made NaN throughout [1,:], from RealDiv(0, 0). The 0 is from norm."


def test_an_exploding_recurrence_leads_to_its_first_overflow():
    g = GraphBuilder()
    weights = np.array([[1e10, 1e10], [1e10, -1e10]], np.float32)

    def body(i, state):
        return i + 1, g.op("MatMul", state, weights, name="recur")

    g.while_loop(lambda i, _: i < 9, body, [0, [[1.0, 2.0]]])[1].named("out")
    cause = ask(g, "nan")[-1]
    assert name_of(cause) == "recur" and "in iteration 3" in cause.text


def test_the_mean_of_nothing_leads_to_what_kept_nothing():
    g = GraphBuilder()
    x = g.constant([1.0, 2.0])
    kept = g.op("GatherNd", x, g.op("Where", g.op("Greater", x, 5.0, name="large")))
    g.op("Mean", kept, 0, name="out")
    assert name_of(ask(g, "nan")[-1]) == "large"


def test_what_a_variable_held_before_an_assignment_is_not_the_cause():
    g = GraphBuilder()
    total = g.variable(1.0, name="total")
    with g.control_dependencies([total.assign(g.op("Sqrt", -1.0, name="old"))]):
        assigned = total.assign(g.op("Sqrt", -1.0, name="new"))
    with g.control_dependencies([assigned]):
        (total * 2.0).named("out")
    assert name_of(ask(g, "nan")[-1]) == "new"


@pytest.mark.parametrize(("version", "slot"), [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1)])
def test_each_version_of_a_list_has_its_own_items(version, slot):
    g = GraphBuilder()
    start = g.op("TensorListFromTensor", g.op("Sqrt", [-1.0, 1.0], name="v0"), -1)
    lists = [start]
    for name in ("v1", "v2"):
        lists.append(g.op("TensorListSetItem", start, 1, g.op("Sqrt", -1.0, name=name)))
    with g.control_dependencies(lists):
        g.op("TensorListGetItem", lists[version], slot, -1, element_dtype="float32", name="out")
    assert name_of(ask(g, "nan")[-1]) == f"v{version * slot}"


def test_an_answer_is_hedged_when_an_op_hides_which_elements_it_used():
    g = GraphBuilder()
    parts = [g.op("Sqrt", [-1.0], name=name) for name in ("a", "b")]
    g.op("SegmentSum", g.op("ConcatV2", parts, 0), [0, 1])[1].named("out")
    assert "may be to blame" in ask(g, "nan")[-1].text


def test_a_nan_that_a_what_if_put_there_is_not_blamed_on_the_op():
    g = GraphBuilder()
    g.op("Neg", g.op("Sqrt", 4.0, name="root"), name="out")
    debugger = g.debug(["out"])
    debugger.resume()
    altered = debugger.what_if("root", np.nan)
    altered.resume()
    assert altered.explain("nan", "out")[-1].text == "A what-if gave root NaN."


def test_the_search_can_be_cancelled():
    g = GraphBuilder()
    g.op("Neg", g.op("Sqrt", -1.0), name="out")
    debugger, token = g.debug(["out"]), CancellationToken()
    debugger.resume()
    token.cancel()
    with pytest.raises(Cancelled):
        token.run(lambda: debugger.explain("nan", "out"))


class Planter(programs._Maker):
    """Adds the root of `gate` to one of a program's values."""

    def __init__(self, seed, dtype):
        super().__init__(seed, dtype)
        self.gate = self.g.placeholder("float32", [3], "gate")
        self.countdown = seed % 3

    def rows(self, pool):
        kind, value = super().rows(pool)
        self.countdown -= 1
        if self.countdown == -1:
            value += self.g.op("Sqrt", self.gate, name="planted")
        return kind, value


def test_a_planted_nan_is_found_past_an_earlier_one_in_other_elements(monkeypatch):
    monkeypatch.setattr(programs, "_Maker", Planter)
    found = 0
    for seed in range(80):
        program, rng = programs.random_program(seed), np.random.default_rng(seed)
        decoyed = {**program.feeds, "x:0": program.feeds["x:0"].copy(), "gate:0": np.ones(3)}
        decoyed["x:0"].flat[rng.integers(decoyed["x:0"].size)] = np.nan
        without = program.model.run(program.fetches, decoyed)
        gate = np.roll([-1.0, 1.0, 1.0], rng.integers(3))
        debugger = program.model.debug(program.fetches, {**decoyed, "gate:0": gate})
        debugger.resume()
        for fetch, before, after in zip(program.fetches, without, debugger.results(), strict=True):
            if np.isnan(after).any():
                cause = debugger.explain("nan", fetch)[-1]
                if "Bitcast" not in cause.text:  # as bytes, it was no NaN
                    assert name_of(cause) == ("x" if np.isnan(before).any() else "planted"), seed
                    found += name_of(cause) == "planted"
    assert found > 30  # the programs do carry it to their outputs
