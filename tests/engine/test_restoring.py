import pytest

import framewalk
from framewalk.engine import restoring
from framewalk.errors import OpError
from tests.formats import samples
from tests.internals import loaded
from tests.ops.harness import add_node


def run(model, fetch):
    return model.run([fetch], {"x": 4.0})[0]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"a": 0.5}, "has no tensor b"),
        ({"a": 0.5, "b": 2}, "b is int32 in the checkpoint"),
        ({"a": 0.5, "b": [2.0, 3.0]}, r"failed at save/b.*\[2\]"),
    ],
)
def test_a_bad_tensor_fails_only_the_runs_that_read_it(tmp_path, weights, message):
    model = framewalk.load(samples.write_meta_graph(tmp_path / "m", weights))
    assert run(model, "ax") == 2
    with pytest.raises(OpError, match=f"Variable b has no value.*{message}"):
        run(model, "y")
    assert model.run(["y"], {"x": 4.0, "b": 1.0}) == [3]
    with pytest.raises(OpError):  # the user's own restore is as strict as TensorFlow's
        model.run([], {"save/Const": bytes(tmp_path / "m")}, ["save/restore_all"])


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".index", None, "m.index does not exist"),
        (".index", b"", "m.index is damaged"),
        (".data-00000-of-00001", None, "m.data-00000-of-00001 is missing"),
        (".data-00000-of-00001", b"1", "cut short"),
        (".data-00000-of-00001", b"version https://git-lfs.github.com", "git lfs pull"),
    ],
)
def test_a_model_without_weights_opens_and_says_why(tmp_path, suffix, content, message):
    path = samples.write_meta_graph(tmp_path / "m")
    (tmp_path / f"m{suffix}").unlink()
    if content is not None:
        (tmp_path / f"m{suffix}").write_bytes(content)
    model = framewalk.load(path)
    assert message in loaded(model).file.notes[0]
    assert run(model, "x") == 4
    with pytest.raises(OpError, match=message):
        run(model, "y")


def with_init_op(name):
    meta = samples.meta_graph("serve")
    meta.collection_def["legacy_init_op"].node_list.value.append(name)
    return meta, meta.graph_def


def test_a_variable_that_the_saver_leaves_out_is_marked(tmp_path):
    meta = samples.meta_graph("serve")
    add_node(meta.graph_def, "local", "VariableV2", dtype="int32", shape=())
    state = loaded(framewalk.load(samples.write_saved_model(tmp_path, meta))).loaded_state
    assert "checkpoint does not hold it" in state.variables["local"].why_missing


def test_a_table_is_filled_from_its_asset_or_says_why_not(tmp_path):
    meta, graph = with_init_op("init")
    meta.asset_file_def.add(filename="words.txt", tensor_info={"name": "file:0"})
    samples.add_constant(graph, "file", b"/elsewhere/words.txt")
    add_node(graph, "table", "HashTableV2", key_dtype="string", value_dtype="int64")
    fill = "InitializeTableFromTextFileV2"
    add_node(graph, "init", fill, "table", "file", key_index=-2, value_index=-1)
    add_node(graph, "size", "LookupTableSizeV2", "table")
    model = framewalk.load(samples.write_saved_model(tmp_path, meta))
    assert "words.txt is missing" in loaded(model).file.notes[0]
    assert run(model, "y") == 4
    with pytest.raises(OpError, match=r"not ready.*words\.txt"):
        run(model, "size")
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / "words.txt").write_text("one\ntwo\n")
    assert run(framewalk.load(tmp_path), "size") == 2


def test_loading_writes_nothing_even_where_a_run_may(tmp_path):
    meta, graph = with_init_op("write")
    samples.add_constant(graph, "file", bytes(tmp_path / "written"))
    add_node(graph, "write", "WriteFile", "file", "file")
    assert run(framewalk.load(samples.write_saved_model(tmp_path, meta), tmp_path), "y") == 4
    assert not (tmp_path / "written").exists()


@pytest.mark.parametrize("condition", ["true", "unfed"])
def test_an_endless_or_failing_init_loop_is_given_up(tmp_path, monkeypatch, condition):
    monkeypatch.setattr(restoring, "MAX_RESTORING_STEPS", 200)
    meta, graph = with_init_op("exit")
    samples.add_constant(graph, "true", True)
    add_node(graph, "unfed", "Placeholder", dtype="bool")
    add_node(graph, "enter", "Enter", condition, T="bool", frame_name="loop")
    add_node(graph, "merge", "Merge", "enter", "next", T="bool", N=2)
    add_node(graph, "switch", "Switch", "merge", "merge", T="bool")
    add_node(graph, "next", "NextIteration", "switch:1", T="bool")
    add_node(graph, "exit", "Exit", "switch", T="bool")
    assert run(framewalk.load(samples.write_saved_model(tmp_path, meta)), "y") == 4


def test_linked_weights_are_read_only_from_a_granted_folder(tmp_path):
    folder = samples.write_saved_model(tmp_path / "model")
    (folder / "variables").rename(tmp_path / "store")
    (folder / "variables").symlink_to(tmp_path / "store")
    with pytest.raises(OpError, match="outside the model's folder"):
        run(framewalk.load(folder), "y")
    assert run(framewalk.load(folder, tmp_path / "store"), "y") == 4
