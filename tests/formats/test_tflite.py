"""Reading TensorFlow Lite files, which needs no LiteRT."""

from random import Random

import numpy as np
import pytest

import framewalk
from framewalk.errors import FileError, FramewalkError, LimitError
from framewalk.formats.tflite import file as lite_file
from framewalk.formats.tflite.flat import decode, encode
from tests.formats import tflite_samples as samples
from tests.formats.tflite_samples import Sample
from tests.fuzz.mutations import mutate_records
from tests.fuzz.targets import check_converted
from tests.internals import loaded


def test_a_tensor_goes_by_its_name_or_its_key_and_an_op_has_its_index(tmp_path):
    model = framewalk.load(samples.chain().write(tmp_path))
    assert model.infer({"in0": [5, 2]})["out0"].shape == (5, 2)
    assert model.infer({"x": ["rows", 2]})["size"].shape == ("rows", 2)
    assert [loaded(model).graph.nodes[it].number for it in ("more", "size", "y")] == [0, 1, 2]


def test_tensors_with_one_name_or_none_are_told_apart(tmp_path):
    file = samples.chain()
    for tensor, name in zip(file.main.record["tensors"], ["a", "", "a", "a:0", ""], strict=True):
        tensor["name"] = name
    graph = loaded(framewalk.load(file.write(tmp_path))).graph
    assert [it.op for it in graph.nodes.values()] == ["INPUT", "CONSTANT", "ADD", "ABS", "MUL"]
    _, _, more, size, y = graph.nodes.values()
    assert [it.node for it in (*size.inputs, *y.inputs)] == [more.name, size.name, size.name]


def test_every_truncation_is_refused_or_loses_only_padding(tmp_path):
    data = samples.loop().encoded()
    for size in range(8, len(data.rstrip(b"\0")), 7):
        (tmp_path / "cut.tflite").write_bytes(data[:size])
        with pytest.raises(FileError, match=r"cut\.tflite.*(cut short|damaged).*again"):
            framewalk.load(tmp_path / "cut.tflite")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"inputs": [99]}, "tensor 99"),
        ({"outputs": [-1]}, "tensor -1"),
        ({"opcode_index": 9}, "kind of op 9"),
        ({"builtin_options": {"body_subgraph_index": 3}}, "subgraph 3"),
    ],
)
def test_an_index_beyond_its_list_is_named(tmp_path, change, said):
    file = samples.loop()
    file.main.record["operators"][0] |= change
    with pytest.raises(FileError, match=said):
        framewalk.load(file.write(tmp_path))


def test_limits(tmp_path, monkeypatch):
    g = Sample().main
    with pytest.raises(FileError, match="limit of 64 axes"):
        framewalk.load(g.returns(g.input("x", [1] * 65)).write(tmp_path))
    monkeypatch.setattr(lite_file, "MAX_NODES", 5)
    with pytest.raises(LimitError, match="8 ops and tensors"):
        framewalk.load(samples.chain().write(tmp_path))


def test_a_subgraph_that_calls_itself_opens_and_its_run_ends(tmp_path):
    file = Sample()
    g, options = file.main, {"decomposition_subgraph_index": 0}
    g.returns(g.op("STABLEHLO_COMPOSITE", [g.input("x")], ("y",), **options))
    with pytest.raises(FramewalkError, match="100"):
        framewalk.load(file.write(tmp_path)).run(["y"], {"x": 1})


def external(name, length=8):
    g = Sample().main
    g.file.model["external_buffer_groups"] = [{"name": name}]
    g.file.model["external_buffers"] = [{"id": 7, "offset": 4, "length": length}]
    return g.returns(g.tensor("w", (2,), external_buffer=7))


def test_external_weights_come_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    for place in (tmp_path, folder):
        (place / "w.bin").write_bytes(np.array([0, 1, 2], "<f4").tobytes())
    assert framewalk.load(external("w.bin").write(folder)).run(["w"])[0].tolist() == [1, 2]
    for name, length, said in (
        ("../w.bin", 8, "outside"),
        (str(tmp_path / "w.bin"), 8, "outside"),
        ("gone.bin", 8, "missing"),
        ("w.bin", 12, "cut short"),
    ):
        model = framewalk.load(external(name, length).write(folder))
        with pytest.raises(FramewalkError, match=rf"\.bin.*{said}") as fault:
            model.run(["w"])
        assert fault.value.node == "w"


def test_a_table_is_filled_once(tmp_path):
    file = Sample()
    g, start = file.main, file.subgraph("start")
    g.op("CALL_ONCE", [], init_subgraph_index=1)
    for it in (g, start):
        it.op("HASHTABLE", [], ("table", (1,), "resource"), key_dtype="INT64", value_dtype="STRING")
    texts = np.array([2, 16, 17, 19], "<i4").tobytes() + b"abc"
    words = start.constant("words", list(texts), "uint8", dtype="string", shape=(2,))
    start.op("HASHTABLE_IMPORT", ["table", start.constant("keys", [5, 6], "int64"), words])
    inputs = ["table", g.input("x", (3,), "int64"), g.input("other", (1,), "string")]
    g.returns(g.op("HASHTABLE_FIND", inputs, ("y", (3,), "string")))
    (found,) = framewalk.load(file.write(tmp_path)).run(["y"], {"x": [6, 7, 5], "other": [b"?"]})
    assert found.tolist() == [b"bc", b"?", b"a"]


def test_a_file_with_broken_records_opens_or_is_refused(tmp_path):
    rng, opened = Random(0), 0
    for _ in range(200):
        model = decode(rng.choice(samples.FUZZED)().encoded())
        for _ in range(2):
            mutate_records(model, rng)
        try:
            check_converted(encode(model), tmp_path)
            opened += 1
        except FileError as error:
            assert "again" in error.message
    assert 100 < opened < 200
