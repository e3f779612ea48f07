"""The expected values are those of TensorFlow.js 4.22."""

import json
from random import Random

import numpy as np
import pytest

import framewalk
from framewalk.errors import FileError, FramewalkError, LimitError
from framewalk.formats.loading import read_model
from framewalk.formats.tfjs import reader
from framewalk_app.cli import main
from tests.formats import tfjs_samples as samples
from tests.fuzz.targets import SEPARATOR, TARGETS

WEIGHTS = {
    "w": np.float32([1.5, -2, 3]),
    "bytes": np.float32([-1, -0.75, 62.75]),
    "shorts": np.float32([2.5, 32769.5]),
    "halves": np.float32([0.5, -65504]),
    "whole": np.int32([-1, 0, 2]),
    "long": np.int64(-7),
    "flags": np.array([False, True]),
    "words": np.array([b"", "é".encode()], object),
    "pairs": np.complex64([1 - 2j]),
}


def scaled(path):
    return framewalk.load(path).run(["scaled"], {"given": 2.0})[0].tolist()


def rewrite(path, change):
    document = json.loads(path.read_text())
    change(document)
    path.write_text(json.dumps(document))


@pytest.mark.parametrize("shards", [1, 7])
def test_weights_of_each_kind_are_decoded_wherever_the_shards_are_cut(tmp_path, shards):
    model = framewalk.load(samples.write_weights_of_each_kind(tmp_path, shards))
    for got, expected in zip(model.run(list(WEIGHTS), {}), WEIGHTS.values(), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)


def test_it_opens_by_its_file_its_folder_or_a_shard(tmp_path):
    folder = tmp_path / "web"
    folder.mkdir()
    path = samples.write_weights_of_each_kind(folder)
    for place in (path, folder, tmp_path, folder / "group1-shard1of1.bin"):
        assert scaled(place) == [3, -4, 6]


def test_it_opens_as_an_editor_saves_it(tmp_path):
    path = samples.write_weights_of_each_kind(tmp_path)
    text = "\n" + json.dumps(json.loads(path.read_text()), indent=8)
    (tmp_path / "COPY.JSON").write_text(text, "utf-8-sig", newline="\r\n")
    assert scaled(tmp_path / "COPY.JSON") == [3, -4, 6]


@pytest.mark.parametrize("by_id", [True, False])
def test_the_initialiser_fills_the_table_here_and_in_a_part(tmp_path, by_id):
    path, part = samples.write_table(tmp_path, by_id), tmp_path / "part.pb"
    assert main(["extract", str(path), "--fetch", "found", "-o", str(part)]) == 0
    for model in map(framewalk.load, (path, part)):
        assert model.run(["found"], {"x": [b"b", b"z", b"a"]})[0].tolist() == [20, -1, 10]
        assert model.check() == []


WITH_BIAS = [
    (["BiasAdd"], [9, -11]),
    (["BiasAdd", "Relu6"], [6, 0]),
    (["BiasAdd", "Prelu"], [9, -2.75]),
]
WITHOUT_BIAS = [(["NoOp", "Relu"], [8, 0]), (["NoOp", "Prelu"], [8, -3])]


@pytest.mark.parametrize(
    ("op", "steps", "expected"),
    [(op, *it) for op in ("_FusedConv2D", "_FusedMatMul") for it in WITH_BIAS]
    + [("FusedDepthwiseConv2dNative", *it) for it in WITH_BIAS + WITHOUT_BIAS],
)
def test_fusions(tmp_path, op, steps, expected):
    x = np.full((1, 2) if op == "_FusedMatMul" else (1, 1, 1, 2), 4, np.float32)
    model = framewalk.load(samples.write_fusion(tmp_path, op, steps))
    assert model.run(["y"], {"x": x})[0].ravel().tolist() == expected


def test_prelu(tmp_path):
    model = framewalk.load(samples.write_prelu(tmp_path))
    assert model.run(["y"], {"x": [[-4, -4], [4, 0]]})[0].tolist() == [[-2, -1], [4, 0]]


@pytest.mark.parametrize(
    "write",
    [
        samples.write_prelu,
        lambda it: samples.write_fusion(it, "_FusedMatMul", ["BiasAdd", "Prelu"]),
    ],
)
def test_its_own_ops_are_not_handed_to_tensorflow(tmp_path, capsys, write):
    path = str(write(tmp_path))
    assert main(["run", path, "--feed", "x=[[1,2]]", "--verify"]) != 0
    assert "is TensorFlow.js's own" in capsys.readouterr().err
    for command in (["extract", path, "--fetch", "y"], ["fix", path]):
        assert main([*command, "-o", str(tmp_path / "part.pb")]) == 0
        assert "TensorFlow lacks" in "".join(capsys.readouterr())


def lead_outside(shard):
    outside = shard.rename(shard.parent.parent / shard.name)
    name = f"../{outside.name}"
    rewrite(shard.with_name("model.json"), lambda it: it["weightsManifest"][0].update(paths=[name]))


def link_outside(shard):
    shard.symlink_to(shard.rename(shard.parent.parent / shard.name))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda it: it.unlink(), "is not in the model's folder"),
        (lambda it: it.write_bytes(it.read_bytes()[:-1]), "is cut short"),
        (lambda it: it.write_bytes(b"version https://git-lfs.github.com/spec/v1\n"), "is a Git"),
        (lead_outside, "lies outside"),
        (link_outside, "lies outside"),
    ],
)
def test_a_bad_shard_is_named_and_stops_only_what_needs_it(tmp_path, capsys, harm, message):
    folder = tmp_path / "web"
    folder.mkdir()
    path = samples.write_weights_of_each_kind(folder, 3)
    harm(folder / "group1-shard2of3.bin")
    message = f"group1-shard2of3.bin {message}"
    assert message in read_model(path).notes[0]
    assert framewalk.load(path).run(["free"], {"x": 2.0}) == [-2]
    with pytest.raises(FramewalkError, match=message):
        scaled(path)
    assert main(["extract", str(path), "--fetch", "y", "-o", str(tmp_path / "part.pb")]) == 0
    assert message in "".join(capsys.readouterr())


def test_a_shard_that_is_too_long_gets_a_note(tmp_path):
    path = samples.write_prelu(tmp_path)
    (tmp_path / "group1-shard1of1.bin").write_bytes(bytes(12))
    assert "describes 8 of the 12 bytes" in read_model(path).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"modelTopology": {"model_config": {}}}', "layers model.*tfjs_graph_model"),
        ('{"modelTopology": {"node": [{"na', "cut short or damaged"),
        ('{"modelTopology": {"node": 3}}', "damaged TensorFlow.js model"),
        ('{"modelTopology": {}}', "no nodes"),
        ('{"name": "package"}', "not a TensorFlow.js model"),
        ('[{"paths": []}]', "not a TensorFlow.js model"),
    ],
)
def test_other_json_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "model.json").write_text(content)
    with pytest.raises(FileError, match=message):
        framewalk.load(tmp_path)


def test_limits(tmp_path, monkeypatch):
    path = samples.write_prelu(tmp_path)
    rewrite(path, lambda it: it["weightsManifest"][0]["weights"][0].update(shape=[2**30] * 2))
    with pytest.raises(FileError, match="impossible shape"):
        framewalk.load(path)
    path.write_text('{"modelTopology": ' + "[" * 200_000)
    with pytest.raises(LimitError, match="too deeply"):
        framewalk.load(path)
    monkeypatch.setattr(reader, "MAX_JSON_MODEL_BYTES", 1000)
    with pytest.raises(LimitError):
        framewalk.load(path)


def places_in(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from places_in(value[key])


def test_any_value_in_any_place_raises_only_framewalk_errors(tmp_path):
    target, rng, outcomes = TARGETS["tfjs"], Random(0), set()
    values = [None, True, -1, 0, 2**70, 1e300, "", "^", "x:y", "\ud800", "DT_HALF", [], [[]], {}]
    for seed in target.seeds(tmp_path) * 200:
        text, shard = seed.split(SEPARATOR)
        document = json.loads(text)
        holder, key = rng.choice(list(places_in(document)))
        holder[key] = rng.choice(values)
        try:
            target.check(json.dumps(document).encode() + SEPARATOR + shard, tmp_path)
            outcomes.add(True)
        except FramewalkError:
            outcomes.add(False)
    assert outcomes == {True, False}
