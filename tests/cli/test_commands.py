"""info, shapes, check, run and ops, as a shell would call them."""

import json
import subprocess
import sys

import numpy as np
import pytest

from framewalk import GraphBuilder
from framewalk_app.cli import main
from framewalk_resources import FOLDER
from tests.formats import samples

COUNTER = str(FOLDER / "examples" / "counter.pb")


@pytest.fixture
def halver(tmp_path):
    g = GraphBuilder()
    x = g.placeholder("float32", [None, 2], name="x")
    g.op("CheckNumerics", x / 2.0, message="half", name="half")
    g.save(str(tmp_path / "saved" / "model"), {"x": x}, name="save")
    g.write(tmp_path / "my model.pb")
    return str(tmp_path / "my model.pb")


def printed_json(capsys, *words):
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_tags_choose_among_the_graphs_of_a_saved_model(tmp_path, capsys):
    samples.write_saved_model(tmp_path, samples.meta_graph("train"), samples.meta_graph("serve"))
    summary = printed_json(capsys, "info", str(tmp_path), "--tags", "train")
    assert (summary["tags"], summary["other_tags"]) == (["train"], [["serve"]])
    assert main(["info", str(tmp_path)]) == 0
    assert "--tags picks another" in capsys.readouterr().out
    assert main(["check", COUNTER, "--tags", "train"]) == 2
    assert "only one graph" in capsys.readouterr().err


def test_info_names_the_inputs_outputs_and_loops(capsys):
    summary = printed_json(capsys, "info", COUNTER)
    assert summary["inputs"] == [
        {"name": "limit:0", "tensor": "limit:0", "dtype": "int32", "shape": []}
    ]
    assert [output["name"] for output in summary["outputs"]] == ["sum:0"]
    assert (len(summary["frames"]), summary["cannot_run"]) == (1, {})
    assert main(["info", COUNTER]) == 0
    assert "limit:0  int32[]" in capsys.readouterr().out


def test_shapes_narrow_with_an_input(capsys, halver):
    assert printed_json(capsys, "shapes", halver)["half:0"]["shape"] == ["batch", 2]
    assert printed_json(capsys, "shapes", halver, "--input", "x=8,2")["half:0"]["shape"] == [8, 2]


def test_run_prints_the_likely_outputs(capsys):
    assert main(["run", COUNTER, "--feed", "limit=5"]) == 0
    assert capsys.readouterr().out == "sum:0  int32[]\n10\n"


def test_run_reads_a_file_and_saves_one(tmp_path, halver):
    (tmp_path / "x.csv").write_text("2,4\n6,8\n")
    words = [
        "--feed",
        f"x={tmp_path / 'x.csv'}",
        "--fetch",
        "half",
        "--out",
        str(tmp_path / "o.npz"),
    ]
    assert main(["run", halver, *words]) == 0
    assert np.load(tmp_path / "o.npz")["half"].tolist() == [[1, 2], [3, 4]]


def test_a_graph_writes_only_where_it_is_allowed_to(tmp_path, halver):
    words = ["run", halver, "--feed", "x=ones", "--fetch", "save"]
    (tmp_path / "saved").mkdir()
    assert main(words) == 1
    assert not list((tmp_path / "saved").iterdir())
    assert main([*words, "--allow-write", str(tmp_path / "saved")]) == 0
    assert (tmp_path / "saved" / "model.index").exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "These inputs need values: x (float32[?,2])"),
        (["--feed", "x"], 2, "not a name and a value"),
        (["--feed", "z=1"], 2, "no node named z"),
        (["--feed", "x=[1,2,3]"], 2, "[3]"),
        (["--feed", "x=gone.npy"], 2, "gone.npy does not exist"),
        (["--feed", "x=ones", "--out", "o.txt"], 2, "o.npz"),
        (["--feed", "x=[[1,nan]]"], 1, "half: half: the tensor has 1 NaN"),
    ],
)
def test_a_bad_call_gets_one_line_and_its_status(capsys, halver, words, status, message):
    assert main(["run", halver, "--fetch", "half", *words]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize("command", ["info", "shapes", "check", "run"])
def test_an_unreadable_file_is_status_two(capsys, tmp_path, command):
    (tmp_path / "empty.pb").touch()
    assert main([command, str(tmp_path / "empty.pb")]) == 2
    assert "empty" in capsys.readouterr().err


def test_check_fails_on_errors_and_a_name_cannot_steer_the_terminal(capsys, tmp_path):
    assert printed_json(capsys, "check", COUNTER) == []
    (tmp_path / "g.pbtxt").write_text(r'node { name: "a" op: "NoOp" input: "^\033[2J" }')
    assert main(["check", str(tmp_path / "g.pbtxt")]) == 1
    assert r"\x1b[2J" in capsys.readouterr().out


def test_ops_lists_at_least_five_hundred(capsys):
    assert len({op["name"] for op in printed_json(capsys, "ops")}) >= 500


def test_a_tensorflow_graph_loads_nothing_that_other_formats_need(tmp_path):
    script = (
        "import sys; from framewalk_app.cli import main\n"
        "import framewalk_app.gui.shell.window\n"
        f"for command in 'info', 'shapes', 'check': main([command, {COUNTER!r}])\n"
        f"assert main(['run', {COUNTER!r}, '--feed', 'limit=1']) == 0\n"
        f"assert main(['render', {COUNTER!r}, '-o', 'picture.png']) == 0\n"
        "print(*sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    loaded = set(printed.splitlines()[-1].split())
    assert "numpy" in loaded
    assert not loaded & {"ai_edge_litert", "flatbuffers", "onnx", "onnxruntime"}


def test_the_commands_do_not_load_qt():
    script = (
        "import sys; from framewalk_app.cli import main\n"
        f"for command in 'info', 'shapes', 'check': main([command, {COUNTER!r}])\n"
        f"main(['run', {COUNTER!r}, '--feed', 'limit=1'])\n"
        "sys.exit('PySide6' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0
