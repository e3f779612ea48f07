import errno
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from framewalk import FramewalkError, edit
from framewalk.debug.breakpoints import Breakpoint
from framewalk.formats.images import ImageOptions
from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.workspaces.file import VERSION, Workspace, load_workspace, save_workspace

KEPT = Path(__file__).parent / "workspaces"  # one file of each version, never to be edited
EVERY_EDIT = [
    edit.SetConstant("a", edit.EditValue("[1, 2]")),
    edit.SetWeight("b", edit.EditValue.of(np.float32([0.5, -1]))),
    edit.SetAttribute("c", "padding", "SAME"),
    edit.Bypass("d", "c:0"),
    edit.SetInputShape("e", (None, 3)),
    edit.FixInput("f", edit.EditValue("false")),
    edit.KeepValue("g:1", edit.EditValue("0")),
    edit.RenameOutput("h:0", "scores"),
    edit.MakeInput("i:1"),
    edit.RestoreVariables("j"),
    edit.DropPins("k"),
    edit.DropUpdate("l"),
    edit.InitialiseFirst("m"),
    edit.UseMovingStatistics("n"),
]


def full_workspace(folder):
    image = ImageOptions((4, 6), "BGR", "-1..1", batch_axis=True, layout="CHW")
    setup = RunSetup(
        outputs=("out:0",),
        targets=("save",),
        inputs={
            "image:0": InputSource("file", path=folder / "data" / "face.png", image=image),
            "noise:0": InputSource("random", seed=7, shape="2, 3"),
        },
        stand_ins={"while/body/call:0": InputSource(text="[1, 2]")},
        carry_variables=True,
    )
    breakpoints = (
        Breakpoint("node", "while/add", condition="iteration == 17"),
        Breakpoint("write", "outputs", 3, enabled=False),
    )
    details = breakpoints, ("max(state)",), ("while",), "while/add", 612, ("gpu", "serve")
    return Workspace(folder / "model.pb", "sha256:00", setup, *details)


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_every_version_opens_whole(version):
    found = load_workspace(KEPT / f"version{version}.framewalk")
    assert replace(found, edits=()) == full_workspace(KEPT.resolve())
    assert list(map(edit.edit_from_json, found.edits)) == (EVERY_EDIT if version > 1 else [])


@pytest.mark.parametrize("version", range(1, VERSION + 1))
def test_what_was_opened_saves_again_as_the_same_version(version, tmp_path):
    found = load_workspace(KEPT / f"version{version}.framewalk")
    save_workspace(path := tmp_path / "a.framewalk", found)
    assert load_workspace(path) == found and json.loads(path.read_text())["version"] == version


def test_every_kind_of_edit_is_kept():
    assert {type(it) for it in EVERY_EDIT} == set(get_args(edit.Edit))


def test_a_workspace_moves_with_its_model_or_without_it(tmp_path):
    first, second = tmp_path / "première", tmp_path / "second place"
    (first / "data").mkdir(parents=True)
    for name in ("model.pb", "data/face.png"):
        (first / name).touch()
    save_workspace(first / "a.framewalk", full_workspace(first))
    shutil.copy(first / "a.framewalk", tmp_path)
    assert load_workspace(tmp_path / "a.framewalk") == full_workspace(first)
    first.rename(second)
    assert load_workspace(second / "a.framewalk") == full_workspace(second)


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path, workspace = tmp_path / "a.framewalk", full_workspace(tmp_path)
    save_workspace(path, workspace)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(FramewalkError, match="No space left"):
        save_workspace(path, replace(workspace, position=1))
    assert load_workspace(path) == workspace
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"version": VERSION + 1}, "newer Framewalk"),
        ({"format": "other"}, "not a Framewalk workspace"),
        ({"position": -1}, "position"),
        ({"model": []}, "no usable path"),
        ({"breakpoints": [{"kind": "sometimes"}]}, "sometimes"),
        ({"breakpoints": [{"condition": "x.__class__"}]}, "not allowed"),
    ],
)
def test_a_damaged_workspace_is_named_as_one(tmp_path, change, words):
    fields = json.loads((KEPT / "version1.framewalk").read_text())
    (tmp_path / "a.framewalk").write_text(json.dumps(fields | change))
    with pytest.raises(FramewalkError, match=words):
        load_workspace(tmp_path / "a.framewalk")
