"""Saving keeps what no edit touched, and never harms what is there."""

import shutil

import numpy as np
import pytest

import framewalk
from framewalk import FramewalkError
from framewalk_app.cli import main
from tests import exports
from tests.formats import samples
from tests.internals import loaded
from tests.programs import random_program


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "model"
    samples.write_saved_model(folder, samples.meta_graph("serve"), samples.meta_graph("train"))
    for name in ("assets/words.txt", "assets.extra/warm-up", "fingerprint.pb"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("kept")
    return folder


def files_in(folder):
    return {
        it.relative_to(folder).as_posix(): it.read_bytes()
        for it in folder.rglob("*")
        if it.is_file()
    }


@pytest.mark.parametrize("seed", range(16))
def test_saving_with_no_edit_changes_no_result(tmp_path, seed):
    program = random_program(seed)
    path = tmp_path / ("out", "out.pb", "out.pbtxt", "out.pb")[seed % 4]
    report = program.model.edited().save(path, program.feeds, flatten=seed % 8 > 3)
    assert report.differs is False and not report.changes
    want = program.model.run(program.fetches, program.feeds)
    np.testing.assert_equal(framewalk.load(path).run(program.fetches, program.feeds), want)


@pytest.mark.parametrize("flatten", [False, True])
@pytest.mark.parametrize("name", ["out", "out.pb"])
def test_an_export_keeps_its_keys(tmp_path, name, flatten):
    framewalk.load(exports.write_export(tmp_path / "model")).save(tmp_path / name, flatten=flatten)
    saved = framewalk.load(tmp_path / name)
    assert saved.run(["score"], {"tokens": 2}) == [16]
    graph = loaded(saved).graph
    needed = graph.ancestors([loaded(saved).tensor_name("score").partition(":")[0]])
    assert any("PartitionedCall" in graph.nodes[it].op for it in needed) != flatten


def test_a_saved_model_keeps_all_but_its_fingerprint(source, tmp_path):
    before = files_in(source)
    report = framewalk.load(source).edited(values={"a": 4}).save(tmp_path / "out", {"x": 2})
    assert report.comparison == ["answer changed: 3.0 against 10.0."]
    assert files_in(source) == before
    assert files_in(tmp_path / "out").keys() == before.keys() - {"fingerprint.pb"}
    shutil.rmtree(source)
    assert framewalk.load(tmp_path / "out", tags="train").run(["y"], {"x": 2}) == [10]


@pytest.mark.parametrize("place", ["model", "model/inner", "model/a.pb", "full", "absent/out"])
def test_nothing_is_overwritten(source, tmp_path, place):
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "mine").write_text("mine")
    before = files_in(tmp_path)
    with pytest.raises(FramewalkError):
        framewalk.load(source).save(tmp_path / place)
    assert files_in(tmp_path) == before


def test_a_failed_save_leaves_nothing(source, tmp_path):
    model = framewalk.load(source)
    next(source.glob("variables/*.data*")).unlink()
    with pytest.raises(FramewalkError):
        model.save(tmp_path / "out")
    assert list(tmp_path.iterdir()) == [source]


def test_an_asset_that_leads_out_of_the_folder_is_not_copied(source, tmp_path):
    (tmp_path / "private").write_text("mine")
    (source / "assets" / "link").symlink_to(tmp_path / "private")
    with pytest.raises(FramewalkError, match="outside"):
        framewalk.load(source).save(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_another_batch_size_is_compared_by_its_first_samples(tmp_path):
    fixed = exports.network().model().edited(inputs={"x": (4, 3)})
    fixed.save(tmp_path / "four.pb")
    model = framewalk.load(tmp_path / "four.pb").edited(inputs={"x": (1, 3)})
    report = model.save(tmp_path / "one.pb")
    assert report.differs is False and "first samples" in str(report)


def test_the_command_succeeds_though_the_outputs_change(source, tmp_path, capsys):
    np.save(tmp_path / "b.npy", np.float32(5))
    words = ["fix", str(source), "-o", str(tmp_path / "out.pb"), "--set", f"b={tmp_path / 'b.npy'}"]
    assert main(words) == 0
    said = capsys.readouterr().out
    assert "Set the weight b" in said and "random values" in said and "answer changed" in said
    assert framewalk.load(tmp_path / "out.pb").run(["answer"], {"question": 2}) == [6]
