"""Each kind of edit, on small graphs."""

import json

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError, GraphBuilder, edit
from framewalk.edit import EditValue
from tests import exports
from tests.formats import samples
from tests.graphs import BRANCH, COUNTING, from_text
from tests.internals import loaded
from tests.programs import random_program

ALL_KINDS = [
    edit.SetConstant("a", EditValue("[1, 2]")),
    edit.SetWeight("a", EditValue.of(np.float32([0.1, np.nan]))),
    edit.KeepValue("a:1", EditValue.of(np.array([b"\xff"], object))),
    edit.FixInput("a", EditValue("false")),
    edit.SetAttribute("a", "axis", "1"),
    edit.SetAttribute("a", "axis", None),
    edit.Bypass("a", "b:0"),
    edit.SetInputShape("a", (None, 3)),
    edit.RenameOutput("a:0", "b"),
    edit.MakeInput("a:1"),
    edit.RestoreVariables("a"),
    edit.DropPins("a"),
    edit.DropUpdate("a"),
    edit.InitialiseFirst("a"),
    edit.UseMovingStatistics("a"),
]
CHOICE = """
    x = Placeholder() dtype=int32
    flag = Placeholder() dtype=bool
    y = If(flag, x) Tcond=bool Tin=int32 Tout=int32 then_branch=twice else_branch=negate
    def twice(p) -> sum:z:0
    sum = AddV2(p, p) T=int32
    def negate(p) -> neg:y:0
    neg = Neg(p) T=int32
"""


def nodes_of(model):
    return set(loaded(model).graph.nodes)


@pytest.mark.parametrize("one", ALL_KINDS)
def test_an_edit_is_plain_data(one):
    data = json.loads(json.dumps(edit.edit_as_json(one)))
    assert edit.edit_from_json(data) == one
    assert edit.touched(one) == ("a",)
    model = loaded(from_text(BRANCH))
    assert " a" in edit.describe(one, model)
    for key in data:
        for damaged in ({**data, key: 1.5}, {k: v for k, v in data.items() if k != key}):
            with pytest.raises(FramewalkError):
                edit.edit_from_json(damaged)


def test_a_constant_is_set_and_the_source_stays():
    model = from_text(COUNTING)
    assert model.edited(values={"one": 4}).run(["exit"], {"n": 5}) == [8]
    assert model.run(["exit"], {"n": 5}) == [5]


def test_one_number_fills_a_constant():
    model = exports.network().model().edited(values={"net/first/bias": 0, "elsewhere": 2})
    assert model.run(["net/last/MatMul"], {"x": [[1, 1, 1]]}) == [[48]]


def test_a_weight_is_set(tmp_path):
    model = framewalk.load(samples.write_meta_graph(tmp_path / "model"))
    assert model.edited(values={"a": 4}).edited(values={"b": 1}).run(["y"], {"x": 2}) == [9]
    assert model.run(["y"], {"x": 2}) == [3]


def test_an_edited_model_keeps_its_kernels(tmp_path):
    model = framewalk.load(samples.write_meta_graph(tmp_path / "model"), kernels="missing")
    assert loaded(model.edited(values={"a": 4})).requests.runtime is not None


def test_an_attribute_is_set():
    g = GraphBuilder()
    g.op("LeakyRelu", g.placeholder("float32", [], "x"), name="y")
    assert g.model().edited(edit.SetAttribute("y", "alpha", "0.5")).run(["y"], {"x": -2}) == [-1]


def test_a_bypass_drops_what_only_that_node_needed():
    model = exports.network().model().edited(edit.Bypass("net/first/Add"))
    assert model.run(["net/last/MatMul"], {"x": [[1, 1, 1]]}) == [[24]]
    assert "net/first/bias" not in nodes_of(model)


def test_a_kept_value_stays_in_its_branch_and_its_loop():
    model = from_text(BRANCH).edited(values={"double": 7})
    assert [model.run(["merge"], {"x": 1, "flag": it})[0] for it in (True, False)] == [7, -1]
    model = from_text(COUNTING).edited(values={"add": 9})
    assert [model.run(["exit"], {"n": it})[0] for it in (0, 3)] == [0, 9]


@pytest.mark.parametrize(("flag", "want", "gone"), [(True, 6, "negate"), (False, -3, "double")])
def test_a_constant_input_drops_the_dead_branch(flag, want, gone):
    model = from_text(BRANCH).edited(values={"flag": flag})
    assert model.run(["merge"], {"x": 3}) == [want]
    assert gone not in nodes_of(model)
    model = from_text(CHOICE).edited(values={"flag": flag})
    assert model.run(["y"], {"x": 3}) == [want]
    assert loaded(model).graph.nodes["y"].op == "StatefulPartitionedCall"


@pytest.mark.parametrize("seed", range(12))
def test_a_constant_input_gives_what_feeding_it_does(seed):
    program = random_program(seed)
    feeds = dict(program.feeds)
    model = program.model.edited(values={"n": feeds.pop("n:0")})
    want = program.model.run(program.fetches, program.feeds)
    np.testing.assert_equal(model.run(program.fetches, feeds), want)


def test_an_edit_in_a_function_says_which_calls_it_affects(tmp_path):
    model = framewalk.load(exports.write_export(tmp_path))
    one = edit.set_value(loaded(model), "net/while/body/one", EditValue("3"))
    text = edit.describe(one, loaded(model))
    assert text.startswith("Set net/while/body/one to 3. It affects each call")
    assert "serving_default and serve" in text
    assert model.edited(one).run(["score"], {"tokens": 1}) == [6]


def test_an_output_is_renamed_in_each_signature(tmp_path):
    model = framewalk.load(exports.write_export(tmp_path))
    renamed = model.edited(edit.RenameOutput(loaded(model).tensor_name("score"), "total"))
    assert [[*it.outputs] for it in loaded(renamed).file.signatures.values()] == [["total"]] * 2
    assert renamed.run(["total"], {"tokens": 1}) == [4]


@pytest.mark.parametrize(
    ("old", "target", "new", "fed", "want"),
    [
        ((4, 2, 3), [4, -1], (None, 2, 3), (5, 2, 3), (5, 6)),
        ((4, 2, 3), [8, 3], (None, 2, 3), (5, 2, 3), (10, 3)),
        ((4, 4), [4, 2, 2], (1, 4), (1, 4), (1, 2, 2)),
        ((1, 6), [1, 1, 6], (3, 6), (3, 6), (3, 1, 6)),
        ((1, 2, 3), [2, 3], (3, 2, 3), (3, 2, 3), (6, 3)),
        ((None, 4, 3), [-1, 12], (None, 8, 3), (5, 8, 3), (5, 24)),
        ((2, 4, 3), [2, 12], (None, 5, 3), (7, 5, 3), (7, 15)),
    ],
)
def test_a_reshape_follows_its_input(old, target, new, fed, want):
    g = GraphBuilder()
    g.op("Reshape", g.placeholder("float32", old, "x"), target, name="y")
    model = g.model().edited(inputs={"x": new})
    assert model.run(["y"], {"x": np.zeros(fed, np.float32)})[0].shape == want


def test_inputs_that_share_a_batch_change_it_together():
    g = GraphBuilder()
    x, y = (g.placeholder("float32", [4, 3], name) for name in "xy")
    g.op("MatMul", g.op("Reshape", x + y, [4, 3]), np.ones((3, 1), np.float32), name="out")
    ones = np.ones((2, 3), np.float32)
    assert g.model().edited(repair="fixed-batch").run(["out"], {"x": ones, "y": ones})[0].size == 2
    with pytest.raises(FramewalkError, match="needs the old shape"):
        g.model().edited(inputs={"x": (2, 3)})


@pytest.mark.parametrize(
    ("one", "message"),
    [
        (edit.Bypass("absent"), "no such node"),
        (edit.Bypass("x"), "cannot be bypassed"),
        (edit.Bypass("net/first/MatMul"), "would fail"),
        (edit.Bypass("net/first/Add", "net/act/Relu:0"), "no float32 tensor before it"),
        (edit.SetConstant("x", EditValue("1")), "not a constant"),
        (edit.SetConstant("elsewhere", EditValue("one")), "not a number"),
        (edit.SetConstant("elsewhere", EditValue("[[1], [2]]")), "would fail"),
        (edit.SetConstant("elsewhere", EditValue(data=b"\xff")), "damaged"),
        (edit.SetWeight("elsewhere", EditValue("1")), "saved variables"),
        (edit.SetAttribute("net/first/Add", "colour", "1"), "has no attribute"),
        (edit.SetAttribute("net/first/Add", "data_format", "CHW"), "NHWC"),
        (edit.SetAttribute("net/first/Add", "T", "int32"), "would fail"),
        (edit.SetInputShape("x", (1, 2, 3)), "2 axes"),
        (edit.SetInputShape("x", (None, 5)), "needs the old shape"),
        (edit.SetInputShape("elsewhere", (1,)), "not an input"),
        (edit.FixInput("x", EditValue("[1, 2]")), "shape"),
        (edit.KeepValue("net/act/Mul:0", EditValue("1")), "whole array"),
        (edit.KeepValue("net/act/Mul:3", EditValue("1")), "no output 3"),
        (edit.RenameOutput("net/last/MatMul:0", "x"), "already named"),
        (edit.RenameOutput("net/last/MatMul:0", "a b"), "cannot be a name"),
        (edit.DropUpdate("net/act/Mul"), "no form"),
        (edit.InitialiseFirst("x"), "no initialiser"),
        (edit.RestoreVariables("x"), "no variable"),
        (edit.UseMovingStatistics("x"), "no moving mean"),
    ],
)
def test_an_edit_that_does_not_fit_says_why(one, message):
    with pytest.raises(FramewalkError, match=message):
        exports.network().model().edited(one)


def test_a_problem_without_a_cure_says_why():
    g = GraphBuilder()
    x, ones, none = g.placeholder("float32", [None, 2, 2, 3], "x"), [1.0] * 3, np.float32([])
    g.op("FusedBatchNorm", x, ones, ones, none, none, is_training=True)[0].named("y")
    (problem,) = g.model().check()
    cure = edit.cure_for(loaded(g.model()), problem)
    assert not cure.edits and "no moving mean" in cure.why_not
    assert edit.repaired(loaded(g.model()), ["all"])[1] == [(problem, cure.why_not)]
