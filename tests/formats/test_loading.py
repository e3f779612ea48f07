import gzip
import io
import os
import pickle
import zipfile

import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

import framewalk
from framewalk.errors import FileError, FramewalkError, LimitError, UsageError
from framewalk.formats.loading import read_model
from framewalk.schemas import message_class
from tests.formats import samples

BINARY = samples.frozen_graph().SerializeToString()
TEXT = text_format.MessageToString(samples.frozen_graph())


def refusal(path):
    with pytest.raises(FileError) as raised:
        read_model(path)
    return str(raised.value)


META = samples.meta_graph().SerializeToString()
SAVED = samples.saved_model().SerializeToString()
EVENTS = samples.event_log({"graph_def": BINARY}, {"step": 1, "summary": {}})


def y_of(path):
    return framewalk.load(path).run(["y"], {"x": 4.0})[0]


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    ("content", "format"),
    [
        (BINARY, "GraphDef"),
        (TEXT, "GraphDef (text)"),
        ("\ufeff# A graph\r\n\r\n" + TEXT.replace("\n", "\r\n"), "GraphDef (text)"),
        ("# A graph\r" + TEXT.replace("\n", "\r"), "GraphDef (text)"),
        ("\n" + TEXT, "GraphDef (text)"),
        (META, "MetaGraph"),
        (text_format.MessageToString(samples.meta_graph("x")), "MetaGraph (text)"),
        (SAVED, "SavedModel"),
        (text_format.MessageToString(samples.saved_model()), "SavedModel (text)"),
        (EVENTS, "Event file"),
        (EVENTS[:-3], "Event file"),
        (samples.event_log({"meta_graph_def": META}), "Event file"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_formats_are_told_apart_by_content(tmp_path, content, format):
    path = write(tmp_path / "модель 1.PB", content)
    model = read_model(path)
    assert (model.format, model.graph.nodes["x"].op) == (format, "Placeholder")
    assert list(tmp_path.iterdir()) == [path]


def test_a_graph_with_a_broken_node_or_only_functions_opens(tmp_path):
    graph = samples.frozen_graph()
    graph.node[0].op = ""
    assert len(read_model(write(tmp_path / "g", graph.SerializeToString())).graph.nodes) == 3
    function = {"signature": {"name": "f"}, "node_def": [{"name": "n", "op": "NoOp"}]}
    library = message_class("GraphDef")(library={"function": [function]})
    assert "f" in read_model(write(tmp_path / "g", library.SerializeToString())).graph.library


@pytest.mark.parametrize(
    "picked",
    [
        "..",
        ".",
        "saved_model.pb",
        "fingerprint.pb",
        "variables",
        "variables/variables",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
    ],
)
def test_any_part_of_a_saved_model_opens_it(tmp_path, picked):
    folder = samples.write_saved_model(tmp_path / "模型 [v2]" / "10")
    write(folder / "fingerprint.pb", b"\x08\x01")
    (folder.parent / "9").mkdir()
    write(folder.parent / "9" / "saved_model.pb", BINARY)
    folder.chmod(0o555)
    assert framewalk.load(folder / picked).run(["answer"], {"question": 4.0}) == [4]


@pytest.mark.parametrize(
    "picked",
    [
        ".",
        "checkpoint",
        *(f"m.ckpt-10{s}" for s in ("", ".meta", ".index", ".data-00000-of-00001")),
    ],
)
def test_any_part_of_a_checkpoint_opens_it(tmp_path, picked):
    samples.write_meta_graph(tmp_path / "m.ckpt-9", {"a": 0.0, "b": 0.0})
    samples.write_meta_graph(tmp_path / "m.ckpt-10")
    write(tmp_path / "checkpoint", r'model_checkpoint_path: "C:\\runs\\m.ckpt-10"')
    assert y_of(tmp_path / picked) == 4


def test_a_graph_saved_once_serves_later_checkpoints(tmp_path):
    write(tmp_path / "m.meta", META)
    samples.save(tmp_path / "m-9", {"a": 0.0, "b": 9.0})
    samples.save(tmp_path / "m-10", {"a": 0.0, "b": 10.0})
    assert [y_of(tmp_path / name) for name in ("m.meta", "m-9.index", ".")] == [10, 9, 10]
    assert read_model(tmp_path).notes == (
        "The graph comes from m.meta, and the weights from m-10.",
    )


def test_a_relative_path_survives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(samples.write_saved_model(tmp_path / "m") / "variables")
    model = framewalk.load("variables.index")
    monkeypatch.chdir(tmp_path)
    assert model.run(["y"], {"x": 4.0}) == [4]


def test_tags(tmp_path):
    tag_sets = ("train",), ("serve", "gpu"), ("serve",)
    samples.write_saved_model(tmp_path, *(samples.meta_graph(*tags) for tags in tag_sets))
    model = read_model(tmp_path)
    assert (model.tags, model.other_tags) == (("serve",), (("train",), ("gpu", "serve")))
    assert read_model(tmp_path, ["serve", "gpu"]).tags == ("gpu", "serve")
    with pytest.raises(UsageError, match="train; gpu,serve; serve"):
        read_model(tmp_path, ["eval"])


def test_signatures(tmp_path):
    meta = samples.meta_graph("serve")
    meta.signature_def["__saved_model_init_op"].outputs["init"].name = "x"
    meta.signature_def["classify"].inputs["r"].composite_tensor.components.add(name="x:0")
    model = read_model(samples.write_saved_model(tmp_path, meta))
    assert list(model.signatures) == ["serving_default", "classify"]
    assert model.signatures["serving_default"].outputs == {"answer": "y:0"}
    assert model.signatures["classify"].inputs == {"r/0": "x:0"}
    assert [run.targets for run in model.initialisers] == [("save/restore_all",), ("x",)]


def zipped(name):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, "{}")
    return file.getvalue()


WRONG_FILES = {
    "is empty": [b"", b"\r\n"],
    "cut short": [BINARY[:-9], META[:-9], SAVED[:-9], EVENTS[:60], BINARY[:9]],
    "is damaged": [BINARY[:20] + b"\xff" * 9 + BINARY[29:], BINARY[:40] + bytes(99)],
    "git lfs pull": [b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n"],
    "web page": [b"\n\n<!DOCTYPE html><html>", b"<HTML><body>404"],
    "Keras": [b"\x89HDF\r\n\x1a\n", zipped("metadata.json"), b'{"class_name": "Sequential"}'],
    "ONNX": [b"\x08\x07\x12\x07pytorch\x1a\x032.1:\x02\x12\0", b"\x08\x0a:\x02\x12\0"],
    "PyTorch": [zipped("archive/data.pkl"), pickle.dumps({}, 2)],
    "Unpack": [zipped("model/saved_model.pb"), gzip.compress(BINARY)],
    "NumPy": [zipped("x.npy")],
    "protobuf, but holds no graph": [b"\x08\x99\x01\x10\x05", b"\x0a\x03a\nb", b"\x22\x02\x08\x1b"],
    "not UTF-8": [TEXT.encode("utf-16"), b'node { name: "\xe9" }'],
    "is a label map": [b"item { id: 1 name: 'cat' }"],
    "is text, but not a graph": [b"layer { name: 'cat' }"],
    "line 3, column 3.*opp": [TEXT.replace("op:", "opp:", 1).encode()],
    "line 1.*Expected": [b'node { name: "a"'],
    "no nodes": [b"versions { producer: 27 }"],
    "event file with no graph": [samples.event_log()],
    "TFRecord file of data": [samples.record(b"\x0a\x02\x0a\0"), samples.record(b"\xff") * 2],
    "is not a GraphDef": [b"\x07\x01\x02"],
}


@pytest.mark.parametrize(
    ("message", "index"), [(m, i) for m, files in WRONG_FILES.items() for i in range(len(files))]
)
def test_each_wrong_file_is_named(tmp_path, message, index):
    path = write(tmp_path / "model.pb", WRONG_FILES[message][index])
    with pytest.raises(FileError) as raised:
        read_model(path)
    assert str(raised.value).startswith(str(path))
    assert raised.match(f"model.pb .*{message}")


def test_wrong_places(tmp_path):
    assert "does not exist" in refusal(tmp_path / "absent" / "model.pb")
    assert "does not exist" in refusal(tmp_path / "a\0b")
    assert "Cannot read" in refusal(tmp_path / ("n" * 300))
    assert "holds no model" in refusal(tmp_path)
    samples.save(tmp_path / "ckpt-1", samples.WEIGHTS)
    for picked in (".", "ckpt-1", "ckpt-1.index"):
        assert "weights but no graph" in refusal(tmp_path / picked)
    write(tmp_path / "a.pb", BINARY)
    assert y_of(tmp_path) == 12
    write(tmp_path / "b.pb", BINARY)
    assert "2 models, such as a.pb, b.pb" in refusal(tmp_path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "model.pb")
    with pytest.raises(FileError, match="pipe"):
        read_model(tmp_path / "model.pb")


def test_a_small_file_cannot_ask_for_much(tmp_path):
    graph = samples.frozen_graph()
    tensor = graph.node[1].attr["value"].tensor
    tensor.ClearField("tensor_content")
    tensor.tensor_shape.dim.add(size=10**12)
    with pytest.raises(LimitError):
        y_of(write(tmp_path / "huge.pb", graph.SerializeToString()))
    with pytest.raises(FramewalkError):
        read_model(write(tmp_path / "deep.pbtxt", "node {" + "attr { value { func {" * 5000))


@pytest.mark.parametrize("stated", [{"i": 1}, {"list": {"f": [0.5]}}, {"func": {"name": "f"}}, {}])
def test_an_attribute_of_the_wrong_kind_is_reported(tmp_path, stated):
    graph = samples.frozen_graph()
    graph.node[0].attr["shape"].CopyFrom(message_class("AttrValue")(**stated))
    model = framewalk.load(write(tmp_path / "g.pb", graph.SerializeToString()))
    assert model.infer()["x:0"].shape is None
    assert any("must be of the kind shape" in p.message and p.node == "x" for p in model.check())


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.sampled_from([BINARY, TEXT.encode(), META, SAVED, EVENTS]), st.integers(0, 2**32))
def test_a_damaged_file_opens_or_gets_a_message(tmp_path_factory, content, seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(len(content))
    damaged = content[:start] + rng.bytes(rng.integers(3)) + content[start + rng.integers(3) :]
    path = write(tmp_path_factory.getbasetemp() / "damaged.pb", damaged)
    try:
        graph = read_model(path).graph
    except FileError as error:
        assert error.message.startswith(str(path))
    else:
        assert graph.nodes or graph.library


def test_a_folder_opens_its_only_model_one_level_down(tmp_path):
    samples.write_saved_model(tmp_path / "export")
    (tmp_path / "pictures").mkdir()
    assert framewalk.load(tmp_path).run(["answer"], {"question": 4})[0] == 4
    samples.write_meta_graph(tmp_path / "training" / "model")
    assert "holds 2 models, such as export, training" in refusal(tmp_path)


def test_a_chunked_saved_model_is_named(tmp_path):
    samples.write_saved_model(tmp_path)
    (tmp_path / "saved_model.pb").rename(tmp_path / "saved_model.cpb")
    for path in (tmp_path, tmp_path / "variables", tmp_path / "saved_model.cpb"):
        assert "without experimental_image_format" in refusal(path)


def test_a_newer_attribute_is_ignored_with_a_warning(tmp_path):
    graph = samples.frozen_graph()
    graph.node[-1].attr["invented_later"].b = True
    (tmp_path / "future.pb").write_bytes(graph.SerializeToString())
    model = framewalk.load(tmp_path / "future.pb")
    assert model.run(["y"], {"x": 2})[0] == 6
    (problem,) = model.check()
    assert (problem.severity, problem.node) == ("warning", "y")
    assert "Mul has no attribute invented_later" in problem.message
    assert read_model(tmp_path / "future.pb").notes == (f"y: {problem.message}",)
