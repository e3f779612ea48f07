"""`framewalk run --labels`, and the same readings from the library."""

import json
import zipfile

import pytest

import framewalk
from framewalk.presentation import ResultChoices
from framewalk.session.setup import RunSetup
from framewalk.session.workspaces.file import Workspace, save_workspace
from framewalk_app.cli import main
from tests.formats.tflite_samples import Sample
from tests.readable_graphs import classifier


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    classifier().write(tmp_path / "graph.pb")
    (tmp_path / "pets.txt").write_text("cat\n\x1b[2Jdog\nfish\n")

    def run(*flags, x="[[1, 7, 2]]"):
        status = main(["run", "graph.pb", "--feed", f"x={x}", *flags])
        return status, *capsys.readouterr()

    return run


def test_the_top_classes_follow_the_outputs_as_text(run):
    _, plain, _ = run()
    status, out, _ = run("--labels", "pets.txt")
    assert status == 0 and "Classes" not in plain
    assert out.removeprefix(plain).splitlines()[0] == r"Classes of y:0 (suggested): \x1b[2Jdog"
    assert out.splitlines()[-2].split() == ["0", "cat", "10.00%"]


def test_each_item_of_a_batch_has_its_answer_up_to_a_limit(run):
    _, out, _ = run("--labels", "pets.txt", x=str([[5, 1, 1], [1, 1, 5]] * 5))
    answers = [line.split()[-1] for line in out.splitlines() if line.startswith("Classes")]
    assert answers == ["cat", "fish"] * 4
    assert out.endswith("The batch has 2 more items.\n")


def test_labels_that_do_not_fit_are_an_error_and_the_outputs_are_not_lost(run, tmp_path):
    (tmp_path / "two.txt").write_text("cat\ndog\n")
    status, out, errors = run("--labels", "two.txt")
    assert status == 2 and "y:0" in out and "has 2 labels, but there are 3 classes" in errors
    status, out, errors = run("--labels", "lost.txt")
    assert (status, out) == (2, "") and "lost.txt does not exist" in errors


def test_a_script_gets_them_as_json(run):
    (reading,) = json.loads(run("--labels", "pets.txt", "--json", x="[[9, 7, 2]]")[1])["readings"]
    assert (reading["headline"], reading["is_suggested"]) == ("cat", True)
    assert reading["rows"][0] == ["0", "cat", "50.00%"]


def test_a_workspace_keeps_its_labels_and_runs_without_them(run, tmp_path, capsys):
    setup = RunSetup.of_literals(["y"], {"x": "[[9, 7, 2]]"})
    choices = ResultChoices(labels=tmp_path / "pets.txt")
    saved = Workspace(tmp_path / "graph.pb", "", setup, results=choices)
    save_workspace(tmp_path / "a.framewalk", saved)
    assert main(["run", "a.framewalk"]) == 0
    assert "(suggested): cat" in capsys.readouterr().out
    (tmp_path / "pets.txt").unlink()
    assert main(["run", "a.framewalk"]) == 0
    assert "pets.txt does not exist" in capsys.readouterr().err


def test_the_library_gives_the_same_reading(run):
    model, feeds = framewalk.load("graph.pb"), {"x": [[9, 7, 2]]}
    reading = model.interpret(feeds, labels="pets.txt")
    assert str(reading).replace("\x1b", r"\x1b") in run("--labels", "pets.txt", x=feeds["x"])[1]
    debugger = model.debug(["y"], feeds)
    debugger.resume()
    assert debugger.interpret(labels="pets.txt") == reading
    with pytest.raises(framewalk.FramewalkError, match="The box order cannot be up"):
        model.interpret(feeds, box_order="up")


def test_a_quantised_model_answers_in_real_numbers_with_its_own_labels(tmp_path, capsys):
    pytest.importorskip("ai_edge_litert")
    g, levels = Sample().main, {"scale": [1 / 256], "zero_point": [-128]}
    x = g.input("x", [1, 2])
    g.op("QUANTIZE", [x], ("y", [1, 2], "int8"))
    g.record["tensors"][-1]["quantization"] = levels
    g.record["outputs"].append(g.places["y"])
    with zipfile.ZipFile(path := g.file.write(tmp_path), "a") as archive:
        archive.writestr("labels.txt", "no\nyes\n")
    assert main(["run", str(path), "--feed", "x=[[0.25, 0.75]]"]) == 0
    *_, best, _, note = capsys.readouterr().out.splitlines()
    assert best.split() == ["1", "yes", "75.00%"]
    assert note == "  Labels are suggested, from the model's file labels.txt."
