"""`Model.run_each`, and `diff` over a data set."""

import json

import numpy as np
import pytest
import soundfile
from PIL import Image

import framewalk
from framewalk import FramewalkError, GraphBuilder
from framewalk.limits import STREAM_STATES_KEPT
from tests import converted_samples
from tests import sample_models as models
from tests.formats.samples import record
from tests.sample_models import CLASSES, POINTS, WEIGHTS

SCORES = (POINTS @ WEIGHTS)[:, None]


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def identity(dtype, shape):
    g = GraphBuilder()
    g.placeholder(dtype, shape, "x").named("y")
    return g.model()


def classify(samples=None, **options):
    samples = samples or {"x": POINTS}
    return models.classifier().model().run_each(["scores"], samples, **options)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npy", lambda it: np.save(it, POINTS)),
        ("a.npy", lambda it: np.save(it, np.asfortranarray(POINTS))),
        ("a.npy", lambda it: np.save(it, POINTS[:, None].astype(">f8"))),
        ("a.npz", lambda it: np.savez_compressed(it, other=[1], X=POINTS)),
        ("a.json", lambda it: it.write_text(json.dumps(POINTS.tolist()))),
        (
            "a.jsonl",
            lambda it: it.write_text("\n".join(json.dumps({"x": x}) for x in POINTS.tolist())),
        ),
        ("a.csv", lambda it: np.savetxt(it, POINTS, delimiter=",", header="a,b", comments="")),
        ("a.csv", lambda it: it.write_text("Title\r\n\r\n2,5;1\r\n1;3,5\r\n-2;-1,5\r\n4;0,5\r\n")),
        (
            "a.tsv",
            lambda it: it.write_text("id\tX\n" + "".join(f"7\t{x}\n" for x in POINTS.tolist())),
        ),
    ],
)
def test_each_kind_of_file_gives_the_same_rows(tmp_path, name, write):
    write(tmp_path / name)
    assert np.array_equal(classify(name).stacked("scores"), SCORES)


def test_any_row_of_a_long_array_is_reached():
    rows = np.arange(300 * 1000, dtype=np.float32).reshape(300, 1000)
    np.savez_compressed("a.npz", x=rows)
    runs = identity("float32", [1000]).run_each(["y"], "a.npz")
    assert np.array_equal(runs.stacked("y"), rows)
    debugger = runs.debug(217)
    debugger.resume()
    assert np.array_equal(debugger.results()[0], rows[217])


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_damaged_array_gives_rows_or_a_message(tmp_path, save):
    path, generator = tmp_path / f"a.np{'y' if save is np.save else 'z'}", np.random.default_rng(0)
    save(path, POINTS)
    whole, model, refused = path.read_bytes(), identity("float32", [None, 2]), 0
    for _ in range(300):
        data = bytearray(whole[: generator.choice([len(whole), generator.integers(1, len(whole))])])
        data[generator.integers(len(data))] = generator.integers(256)
        path.write_bytes(data)
        try:
            assert len(model.run_each(["y"], path)) <= len(POINTS)
        except FramewalkError:
            refused += 1
    assert 100 < refused < 300


def test_a_folder_runs_in_natural_order_past_a_bad_file(tmp_path):
    (tmp_path / "set").mkdir()
    for shade in (10, 9, 100):
        Image.new("L", (2, 2), shade).save(f"set/{shade}.png")
    for name in ("50.png", ".DS_Store", "Thumbs.db"):
        (tmp_path / "set" / name).write_bytes(b"\0broken")
    runs = identity("float32", [1, 2, 2, 1]).run_each(["y"], "set")
    assert [it.name for it in runs] == ["9.png", "10.png", "50.png", "100.png"]
    assert np.array_equal(runs.stacked("y")[:, 0, 0, 0, 0], [9, 10, np.nan, 100], equal_nan=True)
    assert "50.png" in runs[2].fault.message


def test_records_and_lines_are_strings(tmp_path):
    (tmp_path / "a.tfrecord").write_bytes(record(b"one") + record(b"two") + record(b"cut")[:-3])
    (tmp_path / "a.txt").write_bytes(b"one\r\n\r\ntwo\r\n")
    model = identity("string", [None])
    records = model.run_each(["y"], "a.tfrecord")
    assert [it.outputs[0].tolist() for it in list(records)[:2]] == [[b"one"], [b"two"]]
    assert "record 2" in records[2].fault.message
    assert model.run_each(["y"], "a.txt").stacked("y").tolist() == [[b"one"], [b"two"]]


def test_a_bad_row_of_a_table_spoils_no_other(tmp_path):
    (tmp_path / "a.csv").write_text("1,2,3\n2.5,1\n1,oops\n4,0.5\n")
    assert [bool(it.fault) for it in classify("a.csv")] == [True, False, True, False]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"x": [1.0], "place": [0, 1]}, "x has 1, place has 2"),
        ({"x": [], "place": []}, "no samples"),
        ({"x": 3}, "list or an array"),
        ("wide.npy", "Say which of"),
        ({"x": "wide.npy"}, r"rows have shape \[3,4\]"),
        ({"x": "absent.npy"}, "does not exist"),
    ],
)
def test_samples_that_cannot_be_meant_are_refused(samples, message):
    np.save("wide.npy", np.zeros((2, 3, 4)))
    with pytest.raises(FramewalkError, match=message):
        models.logarithm().model().run_each(["y"], samples)


def test_outputs_of_several_shapes_are_all_saved():
    runs = identity("int32", [None]).run_each(["y"], {"x": [[1], [2, 3]]})
    runs.save("out.npz")
    assert {name: it.tolist() for name, it in np.load("out.npz").items()} == {
        "y/0": [1],
        "y/1": [2, 3],
    }


def test_rows_and_json_objects_become_examples(tmp_path):
    g = GraphBuilder()
    records, missing = g.placeholder("string", [None], "x"), np.zeros(0, np.float32)
    parsed = g.op(
        "ParseExample",
        records,
        np.zeros(0, object),
        [],
        ["size"],
        [missing],
        sparse_types=[],
        dense_shapes=[[]],
    )
    parsed[-1].named("y")
    (tmp_path / "a.csv").write_text("Size\n1.5\nbig\n3\n")
    (tmp_path / "a.jsonl").write_text('{"size": 1.5}\n{"size": \n{"size": 3}\n')
    for name in ("a.csv", "a.jsonl"):
        sizes = g.model().run_each(["y"], name).stacked("y")
        assert np.array_equal(sizes, [[1.5], [np.nan], [3]], equal_nan=True)


# Streams


@pytest.mark.parametrize("seed", range(3))
def test_any_block_is_debugged_from_the_state_that_it_began_with(seed):
    generator = np.random.default_rng(seed)
    values = generator.random(generator.integers(100, 300), np.float32)
    model = models.accumulator().model()
    runs = model.run_each(["y"], {"x": values}, carry=True)
    plain = [model.run(["y"], {"x": it})[0] for it in values]
    assert np.array_equal(runs.stacked("y"), plain)
    for number in generator.integers(len(values), size=12):
        debugger = runs.debug(number)
        debugger.resume()
        assert debugger.results()[0] == plain[number]
        assert len(runs._results.sampler._kept) <= STREAM_STATES_KEPT + 1


def test_without_carry_each_sample_starts_alike():
    outputs = models.accumulator().model().run_each(["y"], {"x": [1, 1, 1]}).stacked("y")
    assert outputs[0] == outputs[1] == outputs[2]


def test_a_sound_streams_with_an_output_fed_back():
    sound = models.write_sound("in.wav")
    runs = models.echo().model().run_each(["y", "next"], "in.wav", feed_back={"state": "next"})
    runs.save("out.wav")
    saved, rate = soundfile.read("out.wav", dtype="float32")
    assert rate == 8000 and np.array_equal(saved, sound + 0.5 * np.pad(sound, (16, 0))[:100])
    debugger = runs.debug(3)
    debugger.resume()
    assert np.array_equal(debugger.value("state")[0], sound[32:48])


def test_blocks_that_overlap_are_added():
    sound = models.write_sound("in.wav", 96)
    identity("float32", [1, 16]).run_each(["y"], "in.wav", hop=8).save("out.wav")
    covered = np.repeat([1, 2, 1], [8, 80, 8])
    assert np.array_equal(soundfile.read("out.wav", dtype="float32")[0], sound * covered)


# Expected values


@pytest.mark.parametrize(
    "text",
    [
        "0\n1\n2\n1\n",
        "\ufeffLabel\r\n0\r\n1\r\n\r\n2\r\n1\r\n",
        "Our test set\nid;Target;note\n1;0,0;a\n2;1,0;b\n3;2,0;c\n4;1,0;d\n",
        "1,0,0\n0,1,0\n0,0,1\n0,1,0\n",
        "ant\nBee\ncat\nbee\n",
        "id,class\n1,ant\n2,bee\n3,cat\n4,bee\n",
        "0,1,2,1\n",
    ],
)
def test_expected_classes_as_people_save_them(tmp_path, text):
    (tmp_path / "want.csv").write_text(text, "utf-8", newline="")
    (tmp_path / "labels.txt").write_text("ant\nbee\ncat\n")
    runs = classify(expected="want.csv", labels="labels.txt")
    assert [it.is_right for it in runs] == [True, True, True, False]
    assert runs[3].trouble == "wrong: ant, not bee"


def test_expected_values_are_matched_to_files_by_name(tmp_path):
    for number, (point, label) in enumerate(zip(POINTS, CLASSES, strict=True)):
        (tmp_path / "set" / str(label)).mkdir(parents=True, exist_ok=True)
        np.save(f"set/{label}/p{number}.npy", point)
    (tmp_path / "want.csv").write_text("Label,File\n2,P2.npy\n1,set\\0\\p3.npy\n0,p0\n1,p1.npy\n")
    wrong = [it.name for it in classify("set", expected="want.csv") if not it.is_right]
    assert wrong == ["0/p3.npy"]
    assert all(it.is_right for it in classify("set", expected="set"))


def test_expected_floats_allow_for_rounding_only():
    expected = SCORES * np.array([1, 1 + 1e-6, 1.01, np.nan])[:, None, None]
    assert [it.is_right for it in classify(expected=expected)] == [True, True, False, False]


def test_one_score_is_judged_at_a_half():
    runs = identity("float32", [1]).run_each(["y"], {"x": [0.9, 0.4, 0.6]}, expected=[1, 0, 0])
    assert [it.is_right for it in runs] == [True, True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n1\n2\n", "3 expected values for 4"),
        ("a\nb\n3rd\nd\n", "labels"),
        ("id\n1\n2\n3\n4\n", "none headed"),
    ],
)
def test_expected_values_that_do_not_fit_are_refused(tmp_path, text, message):
    (tmp_path / "want.txt").write_text(text)
    with pytest.raises(FramewalkError, match=message):
        classify(expected="want.txt")


# Two models


def test_diff_finds_the_samples_that_differ():
    g = GraphBuilder()
    x = g.placeholder("float32", [None, 2], "x")
    g.op("MatMul", g.op("Minimum", x, 3.0, name="clip"), WEIGHTS, name="dense").named("scores")
    found = framewalk.diff(models.classifier().model(), g.model(), samples={"x": POINTS})
    assert [it.number for it in found.samples if it.error] == [3, 1]
    assert found.values_differ and found.suspects[0] == "dense"


def test_diff_across_formats_allows_for_quantisation_but_not_for_clipping(tmp_path):
    g = GraphBuilder()
    x = g.placeholder("float32", [1, 4], "x")
    ((x + x) + x).named("y")
    other = converted_samples.write_quantised(tmp_path / "b.tflite")
    rows = np.random.default_rng(0).uniform(-15, 15, (20, 4)).astype(np.float32)
    sound = framewalk.diff(g.model(), other, samples={"x": rows})
    assert sound.values_differ is False and 0 < sound.samples[0].error < 0.1
    rows[11] = [40, -35, 30, 38]
    clipped = framewalk.diff(g.model(), other, samples={"x": rows})
    assert clipped.values_differ and clipped.samples[0].number == 11
