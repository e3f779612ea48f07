"""Sounds, records, nested lists and tables with named columns, as inputs."""

import gzip
import json
import shlex
from itertools import combinations
from pathlib import Path
from random import Random

import numpy as np
import pytest
import soundfile
from PIL import Image

import framewalk
from framewalk import FramewalkError, TensorType
from framewalk.formats import AudioOptions, form_as_json, json_as_form, records
from framewalk.formats.columns import NamedTable
from framewalk.formats.fitting import fit_shape, matches
from framewalk.graph.quantisation import Quantisation, QuantisedType
from framewalk.session import features_of
from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.workspaces.file import Workspace, load_workspace, save_workspace
from framewalk_app.cli import main
from tests.formats import fed_models
from tests.formats.fed_models import echo
from tests.formats.samples import record
from tests.internals import loaded

pytestmark = pytest.mark.filterwarnings("ignore:Ignored in")

STEREO = np.stack([np.arange(20), -3 * np.arange(20)], 1).astype(np.float32) / 128
MONO = STEREO.mean(axis=1)
TABLE = 'Age,fare,home_town\n22,7.25,Zürich\n38,1271.5,"Paris, TX"\n'
PEOPLE = {
    "Age": [[22], [38]],
    "fare": [7.25, 1271.5],
    "home_town": ["Zürich".encode(), b"Paris, TX"],
}
PARTS = ["flat_out", "splits_out", "places_out", "stored_out", "sizes_out"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("stereo.wav", STEREO, 8000)


def written(name, data):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def as_lists(feeds):
    return {name: value.tolist() for name, value in feeds.items()}


def ran(capsys, graph, flags):
    graph.write("model.pb")
    assert main(["run", "model.pb", "--out", "out.npz", *shlex.split(flags)]) == 0
    with np.load("out.npz") as saved:
        return dict(saved), capsys.readouterr().err


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        (None, {}, MONO),
        ([None], {}, MONO),
        ([None, None], {}, MONO[None]),
        ([None, 1], {}, MONO[:, None]),
        ([None, 12], {}, MONO[None, :12]),
        ([1, 24, 1], {}, np.pad(MONO, (0, 4))[None, :, None]),
        ([None, 2], {}, STEREO),
        ([None, 2, None], {}, STEREO.T[None]),
        ([None, None, None], {"channels": 2, "length": 5}, STEREO[None, :5]),
    ],
)
def test_a_sound_takes_the_inputs_shape(shape, options, expected):
    value = echo("float32", shape).model().read("stereo.wav", **options)["x"]
    np.testing.assert_array_equal(value, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.WAV", "PCM_24"), ("a.wav", "FLOAT"), ("a.flac", None), ("a.aiff", None)],
)
def test_each_encoding_gives_the_same_samples(name, subtype):
    soundfile.write(name, STEREO, 8000, subtype)
    np.testing.assert_array_equal(echo("float32", [None, 2]).model().read(name)["x"], STEREO)


def test_resampling_keeps_the_pitch_and_is_told_of(capsys):
    soundfile.write("tone.wav", np.sin(2 * np.pi * 440 * np.arange(44100) / 44100) / 2, 44100)
    saved, said = ran(capsys, echo("float32", [None]), "--feed tone.wav --with rate=16000")
    expected = np.sin(2 * np.pi * 440 * np.arange(16000) / 16000) / 2
    np.testing.assert_allclose(saved["out:0"][100:-100], expected[100:-100], atol=2e-3)
    assert "44,100 Hz, 1 channel, 44,100 samples (1.00 s); resampled to 16,000 Hz" in said


def test_a_graph_that_decodes_wav_gets_one_from_another_kind_of_file():
    g = framewalk.GraphBuilder()
    g.op("DecodeWav", g.placeholder("string", (), name="wav"), name="out")
    soundfile.write("a.flac", STEREO, 8000)
    model = g.model()
    np.testing.assert_array_equal(model.run(["out"], model.read("a.flac"))[0], STEREO)
    assert model.read("stereo.wav")["wav"].item() == Path("stereo.wav").read_bytes()
    assert model.run(["out:1"], model.read("stereo.wav", rate=4000)) == [4000]


@pytest.mark.parametrize(
    ("dtype", "shape", "options", "words"),
    [
        ("float32", [1, 49, 40], {}, "not a waveform"),
        ("float32", [None, None, 40], {}, "not a waveform"),
        ("float32", [None, 3], {}, "has 2 channels, not 3"),
        ("float32", [None], {"channels": 2}, "no axis for channels"),
        ("float32", [None], {"rate": 10**9}, "sample rate must be"),
        ("float32", [None], {"length": 10**15}, "limit"),
        ("float32", [None], {"rate": "fast"}, "whole number"),
        ("int32", [None], {}, "floats or int16"),
    ],
)
def test_a_sound_that_does_not_suit(dtype, shape, options, words):
    with pytest.raises(FramewalkError, match=words):
        echo(dtype, shape).model().read("stereo.wav", **options)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r").rstrip(),
        "Passengers by fare\nExported today,,\n\n" + TABLE.replace("\n", "\n,,\n\n"),
        "sep=;\nHOME TOWN;Fare ;age;\nZürich;7,25;22;\nParis, TX;1.271,5;38;\n",
        '"","Age:0","fare","home-town"\n0,"22","7.25","Zürich"\n1,38,"1,271.50","Paris, TX"',
        TABLE.replace("\n", "\n  \n"),
        "Age\tfare\thome_town\n22\t7,25\tZürich\n38\t1\xa0271,5\tParis, TX\n",
        'Age, fare, home_town\n22.0, 7.25e0, Zürich\n+38, 1271.5, "Paris, TX"\n',
    ],
)
def test_a_table_as_people_save_it(text):
    assert as_lists(fed_models.passengers().model().read(written("a.csv", text))) == PEOPLE


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE.replace("7.25", ""), "Line 2, column fare: The cell is empty"),
        (TABLE.replace("7.25", "$7"), r"Line 2, column fare: '\$7' is not a number"),
        (TABLE.replace('"', ""), "Line 3 has 4 cells, but the header has 3"),
        (TABLE + "60,1278.75,Total\n", "Line 4 looks like totals"),
        ("", "is empty"),
        (TABLE + "Source: the ship\n", "Line 4 has 1 cell"),
        (TABLE.replace("Zürich", '"Zürich'), "is not CSV"),
        ("Age;fare;home_town\n1;1,200;a\n", "could mark decimals or thousands"),
        ("age,AGE,fare\n1,2,3\n", "unclear which value goes to Age"),
        ("Age,fare,home_town\n", "no row below the header"),
        ("a,b\n1,2\n", "could be for Age, fare and home_town"),
        (TABLE.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_table_that_is_unclear_is_refused(text, words):
    with pytest.raises(FramewalkError, match=words):
        fed_models.passengers().model().read(written("a.csv", text))


def test_json_and_npz_go_by_names_too():
    model, towns = fed_models.passengers().model(), ["Zürich", "Paris, TX"]
    columns = {"age": [22, 38], "FARE": [7.25, 1271.5], "home_town": towns}
    rows = [dict(zip(columns, it, strict=True)) for it in zip(*columns.values(), strict=True)]
    np.savez("a.npz", **columns)
    for name in (
        "a.npz",
        written("a.json", json.dumps(columns)),
        written("b.json", json.dumps({"instances": rows})),
        written("a.jsonl", "\r\n\r\n".join(map(json.dumps, rows))),
    ):
        assert as_lists(model.read(name)) == PEOPLE
    with pytest.raises(FramewalkError, match="has the key 'fare' twice"):
        model.read(written("c.json", '{"fare": 1, "fare": 2}'))


def test_a_named_feed_wins_over_a_column_and_other_columns_get_a_note(capsys):
    Path("year=1912").mkdir()
    written("year=1912/a.csv", "id,age,fare,home_town\n7,22,7.25,Cork\n")
    saved, said = ran(capsys, fed_models.passengers(), "--feed year=1912/a.csv --feed fare=1")
    assert (saved["age_out:0"].tolist(), saved["fare_out:0"].tolist()) == ([[22]], [1])
    assert "no input has that name: id" in said
    assert main(shlex.split("diff model.pb model.pb --feed year=1912/a.csv")) == 0
    assert "The runs are the same" in capsys.readouterr().out


def test_a_bad_row_does_not_spoil_the_others():
    path = Path(written("a.csv", "x\n1\nmany\n3\n"))
    table = NamedTable(path, {"x": TensorType("int32", (None, 1))})
    first, bad, last = table.rows()
    assert [as_lists(table.values(it)) for it in (first, last)] == [{"x": [[1]]}, {"x": [[3]]}]
    with pytest.raises(FramewalkError, match="Line 3"):
        table.values(bad)


def test_a_whole_number_among_floats_is_a_real_value_for_a_quantised_input():
    wanted = QuantisedType("int8", (1,), Quantisation((0.5,), (3,)))
    for text, dtype in (("x\n1\n0.5\n", np.float32), ("x\n1\n2\n", np.int8)):
        table = NamedTable(Path(written("a.csv", text)), {"x": wanted})
        assert table.value(next(table.rows()), "x").dtype == dtype


def test_axes_are_added_just_where_one_shape_results():
    rng, outcomes = Random(0), set()
    for _ in range(500):
        shape = [rng.choice([1, 2, 3]) for _ in range(rng.randrange(4))]
        wanted = tuple(rng.choice([None, None, 1, 2, 3]) for _ in range(rng.randrange(5)))
        fitting = set()
        for places in combinations(range(len(wanted)), len(shape)):
            sizes = dict(zip(places, shape, strict=True))
            if matches(each := tuple(sizes.get(at, 1) for at in range(len(wanted))), wanted):
                fitting.add(each)
        outcomes.add(min(len(fitting), 2))
        if len(fitting) == 1:
            assert {fit_shape(np.zeros(shape), TensorType(None, wanted)).shape} == fitting
        else:
            with pytest.raises(FramewalkError, match="could mean" if fitting else "input takes"):
                fit_shape(np.zeros(shape), TensorType(None, wanted))
    assert outcomes == {0, 1, 2}


def test_a_shape_settles_a_files_axes_and_sizes_a_fill(capsys):
    np.save("a.npy", np.ones(3))
    for flags in ("--feed a.npy --with shape=?,1", "--feed x=ones --with x.shape=3x1"):
        saved, _ = ran(capsys, echo("float32", [None, None]), flags)
        assert saved["out:0"].tolist() == [[1], [1], [1]]
    assert "rank of x is unknown" in ran(capsys, echo("float32", None), "--feed x=ones")[1]


def test_an_images_options(capsys):
    Image.new("RGB", (6, 4), (255, 0, 0)).save("red.png")
    options = "size=1x2", "channels=bgr", "scale=-1..1", "layout=chw", "batch=off"
    flags = " --with ".join(["--feed red.png", *options])
    saved, _ = ran(capsys, echo("float32", None), flags)
    assert saved["out:0"].tolist() == [[[-1, -1]], [[-1, -1]], [[1, 1]]]


def test_records_come_from_any_kind_of_file():
    model = fed_models.reviews().model()
    rows = [{"stars": 4, "tags": ["a", "b"]}, {"stars": 1.5}]
    (made,) = model.run(["records"], {"records": rows})
    stars, tags = model.run(["y", "parse:1"], {"records": made})
    assert (stars.tolist(), tags.tolist()) == ([4, 1.5], [b"a", b"b"])
    as_proto = {"features": {"feature": {"stars": {"floatList": {"value": [1.5]}}}}}
    for name, data in {
        "a.tfrecord": b"".join(map(record, made)),
        "train-00000-of-00001": gzip.compress(b"".join(map(record, made))),
        "a.json": json.dumps([rows[0], {"stars": 1.5, "tags": None}], indent=2),
        "b.json": json.dumps({"examples": [rows[0], as_proto]}),
        "c.json": json.dumps({"records": rows}),
        "a.jsonl": "\n".join(map(json.dumps, rows)),
        "a.csv": "Tags;Stars\n['a', 'b'];4\n;1,5\n",
    }.items():
        assert model.read(written(name, data))["records"].tolist() == made.tolist(), name


def test_a_column_that_is_no_feature_gets_a_note_and_a_bad_record_its_number(capsys):
    written("a.csv", "stars,tag\n4,kettle\n")
    assert "no feature has that name: tag" in ran(capsys, fed_models.reviews(), "--feed a.csv")[1]
    with pytest.raises(FramewalkError, match="Record 2: A record lacks stars"):
        fed_models.reviews().model().run(["y"], {"records": [{"stars": 1}, {}]})


def test_records_are_read_up_to_the_damage_and_a_batch_has_a_limit(monkeypatch):
    found = records.read_records(Path(written("a.tfrecord", record(b"a") + record(b"b")[:-1])))
    assert next(found) == b"a"
    with pytest.raises(FramewalkError, match="cut short at record 1"):
        next(found)
    written("b.tfrecord", record(b"a") * 3)
    with pytest.raises(FramewalkError, match="3 rows, but the input takes"):
        echo("string", ()).model().read("b.tfrecord")
    monkeypatch.setattr(records, "MAX_BATCH_OF_RECORDS_BYTES", 100)
    with pytest.raises(FramewalkError, match="limit for one batch"):
        echo("string", [None]).model().read("b.tfrecord")


@pytest.mark.parametrize("tags", ["a", "12", ["a", "b"], '"quoted"', "[", " é", "b'x'", ""])
def test_a_record_comes_back_from_its_form(tags):
    features = features_of(loaded(fed_models.reviews().model()), "records:0")
    given = {"stars": 4.5, "tags": tags}
    form = json_as_form(json.dumps(given), features)
    assert json.loads(form_as_json(form, features)) == given


def test_nested_lists_become_the_parts_of_ragged_and_sparse_inputs():
    model = framewalk.load(fed_models.write_composites(Path("model")))
    given = {"rows": [[1, 2], [], [3]], "ids": [[0, None, 5], [7]]}
    expected = [[1, 2, 3], [0, 2, 2, 3], [[0, 0], [0, 2], [1, 0]], [0, 5, 7], [2, 4]]
    for feeds in (
        given,
        model.read(written("a.json", json.dumps(given))),
        model.read("[[1 2] [] [3]]", "rows") | model.read("[[0, null, 5], [7]]", "ids"),
        model.read(written("b.json", str(given["rows"])), "rows") | {"ids": given["ids"]},
    ):
        assert [it.tolist() for it in model.run(PARTS, feeds)] == expected
    column = model.read(written("a.csv", 'rows\n"[1, 2]"\n[]\n[3]\n'))
    assert as_lists(column) == {"rows/0": expected[0], "rows/1": expected[1]}
    assert model.run(["flat_out"], {"rows/0": [1, 2]})[0].tolist() == [1, 2]
    assert model.run(["places_out"], {"ids/indices": [[0, 3]]})[0].tolist() == [[0, 3]]


def test_a_feed_replaces_one_part_that_a_workspace_has(tmp_path, capsys):
    folder = fed_models.write_composites(tmp_path / "model")
    inputs = {"flat:0": InputSource(text="1"), "splits:0": InputSource(text="0, 1")}
    setup = RunSetup(("flat_out:0", "splits_out:0"), inputs=inputs)
    save_workspace(Path("a.framewalk"), Workspace(folder, "", setup))
    assert main(["run", "a.framewalk", "--feed", "rows/0=[7]"]) == 0
    assert "[7.]" in capsys.readouterr().out
    assert main(["run", "a.framewalk", "--feed", "rows=[[7], [8, 9]]"]) == 0
    assert "[0, 1, 3]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("rows", "[[1], 2]", "lists 2 deep"),
        ("rows", "[[[1]]]", "input takes"),
        ("ids", "[[1, 2, 3, 4, 5]]", "has length 5"),
        ("ids", "[[1.5]]", "does not fit int32"),
        ("ids", "[[[1]]]", "Remove some brackets"),
    ],
)
def test_wrong_nested_lists(name, text, words):
    with pytest.raises(FramewalkError, match=words):
        framewalk.load(fed_models.write_composites(Path("model"))).read(text, name)


@pytest.mark.parametrize(
    ("fields", "version"),
    [({}, 1), ({"audio": AudioOptions(8000)}, 2), ({"by_name": True}, 2), ({"is_whole": True}, 2)],
)
def test_a_workspace_is_of_version_2_only_if_an_input_needs_it(tmp_path, fields, version):
    setup = RunSetup(inputs={"x:0": InputSource(text="1", **fields)})
    save_workspace(path := tmp_path / "a.framewalk", Workspace(tmp_path / "a.pb", "", setup))
    saved = json.loads(path.read_text())
    assert saved["version"] == version and load_workspace(path).setup == setup
    save_workspace(path, load_workspace(path))
    assert json.loads(path.read_text()) == saved
    assert saved["setup"]["inputs"]["x:0"].keys() & {"audio", "by_name", "is_whole"} == {*fields}
