"""What differs between two models, and where two runs part."""

import numpy as np
import pytest

from framewalk import FramewalkError, GraphBuilder
from framewalk.cancellation import Cancelled
from framewalk.compare import pairing
from framewalk.compare.gaps import WHOLLY, gap_between, parse_tolerance
from framewalk.compare.runs import compare_runs
from framewalk.compare.structure import compare_structure
from framewalk.formats.model_file import from_graph_def
from framewalk.ops.values import DEAD
from tests.compare.pairs import accumulator, calling
from tests.internals import cancelled, loaded, model_from, run_of


def changes(first, second):
    found = compare_structure(loaded(first.model()), loaded(second.model()))
    return [(change.kind, change.name, change.text) for change in found.changes]


def runs(first, second, feeds, other_feeds=None, **options):
    debuggers = (
        run_of(first.debug(["out"], feeds)),
        run_of(second.debug(["out"], other_feeds or feeds)),
    )
    return compare_runs(*debuggers, **options)


def floats(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        (floats(np.nan, np.inf, -0.0), floats(np.nan, np.inf, 0.0), 0),
        (floats(1, np.nan), floats(1, 2), WHOLLY),
        (floats(np.inf), floats(-np.inf), WHOLLY),
        (floats(-1e9, 1), floats(-1e9, 2), 0.5),  # a mask hides nothing
        (floats(4, 4, 0), floats(4, 4, 2**-20), 2**-22),  # what is near zero has no digits
        (floats(1e-30), floats(2e-30), 0.5),
        (floats(1, 2), np.array([1, 2], np.float16), 0),
        (floats(1, 2), floats(1, 2, 3), WHOLLY),
        (floats(), floats(), 0),
        (np.array(2**62), np.array(2**62 + 1), WHOLLY),
        (np.array([b"a"], object), np.array([b"b"], object), WHOLLY),
        (np.array([1j]), np.array([2j]), 0.5),
        (floats(1), DEAD, WHOLLY),
    ],
)
def test_the_error_is_relative_and_at_most_one(first, second, error):
    gap = gap_between(first, second)
    assert (gap.error, bool(gap.text)) == (pytest.approx(error), error > 0)


def test_one_element_in_millions_is_found():
    first = np.ones((2000, 1500), np.float32)
    second = first.copy()
    second[1234, 567] = 1.5
    assert (
        gap_between(first, second).text == "1 of 3,000,000 differs; [1234, 567] is 1.0 against 1.5"
    )


@pytest.mark.parametrize("text", ["", "a", "-1", "1", "nan"])
def test_a_tolerance_must_make_sense(text):
    with pytest.raises(FramewalkError, match="such as 1e-4"):
        parse_tolerance(text)


@pytest.mark.parametrize("is_variable", [False, True])
def test_a_changed_weight_is_named_with_the_first_step_that_uses_it(is_variable):
    first, second = (accumulator(last, is_variable) for last in (4.0, 4.5))
    assert ("weights", "table", "1 of 4 differs; [3] is 4.0 against 4.5") in changes(first, second)
    found = runs(first.model(), second.model(), {"x": 1.0})
    start = found.divergences[0]
    assert (start.node, start.iterations) == ("loop/item", (3,))
    assert "loop/item in iteration 3 of loop" in found.verdict
    assert found.positions[np.flatnonzero(found.errors)[0]] == start.position
    assert found.curve(3)[1].max() == found.errors.max()
    assert found.outputs[0][1].text == "10.0 against 10.5"


def test_the_tolerance_decides():
    first, second = accumulator().model(), accumulator(4.0001).model()
    assert runs(first, second, {"x": 1.0}).differs
    loose = runs(first, second, {"x": 1.0}, tolerance=1e-3)
    assert not loose.differs and "within the tolerance" in loose.verdict


def test_a_variable_and_its_frozen_value_run_alike():
    first, second = accumulator(is_variable=True), accumulator()
    assert "weights" not in [kind for kind, *_ in changes(first, second)]
    assert not runs(first.model(), second.model(), {"x": 1.0}).differs


def test_two_runs_of_one_model_part_at_the_input_or_the_what_if():
    model = accumulator().model()
    assert runs(model, model, {"x": 1.0}, {"x": 2.0}).divergences[0].node == "x"
    original = run_of(model.debug(["out"], {"x": 1.0}))
    original.resume()
    original.seek(original.now.history("loop/item")[1].position)
    position = original.position
    start = compare_runs(original, original.what_if("loop/item", 9.0)).divergences[0]
    assert (start.node, start.iterations, original.position) == ("loop/item", (1,), position)


def test_a_model_equals_itself_with_nan_and_random_ops():
    def build():
        g = GraphBuilder()
        noise = g.op("RandomStandardNormal", [5], dtype="float32")
        g.op("LeakyRelu", noise + g.constant(floats(np.nan, 1, 2, 3, 4)), alpha=np.nan).named("out")
        return g

    assert changes(build(), build()) == []
    assert not runs(build().model(), build().model(), {}).differs


def test_nodes_attributes_and_types_are_compared():
    def build(size, alpha, op):
        g = GraphBuilder()
        x = g.placeholder("float32", [size], name="x")
        g.op("Neg", x, name="follows")
        g.op("LeakyRelu", x, alpha=alpha, name="leaky")
        g.op(op, x, name="swapped")
        g.op(op, x)
        return g

    assert changes(build(2, 0.2, "Sin"), build(3, 0.1, "Cos")) == [
        ("changed", "x", "attribute shape: [2] → [3]"),
        ("changed", "leaky", "attribute alpha: 0.2 → 0.1"),
        ("changed", "swapped", "op: Sin → Cos"),
        ("removed", "Sin", "Sin"),
        ("added", "Cos", "Cos"),
        ("type", "follows", "output 0: float32[2] → float32[3]"),
    ]


def test_the_way_a_file_states_a_value_does_not_count():
    g = GraphBuilder()
    ones = g.constant(np.ones((2, 2), np.float32), name="ones")
    g.op("MatMul", ones, ones, transpose_a=False, name="out")
    other = g.graph_def()
    constant, product = other.node
    constant.attr["value"].tensor.ClearField("tensor_content")
    constant.attr["value"].tensor.float_val.append(1)
    del product.attr["transpose_a"]
    product.attr["_output_shapes"].list.shape.add()
    assert (
        compare_structure(loaded(g.model()), loaded(model_from(from_graph_def(other)))).changes
        == []
    )


def test_functions_are_paired_by_their_callers_whatever_their_names():
    assert (
        compare_structure(loaded(calling("f_12", "Neg")), loaded(calling("f_345", "Neg"))).changes
        == []
    )
    first, second = calling("f_12", "Neg"), calling("f_345", "Abs")
    (change,) = compare_structure(loaded(first), loaded(second)).changes
    assert (change.name, change.text) == ("out/y", "op: Neg → Abs")
    assert runs(first, second, {"x": 2.0}).divergences[0].node == "out/y"


def test_faults_are_compared():
    def build(divisor):
        g = GraphBuilder()
        x = g.placeholder("float32", [], name="x")
        g.op("CheckNumerics", x / divisor, message="ratio", name="out")
        return g.model()

    assert not runs(build(0.0), build(0.0), {"x": 1.0}).differs
    found = runs(build(1.0), build(0.0), {"x": 1.0})
    assert not found.end_alike and found.outcomes[1].startswith("failed at out")


def test_a_lone_input_and_output_pair_off_whatever_their_names():
    g = GraphBuilder()
    (g.placeholder("float32", [], name="input") * 11.0).named("Identity")
    first = accumulator().model()
    debugger = run_of(first.debug(["out"], {"x": 1.0}))
    other, outputs = pairing.same_run(loaded(first), debugger.spec.request, loaded(g.model()))
    found = compare_runs(debugger, other, outputs=outputs)
    assert found.differs and found.outputs[0][1].text == "10.0 against 11.0"


def test_an_endless_run_can_be_cancelled():
    g = GraphBuilder()
    g.while_loop(lambda i: i < 1, lambda i: i * 1, [0])[0].named("out")
    with pytest.raises(Cancelled):
        cancelled(when=lambda: True).run(lambda: runs(g.model(), g.model(), {}))
