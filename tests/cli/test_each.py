"""`run --each`, `--json` and `--fail-on-nan`, and `diff --each`."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import soundfile

from framewalk.session import DataSet
from framewalk.session.setup import RunSetup
from framewalk.session.workspaces.file import Workspace, save_workspace
from framewalk_app.cli import main
from tests import sample_models as models


@pytest.fixture
def call(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for make in (models.logarithm, models.classifier, models.accumulator, models.echo):
        make().write(f"{make.__name__}.pb")
    Path("rows.csv").write_text("id,Place,X\n1,0,1\n2,1,-1\n3,7,1\n4,oops,1\n5,2,2\n")
    np.save("points.npy", models.POINTS)

    def call(line):
        return main(shlex.split(line)), *capsys.readouterr()

    return call


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_bad_samples_are_reported_and_keep_their_rows(call):
    status, out, err = call("run logarithm.pb --each rows.csv --fetch y --out o.npz")
    assert status == 1 and "No input is named id" in err
    assert "2 failed: samples 2 and 3. 1 gave NaN or infinity: sample 1." in out
    assert "sample 2  failed: pick" in out and "Line 5" in out
    saved = np.load("o.npz")
    np.testing.assert_allclose(saved["y"], [[0], [np.nan], [np.nan], [np.nan], [3 * np.log(2)]])
    assert saved["failed_samples"].tolist() == [2, 3]


@pytest.mark.parametrize(("x", "text"), [("[1,-1]", "1 NaN"), ("[0,0]", "2 infinities")])
def test_nan_is_mentioned_and_fails_only_on_request(call, x, text):
    line = f"run logarithm.pb --feed x={x} --feed place=0 --fetch y"
    status, _, err = call(line)
    assert status == 0 and f"y has {text}" in err
    status, out, err = call(f"{line} --fail-on-nan --json")
    assert status == 1 and "log made" in err
    assert (strict(out)["cause"]["node"], strict(out)["non_finite"]) == ("log", ["y"])


def test_fail_on_nan_names_the_sample_and_the_op(call):
    np.save("x.npy", [1.0, 2, -3, 4])
    line = "run logarithm.pb --each x.npy --feed place=0"
    assert call(line)[0] == 0
    status, _, err = call(f"{line} --fail-on-nan")
    assert status == 1 and "In sample 2" in err and "Log(-3" in err.replace("[", "")


def test_json_has_values_and_faults(call):
    line = "run logarithm.pb --fetch y --json --feed x=[1,-1] --feed place="
    found = strict(call(f"{line}0")[1])
    assert found["outputs"] == {"y": {"dtype": "float32", "shape": [2], "values": [0, "NaN"]}}
    status, out, _ = call(f"{line}7")
    assert status == 1 and strict(out)["fault"]["node"] == "pick"
    samples = strict(call("run logarithm.pb --each rows.csv --json --watch place*2")[1])["samples"]
    assert [it["fault"] and it["fault"]["node"] for it in samples] == [
        None,
        None,
        "pick",
        "place",
        None,
    ]
    assert samples[4]["watches"] == {"place*2": "4"}


def test_watches_do_not_change_a_stream(call):
    np.save("x.npy", np.arange(5.0))
    line = "run accumulator.pb --each x.npy --fetch y --json"
    plain, carried, watched = (
        [it["outputs"]["y"]["values"] for it in strict(call(line + flags)[1])["samples"]]
        for flags in ("", " --carry", " --carry --watch x")
    )
    assert plain[0] == carried[0] and plain[1:] != carried[1:] and carried == watched


def test_a_stream_starts_from_its_feed_and_is_saved_as_sound(call):
    sound = models.write_sound("in.wav")
    line = (
        "run echo.pb --each in.wav --feed-back state=next --feed state=ones --fetch y --out o.wav"
    )
    status, _, err = call(line)
    assert status == 0 and "8,000 Hz" in err and "blocks of 16" in err
    before = np.pad(sound, (16, 0), constant_values=1)[:100]
    assert np.array_equal(soundfile.read("o.wav", dtype="float32")[0], sound + 0.5 * before)


def test_labels_name_each_answer(call):
    Path("labels.txt").write_text("ant\nbee\ncat\n")
    lines = call("run classifier.pb --each points.npy --labels labels.txt")[1].splitlines()
    assert [it.split()[-1] for it in lines[:4]] == ["ant", "bee", "cat", "ant"]


def test_a_workspace_runs_its_data_set_unless_a_feed_replaces_it(call):
    np.save("want.npy", [0, 1, 2, 1])
    data = DataSet({"x:0": Path("points.npy")}, expected=Path("want.npy"), opened=1)
    setup = RunSetup(("scores:0",), data_set=data)
    save_workspace(Path("a.framewalk"), Workspace(Path("classifier.pb"), "", setup))
    assert "3 right (75.0%) by the top class" in call("run a.framewalk")[1]
    assert "sample" not in call("run a.framewalk --feed x=[[1,2]]")[1]


def test_diff_gives_the_agreement_and_the_worst_samples(call):
    models.classifier(models.WEIGHTS * np.float32([1, 3, 1])).write("other.pb")
    assert call("diff classifier.pb classifier.pb --each points.npy")[0] == 0
    status, out, _ = call("diff classifier.pb other.pb --each points.npy")
    assert status == 1 and "0 of 4 samples agree" in out and "the same in 3 (75.0%)" in out
    found = strict(call("diff classifier.pb other.pb --each points.npy --json")[1])["samples"]
    assert [it["number"] for it in found["worst_first"] if not it["same_top"]] == [0]
