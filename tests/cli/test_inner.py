"""The commands, on tensors inside an export's calls."""

import numpy as np
import pytest

from framewalk.session.setup import InputSource, RunSetup
from framewalk.session.workspaces.file import Workspace, save_workspace
from framewalk_app.cli import main
from tests.exports import DEFAULT, write_export


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path / "model")


@pytest.fixture
def run(tmp_path):
    def run(path, *flags):
        status = main(["run", str(path), "--out", f"{tmp_path}/o.npz", *flags])
        return status or {name: it.tolist() for name, it in np.load(tmp_path / "o.npz").items()}

    return run


def test_outputs_go_by_the_names_given_and_only_needed_inputs_are_asked_for(export, run, capsys):
    assert run(export, "--fetch=AddV2", "--feed=tokens=2") == {"AddV2": 4}
    assert run(export, "--feed=net/double/AddV2=3") == {"score": 9}
    assert not capsys.readouterr().err
    assert run(export, "--feed=net/double/AddV2=3", "--feed=tokens=2") == {"score": 9}
    assert "do not need tokens" in capsys.readouterr().err
    assert run(export, "--fetch=AddV2", "--feed=Mul=1") == 2
    assert "--feed tokens=" in capsys.readouterr().err
    assert run(export, "--signature=serve", "--feed=AddV2=3") == {"score": 9}


def test_a_workspace_keeps_them(export, run, tmp_path):
    inputs = {DEFAULT + "net/double/AddV2:0": InputSource(text="3")}
    setup = RunSetup((DEFAULT + "net/square/Mul:0",), (), inputs)
    save_workspace(tmp_path / "a.framewalk", Workspace(export, "", setup))
    assert run(tmp_path / "a.framewalk") == {"net/square/Mul": 9}


def test_an_export_is_compared_with_itself_and_with_its_flat_part(export, tmp_path, capsys):
    part, ends = str(tmp_path / "part.pb"), ["--fetch=net/square/Mul", "--feed=net/double/AddV2=3"]
    assert main(["diff", str(export), str(export), *ends]) == 0
    assert main(["extract", str(export), "--fetch=Mul", "-o", part]) == 0
    for pair in ([str(export), part], [part, str(export)]):
        capsys.readouterr()
        main(["diff", *pair, *ends])
        assert any("Mul" in it and "the same" in it for it in capsys.readouterr().out.splitlines())
