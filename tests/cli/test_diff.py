"""diff, as a shell would call it."""

import json

import pytest

from framewalk import GraphBuilder
from framewalk_app.cli import main
from framewalk_resources import FOLDER
from tests.compare.pairs import accumulator


@pytest.fixture
def files(tmp_path):
    accumulator().write(tmp_path / "a.pb")
    accumulator(4.5).write(tmp_path / "b.pb")
    return str(tmp_path / "a.pb"), str(tmp_path / "b.pb")


@pytest.mark.parametrize(
    "example", json.loads((FOLDER / "examples/index.json").read_text()), ids=lambda it: it["file"]
)
def test_a_model_compared_with_itself_exits_0(example, capsys):
    path = str(FOLDER / "examples" / example["file"])
    feeds = [f"--feed={name}={text}" for name, text in example["feeds"].items()]
    assert (main(["diff", path, path]), main(["diff", path, path, *feeds])) == (0, 0)
    assert "The runs are the same" in capsys.readouterr().out


def test_it_names_the_weight_and_with_feeds_the_first_node(files, capsys):
    assert main(["diff", *files]) == 1
    said = capsys.readouterr().out
    assert "weights  table  1 of 4 differs" in said and "Values" not in said
    assert main(["diff", *files, "--feed", "x=2"]) == 1
    said = capsys.readouterr().out
    assert "loop/item in iteration 3 of loop" in said and "20.0 against 21.0" in said
    assert "error along the run  ___" in said


def test_json_has_the_changes_and_the_curve(files, capsys):
    assert main(["diff", *files, "--feed", "x=random", "--json"]) == 1
    found = json.loads(capsys.readouterr().out)
    assert [(it["kind"], it["name"]) for it in found["changes"]] == [("weights", "table")]
    first = found["values"]["first"]
    assert (first["node"], first["iterations"]) == ("loop/item", [3])
    assert [first["position"], first["error"]] in found["values"]["errors"]


def test_an_input_that_only_one_model_has_can_be_fed(files, tmp_path, capsys):
    g = GraphBuilder()
    x, scale = (g.placeholder("float32", [], name=name) for name in ("x", "scale"))
    (x * scale).named("out")
    g.write(tmp_path / "c.pb")
    words = ["diff", files[0], str(tmp_path / "c.pb"), "--feed", "x=2"]
    assert main(words) == 2
    assert "In B: These inputs need values: scale" in capsys.readouterr().err
    assert main([*words, "--feed", "scale=10"]) == 1
    assert "The runs are the same" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--feed", "z=1"], "no node named z"),
        (["--fetch", "out"], "need values: x"),
        (["--feed", "x=1", "--fetch", "nothing"], "no node named nothing"),
        (["--tolerance", "2"], "from 0 to below 1"),
    ],
)
def test_a_wrong_call_exits_2(files, capsys, words, message):
    assert main(["diff", *files, *words]) == 2
    assert message in capsys.readouterr().err


def test_an_unreadable_file_exits_2(files, tmp_path):
    assert main(["diff", files[0], str(tmp_path / "absent.pb")]) == 2
