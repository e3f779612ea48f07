"""A verdict never includes what was not read or run."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest

import framewalk
from framewalk import GraphBuilder
from framewalk.compare import compare_structure
from framewalk.compare.gaps import gap_between
from framewalk.compare.weights import table_change, tensor_change
from framewalk.errors import LimitError
from framewalk.formats.checkpoints.reader import Checkpoint
from framewalk.graph.attrs import FunctionRef
from framewalk.ops.values import Variable
from framewalk_app.cli import main
from tests.compare.damaged import DAMAGE, damaged
from tests.formats import samples
from tests.internals import loaded
from tests.ops.harness import add_node


def diff(capsys, *words):
    """The status, the text and the JSON."""
    words = ["diff", *map(str, words)]
    status, said = main(words), capsys.readouterr().out
    assert main([*words, "--json"]) == status
    return status, said, json.loads(capsys.readouterr().out)


def written(path, graph):
    path.write_bytes(graph.SerializeToString())
    return path


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("feeds", [[], ["--feed", "question=1"]])
def test_unread_weights_are_not_the_same(tmp_path, capsys, how, feeds):
    a, b = damaged(tmp_path / "a", how), damaged(tmp_path / "b", how)
    status, said, data = diff(capsys, a, b, *feeds)
    assert (status, data["differs"], data["changes"]) == (2, None, [])
    assert "Could not compare: A's a and b" in said and how in said
    assert "weights included" not in said and "runs are the same" not in said
    result = framewalk.diff(a, b, {"question": 1})
    assert (result.values_differ, len(result.not_compared)) == (None, 4)


@pytest.mark.parametrize("how", DAMAGE)
def test_check_warns_of_unread_weights(tmp_path, capsys, how):
    problems = framewalk.load(damaged(tmp_path, how)).check()
    assert {(it.severity, it.kind) for it in problems} == {("warning", "unreadable-weights")}
    assert problems[0].node == "a" and how in problems[0].message
    assert main(["check", str(tmp_path)]) == 0
    assert "No problems" not in capsys.readouterr().out


def test_weights_beyond_a_limit_are_unread(tmp_path, capsys, monkeypatch):
    def refuse(*_):
        raise LimitError("It is too large.")

    monkeypatch.setattr(Checkpoint, "read", refuse)
    model = samples.write_saved_model(tmp_path)
    assert [it.kind for it in framewalk.load(model).check()] == ["unreadable-weights"]
    assert diff(capsys, model, model)[0] == 2


def test_one_unread_model_differs_and_says_why(tmp_path, capsys):
    status, said, _ = diff(capsys, samples.write_saved_model(tmp_path), damaged(tmp_path / "b"))
    assert status == 1 and "Could not compare: B's a and b" in said


def test_a_variable_that_was_never_saved_is_no_problem_but_is_counted(tmp_path, capsys):
    meta = samples.meta_graph("serve")
    add_node(meta.graph_def, "local", "VariableV2", dtype="float32", shape=())
    model = samples.write_saved_model(tmp_path, meta)
    assert framewalk.load(model).check() == []
    status, said, data = diff(capsys, model, model)
    assert (status, data["differs"], data["not_compared"]) == (0, False, [])
    assert "for 1 of their variables and tables neither has a saved value" in said


def lacking_an_op(graph):
    graph.node.add(name="out", op="SomebodysOwn", input=["y"])


def beyond_a_limit(graph):
    samples.add_constant(graph, "sizes", np.array([2**24, 2**24], np.int32))
    add_node(graph, "out", "Fill", "sizes", "y", T="float32")


def lacking_a_ref_value(graph):
    add_node(graph, "v", "VariableV2", dtype="float32", shape=())
    add_node(graph, "out", "Mul", "v", "y", T="float32")


def lacking_a_resource_value(graph):
    add_node(graph, "v", "VarHandleOp", dtype="float32", shape=())
    add_node(graph, "out", "ReadVariableOp", "v", "^y", dtype="float32")


def lacking_entries(graph):
    add_node(graph, "table", "HashTableV2", key_dtype="string", value_dtype="float32")
    samples.add_constant(graph, "key", b"k")
    add_node(graph, "out", "LookupTableFindV2", "table", "key", "y", Tin="string", Tout="float32")


def giving_a_list(graph):
    add_node(graph, "out", "OptionalFromValue", "y", Toutput_types=["float32"])


@pytest.mark.parametrize(
    "end",
    [
        lacking_an_op,
        beyond_a_limit,
        lacking_a_ref_value,
        lacking_a_resource_value,
        lacking_entries,
        giving_a_list,
    ],
)
def test_runs_that_were_not_seen_through_are_not_the_same(tmp_path, capsys, end):
    end(graph := samples.frozen_graph())
    path = written(tmp_path / "a.pb", graph)
    status, said, data = diff(capsys, path, path, "--feed", "x=1", "--fetch", "out")
    assert (status, data["values"]["differs"]) == (2, None)
    assert "Could not compare the runs" in said and "out" in data["values"]["not_compared"][0]


def test_a_fault_of_the_models_own_is_the_same_as_far_as_it_goes(tmp_path, capsys):
    g = GraphBuilder()
    g.op("CheckNumerics", g.placeholder("float32", [], name="x"), message="x", name="out")
    g.write(path := tmp_path / "a.pb")
    status, said, _ = diff(capsys, path, path, "--feed", "x=nan")
    assert status == 0 and "the same up to where both fail" in said


@pytest.fixture
def copies(tmp_path):
    """Of a model that keeps an asset's path in a variable, and reads the asset."""
    meta = samples.meta_graph("serve")
    graph = meta.graph_def
    samples.add_constant(graph, "asset", b"words.txt")
    add_node(graph, "path", "VariableV2", dtype="string", shape=())
    add_node(graph, "set_path", "Assign", "path", "asset", T="string")
    add_node(graph, "words", "ReadFile", "path")
    meta.asset_file_def.add(filename="words.txt").tensor_info.name = "asset:0"
    meta.collection_def["saved_model_main_op"].node_list.value.append("set_path")
    first = samples.write_saved_model(tmp_path / "a", meta)
    (first / "assets").mkdir()
    (first / "assets/words.txt").write_text("one")
    return first, shutil.copytree(first, tmp_path / "b")


def test_an_asset_counts_by_its_contents_and_not_its_folder(copies, capsys):
    assert diff(capsys, *copies, "--fetch", "path", "--fetch", "words")[0] == 0
    (copies[1] / "assets/words.txt").write_text("two")
    status, said, _ = diff(capsys, *copies)
    assert status == 1 and "the asset words.txt has other contents" in said
    (copies[1] / "assets/words.txt").unlink()
    status, said, _ = diff(capsys, *copies)
    assert status == 2 and "The asset words.txt cannot be read" in said


def exported(folder, key, serving, saving):
    """The two calls have the given names, as an exporter numbers them."""
    meta = samples.meta_graph("serve")
    graph = meta.graph_def
    function = graph.library.function.add(ret={"b": "a"})
    function.signature.name = "f"
    function.signature.input_arg.add(name="a", type="DT_FLOAT")
    function.signature.output_arg.add(name="b", type="DT_FLOAT")
    add_node(graph, "saver_filename", "Placeholder", dtype="float32", shape=())
    for name, source in ((serving, "y"), (saving, "saver_filename")):
        types = {"Tin": ["float32"], "Tout": ["float32"]}
        add_node(graph, name, "StatefulPartitionedCall", source, f=FunctionRef("f"), **types)
    outputs = meta.signature_def["serving_default"].outputs
    outputs.clear()
    outputs[key].name = f"{serving}:0"
    return samples.write_saved_model(folder, meta)


def test_lone_outputs_pair_off_although_another_call_has_the_path(tmp_path):
    first = exported(tmp_path / "a", "result", "call", "call_1")
    second = exported(tmp_path / "b", "output_0", "call_1", "call")
    assert framewalk.diff(first, second, {"question": 3}).values_differ is False


def test_an_inner_tensor_is_not_paired_with_the_others_lone_output(tmp_path, capsys):
    first = samples.write_saved_model(tmp_path)
    second = written(tmp_path / "b.pb", samples.frozen_graph())
    assert main(["diff", str(first), str(second), "--feed", "x=1", "--fetch", "ax"]) == 2
    assert "The second model has no ax" in capsys.readouterr().err


def test_calls_beyond_the_limit_are_not_the_same(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("framewalk.graph.calls.MAX_REPEATED_CALLS", 0)
    model = exported(tmp_path, "result", "call", "call_1")
    status, said, _ = diff(capsys, model, model)
    assert status == 2 and "types in 1 call are beyond the limit" in said


def test_state_that_no_walked_node_declares_is_compared(tmp_path):
    models = [loaded(framewalk.load(samples.write_saved_model(tmp_path))) for _ in range(2)]
    for model, value in zip(models, (1, 2), strict=True):
        model.loaded_state.resources["v"] = Variable("call_1/v", "int64", (), np.array(value))
    assert [it.name for it in compare_structure(*models).changes] == ["call_1/v"]


def test_a_table_is_compared_in_full():
    row = np.zeros(2000)
    other = row.copy()
    other[1000] = 1
    assert table_change({1: row}, {1: row.copy()}) == ""
    assert table_change({1: row}, {1: other}).startswith("1 of its keys")


def test_large_tensors_are_compared_in_pieces():
    first = np.ones((4096, 4096), np.float32)
    second = first.copy()
    tracemalloc.start()
    try:
        assert tensor_change(first, second) == ""
        assert tracemalloc.get_traced_memory()[1] < first.nbytes / 4
    finally:
        tracemalloc.stop()
    second[0, 0], second[4000, 7] = 1.5, 4
    assert gap_between(first, second).text == "2 of 16,777,216 differ; [4000, 7] is 1.0 against 4.0"
    assert "[7, 4000] is 1.0" in gap_between(first.T, second.T).text
