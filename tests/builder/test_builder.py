import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError, GraphBuilder
from tests.builder.graphs import GRAPHS, X, assert_results


@pytest.fixture
def g():
    return GraphBuilder()


@pytest.fixture
def x(g):
    return g.placeholder("float32", [None, 2], "x")


@pytest.mark.parametrize("build", GRAPHS)
def test_results(g, x, build):
    pairs = build(g, x)
    assert_results(pairs, g.run([tensor for tensor, _ in pairs], {x: X}))
    assert {problem.kind for problem in g.model().check()} <= {"growing-shape"}


def test_names_follow_scopes_and_never_clash(g, x):
    with g.scope("layer"), g.scope("inner"):
        made = [x + 1, x + 1, x.named("AddV2_2"), x + 1]
    assert [tensor.name for tensor in made] == [
        f"layer/inner/AddV2{suffix}:0" for suffix in ("", "_1", "_2", "_3")
    ]
    assert (x + 1).name == "AddV2:0"


def test_a_dict_names_the_loop_variables(g):
    (end,) = g.while_loop(lambda i: i < 3, lambda i: i + 1, {"i": 0}, name="count")
    debugger = g.debug(end)
    debugger.resume()
    assert [entry.value for entry in debugger.history("count/i")] == [0, 1, 2, 3]


def test_a_loop_variable_is_not_taken_for_its_starting_value(g):
    seen = []
    g.while_loop(lambda i: i < 3, lambda i: seen.append(g.op("Fill", [i], 0)) or i + 1, [2])
    assert seen[0].shape == (None,)


def test_a_placeholder_made_in_a_loop_can_be_fed(g):
    (end,) = g.while_loop(lambda i: i < g.placeholder("int32", [], "n"), lambda i: i + 1, [0])
    assert g.run(end, {"n": 4}) == 4


def test_a_branch_may_return_an_operation(g, x):
    def check():
        return g.op("Assert", False, [x])

    checked = g.cond(x[0, 0] > 1, check, lambda: g.op("NoOp"))
    g.run(checked, {x: X})
    with pytest.raises(FramewalkError, match="assertion failed"):
        g.run(checked, {x: X + 1})


def test_variables_keep_their_values_while_the_graph_grows(g):
    count = g.variable(5)
    assert [g.run(count.assign_add(1)) for _ in range(2)] == [6, 7]
    assert g.run(count + g.variable(100)) == 107
    read = count.named("count")
    assert g.model().run([read.name]) == [5]


@pytest.mark.parametrize("file", ["graph.pb", "graph.pbtxt"])
def test_a_written_graph_starts_with_its_variables_initialised(g, tmp_path, file):
    g.constant(1, name="init")
    g.variable(g.op("Fill", [], 5)).assign_add(1).named("next")
    g.write(tmp_path / file)
    model = framewalk.load(tmp_path / file)
    assert [model.run(["next"]) for _ in range(2)] == [[6], [7]]
    model.reset()
    assert model.run(["next"]) == [6]


def test_save_writes_a_checkpoint_that_can_be_restored(tmp_path):
    g, prefix = GraphBuilder(writable=tmp_path), tmp_path / "weights"
    g.run([], targets=[g.save(prefix, [g.variable(X, name="w")])])
    (restored,) = g.op("RestoreV2", str(prefix), ["w"], [""], dtypes=["float32"])
    np.testing.assert_array_equal(g.run(restored), X)


def test_show_starts_the_window_on_a_copy(g, x, monkeypatch, tmp_path):
    monkeypatch.setattr(subprocess, "Popen", lambda command: command)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    *command, path = g.show()
    assert command == [sys.executable, "-P", "-m", "framewalk_app"]
    assert framewalk.load(Path(path)).infer()["x"].shape == ("batch", 2)


def leak_from_loop(g, x):
    inside = []
    g.while_loop(lambda i: i < 3, lambda i: inside.append(i) or i + 1, [0])
    return lambda: inside[0] + 1


def leak_from_branch(g, x):
    inside = []
    return lambda: g.cond(True, lambda: inside.append(x + 1) or x, lambda: inside[0])


def another_array(g, x):
    first, second = g.tensor_array("int32"), g.tensor_array("int32")
    return lambda: g.while_loop(lambda _: True, lambda _: second, [first])


def unequal_writes(g, x):
    array = g.tensor_array("float32", 2).write(0, [1, 2])
    return lambda: array.write(1, [1, 2, 3])


def wrong_dtype_written(g, x):
    array = g.tensor_array("int32", 2)
    return lambda: array.write(0, x)


def wrong_assignment(g, x):
    variable = g.variable([1, 2])
    return lambda: variable.assign([1, 2, 3])


def assert_refused(g, mistake, words):
    before = g.graph_def()
    with pytest.raises(FramewalkError, match=words):
        mistake()
    assert g.graph_def() == before


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (leak_from_loop, "inside loop while"),
        (leak_from_branch, "inside a branch of cond"),
        (another_array, "must match"),
        (unequal_writes, r"\[2\] and \[3\]"),
        (wrong_dtype_written, "needs int32 for value"),
        (wrong_assignment, r"shape \[2\], but the value has \[3\]"),
    ],
)
def test_a_mistake_with_what_was_made_before(g, x, prepare, words):
    assert_refused(g, prepare(g, x), words)


MISTAKES = {
    "do not broadcast": lambda g, x: x + np.ones(3),
    "2 and 3": lambda g, x: x @ np.ones((3, 3)),
    "1.5 does not fit": lambda g, x: g.constant(1.5, "int32"),
    "needs int32 for x": lambda g, x: g.op("AddV2", x, x, T="int32"),
    "does not take T=int32": lambda g, x: g.op("Sqrt", 4),
    "Did you mean MatMul": lambda g, x: g.op("Matmul", x, x),
    "takes 2 inputs": lambda g, x: g.op("MatMul", x),
    "takes a list": lambda g, x: g.op("AddN", x),
    "N must be 2 or more": lambda g, x: g.op("ConcatV2", [x], 0),
    "no attribute transpose": lambda g, x: g.op("MatMul", x, x, transpose=True),
    "needs the attribute num_split": lambda g, x: g.op("Split", 0, x),
    "axis must be int": lambda g, x: g.op("Pack", [x], axis="0"),
    "must be a VariableV2": lambda g, x: g.op("Assign", x, x),
    "not a dtype": lambda g, x: g.placeholder("float"),
    "not a shape": lambda g, x: g.placeholder("float32", 3),
    "cannot be a name": lambda g, x: x.named("a b"),
    "not an index": lambda g, x: x[0.5],
    "Use cond": lambda g, x: bool(x),
    "cannot be iterated": lambda g, x: list(x),
    "not part of this graph": lambda g, x: x + GraphBuilder().placeholder("float32", name="x"),
    "depends on x": lambda g, x: g.variable(x),
    "must be one bool": lambda g, x: g.cond(x, lambda: 1, lambda: 2),
    "branches must match": lambda g, x: g.cond(True, lambda: 1, lambda: x),
    "returns None": lambda g, x: g.cond(True, lambda: None, lambda: None),
    "its results must match": lambda g, x: g.while_loop(lambda i: i < 1, lambda i: (i, i), [0]),
    r"\(None, 2\) in shape_invariants": lambda g, x: g.while_loop(lambda _: True, lambda _: x, [X]),
    "unfinished loop": lambda g, x: g.while_loop(lambda i: g.run(i), lambda i: i, [0]),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_raises_at_once_and_changes_nothing(g, x, words):
    assert_refused(g, lambda: MISTAKES[words](g, x), words)


def test_a_bitcast_of_the_wrong_width_is_refused(g, x):
    with pytest.raises(FramewalkError) as caught:
        g.bitcast(g.cast(x, "uint8"), "float32", name="wide")
    assert caught.value.node == "wide"


def test_building_goes_on_after_a_mistake_in_a_loop(g, x):
    with pytest.raises(FramewalkError):
        g.while_loop(lambda y: y[0, 0] < 9, lambda y: y + x + [1, 2, 3], [x])
    (end,) = g.while_loop(lambda y: y[0, 0] < 9, lambda y: y + x, [x])
    assert end.name == "while/Exit:0"
    np.testing.assert_array_equal(g.run(end, {x: X}), X * 9)
